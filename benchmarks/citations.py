"""Cited answers, beside the same model writing freely and beside word overlap with no model."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from statistics import mean
from typing import Any

import regex
from scipy.stats import binomtest

from benchmarks.harness import Bench, Row, encoder, parser, seconds, share
from langchain_pickcite import ChatPickcite, read_citations
from pickcite import Engine
from pickcite.citations import Source
from pickcite.verification.corpus import Corpus

MAX_TOKENS = 96
CONVERSATION_TOKENS = 192
PEER_ROWS = 50
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def texts_of(row: Row) -> list[str]:
    return [source["text"] for source in row["sources"]]


def unmarked(text: str) -> str:
    return regex.sub(r" ?\[(\d+|unverified)\]", "", text)


def holds_answer(text: str, row: Row) -> bool:
    return any(answer.casefold() in unmarked(text).casefold() for answer in row["answers"])


def cited_numbers(text: str) -> list[str]:
    return regex.findall(r"\[(\d+)\]", text)


async def cite(bench: Bench, row: Row, max_tokens: int = MAX_TOKENS, **settings: Any) -> Row:
    llm = ChatPickcite(engine=bench.engine, max_tokens=max_tokens, **settings)
    messages = [*row.get("history", ()), ("user", row["question"])]
    message = await llm.ainvoke(messages, documents=texts_of(row))
    answer = read_citations(message)
    return {
        "text": answer.text,
        "abstained": message.response_metadata["abstained"],
        "evidence": [citation.evidence for citation in answer.citations],
        "verdicts": [claim.verdict for claim in answer.claims],
    }


async def cite_and_write(bench: Bench, row: Row, max_tokens: int = MAX_TOKENS) -> Row:
    """The free answer has the same sources and question, and no request, grammar or check."""
    result = await cite(bench, row, max_tokens)
    shown = "\n\n".join(f"[{n}] {text}" for n, text in enumerate(texts_of(row), 1))
    asked = ("user", f"Sources:\n\n{shown}\n\nQuestion: {row['question']}")
    llm = ChatPickcite(engine=bench.engine, max_tokens=max_tokens)
    return result | {"free": str((await llm.ainvoke([*row.get("history", ()), asked])).text)}


def by_overlap(row: Row) -> str:
    """The source whose best sentence shares most with the question."""
    corpus = Corpus(dict(enumerate(map(Source, texts_of(row)), 1)))
    return str(corpus.source_of(corpus.index.ranked(row["question"])[0]))


def summary(results: Sequence[Row]) -> str:
    first = [cited_numbers(r["text"])[:1] == [r["gold_source"]] for r in results]
    right = [holds_answer(r["text"], r) for r in results]
    return f"first citation right {share(first)}, answer right {share(right)}"


def quality(bench: Bench, name: str, count: int) -> None:
    results = bench.run(name, bench.rows(name)[:count], partial(cite_and_write, bench))
    holds = [bool(r["evidence"]) and holds_answer(r["evidence"][0], r) for r in results]
    pairs = [(holds_answer(r["text"], r), holds_answer(r["free"], r)) for r in results]
    lost, won = pairs.count((False, True)), pairs.count((True, False))
    p_value = binomtest(lost, lost + won).pvalue if lost + won else 1
    print(f"{name}: {summary(results)}, evidence holds the answer {share(holds)}")
    print(f"  abstains {share([r['abstained'] for r in results])}")
    print(f"  word overlap's source {share([by_overlap(r) == r['gold_source'] for r in results])}")
    print(
        f"  free answer right {share([free for _, free in pairs])}: "
        f"{lost} lost, {won} won, sign test p={p_value:.2f}"
    )


def word_f1(text: str, reference: str) -> float:
    said, wanted = (Counter(regex.findall(r"\w+", unmarked(t).lower())) for t in (text, reference))
    return 2 * (said & wanted).total() / (said.total() + wanted.total())


def conversation(bench: Bench, name: str, count: int) -> None:
    rows = [row for row in bench.rows(name) if row["answerability"] != "unanswerable"][:count]
    results = bench.run(name, rows, partial(cite_and_write, bench, max_tokens=CONVERSATION_TOKENS))
    ours, free = (mean(word_f1(r[k], r["reference"]) for r in results) for k in ("text", "free"))
    gold = [n in r["gold_sources"] for r in results for n in cited_numbers(r["text"])]
    print(f"{name}: word F1 {ours:.3f}, free {free:.3f}, on {len(results)} rows")
    print(f"  markers that name a gold passage {share(gold)}")
    print(f"  word overlap's source {share([by_overlap(r) in r['gold_sources'] for r in rows])}")
    print(f"  abstains when it should not {share([r['abstained'] for r in results])}")


def unanswerable(bench: Bench, name: str, count: int) -> None:
    rows = [row for row in bench.rows(name) if row["answerability"] == "unanswerable"][:count]
    results = bench.run(f"{name}-unanswerable", rows, partial(_abstains, bench))
    print(f"{name}: abstains when it should {share([r['abstained'] for r in results])}")


async def _abstains(bench: Bench, row: Row) -> Row:
    # This leaves out the replies that decline in the model's own words, to save their time.
    return await cite(bench, row, max_tokens=1, check_support=False)


def abstention(bench: Bench, name: str, count: int) -> None:
    results = bench.run(name, bench.rows(name)[:count], partial(_abstains, bench))
    should, should_not = (
        [r["abstained"] for r in results if bool(r["answers"]) == has] for has in (False, True)
    )
    print(
        f"{name}: abstains when it should {share(should)}, when it should not {share(should_not)}"
    )


def multi_source(bench: Bench, name: str, count: int) -> None:
    results = bench.run(name, bench.rows(name)[:count], partial(cite, bench))
    pairs = [(set(cited_numbers(r["text"])), set(r["gold_sources"])) for r in results]
    precision = [number in gold for cited, gold in pairs for number in cited]
    recall = [number in cited for cited, gold in pairs for number in gold]
    print(f"{name}: citation precision {share(precision)}, recall {share(recall)}")


def languages(bench: Bench, name: str, count: int) -> None:
    measure = partial(cite, bench, embeddings=encoder(MULTILINGUAL))
    results = bench.run(name, bench.rows(name)[:count], measure)
    print(f"{name}: {summary(results)}")
    print(f"  word overlap's source {share([by_overlap(r) == r['gold_source'] for r in results])}")


def citeformer_answers(engine: Engine) -> Callable[[Row], str]:
    """On transformers, in the engine's dtype: citeformer 0.3's vLLM backend fails on vLLM 0.35."""
    import citeformer
    from citeformer.backends.hf import HFBackend
    from citeformer.prompts import build_rag_prompt

    backend = HFBackend(engine.model, dtype="bf16" if "bfloat16" in engine.summary else "fp32")

    def answer(row: Row) -> str:
        # Its prompt shows only titles, so the text goes there.
        sources = [
            citeformer.Source(
                metadata={"id": s["id"], "type": "book", "title": s["text"]}, content=s["text"]
            )
            for s in row["sources"]
        ]
        request = build_rag_prompt(query=row["question"], sources=sources)
        prompt = backend.tokenizer.apply_chat_template(
            [{"role": "user", "content": request}],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        options = {"max_new_tokens": MAX_TOKENS, "temperature": 0.0}
        return str(backend.generate(prompt, sources, citeformer.Policy.REQUIRED, **options))

    return answer


def peer(bench: Bench, name: str, count: int) -> None:
    """LlamaIndex's citation prompt is run on the same rows by `benchmarks.llamaindex`."""
    citeformer = citeformer_answers(bench.engine)

    async def measure(row: Row) -> Row:
        return {"text": citeformer(row)}

    rows = bench.rows(name)[: min(count, PEER_ROWS)]
    results = bench.run(f"{name}-citeformer", rows, measure, width=1)
    print(f"citeformer: {summary(results)}, {seconds(results)}")


PARTS = {
    "quality": (quality, ["xquad_en"]),
    "conversation": (conversation, ["mtrag_turns"]),
    "unanswerable": (unanswerable, ["mtrag_turns"]),
    "abstention": (abstention, ["squad2"]),
    "multi_source": (multi_source, ["hotpotqa"]),
    "languages": (languages, ["xquad_de", "xquad_zh", "xquad_ar", "xquad_hi"]),
    "citeformer": (peer, ["xquad_en"]),
}


def main() -> None:
    options = parser(__doc__, rows=50)
    options.add_argument("--parts", nargs="+", default=list(PARTS), choices=PARTS)
    arguments = options.parse_args()
    bench = Bench.open(arguments)
    for part in arguments.parts:
        measure, names = PARTS[part]
        for name in names:
            measure(bench, name, arguments.rows)


if __name__ == "__main__":
    main()
