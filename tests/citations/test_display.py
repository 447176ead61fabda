from pickcite.chat import check_answer
from pickcite.citations import Source
from tests.citations.scripted import agreeable
from tests.fakes import FakeEngine


def cited(text, *sources):
    return check_answer(FakeEngine(agreeable), text, sources).answer


def test_markdown_lists_the_cited_sources_with_title_page_and_url():
    source = Source("It leaves at 9.", title="Times *new*", page="3", url="https://a.example/b c")
    assert cited("It leaves at 9 [2].", Source("Dogs."), source).to_markdown() == (
        "It leaves at 9 [2].\n\n- \\[2\\] Times \\*new\\*, p. 3 <https://a.example/b%20c>"
    )


def test_html_highlights_the_evidence_and_escapes_everything():
    source = Source(
        "<img src=x> Old. It leaves at <b>9</b>. New.", title="<script>", url="javascript:x()"
    )
    html = cited("It <i>leaves</i> at 9 [1].", source).to_html()
    assert "<mark>It leaves at &lt;b&gt;9&lt;/b&gt;.</mark>" in html
    assert "[1]</label>.<span" in html
    assert not any(unsafe in html for unsafe in ("<img", "<script", "<i>", "javascript"))
