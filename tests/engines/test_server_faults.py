"""Faults from a mock server end in a result or a clear error."""

import logging
import multiprocessing
import pickle
import ssl
import time
import traceback

import pytest
import trustme

import pickcite
from pickcite import EngineError, InputError, TokenizedPrompt, UnsupportedError
from pickcite.chat import generate_cited
from pickcite.decisions import Question, Reader
from pickcite.engines import Read
from tests.fakes import byte_vocabulary
from tests.mock_server import Handler, MockServer, drop, hang, read, refuse, save_tokenizer, stream
from tests.servers import free_port

PROMPT = TokenizedPrompt([1, 2, 3])
KEY = "sk-do-not-print"


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    return save_tokenizer(tmp_path_factory.mktemp("tokenizer"))


@pytest.fixture
def mock(tokenizer, monkeypatch):
    monkeypatch.setattr("pickcite.engines.server.session._FIRST_PAUSE", 0.001)
    with MockServer(tokenizer) as server:
        yield server


def logprobs(mock, *script, **options):
    mock.script += script
    with pickcite.connect(mock.url, **options) as engine:
        return engine.read([Read(PROMPT, (7, 8))])[0].logprobs


def deltas(mock, *script):
    mock.script += script
    with pickcite.connect(mock.url) as engine:
        return list(engine.generate(PROMPT, pickcite.Sampling(temperature=1)))


def test_a_read_is_retried_after_429_500_and_a_dropped_connection(mock):
    started = time.monotonic()
    busy = refuse(429, headers={"Retry-After": "1"})
    assert logprobs(mock, busy, refuse(500), drop, read()) == (-2.0, -2.0)
    assert time.monotonic() - started > 1


def test_retries_are_bounded_and_the_error_carries_the_servers_reason(mock):
    with pytest.raises(EngineError, match=r"500: out of memory.*Attempts: 3"):
        logprobs(mock, *[refuse(500, "out of memory")] * 9, max_retries=2)
    assert len(mock.requests) == 3


@pytest.mark.parametrize(
    ("fault", "error", "cause"),
    [
        (refuse(400, "bad grammar"), InputError, "bad grammar"),
        (refuse(400, "maximum context length is 9"), pickcite.ContextOverflowError, "is 9"),
        (refuse(401, "Unauthorized"), EngineError, "api_key"),
        (refuse(404, "The model `mock` does not exist."), EngineError, "does not exist"),
        (refuse(429, headers={"Retry-After": "3600"}), EngineError, "429"),
        (hang, EngineError, "timed out"),
        (read(model="another"), EngineError, "'another', not 'mock'"),
        (read(logprob=11.5), UnsupportedError, "logits"),
        (lambda handler: handler.reply(200, {"choices": [{}]}), UnsupportedError, "logprob_token"),
        (lambda handler: handler.reply(200, ["other"]), EngineError, "another form"),
        (lambda handler: handler.reply(200), EngineError, "no JSON"),
    ],
)
def test_what_a_retry_would_not_mend_fails_at_once(mock, fault, error, cause):
    with pytest.raises(error, match=cause):
        logprobs(mock, fault, read(), timeout=0.5)
    assert len(mock.requests) == 1


def test_a_cut_stream_is_replayed_with_nothing_repeated_or_lost(mock):
    failure = {"error": {"message": "engine died", "code": 500}}
    found = deltas(
        mock,
        stream("The ", "fer", end=None),
        stream("The", end=failure),
        stream("The f", end="abort"),
        stream("Th", "e ferry", "\u2028leaves"),
    )
    assert "".join(delta.text for delta in found) == "The ferry\u2028leaves"
    assert (
        "".join(chr(id_) for delta in found for id_ in delta.token_ids) == "The ferry\u2028leaves"
    )
    assert [delta.finish_reason for delta in found if delta.finish_reason] == ["stop"]
    [seed] = {request["seed"] for request in mock.requests}
    assert isinstance(seed, int)


@pytest.mark.parametrize("second", [stream("A boat leaves"), stream("The")])
def test_a_replay_that_differs_is_an_error(mock, second):
    with pytest.raises(EngineError, match="broke after 7 characters"):
        deltas(mock, stream("The fer", end=None), second)


def test_a_stream_that_is_always_cut_is_never_passed_off_as_whole(mock):
    with pytest.raises(EngineError, match="was cut"):
        deltas(mock, *[stream("The", end=None)] * 9)


def test_every_sampling_option_is_sent(mock):
    deltas(mock, stream("Hi"))
    assert all(mock.requests[0][name] is not None for name in pickcite.Sampling.model_fields)


def test_a_wrong_or_ambiguous_model_is_named(mock):
    with pytest.raises(InputError, match=r"does not serve 'other'. It serves \['mock'\]"):
        pickcite.connect(mock.url, model="other")
    mock.cards += [{"id": "adapter", "root": "/lora", "parent": "mock"}]
    assert pickcite.connect(mock.url + "/v1/").model == "mock"
    mock.cards += [{"id": "second"}]
    with pytest.raises(InputError, match="Name one with model="):
        pickcite.connect(mock.url)


def test_a_tokenizer_that_is_missing_or_wrong_asks_for_the_right_one(mock, tokenizer, tmp_path):
    mock.cards[0]["root"] = str(tmp_path)
    with pytest.raises(EngineError, match="tokenizer="):
        pickcite.connect(mock.url)
    mock.tokens = [5, 6, 7]
    with pytest.raises(InputError, match="not the tokenizer"):
        pickcite.connect(mock.url, tokenizer=tokenizer)


def test_a_server_with_another_template_is_warned_of(mock):
    from pickcite.engines.server.vllm import _PROBE

    mock.tokens = byte_vocabulary().encode(f"User: {_PROBE}")
    with pytest.warns(UserWarning, match="chat_template="):
        pickcite.connect(mock.url)


def test_the_key_is_sent_but_never_shown_logged_or_serialized(mock, caplog):
    from langchain_core.load import dumps

    from langchain_pickcite import ChatPickcite

    caplog.set_level(logging.DEBUG)
    engine = pickcite.connect(mock.url, api_key=KEY)
    mock.script += [refuse(401, f"The key {KEY} is wrong")]
    with pytest.raises(EngineError, match="is wrong") as raised:
        engine.read([Read(PROMPT, (7,))])
    llm = ChatPickcite(engine=engine)
    shown = [*traceback.format_exception(raised.value), caplog.text, repr(llm), dumps(llm)]
    assert mock.keys == [f"Bearer {KEY}"]
    assert KEY not in "".join([*shown, repr(vars(engine._session))])
    with pytest.raises(UnsupportedError, match="pickled"):
        pickle.dumps(engine._session)


def test_tls_is_verified(tokenizer, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with MockServer(tokenizer, context) as server:
        with pytest.raises(EngineError, match="CERTIFICATE_VERIFY_FAILED"):
            pickcite.connect(server.url)
        assert logprobs(server, read(), verify=tmp_path / "ca.pem") == (-2.0, -2.0)


def test_a_bad_address_or_option_is_named(mock):
    with pytest.raises(EngineError, match=r"connection to .* failed"):
        pickcite.connect(f"http://127.0.0.1:{free_port()}")
    with pytest.raises(InputError, match="must look like"):
        pickcite.connect("127.0.0.1:8000")
    with pytest.raises(InputError, match="no credentials") as raised:
        pickcite.connect(mock.url.replace("//", f"//me:{KEY}@"))
    assert KEY not in str(raised.value)
    with pytest.raises(InputError, match="timout"):
        pickcite.connect(mock.url, timout=3)


def test_a_forked_child_makes_connections_of_its_own(mock):
    def child():
        assert engine.read([Read(PROMPT, (7,))])[0].logprobs == (-1.0,)
        assert len(engine._session._pools) == 2
        engine.close()

    mock.script += [read(), read(-1.0), read()]
    with pickcite.connect(mock.url) as engine:
        before = engine.read([Read(PROMPT, (7,))])
        process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
        process.start()
        process.join(20)
        assert process.exitcode == 0
        assert engine.read([Read(PROMPT, (7,))]) == before


def test_a_server_that_ignores_grammars_still_reads_but_writes_under_none(mock):
    mock.enforces = False
    assert logprobs(mock, read()) == (-2.0, -2.0)
    with pytest.raises(UnsupportedError, match=r"ignores grammars.*--reasoning-parser"):
        generate_cited(pickcite.connect(mock.url), "When?", ["At nine."])


def test_a_reply_that_breaks_the_grammar_is_an_error(mock):
    mock.script += [stream("The ferry leaves at nine [7]."), stream("Sure! Here it is.")]
    engine = pickcite.connect(mock.url)
    with pytest.raises(EngineError, match=r"grammar forbids: .*\[7\]"):
        generate_cited(engine, "When?", ["At nine."])
    with pytest.raises(EngineError, match="grammar forbids: 'Sure"):
        list(engine.generate(PROMPT, constraint={"type": "object"}))


def test_labels_are_asked_in_groups_that_the_server_takes(mock):
    mock.max_labels = 128
    mock.script += [read(-6.0, max_labels=128)] * 2
    [reading] = pickcite.connect(mock.url).read([Read(PROMPT, tuple(range(200)))])
    assert reading.logprobs == (-6.0,) * 200
    assert [len(request["logprob_token_ids"]) for request in mock.requests] == [128, 72]


@pytest.mark.parametrize(("several", "requests"), [(True, 2), (False, 5)])
def test_a_prompts_later_branches_go_together_where_the_server_takes_that(mock, several, requests):
    mock.several_prompts = several
    mock.script += [read(-4.0)] * requests
    reads = [Read(PROMPT, (7, 10 + n), (4,) * n) for n in range(5)]
    readings = pickcite.connect(mock.url).read(reads)
    assert [reading.logprobs for reading in readings] == [(-4.0, -4.0)] * 5
    assert len(mock.requests) == requests


def test_any_number_of_stop_strings_is_taken_and_none_is_sent(mock):
    mock.script += [stream("One,", " two")]
    sampling = pickcite.Sampling(stop=[*"uvxyz", ", "])
    found = list(pickcite.connect(mock.url).generate(PROMPT, sampling))
    assert ("".join(one.text for one in found), found[-1].finish_reason) == ("One", "stop_string")
    assert mock.requests[0]["stop"] == []


def test_a_vllm_that_fails_as_we_connect_is_not_taken_for_another_kind(mock, monkeypatch):
    mock.cards[0]["owned_by"] = "vllm"
    monkeypatch.setattr(Handler, "do_POST", refuse(503))
    with pytest.raises(EngineError, match="503"):
        pickcite.connect(mock.url)


def test_a_model_that_is_named_winnow_is_not_read_until_its_protocol_is(mock):
    mock.cards[0]["id"], mock.cards[0]["root"], root = "mock", "a/Winnow-4B", mock.cards[0]["root"]
    with pytest.raises(UnsupportedError, match='protocol="winnow"'):
        logprobs(mock, read(), tokenizer=root)
    assert logprobs(mock, tokenizer=root, protocol="completions") == (-2.0, -2.0)
    assert pickcite.connect(mock.url, tokenizer=root, protocol="winnow").decider


def test_a_model_that_thinks_unasked_is_read_after_the_thought(mock):
    mock.first_words = "<think>"
    mock.script += [read()]
    engine = pickcite.connect(mock.url)
    pickcite.concurrency.run(Reader(engine).ask("Fire!", [Question.yes_no("Urgent?")]))
    prompt = byte_vocabulary().decode(mock.requests[0]["prompt"])
    assert prompt.endswith('<|start|><think>\n\n</think>\n\n{"answer": "')


def test_two_servers_with_one_model_name_share_no_cache_entry(mock, tokenizer):
    from langchain_core.caches import InMemoryCache

    from langchain_pickcite import ChatPickcite

    cache = InMemoryCache()
    with MockServer(tokenizer) as other:
        mock.script += [stream("One")]
        other.script += [stream("Two")]
        llms = [ChatPickcite(engine=pickcite.connect(s.url), cache=cache) for s in (mock, other)]
        assert [llm.invoke("Who?").text for llm in llms * 2] == ["One", "Two"] * 2
