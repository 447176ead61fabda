"""The saved ratios, beside their targets."""

import json
from pathlib import Path
from statistics import median

from matplotlib.figure import Figure


def draw(results: Path, picture: Path) -> None:
    saved = json.loads(results.read_text())
    figure = Figure(figsize=(8, 1 + 0.35 * len(saved)), layout="constrained")
    axes = figure.subplots()
    for row, found in enumerate(saved.values()):
        ratios, middle = found["ratios"], median(found["ratios"])
        colour = "#2b6fd6" if middle >= found["target"] else "#d9822b"
        spread = [[middle - min(ratios)], [max(ratios) - middle]]
        axes.barh(row, middle, 0.6, xerr=spread, color=colour)
        axes.plot(found["target"], row, "k|", markersize=18, markeredgewidth=2)
        axes.text(max(*ratios, found["target"]) + 0.12, row, f"{middle:.2f}x", va="center")
    axes.set_yticks(range(len(saved)), list(saved))
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.set_xlabel("Times as fast. A tick is the target, and orange misses it.")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(picture, dpi=110)
