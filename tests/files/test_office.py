import datetime

import openpyxl
import pytest

from pickcite.files.documents.formats import read_document
from pickcite.files.number_formats import shown
from tests.files.samples import archive, lines, place, relations, xml


def test_a_workbook_shows_its_formats_and_is_cited_by_sheet_and_row(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Fares"
    for row in (
        ["Plan", "Code", "Cost", "Discount", "From"],
        ["Basic", 501, 3, 0.15, datetime.date(2024, 3, 1)],
        [None, 502, 3, "=D2*2"],
        ["Staff", 1, 1, 1],
        [],
        ["Port", "Berths"],
        ["Oslo", 0.1 + 0.2],
    ):
        sheet.append(row)
    for name, code in (("B2", "00000"), ("D2", "0%"), ("E2", "d mmm yyyy")):
        sheet[name].number_format = code
    sheet.merge_cells("A2:A3")
    sheet.row_dimensions[4].hidden = sheet.column_dimensions["C"].hidden = True
    book.create_sheet("Wages").append(["Secret"])
    book["Wages"].sheet_state = "hidden"
    book.save(tmp_path / "a.xlsx")
    document = read_document(tmp_path / "a.xlsx")
    assert [line for line in lines(document) if "---" not in line] == [
        *("# Fares", "| Plan | Code | Discount | From |", "| Basic | 00501 | 15% | 1 Mar 2024 |"),
        *("| Basic | 502 |  |  |", "| Port | Berths |", "| Oslo | 0.3 |"),
    ]
    assert place(document, "Oslo") == 'sheet "Fares", row 7'
    assert place(document, "2024 |\n| Basic") == 'sheet "Fares", rows 2-3'
    assert list(document.left_out) == [
        *("formulas without a saved result", "hidden rows or columns", "hidden sheets")
    ]


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (45352, "mmmm\\ yyyy;@", "March 2024"),
        (45352.6, '[$-409]ddd d/m "at" h:mm AM/PM', "Fri 1/3 at 2:24 PM"),
        (45352.6, "dd.mm.yy hh:mm:ss", "01.03.24 14:24:00"),
        (1.5, "[h]:mm", "36:00"),
        (-1234.5, '#,##0.00 "dm";(#,##0)', "(1,235)"),
        (1.5, "# ?/?", "1 1/2"),
    ],
)
def test_a_number_is_written_as_its_format_says(value, code, text):
    assert shown([(value, code)])[value, code].startswith(text)


def shape(*paragraphs, kind="", about="", frame=""):
    placeholder = f'<p:ph type="{kind}"/>' * bool(kind)
    return (
        f"<p:sp><p:nvSpPr><p:cNvPr {about}/><p:nvPr>{placeholder}</p:nvPr></p:nvSpPr>"
        f"<p:spPr>{frame}</p:spPr><p:txBody>{''.join(paragraphs)}</p:txBody></p:sp>"
    )


def text(words, bullet=""):
    return f"<a:p><a:pPr>{bullet}</a:pPr><a:r><a:t>{words}</a:t></a:r></a:p>"


def test_a_presentation_is_cited_by_slide(tmp_path):
    def slide(*shapes, attributes=""):
        return xml("p:sld", f"<p:cSld><p:spTree>{''.join(shapes)}</p:spTree></p:cSld>", attributes)

    def points(name, code, value):
        return f'<c:{name}>{code}<c:pt idx="0"><c:v>{value}</c:v></c:pt></c:{name}>'

    letters = '<a:buAutoNum type="alphaLcParenR"/>'
    away = '<a:xfrm><a:off x="200" y="0"/><a:ext cx="9" cy="9"/></a:xfrm>'
    series = points("tx", "", "Share") + points("cat", "", "Oslo")
    series += points("val", "<c:formatCode>0%</c:formatCode>", 0.4)
    order = "".join(f'<p:sldId id="9" r:id="{name}.xml"/>' for name in "cab")
    deck = archive(
        tmp_path / "a.pptx",
        {
            "ppt/presentation.xml": xml(
                "p:presentation", f'<p:sldIdLst>{order}</p:sldIdLst><p:sldSz cx="100" cy="100"/>'
            ),
            "ppt/_rels/presentation.xml.rels": relations(*(("slide", f"{x}.xml") for x in "abc")),
            "ppt/c.xml": slide(
                shape(text("Book", letters), text("Pay", letters)),
                shape(text("Steps"), kind="title"),
                shape(text("Secret"), about='hidden="1"'),
                shape(text("Parked"), frame=away),
            ),
            "ppt/a.xml": slide(shape(text("Skipped")), attributes='show="0"'),
            "ppt/b.xml": slide(
                '<p:graphicFrame><c:chart r:id="chart.xml"/></p:graphicFrame><p:pic/>'
            ),
            "ppt/_rels/b.xml.rels": relations(("chart", "chart.xml"), ("notesSlide", "notes.xml")),
            "ppt/chart.xml": xml("c:chartSpace", f"<c:ser>{series}</c:ser>"),
            "ppt/notes.xml": slide(shape(text("Speak slowly."), kind="body")),
        },
    )
    assert lines(deck) == [
        *("# Slide 1: Steps", "a) Book", "b) Pay", "# Slide 3", "|  | Share |", "| --- | --- |"),
        *("| Oslo | 40% |", "## Notes", "Speak slowly."),
    ]
    assert [place(deck, words) for words in ("Pay", "40%", "slowly")] == [
        *("slide 1", "slide 3", "notes of slide 3")
    ]
    assert deck.omissions.endswith(
        "hidden text (slide 1), hidden slides (slide 2), images (slide 3)"
    )


STYLES = """
<style:style style:family="text" style:name="up"><style:x style:text-position="super 58%"/></style:style>
<style:style style:family="text" style:name="no"><style:x text:display="none"/></style:style>
<style:style style:family="drawing-page" style:name="no"><style:x style:visibility="hidden"/></style:style>
<text:outline-style><text:x text:level="1" style:num-format="I"/></text:outline-style>
<text:list-style style:name="L">
<text:x text:level="1" style:num-format="1" style:num-suffix="."/>
<text:x text:level="2" style:num-format="a" style:num-suffix=")" text:display-levels="2"/>
</text:list-style>
"""


def opendocument(path, kind, content):
    body = f"<office:body><office:{kind}>{content}</office:{kind}></office:body>"
    return archive(path, {"content.xml": xml("office:document-content", STYLES + body)})


def row(*cells, attributes=""):
    return f"<table:table-row {attributes}>{''.join(cells)}</table:table-row>"


def cell(words, attributes=""):
    return f"<table:table-cell {attributes}><text:p>{words}</text:p></table:table-cell>"


def test_an_opendocument_text_has_its_numbers_and_not_what_is_hidden(tmp_path):
    def listed(words, attributes="", inner=""):
        item = f"<text:list-item><text:p>{words}</text:p>{inner}</text:list-item>"
        return f'<text:list text:style-name="L" {attributes}>{item}</text:list>'

    document = opendocument(
        tmp_path / "a.odt",
        "text",
        f"<text:h>Fees</text:h>{listed('Rent')}<text:p>Room 10<text:line-break/>20<text:s/>m"
        '<text:span text:style-name="up">2</text:span><text:span text:style-name="no">!</text:span>'
        "<draw:frame><draw:image/><svg:title>Unseen</svg:title></draw:frame></text:p>"
        + listed("Late", 'text:continue-numbering="true"', listed("Interest"))
        + '<text:section text:display="none"><text:p>Secret</text:p></text:section>',
    )
    assert lines(document) == [
        "# I Fees",
        "1. Rent",
        "Room 10",
        "20 m^2^",
        "2. Late",
        "2.a) Interest",
    ]
    assert place(document, "Interest") == '"I Fees", clause 2.a)'
    assert list(document.left_out) == ["hidden text", "images"]


def test_an_opendocument_sheet_counts_its_repeated_and_hidden_rows(tmp_path):
    blank = '<table:table-cell table:number-columns-repeated="16384"/>'
    rows = [
        row(blank, attributes='table:number-rows-repeated="4"'),
        row(cell("Plan"), cell("EU"), cell("US")),
        row(cell("Staff"), cell("1"), attributes='table:visibility="collapse"'),
        row(cell("Basic", 'table:number-rows-spanned="2"'), cell("9", 'table:number-columns-repeated="2"')),
        row("<table:covered-table-cell/>", cell("7"), cell("15%")),
        row(blank, attributes='table:number-rows-repeated="1048000"'),
    ]  # fmt: skip
    table = f'<table:table table:name="Fares">{"".join(rows)}</table:table>'
    document = opendocument(tmp_path / "a.ods", "spreadsheet", table)
    assert lines(document)[3:] == ["| Basic | 9 | 9 |", "| Basic | 7 | 15% |"]
    assert place(document, "15%") == 'sheet "Fares", row 8'
    assert list(document.left_out) == ["hidden rows or columns"]


def test_an_opendocument_presentation_is_cited_by_slide(tmp_path):
    def frame(words, attributes=""):
        return f"<draw:frame {attributes}><draw:text-box><text:p>{words}</text:p></draw:text-box></draw:frame>"

    title = frame("Steps", 'presentation:class="title"')
    pages = f'<draw:page draw:style-name="no">{frame("Skipped")}</draw:page>'
    pages += f"<draw:page>{frame('Pay')}{title}</draw:page>"
    deck = opendocument(tmp_path / "a.odp", "presentation", pages)
    assert (lines(deck), place(deck, "Pay")) == (["# Slide 2: Steps", "Pay"], "slide 2")
