"""For tests of answers that another model writes."""

from pickcite.verification import Finding, Span

PAGES = ["Dogs must stay on a lead.", "The harbour is old. The ferry leaves at 9.15."]
WRITTEN = "The ferry leaves at 9.15【1†L2】. Its captain is Greek [2]."
CHECKED = "The ferry leaves at 9.15[2]. Its captain is Greek [unverified]."


class Literal:
    """A verifier for which a claim is supported where a source has its very words."""

    async def averify(self, claims, sources):
        def finding(text):
            for number, source in sources.items():
                if (at := source.text.find(text)) >= 0:
                    return Finding("supported", 1.0, (Span(number, at, at + len(text)),))
            return Finding("not_found", 0.0)

        return [finding(claim.text) for claim in claims]
