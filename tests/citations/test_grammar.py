"""The grammar, walked without a model over a small vocabulary of awkward tokens."""

import random
from functools import cache
from itertools import pairwise

import llguidance
import numpy as np
import pytest
import regex
import xgrammar

from pickcite import InputError, UnsupportedError, citation_grammar
from pickcite.citations import pieces
from pickcite.citations.markdown import masked
from tests.citations.scripted import answer

SOURCES = [
    'The ferry leaves at 9.15. It is "late" [2].',
    "渡轮九点出发。Dogs need a lead in [10, 20].",
]
TOKENS = [
    *"[]127 .,:!?\n-\"'`()<aeA。।؟【】“”",
    *[" [1]", " [2]", "[7]", "].", " The", " ferry", " leaves", " Dogs", " lead", " 9.15", "渡轮"],
    *[
        " U.S.",
        " Dr.",
        "  ",
        "\n\n",
        "```",
        "|",
        "|-|",
        "# ",
        "$",
        "**",
        ", 9]",
        ' "late"',
        " etc.",
        ". ",
        "1. ",
    ],
]


@cache
def compiled(policy, vocabulary=tuple(TOKENS), **options):
    rules = citation_grammar(SOURCES, policy=policy, **options)
    info = xgrammar.TokenizerInfo([*vocabulary, ""], stop_token_ids=[len(vocabulary)])
    return xgrammar.GrammarCompiler(info).compile_grammar(rules)


def xgrammar_accepts(text, policy="required"):
    matcher = xgrammar.GrammarMatcher(compiled(policy))
    return matcher.accept_string(text) and matcher.accept_token(len(TOKENS))


class Bytes:
    tokens = (*(bytes([byte]) for byte in range(256)), b"")
    eos_token_id, bos_token_id, special_token_ids = 256, None, (256,)

    def __call__(self, text):
        return list(text if isinstance(text, bytes) else text.encode())


def guidance_matcher(policy):
    rules = citation_grammar(SOURCES, policy=policy, backend="guidance")
    tokenizer = llguidance.LLTokenizer(llguidance.TokenizerWrapper(Bytes()))
    matcher = llguidance.LLMatcher(tokenizer, rules, log_level=0)
    assert not matcher.is_error(), matcher.get_error()
    return matcher


def guidance_accepts(text, policy="required"):
    matcher = guidance_matcher(policy)
    return matcher.consume_tokens(list(text.encode())) and matcher.is_accepting()


def gbnf_accepts(text, policy="required"):
    matcher = xgrammar.GrammarMatcher(compiled(policy, backend="gbnf"))
    return matcher.accept_string(text) and matcher.accept_token(len(TOKENS))


@pytest.fixture(params=[xgrammar_accepts, guidance_accepts, gbnf_accepts])
def accepts(request):
    return request.param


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
        "Set Upload.MaxBytes, run ./configure if x != 3 or p < .05. It is 12 Mio. Euro [1].",
        "[1] mentions items[0], rows[7] and [2019] in [0, 100] or [10, 20] [1, 2].",
        "# Fares\n\n**Adults**\n| Who | Fare |\n|---|--:|\n| Adult   | 7 [1] |\n\n---",
        "- Pay:\n    - by [card](https://a.org/?b=1) or <b>cash</b> [2]",
        "It is $\\sqrt[3]{V}$ [1]:\n$$\nx[7] + [9]\n$$\n\\[\n[7]\n\\]",
        "1. Run:\n   ~~~\n   rows[7]\n\n\n   `x`\n   ~~~\n````md\n```\n[9]\n```\n````",
        "The sources do not answer this.",
    ],
)
def test_any_ordinary_text_is_possible(accepts, text):
    assert accepts(text)


@pytest.mark.parametrize(
    "text",
    [
        *["It leaves.", "It leaves [1].\nIt returns.", "It leaves [1]. It returns."],
        *["出发。", "जाती है।", "```\nx\n```\nIt leaves.", "It leaves [1"],
    ],
)
def test_under_required_a_line_of_prose_cannot_end_without_a_marker(accepts, text):
    assert not accepts(text)


@pytest.mark.parametrize("policy", ["required", "auto"])
@pytest.mark.parametrize(
    "wrong",
    [" [7]", " [0]", " [7, 9]", " [1, 9]", " [1-9]", " 【9】", " ［9］", " [^9]", "[7]", " [[7]]"],
)
def test_what_looks_like_a_marker_and_leads_nowhere_is_impossible(accepts, wrong, policy):
    assert accepts("`a` It leaves. Yes [1].", policy)
    assert not accepts(f"`a` It leaves{wrong}. Yes [1].", policy)


def test_markers_are_optional_under_auto(accepts):
    assert accepts("It leaves. It returns.", "auto")
    assert accepts("Try this:\n```py\nif a:\n    b[7]\n```\n\n1. It works [2]. Or not!", "auto")


def assert_guarantees(cited, policy):
    placed, start = {(marker.start, marker.end) for marker in cited.markers}, 0
    for marker in cited.markers:
        assert cited.text[marker.start : marker.end] == f"[{marker.source_number}]"
        assert marker.source_number in cited.cited_sources
    for citation in cited.citations:
        assert cited.claim(citation).strip()
        assert citation.evidence.strip()
    for piece in pieces.split(cited.text):
        start += len(piece.lead)
        prose = "" if piece.kind in ("code", "block", "other") else masked(piece.text)
        for match in regex.finditer(r"(?<![A-Za-z\]])[\[【]\d{1,3}[\]】]", prose):
            assert (start + match.start(), start + match.end()) in placed, cited.text
        is_claim = piece.kind in ("sentence", "row") and regex.search(r"\p{L}", piece.text)
        if policy == "required" and is_claim:
            assert any(c.start < start + len(piece.text) and start < c.end for c in cited.claims)
        start += len(piece.text)
        assert start < len(cited.text) or not regex.search(r"\[\d+\Z", prose)
    for claim, following in pairwise([*cited.claims, None]):
        if policy == "required" and claim.verdict != "no_claim":
            end = following.start if following else len(cited.text)
            is_cited = any(claim.start <= at < end for at, _ in placed)
            assert is_cited != any(claim.start <= at < end for at, _ in cited.marks), cited.text


@pytest.mark.parametrize("policy", ["required", "quotes_only", "auto"])
def test_random_walks_cut_at_every_token_keep_the_guarantees(policy):
    for seed in range(6):
        written, ended = walk(policy, seed)
        for count in range(len(written) + 1):
            finish = "stop" if ended and count == len(written) else "length"
            options = {
                "policy": policy,
                "finish": finish,
                "check_support": False,
                "abstain_below": 0,
                "uncited_replies": "never",
            }
            reply = answer(written[:count], SOURCES, **options)
            if not reply.end.abstained:
                assert_guarantees(reply.answer, policy)
        assert answer(["".join(written)], SOURCES, **options).answer == reply.answer


def test_a_bound_on_sentence_length_forces_a_marker():
    for seed in range(25):
        written, _ = walk("required", seed, most=16, max_sentence_tokens=4)
        assert regex.search(r"\[|```|\$\$", "".join(written))


def test_guidance_refuses_a_bound_on_sentence_length_by_name():
    with pytest.raises(UnsupportedError, match=r"xgrammar.*max_sentence_tokens"):
        citation_grammar(["x"], max_sentence_tokens=9, backend="guidance")


def test_a_setting_that_no_grammar_has_is_named():
    with pytest.raises(InputError, match="temperature"):
        citation_grammar(["x"], temperature=1)
