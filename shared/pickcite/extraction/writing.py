"""A field in the model's own words, checked sentence by sentence as any claim is."""

import math
from collections.abc import Mapping

from pickcite.citations.options import UNVERIFIED
from pickcite.engines import Usage
from pickcite.extraction.guesses import Guess
from pickcite.extraction.schema import Shape
from pickcite.text.passages import passages
from pickcite.verification import Claim, Source, Verifier

_SURE = 1e-7


async def checked(
    verifier: Verifier, sources: Mapping[int, Source], shape: Shape, text: str
) -> tuple[Guess, Usage]:
    """With the mark after each sentence that is not supported. It is as sure as its weakest."""
    spans = list(passages(text))
    sentences = [text[start:end] for start, end in spans]
    question = f"{shape.description or shape.name.replace('_', ' ')}:"
    pairs = zip(sentences, ["", *sentences], strict=False)
    claims = [Claim(sentence, (), before, question) for sentence, before in pairs]
    findings = await verifier.averify(claims, sources)
    usage = sum((finding.usage for finding in findings), Usage())
    stated = [pair for pair in zip(spans, findings, strict=True) if pair[1].verdict != "no_claim"]
    if not stated:  # Such as "The text does not say."
        return Guess("written", None), usage
    failed = [end for (_, end), finding in stated if finding.verdict != "supported"]
    for end in reversed(failed):
        text = f"{text[:end]} {UNVERIFIED}{text[end:]}"
    supports = (
        float(one.verdict == "supported") if one.support is None else one.support
        for _, one in stated
    )
    least = min(max(min(supports), _SURE), 1 - _SURE)
    evidence = (span for _, one in stated if one.verdict == "supported" for span in one.evidence)
    reads = (math.log(least / (1 - least)),)
    return Guess("written", text, reads, (*dict.fromkeys(evidence),), bool(failed)), usage
