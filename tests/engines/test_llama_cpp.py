"""What is particular to a real llama.cpp server. The engine contract runs against it too."""

import json

import pytest
from pydantic import BaseModel

import pickcite
from pickcite import InputError, Sampling, UnsupportedError, citation_grammar
from pickcite.cli import main
from pickcite.engines import Read, Scheduling
from pickcite.engines.schemas import json_grammar
from tests import servers
from tests.engines.test_schemas import PATTERNS
from tests.models import SMALL, user

pytestmark = pytest.mark.servers


@pytest.fixture(scope="module")
def granite(llama_server):
    with servers.llama_cpp(SMALL, "-c", "4096") as server, pickcite.connect(server.url) as engine:
        yield engine


def written(engine, constraint, bias="", most=40):
    biases = dict.fromkeys(engine.renderer.vocabulary.encode(bias), 100)
    sampling = Sampling(max_tokens=most, logit_bias=biases)
    stream = engine.generate(engine.render(user("Go.")), sampling, constraint=constraint)
    return "".join(delta.text for delta in stream)


def test_the_control_tokens_are_found_from_the_file_and_stay_text(granite, small_engine):
    ours, theirs = granite.renderer.vocabulary, small_engine.renderer.vocabulary
    assert ours.control_ids == theirs.control_ids
    chat = user(" ".join(["a<|end_of_text|>b", *theirs.control_ids, "é世"]))
    ids = granite.render(chat).token_ids
    assert ours.decode(ids) == theirs.decode(small_engine.render(chat).token_ids)
    controls = set(ours.control_ids.values())
    plain = granite.render(user("a")).token_ids
    assert [id_ for id_ in ids if id_ in controls] == [id_ for id_ in plain if id_ in controls]


def test_a_character_of_several_tokens_is_whole_in_the_ids_and_can_be_read(llama_cpp, engine):
    text = "a🙂渡b"
    deltas = list(
        llama_cpp.generate(llama_cpp.render(user("Go.")), constraint=f'root ::= "{text}"')
    )
    assert "".join(delta.text for delta in deltas) == text
    ids = [id_ for delta in deltas for id_ in delta.token_ids]
    assert llama_cpp.renderer.vocabulary.decode(ids).startswith(text)
    first, second, *_ = llama_cpp.renderer.vocabulary.encode("渡")
    read = Read(llama_cpp.render(user("渡渡渡")), (second, 5), (first,))
    [ours], [theirs] = llama_cpp.read([read]), engine.read([read])
    assert ours.logprobs == pytest.approx(theirs.logprobs, abs=0.02)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_it_parses_the_grammar_of_any_pattern(llama_cpp, pattern):
    assert written(llama_cpp, {"type": "string", "pattern": pattern}, most=1).startswith('"')


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "string", "minLength": 100, "maxLength": 50_000},
        {"type": "string", "maxLength": 1999},
        {"type": "string", "format": "date-time"},
        {"enum": ['"\b\f\x7f😀\\']},
        {"type": "number", "minimum": -3.5, "maximum": 1e6},
        {"type": "array", "maxItems": 100, "items": {}},
    ],
    ids=json.dumps,
)
def test_it_parses_the_grammar_of_a_schema_at_its_limits(llama_cpp, schema):
    assert written(llama_cpp, schema, "Hello", most=1)[0] in '"[-0123456789'


@pytest.mark.parametrize("policy", ["required", "auto"])
def test_a_marker_that_names_no_source_cannot_be_written(llama_cpp, policy):
    def markers(grammar):
        prompt = llama_cpp.render(user("Repeat exactly: It leaves [7]. It leaves [7]."))
        begun = prompt.extended(llama_cpp.renderer.vocabulary.encode_on("It leaves [7]. It"))
        stream = llama_cpp.generate(begun, Sampling(max_tokens=8), constraint=grammar)
        return "".join(delta.text for delta in stream)

    assert "[7]" in markers(None)
    assert "[7]" not in markers(citation_grammar(["a", "b"], backend="gbnf", policy=policy))


def test_a_copy_is_a_run_of_a_long_texts_pieces(llama_cpp):
    pieces = [f" w{number}" for number in range(3000)]
    grammar = json_grammar({"type": "string", "format": "copied"}, "gbnf", copies=[pieces])
    text = written(llama_cpp, grammar, " w7", most=12)
    assert len(text) > 4
    assert text.strip('"') in "".join(pieces)


def test_it_extracts_and_calls_tools_in_the_models_own_format(granite):
    from langchain_pickcite import ChatPickcite

    class Booking(BaseModel):
        hotel: str
        nights: int
        phone: str | None

    found = pickcite.extract(granite, Booking, ["We have you at the Hotel Aurora for 3 nights."])
    assert (found.value.nights, found.value.phone) == (3, None)
    assert "Aurora" in found.value.hotel

    def weather(city: str):
        """Get the weather in a city."""

    [call] = (
        ChatPickcite(engine=granite).bind_tools([weather]).invoke("Weather in Oslo?").tool_calls
    )
    assert (call["name"], call["args"]) == ("weather", {"city": "Oslo"})


def test_a_classifier_is_fitted_on_its_tokens(granite):
    texts = [
        "Will it rain?",
        "Is it windy?",
        "A storm is near",
        "Boil the egg",
        "Add salt",
        "Fry it",
    ]
    classifier = pickcite.Classifier(engine=granite, labels=["weather", "cooking"])
    classifier.fit(texts, ["weather"] * 3 + ["cooking"] * 3, progress=False)
    assert classifier.classify("How long do I bake bread?").label == "cooking"


def test_what_it_cannot_do_is_refused_by_name(llama_cpp):
    with pytest.raises(InputError, match="tokenizer="):
        pickcite.connect(llama_cpp.address, tokenizer=SMALL)
    with pytest.raises(UnsupportedError, match="priority"):
        llama_cpp.read([Read(llama_cpp.render(user("Hi")), (5,))], Scheduling(priority=1))
    with pytest.raises(UnsupportedError, match="max_sentence_tokens"):
        pickcite.chat.generate_cited(llama_cpp, "When?", ["At nine."], max_sentence_tokens=9)


def test_its_chat_route_gives_the_decisions_of_its_exact_reads(granite):
    labels = ["weather", "cooking", "football"]
    with pickcite.connect(granite.address, protocol="messages") as by_messages:
        assert not by_messages.takes_ids
        top, exact = (
            pickcite.Classifier(engine=one, labels=labels, strategy="names_raw").classify("Goal!")
            for one in (by_messages, granite)
        )
    assert top.probabilities == pytest.approx(exact.probabilities, abs=0.1)


def test_the_doctor_names_the_server_and_finds_all_well(granite, capsys):
    assert not main(["doctor", "--server", granite.address])
    shown = capsys.readouterr().out
    assert "llama.cpp at" in shown
    assert "Enforced, by gbnf" in shown
