"""With real models: the grammar on the tiny one, and meaning on the small one."""

from decimal import Decimal

from pydantic import BaseModel

from pickcite import SchemaExtractor, concurrency, extract
from tests.extraction.scripted import fields
from tests.extraction.test_values import Lines


def test_whatever_a_model_would_say_its_draft_is_a_copy(engine):
    text = "Verkäufer: 北港渔具 GmbH. Die Liefe-\nrung kommt „morgen“."
    schema = fields(capital_of_france="string", seller="string", poem="string")
    corpus, [tree] = concurrency.run(SchemaExtractor(engine, schema).guesses(text))
    copied = [guess for guess in tree.values() if guess.value]
    assert copied
    for guess in copied:
        words = corpus.text(guess.spans[0])
        assert guess.value in (words.replace("-\n", ""), words.replace("\n", ""))


def test_a_server_takes_the_grammar(served):
    schema = fields(city="string")
    _, [tree] = concurrency.run(SchemaExtractor(served, schema).guesses("City: Bergen"))
    assert tree["city"].value in ("Bergen", "City: Bergen")


def test_what_is_stated_is_found_and_what_is_not_is_none(small_engine):
    class Basket(BaseModel):
        quantities: dict[str, int]
        balance: Decimal
        phone_number: str | None

    text = "I bought 3 apples and 5 pears. The balance is -12.50 euros."
    assert extract(small_engine, Basket, text).value == Basket(
        quantities={"apples": 3, "pears": 5}, balance="-12.50", phone_number=None
    )


def test_each_row_of_a_table_is_an_item(small_engine):
    table = "| Item | Count |\n|---|---|\n| Rope | 2 |\n| Shackle | 2 |\n| Tar | 7 |"
    result = extract(small_engine, Lines, table)
    found = [(line.item, line.count) for line in result.value.lines]
    assert found == [("Rope", 2), ("Shackle", 2), ("Tar", 7)]
    assert result.fields["lines.1.count"].citations[0].evidence == "| Shackle | 2 |"
