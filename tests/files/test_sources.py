import json

import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage

import pickcite
from benchmarks.sample_files import save_pdf
from langchain_pickcite import read_citations, to_documents
from langchain_pickcite.blocks import text_block
from langchain_pickcite.documents import to_sources
from llama_index_pickcite import to_nodes
from llama_index_pickcite.nodes import to_source
from pickcite import Citation, CitedText, InputError
from pickcite.citations import CheckedClaim
from pickcite.citations.sources import from_records, show, to_records
from pickcite.files.documents.formats import read_document
from pickcite.files.documents.search import PassageSearch
from pickcite.verification.corpus import Corpus

HEADINGS = "# Fares\n## Night boats\n| Route | Adult. Full | Child |"


@pytest.fixture
def fares(tmp_path):
    rows = "".join(f"<tr><td>Route {n}<td>{100 + n}<td>{n}. Or less" for n in range(90))
    (tmp_path / "a.html").write_text(
        "<h1>Fares</h1><h2>Night boats</h2><table><tr><th>Route<th>Adult. Full<th>Child"
        f"{rows}</table><h2>Dogs</h2><p>They go free."
    )
    return tmp_path / "a.html"


def judged(source, words):
    corpus = Corpus({1: source})
    return corpus.in_place([next(n for n, x in enumerate(corpus.texts) if words in x)], False)


def test_a_passage_keeps_its_headings_for_the_search_the_model_and_the_verifier(fares):
    [found] = PassageSearch([read_document(fares)]).best("child fare on night boats, 60", 1)
    row = "| Route 60 | 160 | 60. Or less |"
    assert (row in found.text, "Child" in found.text) == (True, False)
    assert show({1: found}).startswith(f"[1] a.html\n{HEADINGS}\n| Route ")
    assert judged(found, "160") == f"Source 1, a.html:\n{HEADINGS}\n{row}"
    assert judged(pickcite.read_sources(fares)[0], "160") == judged(found, "160")


def test_headings_from_before_a_passage_end_at_its_own_next_heading():
    source = pickcite.Source("| Route 1 | 9 | 4 |\n\n## Dogs\n\nThey go free.", headings=HEADINGS)
    assert judged(source, "free") == "Source 1:\n# Fares\n## Dogs\nThey go free."


def test_the_passages_of_a_text_file_know_its_lines(tmp_path):
    (tmp_path / "a.txt").write_text("".join(f"This is line {n}.\n" for n in range(1, 200)))
    [found] = (x for x in pickcite.read_sources(tmp_path, passages=True) if "line 150." in x.text)
    start = found.text.index("line 150.")
    assert found.place(start, start + 20) == "lines 150-151"


def test_what_is_left_out_is_warned_of_and_a_named_file_must_be_readable(tmp_path):
    (tmp_path / "a.html").write_text("<h1>Map</h1><img><img>")
    (tmp_path / "b.docx").write_text("no zip")
    with pytest.warns(UserWarning, match="left out|skipped") as caught:
        assert [source.text for source in pickcite.read_sources(str(tmp_path))] == ["# Map"]
    assert [str(one.message).replace(str(tmp_path), "") for one in caught] == [
        '/a.html: left out: images ("Map")',
        "skipped: /b.docx is not a Word document, or is damaged or protected by a password.",
    ]
    with pytest.raises(InputError, match="not a Word document"):
        pickcite.read_sources([tmp_path / "b.docx"])


@pytest.mark.parametrize(
    "there_and_back",
    [
        lambda sources: to_sources(to_documents(sources)),
        lambda sources: [*map(to_source, to_nodes(sources))],
        lambda sources: from_records(json.loads(json.dumps(to_records(dict(enumerate(sources)))))).values(),
    ],
    ids=["langchain", "llama_index", "stored"],
)  # fmt: skip
def test_a_passage_comes_back_whole_from_a_store(fares, there_and_back):
    sources = pickcite.read_sources(fares, passages=True)
    for before, after in zip(sources, there_and_back(sources), strict=True):
        assert show({1: after}).replace("| --- | --- | --- |\n", "").split() == (
            show({1: before}).replace("| --- | --- | --- |\n", "").split()
        )
    assert judged(after, "189") == judged(before, "189")
    assert after.place(len(after.text) - 5) == '"Dogs"'


def test_a_document_that_is_split_again_has_the_place_of_the_whole(tmp_path):
    sources = pickcite.read_sources(save_pdf(tmp_path / "a.pdf", ["One.", "Two."]))
    [whole] = to_documents(sources)
    parts = to_sources([Document(text, metadata=whole.metadata) for text in ("One.", "Two.")])
    assert [(one.text, one.place()) for one in parts] == [("One.", "pp. 1-2"), ("Two.", "pp. 1-2")]


def test_an_answer_names_the_page_of_its_evidence_also_once_it_is_stored(tmp_path):
    [source] = pickcite.read_sources(save_pdf(tmp_path / "a.pdf", ["Cats pay.", "Dogs go free."]))
    citation = Citation(1, source, 0, 5, 10, 23, 0.9)
    answer = CitedText("Free.", (citation,), claims=(CheckedClaim(0, 5, "supported", 0.9),))
    assert answer.to_markdown().endswith("a.pdf, p. 2")
    assert "<li>[1] a.pdf, p. 2</li>" in answer.to_html()
    stored = read_citations(AIMessage(json.loads(json.dumps([text_block(answer)]))))
    assert [(one.evidence, one.place) for one in stored.citations] == [("Dogs go free.", "p. 2")]


def test_a_real_model_checks_a_claim_against_a_row_far_below_its_header(small_engine, tmp_path):
    rows = "".join(f"<tr><td>Pier {n}<td>{n} euros" for n in range(150))
    page = f"<h1>Tickets</h1><table><tr><th>Port<th>Fare{rows}<tr><td>Bergen<td>412 euros</table>"
    (tmp_path / "a.html").write_text(page)
    sources = pickcite.read_sources(tmp_path, passages=True)
    said = "The fare to Bergen is 412 euros. The fare to Bergen is 977 euros."
    true, false = pickcite.check_answer(small_engine, said, sources).answer.claims
    assert [(x.text, x.place) for x in true.evidence] == [("| Bergen | 412 euros |", '"Tickets"')]
    assert (true.verdict, false.verdict != "supported") == ("supported", True)
