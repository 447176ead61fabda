"""What a fit is asked for, and how it spends its examples and its reads."""

from dataclasses import dataclass

from pickcite.errors import InputError

MIN_EXAMPLES = 4
CONFIDENCE_LEVEL = 0.9
MAX_READS = 3000

# The names read needs only one weight, and on fewer rows than this even that is mostly noise.
_MOST_NAMED, _FEWEST_READ = 200, 20
_MOST_HELD_OUT = 1000
_READS_A_ROW = 2


@dataclass(frozen=True)
class Budget:
    max_error: float | None = None
    confidence_level: float = CONFIDENCE_LEVEL
    max_reads: int = MAX_READS

    def __post_init__(self) -> None:
        for name in ("max_error", "confidence_level"):
            if (value := getattr(self, name)) is not None and not 0 < value < 1:
                raise InputError(f"{name} must be between 0 and 1, exclusive; got {value}.")
        if self.max_reads < 0:
            raise InputError(f"max_reads must not be negative; got {self.max_reads}.")

    def held_out(self, count: int, has_embeddings: bool) -> tuple[int, int]:
        """How many of `count` different examples certify the promise, and the reads left over."""
        from pickcite.decisions.classifier import guarantees

        if self.max_error is None:
            if count < MIN_EXAMPLES:
                raise InputError(f"fit needs at least {MIN_EXAMPLES} examples; got {count}.")
            return 0, self.max_reads
        needed = guarantees.rows_needed(self.max_error, self.confidence_level)
        if count < (total := needed + max(needed, MIN_EXAMPLES)):
            raise InputError(
                f"max_error={self.max_error} at confidence_level={self.confidence_level} needs at "
                f"least {total} examples ({needed} of them held out); got {count}, not counting "
                "copies. Add examples, or raise max_error."
            )
        held = min(max(count // 3, 4 * needed), count * 11 // 20, max(_MOST_HELD_OUT, 4 * needed))
        # Each may have to be read, from half of the budget. Embeddings would rather do without.
        affordable = self.max_reads // 2 // _READS_A_ROW
        reads = affordable >= max(needed, min(held, _MOST_NAMED) if has_embeddings else 0)
        held = min(held, affordable) if reads else held
        held = int(guarantees.steps(held, self.max_error, self.confidence_level)[-1])
        return held, self.max_reads - _READS_A_ROW * held if reads else 0


def shares(reads: int, rows: int, own: int, learning: int, plain: int) -> tuple[int, int]:
    """Of how many rows the signals that learn are read, and of how many the others.

    A row costs them `learning` and `plain` reads. The first also read `own` texts that are no rows.
    """
    fewest = min(rows, _FEWEST_READ)
    if learning and (spare := reads - own * learning) >= fewest * (learning + plain):
        weighed = min(rows, _MOST_NAMED, spare // (learning + plain))
        return min(rows, (spare - weighed * plain) // learning), weighed
    weighed = min(rows, _MOST_NAMED, reads // plain)
    return 0, weighed if weighed >= fewest else 0
