"""The results that stand in for a tool's own, and what the model is told in each."""

from dataclasses import replace

from agent.transcript import Call, Result, Status

MAX_CALLS = 10  # of one reply
DENIED = "The user did not approve this call, so it was not run. Do not try it again."
OVERTAKEN = "Not run, as the user wrote again first. Make the call again if it is still wanted."
TOO_MANY = f"Not run: only {MAX_CALLS} calls of a reply are, so none from here on was. Ask again if need be."
REPEATED = "You already made this call, and its result is above. Use it to answer, or do something else."
ALREADY_DONE = (
    "Not run: you already made this call, and its result is above. Use that. "
    "Only if the user wants it done a second time, call it again, and they will be asked to confirm."
)
UNKNOWN_OUTCOME = "This call was interrupted and its outcome is unknown. Do not repeat it; tell the user."
CUT_OFF_AT_FORM = (
    "This call had a question for the user, and ended before it got their answer. It may have done a part "
    "of its work. Tell the user, or call it again if they still want it, and they will be asked to confirm."
)


def refusal(call: Call, status: Status, why: str) -> Result:
    return Result(call.id, why, status, trust="model")


def denied(call: Call) -> Result:
    return refusal(call, "denied", DENIED)


def cut_off_at_form(call: Call) -> Result:
    return replace(refusal(call, "unknown", CUT_OFF_AT_FORM), writes=None)


def overtaken(call: Call) -> Result:
    return refusal(call, "not_run", OVERTAKEN)


def unknown_outcome(call: Call) -> Result:
    return refusal(call, "unknown", UNKNOWN_OUTCOME)
