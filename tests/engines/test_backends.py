"""Which backend `load` takes, and what is particular to the transformers engine."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pickcite
from pickcite.engines import Read, Scheduling
from pickcite.engines.protocols import OWN_PROTOCOL, ReadProtocol
from pickcite.engines.stops import Stops
from tests.models import reference_logprobs, save_random_model, user


def test_auto_takes_transformers_without_vllm_and_says_so(
    tiny_tokenizer, tmp_path, monkeypatch, capsys
):
    model = save_random_model(tmp_path, "MistralConfig", sliding_window=8)
    monkeypatch.setattr("pickcite.engines.loading.find_spec", lambda name: name != "vllm")
    with pickcite.load(tmp_path) as engine:
        assert "with transformers, as vLLM is not installed" in capsys.readouterr().err
        for end in ("one", "two"):  # The second goes on from a prefix that is past the window.
            prompt = engine.render(user("Count the ships. " * 70 + end))
            [reading] = engine.read([Read(prompt, (5, 6))])
            expected = reference_logprobs(model, prompt.token_ids, (5, 6))
            assert reading.logprobs == pytest.approx(expected, abs=1e-3)
        assert reading.usage.cached_tokens > 280
        with pytest.raises(pickcite.UnsupportedError, match="lora"):
            engine.read([Read(prompt, (5,))], Scheduling(lora="x"))
    with pytest.raises(pickcite.InputError, match="tensor_parallel_size"):
        pickcite.load(tmp_path, tensor_parallel_size=2)


@pytest.mark.parametrize(("platform", "extra"), [("linux", "vllm"), ("darwin", "transformers")])
def test_without_a_backend_the_error_names_the_extra_for_this_platform(
    monkeypatch, platform, extra
):
    monkeypatch.setattr("pickcite.engines.loading.find_spec", lambda name: None)
    monkeypatch.setattr("sys.platform", platform)
    with pytest.raises(pickcite.UnsupportedError, match=rf"install '.\[{extra}\]'"):
        pickcite.load("model")


def test_a_model_with_a_recurrent_state_is_refused_by_name():
    from transformers import Lfm2Config

    from pickcite.engines.transformers.prefixes import check_layers

    with pytest.raises(pickcite.UnsupportedError, match="conv layers"):
        check_layers(Lfm2Config(num_hidden_layers=2, layer_types=["conv", "full_attention"]))


def test_our_list_of_read_protocols_holds_vllms(engine):
    from vllm.entrypoints.openai.decisions.strategies import READ_STRATEGIES, NextTokenStrategy

    assert {
        name for name, s in READ_STRATEGIES.items() if s is not NextTokenStrategy
    } <= OWN_PROTOCOL


@pytest.mark.parametrize(
    ("config", "name"),
    [
        ({"architectures": ["NemotronForDecision"]}, "NemotronForDecision"),
        ({"architectures": ["Qwen3_5ForConditionalGeneration"], "knowline_config": {}}, "KnowLine"),
    ],
)
def test_a_trained_decision_model_that_we_would_misread_is_refused_by_name(config, name):
    with pytest.raises(pickcite.UnsupportedError, match=name):
        ReadProtocol.of("model", config).check()


@given(st.lists(st.text("abc", max_size=3)), st.text("abc", min_size=1, max_size=4))
def test_a_stop_string_cuts_at_the_same_place_however_the_text_arrives(pieces, stop):
    stops = Stops([stop])
    written = "".join(stops.feed(piece) for piece in pieces if not stops.found)
    assert written + stops.held == "".join(pieces).partition(stop)[0]
