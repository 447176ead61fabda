"""The grammar, walked without a model over a small vocabulary of awkward tokens."""

import random
from functools import cache

import numpy as np
import pytest
import regex
import xgrammar

from pickcite import UnsupportedError
from pickcite.citations import CitationOptions, Source, grammar, markers, sentences
from tests.citations.scripted import answer

SOURCES = ['The ferry leaves at 9.15. It is "late" [2].', "渡轮九点出发。Dogs need a lead."]
TOKENS = [
    *"[]127 .,:!?\n-\"'`()<aeA。।؟【】“”",
    *[" [1]", " [2]", "[7]", "].", " The", " ferry", " leaves", " Dogs", " lead", " 9.15", "渡轮"],
    *[
        " U.S.",
        " Dr.",
        "  ",
        "\n\n",
        "```",
        "<think>",
        "<|im_end|>",
        ' "late"',
        " etc.",
        ". ",
        "1. ",
    ],
]


@cache
def compiled(policy, vocabulary=tuple(TOKENS), **options):
    numbered = dict(enumerate(map(Source, SOURCES), 1))
    rules = grammar.build(numbered, CitationOptions(policy=policy, **options), "xgrammar")
    info = xgrammar.TokenizerInfo([*vocabulary, ""], stop_token_ids=[len(vocabulary)])
    return xgrammar.GrammarCompiler(info).compile_grammar(rules)


def accepts(text, policy="required"):
    matcher = xgrammar.GrammarMatcher(compiled(policy))
    return matcher.accept_string(text) and matcher.accept_token(len(TOKENS))


def walk(policy, seed, most=40, **options):
    """Random tokens that the grammar allows, and whether they reached its end."""
    generator, matcher = random.Random(seed), xgrammar.GrammarMatcher(compiled(policy, **options))
    mask, written = xgrammar.allocate_token_bitmask(1, len(TOKENS) + 1), []
    while len(written) < most:
        matcher.fill_next_token_bitmask(mask)
        bits = np.unpackbits(mask.numpy().view(np.uint8), count=len(TOKENS) + 1, bitorder="little")
        token = generator.choice(np.flatnonzero(bits).tolist())
        assert matcher.accept_token(token)
        if token == len(TOKENS):
            return written, True
        written.append(TOKENS[token])
    return written, False


@pytest.mark.parametrize(
    "text",
    [
        "Pi is 3.14 in the U.S. too [1].",
        "See https://a.org/b.html?x=1, e.g. by Dr. Who [2].",
        "Dogs [1], bikes [2], and cars [1] may board [2].",
        "Yahoo! uses ASP.NET and `a[7]` [1].",
        "Fares [1]:\n- Adults pay 7 [1]\n- Dogs are free [2].\n\n1. That is all [1][2].",
        "Run this [1]:\n```py\nx = a[7]\n```",
        "渡轮九点出发[2]。票价七元[1]。",
        "フェリーは九時に出ます[2]。",
        "هل غادرت العبارة [1]؟",
        "नाव नौ बजे जाती है [1]।",
    ],
)
def test_ordinary_prose_is_possible(text):
    assert accepts(text)


@pytest.mark.parametrize(
    "text",
    [
        *["It leaves.", "It leaves [7].", "It leaves [0].", "[1].", "It leaves 【9】 [1].", ""],
        *[
            "It leaves. It returns [1].",
            "出发。返回[1]。",
            "जाती है। आती है [1]।",
            "هل غادرت؟ نعم [1].",
        ],
        *["It   leaves [1].", "It [1].\n\n\nIt [1].", "It [1][2][1][2].", "It <think> leaves [1]."],
    ],
)
def test_what_breaks_a_guarantee_is_impossible(text):
    assert not accepts(text)


def test_markers_are_optional_under_auto_but_still_in_scope():
    assert accepts("It leaves. It returns [1].", "auto")
    assert accepts("Try this:\n```py\nif a:\n    b[7]\n```\n\n1. It works [2]. Or not!", "auto")
    assert not accepts("It leaves [7].", "auto")
    assert not accepts("It leaves.\n\n\nIt [1].[1].[1].", "auto")


def assert_guarantees(cited, policy):
    prose = markers.mask_code(cited.text)
    assert [m.span() for m in regex.finditer(r"\[[12]\]", prose)] == [
        (m.start, m.end) for m in cited.markers
    ]
    assert not regex.search(r"[\[\]【】]|<think>|<\|", regex.sub(r"\[[12]\]", "", prose))
    assert {m.source_number for m in cited.markers} == set(cited.cited_sources)
    for citation in cited.citations:
        assert cited.claim(citation).strip()
        assert citation.evidence.strip()
    for quoted in regex.findall(r'(?<!\d)["“”]([^"“”]*)["“”]', prose):
        assert quoted.strip()
        assert any(quoted in citation.evidence for citation in cited.citations)
    if policy == "required":
        for sentence in sentences.split(cited.text):
            assert sentences.is_code_block(sentence) or markers.split(sentence)[1], sentence


@pytest.mark.parametrize("policy", ["required", "quotes_only", "auto"])
def test_random_walks_cut_at_every_token_keep_the_guarantees(policy):
    for seed in range(25):
        written, ended = walk(policy, seed)
        for count in range(len(written) + 1):
            finish = "stop" if ended and count == len(written) else "length"
            options = {
                "policy": policy,
                "finish": finish,
                "check_support": False,
                "abstain_below": 0,
            }
            reply = answer(written[:count], SOURCES, **options)
            if not reply.end.abstained:
                assert_guarantees(reply.answer, policy)
        assert answer(["".join(written)], SOURCES, **options).answer == reply.answer


def test_a_bound_on_sentence_length_forces_a_marker():
    for seed in range(25):
        written, _ = walk("required", seed, most=16, max_sentence_tokens=4)
        assert "[" in "".join(written)


def test_guidance_refuses_a_bound_on_sentence_length_by_name():
    with pytest.raises(UnsupportedError, match=r"guidance.*max_sentence_tokens"):
        grammar.build({1: Source("x")}, CitationOptions(max_sentence_tokens=9), "guidance")
