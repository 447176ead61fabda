"""DeBERTa projects its 512 relative positions in every layer, for every input.

That depends on the weights alone, and is half of the work on a short claim (transformers 5.25).
"""

from collections.abc import Callable
from typing import Any

_Projection = Callable[[Any], Any]


def project_positions_once(model: Any) -> None:
    """Any other architecture is left as it is."""
    for layer in model.modules():
        if getattr(layer, "share_att_key", False) and layer.relative_attention:
            for linear in (layer.query_proj, layer.key_proj):
                linear.forward = _remembering(linear.forward, 2 * layer.pos_ebd_size)


def _remembering(project: _Projection, rows: int) -> _Projection:
    """The text goes through the same layers and may be as long, so the values are compared."""
    latest: tuple[Any, Any] | None = None

    def forward(states: Any) -> Any:
        nonlocal latest
        if states.shape[-2] != rows:
            return project(states)
        if latest is None or not latest[0].equal(states):
            latest = states, project(states)
        return latest[1]

    return forward
