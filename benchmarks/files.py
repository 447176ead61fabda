"""`pickcite ask` on a folder and on 1,000 pages, and `classify` on a long table."""

import itertools
import json
import random
import subprocess
import sys
import textwrap
import time
from collections import defaultdict
from contextlib import aclosing
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory

from xlsxwriter import Workbook

from benchmarks import harness
from benchmarks.harness import Bench, Row, share
from benchmarks.sample_files import save_docx, save_pdf
from pickcite.chat.responder import respond
from pickcite.chat.settings import ChatSettings
from pickcite.citations import CitedText, Source
from pickcite.cli import options
from pickcite.cli.dialogue import Dialogue
from pickcite.engines.loading import EngineSource
from pickcite.files.documents import Document, find_files, read_all
from pickcite.files.documents.search import PassageSearch
from pickcite.text.passages import SEARCHED

PAGES, PAGE_CHARACTERS = 1000, 3000

_TEXTS: dict[str, str] = {}
_PEAK = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0], file=sys.stderr)"
_COMMAND = f"import sys; from pickcite.cli import main; assert not main(sys.argv[1:]); {_PEAK}"
# All that `ask` does until it asks for the model, and the search that follows.
_UNTIL_THE_MODEL = f"""
import sys
from pathlib import Path
from pickcite.cli import dialogue
from pickcite.files.documents import find_files, read_all
from pickcite.files.documents.search import PassageSearch

documents = read_all(find_files([Path(sys.argv[1])], print), "utf-8", print)
assert PassageSearch(documents).best("How many points did the defense give up?", 5)
{_PEAK}
"""


def cost(code: str, *arguments: object) -> str:
    """Of a new process, imports included."""
    started = time.perf_counter()
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    kilobytes = int(done.stderr.split()[-1])
    return f"{time.perf_counter() - started:.1f} s, {kilobytes / 1024:.0f} MB"


def articles(rows: list[Row]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for title, text in sorted({(s["title"], s["text"]) for row in rows for s in row["sources"]}):
        found[title].append(text)
    return found


def long_documents(rows: list[Row], folder: Path) -> None:
    stream, pages = itertools.cycle(itertools.chain(*articles(rows).values())), []
    for _ in range(PAGES):
        pages.append([])
        while sum(map(len, pages[-1])) < PAGE_CHARACTERS - 400:
            pages[-1].append(next(stream))
    paragraphs = [escape(text, quote=False) for page in pages for text in page]
    save_pdf(folder / "a.pdf", ["\n".join(textwrap.fill(p, 100) for p in page) for page in pages])
    save_docx(folder / "a.docx", *paragraphs)
    (folder / "a.html").write_text("".join(f"<p>{text}</p>" for text in paragraphs), "utf-8")
    (folder / "texts").mkdir()
    for number, page in enumerate(pages):
        (folder / "texts" / f"{number}.txt").write_text("\n\n".join(page), "utf-8")
    with Workbook(folder / "a.xlsx") as book:
        sheet, chance = book.add_worksheet(), random.Random(0)
        money, day = (book.add_format({"num_format": x}) for x in ("#,##0.00", "d mmm yyyy"))
        for at, row in zip(range(50 * PAGES), itertools.cycle(rows)):
            sheet.write_row(at, 0, [at, f"Item {at}", "North", row["question"][:20]])
            sheet.write(at, 4, chance.random() * 1e4, money)
            sheet.write(at, 5, 45_000 + at % 900, day)
    for name in ("a.pdf", "a.docx", "a.html", "texts", "a.xlsx"):
        print(f"{PAGES:,} pages, {name}:", cost(_UNTIL_THE_MODEL, folder / name), flush=True)


def long_table(rows: list[Row], folder: Path) -> None:
    """With a classifier that reads no model, so that the table is all that could grow."""
    titled = [{"text": row["question"], "label": row["sources"][0]["title"][0]} for row in rows]
    (folder / "examples.json").write_text(json.dumps(titled[:60]))
    cost(_COMMAND, "fit", folder / "examples.json", "--max-reads=0", "-o", folder / "c.json")
    for count in (2_000, 20_000):
        lines = (json.dumps({"text": row["question"], **row}) + "\n" for row in rows)
        with (folder / "in.jsonl").open("w") as file:
            file.writelines(itertools.islice(itertools.cycle(lines), count))
        arguments = [folder / "in.jsonl", "--classifier", folder / "c.json", "-o", folder / "o.csv"]
        size = (folder / "in.jsonl").stat().st_size >> 20
        print(f"classify, {count:,} rows, {size} MB:", cost(_COMMAND, "classify", *arguments))


def as_folder(rows: list[Row], folder: Path) -> list[Document]:
    """A file for each article."""
    folder.mkdir()
    for title, texts in articles(rows).items():
        (folder / f"{title.replace('/', ' ')}.txt").write_text("\n\n".join(texts), "utf-8")
    documents = read_all(find_files([folder], print), "utf-8", print)
    _TEXTS.update((str(document.path), document.text) for document in documents)
    return documents


def gold_span(row: Row, passage: Source) -> range:
    """Where the row's paragraph stands, counted from the start of a passage of its file."""
    [gold] = [source["text"] for source in row["sources"] if source["id"] == row["gold_source"]]
    start = _TEXTS[passage.file].find(gold)
    offset = int(passage.id.rpartition(":")[2])
    return range(start - offset, start - offset + len(gold)) if start >= 0 else range(0)


def holds_answer(row: Row, passage: Source) -> bool:
    gold = gold_span(row, passage)
    shared = passage.text[max(0, gold.start) : max(0, gold.stop)]
    return any(answer in shared for answer in row["answers"])


def retrieval(rows: list[Row], search: PassageSearch, name: str) -> None:
    found = [[holds_answer(r, one) for one in search.best(r["question"], SEARCHED)] for r in rows]
    first, among = share([hits[0] for hits in found]), share(list(map(any, found)))
    print(f"{name}: the answer's passage is first in {first}, among {SEARCHED} in {among}")


def citations(bench: Bench, rows: list[Row], documents: list[Document]) -> None:
    settings = ChatSettings(policy="required", uncited_replies="never")
    dialogue = Dialogue(EngineSource(bench.engine), settings, documents, SEARCHED)

    async def measure(row: Row) -> Row:
        request = dialogue.request(row["question"])
        answer = CitedText()
        async with aclosing(respond(dialogue.engine, request)) as events:
            async for event in events:
                answer += event if isinstance(event, CitedText) else CitedText()
                if answer.citations:  # What follows cannot change the first.
                    break
        first = answer.citations[:1]
        right = any(one.source_start in gold_span(row, one.source) for one in first)
        return {"answer": answer.text, "cited": bool(first), "right": right}

    results = bench.run("files_xquad_en", rows, measure, width=8)
    print("The first citation is in the right paragraph:", share([r["right"] for r in results]))
    print("No citation:", share([not result["cited"] for result in results]))


def main() -> None:
    parser = harness.parser(__doc__, rows=300)
    parts = ["sizes", "retrieval", "embeddings", "citations"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    rows = harness.read_lines(arguments.data / "xquad_en" / "test.jsonl")
    with TemporaryDirectory() as folder:
        documents = as_folder(rows, Path(folder, "xquad"))
        if "sizes" in arguments.only:
            long_documents(rows, Path(folder))
            long_table(rows, Path(folder))
    if "retrieval" in arguments.only:
        retrieval(rows, PassageSearch(documents), "BM25")
    if "embeddings" in arguments.only:
        retrieval(
            rows, PassageSearch(documents, options.embeddings(harness.EMBEDDER)), "With MiniLM"
        )
    if "citations" in arguments.only:
        citations(Bench.open(arguments), harness.shuffled(rows)[: arguments.rows], documents)


if __name__ == "__main__":
    main()
