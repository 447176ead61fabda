"""Cited answers from a scripted model."""

import regex

from pickcite import check_answer, concurrency
from pickcite.chat.conversation import Turn
from pickcite.chat.events import collect
from pickcite.chat.responder import ChatRequest, respond
from pickcite.chat.settings import ChatSettings
from pickcite.citations import Source
from pickcite.engines.loading import EngineSource
from pickcite.text.terms import terms
from tests.fakes import FakeEngine
from tests.samples import FERRY


def answer(written, sources=FERRY, finish="stop", weigh=None, question="When?", **settings):
    """The reply that is shown when the model writes `written`, a string or its pieces."""
    engine = FakeEngine(weigh or literal, [written], finish)
    request = ChatRequest(
        [Turn("user", question)], ChatSettings(**settings), [Source(text) for text in sources]
    )
    return collect(list(concurrency.iterate(respond(EngineSource(engine), request))))


def checked(written, sources=FERRY, weigh=None, **settings):
    return check_answer(FakeEngine(weigh or literal), written, sources, **settings)


def believing(word):
    """A model that takes any claim with this word for supported, and is literal otherwise."""
    return says(lambda asked: word in asked.partition("Claim:")[2] or literally(asked))


def agreeable(prompt, reply):
    return 9 if reply[-1] in "YyTAF" else 1


def says(is_yes):
    """Weights for a model that answers each yes/no question as `is_yes(last_turn)` does."""

    def weigh(prompt, reply):
        if "one word, in English" in prompt:
            return 1e-3
        asked = prompt.rpartition("<|start|>user\n")[2].partition("<|end|>")[0]
        return 999 if (reply[-1] in "YTAF") == bool(is_yes(asked)) else 1

    return weigh


def literally(asked):
    """Evidence supports a claim whose words it holds, and contradicts one that differs by "not"."""
    case = regex.match(r"(?s)Evidence: (.*?)\nClaim: (.*)\n\n(.*)", asked)
    if case is None:
        return not regex.search(
            r"(?i)thanks|shorter|welcome|hope|do not say|^Sentence: .(?:#+ \w+.$|.*: ?.$|\|)",
            asked,
        )
    evidence = terms(regex.sub(r"(?m)^Source \d+", "", case[1]))
    claim = terms(case[2]) - {"and", "the", "it", "its", "is", "a"}
    differs = "not" in evidence ^ claim
    if "different fact" in case[3]:
        return differs and claim - {"not", "do"} <= evidence
    return claim <= evidence and not differs


literal = says(literally)
