"""SGLang, as a mock that follows the source of its release 1.0.1."""

import json

import pytest

import pickcite
from pickcite.engines import Read
from tests.fakes import byte_vocabulary
from tests.mock_server import Handler, MockServer, refuse, save_tokenizer

_OPTIONS = {
    *("max_new_tokens", "temperature", "top_p", "top_k", "min_p", "frequency_penalty"),
    *("presence_penalty", "repetition_penalty", "ebnf", "logit_bias", "sampling_seed"),
}


class Sglang(Handler):
    def do_GET(self):
        root = self.server.cards[0]["root"]
        card = {"id": "mock", "root": "mock", "owned_by": "sglang", "max_model_len": 1000}
        paths = {"model_path": "org/model", "tokenizer_path": root}
        self.reply(200, {"/v1/models": {"data": [card]}, "/model_info": paths}[self.path])

    def do_POST(self):
        assert self.path == "/generate"
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        options, prompt = body["sampling_params"], len(body["input_ids"])
        if options["top_k"] == 0 or options.keys() - _OPTIONS:
            return refuse(400, "top_k must be -1 (disable) or at least 1, got 0.")(self)
        if prompt + options["max_new_tokens"] >= 1000:
            return refuse(400, "Requested token count exceeds the model's maximum context")(self)
        meta = {"prompt_tokens": prompt, "completion_tokens": 1, "cached_tokens": 2}
        if labels := body.get("token_ids_logprob"):
            meta["output_token_ids_logprobs"] = [[[-id_ / 10, id_, None] for id_ in labels]]
            return self.reply(200, {"text": "", "output_ids": [labels[0]], "meta_info": meta})
        text = options["ebnf"].split('"')[1] if "ebnf" in options else "aab"
        self.reply(200)
        for count in range(1, len(text) + 1):
            part = text[count - 1 if self.server.incremental else 0 : count]
            end = {"type": "stop", "matched": 2} if count == len(text) else None
            event = {"text": part, "output_ids": byte_vocabulary().encode(part)}
            event["meta_info"] = meta | {"completion_tokens": count, "finish_reason": end}
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
        return self.wfile.write(b"data: [DONE]\n\n")


@pytest.fixture(params=[False, True], ids=["cumulative", "incremental"])
def sglang(request, tmp_path):
    with MockServer(save_tokenizer(tmp_path), handler=Sglang) as server:
        server.incremental = request.param
        with pickcite.connect(server.url) as engine:
            yield engine


def test_it_is_found_and_reads_any_token(sglang):
    [reading] = sglang.read([Read(pickcite.TokenizedPrompt([1, 2, 3]), (9, 5, 9))])
    assert (sglang.kind, sglang.origin) == ("SGLang", "org/model")
    assert (reading.logprobs, reading.top_token) == ((-0.9, -0.5, -0.9), 9)
    assert reading.usage.cached_tokens == 2


def test_a_stream_has_each_token_once_and_may_fill_the_context(sglang):
    prompt, sampling = pickcite.TokenizedPrompt([1] * 900), pickcite.Sampling(max_tokens=500)
    for constraint, expected in ((None, "aab"), ('root ::= "bound"', "bound")):
        deltas = list(sglang.generate(prompt, sampling, constraint=constraint))
        assert "".join(delta.text for delta in deltas) == expected
        assert [id_ for d in deltas for id_ in d.token_ids] == byte_vocabulary().encode(expected)
        assert (deltas[-1].finish_reason, deltas[-1].usage.output_tokens) == ("stop", len(expected))
