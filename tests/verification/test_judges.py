"""The real judges, with their shipped weights, on claims that no fit has seen."""

from pathlib import Path

import pytest

from pickcite import UnsupportedError, check_answer
from pickcite.verification import Claim, EngineVerifier, EntailmentVerifier, Source
from pickcite.verification import entailment as models
from pickcite.verification.protocol import Case
from tests.citations.scripted import literal
from tests.fakes import FakeEngine
from tests.models import TINY, save_random_model
from tests.samples import FERRY

PLANS = """# Plans

## Basic plan

Storage is limited to 5 GB. Help is by email only.

## Team plan

Storage is limited to 200 GB. Members can share folders."""
LICENCE = (
    "If the licensor has given no notice, the licensee has 60 days to cure a breach. "
    "After a written notice, the licensee must cure it within 30 days."
)
INDENT = "Pass `OPT_INDENT_2` to indent the output by two spaces. Keys keep their order."
GARDEN = (
    "The walled garden reopened in April after two years of repairs, which the county paid for. "
    "Volunteers replanted the orchard with old kinds of pear. Entry is free on Mondays. "
    "Dogs are not allowed in the glasshouse. The head gardener hopes to add beehives."
)
# Each source with claims that it supports, and claims that it does not.
CLAIMS = {
    PLANS: (
        ["The Team plan has 200 GB of storage.", "On the Basic plan, help is by email only."],
        ["Storage on the Basic plan is limited to 200 GB.", "The Team plan has phone support."],
    ),
    LICENCE: (
        ["Days to cure after notice: 30", "Without notice, a breach can be cured within 60 days."],
        ["Days to cure after notice: 60", "The licensee must cure a breach and pay a fine."],
    ),
    INDENT: (
        ["`OPT_INDENT_2` indents by two spaces.", "The order of the keys is kept."],
        ["You can use four spaces instead.", "Keys are sorted alphabetically."],
    ),
    GARDEN: (
        [
            "The county funded the repairs to the garden.",
            "Pear trees were planted by volunteers.",
            "Visitors pay nothing on Mondays.",
            "You cannot take a dog into the glasshouse.",
        ],
        [
            "The garden reopened in April after a fire.",
            "Volunteers paid for the repairs.",
            "Dogs are allowed in the glasshouse.",
            "The head gardener has added beehives.",
        ],
    ),
}


def test_the_default_verifier_keeps_to_its_floor(small_engine):
    verifier, passed, squares = EngineVerifier(small_engine), {True: [], False: []}, []
    for source, kinds in CLAIMS.items():
        for is_true, claims in zip((True, False), kinds, strict=True):
            findings = verifier.verify([*map(Claim, claims)], {1: Source(source)})
            for claim, found in zip(claims, findings, strict=True):
                passed[is_true] += [claim] * (found.verdict in ("supported", "no_claim"))
                squares.append((is_true - (found.support or 0)) ** 2)
    assert passed[False] == []
    assert len(passed[True]) >= 9
    assert sum(squares) / len(squares) < 0.06


def test_a_reader_sees_which_claims_are_planted(small_engine):
    written = "The ferry leaves at 9.15 [1]. An adult ticket costs 12 euros. The captain is Greek."
    assert check_answer(small_engine, f"{written} I hope this helps!", FERRY).answer.text == (
        "The ferry leaves at 9.15 [4]. An adult ticket costs 12 euros [unverified]. "
        "The captain is Greek [unverified]. I hope this helps!"
    )


@pytest.mark.parametrize(
    ("claim", "source", "words"),
    [
        ("Storage on the Basic plan is limited to 200 GB.", PLANS, []),
        ("The output is indented by four spaces.", INDENT, ["four"]),
        ("Keys keep the order that Python gives them, and are never indented.", INDENT, ["Python"]),
    ],
)
def test_a_contradiction_is_called_one(small_engine, claim, source, words):
    answer = check_answer(small_engine, claim, [source]).answer
    [found] = answer.claims
    assert found.verdict == "contradicted"
    assert [answer.text[start:end] for start, end in found.unsupported_spans] == words


def test_a_paraphrase_keeps_its_marker_beside_a_source_that_shares_its_words(small_engine):
    pets = ["Pets, dogs too, are carried at no cost.", "Dogs do not travel free on the bus."]
    assert check_answer(small_engine, "Dogs travel free [1].", pets).answer.text.endswith(" [1].")


def test_a_fault_is_named_from_the_source_on_its_subject(entailment):
    pages = sorted((Path(__file__).parents[2] / "cookbook/data/passengers").iterdir())
    sources = [Source(page.read_text(encoding="utf-8"), file=page.name) for page in pages]
    written = (
        "## Travelling on Sunday\n\n| Ticket | Price |\n|---|---|\n| Adult single | 7.50 euros |"
        "\n\n- Dogs must stay on a lead, and are given a free biscuit."
    )
    *_, fare, dogs = check_answer(None, written, sources, verifier=entailment).answer.claims
    assert fare.verdict != "contradicted"
    assert (dogs.verdict, dogs.evidence[0].source.file) == ("partly_supported", "on_board.txt")


@pytest.mark.parametrize(
    ("before", "after"),
    [("Boat 1 has 40 seats.", "Boat 2 has 60 seats."), ("Adults pay 7 euros.", "Adults pay 9.")],
)
def test_neighbours_that_differ_from_each_other_do_not_fail_a_claim(entailment, before, after):
    source = f"{before} The ferry leaves at 9.15 every morning. {after}"
    written = "The ferry sails at 9.15 each morning. The ferry leaves every evening."
    assert check_answer(None, written, [source], verifier=entailment).answer.text == (
        "The ferry sails at 9.15 each morning [1]. The ferry leaves every evening [unverified]."
    )


def test_a_true_sentence_under_a_false_heading_is_not_called_contradicted(entailment):
    written = "## Dogs are allowed in the glasshouse\n\nVolunteers replanted the orchard."
    claims = check_answer(None, written, [GARDEN], verifier=entailment).answer.claims
    assert [claim.verdict for claim in claims] == ["contradicted", "partly_supported"]


@pytest.mark.parametrize("written", ["甲氨蝶呤", "في القاهرة", "เรือออกตอนเที่ยงคืน"])
def test_words_in_an_unfamiliar_language_do_not_pass_for_a_remark(entailment, written):
    answer = check_answer(None, written, FERRY, verifier=entailment).answer
    assert answer.text == f"{written} [unverified]"


def test_an_entailment_model_needs_no_engine(entailment):
    written = "Children pay nothing. Dogs may run loose. Dogs must stay on a lead [5]. Bye!"
    answer = check_answer(None, written, FERRY, verifier=entailment).answer
    assert [claim.verdict for claim in answer.claims] == [
        "supported",
        "contradicted",
        "supported",
        "no_claim",
    ]
    assert [marker.source_number for marker in answer.markers] == [2, 1]


@pytest.mark.parametrize(
    ("question", "written"),
    [
        ("", "Tickets are expensive. They are sold on board and are expensive."),
        ("Why are tickets expensive?", "They are sold on board and are expensive."),
        ("Tickets are expensive. Are tickets expensive?", "Yes."),
        ("Are the expensive tickets expensive?", "Yes."),
    ],
)
def test_neither_the_answer_nor_the_question_is_evidence(entailment, question, written):
    options = {"question": question, "verifier": entailment}
    assert not check_answer(None, written, ["Tickets are sold on board."], **options).answer.markers


def test_an_entailment_model_does_not_vote_on_a_language_that_it_does_not_know(entailment):
    written = "Die Fähre fährt jeden Morgen um neun Uhr ab."
    [claim] = check_answer(None, written, [written], verifier=entailment).answer.claims
    assert claim.verdict == "unchecked"
    both = EngineVerifier(FakeEngine(literal), entailment=entailment)
    assert check_answer(None, written, [written], verifier=both).answer.passed


@pytest.mark.model
async def test_a_checker_that_reads_one_string_is_given_its_own(tmp_path):
    import torch
    import transformers

    folder, case = tmp_path / "MiniCheck-tiny", Case("Dogs {claim} bark.", "Dogs yap.")
    save_random_model(folder, "LlamaConfig", TINY, pad_token_id=0)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    model.save_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    for template, text in [
        (None, f"Dogs {{claim}} bark.{tokenizer.eos_token}Dogs yap."),
        ("{claim} Given: {evidence}", "Dogs yap. Given: Dogs {claim} bark."),
    ]:
        with torch.no_grad():
            no, yes = model(**tokenizer(text, return_tensors="pt")).logits[0].tolist()
        found, _ = await EntailmentVerifier(folder, template=template).judge.read("supports", case)
        assert found == pytest.approx(yes - no, abs=1e-4)


@pytest.mark.model
def test_a_classifier_with_unknown_labels_is_refused():
    with pytest.raises(UnsupportedError, match="label="):
        EntailmentVerifier("cross-encoder/ms-marco-MiniLM-L6-v2")


@pytest.mark.model
def test_a_default_model_that_cannot_be_had_names_the_cure(monkeypatch, tmp_path):
    monkeypatch.setattr(models, "DEFAULT", str(tmp_path))
    with pytest.warns(UserWarning, match="hf download"):
        assert models._default.__wrapped__() is None
