"""Small files of each format, written as their markup."""

from zipfile import ZipFile

from pickcite.files.documents.formats import read_document

_OFFICE = "http://schemas.openxmlformats.org"
_NAMES = {
    "w": f"{_OFFICE}/wordprocessingml/2006/main",
    "m": f"{_OFFICE}/officeDocument/2006/math",
    "r": f"{_OFFICE}/officeDocument/2006/relationships",
    "a": f"{_OFFICE}/drawingml/2006/main",
    "c": f"{_OFFICE}/drawingml/2006/chart",
    "p": f"{_OFFICE}/presentationml/2006/main",
    "mc": f"{_OFFICE}/markup-compatibility/2006",
    "svg": "urn:oasis:names:tc:opendocument:xmlns:svg-compatible:1.0",
    **{
        name: f"urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"
        for name in ("office", "text", "table", "style", "draw", "presentation")
    },
}


def xml(root, content="", attributes=""):
    names = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in _NAMES.items())
    return f"<{root} {names} {attributes}>{content}</{root}>"


def relations(*related):
    """Each is a kind and an address, which is also its id."""
    found = (f'<Relationship Id="{to}" Type="x/{kind}" Target="{to}"/>' for kind, to in related)
    return f"<Relationships>{''.join(found)}</Relationships>"


def archive(path, parts):
    with ZipFile(path, "w") as file:
        for name, content in parts.items():
            file.writestr(name, content)
    return read_document(path)


def lines(document):
    return [line.strip() for line in document.text.splitlines() if line.strip()]


def place(document, words):
    start = document.text.index(words)
    return document.whole().place(start, start + len(words))
