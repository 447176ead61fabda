"""The two verifiers, on real models, and their calibration."""

import math

import pytest

from pickcite import InputError, UnsupportedError, check_answer
from pickcite.engines import Reading
from pickcite.verification import Claim, EngineVerifier, EntailmentVerifier, Source
from tests.citations.scripted import literal
from tests.fakes import FakeEngine
from tests.samples import FERRY

PETS = ["Pets are carried aboard at no cost.", "Dogs do not travel free on the bus."]


def test_the_engine_tells_true_claims_from_planted_errors(small_engine):
    written = "The ferry leaves at 9.15 [1]. An adult ticket costs 12 euros. The captain is Greek."
    reply = check_answer(small_engine, written, FERRY)
    assert reply.answer.text.startswith("The ferry leaves at 9.15 [4].")
    assert reply.end.unsupported == ["An adult ticket costs 12 euros.", "The captain is Greek."]


def test_the_engine_leaves_a_right_marker_alone(small_engine):
    assert check_answer(small_engine, "Dogs travel free [1].", PETS).answer.text.endswith(" [1].")


@pytest.mark.model
def test_an_entailment_model_needs_no_engine():
    written = "Children pay nothing. The ferry leaves at 11.30. Dogs must stay on a lead [5]."
    reply = check_answer(
        None, written, FERRY, verifier=EntailmentVerifier("facebook/bart-large-mnli")
    )
    assert [claim.verdict for claim in reply.answer.claims] == [
        "supported",
        "contradicted",
        "supported",
    ]
    assert [marker.source_number for marker in reply.answer.markers] == [2, 4, 1]


@pytest.mark.model
def test_a_classifier_with_unknown_labels_is_refused():
    with pytest.raises(UnsupportedError, match="label="):
        EntailmentVerifier("cross-encoder/ms-marco-MiniLM-L6-v2")


def test_a_model_that_says_neither_yes_nor_no_leaves_claims_unchecked():
    class Elsewhere(FakeEngine):
        async def _read(self, reads, scheduling):
            found = await super()._read(reads, scheduling)
            return [Reading((math.log(1e-3), math.log(1e-6)), 0, one.usage) for one in found]

    cited = check_answer(Elsewhere(), "Children travel free [2].", FERRY).answer
    assert [(claim.verdict, claim.support) for claim in cited.claims] == [("unchecked", None)]
    assert cited.citations[0].evidence == "Children travel free."


def test_labelled_claims_calibrate_the_probability():
    verifier, sources = EngineVerifier(FakeEngine(literal)), {1: Source(FERRY[1])}
    # The model is sure of the first claim, which by these labels is right three times in four.
    labels = [("Children travel free.", n % 4 > 0) for n in range(20)] + [("Cats fly.", False)] * 8
    claims = [Claim("Children travel free."), Claim("Cats fly.")]
    assert verifier.verify(claims, sources)[0].support > 0.99
    verifier.fit((claim, [FERRY[1]], label) for claim, label in labels)
    restored = EngineVerifier(FakeEngine(literal), calibration=verifier.calibration)
    true, false = restored.verify(claims, sources)
    assert true.support == pytest.approx(0.75, abs=0.05)
    assert false.support < 0.1
    with pytest.raises(InputError, match="some supported and some not"):
        verifier.fit([("Cats fly.", FERRY, False)] * 10)
