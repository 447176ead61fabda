import math

import pytest

from pickcite import InputError, Sampling, concurrency
from pickcite.engines import Read
from tests.models import user


def text(engine, question="Tell me a story.", **options):
    sampling = Sampling(**{"max_tokens": 8, **options})
    return "".join(delta.text for delta in engine.generate(engine.render(user(question)), sampling))


@pytest.mark.parametrize("narrowing", [{"top_k": 1}, {"top_p": 1e-6}, {"min_p": 1.0}])
def test_each_filter_at_its_narrowest_is_greedy(engine, narrowing):
    assert text(engine, temperature=2, seed=1, **narrowing) == text(engine)


def test_tokens_are_drawn_as_often_as_the_temperature_says(engine):
    prompt = engine.render(user("Say anything."))

    async def draw(seed):
        sampling = Sampling(max_tokens=1, temperature=0.5, top_k=2, seed=seed)
        [delta] = [delta async for delta in engine.agenerate(prompt, sampling)]
        return delta.token_ids[0]

    drawn = concurrency.run(concurrency.gather(map(draw, range(200))))
    a, b = sorted(set(drawn))
    first, second = engine.read([Read(prompt, (a, b))])[0].logprobs
    assert drawn.count(a) / 200 == pytest.approx(
        1 / (1 + math.exp((second - first) / 0.5)), abs=0.1
    )


def test_logit_bias_forces_a_token(engine):
    [token] = engine.renderer.vocabulary.encode(" cat")
    assert text(engine, max_tokens=3, logit_bias={token: 100}) == " cat cat cat"


@pytest.mark.parametrize("penalty", ["presence_penalty", "frequency_penalty"])
def test_penalties_change_what_is_repeated(engine, penalty):
    options = {"question": "Describe the sea.", "max_tokens": 30}
    fewer, more = (text(engine, **options, **{penalty: value}).split() for value in (2, -2))
    assert len(set(fewer)) > len(set(more))


def test_a_misspelt_option_is_named():
    with pytest.raises(InputError, match="temprature"):
        Sampling(temprature=0)
