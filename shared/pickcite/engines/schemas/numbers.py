"""Regular expressions for the JSON numbers between two bounds."""

import math

INTEGER = "-?(0|[1-9][0-9]*)"
# Not `(...)?`: with that, xgrammar 0.2.9 admits the group's digits without its point, as in "03".
_FRACTION = r"(\.[0-9]+){0,1}"
_EXPONENT = r"[eE][+\-]?[0-9]+"
NUMBER = f"{INTEGER}{_FRACTION}({_EXPONENT}){{0,1}}"

# A bound with more digits than this is left to validation.
_LARGEST = 10**20


def integers(low: float, high: float) -> str:
    """Exactly those from `low` to `high`, either of which may be infinite."""
    low, high = _usable(low, high)
    ranges = [("", max(low, 0), high), ("-", max(-high, 1), -low)]
    found = [f"{sign}({_naturals(a, b)})" for sign, a, b in ranges if a <= b]
    return "|".join(found) or INTEGER


def numbers(low: float, high: float) -> str:
    """At least those from `low` to `high`. Only their whole part is bound."""
    low, high = _usable(low, high)
    if low > high or (low, high) == (-math.inf, math.inf):
        return NUMBER
    found = []
    for sign, a, b in [("", max(low, 0), high), ("-", max(-high, 0), -low)]:
        if a > b or (sign and b == 0):
            continue
        if b < math.inf and b == int(b):
            found.append(rf"{sign}{int(b)}(\.0+){{0,1}}")
            b -= 1
        if int(a) <= b:
            found.append(f"{sign}({_naturals(a, b)}){_FRACTION}")
        # Without this, a model that means 1e-5 would be stopped after the 1.
        found.append(f"{sign}[1-9]{_FRACTION}{_EXPONENT}")
    return "|".join(found)


def _usable(low: float, high: float) -> tuple[float, float]:
    return low if abs(low) < _LARGEST else -math.inf, high if abs(high) < _LARGEST else math.inf


def _naturals(low: float, high: float) -> str:
    first = str(int(low))
    last = "9" * len(first) if high == math.inf else str(int(high))
    found = [
        _same_length(
            first if size == len(first) else "1".ljust(size, "0"),
            last if size == len(last) else "9" * size,
        )
        for size in range(len(first), len(last) + 1)
    ]
    return "|".join([*found, *([f"[1-9][0-9]{{{len(first)},}}"] if high == math.inf else [])])


def _same_length(low: str, high: str) -> str:
    if low == high:
        return low
    rest = len(low) - 1
    if low[0] == high[0]:
        return f"{low[0]}({_same_length(low[1:], high[1:])})"
    first, last, found = int(low[0]), int(high[0]), []
    if low[1:] != "0" * rest:
        found.append(_same_length(low, low[0] + "9" * rest))
        first += 1
    if high[1:] != "9" * rest:
        found.append(_same_length(high[0] + "0" * rest, high))
        last -= 1
    if first <= last:
        found.append(f"[{first}-{last}]" + "[0-9]" * rest)
    return "|".join(found)
