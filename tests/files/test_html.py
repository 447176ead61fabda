import pytest

from pickcite import InputError
from pickcite.files.documents.formats import read_document
from tests.files.samples import archive, lines, place


@pytest.fixture
def page(tmp_path):
    def page(markup, encoding="utf-8"):
        (tmp_path / "a.html").write_bytes(markup if isinstance(markup, bytes) else markup.encode())
        return read_document(tmp_path / "a.html", encoding)

    return page


@pytest.mark.parametrize(
    ("declared", "text", "saved_as", "named"),
    [
        ("", "El niño: £5, ½ µg", "cp1252", "utf-8"),
        ("", "El niño", "cp1252", "cp1252"),
        ("", "El niño", "utf-8", "utf-8"),
        ("", "El niño", "utf-16", "utf-8"),
        ("", "Привет", "cp1251", "cp1251"),
        ("<meta charset=utf-8>", "El niño", "utf-8", "cp1252"),
        ("<meta charset=iso-8859-1>", "€5", "cp1252", "utf-8"),
        ("<meta charset=shift_jis>", "①番", "cp932", "utf-8"),
    ],
)
def test_a_page_is_decoded_as_a_browser_does(page, declared, text, saved_as, named):
    assert page(f"{declared}<p>{text}".encode(saved_as), named).text == text


@pytest.mark.parametrize(
    "unseen",
    [
        "<p hidden>Secret",
        "<div style='DISPLAY: none'><b>Secret</b></div>",
        "<style>.x{display:none}</style><span class=x>Secret</span>",
        "<style>@media screen and (min-width:40em){i{display:none}}</style><i>Secret</i>",
        "<link rel=stylesheet href=own.css><p class=far>Secret",
        "<span style='visibility:hidden'>Secret</span>",
        "<span style='font-size:0'>Secret</span>",
        "<span style='opacity:0'>Secret</span>",
        "<span style='color:#FFF'>Secret</span>",
        "<span style='position:absolute;left:-9999px'>Secret</span>",
        "<table><tr hidden><td>Secret<td>1</table>",
    ],
)
def test_hidden_text_is_left_out_and_named(page, tmp_path, unseen):
    (tmp_path / "own.css").write_text(".far {display: none}")
    document = page(f"<h1>Fees</h1><p>Seen.</p>{unseen}")
    assert lines(document) == ["# Fees", "Seen."]
    assert document.omissions.endswith('left out: hidden text ("Fees")')


@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        ("<style>@media print{p{display:none}}</style><p>Seen", ["Seen"]),
        ("<style>p{display:none}@media (min-width:768px){p{display:block}}</style><p>Seen", ["Seen"]),
        ("<style>div{background:navy}p{color:white}</style><div><p>Seen", ["Seen"]),
        ("<link rel=stylesheet href=gone.css><p style='color:white'>Seen", ["Seen"]),
        ("<style>p+p b,i:last-child{display:none}</style><p><b>A</b><p><b>B</b><i>C</i><i>D</i>", ["A", "C"]),
        ("<p style='font-size:0'><b style='font-size:12px'>Seen</b>", ["Seen"]),
        ("<ol type=a start=2><li>B<li value=9><p>I<ul><li>in</ul></ol>", ["b. B", "i. I", "- in"]),
        ("<input type=checkbox> Yes <input type=checkbox checked> No", ["☐ Yes ☒ No"]),
        ("To <input value=Oslo> by <select><option>air<option selected>sea</select>", ["To Oslo by sea"]),
        ("10<sup>3</sup> H<sub>2</sub>O <del>9</del>7<br>20", ["10^3^ H2O ~~9~~7", "20"]),
        ("<ruby>漢<rp>(<rt>かん<rp>)</ruby>", ["漢(かん)"]),
        ("<math><mfrac><mn>1</mn><mrow><mi>x</mi><mo>+</mo><mn>2</mn></mrow></mfrac></math>", ["1/(x+2)"]),
        ("<pre>a  =\n<b>1</b></pre>", ["```", "a  =", "1", "```"]),
        ("<table><td>Menu<td><h1>Title</h1><p>Text</table>", ["Menu", "# Title", "Text"]),
    ],
)  # fmt: skip
def test_a_page_says_what_a_browser_shows(page, markup, shown):
    assert lines(page(markup)) == shown


def test_merged_cells_keep_each_value_under_its_headings(page):
    document = page(
        "<h2>Prices</h2><table><tr><td rowspan=2>Plan<td rowspan=2>Region<td colspan=2>Price"
        "<tr><td>Net<td>Gross<tr><td rowspan=2>Basic<td>EU<td>10<td>11<tr><td>US<td>12<td>13</table>"
    )
    assert lines(document)[1:] == [
        *("| Plan | Region | Price | Price |", "| Plan | Region | Net | Gross |"),
        *("| --- | --- | --- | --- |", "| Basic | EU | 10 | 11 |", "| Basic | US | 12 | 13 |"),
    ]
    assert place(document, "12") == '"Prices"'


def test_a_title_within_a_table_does_not_make_the_next_row_a_header(page):
    rows = "<tr><td>Assets<td>2020<td>2021<tr><td>Current:<td><td><tr><td>Cash<td>5<td>6"
    assert lines(page(f"<table>{rows}<tr><td>Stock<td>1<td>2</table>"))[1].startswith("| --- ")


def test_a_sheet_outside_the_folder_is_not_read(tmp_path):
    (tmp_path / "outside.css").write_text("p {display: none}")
    (path := tmp_path / "site" / "a.html").parent.mkdir()
    path.write_text("<link rel=stylesheet href=../outside.css><p>Seen")
    assert read_document(path).text == "Seen"


def test_a_page_that_is_nested_too_deeply_is_refused(page):
    with pytest.raises(InputError, match="nested too deeply"):
        page("<div>" * 5000 + "x")


def test_a_book_is_cited_by_chapter(tmp_path):
    def chapter(body):
        return f'<html><head><title/><link rel="stylesheet" href="a.css"/></head><body>{body}</body></html>'

    files = {
        "b.xhtml": chapter("<p>It was late.</p><p class='x'>Secret</p>"),
        "a.xhtml": chapter("<h1>Dawn</h1><h2>The quay</h2><p>It rained.</p>"),
        "c.xhtml": chapter("<h1>Noon</h1><p>Sun.</p><h1>Dusk</h1><p>Fog.</p>"),
    }
    links = {"b.xhtml": "Night", "a.xhtml": "1", "c.xhtml#n": "Noon", "c.xhtml#d": "Dusk"}
    points = (
        f'<navPoint><navLabel>{title}</navLabel><content src="{to}"/></navPoint>'
        for to, title in links.items()
    )
    items = "".join(f'<item id="{name}" href="{name}"/>' for name in files)
    spine = "".join(f'<itemref idref="{name}"/>' for name in files)
    book = archive(
        tmp_path / "a.epub",
        {f"x/{name}": content for name, content in files.items()}
        | {
            "META-INF/container.xml": '<container><rootfile full-path="x/a.opf"/></container>',
            "x/a.css": ".x {display: none}",
            "x/a.ncx": f"<ncx>{''.join(points)}</ncx>",
            "x/a.opf": f"<package><metadata><title>Ferries</title></metadata><manifest>{items}"
            '<item href="a.ncx" media-type="application/x-dtbncx+xml"/></manifest>'
            f"<spine>{spine}</spine></package>",
        },
    )
    assert lines(book)[:3] == ["# Night", "It was late.", "# Dawn"]
    assert [place(book, words) for words in ("late", "rained", "Fog")] == [
        *('chapter "Night"', 'chapter "Dawn", "The quay"', 'chapter "Dusk"')
    ]
    assert book.metadata == {"title": "Ferries"}
