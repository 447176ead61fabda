"""An answer's markers and sources as the citations and references of a style."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from pickcite.citations.records import Annotated, Citation, Marker
from pickcite.citations.references import Cite, Style, is_raised, references
from pickcite.citations.works import work_of
from pickcite.verification import Source


@dataclass(frozen=True)
class Styled:
    """Text for `references.marked_up`."""

    replacements: list[tuple[int, int, str]]
    """For each run of markers, its slice of the answer and what stands there instead."""
    entries: list[str]


def styled(
    answer: Annotated,
    style: Style,
    name_of: Callable[[Source], str],
    address_of: Callable[[Source], str | None],
) -> Styled:
    def cite(source: Source, page: str | None) -> Cite:
        return Cite(work_of(source, name_of(source), address_of(source)), page)

    by_claim: dict[tuple[int, int], list[Citation]] = defaultdict(list)
    for citation in answer.citations:
        by_claim[citation.source_number, citation.claim_start].append(citation)
    claims, runs, groups = sorted(by_claim), _runs(answer), []
    for run in runs:
        named = (claims[bisect_right(claims, (m.source_number, m.start)) - 1] for m in run)
        groups.append([cite(one.source, one.page) for key in named for one in by_claim[key]])
    # In a reply that was stored earlier, a block of code has citations but no marker.
    marked = {marker.source_number for marker in answer.markers}
    groups += [[cite(x, x.page)] for n, x in answer.cited_sources.items() if n not in marked]
    found, replacements = references(groups, style), []
    for run, text in zip(runs, found.citations, strict=False):
        start = run[0].start
        start -= is_raised(text) and answer.text[start - 1 : start] == " "
        replacements.append((start, run[-1].end, text))
    return Styled(replacements, found.entries)


def _runs(answer: Annotated) -> list[list[Marker]]:
    """`[1][2]` and `[1], [2]` become one citation."""
    runs: list[list[Marker]] = []
    cited = answer.cited_sources
    for marker in (marker for marker in answer.markers if marker.source_number in cited):
        if not runs or answer.text[runs[-1][-1].end : marker.start].strip(", "):
            runs.append([])
        runs[-1].append(marker)
    return runs
