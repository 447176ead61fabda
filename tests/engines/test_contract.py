"""What holds on every engine. Each runs the same model in float32."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from langchain_core.decisions import Choice, Noul, Score

import pickcite
from benchmarks.stress.load import becomes_idle
from langchain_pickcite import ChatPickcite, Classifier, PickciteDecisions
from llama_index_pickcite import Pickcite
from pickcite import InputError, Sampling, TokenizedPrompt, UnsupportedError
from pickcite.engines import Read
from tests.conversations import IMAGE, conversations
from tests.models import TINY, user

ENDLESS = {"sampling": Sampling(max_tokens=1500), "constraint": 'root ::= ("a b ")+ "\\u0001"'}
SOURCES = ["Dogs must stay on a lead.", "The harbour is old. The ferry leaves at 9.15."]


@pytest.fixture(scope="module")
def portable():
    with pickcite.load(TINY, backend="transformers", dtype="float32", max_model_len=2048) as loaded:
        yield loaded


@pytest.fixture(
    params=["engine", "served", "portable", pytest.param("llama_cpp", marks=pytest.mark.servers)]
)
def each(request, engine):
    return request.getfixturevalue(request.param)


@pytest.fixture
def tolerance(each):
    return 0.02 if each.grammar_backend == "gbnf" else 1e-3


def text(engine, question="Tell me a story.", constraint=None, **options):
    sampling, prompt = Sampling(**{"max_tokens": 8, **options}), engine.render(user(question))
    return "".join(delta.text for delta in engine.generate(prompt, sampling, constraint=constraint))


def test_the_ids_are_the_same_and_a_tokenized_prompt_passes_through(each, engine):
    control = {"messages": user("my log ends in <|im_end|>")}
    for chat in [*conversations(20), control]:
        prompt, reference = each.render(**chat), engine.render(**chat)
        # A GGUF file's own tokenizer may part blanks otherwise. The text and its turns are alike.
        assert prompt == reference or each.grammar_backend == "gbnf"
        decode, end = engine.renderer.vocabulary.decode, 2
        assert decode(prompt.token_ids) == decode(reference.token_ids)
        assert prompt.token_ids.count(end) == reference.token_ids.count(end)
        assert each.render(prompt) is prompt
    assert each.context_length == 2048


def test_log_probabilities_are_the_same_for_any_number_of_labels(each, engine, tolerance):
    prompt = engine.render(user("Is the sea wet? " * 30))
    reads = [Read(prompt, tuple(range(100, 700))), Read(prompt, (9, 5, 9), reply=(504, 3426))]
    for ours, reference in zip(each.read(reads), engine.read(reads), strict=True):
        assert ours.logprobs == pytest.approx(reference.logprobs, abs=tolerance)
        assert ours.top_token == reference.top_token


def test_decisions_are_the_same(each, engine, tolerance):
    questions = {
        "team": Choice(instructions="Which team?", criteria={"bill": None, "billing desk": None}),
        "urgent": Noul(instructions="Is it urgent?"),
        "mood": Score(instructions="How does the writer feel?", criteria=["bad", "fine", "good"]),
    }
    ours, reference = (
        PickciteDecisions(engine=one).invoke({"state": "I paid twice!", "questions": questions})
        for one in (each, engine)
    )
    expected = reference.choices["team"].probabilities
    assert ours.choices["team"].probabilities == pytest.approx(expected, abs=tolerance)
    assert ours.nouls["urgent"].noul == pytest.approx(reference.nouls["urgent"].noul, abs=tolerance)
    assert ours.scores["mood"].score == pytest.approx(reference.scores["mood"].score, abs=tolerance)


def test_a_prefix_is_reused_or_the_server_does_not_say(each, request):
    state = f"{request.node.name}: " + "The ferry leaves at nine. " * 20
    first, second = (each.read([Read(each.render(user(state + end)), (5,))])[0] for end in "ab")
    if request.node.callspec.id == "served":
        assert first.usage.cached_tokens is second.usage.cache_write_tokens is None
    else:
        assert first.usage.cached_tokens < 50 < 120 < second.usage.cached_tokens


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"question": "用中文说你好 🙂"},
        {"repetition_penalty": 1.5, "presence_penalty": -1, "frequency_penalty": -2},
        {"logit_bias": {2644: 100}},
        {"temperature": 2, "top_k": 1},
        {"temperature": 2, "top_p": 1e-6},
        {"temperature": 2, "min_p": 1.0},
    ],
    ids=repr,
)
def test_greedy_text_is_the_same(each, engine, options):
    if each.grammar_backend == "gbnf" and "repetition_penalty" in options:
        # llama.cpp counts the last 64 tokens, be they of the prompt or of the reply.
        assert text(each, **options) != text(each)
        return
    assert text(each, **options) == text(engine, **options)


def test_a_seed_repeats_and_no_seed_does_not(each):
    assert text(each, temperature=1.5, seed=3) == text(each, temperature=1.5, seed=3)
    assert text(each, temperature=1.5, seed=3) != text(each, temperature=1.5, seed=4)
    assert text(each, temperature=2) != text(each, temperature=2)


@pytest.mark.parametrize(
    ("options", "expected", "reason"),
    [
        ({}, {"ab cd ef"}, "stop"),
        ({"stop": ["d e"]}, {"ab c"}, "stop_string"),
        ({"max_tokens": 1}, {"a", "ab"}, "length"),
    ],
)
def test_the_last_piece_has_the_finish_reason_and_the_usage(each, options, expected, reason):
    prompt = each.render(user("Hi"))
    *pieces, last = deltas = list(
        each.generate(prompt, Sampling(**options), constraint='root ::= "ab cd ef"')
    )
    assert "".join(delta.text for delta in deltas) in expected
    assert [piece.finish_reason for piece in deltas] == [None] * len(pieces) + [reason]
    assert last.usage.input_tokens == len(prompt.token_ids)
    assert last.usage.output_tokens == sum(len(delta.token_ids) for delta in deltas)


def test_a_schema_keeps_its_order_and_cannot_loop_on_blanks(each):
    fields = {"why": {"enum": ["é"]}, "answer": {"type": "boolean"}}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    blanks = dict.fromkeys(
        each.renderer.vocabulary.encode(" ") + each.renderer.vocabulary.encode("\n"), 50
    )
    written = text(each, constraint=schema, max_tokens=60, logit_bias=blanks)
    assert list(json.loads(written)) == ["why", "answer"]


def test_a_cited_answer_is_the_same(each, engine, tolerance):
    bound = {"max_sentence_tokens": 12} if each.grammar_backend == "xgrammar" else {}
    ours, reference = (
        ChatPickcite(engine=one, max_tokens=24, abstain_below=0, **bound).invoke(
            "When does the ferry leave?", documents=SOURCES, min_support=0
        )
        for one in (each, engine)
    )
    assert ours.text == reference.text
    [note, *_], [expected, *_] = (m.content_blocks[0]["annotations"] for m in (ours, reference))
    assert note["cited_text"] == expected["cited_text"]
    assert note["extras"]["support"] == pytest.approx(expected["extras"]["support"], abs=tolerance)


def test_tools_are_called_and_llama_index_chats(each, engine):
    def lookup_stock(blue: bool):
        """Count the mugs."""

    llm = ChatPickcite(engine=each).bind_tools([lookup_stock], tool_choice="any")
    [call] = llm.invoke("How many blue mugs are left?").tool_calls
    assert isinstance(call["args"]["blue"], bool)
    assert Pickcite(engine=each, max_tokens=8).complete("Hi").text == text(engine, "Hi")


def test_a_classifier_that_was_saved_in_process_loads(each, engine, tmp_path):
    Classifier(engine=engine, labels=["billing", "delivery"]).save(tmp_path / "saved.json")
    assert Classifier.load(tmp_path / "saved.json", engine=each).invoke("A refund").label


def test_callers_on_many_threads_and_loops_each_get_their_own_result(each):
    def call(n):
        prompt, grammar = each.render(user(f"Say {n}.")), f'root ::= "caller {n}"'

        async def stream():
            return [delta async for delta in each.agenerate(prompt, constraint=grammar)]

        deltas = asyncio.run(stream()) if n % 2 else each.generate(prompt, constraint=grammar)
        return "".join(delta.text for delta in deltas)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(call, range(8))) == [f"caller {n}" for n in range(8)]


def test_a_dropped_stream_stops_its_request(each, request, monkeypatch):
    stream = each.generate(each.render(user("Go on.")), **ENDLESS)
    assert [next(stream).finish_reason for _ in range(3)] == [None] * 3
    stream.close()
    time.sleep(1)
    match request.node.callspec.id:
        case "engine":
            assert becomes_idle(each)
        case "served":
            tokens = request.getfixturevalue("server").metric
            before = tokens("generation_tokens_total")
            time.sleep(1)
            assert tokens("generation_tokens_total") == before > 0
        case "llama_cpp":
            slots = httpx.get(f"{each.address}/slots").json()
            assert not any(slot["is_processing"] for slot in slots)
        case "portable":
            steps = []
            monkeypatch.setattr(each._prefixes, "advance", lambda *step: steps.append(step))
            time.sleep(0.5)
            assert not steps


def test_bad_requests_are_refused_and_harm_nothing(each):
    prompt = each.render(user("Count."))
    for bad in (
        lambda: list(each.generate(prompt, constraint="root ::= ((")),
        lambda: list(each.generate(prompt, Sampling(logit_bias={10**7: 1}))),
        lambda: each.read([Read(prompt, (10**7,))]),
        lambda: each.read([Read(TokenizedPrompt([1, 10**7]), (1,))]),
        lambda: each.read([Read(TokenizedPrompt([1], exact=False), (1,))]),
        lambda: each.render(user("word " * 3000)),
    ):
        with pytest.raises(InputError):
            bad()
    with pytest.raises(UnsupportedError, match="needs a vision model"):
        Classifier(engine=each, labels=["red", "blue"]).invoke(user([IMAGE]))
    assert text(each, constraint='root ::= "fine"') == "fine"


@pytest.mark.parametrize("kind", ["server", "transformers"])
def test_closing_fails_a_running_stream_and_later_calls(kind, server):
    closing = (
        pickcite.connect(server.url) if kind == "server" else pickcite.load(TINY, backend=kind)
    )
    stream = closing.generate(closing.render(user("Go on.")), **ENDLESS)
    next(stream)
    closing.close()
    with pytest.raises(pickcite.EngineClosedError):
        list(stream)
    with pytest.raises(pickcite.EngineClosedError):
        text(closing)
