"""Decisions, answers, thoughts and calls start where each template's own replies do."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_pickcite import ChatPickcite
from pickcite import InputError
from pickcite.chat import generate_cited
from pickcite.decisions import Question, Reader
from tests.prompts.families import HISTORIES, NO_REPLIES, Scripted, renderer, vocabulary

# From the turn's role to its text: with no thought, and around the thought "Hm.".
LEADS = {
    "channels": (
        "<|channel|>final<|text|>",
        "<|channel|>notes<|text|>Hm.<|pause|><|start|>assistant<|channel|>final<|text|>",
    ),
    "leading space": (": ", None),
    "opens a thought": ("\n<think>\n\n</think>\n\n", "\n<think>\nHm.\n</think>\n\n"),
    "shows an empty thought": ("\n<think></think>", "\n<think>Hm.</think>"),
    "thinks before calls only": ("\n<|muse>thought\n<muse|>", "\n<|muse>thought\nHm.\n<muse|>"),
    "is told to think": ("\n[THINK][/THINK]", "\n[THINK]Hm.[/THINK]"),
}
ALWAYS = ["opens a thought", "shows an empty thought", "is told to think"]
ANSWER = "The ferry leaves at nine [1]."
WEATHER = {
    "name": "weather",
    "description": "Gives the weather.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
}


@pytest.mark.parametrize("family", LEADS)
async def test_a_decision_is_read_where_the_text_starts(family):
    model = Scripted(family, LEADS[family][0] + '{"option": "tea"}')
    question = Question.choice("Which?", {"coffee": None, "tea": None})
    [answer] = await Reader(model, "names_raw").ask("A pot of Assam", [question])
    assert answer.choice == "tea"
    assert answer.confidence > 0.99


@pytest.mark.parametrize("family", sorted(LEADS.keys() - {"leading space"}))
@pytest.mark.parametrize("thinking", [False, True])
def test_a_cited_answer_holds_neither_a_header_nor_a_thought(family, thinking):
    thinks = thinking or family in ALWAYS
    reply = generate_cited(
        Scripted(family, LEADS[family][thinks] + ANSWER),
        "When?",
        ["The ferry leaves at nine."],
        check_support=False,
        chat_template_kwargs={"enable_thinking": thinking},
    )
    assert (reply.answer.text, reply.thought.strip()) == (ANSWER, "Hm." * thinks)


def test_a_reply_loses_its_leading_space():
    assert ChatPickcite(engine=Scripted("leading space", ": Hello.")).invoke("Hi").text == "Hello."


@pytest.mark.parametrize(
    ("family", "lead"),
    [
        ("channels", "<|channel|>notes<|text|><|pause|><|start|>assistant to="),
        ("opens a thought", LEADS["opens a thought"][1] + "<|calls|>"),
        ("shows an empty thought", LEADS["shows an empty thought"][1] + "<|calls|>"),
        ("thinks before calls only", LEADS["thinks before calls only"][0] + "<|calls|>"),
    ],
)
def test_a_call_is_written_where_the_model_would_write_it(family, lead):
    model = Scripted(family, lead + 'weather<|args|>{"city": "Oslo"}')
    [call] = ChatPickcite(engine=model).bind_tools([WEATHER]).invoke("Oslo?").tool_calls
    assert (call["name"], call["args"]) == ("weather", {"city": "Oslo"})


def test_a_model_with_channels_answers_when_it_takes_that_of_an_answer():
    reply = "<|channel|>final<|text|>Hello."
    model = Scripted(
        "channels", reply, "<|channel|>notes<|text|><|pause|><|start|>assistant" + reply
    )
    message = ChatPickcite(engine=model).bind_tools([WEATHER]).invoke("Hi")
    assert (message.text, message.tool_calls) == ("Hello.", [])


def history(roles):
    messages = []
    for number, role in enumerate(roles):
        if role == "tool":
            function = {"name": "look", "arguments": json.dumps({})}
            call = {"id": "call00000", "type": "function", "function": function}
            messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        messages.append({"role": role, "content": f"text {number}."})
    return messages


@pytest.mark.parametrize("family", HISTORIES)
@given(roles=st.lists(st.sampled_from(["system", "user", "assistant", "tool"]), max_size=6))
def test_no_history_loses_a_text(family, roles):
    shown = vocabulary().decode(
        renderer(HISTORIES[family]).render(history([*roles, "user"])).token_ids
    )
    assert all(shown.count(f"text {number}.") == 1 for number in range(len(roles) + 1))


def test_a_history_that_the_template_takes_is_not_changed():
    prompt = renderer(HISTORIES["drops later rules"]).render(history(["system", "user", "user"]))
    assert vocabulary().decode(prompt.token_ids).count("<|start|>") == 3


def test_a_text_that_no_shape_would_show_is_an_error():
    with pytest.raises(InputError, match="leave out one of the assistant's messages"):
        renderer(NO_REPLIES).render(history(["user", "assistant", "user"]))
