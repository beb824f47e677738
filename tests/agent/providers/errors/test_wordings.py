"""Every known wording, and the refusals that a first day brings."""

import json
from dataclasses import replace

import pytest

from agent.model import SENTENCES, for_anyone
from agent.providers.errors.faults import fault_from
from agent.providers.errors.wordings import known_wordings, recognise
from agent.providers.vendors import Tuning
from tests.agent.providers.asking import add, ask, failure
from tests.fakes.model import Fail


@pytest.mark.parametrize("wording", known_wordings(), ids=lambda wording: wording.pattern[:30])
def test_each_known_wording_is_read_by_its_own_entry(wording):
    error = {"message": wording.example} if isinstance(wording.example, str) else wording.example
    fault = fault_from(json.dumps({"error": error}), wording.status)
    assert recognise(fault.said)[0] is wording
    assert (fault.reason, fault.cause) == (wording.reason, wording.cause)
    assert next(filter(None, vars(fault.figures).values()), None) == wording.figure
    assert (wording.cause or wording.reason) in SENTENCES and wording.source


def coded(code, message):
    return {"error": {"code": code, "message": message}}


NO_FREE_PRO = [
    {
        "error": {
            "message": "Quota exceeded for metric: generate_content_free_tier_requests, limit: 0, model: pro",
            "details": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}],
        }
    }
]
UNVERIFIED = "Your organization must be verified to use the model `gpt-5`."
GUARDRAILS = "No endpoints available matching your guardrail restrictions and data policy."


@pytest.mark.parametrize(
    ("status", "body", "reason", "advice", "quoted"),
    [
        (
            404,
            "No endpoints found matching your data policy.",
            "forbidden",
            "privacy settings",
            "data policy",
        ),
        (404, GUARDRAILS, "forbidden", "privacy settings", "guardrail"),
        (
            403,
            {"error": "Your team doesn't have any credits or licenses yet."},
            "credit",
            "top it up",
            "team",
        ),
        (400, {"error": "Incorrect API key provided: na***ys."}, "key", "the API key", "Incorrect"),
        (429, NO_FREE_PRO, "credit", "billing", "limit: 0"),
        (
            403,
            coded("unsupported_country_region_territory", "Not there"),
            "region",
            "HTTPS_PROXY",
            "Not there",
        ),
        (403, coded(None, "Request not allowed"), "region", "HTTPS_PROXY", "not allowed"),
        (403, "Access denied. Please check your network settings.", "region", "HTTPS_PROXY", "denied"),
        (
            400,
            [coded(400, "User location is not supported for the API use.")],
            "region",
            "region",
            "location",
        ),
        (400, [coded(400, "API key expired. Please renew the API key.")], "key", "the API key", "expired"),
        (403, "Key limit exceeded (total limit).", "credit", "top it up", "Key limit"),
        (403, coded("AllocationQuota.FreeTierOnly", "Used up"), "credit", "billing", "Used up"),
        (403, UNVERIFIED, "forbidden", "verify theirs", "gpt-5"),
        (404, coded("model_not_found", UNVERIFIED), "forbidden", "verify theirs", "gpt-5"),
        (400, "This request must include the anthropic-workspace-id header", "key", "WORKSPACE_ID", "header"),
        (403, "Your seat has lapsed", "forbidden", "denies access", "seat"),
        (404, "No route for this tenant", "not_found", "name and address", "tenant"),
        (400, "This organization has been disabled", "rejected", "answered with an error", "disabled"),
    ],
)
async def test_a_refusal_gives_its_remedy_and_the_providers_words(
    fake, reach, status, body, reason, advice, quoted
):
    fake.script(Fail(status, body))
    error = await failure(reach())
    sentence, _, details = str(error).partition(" Details: ")
    assert (error.reason, error.outage) == (reason, True)
    assert advice in sentence and quoted in details


async def test_an_unverified_organisation_is_answered_without_summaries(fake, reach):
    said = "Your organization must be verified to generate reasoning summaries."
    fake.script(Fail(400, {"error": {"message": said, "param": "reasoning.summary"}}), "Hi")
    await ask(reach(wire="responses", tuning=Tuning(reasoning_effort="low")))
    assert fake.requests[-1].body["reasoning"] == {"effort": "low"}


NO_REASONING = (
    "litellm.UnsupportedParamsError: gpt-4o doesn't support `reasoning.effort` (its model cost map entry "
    "lacks `supports_reasoning`). To drop unsupported params set `litellm.drop_params = True`"
)


@pytest.mark.parametrize("effort", [None, "low"])
async def test_a_field_that_litellm_refuses_under_another_name_is_dropped(fake, reach, effort):
    refused = {"thinking", "output_config"}
    fake.respond = lambda sent: Fail(400, NO_REASONING) if refused & sent.body.keys() else "Hi"
    model = reach(wire="messages", tuning=Tuning(reasoning_effort=effort))
    assert [(await ask(model)).text for _ in range(2)] == ["Hi", "Hi"]
    before = len(fake.requests)
    await ask(model)
    assert len(fake.requests) == before + 1


async def test_a_refused_fields_name_reaches_the_operator_and_the_log(fake, reach, caplog):
    caplog.set_level("INFO")
    fake.respond = lambda sent: Fail(400, NO_REASONING)
    error = await failure(reach(wire="messages"))
    assert "`reasoning.effort`" in str(error) and "`reasoning.effort`" in caplog.text


async def test_litellms_list_of_refused_fields(fake, reach):
    said = "litellm.UnsupportedParamsError: x does not support parameters: ['{}'], for model=m."
    fake.script(Fail(400, said.format("temperature")), "Hi", Fail(400, said.format("tools")))
    await ask(reach(), temperature=0)
    assert "temperature" not in fake.requests[-1].body
    assert (await failure(reach(), tools=[add])).reason == "no_tools"


async def test_a_field_whose_dropping_did_not_help_is_sent_again(fake, reach):
    said = "Unlike temperature, top_k is not taken"
    fake.respond = lambda sent: Fail(400, said) if "top_k" in sent.body else "Hi"
    model = reach(extra_body={"top_k": 5})
    for _ in range(2):
        await ask(model, temperature=0)
    assert (fake.requests[-1].body["temperature"], len(fake.requests)) == (0, 4)


@pytest.mark.parametrize("name", ["get_credit_balance", "github__rate_limit"])
async def test_a_refused_tools_name_is_not_read_as_the_refusal(fake, reach, name):
    refused = Fail(400, f"Invalid schema for function '{name}': array schema missing items")
    fake.respond = lambda sent: refused if name in sent.tools else "Hi"
    await ask(reach(), tools=[add, replace(add, name=name)])
    assert fake.requests[-1].tools == ["add"]


@pytest.mark.parametrize(
    ("status", "said", "reason"),
    [
        (403, "Your account has been flagged for unusual activity", "forbidden"),
        (401, "This key was flagged as leaked", "key"),
        (429, "Request too large for m on tokens per min (TPM): Limit 0, Requested 40", "credit"),
    ],
)
async def test_the_accounts_trouble_is_not_blamed_on_the_question(fake, reach, status, said, reason):
    fake.script(Fail(status, said))
    error = await failure(reach())
    assert (error.reason, error.outage, for_anyone(error.halt).detail) == (reason, True, "")


@pytest.mark.parametrize("wording", known_wordings(), ids=lambda wording: wording.pattern[:30])
def test_a_refusal_means_the_same_when_a_gateway_quotes_it(wording):
    error = {"message": wording.example} if isinstance(wording.example, str) else wording.example
    quoted = f"litellm.APIError: UpstreamException - {json.dumps({'error': error})}"
    fault = fault_from(json.dumps({"error": {"message": quoted}}), wording.status)
    assert (fault.reason, fault.cause) == (wording.reason, wording.cause)


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        ({"code": "429", "message": "Not so fast"}, "rate_limit"),
        ({"code": "401", "message": "Who is this?"}, "key"),
        ({"code": "1302", "message": "Busy"}, "unavailable"),
        ({"type": "billing_error", "message": "See your plan"}, "credit"),
        ({"type": "permission_error", "message": "Not for this key"}, "forbidden"),
    ],
)
def test_an_error_inside_a_stream_is_classed_by_its_code_or_type(error, reason):
    assert fault_from({"error": error}).reason == reason
