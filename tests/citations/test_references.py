import datetime

import pytest
import regex
from markdown_it import MarkdownIt

from pickcite import InputError
from pickcite.citations import Citation, CitedText, Source
from pickcite.citations.records import Marker
from pickcite.citations.render.works import work_of

ARTICLE = {
    "Authors": "Zoe van der Berg and Bo Li",
    "date": "2020-03-04",
    "title": "Tides and ferries",
    "journal": "Harbour Review",
    "volume": 3,
    "doi": "https://doi.org/10.1000/x_1",
}
PAGE = {"author": "Silva, Ana", "accessed": "2024-05-06"}
SOURCES = [
    Source("a", title="Fares", url="https://example.org/fares", metadata=PAGE),
    Source("b", page="12", metadata=ARTICLE),
    Source("c", page="14", metadata=ARTICLE),
    Source("d", file="notes.md"),
]


def cited(text, sources=SOURCES):
    markers = [Marker(*m.span(), int(m[1])) for m in regex.finditer(r"\[(\d)\]", text)]
    citations = (
        Citation(m.source_number, sources[m.source_number - 1], m.start - 1, m.start, 0, 1, None)
        for m in markers
    )
    return CitedText(text, tuple(citations), tuple(markers))


ANSWER = cited("Tides matter [2][1]. They vary [3]. Bring a coat [4].")


def test_apa_names_authors_in_the_text_and_lists_each_work_once():
    assert ANSWER.to_markdown("apa").split("\n\n") == [
        "Tides matter (Silva, n.d.; van der Berg & Li, 2020, p. 12). "
        "They vary (van der Berg & Li, 2020, p. 14). Bring a coat (*Notes.md*, n.d.).",
        "Silva, A. (n.d.). *Fares*. Retrieved May 6, 2024, from <https://example.org/fares>",
        "van der Berg, Z., & Li, B. (2020). Tides and ferries. *Harbour Review*, *3*. "
        "<https://doi.org/10.1000/x_1>",
        "*notes.md*. (n.d.).",
    ]


def test_ieee_numbers_works_in_the_order_of_the_text():
    text, first, *_ = ANSWER.to_markdown(style="IEEE").split("\n\n")
    assert text == "Tides matter [1, p. 12], [2]. They vary [1, p. 14]. Bring a coat [3]."
    assert first.startswith("[1] Z. van der Berg and B. Li, “Tides and ferries”, *Harbour Review*")


def test_html_has_the_styles_formatting_and_links():
    page = ANSWER.to_html("nature")
    assert 'Tides matter<span class="marker"><sup>1,2</sup></span>.' in page
    assert "<i>Harbour Review</i> <b>3</b>" in page
    assert '<a href="https://example.org/fares" rel="noreferrer">' in page


def test_two_works_of_one_author_and_year_are_told_apart():
    stated = {"author": "{Port and Harbour Authority}", "year": 2021}
    sources = [Source("a", title=title, metadata=stated) for title in ("Fares", "Dogs")]
    text = cited("A [1]. B [2].", sources).to_markdown("apa")
    assert text.startswith("A (Port and Harbour Authority, 2021b). B (Port and Harbour Authority,")
    assert "(2021a). *Dogs*." in text


def test_metadata_stays_text():
    stated = {"author": "<img src=x>", "title": "[a](javascript:b) <script>\ufdd0", "doi": '"><b'}
    answer = cited("A [1](x).", [Source("a", url="javascript:c", metadata=stated)])
    for page in (answer.to_html("apa"), MarkdownIt().render(answer.to_markdown("ieee"))):
        assert "&lt;script&gt;" in page
        assert not regex.search(r'<img|<script|href="(?!https://doi)|"><b', page)


@pytest.mark.parametrize(
    ("stated", "families", "date"),
    [
        ({"author": "Ana Silva, Bo Li", "year": 2020}, ["Silva", "Li"], [2020]),
        ({"author": "Silva, A., Li, B.", "date": "03/04/2020"}, ["Silva", "Li"], [2020]),
        ({"author": ["Silva, Ana", {"family": "Li"}], "date": "n/a"}, ["Silva", "Li"], None),
        ({"author": " ; , ", "Published": datetime.date(2020, 3, 4)}, [], [2020, 3, 4]),
    ],
)
def test_authors_and_dates_are_read_as_loaders_give_them(stated, families, date):
    work = work_of(Source("a", metadata=stated), "A", None)
    assert [name["family"] for name in work.get("author", ())] == families
    assert work.get("issued") == (date and {"date-parts": [date]})


def test_a_style_that_is_unknown_or_damaged_is_named(tmp_path):
    (tmp_path / "bad.csl").write_text("<style")
    for style, cause in (("apx", "Unknown citation style"), (tmp_path / "bad.csl", "not a CSL")):
        with pytest.raises(InputError, match=cause):
            ANSWER.to_markdown(style)
