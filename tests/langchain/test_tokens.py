import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, trim_messages
from langchain_core.prompts import ChatPromptTemplate, PromptTemplate

from langchain_pickcite import ChatPickcite, LengthRouter, NoRouteError, TokenProducer
from pickcite import ContextOverflowError, UnsupportedError
from tests.conversations import IMAGE
from tests.fakes import FakeEngine
from tests.models import TINY, user

PRODUCER = TokenProducer(engine=FakeEngine())


async def test_it_runs_after_a_prompt_template_and_with_bound_arguments():
    expected = FakeEngine().render(user("Name a fruit"))
    chain = ChatPromptTemplate([("user", "Name a {thing}")]) | PRODUCER
    assert chain.invoke({"thing": "fruit"}) == await chain.ainvoke({"thing": "fruit"}) == expected
    assert (PRODUCER | PRODUCER).batch([user("Name a fruit")]) == [expected]
    assert len((PromptTemplate.from_template("{x}!") | PRODUCER).invoke({"x": "ab"}).token_ids) == 3
    bound = PRODUCER.bind(chat_template_kwargs={"suffix": "abc"})
    for prompt in (bound.invoke(user("Name a fruit")), await bound.ainvoke(user("Name a fruit"))):
        assert len(prompt.token_ids) == len(expected.token_ids) + 3


def test_an_image_keeps_its_place_in_a_message():
    message = HumanMessage([{"type": "text", "text": "x" * 400}, IMAGE])
    [feature] = TokenProducer(backend="estimate").invoke([message]).features
    assert feature.offset > 100


@pytest.mark.parametrize("counter", [PRODUCER, ChatPickcite(engine=FakeEngine(context=200))])
def test_trim_messages_counts_the_rendered_prompt(counter):
    history = [SystemMessage("Be brief."), *[HumanMessage("q" * 40), AIMessage("a" * 40)] * 5]
    kept = trim_messages(history, max_tokens=150, token_counter=counter, include_system=True)
    assert kept == [history[0], *history[-2:]]


@pytest.mark.model
def test_a_chat_model_counts_without_loading_its_weights(engine, monkeypatch):
    monkeypatch.setattr("pickcite.engines.loading.load", None)
    count = ChatPickcite(model=TINY).get_num_tokens_from_messages([HumanMessage("Hi")])
    assert count == len(engine.render(user("Hi")).token_ids)


def test_the_documents_that_fit_are_answered_from_and_one_more_is_not():
    engine, documents = FakeEngine(replies=["It is [1]."], context=700), ["x" * 100] * 10
    producer, llm = TokenProducer(engine=engine), ChatPickcite(engine=engine, abstain_below=0)
    kept = producer.fitting_documents("Why?", documents, 700, max_tokens=1)
    assert llm.invoke("Why?", documents=kept, check_support=False).text == "It is [1]."
    with pytest.raises(ContextOverflowError):
        llm.invoke("Why?", documents=documents[: len(kept) + 1])
    with pytest.raises(UnsupportedError, match="real ids"):
        TokenProducer(backend="estimate").fitting_documents("Why?", documents, 700)


async def test_a_length_router_takes_the_lowest_limit_that_holds_the_prompt():
    routes = {100: str.upper, 3: "short"}
    router = LengthRouter(PRODUCER, routes, default=len)
    assert router.batch(["abc", "abcd", "x" * 101]) == ["short", "ABCD", 101]
    assert await router.ainvoke("abcd") == "ABCD"
    with pytest.raises(NoRouteError, match="101 tokens"):
        LengthRouter(PRODUCER, routes).invoke("x" * 101)
