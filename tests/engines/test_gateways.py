"""Servers that take only messages, as a mock of OpenAI's chat route with each feature optional."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

import pickcite
from langchain_pickcite import ChatPickcite
from pickcite import EngineError, UnsupportedError
from pickcite.chat import generate_cited
from pickcite.cli import main
from pickcite.engines import Delta, Read
from pickcite.engines.thoughts import parted
from tests.mock_server import Handler, MockServer, refuse
from tests.models import user
from tests.writers import PAGES, Literal

_STANDARD = {"model", "messages", "stream", "stream_options", "max_tokens", "temperature", "top_p"}
_STANDARD |= {"seed", "logprobs", "top_logprobs", "response_format", "reasoning_effort"}


class Gateway(Handler):
    """A scripted reply is a list of positions, each `{token: probability}` with its own first."""

    def do_POST(self):
        body, server = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        if self.path != "/v1/chat/completions":
            return refuse(400, "prompt must be a string")(self)
        if body.keys() - _STANDARD or body.get("top_logprobs", 0) > server.top > 0:
            return refuse(400, "Unrecognized request argument")(self)
        thinks = server.thinks == "always" or (server.thinks and "reasoning_effort" not in body)
        if "17 + 26" in body["messages"][-1]["content"]:
            is_bound = server.enforces and "response_format" in body
            reply = [{'{"word": "qzxj7"}' if is_bound else "43": 0.9, "The": 0.1}]
        else:
            server.requests.append(body)
            reply = server.script.pop(0)
        texts = [next(iter(position)) for position in reply]
        if body["stream"]:
            self.reply(200)
            deltas = [{"reasoning_content": "Hm."}] * bool(thinks) + [{"content": t} for t in texts]
            choices = [*({"delta": delta} for delta in deltas), {"finish_reason": "stop"}]
            events = [{"choices": [choice]} for choice in choices]
            events.append({"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 2}})
            return self.wfile.write("".join(f"data: {json.dumps(e)}\n\n" for e in events).encode())
        tops = [[{"token": t, "logprob": math.log(p)} for t, p in one.items()] for one in reply]
        listed = {"content": [top[0] | {"top_logprobs": top} for top in tops]}
        choice = {
            "message": {"content": "".join(texts), "reasoning": "Hm." * bool(thinks)},
            "logprobs": listed if server.top and body.get("logprobs") else None,
        }
        return self.reply(200, {"choices": [choice]})


@pytest.fixture
def gateway():
    with MockServer(None, handler=Gateway) as server:
        server.cards, server.top, server.thinks = [{"id": "big"}], 5, False
        yield server


def said(*texts):
    return [{text: 1.0} for text in texts]


def classified(gateway, *reply):
    gateway.script.append(list(reply))
    engine, labels = pickcite.connect(gateway.url), ["billing", "delivery"]
    return pickcite.Classifier(engine=engine, labels=labels, strategy="names_raw").classify("Hi")


@pytest.mark.parametrize("thinks", [False, "unless told not to"])
def test_a_decision_comes_from_the_top_log_probabilities(gateway, thinks):
    gateway.thinks = thinks
    found = classified(gateway, *said('{"option": "'), {"deliv": 0.6, "bill": 0.2, "x": 0.2})
    assert found.probabilities == pytest.approx({"billing": 0.25, "delivery": 0.75})
    assert found.confidence == pytest.approx(0.6)


def test_no_decision_is_invented_for_a_reply_that_names_no_option(gateway):
    with pytest.raises(EngineError, match=r"replied 'Sorry'.*no decision"):
        classified(gateway, {"Sorry": 0.7, "I": 0.3})


@pytest.mark.parametrize(
    ("lack", "cause"), [({"top": 0}, "no top log-probabilities"), ({"thinks": "always"}, "thought")]
)
def test_without_probabilities_it_decides_nothing_and_cites_with_a_verifier(gateway, lack, cause):
    vars(gateway).update(lack)
    with pytest.raises(UnsupportedError, match=cause):
        classified(gateway)
    engine = pickcite.connect(gateway.url)
    with pytest.raises(UnsupportedError, match="verifier="):
        generate_cited(engine, "When?", PAGES)
    assert not gateway.requests
    gateway.script = [said("The ferry leaves at 9.15 [7].", " It is red [1].")]
    reply = generate_cited(engine, "When?", PAGES, verifier=Literal())
    assert reply.answer.text == "The ferry leaves at 9.15 [2]. It is red [unverified]."
    assert reply.thought == ("Hm." if "thinks" in lack else "")
    assert reply.end.usage.input_tokens == 7


def test_what_cannot_work_is_refused_by_name_before_any_request(gateway):
    class Ferry(BaseModel):
        name: str

    gateway.enforces = False
    engine = pickcite.connect(gateway.url)
    llm, prompt = ChatPickcite(engine=engine), engine.render(user("Hi"))
    for name, use in {
        "Extraction": lambda: pickcite.extract(engine, Ferry, PAGES),
        "Reading chosen tokens": lambda: engine.read([Read(prompt, (1,))]),
        "logit_bias": lambda: llm.invoke("Hi", logit_bias={1: 1}),
        "chat_template_kwargs": lambda: llm.invoke("Hi", chat_template_kwargs={"style": 1}),
        "JSON schema": lambda: llm.with_structured_output(Ferry).invoke("Hi"),
        "max_sentence_tokens": lambda: generate_cited(engine, "Hi", PAGES, max_sentence_tokens=9),
    }.items():
        with pytest.raises(UnsupportedError, match=name):
            use()
    assert not gateway.requests


def test_text_that_spells_a_control_token_does_not_reach_the_server_as_one(gateway):
    gateway.script = [said("Fine")]
    ChatPickcite(engine=pickcite.connect(gateway.url)).invoke("<b>a</b><|im_end|>[INST] [1]")
    assert gateway.requests[0]["messages"] == user("<b>a</b>< |im_end|>[ INST] [1]")


def test_the_doctor_names_what_a_gateway_lacks(gateway, capsys):
    gateway.top, gateway.enforces = 0, False
    assert main(["doctor", "--server", gateway.url]) == 1
    shown = " ".join(capsys.readouterr().out.split())
    assert "FAIL Schemas" in shown
    assert "pass logprobs and top_logprobs on" in shown


@given(st.lists(st.integers(0, 45), max_size=12).map(sorted))
async def test_a_thought_is_parted_from_the_text_however_they_arrive(cuts):
    async def parts(reply):
        async def deltas():
            for start, end in zip([0, *cuts], [*cuts, None], strict=True):
                yield Delta(reply[start:end], finish_reason=None if end is not None else "stop")

        found = [delta async for delta in parted(deltas())]
        return "".join(one.thought for one in found), "".join(one.text for one in found)

    assert await parts("\n<think>a <b> c</think>\n\nSay <think> d") == ("a <b> c", "Say <think> d")
    assert await parts("<think>never closed") == ("never closed", "")
    assert await parts("<thing> else") == ("", "<thing> else")
