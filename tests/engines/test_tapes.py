"""A step that is played from a tape, against the same step run afresh."""

import pytest

import pickcite
from pickcite.engines import Sampling
from tests.engines.test_numerics import assert_decodes_alike, load_reference
from tests.models import save_random_model, user

pytestmark = pytest.mark.model


@pytest.fixture
def played(monkeypatch):
    """The count of tokens of each step that was played."""
    from pickcite.engines.cpu.tapes import Tape

    counts, play = [], Tape.play

    def counted(self, **inputs):
        counts.append(len(inputs["positions"]))
        return play(self, **inputs)

    monkeypatch.setattr(Tape, "play", counted)
    return counts


def test_a_tape_follows_views_copies_and_changes_in_place():
    import torch

    from pickcite.engines.cpu.tapes import Tape

    def forward(x):
        low, high = x.sort().values.split(2, dim=-1)
        doubled = (low.t().reshape(-1) * 2).add_(high.contiguous().view(-1))
        return torch.cat([-doubled, torch.zeros(2).add_(x[0, :2])]).to(torch.float64).exp()

    first, second = torch.randn(2, 3, 4, generator=torch.Generator().manual_seed(0))
    with torch.inference_mode():
        tape = Tape(forward, x=first)
        assert tape.is_playable
        assert torch.equal(tape.play(x=second), forward(second))
        assert torch.equal(tape.play(x=first), forward(first))


@pytest.mark.parametrize(
    "forward", [lambda x: x if x.max() > 2 else -x, lambda x: x * x[0].item(), lambda x: x[x > 1]]
)
def test_a_pass_that_depends_on_a_value_is_not_played(forward):
    import torch

    from pickcite.engines.cpu.tapes import Tape

    with torch.inference_mode():
        assert not Tape(forward, x=torch.arange(3.0)).is_playable


def test_granite_writes_from_tapes_what_transformers_writes(small_engine, played):
    assert_decodes_alike(small_engine, load_reference(small_engine.model), Sampling(max_tokens=24))
    assert len(played) > 10


async def test_two_replies_with_drafts_are_each_as_alone(small_engine, played):
    import asyncio

    async def copied(text):
        prompt = small_engine.render(user(f"Repeat this text exactly:\n\n{text}"))
        stream = small_engine.agenerate(prompt, Sampling(max_tokens=40))
        return "".join([delta.text async for delta in stream])

    texts = "The ferry leaves the old pier at nine, and is back by five.", "Dogs stay on a lead."
    alone = [await copied(text) for text in texts]
    assert await asyncio.gather(*map(copied, texts)) == alone == [*texts]
    assert max(played) > 2


def test_the_default_models_architecture_matches_transformers(tmp_path, played):
    model = save_random_model(
        tmp_path, "SmolLM3Config", pad_token_id=0, bos_token_id=1, no_rope_layer_interval=2
    )
    with pickcite.load(tmp_path, dtype="float32") as engine:
        assert_decodes_alike(engine, model, Sampling(max_tokens=24))
    assert len(played) > 10


def test_a_tape_plays_onednns_product_which_cpus_with_bfloat16_use():
    import torch

    from pickcite.engines.cpu.linear import _onednn
    from pickcite.engines.cpu.tapes import Tape

    weight, first, second = torch.randn(3, 8, 8, generator=torch.Generator().manual_seed(0))
    with torch.inference_mode():
        product = _onednn(weight)
        tape = Tape(lambda x: product(x, weight, None), x=first)
        assert tape.is_playable
        assert torch.allclose(tape.play(x=second), second @ weight.T, atol=1e-5)
