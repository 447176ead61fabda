"""How much of what a reader sees in real files is in our text, and in that of other readers.

Needs LibreOffice, Poppler and Chromium, and `playwright` and `rapidfuzz` from PyPI.
"""

import argparse
import time
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import regex
from rapidfuzz.distance import LCSseq

from benchmarks.renderings import rendering
from pickcite.files.documents.formats import read_document

_NUMBER = regex.compile(r"\d+(?:[.,]\d+)*")
_WORD = regex.compile(
    rf"{_NUMBER.pattern}|[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}]|(?:(?!\p{{Han}})\p{{L}})+"
)
_CANDIDATES = 30


def ours(path: Path) -> str:
    return regex.sub(r"(?m)^# Slide \d+", "", read_document(path).text)


def pandoc(path: Path) -> str:
    import pypandoc

    options = ["--wrap=none", "--quiet"]
    return pypandoc.convert_file(path, "plain", path.suffix[1:], extra_args=options)


def kreuzberg(path: Path) -> str:
    import kreuzberg

    options = kreuzberg.ExtractionConfig(output_format="markdown", use_cache=False)
    return kreuzberg.extract_file_sync(path, config=options).content


def docling(path: Path) -> str:
    return _converter().convert(path).document.export_to_markdown()


@cache
def _converter() -> Any:
    from docling.document_converter import DocumentConverter

    return DocumentConverter()


def anydoc(path: Path) -> str:
    import anydoc

    return anydoc.to_markdown(path)


READERS = {read.__name__: read for read in (ours, pandoc, kreuzberg, docling, anydoc)}


def words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def missing(lines: list[str], text: str, has_paragraphs: bool) -> Iterator[tuple[str, list[str]]]:
    """Each line's words that no one paragraph or row of the text has in their order."""
    # A PDF file has only lines, and two programs break them differently.
    rows = regex.split(r"\n(?=[\n|])|\n(?=\s*- )" if has_paragraphs else r"\n", text)
    parts = [words(row) for row in rows]
    if not has_paragraphs:
        parts = [[word for row in parts[at : at + 6] for word in row] for at in range(len(parts))]
    holders = defaultdict(list)
    for at, part in enumerate(parts):
        for word in set(part):
            holders[word].append(at)
    joined = "\0".join(f" {' '.join(part)} " for part in parts)
    for line in lines:
        if not (own := words(line)) or f" {' '.join(own)} " in joined:
            continue
        near = Counter(at for word in set(own) for at in holders[word]).most_common(_CANDIDATES)
        best = max(
            (parts[at] for at, _ in near), key=lambda x: LCSseq.similarity(own, x), default=[]
        )
        steps = LCSseq.editops(own, best)
        if lost := [own[step.src_pos] for step in steps if step.tag == "delete"]:
            yield line, lost


def measure(read: Callable[[Path], str], files: dict[Path, list[str]], verbose: bool) -> None:
    totals = defaultdict(Counter)
    for path, lines in files.items():
        started = time.perf_counter()
        try:
            text = read(path)
        except Exception as error:
            text = ""
            if verbose:
                print(f"{path.name}: {error}")
        seconds, seen = time.perf_counter() - started, words("\n".join(lines))
        faults = list(missing(lines, text, path.suffix != ".pdf"))
        lost = sum(len(some) for _, some in faults)
        numbers = set(filter(_NUMBER.fullmatch, words(text)))
        unseen = sorted(numbers - set(seen))
        found = {"files": 1, "words": len(seen), "lost": lost, "seconds": seconds}
        found |= {"share": 1 - lost / len(seen), "numbers": len(numbers), "unseen": len(unseen)}
        for kind in (path.suffix, "all"):
            totals[kind].update(found)
        if verbose and (lost or unseen):
            print(f"{path.name}: {lost} of {len(seen)} words lost; not seen: {unseen[:12]}")
            for line, some in faults[:: 1 + len(faults) // 4]:
                print(f"    {some[:6]} in {line[:90]!r}")
    for kind, total in sorted(totals.items()):
        print(
            f"{read.__name__} {kind}: {total['files']} files, {total['words']:,} words, "
            f"{1 - total['lost'] / total['words']:.2%} there "
            f"({total['share'] / total['files']:.2%} of a file); "
            f"{total['unseen']} of {total['numbers']:,} numbers not seen; "
            f"{total['seconds']:.1f} s"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--renderings", type=Path, default=Path("benchmarks/results/renderings"))
    parser.add_argument("--readers", nargs="+", choices=READERS, default=["ours"])
    parser.add_argument("--verbose", action="store_true", help="show what each file loses")
    arguments = parser.parse_args()
    arguments.renderings.mkdir(parents=True, exist_ok=True)
    rendered = {path: rendering(path, arguments.renderings) for path in arguments.files}
    files = {path: lines for path, lines in rendered.items() if words("\n".join(lines))}
    for name in arguments.readers:
        measure(READERS[name], files, arguments.verbose)


if __name__ == "__main__":
    main()
