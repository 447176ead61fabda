from pathlib import Path

import pytest

from pickcite import InputError, SchemaExtractor
from tests.extraction.scripted import Scripted, fields
from tests.extraction.test_values import ROPE, SHACKLE, Lines, rent, rows

SCHEMA = fields(rent="integer")
SAVED = Path(__file__).parents[1] / "fixtures" / "extractor-v1.json"


class Hesitant(Scripted):
    """Less sure of a rent that starts with 7, which is the kind that it gets wrong."""

    def _weigh(self, prompt, reply):
        return 40 if reply.startswith('{"rent": 7') else super()._weigh(prompt, reply)


def leases(count):
    right = [(f"The rent is {900 + n}.", {"rent": 900 + n}) for n in range(count)]
    return right + [(f"The old rent is {700 + n}.", {}) for n in range(count // 4)]


def verdicts(extractor):
    texts = ["The rent is 999.", "The old rent is 799."]
    return [result.fields["rent"].verdict == "supported" for result in extractor.extract_all(texts)]


def test_a_fit_passes_only_what_keeps_its_promise_and_can_be_saved(tmp_path):
    extractor = SchemaExtractor(Hesitant(rent), SCHEMA)
    assert verdicts(extractor) == [True, True]
    extractor.fit(leases(48), max_error=0.1).save(tmp_path / "fit.json")
    assert "at most 10.0% of the fields that need no review are wrong" in extractor.report
    assert "rent is" not in (tmp_path / "fit.json").read_text()
    assert verdicts(extractor) == [True, False]
    for stored in (tmp_path / "fit.json", extractor.calibration, SAVED):
        assert verdicts(SchemaExtractor(Hesitant(rent), SCHEMA, calibration=stored)) == [
            True,
            False,
        ]
    with pytest.raises(InputError, match="fitted with another model, other fields"):
        SchemaExtractor(Hesitant(rent), fields(fee="integer"), calibration=SAVED)


def test_with_too_few_documents_for_the_promise_every_field_is_doubtful():
    with pytest.warns(UserWarning, match="No threshold could be certified"):
        extractor = SchemaExtractor(Scripted(rent), SCHEMA).fit(leases(8), max_error=0.01)
    result = extractor.extract("The rent is 999.")
    assert (result.value, result.to_review) == ({"rent": 999}, ["rent"])


@pytest.mark.parametrize(("expected", "is_kept"), [([SHACKLE, ROPE], True), ([], False)])
def test_items_are_judged_in_any_order(expected, is_kept, recwarn):
    table = "| Rope | 2 |\n| Shackle | 2 |\n"
    examples = [(f"Order {n}\n\n{table}", {"lines": expected}) for n in range(10)]
    extractor = SchemaExtractor(Scripted(rows), Lines).fit(examples, max_error=0.2)
    assert (extractor.calibration["threshold"] is not None) == is_kept


@pytest.mark.parametrize(
    ("examples", "cause"),
    [
        (leases(3), "at least 4 documents; got 3"),
        (leases(1) * 5, "got 1, not counting copies"),
        ([("The rent is 5.", {"rnet": 5})], "example 1 does not fit: the schema has no field rnet"),
        (["The rent is 5."], r"Example 1 must be \(sources, expected value\)"),
    ],
)
def test_bad_examples_are_refused_before_any_is_read(examples, cause):
    engine = Scripted(rent)
    with pytest.raises(InputError, match=cause):
        SchemaExtractor(engine, SCHEMA).fit(examples)
    assert engine.prompts == []
