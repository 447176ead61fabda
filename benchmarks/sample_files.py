"""Small PDF and Word files, written without the libraries that read them."""

from zipfile import ZipFile

_WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def save_pdf(path, pages, **stated):
    """A page is its text, in lines. An empty one is what a scan looks like."""
    kids = " ".join(f"{5 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
        "<< " + " ".join(f"/{key} ({value})" for key, value in stated.items()) + " >>",
    ]
    escapes = str.maketrans({"\\": "\\\\", "(": "\\(", ")": "\\)"})
    for page in pages:
        lines = " ".join(f"({line.translate(escapes)}) Tj T*" for line in page.splitlines())
        stream = f"BT /F 10 Tf 12 TL 50 780 Td {lines} ET"
        objects += [
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents {len(objects) + 2} 0 R"
            " /Resources << /Font << /F 3 0 R >> >> >>",
            f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        ]
    parts, table, size = ["%PDF-1.4\n"], ["0000000000 65535 f \n"], 9
    for number, body in enumerate(objects, 1):
        table.append(f"{size:010} 00000 n \n")
        parts.append(f"{number} 0 obj\n{body}\nendobj\n")
        size += len(parts[-1])
    trailer = f"trailer\n<< /Size {len(table)} /Root 1 0 R /Info 4 0 R >>\nstartxref\n{size}\n%%EOF"
    content = "".join([*parts, f"xref\n0 {len(table)}\n", *table, trailer])
    path.write_bytes(content.encode("cp1252", "replace"))
    return path


def save_docx(path, *blocks):
    """A block is a paragraph's text, or a table's rows."""

    def xml(block):
        if isinstance(block, str):
            return f"<w:p><w:r><w:t>{block}</w:t></w:r></w:p>"
        rows = ("".join(f"<w:tc>{xml(cell)}</w:tc>" for cell in row) for row in block)
        return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in rows) + "</w:tbl>"

    body = f"<w:body>{''.join(map(xml, blocks))}</w:body>"
    with ZipFile(path, "w") as archive:
        archive.writestr("word/document.xml", f'<w:document xmlns:w="{_WORD}">{body}</w:document>')
    return path
