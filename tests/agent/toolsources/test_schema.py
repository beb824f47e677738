import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.toolsources.schema import input_shape
from agent.toolsources.source import SourceError
from tests.fakes.model_schemas import schema_fault

TEXT, WHOLE, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}
FREE = {"type": "object", "additionalProperties": True}


def having(**properties):
    return {"type": "object", "properties": properties}


def listing(items):
    return {"type": "array", "items": items}


def assert_all_take(shape):
    assert schema_fault("openai", shape.parameters()) is None
    assert schema_fault("anthropic", shape.parameters()) is None
    assert schema_fault("gemini", shape.parameters(any_item="string")) is None
    json.dumps(shape.parameters(), allow_nan=False)


@pytest.mark.parametrize(
    ("written", "repaired"),
    [
        ({"type": "array"}, listing({})),
        (listing({"type": ["array"]}), listing(listing({}))),
        ({"items": [TEXT, WHOLE, TEXT]}, listing({"anyOf": [TEXT, WHOLE]})),
        ({"type": "array", "prefixItems": [WHOLE, WHOLE], "items": False}, listing(WHOLE)),
        ({"type": ["null", "string"], "description": "d"}, {"description": "d", "anyOf": [TEXT, NULL]}),
        ({"enum": [1, 2], "description": "Size."}, WHOLE | {"description": "Size. One of: 1, 2."}),
        ({"enum": ["a", 1, None]}, TEXT | {"enum": ["a", "1"]}),
        ({"oneOf": [{"const": "a"}, {"const": "b"}]}, TEXT | {"enum": ["a", "b"]}),
        (WHOLE | {"minimum": 0, "exclusiveMinimum": True}, WHOLE | {"exclusiveMinimum": 0}),
        (WHOLE | {"maximum": 9, "exclusiveMaximum": False, "id": "x"}, WHOLE | {"maximum": 9}),
        (having(a=TEXT | {"required": True}), having(a=TEXT) | {"required": ["a"]}),
        ({"type": "INT", "minimum": "0", "pattern": "(", "default": float("nan")}, WHOLE),
        ({"type": "file"}, {}),
        ({"$ref": "#/definitions/name", "description": "d"}, TEXT | {"description": "d"}),
        ({"$ref": "#/definitions/tree"}, having(kids=listing(FREE))),
        (FREE, FREE),
        ({"type": "object"}, FREE),
        ({"type": "object", "additionalProperties": {}}, FREE),
        ({"type": "object", "additionalProperties": False}, {"type": "object"}),
        (having(a=TEXT) | FREE, having(a=TEXT) | FREE),
        ({"type": "object", "anyOf": [having(a=TEXT)]}, having(a=TEXT)),
        (having(a=TEXT) | {"oneOf": [having(b=TEXT), {"required": ["a"]}]}, having(a=TEXT, b=TEXT)),
        (having(**{"a b": TEXT, "a_b": WHOLE}), having(a_b_2=TEXT, a_b=WHOLE)),
    ],
)
def test_a_property_is_repaired(written, repaired):
    definitions = {"name": TEXT, "tree": having(kids=listing({"$ref": "#/definitions/tree"}))}
    shape = input_shape(having(x=written) | {"definitions": definitions})
    assert shape.parameters() == having(x=repaired)
    assert_all_take(shape)


def test_a_union_at_the_root_becomes_one_object():
    by_id = having(by={"const": "id"}, id=WHOLE) | {"required": ["by", "id"]}
    by_name = having(by={"const": "name"}, name=TEXT) | {"required": ["by", "name"]}
    union = {"oneOf": [{"$ref": "#/$defs/id"}, {"anyOf": [by_name, NULL]}], "$defs": {"id": by_id}}
    shape = input_shape(union | {"allOf": [having(org=TEXT) | {"required": ["org"]}]})
    merged = having(org=TEXT, by=TEXT | {"enum": ["id", "name"]}, id=WHOLE, name=TEXT)
    assert shape.parameters() == merged | {"required": ["org", "by"]}


@pytest.mark.parametrize("schema", ["{}", TEXT, {"anyOf": [TEXT, WHOLE]}, {"$ref": "#/nowhere"}])
def test_an_input_that_is_no_object_is_refused(schema):
    with pytest.raises(SourceError):
        input_shape(schema)


@pytest.mark.parametrize(
    ("schema", "sent", "fitted"),
    [
        (WHOLE, " 7", 7),
        (WHOLE, 7.0, 7),
        (WHOLE, "12345678901234567890", 12345678901234567890),
        (WHOLE, "7.5", "7.5"),
        (WHOLE, "1,000", "1,000"),
        (WHOLE, True, True),
        ({"type": "number"}, "1e3", 1000.0),
        ({"type": "number"}, "1e999", "1e999"),
        ({"type": "boolean"}, "False", False),
        ({"type": "boolean"}, "maybe", "maybe"),
        (TEXT, 90210, "90210"),
        (TEXT, "null", "null"),
        (TEXT, "[1]", "[1]"),
        (listing(WHOLE), '["1", 2]', [1, 2]),
        (listing(WHOLE), "3", [3]),
        (listing(TEXT), "Paris, Texas", "Paris, Texas"),
        (listing(TEXT), "[broken", "[broken"),
        (having(n=WHOLE), '{"n": "1", "more": "2"}', {"n": 1, "more": "2"}),
        (having(n=WHOLE, m={"type": ["integer", "null"]}), {"n": None, "m": None}, {"m": None}),
        ({"type": ["integer", "null"]}, "4", 4),
        ({"type": ["integer", "null"]}, "null", None),
        ({"type": ["integer", "string"]}, "4", "4"),
        ({"anyOf": [WHOLE, listing(WHOLE)]}, "4", "4"),
        ({"anyOf": [having(**{"$a": WHOLE}), having(b=TEXT)]}, {"_a": "1"}, {"$a": 1}),
        ({"enum": ["Open", 2]}, "2", 2),
        ({"enum": ["Open", 2]}, "open", "Open"),
        (listing(having(größe=WHOLE)), [{"gr__e": "1"}], [{"größe": 1}]),
        ({"additionalProperties": WHOLE}, {"a": "1"}, {"a": 1}),
    ],
)
def test_a_value_is_converted_only_where_it_can_mean_one_thing(schema, sent, fitted):
    assert json.dumps(input_shape(having(x=schema)).fit({"x": sent})) == json.dumps({"x": fitted})


KEYS = st.sampled_from(["a", "b", "$c", "é", "", "x" * 70, "type"])
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1.5, "", "1", "a", "[1]", "null"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)
TYPES = st.sampled_from(["string", "integer", "array", "object", "null", "any"])
LEAVES = st.one_of(
    st.fixed_dictionaries({"type": TYPES | st.lists(TYPES, max_size=3)}),
    st.fixed_dictionaries({"$ref": st.sampled_from(["#", "#/properties/a", "#/anyOf/0", "gone"])}),
    st.dictionaries(
        st.sampled_from(["enum", "const", "required", "type", "items", "minimum", "default"]), VALUES
    ),
    VALUES,
)
SCHEMAS = st.recursive(
    LEAVES,
    lambda inner: st.fixed_dictionaries(
        {},
        optional={"type": TYPES, "properties": st.dictionaries(KEYS, inner, max_size=3), "items": inner}
        | {key: st.lists(inner, max_size=3) for key in ("anyOf", "oneOf", "allOf")},
    ),
    max_leaves=8,
)


@pytest.mark.slow
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(SCHEMAS, SCHEMAS, VALUES)
def test_whatever_is_written_every_provider_takes_the_repair(one, other, value):
    shape = input_shape(having(a=one, b=TEXT) | {"anyOf": [other, having(c=one)]})
    assert_all_take(shape)
    assert shape.fit({"a": value, "b": 1})["b"] in ("1", 1)


def test_xai_can_fill_an_object_whose_keys_are_free():
    shape = input_shape(having(a=FREE, b={"type": "object"}, c=listing({"$ref": "#"})))
    assert schema_fault("xai", shape.parameters()) is None


def test_a_whole_input_takes_any_key_only_if_it_says_so():
    assert input_shape(FREE).parameters() == having() | FREE
    assert input_shape({"type": "object"}).parameters() == having()
