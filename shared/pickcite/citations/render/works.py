"""A source's metadata as a work in CSL-JSON, which is what citation styles format."""

import datetime
from collections.abc import Mapping
from typing import Any

import regex

from pickcite.verification import Source

# Each CSL variable, and the keys that loaders and reference managers give it.
_KEYS = {
    "author": ("author", "authors"),
    "issued": ("issued", "date", "year", "published", "publication_date", "creationdate"),
    "accessed": ("accessed",),
    "DOI": ("doi",),
    "container-title": ("container-title", "journal"),
    "volume": ("volume",),
    "issue": ("issue",),
    "page": ("pages",),  # A loader's `page` is that of the passage.
    "publisher": ("publisher",),
}
_TYPES: tuple[str, ...]
_TYPES = ("article", "article-journal", "article-magazine", "article-newspaper", "book", "chapter")
_TYPES += ("dataset", "manuscript", "paper-conference", "report", "software", "thesis", "webpage")
_DATE = regex.compile(r"\A(?:D:)?(\d{4})(?:[-/.]?(0[1-9]|1[0-2])(?:[-/.]?(0[1-9]|[12]\d|3[01]))?)?")
_YEAR = regex.compile(r"\b\d{4}\b")
_MAX_CHARACTERS = 10_000


def work_of(source: Source, name: str, url: str | None) -> dict[str, Any]:
    """`name` stands in for a title that the metadata lacks. What is missing is left out."""
    metadata = {str(key).lower(): value for key, value in source.metadata.items() if value}
    given = {
        variable: next(metadata[key] for key in keys if key in metadata)
        for variable, keys in _KEYS.items()
        if metadata.keys() & keys
    }
    work: dict[str, Any] = {
        "author": _names(given.pop("author", ())),
        "issued": _date(given.pop("issued", "")),
        "accessed": _date(given.pop("accessed", "")),
        "title": _plain(metadata.get("title") or name),
        "URL": url,
        **{variable: _plain(value) for variable, value in given.items()},
    }
    work["DOI"] = regex.sub(
        r"(?i)\A(?:https?://(?:dx\.)?doi\.org/|doi: ?)", "", work.get("DOI", "")
    )
    usual = "article-journal" if "container-title" in work else "webpage" if url else "document"
    work["type"] = metadata["type"] if metadata.get("type") in _TYPES else usual
    return {variable: value for variable, value in work.items() if value}


def _plain(value: object) -> str:
    """On one line, and without the noncharacters by which `csl` marks italics."""
    return " ".join(regex.sub(r"\p{NChar}", "", str(value)[:_MAX_CHARACTERS]).split())


def _names(value: object) -> list[dict[str, str]]:
    if isinstance(value, list | tuple):
        return [name for one in value for name in _names(one)]
    if isinstance(value, Mapping):
        parts = {key: _plain(value[key]) for key in ("family", "given") if value.get(key)}
        whole = value.get("literal") or value.get("given")
        if "family" in parts or not whole:
            return [parts] if parts else _names(value.get("name") or ())
        return [{"literal": _plain(whole)}]
    listed = regex.split(r"\{[^{}]*\}(*SKIP)(*FAIL)|;|,? (?:and|&) ", _plain(value))
    return [_name(one) for part in listed for one in _people(part.strip(" ,")) if one]


def _people(text: str) -> list[str]:
    """Commas separate whole names ("Ana Silva, Bo Li"), or a family name from the rest."""
    parts = [part.strip() for part in text.split(",")]
    if text.startswith("{") or len(parts) == 1:
        return [text]
    if all(" " in part and not part[0].islower() for part in parts):
        return parts
    return [", ".join(parts[at : at + 2]).strip(" ,") for at in range(0, len(parts), 2)]


def _name(text: str) -> dict[str, str]:
    """By BibTeX's rules, under which braces keep the name of an organisation whole."""
    from citeproc.source.bibtex.bibtex import parse_name

    if text.startswith("{") or not regex.search("[ ,]", text):
        return {"literal": text.strip("{}") or text}
    parts = zip(
        ("given", "non-dropping-particle", "family", "suffix"), parse_name(text), strict=True
    )
    return {key: part for key, part in parts if part}


def _date(value: object) -> dict[str, Any] | None:
    match value:
        case {"date-parts": [[*parts], *_]}:
            value = "-".join(str(part).zfill(2) for part in parts)
        case datetime.date():
            value = value.isoformat()
    text = _plain(value)
    # Of 03/04/2020 only the year is certain.
    if found := _DATE.match(text):
        return {"date-parts": [[int(part) for part in found.groups() if part]]}
    return {"date-parts": [[int(year[0])]]} if (year := _YEAR.search(text)) else None
