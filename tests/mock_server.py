"""A server that speaks enough of vLLM's protocol to fail in scripted ways."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from transformers import PreTrainedTokenizerFast

from tests.fakes import byte_vocabulary

TEMPLATE = "{% for m in messages %}<|start|>{{ m.content }}<|end|>{% endfor %}<|start|>"


def save_tokenizer(folder):
    backend = byte_vocabulary()._tokenizer
    PreTrainedTokenizerFast(tokenizer_object=backend, chat_template=TEMPLATE).save_pretrained(
        folder
    )
    return str(folder)


class MockServer(ThreadingHTTPServer):
    """Each POST takes the next of `script`: a function of the request's handler."""

    def __init__(self, tokenizer, tls=None, handler=None):
        super().__init__(("127.0.0.1", 0), handler or Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}"
        self.cards = [{"id": "mock", "root": tokenizer, "max_model_len": 1000}]
        self.script, self.requests, self.keys, self.tokens = [], [], [], None
        self.several_prompts = True
        self.enforces, self.max_labels, self.first_words = True, 256, "Hi"
        """How it answers what `connect` tries, which takes nothing from the script."""
        self.released = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.keys.append(self.headers["Authorization"])
        self.reply(200 if self.path == "/v1/models" else 404, {"data": self.server.cards})

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/tokenize":
            self.reply(200 if self.server.tokens else 404, {"tokens": self.server.tokens})
        elif (prompt := self.body.get("prompt")) in ([0], byte_vocabulary().encode("Hi")):
            self._answer_a_trial()
        elif prompt == [[0], [0]]:
            (read() if self.server.several_prompts else refuse(400, "Invalid prompt"))(self)
        elif isinstance(prompt, list) and isinstance(prompt[0], list):
            self.server.requests.append(self.body)
            self.server.script.pop(0)(self)
        elif isinstance(prompt, list) and "17 + 26" in byte_vocabulary().decode(prompt):
            stream(self.server.first_words, encode=byte_vocabulary().encode)(self)
        else:
            self.server.requests.append(self.body)
            self.server.script.pop(0)(self)

    def _answer_a_trial(self):
        if grammar := self.body.get("structured_outputs", {}).get("grammar"):
            text = grammar.split('"')[1] if self.server.enforces else "Hello"
            stream(text)(self)
        else:
            read(max_labels=self.server.max_labels)(self)

    def reply(self, status, body=None, headers=()):
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.end_headers()
        if body is not None:
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def refuse(status, reason="overloaded", headers=()):
    return lambda handler: handler.reply(status, {"error": {"message": reason}}, headers)


def hang(handler):
    handler.server.released.wait(20)


def drop(handler):
    """Closes the connection without a word."""


def read(logprob=-2.0, model="mock", max_labels=256):
    def reply(handler):
        if len(handler.body["logprob_token_ids"]) > max_labels:
            return refuse(400, "Requested logprob_token_ids is too long")(handler)
        found = {f"token_id:{id_}": logprob for id_ in handler.body["logprob_token_ids"]}
        choice = {"logprobs": {"tokens": [next(iter(found))], "top_logprobs": [found]}}
        prompt = handler.body["prompt"]
        count = len(prompt) if isinstance(prompt[0], list) else 1
        choices = [choice | {"index": index} for index in range(count)]
        return handler.reply(
            200, {"model": model, "choices": choices, "usage": {"prompt_tokens": 3}}
        )

    return reply


def stream(*pieces, end="stop", encode=lambda text: list(map(ord, text))):
    """`end` is a finish reason, an event to end with, or None for a cut in mid-event."""

    def reply(handler):
        handler.reply(200)
        events = [{"choices": [{"text": p, "token_ids": encode(p)}]} for p in pieces]
        if end:
            events.append({"choices": [{"finish_reason": end}]} if isinstance(end, str) else end)
        lines = [f"data: {json.dumps(event, ensure_ascii=False)}\n\n" for event in events]
        handler.wfile.write("".join([*lines, "data: [DONE]\n\n" if end else 'data: {"ch']).encode())

    return reply
