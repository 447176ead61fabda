from pickcite.chat.conversation import Call, Conversation, Turn
from pickcite.citations import CitationOptions, Source
from pickcite.tools.history import for_template
from tests.fakes import FakeEngine

A, B, C = (Source(text) for text in "ABC")


def test_sources_keep_their_numbers_across_turns():
    first = Conversation([Turn("user", "One?")], [A, B], False)
    history = [
        Turn("user", "One?"),
        Turn("assistant", "B [2].", source_numbers=first.numbering.numbers),
    ]
    second = Conversation([*history, Turn("user", "Two?")], [C, B], False)
    assert second.sources == {3: C, 2: B}


def test_a_sources_own_footnotes_do_not_look_like_markers_to_the_model():
    [message] = Conversation([Turn("user", "?")], [Source("Late. [2] See a[2].")], False).messages
    assert "[1] Late. (2) See a[2]." in message["content"]


def test_a_search_that_found_nothing_binds_only_its_own_turn():
    searched = [Turn("user", "?"), Turn("tool", sources=[], call_id="1")]
    assert Conversation(searched, None, False).cites
    assert not Conversation([*searched, Turn("user", "Thanks")], None, False).cites


def test_tool_calls_become_text_for_a_template_that_would_drop_them():
    turns = [
        Turn("user", "?"),
        Turn("assistant", calls=[Call("1", "stock", {"of": "é"})]),
        Turn("tool", "7", call_id="1"),
    ]
    messages = for_template(FakeEngine(), Conversation(turns, None, False).messages)
    assert [m["content"] for m in messages] == [
        "?",
        'Calling stock with {"of": "é"}',
        "Result of stock:\n7",
    ]


def last_message(turns, documents=None):
    conversation = Conversation(turns, documents, False)
    options = CitationOptions(instructions="Be brief.")
    return conversation.requesting(conversation.messages, options)[-1]["content"]


def test_the_question_is_asked_again_after_a_tools_result_only():
    asked = [Turn("user", "Bikes?", sources=[A])]
    assert last_message(asked) == "Sources:\n\n[1] A\n\nQuestion: Bikes?\n\nBe brief."
    searched = [*asked, Turn("tool", sources=[B], call_id="1")]
    assert last_message(searched) == "Sources:\n\n[2] B\n\nQuestion: Bikes?\n\nBe brief."


def test_a_follow_up_comes_after_the_request():
    turns = [Turn("user", "Bikes?", sources=[A]), Turn("assistant", "Yes."), Turn("user", "Dogs? ")]
    assert last_message(turns) == "Be brief.\n\nQuestion: Dogs?"
    assert last_message(turns, [B]) == "Sources:\n\n[2] B\n\nBe brief.\n\nQuestion: Dogs?"
