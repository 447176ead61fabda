"""The fields by which a wrapper in any framework names its engine."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from pickcite.engines.base import Engine
from pickcite.engines.deciders import as_engine
from pickcite.engines.loading import EngineSource


class EngineFields(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True, extra="forbid")

    engine: SkipJsonSchema[Engine | None] = Field(default=None, exclude=True)
    """An engine from `pickcite.load` or `pickcite.connect`. It is never serialized."""
    model: str = ""
    """Without an engine, the model to load on first use, once per process."""
    engine_kwargs: dict[str, Any] = Field(default_factory=dict)
    """For `pickcite.load`, with `model`."""

    @field_validator("engine", mode="before")
    @classmethod
    def _adopt(cls, given: object) -> Engine | None:
        return None if given is None else as_engine(given)

    @model_validator(mode="after")
    def _name_the_model(self) -> Self:
        self.model = self._source.model
        return self

    @property
    def _source(self) -> EngineSource:
        return EngineSource(self.engine, self.model, self.engine_kwargs)
