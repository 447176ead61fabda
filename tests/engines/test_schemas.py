"""Our grammars of JSON schemas, in both backends, against the jsonschema package."""

import datetime
import json
import uuid
from decimal import Decimal
from enum import Enum
from functools import cache
from typing import Annotated, Any, Literal

import jsonschema
import llguidance
import pytest
import xgrammar
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pydantic import AnyUrl, BaseModel, Field

from pickcite import InputError
from pickcite.engines.schemas import json_grammar, model_schema, schema_error
from pickcite.engines.schemas.spelling import Spelling

BYTES = [bytes([code]) for code in range(256)]


@cache
def _xgrammar(grammar):
    info = xgrammar.TokenizerInfo([b"a", b"<end>"], stop_token_ids=[1])
    return xgrammar.GrammarCompiler(info, max_threads=1).compile_grammar(grammar)


@cache
def _byte_tokenizer():
    class Bytes:
        eos_token_id, bos_token_id, special_token_ids = 256, None, (256,)
        tokens = (*BYTES, b"<end>")

        def __call__(self, text):
            return list(text.encode() if isinstance(text, str) else text)

    return llguidance.LLTokenizer(llguidance.TokenizerWrapper(Bytes()))


def admits(schema, text, **around):
    """Whether the grammar admits `text`. The dialects must agree on that."""
    ours = xgrammar.GrammarMatcher(_xgrammar(json_grammar(schema, "xgrammar", **around)))
    by_xgrammar = ours.accept_string(text) and ours.accept_token(1)
    lark = llguidance.grammar_from("lark", json_grammar(schema, "guidance", **around))
    theirs = llguidance.LLMatcher(_byte_tokenizer(), lark, log_level=0)
    assert not theirs.is_error(), theirs.get_error()
    assert (theirs.consume_tokens(list(text.encode())) and theirs.is_accepting()) == by_xgrammar
    # xgrammar reads GBNF too. That llama.cpp does is tested against llama.cpp.
    gbnf = xgrammar.GrammarMatcher(_xgrammar(json_grammar(schema, "gbnf", **around)))
    assert (gbnf.accept_string(text) and gbnf.accept_token(1)) == by_xgrammar
    return by_xgrammar


def written(value):
    return json.dumps(value, ensure_ascii=False)


# Each strategy below draws a schema, together with a strategy of values in and near it.

LETTERS = 'abAZ09 _-./:@"\\\n\t\x01é世😀'
TEXTS = st.text(LETTERS, max_size=8)
PATTERNS = [
    *("^https://", r"\.pdf$", "b", "^a|Z$", "(^|/)a+$", r"^\d{2,4}$", r"^\w+$", r"^\S+@\S+$", ""),
    *(r'^[^"\\]*$', r'^"\\\n', "^.{2,3}$", r"^(?!ab)[a-z]+$", r"^(a|b)\1$", "(?i)^az", r"\bab\b"),
    *(r"^[\w\s./-]{1,200}$", "^[é-ü世]+?$", "^(a|)b?$", r"^[^\W\d]\D$", r"^(?:[a-z]+-)*[0-9]$"),
    *(r"^(a*b?)*Z$", r"^(\s*|A+){2,}$"),
]


def some(**keywords):
    return st.fixed_dictionaries({}, optional=keywords)


@st.composite
def numeric(draw):
    kind = draw(st.sampled_from(["integer", "number"]))
    bound = st.integers(-1200, 1200) | st.sampled_from([0, 1, 0.5, -0.25, 99.9, 2**53 - 1, 1e30])
    names = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
    bounds = draw(some(**dict.fromkeys(names, bound), multipleOf=st.sampled_from([2, 5])))
    steps = [-1, 0, 1, 10] if kind == "integer" else [-1, -0.5, -1e-7, 0, 1e-7, 0.25, 1]
    near = [step + (int(b) if kind == "integer" else b) for b in bounds.values() for step in steps]
    return {"type": kind, **bounds}, st.sampled_from([0, *near]) | st.integers(-2000, 2000)


@st.composite
def textual(draw):
    lengths = draw(some(minLength=st.integers(0, 3), maxLength=st.sampled_from([3, 6, 100, 300])))
    if draw(st.booleans()):
        return {"type": "string", **lengths}, TEXTS
    pattern = draw(st.sampled_from(PATTERNS))
    found = st.from_regex(pattern, alphabet=LETTERS + "htpsdfz") | TEXTS
    # Python's `$`, unlike JSON Schema's, also matches before a last line break.
    return {"type": "string", "pattern": pattern, **lengths}, found.map(lambda t: t.rstrip("\n"))


@st.composite
def listed(draw):
    values = draw(st.lists(TEXTS | st.integers(0, 20) | st.none(), min_size=1, max_size=3))
    return {"enum": values}, st.sampled_from([*values, "other"])


@st.composite
def arrays(draw, parts):
    (item, items), first = draw(parts), draw(st.lists(parts, max_size=2))
    sizes = some(minItems=st.integers(0, 2), maxItems=st.integers(2, 4), uniqueItems=st.just(True))
    schema = {"type": "array", "items": draw(st.sampled_from([item, item, False])), **draw(sizes)}
    schema |= {"prefixItems": [part for part, _ in first]} if first else {}
    whole = st.tuples(
        st.tuples(*(v for _, v in first)), st.lists(items, max_size=3), st.integers(0, 5)
    )
    return schema, whole.map(lambda drawn: [*drawn[0], *drawn[1]][: drawn[2]])


@st.composite
def objects(draw, parts):
    fields = draw(st.dictionaries(TEXTS, parts, max_size=7))
    required = [name for name in fields if draw(st.integers(0, 2)) == 2]
    other, others = draw(st.just((False, st.none())) | parts)
    properties = {name: part for name, (part, _) in fields.items()}

    @st.composite
    def values(draw):
        names = [name for name in required if draw(st.integers(0, 9)) < 9]
        for name in fields:
            if name not in required and draw(st.booleans()):
                names.insert(draw(st.integers(0, len(names))), name)
        extra = draw(st.dictionaries(st.just("unlisted key"), others))
        return {name: draw(fields[name][1]) for name in names} | extra

    schema = {"type": "object", "properties": properties, "required": required}
    return schema | {"additionalProperties": other}, values()


@st.composite
def combined(draw, parts):
    keyword = draw(st.sampled_from(["anyOf", "oneOf", "allOf"]))
    branches = draw(st.lists(SCALARS if keyword == "allOf" else parts, min_size=1, max_size=2))
    return {keyword: [part for part, _ in branches]}, st.one_of([v for _, v in branches])


SIMPLE = st.sampled_from([({"type": ["boolean", "null"]}, st.booleans() | st.none()), ({}, TEXTS)])
SPELLINGS = st.builds(Spelling, st.booleans(), st.sampled_from([None, 2]))
SCALARS = numeric() | textual() | listed() | SIMPLE
SCHEMAS = st.recursive(SCALARS, lambda p: objects(p) | arrays(p) | combined(p), max_leaves=8)


@settings(max_examples=200)
@given(SCHEMAS, st.booleans(), SPELLINGS, st.data())
def test_what_a_schema_allows_is_admitted_and_what_it_forbids_is_reported(
    drawn, referred, spelling, data
):
    schema, values = drawn
    schema = {"$defs": {"a/b": schema}, "$ref": "#/$defs/a~1b"} if referred else schema
    for value in data.draw(st.lists(values, min_size=4, max_size=4)):
        valid = jsonschema.Draft202012Validator(schema).is_valid(value)
        assert (schema_error(written(value), schema) is None) == valid
        text = json.dumps(value, ensure_ascii=False, indent=spelling.indent)
        assert not valid or admits(schema, spelling.escaped(text), spelling=spelling)
        assert spelling.unescaped(spelling.escaped(text)) == text


@given(st.integers(-1200, 1200), st.integers(0, 1200), st.integers(-3, 3), st.booleans())
def test_an_integers_bounds_are_forced_exactly(low, span, step, at_top):
    value = low + span * at_top + step
    schema = {"type": "integer", "minimum": low, "exclusiveMaximum": low + span + 1}
    assert admits(schema, str(value)) == (low <= value <= low + span)


class Colour(Enum):
    RED = "red"
    GREEN = 'gr"én'


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(9, ge=1, le=9)


class Tree(BaseModel):
    kind: Literal["tree"]
    children: list["Tree"] = Field(default=[], max_length=2)


class Everything(BaseModel):
    limit: int | None = None
    thing: Cat | Tree = Field(discriminator="kind")
    colour: Colour = Field(Colour.RED, description="A reference with a sibling.")
    day: datetime.date
    moment: datetime.datetime
    clock: datetime.time
    span: datetime.timedelta
    id: uuid.UUID
    pair: tuple[int, str]
    tags: set[Annotated[str, Field(max_length=5)]]
    scores: dict[str, Annotated[float, Field(ge=0, le=1)]]
    link: AnyUrl
    anything: Any


@settings(max_examples=25)
@given(
    st.builds(
        Everything,
        limit=st.none() | st.integers(),
        thing=st.sampled_from([Cat(kind="cat"), Tree(kind="tree", children=[Tree(kind="tree")])]),
        colour=st.sampled_from(Colour),
        tags=st.sets(st.text(LETTERS, max_size=5)),
        scores=st.dictionaries(TEXTS, st.floats(0, 1)),
        link=st.sampled_from(["https://example.org/a?b=c", "mailto:a@example.org"]),
        anything=st.sampled_from([None, 1.5e300, {"a": [True, {}]}]),
    )
)
def test_whatever_pydantic_dumps_fits_its_own_schema(value):
    assume("-0.0" not in (text := written(value.model_dump(mode="json"))))
    assert admits(Everything.model_json_schema(), text)
    assert schema_error(text, Everything.model_json_schema()) is None


class Account(BaseModel):
    balance: Decimal


STRING, WHOLE = {"type": "string"}, {"type": "integer"}
SEARCH = {"type": "object", "properties": {"limit": WHOLE, "query": STRING}, "required": ["query"]}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}


@pytest.mark.parametrize(
    ("schema", "admitted", "kept_out"),
    [
        (STRING | {"pattern": "^https://"}, "https://example.org/a", "http://example.org"),
        (SEARCH, {"query": "whales", "limit": 3}, {"limit": 3}),
        (SEARCH, {"limit": 3, "query": "whales"}, {"query": "whales", "invented": 1}),
        (STRING | {"maxLength": 4}, 'a"\nb', "abcde"),
        (STRING | {"maxLength": 300}, "a" * 299 + "\n", "a" * 301),
        (STRING | {"format": "date"}, "2031-02-28", "28 February"),
        (STRING | {"format": "date-time"}, "2031-02-28T09:15:00", "2031-02-28"),
        (model_schema(Account), {"balance": "-12.50"}, {"balance": "-12.50 euros"}),
        ({"type": "number", "minimum": 0, "maximum": 1}, 0.123456789, 1.5),
        ({"type": "number", "exclusiveMinimum": 0}, 1e-05, -1),
        ({"type": "object"}, {"any": {"keys": [1]}}, []),
        (DRAFT_7 | {"type": "array", "items": [WHOLE, STRING]}, [1, "a"], ["a", 1]),
        ({"type": "array", "items": [WHOLE], "additionalItems": False}, [1], [1, 2]),
        (WHOLE | {"minimum": 3, "exclusiveMinimum": True}, 4, 2),
        (
            {"type": "object", "properties": {"a": WHOLE, "b": {"$ref": "#/properties/a"}}},
            {"b": 1},
            {"b": "1"},
        ),
        (
            {"allOf": [SEARCH, {"properties": {"page": WHOLE}, "required": ["page"]}]},
            {"query": "a", "page": 2},
            {"query": "a"},
        ),
    ],
)
def test_the_grammar_forces_what_it_can(schema, admitted, kept_out):
    assert admits(schema, written(admitted))
    assert schema_error(written(admitted), schema) is None
    assert not admits(schema, written(kept_out))


@pytest.mark.parametrize("bounds", [{}, {"minimum": 0}, {"minimum": -5, "maximum": 120}])
@pytest.mark.parametrize("text", ["03", "00", "-01", "1.", "1e"])
def test_a_number_that_is_not_json_is_kept_out(bounds, text):
    assert admits({"type": "number"} | bounds, "0.30")
    assert not admits({"type": "number"} | bounds, text)


@pytest.mark.parametrize(
    ("schema", "text", "reason"),
    [
        ({"type": "array", "uniqueItems": True}, "[1, 1]", "non-unique"),
        (STRING | {"pattern": r"^\p{Lu}"}, '"élan"', "does not match"),
        (STRING | {"format": "date"}, '"2031-02-30"', "is not a 'date'"),
        ({"type": "object"}, '{"a": 1, "a": 2}', "twice"),
        (STRING, r'"\ud83d"', "lone surrogate"),
    ],
)
def test_what_no_grammar_holds_is_reported_afterwards(schema, text, reason):
    assert admits(schema, text)
    assert reason in schema_error(text, schema)


@pytest.mark.parametrize("text", ['"2031-02-28"', '"86400"'])
def test_a_date_time_needs_both(text):
    assert "is not a 'date-time'" in schema_error(text, STRING | {"format": "date-time"})


@pytest.mark.parametrize("others", ["additionalProperties", "unevaluatedProperties"])
def test_a_key_can_be_matched_by_its_unicode_class(others):
    schema = {"type": "object", "patternProperties": {r"^\p{L}+$": WHOLE}, others: False}
    assert schema_error('{"élan": 1}', schema) is None
    assert schema_error('{"élan": "1"}', schema) == "élan: '1' is not of type 'integer'"
    assert "'7' was unexpected" in schema_error('{"élan": 1, "7": 1}', schema)


@pytest.mark.parametrize("is_required", [True, False])
def test_an_object_can_have_hundreds_of_keys(is_required):
    value = {f"key{number}": "a" for number in range(400)}
    schema = {"type": "object", "properties": dict.fromkeys(value, STRING)}
    assert admits(schema | {"required": [*value] * is_required}, written(value))


def test_the_grammar_takes_in_the_text_around_the_json():
    around = {"before": " ", "after": ["}\n", "}]"]}
    assert admits(SEARCH, ' {"query": "a"}}\n', **around)
    assert not admits(SEARCH, ' {"query": "a"}', **around)
    assert not admits(SEARCH, '{"query": "a", "limit": 1, "limit": 1}')


def nested(depth):
    schema = WHOLE
    for _ in range(depth):
        schema = {"type": "object", "properties": {"a": schema}}
    return schema


@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        (nested(3000), "nested deeper than the limit"),
        ({"type": "dict"}, r"\$.type"),
        ({"$ref": "#/$defs/Missing"}, "not a part of it"),
        ({"$ref": "other.json"}, "not fetched"),
        ({"$ref": "#"}, "as itself"),
        ({"anyOf": [{"$ref": "#"}, WHOLE]}, "as itself"),
        ({"const": {1, 2}}, "not JSON serializable"),
    ],
    ids=range(7),
)
def test_a_schema_that_cannot_be_used_is_refused_with_the_cause(schema, reason):
    with pytest.raises(InputError, match=reason):
        json_grammar(schema, "xgrammar")
