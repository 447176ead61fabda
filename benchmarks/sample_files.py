"""Small PDF and Word files, written without the libraries that read them."""

from zipfile import ZipFile

_WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def save_pdf(path, pages, **stated):
    """A page is its text, in lines. An empty one is what a scan looks like."""
    escapes = str.maketrans({"\\": "\\\\", "(": "\\(", ")": "\\)"})
    lines = ((f"({line.translate(escapes)}) Tj T*" for line in page.splitlines()) for page in pages)
    streams = [f"BT /F 10 Tf 12 TL 50 780 Td {' '.join(page)} ET" for page in lines]
    return save_drawn_pdf(path, streams, **stated)


def save_drawn_pdf(path, streams, fields=(), **stated):
    """A page is PDF's operators, and a field of its form is the entries of a widget."""
    kids = " ".join(f"{5 + 2 * n} 0 R" for n in range(len(streams)))
    widgets = " ".join(f"{5 + 2 * len(streams) + n} 0 R" for n in range(len(fields)))
    form = f"/AcroForm << /Fields [{widgets}] >>" * bool(fields)
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {form} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(streams)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
        "<< " + " ".join(f"/{key} ({value})" for key, value in stated.items()) + " >>",
    ]
    for stream in streams:
        objects += [
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents {len(objects) + 2} 0 R"
            f" /Resources << /Font << /F 3 0 R >> >> /Annots [{widgets}] >>",
            f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        ]
    objects += (f"<< /Subtype /Widget /T ({n}) {one} >>" for n, one in enumerate(fields))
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
