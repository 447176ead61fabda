"""Decisions and cited answers against their simpler alternatives."""

import time
from functools import partial

from langchain_core.decisions import Noul
from langchain_core.messages import HumanMessage, SystemMessage

import pickcite
from benchmarks.citations import MAX_TOKENS, citeformer_answers, texts_of
from benchmarks.decisions import in_scope, labels_of
from benchmarks.harness import Row
from benchmarks.speed.timing import ENGINE_OPTIONS, Race, salt
from langchain_pickcite import ChatPickcite, Classifier, PickciteDecisions
from pickcite import concurrency
from pickcite.chat import generate_cited
from pickcite.engines import Read

TOPICS = (
    "sport war music law trade religion science cities food travel art money health ships kings"
)


def routing(race: Race) -> None:
    labels = labels_of(race.bench, "clinc_domains")
    texts = [row["text"] for row in in_scope(race.bench, "clinc_domains", 200)]

    def route(strategy: str, repeat: int) -> None:
        # The letter prompt starts with the input, so that is where its salt must be.
        mark = str(time.monotonic_ns() % 997)
        inputs = [f"{mark} {text}" for text in texts]
        asked = f"{salt()} What is the input about?"
        engine = race.bench.engine
        Classifier(engine=engine, labels=labels, instructions=asked, strategy=strategy).batch(
            inputs
        )

    race.run("Routing, against letters", partial(route, "names"), partial(route, "letters"))


def questions(race: Race) -> None:
    engine = race.bench.engine
    vocabulary = engine.renderer.vocabulary
    text = " ".join(text for row in race.bench.rows("xquad_en")[:3] for text in texts_of(row))
    state = vocabulary.decode(vocabulary.encode(text)[:1000])
    topics = [*TOPICS.split(), "weather"]
    asked = {topic: Noul(instructions=f"Is this about {topic}?") for topic in topics}

    def ask(on: pickcite.Engine, repeat: int) -> None:
        PickciteDecisions(engine=on).invoke({"state": f"{salt()} {state}", "questions": asked})

    with pickcite.load(engine.model, enable_prefix_caching=False, **ENGINE_OPTIONS) as uncached:
        race.run("16 questions, against no cache", partial(ask, engine), partial(ask, uncached))


def grammar(race: Race) -> None:
    """Tokens a second of one stream at a time, on prompts that are already cached."""
    engine, jobs = race.bench.engine, []
    for row in race.bench.rows("xquad_en")[:3]:
        shown = "\n\n".join(f"[{n}] {text}" for n, text in enumerate(texts_of(row), 1))
        turn = {"role": "user", "content": f"{shown}\n\nSummarise each source, and cite it."}
        prompt = engine.render([turn], chat_template_kwargs={"enable_thinking": False})
        engine.read([Read(prompt, (0,))])
        generate_cited(engine, prompt, texts_of(row), check_support=False, max_tokens=2)
        jobs.append((prompt, texts_of(row)))

    def cited(repeat: int) -> float:
        started = time.perf_counter()
        ends = [generate_cited(engine, *j, check_support=False, max_tokens=48).end for j in jobs]
        return sum(end.usage.output_tokens for end in ends) / (time.perf_counter() - started)

    def free(repeat: int) -> float:
        started, sampling = time.perf_counter(), pickcite.Sampling(max_tokens=48)
        ends = [list(engine.generate(prompt, sampling))[-1] for prompt, _ in jobs]
        return sum(end.usage.output_tokens for end in ends) / (time.perf_counter() - started)

    race.run("Cited generation, against unconstrained", cited, free, "tokens/s")


def _answer(race: Race, rows: list[Row], repeat: int, **settings: bool) -> None:
    llm = ChatPickcite(engine=race.bench.engine, max_tokens=MAX_TOKENS, **settings)
    calls = [
        llm.ainvoke([SystemMessage(salt()), HumanMessage(row["question"])], documents=texts_of(row))
        for row in rows
    ]
    concurrency.run(concurrency.gather(calls))


def support(race: Race) -> None:
    answer = partial(_answer, race, race.bench.rows("xquad_en")[:4])
    race.run("Support on, against off", answer, partial(answer, check_support=False))


def citeformer(race: Race) -> None:
    rows, theirs = race.bench.rows("xquad_en")[:16], citeformer_answers(race.bench.engine)

    def one_by_one(repeat: int) -> None:
        for row in rows:
            theirs(row)

    race.run("16 cited answers, against citeformer", partial(_answer, race, rows), one_by_one)
