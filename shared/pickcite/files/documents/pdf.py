"""PDF files, with what was filled into their forms."""

import ctypes
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, TypeAlias

import pypdfium2
import regex
from pypdfium2 import raw

from pickcite.files.documents.blocks import COMMENT, HIDDEN, IMAGE, TICKED, UNTICKED
from pickcite.files.documents.document import MAX_TEXT, Document
from pickcite.text.locations import PAGE, Location

MAX_PAGES = 20_000

Box: TypeAlias = tuple[float, float, float, float]
"""Left, bottom, right and top."""

_DIGITS = regex.compile(r"\d[-−]?\d+")
_WORD_END = regex.compile(r"\S*")
_WORD_START = regex.compile(r"(?r)\S*")
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_BOXES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_PASSWORD = 1 << 13


def read(path: Path, on_page: Callable[[int, int], object]) -> Document:
    texts, locations, size = list[str](), list[Location](), 0
    left_out = defaultdict[str, list[str]](list)
    with closing(pypdfium2.PdfDocument(path)) as pdf:
        if len(pdf) > MAX_PAGES:
            raise OverflowError(f"it is over the limit of {MAX_PAGES:,} pages")
        if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
            raise NotImplementedError("it is an XFA form. Print it to a PDF file first")
        if pdf.get_formtype():
            # Its warning is about XFA, which such a form has only besides.
            pdf.get_formtype = lambda: raw.FORMTYPE_ACRO_FORM
            pdf.init_forms()
        for index in range(len(pdf)):
            with closing(pdf[index]) as page:
                text, kinds = _page(page, pdf.formenv)
            locations.append(Location(size, pdf.get_page_label(index) or str(index + 1), PAGE))
            for kind in kinds:
                left_out[kind].append(str(locations[-1]))
            texts.append(text + "\n")
            if (size := size + len(texts[-1])) > MAX_TEXT:
                raise OverflowError(f"its text is over the limit of {MAX_TEXT:,} characters")
            on_page(index + 1, len(pdf))
        for index in range(pdf.count_attachments()):
            left_out["attached files"].append(pdf.get_attachment(index).get_name())
        stated = pdf.get_metadata_dict(skip_empty=True)
    metadata = {key.lower(): stated[key] for key in ("Title", "Author") if key in stated}
    if (year := stated.get("CreationDate", "").removeprefix("D:")[:4]).isdecimal():
        metadata["date"] = year
    return Document(path, "".join(texts), locations, metadata, dict(left_out))


def _page(page: Any, form: Any) -> tuple[str, list[str]]:
    """Its text, and the kinds of what is left out."""
    kinds = _hide_the_unseen(page)
    with closing(page.get_textpage()) as characters:
        text = characters.get_text_range(errors="replace")
        # PDFium counts in UTF-16, and not every character that it has is in its text.
        units = _units(text)
        additions = list(_exponents(units, characters))
        filled = list(_filled_in(page, form, kinds))
        if filled:
            boxes = [_box_of(characters, at, one) for at, one in enumerate(units)]
            filled.sort(key=lambda one: (-round(one[0][3]), one[0][0]))
            additions += [_placed(units, boxes, box, value) for box, value in filled]
    parts, last = list[str](), 0
    for at, added in sorted(additions, key=lambda one: one[0]):
        parts += units[last:at], added
        last = at
    text = (
        "".join([*parts, units[last:]])
        .encode("utf-16", "surrogatepass")
        .decode("utf-16", "replace")
    )
    # PDFium puts a mark in the place of a hyphen that ends a line.
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufffe", "-\n")
    if not text.strip():
        return "", ["pages without text, which need OCR if they are scans"]
    return text, list(dict.fromkeys(kinds))


def _units(text: str) -> str:
    def pair(found: regex.Match[str]) -> str:
        high, low = divmod(ord(found[0]) - 0x10000, 0x400)
        return chr(0xD800 + high) + chr(0xDC00 + low)

    return regex.sub(r"[\U00010000-\U0010ffff]", pair, text)


def _hide_the_unseen(page: Any) -> list[str]:
    """Text that is off the page, or white or without ink on bare paper. A scan's is on an image."""
    kinds, grounds, doubtful = [], [], []
    colour = [ctypes.c_uint() for _ in range(4)]
    for index in range(raw.FPDFPage_CountObjects(page)):
        one = raw.FPDFPage_GetObject(page, index)
        if (kind := raw.FPDFPageObj_GetType(one)) == raw.FPDF_PAGEOBJ_TEXT:
            mode = raw.FPDFTextObj_GetTextRenderMode(one)
            has_colour = raw.FPDFPageObj_GetFillColor(one, *colour)
            is_blank = has_colour and (not colour[3].value or all(x.value == 255 for x in colour))
            is_inkless = mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE or (is_blank and not mode)
            doubtful.append((one, is_inkless))
        else:
            grounds.append(one)
            if kind == raw.FPDF_PAGEOBJ_IMAGE or (
                kind == raw.FPDF_PAGEOBJ_FORM and _has_image(one)
            ):
                kinds.append(IMAGE.kind)
    paper = page.get_bbox()
    behind = [*map(_bounds, grounds)] if any(inkless for _, inkless in doubtful) else []
    for one, is_inkless in doubtful:
        box = _bounds(one)
        is_bare = is_inkless and not any(_overlap(box, ground) for ground in behind)
        if (is_bare or not _overlap(box, paper)) and box[2] > box[0] and box[3] > box[1]:
            raw.FPDFPageObj_SetIsActive(one, False)
            kinds.append(HIDDEN.kind)
    return kinds


def _has_image(form: Any) -> bool:
    inside = (
        raw.FPDFFormObj_GetObject(form, at) for at in range(raw.FPDFFormObj_CountObjects(form))
    )
    return any(
        raw.FPDFPageObj_GetType(one) == raw.FPDF_PAGEOBJ_IMAGE or _has_image(one) for one in inside
    )


def _bounds(one: Any) -> Box:
    left, bottom, right, top = (ctypes.c_float() for _ in range(4))
    raw.FPDFPageObj_GetBounds(one, left, bottom, right, top)
    return left.value, bottom.value, right.value, top.value


def _overlap(one: Box, other: Box) -> bool:
    return one[0] <= other[2] and other[0] <= one[2] and one[1] <= other[3] and other[1] <= one[3]


def _box_of(characters: Any, at: int, character: str = "0") -> Box | None:
    index = -1 if character.isspace() else raw.FPDFText_GetCharIndexFromTextIndex(characters, at)
    return None if index < 0 else characters.get_charbox(index)


def _exponents(text: str, characters: Any) -> Iterator[tuple[int, str]]:
    """Marks round the digits that are raised after a number, or 10³ would be 103."""

    def is_raised(at: int, base: Box | None) -> bool:
        own = _box_of(characters, at)
        if not own or not base or own[0] < base[0]:
            return False
        height = base[3] - base[1]
        return own[1] > base[1] + height / 3 and own[1] < base[3] and own[3] - own[1] < height

    for found in _DIGITS.finditer(text):
        base = _box_of(characters, found.start())
        if is_raised(found.end() - 1, base):
            first = next(at for at in range(found.start() + 1, found.end()) if is_raised(at, base))
            yield from ((first, "^"), (found.end(), "^"))


def _filled_in(page: Any, form: Any, kinds: list[str]) -> Iterator[tuple[Box, str]]:
    """The values of fields, and text that was typed onto the page. It adds to `kinds`."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        one, rectangle, value = raw.FPDFPage_GetAnnot(page, index), raw.FS_RECTF(), ""
        kind = None if raw.FPDFAnnot_GetFlags(one) & _UNSEEN else raw.FPDFAnnot_GetSubtype(one)
        if kind == raw.FPDF_ANNOT_FREETEXT:
            value = _string(raw.FPDFAnnot_GetStringValue, one, b"Contents")
        elif kind == raw.FPDF_ANNOT_WIDGET and form:
            value = _value(form, one)
        elif kind in (raw.FPDF_ANNOT_TEXT, raw.FPDF_ANNOT_STAMP):
            kinds.append(COMMENT.kind if kind == raw.FPDF_ANNOT_TEXT else IMAGE.kind)
        raw.FPDFAnnot_GetRect(one, rectangle)
        raw.FPDFPage_CloseAnnot(one)
        left, right = sorted((rectangle.left, rectangle.right))
        bottom, top = sorted((rectangle.bottom, rectangle.top))
        if value.strip():
            yield (left, bottom, right, top), value.strip()


def _value(form: Any, field: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, field)
    if kind in _BOXES:
        return TICKED if raw.FPDFAnnot_IsChecked(form, field) else UNTICKED
    if (
        kind == raw.FPDF_FORMFIELD_PUSHBUTTON
        or raw.FPDFAnnot_GetFormFieldFlags(form, field) & _PASSWORD
    ):
        return ""
    options = range(raw.FPDFAnnot_GetOptionCount(form, field))
    chosen = (at for at in options if raw.FPDFAnnot_IsOptionSelected(form, field, at))
    labels = [_string(raw.FPDFAnnot_GetOptionLabel, form, field, at) for at in chosen]
    return ", ".join(labels) or _string(raw.FPDFAnnot_GetFormFieldValue, form, field)


def _string(get: Callable[..., int], *arguments: object) -> str:
    buffer = ctypes.create_string_buffer(size := get(*arguments, None, 0))
    get(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw[:-2].decode("utf-16-le", "replace")


def _placed(text: str, boxes: list[Box | None], field: Box, value: str) -> tuple[int, str]:
    """A box goes before the words to its right, and a value after its label, left or above."""
    left, bottom, right, top = field
    known = [(at, box) for at, box in enumerate(boxes) if box]
    level = [(at, box) for at, box in known if bottom <= (box[1] + box[3]) / 2 <= top]
    after = min(((box[0] - right, at) for at, box in level if box[2] > right), default=None)
    before = min(((abs(left - box[2]), at) for at, box in level if box[0] < left), default=None)
    gap = before[0] if before else math.inf
    if value in (TICKED, UNTICKED) and after and after[0] <= max(gap, top - bottom):
        return _WORD_START.match(text, 0, after[1]).start(), f"{value} "  # type: ignore[union-attr]
    if over := [(at, box) for at, box in known if box[3] > top and left <= box[2] <= right]:
        lowest = min((box for _, box in over), key=lambda box: box[1])
        line = [(at, box) for at, box in over if box[1] < lowest[3]]
        # A line above is its label if it starts where the field does, and nothing else is as near.
        height, first = max(box[3] - box[1] for _, box in line), line[0][0]
        starts_here = abs(line[0][1][0] - left) < height and not text[first - 1 : first].strip()
        if not before or (starts_here and lowest[1] - top < min(gap, height)):
            end = _WORD_END.match(text, line[-1][0]).end()  # type: ignore[union-attr]
            return end, f" {value}" if lowest[1] - top < 2 * height else f"\n{value}"
    if before:
        return before[1] + 1, f" {value}"
    return (after[1], f"{value} ") if after else (len(text), f"\n{value}")
