import pytest
from markdown_it import MarkdownIt

from pickcite.citations import Source
from tests.citations.scripted import checked
from tests.samples import FERRY


def cited(text, *sources):
    return checked(text, sources).answer


def test_markdown_lists_the_cited_sources_with_title_page_and_url():
    source = Source("It leaves at 9.", title="Times *new*", page="3", url="https://a.example/b c")
    assert cited("It leaves at 9 [2].", Source("Dogs."), source).to_markdown() == (
        "It leaves at 9 [2].\n\n- \\[2\\] Times \\*new\\*, p. 3 <https://a.example/b%20c>"
    )


def test_markdown_keeps_links_and_code_but_opens_no_tag_and_loads_no_image():
    text = "See [it](https://a.org), `<b>`, <b> and ![x](https://b.org/x.png) [1]."
    assert cited(text, "See.").to_markdown().splitlines()[0] == (
        "See [it](https://a.org), `<b>`, \\<b> and !\\[x](https://b.org/x.png) [unverified]."
    )


def test_html_highlights_the_evidence_and_escapes_everything():
    source = Source(
        "<img src=x> Old. It leaves at <b>9</b>. New.", title="<script>", url="javascript:x()"
    )
    text = "It <i>leaves</i> at 9 [1]. ![a](https://b.org/c.png) [d](javascript:y()) [1]."
    html = cited(text, source).to_html()
    assert "<mark>It leaves at &lt;b&gt;9&lt;/b&gt;.</mark>" in html
    assert not any(unsafe in html for unsafe in ("<img", "<script", "<i>", '="javascript'))


def test_html_renders_the_markdown_and_gives_each_verdict_in_words():
    text = "# Fare\n\n| Who | Fare |\n|-|-|\n| Dogs | free |\n\n- Cats fly.\n  ```\n  pay\n  ```"
    body = cited(text, "Who: dogs. Fare: free.").to_html().partition("</style>")[2]
    assert "<h1>Fare</h1>" in body
    assert '<td>free <span class="marker">[1]</span><label class="verdict supported"' in body
    assert "<pre><code><u>pay</u>\n</code></pre>" in body
    assert body.count("? not found</label>") == 2
    assert "✓ 1 supported" in body


@pytest.mark.parametrize("style", [None, "apa", "ieee"])
def test_every_form_shows_the_mark_and_lists_no_source_for_it(style):
    sources = [Source(FERRY[1], title="Fares"), Source(FERRY[3], title="Times")]
    answer = cited("Children travel free. The ferry leaves at 11.30 [2].", *sources)
    markdown, html = answer.to_markdown(style), answer.to_html(style)
    assert "The ferry leaves at 11.30 [unverified]." in markdown
    assert ("Fares" in markdown, "Times" in markdown) == (True, False)
    assert '<u>11.30</u> <span class="unverified">[unverified]</span>' in html
    assert "<mark>The ferry leaves at 9.15 every morning.</mark>" in html


@pytest.mark.parametrize(
    "text",
    [
        "| h | i | j |\n|-|-|-|\n| a | `x | <b>y</b>` |",
        "Try [a](javascript:void(0)).",
        "Children travel free.\n```sh\npay <b>",
    ],
)
def test_markdown_renders_to_no_live_markup(text):
    markdown = cited(f"Children travel free.\n\n{text}", Source(FERRY[1], title="Fares"))
    renderer = MarkdownIt("commonmark").enable("table")
    renderer.validateLink = lambda url: True
    html = renderer.render(markdown.to_markdown())
    assert "<b>" not in html
    assert "href" not in html
    assert "<li>[1] Fares</li>" in html
