"""From reads to probabilities: a model's own fit, a user's, its promise, and its file."""

import json
import math
import random
from pathlib import Path

import pytest
import regex

from pickcite import InputError, check_answer
from pickcite.engines import Reading, Usage
from pickcite.verification import Claim, EngineVerifier, EntailmentVerifier, Source
from pickcite.verification.calibration import Calibration
from pickcite.verification.corpus import Corpus
from pickcite.verification.examples import _examples
from pickcite.verification.judging import Trial
from tests.citations.scripted import literal
from tests.fakes import FakeEngine
from tests.samples import FERRY

FIXTURES = Path(__file__).parents[1] / "fixtures"


def with_log_odds(of):
    def weigh(prompt, reply):
        asked = prompt.rpartition("<|start|>user\n")[2]
        return math.exp(of(asked)) if reply[-1] in "YF" else 1

    return FakeEngine(weigh)


def support(verifier, claim, source=FERRY[1]):
    return verifier.verify([Claim(claim)], {1: Source(source)})[0].support


@pytest.mark.parametrize(
    ("claim", "source", "given"),
    [
        ("Dogs travel free.", "Dogs do not travel free.", 0.35),
        ("Dogs travel free.", "Pets are carried aboard at no cost.", 0.95),
    ],
)
def test_shared_words_do_not_overturn_the_judge(claim, source, given):
    engine = with_log_odds(lambda asked: math.log(given / (1 - given)) if "Claim" in asked else 9)
    assert support(EngineVerifier(engine), claim, source) == pytest.approx(given)


def test_a_model_that_says_neither_yes_nor_no_gives_no_marker():
    class Elsewhere(FakeEngine):
        async def _read(self, reads, scheduling):
            found = await super()._read(reads, scheduling)
            return [Reading((math.log(1e-3), math.log(1e-6)), 0, one.usage) for one in found]

    cited = check_answer(Elsewhere(), "Children travel free [2].", FERRY).answer
    assert [(claim.verdict, claim.support) for claim in cited.claims] == [("unchecked", None)]
    assert cited.text == "Children travel free [unverified]."


def test_an_unknown_model_that_says_yes_to_all_is_calibrated_once(calibrations):
    true = {case.statement for ask, case, truth in _examples() if ask == "supports" and truth}

    def leaning(by):
        def log_odds(asked):
            claim = regex.search(r"Claim: (.*)", asked)
            return by + 3 * bool(claim and claim[1] in {*true, "Children travel free."})

        return with_log_odds(log_odds)

    written, shown = "Children travel free. Cats fly.", "Children travel free [2]. Cats fly"
    first, second, retrained = leaning(4), leaning(4), leaning(7)
    for engine in (first, second, retrained):
        assert check_answer(engine, written, FERRY).answer.text == f"{shown} [unverified]."
    assert len(second.read_prompts) < 20 < len(retrained.read_prompts)
    assert len(list(calibrations.iterdir())) == 1


class Scripted:
    def __init__(self, role, log_odds):
        self.role, self.log_odds, self.asked = role, log_odds, []

    async def read(self, ask, case):
        self.asked.append(ask)
        return self.log_odds, Usage()


@pytest.mark.parametrize(
    ("entails", "is_asked", "is_supported"),
    [(4, False, True), (-4, False, False), (0.5, True, False), (None, True, False)],
)
async def test_the_engine_is_asked_only_what_is_not_clear(entails, is_asked, is_supported):
    scales = {"entailment": (1, 0), "engine": (1, 0), "entailment engine": (1, 1, 0)}
    both = Calibration(scales={f"supports {k}": v for k, v in scales.items()}, unclear=(-2, 2))
    judges = [Scripted("entailment", entails), engine := Scripted("engine", -1)]
    found = await Trial(
        Corpus({1: Source("Dogs bark.")}), Claim("Dogs yap."), judges, both
    ).finding()
    assert ("supports" in engine.asked, found.verdict == "supported") == (is_asked, is_supported)


def test_labelled_claims_calibrate_the_probability():
    # The model is sure of the first claim, which by these labels is right three times in four.
    labels = [("Children travel free.", n % 4 > 0) for n in range(20)] + [("Cats fly.", False)] * 8
    verifier = EngineVerifier(FakeEngine(literal))
    assert support(verifier, "Children travel free.") > 0.99
    verifier.fit((claim, [FERRY[1]], label) for claim, label in labels)
    restored = EngineVerifier(FakeEngine(literal), calibration=verifier.calibration)
    assert support(restored, "Children travel free.") == pytest.approx(0.75, abs=0.05)
    assert support(restored, "Cats fly.") < 0.15
    with pytest.raises(InputError, match="some supported and some not"):
        verifier.fit([("Cats fly.", FERRY, False)] * 10)


def test_three_stored_numbers_give_the_support_that_they_gave():
    stored = json.loads((FIXTURES / "verifier-three-numbers.json").read_text())
    verifier = EngineVerifier(FakeEngine(literal), calibration=stored["calibration"])
    found = {claim: support(verifier, claim) for claim in stored["support"]}
    assert found == pytest.approx(stored["support"], abs=0.01)


def noisy_claims(count, seed):
    """The judge's log-odds stand in each claim's source, too sure and too lenient."""
    generator = random.Random(seed)
    for _ in range(count):
        log_odds = generator.gauss(1, 3)
        is_true = generator.random() < 1 / (1 + math.exp(-log_odds))
        yield "Dogs bark.", f"Dogs bark <{min(3 * log_odds + 6, 30):.4f}>.", is_true


def noisy_engine():
    return with_log_odds(lambda asked: float((regex.findall(r"<(-?[\d.]+)>", asked) or [9])[0]))


def test_a_promise_holds_on_new_claims_and_survives_saving(tmp_path):
    EngineVerifier(noisy_engine()).fit(noisy_claims(240, 0), max_error=0.1).save(
        tmp_path / "v.json"
    )
    assert "bark" not in (tmp_path / "v.json").read_text()

    def marked(verifier):
        return [
            is_true
            for claim, source, is_true in noisy_claims(120, 1)
            if check_answer(None, claim, [source], verifier=verifier).answer.markers
        ]

    before = marked(EngineVerifier(noisy_engine()))
    after = marked(EngineVerifier.load(tmp_path / "v.json", noisy_engine()))
    assert after.count(False) / len(after) <= 0.1 < before.count(False) / len(before)
    assert len(after) > 30


def test_a_promise_that_cannot_be_kept_gives_no_marker():
    claims = [
        (claim, source, at % 3 > 0) for at, (claim, source, _) in enumerate(noisy_claims(150, 0))
    ]
    with pytest.warns(UserWarning, match="No threshold could be certified"):
        verifier = EngineVerifier(noisy_engine()).fit(claims, max_error=0.1)
    reply = check_answer(None, "Dogs bark.", ["Dogs bark <20>."], verifier=verifier, min_support=0)
    assert reply.answer.text == "Dogs bark [unverified]."


def test_copies_do_not_count_towards_a_promise():
    with pytest.raises(InputError, match="not counting copies"):
        EngineVerifier(noisy_engine()).fit([*noisy_claims(20, 0)] * 20, max_error=0.1)


def test_a_saved_verifier_opens_for_its_own_model_only():
    path, other = FIXTURES / "verifier-v1.json", noisy_engine()
    assert 0.5 <= EngineVerifier.load(path, noisy_engine()).promised < 1
    other.origin = "other"
    with pytest.raises(InputError, match="saved for the model fake, not other"):
        EngineVerifier.load(path, other)
    with pytest.raises(InputError, match=r"EngineVerifier\.load"):
        EntailmentVerifier.load(path)


@pytest.mark.parametrize(("moved", "is_fitted_again"), [(0.3, False), (0.7, True)])
def test_a_kept_fit_serves_reads_that_rounding_moved_and_not_another_models(
    calibrations, moved, is_fitted_again
):
    def reads_of(shift):
        engine = FakeEngine(lambda p, r: literal(p, r) * math.exp(shift * (r[-1] in "YF")))
        check_answer(engine, "Children travel free.", FERRY)
        return len(engine.read_prompts)

    assert reads_of(0) > 100
    assert (reads_of(moved) > 100) == is_fitted_again


@pytest.mark.parametrize(("support", "end"), [(0.55, "[unverified]."), (0.65, "[2].")])
def test_a_marker_takes_a_support_of_six_in_ten(support, end):
    engine = FakeEngine(lambda prompt, reply: support if reply[-1] in "YF" else 1 - support)
    assert check_answer(engine, "Children travel free.", FERRY).answer.text.endswith(end)


def test_the_engine_is_asked_only_where_its_middle_reads_could_tip_the_verdict():
    random_reads = random.Random(0)
    rows = [
        (
            {
                "entailment": random_reads.gauss(is_true, 1),
                "engine": random_reads.gauss(is_true, 1),
            },
            is_true,
        )
        for is_true in [True, False] * 500
    ]
    low, high = Calibration(scales={}).refitted("supports", rows).unclear
    assert high - low == pytest.approx(1.5, abs=0.25)
