"""The cookbook's notebooks: as they are saved, and run on the smallest model."""

import os
import re
import shutil
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_core.utils import run_sync

from tests.models import THINKING, TINY

ROOT = Path(__file__).parents[1]
# Patterns for what each notebook must find: with any model, and with the default model alone.
NOTEBOOKS = {
    "1_triage": (
        [r"sailings +<- When does the winter timetable"],
        [r"payments +1\.00 +0\.\d +You charged", r"front desk +<- Why do leaves turn red"],
    ),
    "2_fit": (
        [r"Accuracy: [7-9]\d\.\d%", r"accessibility, with confidence 0\.9", r"Hamlet\? +None"],
        [r"my coat on the boat\. +lost_property", r"charged twice\? +payments"],
    ),
    "3_cited_rag": (
        [r"(\[unverified\]|do not answer this)\. Abstained"],
        [r"9\.15 \[1\]\.\s+timetable\.txt", r"13 euros \[\d\]\.\s+fares\.txt", "Abstained: True"],
    ),
    "4_llamaindex_router": (
        [r"paid leave do I get\?\s+-> staff_handbook", r"\[1\] leave\.txt: Crew members have 28"],
        [r"café\?\s+-> passenger_guide", r"\[1\] on_board\.txt: Dogs must stay on a lead"],
    ),
    "5_agent": (
        [r"tool: The wind at North Quay is force 4", r"tool: The refund for K4471 was approved"],
        [r"tool: Sailing S14 has 23 free seats", r"Bikes travel free.* \[\d\]"],
    ),
    "6_servers": (
        [r"as the server's own: True", r"killed:\n.*\n.*9\.15.*\nThe same ids: True"],
        [r"'sailings': 0\.9", r"9\.15 \[2\]"],
    ),
    "7_conversation": (
        [r"do not answer this", r"welcome[^[]*holds 12 messages"],
        [
            r"0\.25 s.*? \[1\]",
            r"`InputError` or `ContextOverflowError` \[\d\]",
            r"--port 8002\n[^`]*```\n\[\d\]",
        ],
    ),
    "8_check": (
        [r"leaves at 9\.15 \[5\]", r"contradicted +\| Monthly pass", r"Dropped: .*a cinema"],
        [r"partly_supported +Dogs must stay"],
    ),
    "9_long_document": (
        [
            r"context holds 1536",
            r"half the memory.*? \[1\]",
            r"Characters \d+ to \d+: .*half the memory",
        ],
        [r"Characters \d+ to \d+: .*needs half the memory"],
    ),
    "10_extraction": (
        [r"'27\.00' in 'Total: 27\.00 euros", r"32\.00 \['mail\.txt'\]"],
        [r"seller='North Quay Chandlers'.*iban=None", r"To review: \['total'"],
    ),
}
# A small model's words change with any edit of its sources, so two notebooks get this manual.
MANUAL = {
    "servers.md": """\
## 503

When a server request fails with 503, it is sent again after a quarter of a second.

## 400

When a server request fails with 400, the call raises InputError.
""",
    "engine.md": "# Birds\n\n"
    + " ".join(f"Gulls nest on ledge {n} in spring." for n in range(130))
    + "\n\n# int8\n\nint8 saves half the memory, and it costs a little accuracy.",
}
# They also change with the processor and with the batch, except in float32.
FIRST_CELL = """\
%reset -f
import pickcite
from pickcite.engines.loading import load
pickcite.load = lambda model, quantization=None, load=load, **rest: load(
    model, dtype="float32", **rest
)
del pickcite, load
"""


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_is_saved_with_its_outputs(name):
    notebook = nbformat.read(ROOT / "cookbook" / f"{name}.ipynb", as_version=4)
    assert not_printed(notebook, [*NOTEBOOKS[name][0], *NOTEBOOKS[name][1]]) == []
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """One for all, as importing vLLM and loading the checker is a third of a notebook's time."""
    folder = tmp_path_factory.mktemp("clone")
    shutil.copytree(ROOT / "cookbook", folder / "cookbook")
    (folder / "docs").mkdir()
    for name, text in MANUAL.items():
        assert (ROOT / "docs" / name).exists()
        (folder / "docs" / name).write_text(text)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    manager = AsyncKernelManager()
    run_sync(manager.start_kernel)(cwd=folder / "cookbook", env=os.environ | {"PATH": path})
    yield manager
    run_sync(manager.shutdown_kernel)()


@pytest.mark.model
@pytest.mark.parametrize("path", sorted(ROOT.glob("cookbook/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_on_the_smallest_model(path, kernel):
    notebook = nbformat.reads(path.read_text("utf-8").replace(THINKING, TINY), as_version=4)
    first, last = map(nbformat.v4.new_code_cell, (FIRST_CELL, "engine.close()"))
    notebook.cells = [first, *notebook.cells, last]
    client = nbclient.NotebookClient(notebook, kernel, timeout=900)
    try:
        client.execute()
    finally:
        client.kc.stop_channels()
    assert not_printed(notebook, NOTEBOOKS[path.stem][0]) == [], printed_by(notebook)


def printed_by(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    return "".join(
        one.get("text") or one.get("data", {}).get("text/markdown", "")
        for one in outputs
        if one.get("name") != "stderr"
    )


def not_printed(notebook, patterns):
    return [pattern for pattern in patterns if not re.search(pattern, printed_by(notebook))]
