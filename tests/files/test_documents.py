from pathlib import Path

import pytest

from benchmarks.sample_files import save_pdf
from pickcite import InputError
from pickcite.files.documents import Document, find_files, folders, read_all
from pickcite.files.documents.search import PassageSearch
from pickcite.text.embeddings import Embedder
from tests.files.samples import place


def read(*paths):
    notes = []
    return read_all(find_files(paths, notes.append), "utf-8", notes.append), "\n".join(notes)


def test_a_file_that_cannot_be_read_is_named_and_the_rest_go_on(tmp_path):
    (tmp_path / "sub" / ".git").mkdir(parents=True)
    (tmp_path / "sub" / ".git" / "HEAD").write_text("hidden")
    (tmp_path / "sub" / "good.md").write_bytes(b"\xef\xbb\xbfOne\r\nTwo\r\nThree")
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    save_pdf(tmp_path / "scan.pdf", [""])
    for name in ("cut.pdf", "cut.docx", "latin.txt", "photo.png"):
        (tmp_path / name).write_bytes(b"caf\xe9")
    documents, notes = read(tmp_path, tmp_path / "sub" / "good.md")
    [good] = [document for document in documents if document.text]
    assert (good.text, place(good, "Two\nThree")) == ("One\nTwo\nThree", "lines 2-3")
    for cause in (
        "scan.pdf has no text. A scan needs OCR",
        "cut.pdf cannot be read",
        "cut.docx is not a Word document",
        "latin.txt, line 1: not utf-8 text",
        "loop is a link",
        "1 .png",
    ):
        assert cause in notes


def test_too_much_text_is_refused_before_any_is_read(tmp_path):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(folders.MAX_TEXT + 1)
    with pytest.raises(InputError, match="limit of 50,000,000 bytes of text"):
        find_files([tmp_path], print)


FACTS = {
    "fares": "An adult single costs 7.50 euros.",
    "pets": "Dogs must stay on a lead.",
    "zh": "渡轮每天早上九点出发。",
    "lost_property": "Items are kept for 60 days.",
}
DOCUMENTS = [Document(Path(f"{name}.txt"), text) for name, text in FACTS.items()]


@pytest.mark.parametrize(
    ("query", "name"),
    [("May my DOG come?", "pets"), ("渡轮几点出发", "zh"), ("lost property", "lost_property")],
)
def test_a_passage_is_found_by_its_words_or_its_files_name(query, name):
    assert PassageSearch(DOCUMENTS).best(query, 1)[0].text == FACTS[name]


def test_a_query_with_no_known_word_gets_the_start_of_the_text():
    assert PassageSearch(DOCUMENTS).best("Summarise!", 1)[0].text == FACTS["fares"]


def test_with_embeddings_a_passage_is_found_by_its_meaning_too(minilm):
    search = PassageSearch(DOCUMENTS, Embedder.of(minilm))
    assert search.best("Puppy rules?", 1)[0].text == FACTS["pets"]
    assert search.best("渡轮几点出发", 1)[0].text == FACTS["zh"]
