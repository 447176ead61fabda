"""Numbers as a spreadsheet shows them."""

from collections.abc import Iterable
from io import BytesIO
from typing import TypeAlias

Formatted: TypeAlias = tuple[float, str]
"""A number, and the code of its format, such as `0.0%`."""

_AT_ONCE = 50_000


def shown(numbers: Iterable[Formatted], from_1904: bool = False) -> dict[Formatted, str]:
    """anydoc 0.2 formats numbers only while it reads a workbook, so it is given one."""
    import anydoc
    from xlsxwriter import Workbook

    distinct, found = list(dict.fromkeys(numbers)), {}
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
