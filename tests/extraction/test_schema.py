import dataclasses
from enum import Enum
from typing import Annotated, Literal, NotRequired, TypedDict

import pytest
from pydantic import BaseModel, Field

from pickcite import InputError, SchemaExtractor, extract
from tests.extraction.scripted import Scripted, fields

TEXT = "Mooring for the Curlew, paid by card."


class Payment(Enum):
    CARD = "card"
    CASH = "cash"


class Boat(TypedDict):
    name: Annotated[str, ..., "What the boat is called"]
    owner: NotRequired[str]


class Mooring(TypedDict):
    boats: list[Boat]


@dataclasses.dataclass
class Receipt:
    payment: Payment


class Node(BaseModel):
    children: list["Node"]


def test_pythons_own_typed_dict_is_taken_with_langchains_descriptions():
    engine = Scripted({"boats": [{"name": "Curlew", "owner": None}]})
    assert extract(engine, Mooring, TEXT).value == {"boats": [{"name": "Curlew"}]}
    assert "- boats.name: What the boat is called\n" in engine.prompts[0]


def test_a_dataclass_gets_its_enum():
    engine = Scripted({"payment": "card"}, {"card": "paid by card"})
    result = extract(engine, Receipt, TEXT)
    assert result.value == Receipt(Payment.CARD)
    assert result.fields["payment"].citations[0].words == "paid by card"
    assert '- payment ("card", "cash" or null)' in engine.prompts[0]


def test_an_alias_is_the_fields_name_and_a_default_stands_for_what_is_not_stated():
    class Berth(BaseModel):
        boat: str = Field(alias="boatName")
        currency: Literal["EUR", "GBP"] = "EUR"

    result = extract(Scripted({"boatName": "Curlew", "currency": None}), Berth, TEXT)
    assert (result.value.boat, result.value.currency) == ("Curlew", "EUR")
    assert result.data == {"boatName": "Curlew", "currency": None}
    assert result.fields["currency"].verdict == "not_stated"


def test_every_document_begins_with_the_same_words():
    engine = Scripted({"boat": None})
    extractor = SchemaExtractor(engine, fields(boat="string"), instructions="Names in capitals.")
    extractor.extract_all(["One.", "Two."])
    starts = {prompt.partition("Text:")[0] for prompt in engine.prompts}
    assert starts == {"<|start|>user\nNames in capitals.\n\nFields:\n- boat\n\n"}


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        (Node, "holds itself"),
        ({"type": "array"}, "must be an object with named fields"),
        ("Invoice", "must be a Pydantic class"),
        ({"properties": {"a": {"type": "strin"}}}, "not valid JSON Schema"),
        (fields(a={"type": "array", "prefixItems": [{}]}), "a is a tuple"),
        (fields(a={"anyOf": [fields(b="string"), {"type": "string"}]}), "a must have one type"),
        (fields(**{f"f{n}": "string" for n in range(1001)}), "more than 1,000 fields"),
        (Scripted, "has no JSON schema"),
    ],
)
def test_a_schema_that_cannot_be_extracted_is_refused_by_its_cause(schema, cause):
    with pytest.raises(InputError, match=cause):
        SchemaExtractor(Scripted({}), schema)
