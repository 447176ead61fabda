"""Questions over sources ten times the context, beside the same questions over five paragraphs."""

from functools import partial
from itertools import accumulate

from benchmarks.citations import cite, summary
from benchmarks.harness import Bench, Row, parser, shuffled

CONTEXT, TIMES = 4200, 10
# Room for the parts of the whole text, which each further question then finds cached.
CACHE_BYTES = 6 * 2**30


def paragraphs(bench: Bench, rows: list[Row], tokens: int) -> list[str]:
    """The rows' own, and others up to that many tokens, in no order."""
    others = [*bench.rows("xquad_en"), *bench.rows("squad2")]
    texts = [*dict.fromkeys(one["text"] for row in (*rows, *others) for one in row["sources"])]
    totals = accumulate(len(bench.engine.renderer.vocabulary.encode(text)) for text in texts)
    count = next(at for at, total in enumerate(totals, 1) if total >= tokens)
    return [one["text"] for one in shuffled([{"text": text} for text in texts[:count]])]


def among(row: Row, texts: list[str]) -> Row:
    [gold] = (one["text"] for one in row["sources"] if one["id"] == row["gold_source"])
    sources = [{"text": text} for text in texts]
    return row | {"sources": sources, "gold_source": str(texts.index(gold) + 1)}


def main() -> None:
    arguments = parser(__doc__, rows=50).parse_args()
    bench = Bench.open(arguments, max_model_len=CONTEXT, kv_cache_memory_bytes=CACHE_BYTES)
    rows, read = bench.rows("xquad_en")[: arguments.rows], partial(cite, bench, on_overflow="read")
    print(f"What fits: {summary(bench.run('xquad_en-fits', rows, read))}")

    texts = paragraphs(bench, rows, TIMES * CONTEXT)
    long = bench.run("xquad_en-long", [among(row, texts) for row in rows], read, width=1)
    print(f"{TIMES} times the context: {summary(long)}")
    for times in (TIMES // 5, TIMES // 2):
        row = among(rows[0], paragraphs(bench, rows[:1], times * CONTEXT))
        [timed] = bench.run(f"xquad_en-{times}-times", [row], read)
        print(f"  a first question over {times} times the context: {timed['seconds']:.0f} s")
    print(
        f"  over {TIMES} times: {long[0]['seconds']:.0f} s, and a second {long[1]['seconds']:.0f} s"
    )


if __name__ == "__main__":
    main()
