"""Whether citations are right: source, evidence, answer, abstention and support."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import mean

import regex
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from benchmarks.harness import Bench, Row, parser, seconds, share
from langchain_pickcite import ChatPickcite, read_citations
from pickcite import Engine
from pickcite.chat import acheck_answer
from pickcite.citations import Source, markers, sentences
from pickcite.citations.evidence import EvidenceIndex

MAX_TOKENS = 96
PEER_ROWS = 50
FREE_REQUEST = "Answer the question from the sources only, in a few short sentences at most."


def texts_of(row: Row) -> list[str]:
    return [source["text"] for source in row["sources"]]


def holds_answer(text: str, row: Row) -> bool:
    return any(answer.casefold() in text.casefold() for answer in row["answers"])


async def cite(bench: Bench, row: Row, max_tokens: int = MAX_TOKENS) -> Row:
    llm = ChatPickcite(engine=bench.engine, max_tokens=max_tokens)
    message = await llm.ainvoke(row["question"], documents=texts_of(row))
    answer = read_citations(message, texts_of(row))
    return {
        "text": answer.text,
        "abstained": message.response_metadata["abstained"],
        "evidence": [citation.evidence for citation in answer.citations],
    }


async def plain(bench: Bench, prompt: str) -> str:
    return str(
        (await ChatPickcite(engine=bench.engine, max_tokens=MAX_TOKENS).ainvoke(prompt)).text
    )


def cited_numbers(text: str) -> list[str]:
    return [str(number) for group in markers.split(text)[1] for number in group]


def summary(results: Sequence[Row]) -> str:
    first = [cited_numbers(r["text"])[:1] == [r["gold_source"]] for r in results]
    right = [holds_answer("".join(markers.split(r["text"])[0]), r) for r in results]
    return f"first citation right {share(first)}, answer right {share(right)}"


def quality(bench: Bench, name: str, count: int) -> None:
    async def measure(row: Row) -> Row:
        result = await cite(bench, row)
        # The same prefix, so the sources are still cached.
        shown = "\n\n".join(f"[{n}] {text}" for n, text in enumerate(texts_of(row), 1))
        prompt = f"Sources:\n\n{shown}\n\nQuestion: {row['question']}\n\n{FREE_REQUEST}"
        return result | {"free": await plain(bench, prompt)}

    results = bench.run(name, bench.rows(name)[:count], measure)
    valid = [set(cited_numbers(r["text"])) <= {s["id"] for s in r["sources"]} for r in results]
    firsts = [r["evidence"][0] for r in results if r["evidence"]]
    holds = [bool(r["evidence"]) and holds_answer(r["evidence"][0], r) for r in results]
    pairs = [(holds_answer(r["text"], r), holds_answer(r["free"], r)) for r in results]
    lost, won = pairs.count((False, True)), pairs.count((True, False))
    p_value = binomtest(lost, lost + won).pvalue if lost + won else 1
    print(f"{name}: {summary(results)}, every marker valid {share(valid)}")
    length = mean(len(sentences.spans(evidence)) for evidence in firsts)
    print(f"  evidence holds the answer {share(holds)}, in {length:.2f} sentences")
    print(f"  abstains {share([r['abstained'] for r in results])}")
    print(
        f"  unconstrained answer right {share([free for _, free in pairs])}: "
        f"{lost} lost, {won} won, sign test p={p_value:.2f}"
    )


def abstention(bench: Bench, name: str, count: int) -> None:
    # The model abstains before it writes, so the answers are not waited for.
    results = bench.run(name, bench.rows(name)[:count], partial(cite, bench, max_tokens=1))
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


def falsified(claim: str) -> list[str]:
    """The claim negated, and with its first number changed, where it allows that."""
    negated = regex.sub(
        r"\b(is|are|was|were|has|have|had|can)\b(?! not)", r"\1 not", claim, count=1
    )
    swapped = regex.sub(r"\d+", lambda match: str(int(match[0]) + 7), claim, count=1)
    return [changed for changed in (negated, swapped) if changed != claim]


def support(bench: Bench, name: str, count: int) -> None:
    """True claims are the model's own answers from the gold source that hold the gold answer."""

    async def measure(row: Row) -> Row:
        gold = texts_of(row)[int(row["gold_source"]) - 1]
        message = await ChatPickcite(engine=bench.engine, max_tokens=MAX_TOKENS).ainvoke(
            row["question"], documents=[gold], check_support=False, abstain_below=0
        )
        claim = "".join(markers.split([*sentences.split(message.text), ""][0])[0])
        if not holds_answer(claim, row) or not falsified(claim):
            return {"scores": []}
        scores = []
        for text in [claim, *falsified(claim)]:
            reply = await acheck_answer(bench.engine, text, [gold], question=row["question"])
            overlap = EvidenceIndex({1: Source(gold)}).search(text, row["question"])[1].overlap
            scores.append([text == claim, reply.answer.citations[0].support, overlap])
        return {"scores": scores}

    results = bench.run(f"{name}-support", bench.rows(name)[:count], measure)
    true, read, overlap = zip(*(score for r in results for score in r["scores"]), strict=True)
    print(
        f"support: AUROC {roc_auc_score(true, read):.3f}, "
        f"word overlap {roc_auc_score(true, overlap):.3f}, "
        f"on {sum(true)} true and {len(true) - sum(true)} false claims"
    )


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
    "abstention": (abstention, ["squad2"]),
    "support": (support, ["xquad_en"]),
    "multi_source": (multi_source, ["hotpotqa"]),
    "languages": (quality, ["xquad_de", "xquad_zh", "xquad_ar", "xquad_hi"]),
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
