"""What every saved classifier shares: its arrays, and the checks on loading."""

import base64
import os
from collections.abc import Mapping
from typing import Any, Self, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict

from pickcite.decisions.fitting.head import Head, vectorize
from pickcite.decisions.fitting.tokens import TokenHead
from pickcite.decisions.labels import Labels, name_of
from pickcite.engines.loading import EngineSource
from pickcite.errors import InputError
from pickcite.text.embeddings import Embed, Vectors

FilePath: TypeAlias = str | os.PathLike[str]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Matrix(Strict):
    rows: int
    values: str
    """Base64 of little-endian float32, row by row."""

    @classmethod
    def of(cls, array: Any) -> Self:
        rows = np.atleast_2d(np.asarray(array, dtype="<f4"))
        return cls(rows=len(rows), values=base64.b64encode(rows.tobytes()).decode())

    def array(self) -> Vectors:
        return np.frombuffer(base64.b64decode(self.values), "<f4").reshape(self.rows, -1)


class SavedTokenHead(Strict):
    mean: Matrix
    turn: Matrix
    head: Matrix

    @classmethod
    def of(cls, one: TokenHead | None) -> Self | None:
        if one is None:
            return None
        mean, turn, head = map(Matrix.of, (one.mean, one.turn, one.head.weights))
        return cls(mean=mean, turn=turn, head=head)

    def restored(self) -> TokenHead:
        return TokenHead(self.mean.array()[0], self.turn.array(), Head(self.head.array()))


class Settings(Strict):
    model: str
    labels: list[tuple[str | bool | int, str | None]]
    instructions: str
    threshold: float

    def restored_labels(self, path: FilePath, source: EngineSource, given: Any) -> Labels:
        if self.model not in source.names:
            raise InputError(f"{path} was saved for the model {self.model}, not {source.model}.")
        labels = Labels(dict(self.labels))
        if given is not None:
            if (values := Labels(given).values).keys() != labels.values.keys():
                raise InputError(f"{path} has other labels: {', '.join(labels.values):.300}.")
            labels.values = values
        return labels


def listed(labels: Labels) -> list[tuple[str | bool | int, str | None]]:
    described = labels.described.items()
    return [(one if type(one) in (int, bool) else name_of(one), about) for one, about in described]


def check_embeddings(path: FilePath, saved: Mapping[str, Vectors], embed: Embed | None) -> None:
    if bool(saved) != (embed is not None):
        needs = "without embeddings: pass none" if embed else "with embeddings: pass the same ones"
        raise InputError(f"{path} was fitted {needs}.")
    if texts := list(saved)[:3]:
        then, now = np.array([saved[text] for text in texts]), vectorize(texts, embed)
        if now.shape != then.shape or np.linalg.norm(now - then, axis=1).max() > 0.1:
            raise InputError(f"{path} was fitted with different embeddings from those passed.")
