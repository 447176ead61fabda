"""A slide's parts as blocks, whichever program made it."""

from collections.abc import Sequence

from pickcite.files.documents.blocks import Block, Division, Omission, Paragraph


def slide(
    number: int, title: Sequence[Block], body: Sequence[Block], notes: Sequence[Block]
) -> list[Block]:
    """Each has a heading, so that none is read under the title of the one before."""
    words = " ".join(one.text for one in title if isinstance(one, Paragraph))
    heading = Paragraph(f"Slide {number}: {words}".removesuffix(": "), level=1)
    others = (one for one in title if not isinstance(one, Paragraph))
    blocks = [Division(str(number), "slide"), heading, *others, *body]
    if notes:
        blocks += [Division(f"notes of slide {number}"), Paragraph("Notes", level=2), *notes]
    return blocks


def hidden_slide(number: int) -> list[Block]:
    return [Division(str(number), "slide"), Omission("hidden slides")]
