"""Numbers as a spreadsheet shows them."""

from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from io import BytesIO
from typing import TypeAlias

import regex

Formatted: TypeAlias = tuple[float, str]
"""A number, and the code of its format, such as `0.0%`."""

_AT_ONCE = 50_000
_TOKEN = regex.compile(r'(?i)"[^"]*"|\[[^\]]*\]|[\\_*].|am/pm|y+|m+|d+|h+|s+|.')
_FIELDS = {
    **{"y": "yy", "yyy": "yyyy", "ddd": "EEE", "dddd": "EEEE", "h": "H", "hh": "HH"},
    **{"am/pm": "a", **{"m" * count: "M" * count for count in range(1, 6)}},
    **{same: same for same in ("yy", "yyyy", "d", "dd", "s", "ss")},
}


def shown(numbers: Iterable[Formatted], from_1904: bool = False) -> dict[Formatted, str]:
    """anydoc 0.2 formats numbers only while it reads a workbook, so it is given one."""
    import anydoc
    from xlsxwriter import Workbook

    dates = {number: _date(*number, from_1904) for number in dict.fromkeys(numbers)}
    found = {number: text for number, text in dates.items() if text}
    distinct = [number for number in dates if number not in found]
    for first in range(0, len(distinct), _AT_ONCE):
        some, file = distinct[first : first + _AT_ONCE], BytesIO()
        with Workbook(file, {"in_memory": True, "date_1904": from_1904}) as book:
            sheet = book.add_worksheet()
            formats = {code: book.add_format({"num_format": code}) for code in {c for _, c in some}}
            for row, (value, code) in enumerate(some):
                sheet.write_number(row, 0, row)  # Or a row that shows nothing would be left out.
                sheet.write_number(row, 1, value, formats[code])
        [table] = (one.table for one in anydoc.to_document(file.getvalue()).blocks if one.table)
        for number, slots in zip(some, table.grid, strict=True):
            blocks = (block for slot in slots[1:] if slot.cell for block in slot.cell.blocks)
            found[number] = "".join(x.text or "" for one in blocks for x in one.content or ())
    return found


def _date(value: float, code: str, from_1904: bool) -> str | None:
    """anydoc would write each as ISO does, and so give "March 2024" a day. Names are in English."""
    if not (pattern := _pattern(code)) or not 1 <= value < 2_900_000:
        return None
    from babel.dates import format_datetime
    from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

    moment: datetime = from_excel(value, MAC_EPOCH if from_1904 else WINDOWS_EPOCH)
    return format_datetime(moment, pattern, locale="en")


@lru_cache(1024)
def _pattern(code: str) -> str | None:
    """Babel's for the format of a date."""
    tokens = _TOKEN.findall(code.partition(";")[0])
    kinds = [one.lower() for one in tokens if one.lower() in _FIELDS]
    is_duration = any(regex.fullmatch(r"(?i)\[[hms]+\]", one) for one in tokens)
    if is_duration or {*tokens} & {*"0#?"} or not {one[0] for one in kinds} & {*"ymd"}:
        return None
    parts, at = [], 0
    for token in tokens:
        if (field := _FIELDS.get(token.lower())) is None:
            text = "" if token[0] in "[_*" else token.strip('"').removeprefix("\\")
            parts.append(regex.sub("[A-Za-z]+", r"'\g<0>'", text.replace("'", "’")))
            continue
        is_in_time = "h" in "".join(kinds[at - 1 : at]) or "s" in "".join(kinds[at + 1 : at + 2])
        is_lower = (field in ("M", "MM") and is_in_time) or (field[0] == "H" and "am/pm" in kinds)
        parts.append(field.lower() if is_lower else field)
        at += 1
    return "".join(parts).replace("''", "")
