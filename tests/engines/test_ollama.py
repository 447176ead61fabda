"""A real Ollama, which takes only messages."""

import pytest
from pydantic import BaseModel

import pickcite
from langchain_pickcite import ChatPickcite, read_citations
from pickcite.cli import main

PAGES = ["Dogs must stay on a lead.", "The harbour is old. The ferry leaves at 9.15."]


@pytest.fixture(scope="module")
def ollama(ollama_server):
    with pickcite.connect(ollama_server.url, model="small") as engine:
        yield engine


def test_decisions_are_close_to_the_exact_ones(ollama, small_engine):
    labels = ["weather", "cooking", "football"]
    for text in ("Will it rain tomorrow?", "This soup needs more salt."):
        top, exact = (
            pickcite.Classifier(engine=one, labels=labels).classify(text)
            for one in (ollama, small_engine)
        )
        assert top.label == exact.label
        assert top.probabilities == pytest.approx(exact.probabilities, abs=0.15)


def test_an_answer_is_cited_and_an_invented_claim_is_marked(ollama, entailment, calibrations):
    llm = ChatPickcite(engine=ollama)
    answer = read_citations(llm.invoke("When does the ferry leave?", documents=PAGES))
    assert "9.15 [2]" in answer.text.replace(":", ".")
    assert "The ferry leaves at 9.15." in answer.citations[0].evidence
    checked = pickcite.check_answer(
        ollama, "The ferry leaves at 9.15. Its captain is Greek.", PAGES
    )
    assert checked.answer.text == "The ferry leaves at 9.15 [2]. Its captain is Greek [unverified]."


def test_schemas_and_tools_work(ollama):
    class City(BaseModel):
        name: str

    def weather(city: str):
        """Get the weather in a city."""

    llm = ChatPickcite(engine=ollama)
    assert llm.with_structured_output(City).invoke("The capital of France?").name == "Paris"
    [call] = llm.bind_tools([weather]).invoke("What is the weather in Oslo?").tool_calls
    assert call["args"] == {"city": "Oslo"}


def test_a_prompt_that_is_too_long_is_refused_and_never_cut(ollama):
    # Short enough by our estimate, so that it is the server that finds it too long.
    digits = "1 2 3 4 " * (ollama.context_length // 4)
    with pytest.raises(pickcite.ContextOverflowError, match="answered"):
        ChatPickcite(engine=ollama).invoke(digits)


def test_the_doctor_says_what_works_and_what_does_not(ollama, capsys):
    assert not main(["doctor", "--server", ollama.address])
    shown = capsys.readouterr().out
    assert "Ollama at" in shown
    assert "top 20" in shown
    assert "no    Token ids" in shown
