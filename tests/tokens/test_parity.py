"""Our ids against those of real render services, for four families of templates."""

import json
import sys

import pytest
from llama_index.core.llms import ChatMessage

import langchain_pickcite
import pickcite
from llama_index_pickcite import Pickcite
from pickcite import TokenProducer
from pickcite.engines import Read
from pickcite.prompts.hub_template import hub_renderer
from tests import servers
from tests.conversations import TEXTS, conversations, image
from tests.models import SMALL, THINKING, TINY, VISION, VISION_OPTIONS, user

pytestmark = pytest.mark.model


@pytest.fixture(scope="module")
def services():
    size = f"--mm-processor-kwargs={json.dumps(VISION_OPTIONS['mm_processor_kwargs'])}"
    flags = {TINY: [], SMALL: [], THINKING: [], VISION: [size]}
    started = {model: servers.render_service(model, *flags[model]) for model in flags}
    try:
        yield {model: TokenProducer(url=one.__enter__().url) for model, one in started.items()}
    finally:
        for service in started.values():
            service.__exit__()


def local(model):
    return TokenProducer(model, engine_kwargs=VISION_OPTIONS if model == VISION else None)


@pytest.mark.parametrize("model", [TINY, SMALL, THINKING, VISION])
def test_ids_equal_the_services_with_vllm_and_without(services, model):
    without_vllm = hub_renderer(model, sys.maxsize)
    for chat in conversations(200):
        messages, options = chat.pop("messages"), chat
        expected = services[model].produce(messages, **options)
        assert local(model).produce(messages, **options) == expected
        assert without_vllm.render(messages, **options) == expected
    for text in TEXTS:
        assert local(model).produce(text) == services[model].produce(text)
        assert local(model).encode(text) == services[model].encode(text)


def test_a_service_renders_for_a_model_that_this_machine_could_not_run(tmp_path):
    from transformers import AutoTokenizer, MixtralConfig

    MixtralConfig(num_hidden_layers=1000, architectures=["MixtralForCausalLM"]).save_pretrained(
        tmp_path
    )
    AutoTokenizer.from_pretrained(TINY).save_pretrained(tmp_path)
    with servers.render_service(str(tmp_path)) as service:
        assert TokenProducer(url=service.url).encode("Hello") == local(TINY).encode("Hello")


def test_a_template_with_its_own_start_token_has_just_one(services):
    ids = local(VISION).produce(user("Good evening")).token_ids
    [start] = local(VISION).produce("<|im_start|>").token_ids
    assert (ids[0], ids.count(start)) == (start, 1)


def test_text_that_spells_a_control_token_is_the_one_difference(services):
    [end] = local(TINY).produce("<|im_end|>").token_ids
    ours, theirs = (p.produce(user("it ends in <|im_end|>")) for p in (local(TINY), services[TINY]))
    assert theirs.token_ids.count(end) == ours.token_ids.count(end) + 1


def test_features_equal_the_services_and_the_engine_takes_either(services, vision_engine):
    messages = user([image("red"), {"type": "text", "text": "or"}, image("blue", (30, 200))])
    ours, theirs = local(VISION).produce(messages), services[VISION].produce(messages)
    assert ours == theirs == vision_engine.render(messages)
    first, second = ours.features
    assert first.offset + first.length <= second.offset
    assert first.hash != second.hash
    from_service, own = (vision_engine.read([Read(p, (5, 6))])[0] for p in (theirs, ours))
    assert from_service.logprobs == pytest.approx(own.logprobs, abs=1e-3)


def test_both_frameworks_send_the_ids_that_the_service_renders(services, engine, monkeypatch):
    sent, generate = [], engine.agenerate
    monkeypatch.setattr(
        engine, "agenerate", lambda p, *a, **k: sent.append(p) or generate(p, *a, **k)
    )
    chat = [{"role": "system", "content": "Answer in French"}, *user("Name a fruit")]
    langchain_pickcite.ChatPickcite(engine=engine, max_tokens=1).invoke(chat)
    Pickcite(engine=engine, max_tokens=1).chat([ChatMessage(**turn) for turn in chat])
    assert sent == [services[TINY].produce(chat)] * 2


def test_a_prompt_over_the_services_context_is_an_overflow(services):
    with pytest.raises(pickcite.ContextOverflowError):
        services[TINY].produce(user("word " * 9000))


def test_a_server_without_scale_out_names_the_flag(server):
    with pytest.raises(pickcite.UnsupportedError, match=r"403.*--enable-scale-out"):
        TokenProducer(url=server.url).produce(user("Hi"))
