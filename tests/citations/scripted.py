"""Cited answers from a scripted model."""

from pickcite import concurrency
from pickcite.chat.conversation import Turn
from pickcite.chat.events import collect
from pickcite.chat.responder import ChatRequest, respond
from pickcite.chat.settings import ChatSettings
from pickcite.citations import Source
from pickcite.engines.loading import EngineSource
from tests.fakes import FakeEngine
from tests.samples import FERRY


def answer(written, sources=FERRY, finish="stop", weigh=None, question="When?", **settings):
    """The reply that is shown when the model writes `written`, a string or its pieces."""
    engine = FakeEngine(weigh or agreeable, [written], finish)
    request = ChatRequest(
        [Turn("user", question)], ChatSettings(**settings), [Source(text) for text in sources]
    )
    return collect(list(concurrency.iterate(respond(EngineSource(engine), request))))


def agreeable(prompt, reply):
    return 9 if reply[-1] in "Yy" else 1
