"""Claims and sources in, evidence and verdicts out."""

from pickcite.verification.engine import EngineVerifier
from pickcite.verification.entailment import EntailmentVerifier
from pickcite.verification.protocol import Claim, Finding, Span, Verdict, Verifier
from pickcite.verification.source import Source

__all__ = [
    "Claim",
    "EngineVerifier",
    "EntailmentVerifier",
    "Finding",
    "Source",
    "Span",
    "Verdict",
    "Verifier",
]
