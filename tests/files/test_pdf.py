import pytest

from benchmarks.sample_files import save_drawn_pdf, save_pdf
from pickcite.files.documents.formats import read_document
from tests.files.samples import lines, place


def at(x, y, words, settings="", size=10):
    return f"q {settings} BT /F {size} Tf {x} {y} Td ({words}) Tj ET Q "


def test_a_pdf_knows_its_pages_and_names_those_without_text(tmp_path):
    pages = ["The county will not\npay for the break-\nwater", "this year.", "", "Dogs go free."]
    pdf = read_document(save_pdf(tmp_path / "a.pdf", pages, Author="Harbour Office"))
    assert place(pdf, "will not\npay for the break-\nwater\nthis year.") == "pp. 1-2"
    assert place(pdf, "Dogs go free.\n") == "p. 4"
    assert pdf.metadata == {"author": "Harbour Office"}
    assert pdf.omissions.endswith("pages without text, which need OCR if they are scans (p. 3)")


def test_a_filled_form_has_each_value_beside_its_label(tmp_path):
    def box(x, state):
        return f"/FT /Btn /V /{state} /AS /{state} /AP << /N << /On 6 0 R >> >> /Rect [{x} 658 {x + 10} 668]"

    page = at(50, 700, "Town:") + at(250, 700, "Rent:") + at(50, 660, "Pets")
    page += at(113, 660, "Yes") + at(163, 660, "No") + at(50, 620, "Remarks") + at(50, 560, "End")
    fields = [
        "/FT /Tx /V (950) /Rect [280 696 380 712]",
        "/FT /Tx /V (Oslo) /Rect [85 696 200 712]",
        "/FT /Tx /V (Secret) /F 2 /Rect [400 696 450 712]",
        box(100, "Off"),
        box(150, "On"),
        "/FT /Tx /V (Top floor) /Rect [50 596 300 616]",
    ]
    assert lines(read_document(save_drawn_pdf(tmp_path / "a.pdf", [page], fields))) == [
        *("Town: Oslo Rent: 950", "Pets ☐ Yes ☒ No", "Remarks Top floor", "End")
    ]


@pytest.mark.parametrize(
    "unseen", [at(50, 600, "Secret", "1 g"), at(50, 600, "Secret", "3 Tr"), at(900, 600, "Secret")]
)
def test_text_that_cannot_be_seen_is_left_out(tmp_path, unseen):
    page = "40 690 100 30 re f " + at(50, 700, "White on black", "1 g") + unseen
    pdf = read_document(save_drawn_pdf(tmp_path / "a.pdf", [page]))
    assert (lines(pdf), pdf.left_out) == (["White on black"], {"hidden text": ["p. 1"]})


def test_a_raised_digit_is_no_part_of_the_number_before_it(tmp_path):
    page = "BT /F 10 Tf 50 700 Td (In 2019: 10) Tj /F 7 Tf 4 Ts (3) Tj /F 10 Tf 0 Ts ( kg) Tj ET"
    pdf = read_document(save_drawn_pdf(tmp_path / "a.pdf", [page]))
    assert pdf.text.split() == ["In", "2019:", "10^3^", "kg"]
