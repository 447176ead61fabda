"""Sources that are longer than the context."""

from unittest.mock import AsyncMock

import pytest
import regex
from llama_index.core import Document, SummaryIndex
from llama_index.core.schema import NodeWithScore, TextNode

import pickcite
from langchain_pickcite import ChatPickcite, read_citations
from llama_index_pickcite import CitedChatEngine, CitedQueryEngine, CitedSynthesizer, Pickcite
from pickcite.chat import generate_cited, parts
from pickcite.engines import Delta, Usage
from tests.citations.scripted import literal
from tests.fakes import FakeEngine, byte_vocabulary

FACTS = ["The ferry leaves at 9.15.", "Children travel free.", "Dogs must stay on a lead."]
CITED = "The ferry leaves at 9.15 [1]. Children travel free [1]. Dogs must stay on a lead [2]."


def filler(first, count):
    return " ".join(f"Gulls nest on ledge {n} in spring." for n in range(first, first + count))


def long_texts(count=100):
    return [
        f"{filler(0, count)} {FACTS[0]} {filler(1000, count)} {FACTS[1]}",
        f"{filler(2000, count)} {FACTS[2]} {filler(3000, count)}",
    ]


class Copying(FakeEngine):
    """It repeats those of the facts that it is shown."""

    def __init__(self, context=3000):
        super().__init__(literal, context=context)

    async def _generate(self, prompt, sampling, constraint, scheduling):
        self.prompts.append(text := byte_vocabulary().decode(prompt.token_ids))
        said = " ".join(fact for fact in FACTS if fact in text)
        yield Delta(said, (), "stop", Usage(len(prompt.token_ids), len(said)))


def test_every_sentence_is_read_and_the_citations_are_slices_of_the_users_text():
    llm, texts = ChatPickcite(engine=Copying(), on_overflow="read"), long_texts()
    message = llm.invoke("Summarise this.", documents=texts)
    assert message.text == CITED
    found = read_citations(message).citations
    assert [texts[c.source_number - 1][c.source_start : c.source_end] for c in found] == FACTS
    ledges = (regex.findall(r"ledge (\d+)", "".join(some)) for some in (llm.engine.prompts, texts))
    assert set(next(ledges)) == set(next(ledges))
    assert message.usage_metadata["input_tokens"] > sum(map(len, texts))


def test_the_work_is_linear_also_where_the_notes_do_not_fit():
    def tokens(count):
        llm = ChatPickcite(engine=Copying(1200), on_overflow="read")
        assert llm.invoke("Where do gulls nest?", documents=long_texts(count)).text == CITED
        return sum(map(len, llm.engine.prompts))

    assert tokens(900) < 12 * tokens(90)


def test_a_detail_is_answered_from_few_passages_and_a_summary_from_every_part(monkeypatch):
    def last_prompt(is_detail):
        monkeypatch.setattr(parts, "is_about_the_whole", AsyncMock(return_value=not is_detail))
        llm = ChatPickcite(engine=Copying(), on_overflow="read")
        assert llm.invoke("Which ledge is 1050?", documents=long_texts()).text == CITED
        return llm.engine.prompts[-1]

    short = last_prompt(True)
    assert filler(1048, 5) in short
    assert "ledge 3099" not in short
    assert len({*regex.findall(r"ledge (\d)\d{3}", last_prompt(False))}) == 3


def test_sources_that_fit_are_shown_whole():
    llm = ChatPickcite(engine=Copying(), on_overflow="read")
    assert llm.invoke("When?", documents=FACTS[:1]).text == "The ferry leaves at 9.15 [1]."
    assert len(llm.engine.prompts) == 1


def test_the_overflow_error_names_the_cure_only_where_it_is_one():
    llm = ChatPickcite(engine=Copying())
    with pytest.raises(pickcite.ContextOverflowError, match='on_overflow="read"'):
        llm.invoke("When?", documents=long_texts())
    with pytest.raises(pickcite.ContextOverflowError, match=r"max_model_len\.$"):
        llm.invoke(long_texts()[0])
    with pytest.raises(pickcite.ContextOverflowError, match="too few to read them in parts"):
        llm.invoke(filler(0, 65), documents=long_texts(), on_overflow="read")


@pytest.mark.parametrize("prompt", ["Summarise.", "Use these.\n[1] {}\n[2] {}\nSummarise."])
def test_the_callers_own_prompt_is_read_in_parts(prompt):
    engine, texts = Copying(), long_texts()
    reply = generate_cited(engine, prompt.format(*texts), texts, on_overflow="read")
    assert reply.answer.text == CITED
    assert ("Use these.\n[1] Gulls" in engine.prompts[-1]) == prompt.startswith("Use")


def test_a_response_mode_is_honoured_or_refused():
    index, llm = SummaryIndex([Document(text=t) for t in long_texts()]), Pickcite(engine=Copying())
    response = CitedQueryEngine.from_args(index, llm, response_mode="tree_summarize").query("All")
    assert [citation.evidence for citation in response.citations] == FACTS
    with pytest.raises(pickcite.InputError, match=r"tree_summarize.*got 'accumulate'"):
        CitedQueryEngine.from_args(index, llm, response_mode="accumulate")
    with pytest.raises(pickcite.InputError, match="no response_mode"):
        CitedChatEngine.from_args(index, llm, response_mode="refine")


def test_an_answer_from_sub_questions_cites_the_nodes_and_not_the_sub_answers():
    said = NodeWithScore(node=TextNode(text=f"Sub question: When?\nResponse: {FACTS[0]} [1]"))
    nodes = [NodeWithScore(node=TextNode(text=t, id_=str(n))) for n, t in enumerate(long_texts())]
    response = CitedSynthesizer(Pickcite(engine=Copying())).synthesize("All", [said], nodes * 2)
    assert str(response) == CITED
    assert [citation.node_id for citation in response.citations] == ["0", "0", "1"]
    assert response.source_nodes == [*nodes, said]


def test_a_real_model_finds_a_fact_beyond_its_context(small_engine):
    text = f"{filler(100, 250)} The ferry leaves at 9.15 every morning. {filler(350, 250)}"
    llm = ChatPickcite(engine=small_engine, on_overflow="read", max_tokens=32)
    message = llm.invoke("When does the ferry leave?", documents=[text])
    assert (
        "The ferry leaves at 9.15 every morning." in read_citations(message).citations[0].evidence
    )


def test_a_part_has_its_own_size_however_long_the_context_and_its_notes_are_short():
    class Noting(Copying):
        def _generate(self, prompt, sampling, constraint, scheduling):
            asked.append((len(prompt.token_ids), sampling.max_tokens))
            return super()._generate(prompt, sampling, constraint, scheduling)

    asked, llm = [], ChatPickcite(engine=Noting(14_000), on_overflow="read")
    assert llm.invoke("Summarise this.", documents=long_texts(120)).text == CITED
    longest, notes = max(asked[:-1])
    assert 2500 < longest < 3500
    assert 100 <= notes <= 200
