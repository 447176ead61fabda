"""Every error that pickcite raises on purpose."""


class PickciteError(Exception):
    """Base of every error that pickcite raises on purpose."""


class InputError(PickciteError, ValueError):
    """An argument, a request or a file is wrong."""


class ContextOverflowError(InputError):
    """A prompt does not fit the model's context."""


class UnsupportedError(PickciteError):
    """This model, engine or installation cannot do what was asked."""


class EngineError(PickciteError):
    """The engine could not start, or failed while it ran."""


class EngineClosedError(EngineError):
    """The engine was used after `close()`."""


def missing_extra(extra: str, needed_for: str) -> UnsupportedError:
    return UnsupportedError(
        f"{needed_for} needs pickcite's `{extra}` extra. "
        f"In a clone of pickcite, run: uv pip install '.[{extra}]'"
    )


def broken_grammar(address: str, text: str) -> EngineError:
    return EngineError(
        f"{address} wrote what the grammar forbids: {text!r:.200}. A gateway or a replica does not "
        "enforce it. Run `pickcite doctor --server` on each."
    )


def forked() -> UnsupportedError:
    return UnsupportedError(
        "This process was forked from one that had loaded a model, and cannot run one. Use "
        "threads, which share the engine's batches; or load only after forking; or start "
        "processes with multiprocessing.get_context('spawn'); or use pickcite.connect."
    )
