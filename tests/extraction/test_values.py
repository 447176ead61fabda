from datetime import date, time
from decimal import Decimal

import pytest
import regex
from pydantic import BaseModel, Field

from pickcite import ContextOverflowError, FreeText, InputError, SchemaExtractor, Source, extract
from pickcite.extraction import drafts
from tests.engines.test_schemas import admits
from tests.extraction.scripted import Scripted, fields

INVOICE = """Invoice from North Quay Chandlers, dated 3 March 2024.

| Item | Count | Price |
|---|---|---|
| Rope | 2 | 9.50 |
| Shackle | 2 | 4.00 |
| Rope | 2 | 9.50 |

Subtotal: 46.00
Total: 46.00
"""
ROPE, SHACKLE = {"item": "Rope", "count": 2}, {"item": "Shackle", "count": 2}


class Line(BaseModel):
    item: str
    count: int


class Lines(BaseModel):
    lines: list[Line]


def one(schema, value, text, words="", **script):
    engine = Scripted(f'{{"x": {value}}}', {value.strip('"'): words}, **script)
    return extract(engine, fields(x=schema), text).fields["x"]


def test_a_value_has_its_type_its_words_and_its_sentence():
    class Invoice(BaseModel):
        seller: str
        issued: date
        total: Decimal
        buyer: str | None

    draft = (
        '{"seller": "North Quay Chandlers", "issued": "2024-03-03", "total": 46.00, "buyer": null}'
    )
    engine = Scripted(draft, {"2024-03-03": "3 March 2024"}, line="Total")
    result = extract(engine, Invoice, INVOICE)
    assert result.value == Invoice(
        seller="North Quay Chandlers", issued=date(2024, 3, 3), total="46.00", buyer=None
    )
    assert str(result.fields["total"].value) == "46.00"
    cited = {k: [(c.words, c.evidence) for c in f.citations] for k, f in result.fields.items()}
    assert cited == {
        "seller": [("North Quay Chandlers", INVOICE.splitlines()[0])],
        "issued": [("3 March 2024", INVOICE.splitlines()[0])],
        "total": [("46.00", "Total: 46.00")],
        "buyer": [],
    }
    assert [field.verdict for field in result.fields.values()] == [*["supported"] * 3, "not_stated"]
    assert (result.error, result.to_review) == (None, [])


def test_words_that_only_the_grammar_made_the_model_write_are_no_value():
    field = one("string", '"Shackle"', INVOICE, forced=["Shackle"])
    assert (field.value, field.verdict, field.citations) == (None, "not_stated", ())


def test_a_required_field_that_is_not_stated_is_missing_and_the_rest_is_kept():
    class Invoice(BaseModel):
        seller: str
        buyer: str

    result = extract(Scripted({"seller": "North Quay", "buyer": None}), Invoice, INVOICE)
    assert (result.value, result.missing, result.to_review) == (None, ["buyer"], ["buyer"])
    assert result.error == "Required, and not found in the sources: buyer."
    assert result.data == {"seller": "North Quay", "buyer": None}


def test_an_optional_object_of_which_nothing_is_stated_is_none():
    class Order(BaseModel):
        extra: Line | None

    result = extract(Scripted({"extra": {"item": None, "count": None}}), Order, INVOICE)
    assert (result.value, result.missing) == (Order(extra=None), [])


@pytest.mark.parametrize(("kind", "found"), [(int, 2), (Decimal, "2")])
def test_a_value_that_breaks_a_rule_is_reported_and_not_bent(kind, found):
    class Order(BaseModel):
        count: kind = Field(ge=5)

    result = extract(Scripted({"count": 2}), Order, INVOICE)
    assert (result.value, result.data, result.fields["count"].verdict) == (
        None,
        {"count": found},
        "invalid",
    )
    assert result.error == "count: Input should be greater than or equal to 5"


@pytest.mark.parametrize(
    ("text", "written", "words", "value"),
    [
        ("Summe: 1.234,50 €", "1234.5", "", 1234.5),
        ("The balance is -12.50 euros.", "12.50", "", -12.5),
        ("A loss of 40 euros.", "-40", "", -40),
        ("Sales were 1.2 million.", "1200000", "1.2 million", 1200000),
        ("The rate is 15%.", "0.15", "15%", 0.15),
        ("Give thirty-five days' notice.", "35", "thirty-five days", 35),
        ("المبلغ ٢٥٠ دينارا", "250", "", 250),
        ("Two lines of 20 and 30.", "50", "20 and 30", None),
        ("It costs 46.00.", "4600", "46.00", None),
        ("Give due notice.", "30", "due notice", None),
        ("It costs 5.", "1e999999999", "5", None),
    ],
)
def test_a_number_is_what_its_words_say(text, written, words, value):
    assert one("number", written, text, words).value == value


@pytest.mark.parametrize(
    ("text", "written", "value"),
    [
        ("3 March 2024", "2024-03-03", date(2024, 3, 3)),
        ("03.04.24", "2024-04-03", date(2024, 4, 3)),
        ("the first of May 2024", "2024-05-01", date(2024, 5, 1)),
        ("2024年3月5日", "2024-03-05", date(2024, 3, 5)),
        ("3 March", "2023-03-03", None),
        ("March 2024", "2024-03-01", None),
        ("03.04.24", "2024-05-03", None),
        ("3 March 2024", "2024-05-03", None),
        ("31 February 2024", "2024-02-31", None),
        ("6:30 in the evening", "18:30:00", time(18, 30)),
        ("in the evening", "18:00:00", None),
    ],
)
def test_no_part_of_a_date_or_a_time_is_invented(text, written, value):
    schema = {"type": ["string", "null"], "format": "time" if ":" in written else "date"}
    field = one(schema, f'"{written}"', f"Due: {text}", text)
    assert field.value == value
    # Its words are there, so a person should read them.
    assert field.verdict == ("supported" if value else "doubtful")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Due on March 3rd, 2024 at the latest.", "March 3rd, 2024"),
        ("Due 3-MAR-24", "3-MAR-24"),
        ("De factuur moet uiterlijk op 3 maart 2024 worden betaald.", "3 maart 2024"),
        ("La factura se debe pagar antes del 3 de marzo de 2024.", "3 de marzo de 2024"),
        ("Счёт должен быть оплачен до 3 марта 2024 года.", "3 марта 2024"),
    ],
)
def test_a_date_that_is_written_out_is_found_without_the_model(text, words):
    field = one({"type": "string", "format": "date"}, '"2024-03-03"', text, "")
    assert (field.value, field.citations[0].words) == (date(2024, 3, 3), words)


def test_a_doubted_value_in_its_items_own_row_is_kept_for_review():
    text = "| Item | Count |\n|---|---|\n| Rope | 7 |\n| Tar | |"
    draft = {"lines": [{"item": "Rope", "count": 7}, {"item": "Tar", "count": 7}]}
    engine = Scripted(draft, forced=["7"])
    own, borrowed = (extract(engine, Lines, text).fields[f"lines.{n}.count"] for n in (0, 1))
    assert (own.value, own.verdict) == (7, "doubtful")
    assert (borrowed.value, borrowed.verdict) == (None, "missing")
    assert [rival.value for rival in borrowed.rivals] == [7]


def test_a_decimal_has_the_digits_of_its_own_place():
    class Row(BaseModel):
        price: Decimal

    engine = Scripted({"price": 2}, line="Price")
    assert str(extract(engine, Row, "Count: 2\n\nPrice: 2.00").value.price) == "2.00"


def test_a_portion_can_end_with_the_comma_that_would_lead_to_the_next():
    schema = drafts.open_ended(fields(count="integer"))
    assert admits(schema, '{"count": 2}')
    assert admits(schema, '{"count": 2, "...": null}')
    assert not admits(schema, '{"count": 2, "...": 3}')


def test_a_value_in_a_form_is_cited_with_its_label():
    text = "Booked\n03/03/2024\nCheck in\n03/03/2024\nRope 2 19.00\nTar 1 4.50\nThank you"
    schema = fields(check_in={"type": "string", "format": "date"}, tar="number")
    engine = Scripted({"check_in": "2024-03-03", "tar": 4.5}, line="Check in")
    found = extract(engine, schema, text).fields.values()
    assert [one.citations[0].evidence for one in found] == ["Check in\n03/03/2024", "Tar 1 4.50"]


def test_each_item_is_cited_in_its_own_row():
    result = extract(Scripted({"lines": [ROPE, SHACKLE, ROPE]}), Lines, INVOICE)
    rows = [
        [
            INVOICE.count("\n", 0, result.fields[f"lines.{at}.{key}"].citations[0].words_start)
            for key in ROPE
        ]
        for at in range(3)
    ]
    assert rows == [[4, 4], [5, 5], [6, 6]]
    assert result.fields["lines.1.count"].citations[0].evidence == "| Shackle | 2 | 4.00 |"


@pytest.mark.parametrize("again", [1, 2000])
def test_an_item_comes_no_more_often_than_the_text_has_it(again):
    engine = Scripted({"lines": [ROPE, SHACKLE, ROPE, *[SHACKLE] * again]})
    assert extract(engine, Lines, INVOICE).data == {"lines": [ROPE, SHACKLE, ROPE]}


def test_a_mapping_has_the_texts_own_words_as_keys():
    class Basket(BaseModel):
        quantities: dict[str, int]

    pairs = [{"name": "apples", "value": 3}, {"name": "pears", "value": 5}]
    result = extract(Scripted({"quantities": pairs}), Basket, "I bought 3 apples and 5 pears.")
    assert result.value.quantities == {"apples": 3, "pears": 5}
    assert result.fields["quantities.pears"].citations[0].words == "5"


def test_free_text_is_checked_and_what_fails_is_marked():
    class Note(BaseModel):
        summary: FreeText

    engine = Scripted({"summary": "The ferry leaves at nine. Its captain is Greek."})
    result = extract(engine, Note, "The harbour is old. The ferry leaves at nine.")
    assert result.value.summary == "The ferry leaves at nine. Its captain is Greek. [unverified]"
    field = result.fields["summary"]
    assert field.verdict == "unsupported"
    assert [one.evidence for one in field.citations] == ["The ferry leaves at nine."]


def rent(text):
    found = regex.search(r"rent is (\d+)", text)
    return {"rent": found and int(found[1])}


def test_sources_that_disagree_are_reported():
    sources = ["The rent is 900.", "Pets are fine.", "The rent is 950.", "Yes, the rent is 900."]
    field = extract(Scripted(rent), fields(rent="integer"), sources).fields["rent"]
    assert field.verdict == "conflicting"
    cited = {one.value: [c.source_number for c in one.citations] for one in (field, *field.rivals)}
    assert cited == {900: [1, 4], 950: [3]}


def test_the_pages_of_one_file_are_read_together():
    engine = Scripted(rent)
    pages = [Source("Terms", file="a.pdf"), Source("The rent is 900.", file="a.pdf", page="2")]
    field = extract(engine, fields(rent="integer"), pages).fields["rent"]
    assert engine.parts == ["Terms\n\nThe rent is 900."]
    assert field.citations[0].source.page == "2"


def rows(text):
    found = regex.findall(r"\| (\w+) \| (\d+) \|", text)
    return {"lines": [{"item": item, "count": int(count)} for item, count in found]}


@pytest.mark.parametrize("context", [900, 2400])
def test_a_long_table_is_read_in_parts_with_no_row_lost_or_doubled(context):
    names = ["Rope", *(f"Part{chr(65 + n % 26)}{chr(97 + n // 26)}" for n in range(60)), "Rope"]
    table = "| Item | Count |\n|---|---|\n" + "".join(f"| {name} | 2 |\n" for name in names)
    engine = Scripted(rows, context=context)
    assert [line.item for line in extract(engine, Lines, table).value.lines] == names
    assert len(engine.parts) > 1
    assert all(part.startswith("| Item | Count |") for part in engine.parts)


def test_an_item_that_a_long_text_mentions_twice_is_one():
    text = "The Curlew sails daily. " + "The harbour is old. " * 60 + "Board the Curlew here."
    engine = Scripted(lambda part: {"boats": ["Curlew"] * ("Curlew" in part)}, context=1500)
    result = extract(engine, fields(boats={"type": "array", "items": {"type": "string"}}), text)
    assert result.value == {"boats": ["Curlew"]}
    assert len(result.fields["boats.0"].citations) == 2


def test_a_list_that_counts_on_for_ever_is_stopped():
    draft = {"lines": [{"item": "Rope", "count": count} for count in range(2, 2000)]}
    result = extract(Scripted(draft), Lines, "Rope: 2")
    assert result.data["lines"][0] == ROPE
    assert {line["count"] for line in result.data["lines"][1:]} == {None}
    assert result.missing


def test_a_reply_that_never_ends_is_an_error_and_no_value():
    with pytest.raises(ContextOverflowError, match="The values of x leave the context"):
        extract(Scripted('{"x": "' + "a" * 9000), fields(x="string"), "One. Two.")


def test_in_a_batch_one_bad_document_fails_alone():
    extractor = SchemaExtractor(Scripted(rent), fields(rent="integer"))
    first, second, third = extractor.extract_all(["The rent is 900.", " ", "The rent is 5."])
    assert (first.value, third.value) == ({"rent": 900}, {"rent": 5})
    assert isinstance(second, InputError)


def test_no_more_documents_are_begun_than_the_cache_holds():
    engine, begun = Scripted(rent), []
    engine.cache_tokens = 1
    engine.draft = lambda text: begun.append(len(engine.read_prompts)) or rent(text)
    SchemaExtractor(engine, fields(rent="integer")).extract_all(
        [f"The rent is {n}." for n in "123"]
    )
    assert begun == [0, 2, 4]


def test_the_page_shows_text_as_text_and_links_each_value_to_its_words():
    engine = Scripted({"<i>": "<b>Quay</b>", "part": "Quay"})
    schema = fields(**{"<i>": "string", "part": "string"})
    page = extract(engine, schema, Source("By <b>Quay</b>.<script>", title="<u>")).to_html()
    assert not regex.search(r"<(script|i|u)>|<b>Quay", page)
    marks = regex.findall(r'<mark(?: id="([^"]*)")? title="([^"]*)">([^<]*)', page)
    assert [mark[1:] for mark in marks] == [
        ("&lt;i&gt;", "&lt;b&gt;"),
        ("&lt;i&gt;, part", "Quay"),
        ("&lt;i&gt;", "&lt;/b&gt;"),
    ]
    assert regex.findall(r'href="#([^"]*)"', page) == [marks[0][0], marks[1][0]]


def test_parts_overlap_by_an_eighth_so_that_a_cut_item_is_whole_in_the_next():
    engine, text = Scripted({"x": None}), "\n".join(f"Row {n:05}." for n in range(400))
    extract(engine, fields(x="string"), text)
    first, second = sorted({*engine.parts})
    shared = {*first.split("\n")} & {*second.split("\n")}
    assert len(shared) / first.count("\n") == pytest.approx(1 / 8, abs=0.02)
