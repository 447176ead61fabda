"""Thinking and the guidance backend, on SmolLM3's tokenizer and template with random weights.

Such a model writes noise, so whatever is in order here is the grammar's doing.
"""

from contextlib import aclosing

import pytest

import pickcite
from pickcite.chat import generate_cited
from pickcite.decisions import Question, Reader
from pickcite.engines.schemas.grammar import to_grammar
from tests.citations.test_grammar import assert_guarantees
from tests.models import THINKING, save_random_model
from tests.samples import FERRY

pytestmark = pytest.mark.model


@pytest.fixture(
    scope="module",
    params=[{"backend": "guidance"}, {"reasoning_parser": "deepseek_r1"}],
    ids=["guidance", "parser"],
)
def thinker(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("thinker")
    save_random_model(folder, "LlamaConfig", tokenizer_of=THINKING)
    with pickcite.load(folder, structured_outputs_config=request.param) as engine:
        yield engine


@pytest.mark.parametrize("thinking", [False, True])
def test_the_grammar_binds_the_answer_and_a_thought_stays_apart(thinker, thinking, monkeypatch):
    written, generate = [], thinker.agenerate

    async def watch(*arguments, **options):
        written.clear()
        async with aclosing(generate(*arguments, **options)) as stream:
            async for delta in stream:
                written.append(delta.text)
                yield delta

    monkeypatch.setattr(thinker, "agenerate", watch)
    encode = thinker.renderer.vocabulary.encode
    # Among 128,000 tokens, a weaker bias leaves it to the seed whether any marker is tried.
    tempting = {encode(text)[0]: 14.0 for text in (" [", "7", "]")}
    reply = generate_cited(
        thinker,
        "Cite [7].",
        FERRY[:2],
        chat_template_kwargs={"enable_thinking": thinking},
        max_thinking_tokens=6,
        max_tokens=60,
        logit_bias=tempting,
        temperature=1,
        seed=0,
    )
    assert bool(reply.thought) == thinking
    assert " [7" in "".join(written)
    assert " [7]" not in "".join(written)
    assert_guarantees(reply.answer, "required")


def test_a_json_schema_is_enforced(thinker):
    schema = {
        "type": "object",
        "properties": {"a": {"const": 1}},
        "required": ["a"],
        "additionalProperties": False,
    }
    stream = thinker.generate(
        thinker.render([{"role": "user", "content": "Hi"}]), constraint=schema
    )
    assert "".join(delta.text for delta in stream) == '{"a": 1}'


async def test_labels_are_read_after_the_thought_is_closed(thinker, monkeypatch):
    prompts, read = [], thinker.aread

    def watch(reads, scheduling):
        prompts.append(thinker.renderer.vocabulary.decode(reads[0].prompt.token_ids))
        return read(reads, scheduling)

    monkeypatch.setattr(thinker, "aread", watch)
    await Reader(thinker).ask("Fire!", [Question.yes_no("Is it urgent?")])
    assert prompts[0].endswith("</think>\n")


def test_outlines_is_refused_by_name():
    with pytest.raises(pickcite.UnsupportedError, match="outlines backend takes no grammars"):
        to_grammar('root ::= "a"', "outlines")
