"""What the user wants now: the current subject of a conversation, and labels that are refused."""

import pytest

from pickcite import Classifier, MultiLabelClassifier
from tests.fakes import FakeEngine

ROUTES = {
    "cancel": "Cancel a membership",
    "invoice": "Invoices and receipts",
    "password": "Reset a password",
}
EXAMPLES = {
    "Please cancel my membership": "cancel",
    "Cancel it today": "cancel",
    "End my membership": "cancel",
    "Send me the invoice": "invoice",
    "I need a receipt": "invoice",
    "The invoice is wrong": "invoice",
    "I forgot my password": "password",
    "Reset my password": "password",
    "My password has expired": "password",
}
INVOICE = ["Could you send me a copy of my invoice?", "Here is the invoice, with a receipt for it."]


def chat(*texts):
    return [
        {"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)
    ]


def without_a_model(**options):
    classifier = Classifier(model="never/loaded", labels=ROUTES, **options)
    return classifier.fit(EXAMPLES, EXAMPLES.values(), max_reads=0)


def test_without_a_model_a_new_subject_counts_and_a_short_reply_keeps_the_old():
    classifier = without_a_model()
    assert classifier.classify(chat(*INVOICE, "Also, I forgot my password.")).label == "password"
    march = chat("I forgot my password", "It is reset.", INVOICE[0], "For which month?", "March")
    found = classifier.explain([{"role": "system", "content": "Cancel with care."}, *march])
    assert found.result.label == "invoice"
    assert found.text == f"user: {INVOICE[0]}\nassistant: For which month?\nuser: March"


def test_a_conversation_can_be_judged_whole_also_after_loading(tmp_path):
    without_a_model(whole_conversation=True).save(tmp_path / "a.json")
    loaded = Classifier.load(tmp_path / "a.json", model="never/loaded")
    assert loaded.classify(chat(*INVOICE, "Also, I forgot my PIN.")).label == "invoice"


def test_an_example_that_is_a_conversation_is_learnt_by_its_current_subject():
    classifier = without_a_model().update(
        [chat(*INVOICE, "Now cancel my whole membership")], ["cancel"]
    )
    assert classifier.examples[-1] == ("Now cancel my whole membership", "cancel")


def attentive(prompt, reply):
    """Goes by a label's word, until it is asked whether that is turned down."""
    asked = prompt.rpartition("<|start|>user\n")[2].lower()
    if asked.startswith("list:"):
        are_topics = not any(word in asked for word in ("good", "formal", "angry"))
        return 1000.0 if reply.endswith("o") == are_topics else 1.0
    if asked.startswith("assistant:"):
        return 1000.0 if reply == ("D" if "later" in asked or "fine" in asked else "A") else 1.0
    if asked.startswith("message:"):
        message, _, topic = asked.partition("\ntopic: ")
        word = topic.partition("<")[0].split()[0].removesuffix("s")
        refused = any(f"{no} {word}" in message for no in ("not", "not rent me a", "n't want a"))
        said = "U" if refused else "N" if word in message else "A"
        return 1000.0 if reply == said else 1.0
    if "label: " in asked:
        applies = asked.partition("label: ")[2].split()[0] in asked.partition("\n")[0]
        return 9.0 if reply.endswith("y") == applies else 1.0
    text = asked.rpartition('input: "')[2]
    first = min(
        (*ROUTES, "angry"), key=lambda name: (text + name).index(name) * (name in text) or 999
    )
    return 50.0 if first in text and first.startswith(reply.partition(': "')[2] or "?") else 1.0


OFFER = "Shall I cancel a membership too?"


@pytest.mark.parametrize(
    ("asked", "reply", "judged"),
    [
        ("For which month?", "March", INVOICE[0]),
        (OFFER, "yes", f"assistant: {OFFER}\nuser: yes"),
        (OFFER, "no", INVOICE[0]),
        (OFFER, "later", INVOICE[0]),
    ],
)
def test_a_reply_counts_only_where_it_takes_up_a_subject(asked, reply, judged):
    classifier = Classifier(engine=FakeEngine(attentive), labels=ROUTES)
    assert classifier.explain(chat("Reset it", "Done.", INVOICE[0], asked, reply)).text == judged


def test_a_reply_always_counts_for_its_tone_and_so_does_a_tools_result():
    mood = Classifier(engine=FakeEngine(attentive), labels=["angry", "calm"])
    assert mood.explain(chat(INVOICE[0], "Which one?", "Idiot")).text.endswith("user: Idiot")
    turns = [*chat(INVOICE[0], "Which one?", "March"), {"role": "tool", "content": "Locked"}]
    found = Classifier(engine=FakeEngine(attentive), labels=ROUTES).explain(turns)
    assert found.text.endswith("tool: Locked")


@pytest.mark.parametrize("none_of_these", [True, False])
def test_a_label_that_is_ruled_out_gives_way_to_the_one_that_is_wanted(none_of_these):
    classifier = Classifier(
        engine=FakeEngine(attentive), labels=ROUTES, none_of_these=none_of_these
    )
    assert classifier.classify("Please cancel, I have no invoice").label == "cancel"
    found = classifier.explain("Do not cancel, I forgot my password")
    assert (found.result.label, found.result.candidates) == ("password", ["password"])
    assert "ruled out: cancel" in str(found)


def test_where_nothing_else_is_wanted_no_label_fits():
    gated = Classifier(engine=FakeEngine(attentive), labels=ROUTES, none_of_these=True)
    assert gated.classify("Do not cancel anything").reason == "no_match"
    bound = Classifier(engine=FakeEngine(attentive), labels=ROUTES).classify("Do not cancel it")
    assert bound.label != "cancel"
    assert bound.confidence < 0.1


def test_a_label_that_describes_a_message_is_never_ruled_out():
    classifier = Classifier(engine=FakeEngine(attentive), labels=["angry", "calm"])
    assert classifier.classify("I am not angry, I am furious").label == "angry"


def test_of_several_labels_one_that_is_ruled_out_does_not_apply():
    classifier = MultiLabelClassifier(engine=FakeEngine(attentive), labels=ROUTES)
    assert classifier.classify("Do not cancel and send the invoice now").labels == ["invoice"]


def test_a_message_with_no_negation_costs_no_further_read():
    engine = FakeEngine(attentive)
    classifier = Classifier(engine=engine, labels=ROUTES)
    classifier.classify("Send the invoice")
    engine.read_prompts.clear()
    classifier.classify(chat("Please cancel it"))
    assert len(engine.read_prompts) == 1


@pytest.mark.parametrize("fitted", [False, True])
def test_a_real_router_follows_what_the_user_wants_now(small_engine, minilm, fitted):
    router = Classifier(engine=small_engine, labels=ROUTES, embeddings=minilm, none_of_these=True)
    if fitted:
        router.fit(EXAMPLES, EXAMPLES.values(), progress=False)
    inputs = [
        chat(*INVOICE, "Also, I forgot my password."),
        chat(*INVOICE, "Now end my membership."),
        chat(INVOICE[0], "For which month?", "March"),
        "Do not cancel, I only need a receipt.",
        "I can't remember my password.",
    ]
    labels = [result.label for result in router.classify_all(inputs)]
    assert labels == ["password", "cancel", "invoice", "invoice", "password"]


@pytest.mark.parametrize(("length", "is_new"), [(200, False), (400, True)])
def test_a_long_message_is_a_request_whatever_it_says(length, is_new):
    found = without_a_model().explain(chat(INVOICE[0], "For which month?", "M" * length))
    assert (INVOICE[0] not in found.text) == is_new


def test_a_reply_is_read_after_the_end_of_what_it_replies_to():
    engine, asked = FakeEngine(attentive), f"Hello. {'So. ' * 40}Mind. {'So. ' * 20}{OFFER}"
    Classifier(engine=engine, labels=ROUTES).classify(chat(INVOICE[0], asked, "yes"))
    shown = next(one for one in engine.read_prompts if 'User: "yes"' in one and OFFER in one)
    assert ("Mind." in shown, "Hello. So" in shown) == (True, False)


@pytest.mark.parametrize(("others", "is_found"), [(5, True), (9, False)])
def test_the_wanted_label_is_sought_among_the_eight_likeliest(others, is_found):
    labels = ["cancel", *(f"{letter}_form" for letter in "abdefghij"[:others]), "password"]
    classifier = Classifier(engine=FakeEngine(attentive), labels=labels)
    assert (
        classifier.classify("Do not cancel, I lost my password").label == "password"
    ) == is_found


@pytest.mark.parametrize(("padding", "label"), [(700, "password"), (1200, "cancel")])
def test_a_negation_counts_in_a_message_and_not_in_a_document(padding, label):
    text = f"Do not cancel, I forgot my password. {'z' * padding}"
    assert Classifier(engine=FakeEngine(attentive), labels=ROUTES).classify(text).label == label


def test_eight_labels_are_enough_to_tell_whether_they_are_subjects():
    engine, labels = FakeEngine(attentive), ["cancel", *(f"t{n}" for n in range(1, 10))]
    Classifier(engine=engine, labels=labels).classify("Do not cancel")
    assert any("List: cancel, t1, t2, t3, t4, t5, t6, t7<" in one for one in engine.read_prompts)
