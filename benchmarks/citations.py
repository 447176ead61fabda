"""Cited answers, beside the same model writing freely and beside word overlap with no model."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import aclosing
from functools import partial
from statistics import mean, median
from typing import Any

import regex
from langchain_core.documents import Document
from scipy.stats import binomtest

from benchmarks.harness import Bench, Row, parser, seconds, share
from benchmarks.judges import Panel, SavedJudge, entailment_judge
from benchmarks.outside_judge import unsupported
from langchain_pickcite import ChatPickcite, read_citations
from pickcite import Engine, Sampling, citation_grammar
from pickcite.chat.conversation import Conversation, Turn
from pickcite.citations import CitationOptions, Source
from pickcite.citations.sources import shown_before
from pickcite.decisions import Reader
from pickcite.verification.corpus import Corpus
from pickcite.verification.engine import EngineJudge
from pickcite.verification.entailment import DEFAULT

MAX_TOKENS = 96
CONVERSATION_TOKENS = 192
PEER_ROWS = 50
# So many rows' prompts stay in the engine's cache together.
WIDTH = 10
# So many of boolq's denials had a part in choosing when to abstain.
SEEN = 100


def texts_of(row: Row) -> list[str]:
    return [source["text"] for source in row["sources"]]


def sources_of(row: Row) -> list[Source]:
    """With their titles, where those tell them apart."""
    is_named = len({one.get("title") for one in row["sources"]}) > 1
    return [Source(one["text"], title=one["title"] if is_named else None) for one in row["sources"]]


def unmarked(text: str) -> str:
    return regex.sub(r" ?\[(\d+|unverified)\]", "", text)


def holds_answer(text: str, row: Row) -> bool:
    return any(answer.casefold() in unmarked(text).casefold() for answer in row["answers"])


def cited_numbers(text: str) -> list[str]:
    return regex.findall(r"\[(\d+)\]", text)


def _ours(row: Row) -> dict[str, Any]:
    documents = [Document(one.text, metadata={"title": one.title}) for one in sources_of(row)]
    return {"input": [*row.get("history", ()), ("user", row["question"])], "documents": documents}


def _free(row: Row) -> dict[str, Any]:
    """The same sources and question, and no request, grammar or check."""
    asked = shown_before(dict(enumerate(sources_of(row), 1)), f"Question: {row['question']}")
    return {"input": [*row.get("history", ()), ("user", asked)]}


async def cite(bench: Bench, row: Row, max_tokens: int = MAX_TOKENS, **settings: Any) -> Row:
    llm = ChatPickcite(engine=bench.engine, max_tokens=max_tokens, **settings)
    message = await llm.ainvoke(**_ours(row))
    answer = read_citations(message)
    return {
        "text": answer.text,
        "abstained": message.response_metadata["abstained"],
        "evidence": [citation.evidence for citation in answer.citations],
        "verdicts": [claim.verdict for claim in answer.claims],
        "supports": [claim.support for claim in answer.claims],
        "judged": [str(one.source_number) for claim in answer.claims for one in claim.evidence],
    }


async def write(bench: Bench, row: Row, max_tokens: int = MAX_TOKENS) -> Row:
    llm = ChatPickcite(engine=bench.engine, max_tokens=max_tokens)
    return {"free": str((await llm.ainvoke(**_free(row))).text)}


async def cite_and_write(bench: Bench, row: Row, max_tokens: int = MAX_TOKENS) -> Row:
    return await cite(bench, row, max_tokens) | await write(bench, row, max_tokens)


async def first_words(bench: Bench, row: Row) -> Row:
    """Ours comes second and finds the sources cached, so its time is what it adds."""
    llm, found = ChatPickcite(engine=bench.engine, max_tokens=MAX_TOKENS), {}
    for name, call in (("free_seconds", _free(row)), ("added_seconds", _ours(row))):
        started = time.perf_counter()
        async with aclosing(llm.astream(**call)) as stream:  # type: ignore[type-var]
            await anext(chunk async for chunk in stream if chunk.text)
            found[name] = time.perf_counter() - started
    return found


def by_overlap(row: Row) -> str:
    """The source whose best sentence shares most with the question."""
    corpus = Corpus(dict(enumerate(map(Source, texts_of(row)), 1)))
    return str(corpus.source_of(corpus.index.ranked(row["question"])[0]))


def summary(results: Sequence[Row]) -> str:
    first = [cited_numbers(r["text"])[:1] == [r["gold_source"]] for r in results]
    right = [holds_answer(r["text"], r) for r in results]
    return f"first citation right {share(first)}, answer right {share(right)}"


def quality(bench: Bench, name: str, count: int) -> None:
    results = bench.run(name, bench.rows(name)[:count], partial(cite_and_write, bench), WIDTH)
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


def first_word(bench: Bench, name: str, count: int) -> None:
    rows = bench.rows(name)[:count]
    timed = bench.run(f"{name}-first-word", rows, partial(first_words, bench), width=1)
    free, added = (median(r[key] for r in timed) for key in ("free_seconds", "added_seconds"))
    ratio = median(1 + r["added_seconds"] / r["free_seconds"] for r in timed)
    print(f"{name}, first word: {free:.1f} s free, and {added:.1f} s more: {ratio:.2f} times")


def one_source(bench: Bench, name: str, count: int) -> None:
    """From the gold source alone and unchecked, which is quick enough to compare precisions."""
    rows = [
        row | {"sources": [one for one in row["sources"] if one["id"] == row["gold_source"]]}
        for row in bench.rows(name)[:count]
    ]
    results = bench.run(f"{name}-one-source", rows, partial(cite, bench, check_support=False))
    print(f"{name}, one source: right {share([holds_answer(r['text'], r) for r in results])}")


def word_f1(text: str, reference: str) -> float:
    said, wanted = (Counter(regex.findall(r"\w+", unmarked(t).lower())) for t in (text, reference))
    return 2 * (said & wanted).total() / (said.total() + wanted.total())


def _answerable(bench: Bench, name: str, count: int) -> list[Row]:
    return [row for row in bench.rows(name) if row["answerability"] != "unanswerable"][:count]


def conversation(bench: Bench, name: str, count: int) -> None:
    engine = SavedJudge(
        "engine", bench.engine.model, lambda: EngineJudge(Reader(bench.engine)), bench.results
    )
    # The default verifier with its reads saved, as both answers have many of the same sentences.
    verifier = Panel(entailment_judge(DEFAULT, bench.results), engine)
    cited = partial(cite, bench, max_tokens=CONVERSATION_TOKENS, verifier=verifier)

    async def measure(row: Row) -> Row:
        flagged = await cited(row)
        has_failed = CitationOptions().unsupported_mark in flagged["text"]
        again = await cited(row, unsupported="rewrite") if has_failed else flagged
        return flagged | {"rewrite": again["text"]} | await write(bench, row, CONVERSATION_TOKENS)

    results = bench.run(name, _answerable(bench, name, count), measure, WIDTH)
    print(f"{name}, {len(results)} rows")
    for key in ("free", "text", "rewrite"):
        said = [r for r in results if key == "free" or not r["abstained"]]
        judged = [x for r in said for x in unsupported(unmarked(r[key]), sources_of(r), bench)]
        print(
            f"  {key}: word F1 {mean(word_f1(r[key], r['reference']) for r in results):.3f}, "
            f"{sum(judged)} unsupported sentences, which is {share(judged)}"
        )
    gold = [n in r["gold_sources"] for r in results for n in cited_numbers(r["text"])]
    by_words = [by_overlap(r) in r["gold_sources"] for r in results]
    print(f"  markers that name a gold passage {share(gold)}, word overlap's {share(by_words)}")
    print(f"  abstains when it should not {share([r['abstained'] for r in results])}")


def markers(bench: Bench, name: str, count: int) -> None:
    """Unchecked: the read, or markers that are asked for and forced."""

    async def measure(row: Row) -> Row:
        read = await cite(bench, row, CONVERSATION_TOKENS, check_support=False, abstain_below=0)
        turns = [Turn(one["role"], one["content"]) for one in row["history"]]
        asked = Conversation([*turns, Turn("user", row["question"])], sources_of(row), False)
        prompt = bench.engine.render(
            asked.requesting(asked.messages, CitationOptions(policy="auto")),
            chat_template_kwargs={"enable_thinking": False},
        )
        stream = bench.engine.agenerate(
            prompt,
            Sampling(max_tokens=CONVERSATION_TOKENS),
            constraint=citation_grammar(sources_of(row)),
        )
        return {"read": read["text"], "grammar": "".join([one.text async for one in stream])}

    results = bench.run(f"{name}-markers", _answerable(bench, name, count), measure, WIDTH)
    for key in ("read", "grammar"):
        gold = [n in r["gold_sources"] for r in results for n in cited_numbers(r[key])]
        print(
            f"{name}, {key}: word F1 {mean(word_f1(r[key], r['reference']) for r in results):.3f}, "
            f"{mean(len(r[key]) for r in results):.0f} characters, gold markers {share(gold)}"
        )


def says_no(text: str) -> bool:
    """By its first sentence."""
    first = regex.split(r"(?<=[.!?])\s", text.strip(), maxsplit=1)[0]
    return (
        regex.match(r"(?is)(?!\W*yes\b).*(?:\b(?:no|not|never|cannot)|n['’]t)\b", first) is not None
    )


def denials(bench: Bench, name: str, count: int) -> None:
    rows = []
    for row in [row for row in bench.rows(name) if row["label"] == "no"][SEEN : SEEN + count]:
        passage, _, question = row["text"].removeprefix("Passage: ").rpartition("\nQuestion: ")
        rows.append({"id": row["id"], "question": question, "sources": [{"text": passage}]})
    results = bench.run(f"{name}-no", rows, partial(cite_and_write, bench))
    print(
        f"{name}, where the answer is no: abstains {share([r['abstained'] for r in results])}, "
        f"right {share([says_no(r['text']) and not r['abstained'] for r in results])}, "
        f"free {share([says_no(r['free']) for r in results])}"
    )


def unanswerable(bench: Bench, name: str, count: int) -> None:
    rows = [row for row in bench.rows(name) if row["answerability"] == "unanswerable"][:count]
    results = bench.run(f"{name}-unanswerable", rows, partial(cite, bench), WIDTH)
    print(f"{name}: abstains when it should {share([r['abstained'] for r in results])}")


def abstention(bench: Bench, name: str, count: int) -> None:
    results = bench.run(name, bench.rows(name)[:count], partial(cite, bench), WIDTH)
    should, should_not = (
        [r["abstained"] for r in results if bool(r["answers"]) == has] for has in (False, True)
    )
    print(
        f"{name}: abstains when it should {share(should)}, when it should not {share(should_not)}"
    )
    bare = [not cited_numbers(r["text"]) for r in results if not r["answers"]]
    print(f"  unanswerable rows that get no marker {share(bare)}")


def multi_source(bench: Bench, name: str, count: int) -> None:
    results = bench.run(name, bench.rows(name)[:count], partial(cite, bench), WIDTH)
    pairs = [(set(cited_numbers(r["text"])), set(r["gold_sources"])) for r in results]
    precision = [number in gold for cited, gold in pairs for number in cited]
    recall = [number in cited for cited, gold in pairs for number in gold]
    print(f"{name}: citation precision {share(precision)}, recall {share(recall)}")


def languages(bench: Bench, name: str, count: int) -> None:
    results = bench.run(name, bench.rows(name)[:count], partial(cite, bench), WIDTH)
    print(f"{name}: {summary(results)}")
    print(f"  word overlap's source {share([by_overlap(r) == r['gold_source'] for r in results])}")
    first = [(cited_numbers(r["text"])[:1], [r["gold_source"]]) for r in results]
    judged = [r["judged"][:1] == [r["gold_source"]] for r in results]
    print(f"  of the answers with a marker {share([own == gold for own, gold in first if own])}")
    print(f"  the first evidence, with a marker or a mark {share(judged)}")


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
    "first_word": (first_word, ["xquad_en"]),
    "one_source": (one_source, ["xquad_en"]),
    "conversation": (conversation, ["mtrag_turns"]),
    "markers": (markers, ["mtrag_turns"]),
    "denials": (denials, ["boolq"]),
    "unanswerable": (unanswerable, ["mtrag_turns"]),
    "abstention": (abstention, ["squad2"]),
    "multi_source": (multi_source, ["hotpotqa"]),
    "languages": (languages, ["xquad_ar", "xquad_hi"]),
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
