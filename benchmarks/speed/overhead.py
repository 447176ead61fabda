"""Decisions a second with the model's time taken out: the limit that Python sets on a GPU."""

import json
import math
import multiprocessing
import socket
import time
from collections.abc import Sequence
from statistics import median
from typing import Any

import uvicorn

import pickcite
from benchmarks.harness import parser, read_lines
from langchain_pickcite import Classifier
from pickcite.engines import Engine, Read, Reading, Scheduling, Usage
from pickcite.engines.vllm import open_renderer

INPUTS = 300


def _even(labels: Sequence[int]) -> float:
    """All labels are equally likely, so that every branch matters."""
    return -math.log(len(labels))


class Instant(Engine):
    async def _read(self, reads: Sequence[Read], scheduling: Scheduling) -> list[Reading]:
        return [Reading((_even(r.labels),) * len(r.labels), r.labels[0], Usage()) for r in reads]

    def _generate(self, *_: Any) -> Any:
        raise pickcite.UnsupportedError("This engine only reads.")

    def _close(self) -> None:
        pass


def _completion(body: dict[str, Any]) -> dict[str, Any]:
    if body["max_tokens"] > 1:
        return {"choices": [{"text": "", "finish_reason": "stop"}]}
    labels, prompts = body["logprob_token_ids"], body["prompt"]
    found = dict.fromkeys((f"token_id:{id_}" for id_ in labels), _even(labels))
    read = {"tokens": [next(iter(found))], "top_logprobs": [found]}
    count = len(prompts) if isinstance(prompts[0], list) else 1
    return {"choices": [{"index": index, "logprobs": read} for index in range(count)]}


def _serve(listener: socket.socket, model: str) -> None:
    async def app(scope: Any, receive: Any, send: Any) -> None:
        parts = [await receive()]
        while parts[-1].get("more_body"):
            parts.append(await receive())
        status, reply = 404, "{}"
        if scope["path"] == "/v1/models":
            status, reply = 200, json.dumps({"data": [{"id": model, "max_model_len": 4096}]})
        elif scope["path"] == "/v1/completions":
            body = json.loads(b"".join(part["body"] for part in parts))
            status, reply = 200, json.dumps(_completion(body))
            reply = f"data: {reply}\n\ndata: [DONE]\n\n" if body.get("stream") else reply
        await send({"type": "http.response.start", "status": status})
        await send({"type": "http.response.body", "body": reply.encode()})

    uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off")).run([listener])


def rate(engine: Engine, labels: dict[str, str], texts: list[str]) -> float:
    """By this process's own CPU time, as the server would be on another machine."""
    classifier, rates = Classifier(engine=engine, labels=labels), []
    classifier.batch(texts[:3])
    for repeat in range(3):
        started = time.process_time()
        classifier.batch([f"{text} ({repeat})" for text in texts])
        rates.append(len(texts) / (time.process_time() - started))
    return median(rates)


def main() -> None:
    arguments = parser(__doc__, rows=None).parse_args()
    folder = arguments.data / "banking77"
    labels = json.loads((folder / "labels.json").read_text(encoding="utf-8"))
    texts = [row["text"] for row in read_lines(folder / "test.jsonl")[:INPUTS]]
    listener = socket.create_server(("127.0.0.1", 0))
    multiprocessing.Process(target=_serve, args=(listener, arguments.model), daemon=True).start()
    engines = {
        "in process": Instant(arguments.model, open_renderer(arguments.model, {})),
        "through a server": pickcite.connect(f"http://127.0.0.1:{listener.getsockname()[1]}"),
    }
    for name, engine in engines.items():
        for count in (4, len(labels)):
            found = rate(engine, dict(list(labels.items())[:count]), texts)
            print(f"{count} labels, {name}: {found:.0f} decisions a second", flush=True)


if __name__ == "__main__":
    main()
