import pytest

from pickcite import InputError
from tests.files.samples import archive, lines, place, relations, xml


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(content, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{content if '<' in content else run(content)}</w:p>"


def item(text, depth=0, key=1):
    return paragraph(text, f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{key}"/></w:numPr>')


def style(name):
    return f'<w:pStyle w:val="{name}"/>'


def kind(key, *levels):
    own = (
        f'<w:lvl w:ilvl="{at}"><w:start w:val="1"/><w:numFmt w:val="{name}"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for at, (name, text) in enumerate(levels)
    )
    return (
        f'<w:abstractNum w:abstractNumId="{key}">{"".join(own)}</w:abstractNum>'
        f'<w:num w:numId="{key}"><w:abstractNumId w:val="{key}"/></w:num>'
    )


def field(instruction, result="", form=""):
    def sign(which, inside=""):
        return f'<w:r><w:fldChar w:fldCharType="{which}">{inside}</w:fldChar></w:r>'

    start = sign("begin", f"<w:ffData>{form}</w:ffData>") + instruction
    return start + (sign("separate") + run(result)) * bool(result) + sign("end")


def cell(text, properties=""):
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{paragraph(text)}</w:tc>"


NUMBERING = (
    kind(1, ("decimal", "%1."), ("decimal", "%1.%2"), ("lowerLetter", "%3)"), ("lowerRoman", "%4)"))
    + kind(2, ("upperRoman", "Article %1"))
    + kind(3, ("chineseCounting", "第%1条"))
    + '<w:num w:numId="4"><w:abstractNumId w:val="1"/></w:num>'
    + '<w:num w:numId="5"><w:abstractNumId w:val="1"/>'
    '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride></w:num>'
)
STYLES = (
    '<w:style w:styleId="H"><w:name w:val="heading 1"/>'
    '<w:pPr><w:numPr><w:numId w:val="2"/></w:numPr></w:pPr></w:style>'
    '<w:style w:styleId="Secret"><w:rPr><w:vanish/></w:rPr></w:style>'
    '<w:style w:styleId="Draft"><w:basedOn w:val="Secret"/></w:style>'
)


@pytest.fixture
def word(tmp_path):
    def word(*body):
        parts = {
            "numbering": xml("w:numbering", NUMBERING),
            "styles": xml("w:styles", STYLES),
            "header": xml("w:hdr", paragraph("Draft of May")),
            "footnotes": xml(
                "w:footnotes", f'<w:footnote w:id="7">{paragraph("Without tax.")}</w:footnote>'
            ),
        }
        return archive(
            tmp_path / "a.docx",
            {f"word/{name}.xml": content for name, content in parts.items()}
            | {
                "word/document.xml": xml("w:document", f"<w:body>{''.join(body)}</w:body>"),
                "word/_rels/document.xml.rels": relations(*((x, f"{x}.xml") for x in parts)),
            },
        )

    return word


def test_clauses_have_the_numbers_that_word_shows_and_are_cited_by_them(word):
    document = word(
        paragraph("Fees", style("H")),
        item("Rent is due monthly."),
        paragraph("It is paid in advance."),
        *(item(text, depth) for text, depth in (("Late", 0), ("If", 1), ("A", 2), ("B", 3))),
        item("Interest runs.", 3),
        paragraph("Notice", style("H")),
        item("Goes on", key=4),
        item("Restarts", key=5),
        item("总则", key=3),
    )
    assert lines(document) == [
        *("# Article I Fees", "1. Rent is due monthly.", "It is paid in advance.", "2. Late"),
        *("2.1 If", "a) A", "i) B", "ii) Interest runs.", "# Article II Notice"),
        *("3. Goes on", "1. Restarts", "第一条 总则"),
    ]
    assert place(document, "Interest") == '"Article I Fees", clause 2.1 a) ii)'
    assert place(document, "It is paid") == '"Article I Fees", after clause 1'


def box(state):
    return field("", form=f'<w:checkBox><w:default w:val="0"/>{state}</w:checkBox>')


HALF = "<m:f><m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den></m:f>"
RAISED = '<w:vertAlign w:val="superscript"/>'
LIST = '<w:ddList><w:result w:val="1"/><w:listEntry w:val="A"/><w:listEntry w:val="B"/></w:ddList>'
BOXED = f"<w:txbxContent>{paragraph('Boxed')}</w:txbxContent>"


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        (run("See clause ") + f"<w:fldSimple>{run('4.2')}</w:fldSimple>", "See clause 4.2"),
        (field("<w:r><w:instrText>IF</w:instrText></w:r>" + field("", "7"), "Dear"), "Dear"),
        (box("") + run(" Yes ") + box("<w:checked/>") + run(" No"), "☐ Yes ☒ No"),
        (run("Plan ") + field("", form=LIST), "Plan B"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>' + run(" Paid"), "☑ Paid"),
        (run("5 ") + run("m", '<w:rFonts w:ascii="Symbol"/>') + run("g"), "5 μg"),
        (run("2") + f"<m:oMath>{HALF}</m:oMath>" + run("cups"), "2 1/2 cups"),
        (
            f"<w:r><w:ruby><w:rt>{run('かん')}</w:rt><w:rubyBase>{run('漢')}</w:rubyBase></w:ruby></w:r>",
            "漢(かん)",
        ),
        (run("Room 10") + "<w:r><w:br/></w:r>" + run("20 seats"), "Room 10\n20 seats"),
        (run("4") + "<w:r><w:noBreakHyphen/></w:r>" + run("5 days"), "4-5 days"),
        (run("10") + run("1", RAISED) + run("2", RAISED) + run(" on the 1") + run("st", RAISED), "10^12^ on the 1st"),
        (run("90", "<w:strike/>") + run("75 euros"), "~~90~~75 euros"),
        (f"<w:ins>{run('30')}</w:ins><w:del><w:r><w:delText>60</w:delText></w:r></w:del>", "30"),
        (run("9 euros") + '<w:r><w:footnoteReference w:id="7"/></w:r>', "9 euros[^1]\n\n[^1]: Without tax."),
        (
            f"{run('A ')}<w:r><mc:AlternateContent><mc:Choice><w:drawing>{BOXED}</w:drawing></mc:Choice>"
            f"<mc:Fallback><w:pict>{BOXED}</w:pict></mc:Fallback></mc:AlternateContent></w:r>{run('line')}",
            "A line\n\nBoxed",
        ),
        (run("# 1 seller"), "\\# 1 seller"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)  # fmt: skip
def test_a_paragraph_says_what_word_shows(word, content, shown):
    assert word(paragraph(content)).text == shown


def test_what_is_hidden_or_cannot_be_read_is_left_out_and_named_once(word):
    picture = "<w:r><w:drawing><a:pic/></w:drawing></w:r>"
    document = word(
        paragraph("Fees", style("H")),
        paragraph(run("Seen.") + run("Direct.", "<w:vanish/>") + picture * 2),
        paragraph(run("By style.") + run("Shown again.", '<w:vanish w:val="0"/>'), style("Draft")),
        paragraph(run("White.", '<w:color w:val="FFFFFF"/>')),
        paragraph(run("On blue.", '<w:color w:val="FFFFFF"/><w:shd w:fill="0000FF"/>')),
    )
    assert lines(document)[1:] == ["Seen.", "Shown again.", "On blue."]
    assert document.omissions.endswith(
        'a.docx: left out: hidden text ("Article I Fees"), images ("Article I Fees")'
    )


def test_a_merged_cell_stands_in_each_of_its_rows_and_columns(word):
    rows = [
        cell("Plan") + cell("Region") + cell("Price"),
        cell("Basic", '<w:vMerge w:val="restart"/>') + cell("EU") + cell("10"),
        cell("", "<w:vMerge/>") + cell("US") + cell("12"),
        cell("Trial") + cell("none", '<w:gridSpan w:val="2"/>'),
        '<w:trPr><w:gridBefore w:val="1"/></w:trPr>' + cell("A|B") + cell("9"),
    ]
    wrapped = (f"<w:sdt><w:sdtContent><w:tr>{row}</w:tr></w:sdtContent></w:sdt>" for row in rows)
    assert lines(word(f"<w:tbl>{''.join(wrapped)}</w:tbl>"))[2:] == [
        *("| Basic | EU | 10 |", "| Basic | US | 12 |"),
        *("| Trial | none | none |", "|  | A\\|B | 9 |"),
    ]


def test_a_page_header_is_read_once(word):
    section = '<w:sectPr><w:headerReference w:type="default" r:id="header.xml"/></w:sectPr>'
    document = word(paragraph("The ferry leaves at nine, except on Sundays.", section), section)
    assert lines(document) == ["Draft of May", "The ferry leaves at nine, except on Sundays."]
    assert place(document, "May") == "page header"
    assert place(document, "Sundays") == 'paragraph "The ferry leaves at nine,…"'


def test_a_table_of_endless_cells_is_refused(word):
    wide = cell("x", '<w:gridSpan w:val="999999999"/>')
    with pytest.raises(InputError, match="over the limit of 4,000,000 cells"):
        word(f"<w:tbl><w:tr>{wide}</w:tr></w:tbl>")
