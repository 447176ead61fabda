"""Words are shown as they are written, and markers follow their checks."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickcite import concurrency
from pickcite.chat import ChatSettings, agenerate_cited
from pickcite.citations import CitedText, Source
from pickcite.citations.answering import CitedStream
from pickcite.citations.checker import Checker
from pickcite.citations.results import joined
from pickcite.engines import Delta
from pickcite.verification import Finding, Span
from tests.citations.test_pieces import BITS
from tests.fakes import FakeEngine

SOURCES = {1: Source("The ferry leaves."), 2: Source("It is late.")}
MORE = ["e.g.", " (1)", "x^2", "{", '{"a": 1}', "[unverified]", "Sources:", "渡轮", "\ufffd", ", "]
MORE += ["The sources do not answer this", "\n```\nab[1]\n", "\n    [1]\n", "'", "_", "7"]


class OnlyTheFerry:
    async def averify(self, claims, sources):
        supported = Finding("supported", 1.0, (Span(1, 0, 9),))
        return [supported if "ferry" in c.text else Finding("not_found", 0.0) for c in claims]


async def shown(chunks, finish="stop", **settings):
    stream = CitedStream(Checker(OnlyTheFerry(), SOURCES, ChatSettings(**settings)), True)
    pieces = []
    for delta in [*map(Delta, chunks), Delta("", (), finish)]:
        if not stream.finish_reason:
            pieces += [piece async for piece in stream.feed(delta)]
    return pieces


@given(
    st.lists(st.sampled_from(BITS + MORE), max_size=30).map("".join),
    st.sampled_from(["stop", "length"]),
    st.sampled_from(["bracket", "paren", "curly", "caret"]),
    st.sampled_from(["required", "auto"]),
)
def test_a_stream_joins_to_the_same_answer_however_it_is_chunked(text, finish, style, policy):
    by_letter, whole = (
        joined(concurrency.run(shown(chunks, finish, marker_style=style, policy=policy)))
        for chunks in (text, [text])
    )
    assert by_letter == whole


async def test_a_mark_follows_the_words_that_it_is_about():
    pieces = await shown(["The", " captain", " is", " Greek", "."])
    assert [one.text for one in pieces] == ["The captain", " is", " Greek", " [unverified]."]
    answer = joined(pieces)
    assert answer.claim(answer.claims[0]) == "The captain is Greek"


async def test_code_streams_line_by_line():
    pieces = await shown(["```sh\n", "ferry up;\n", "ferry down;\n", "ferry on;\n", "```"])
    assert any(one.text == "\nferry down;" for one in pieces)


async def test_what_may_be_dropped_waits_for_its_check():
    pieces = await shown("The captain is Greek. The ferry leaves.", unsupported="drop")
    assert [one.text.strip() for one in pieces] == ["The ferry leaves [1]."]


async def test_writing_does_not_wait_for_checking():
    written = asyncio.Event()

    def reply():
        yield from ["The ferry leaves in the morning, and it comes back in the evening. "] * 2
        yield "The ferry is late."
        written.set()

    class Patient(OnlyTheFerry):
        async def averify(self, claims, sources):
            await asyncio.wait_for(written.wait(), 5)
            return await super().averify(claims, sources)

    class Lazy(list):
        __iter__ = staticmethod(reply)

    engine = FakeEngine(replies=[Lazy()])
    answer = (await agenerate_cited(engine, "?", [*SOURCES.values()], verifier=Patient())).answer
    assert answer.text.endswith("The ferry is late [1].")


async def test_a_failure_of_the_engine_reaches_the_reader_after_what_came_before():
    async def failing():
        yield CitedText("The")
        raise OSError("gone")

    stream = concurrency.ahead(failing())
    assert (await anext(stream)).text == "The"
    with pytest.raises(OSError, match="gone"):
        await anext(stream)
