"""The JSON schema of a class that Pydantic knows."""

from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core.core_schema import DecimalSchema


def model_schema(model: type) -> dict[str, Any]:
    if issubclass(model, BaseModel):
        return model.model_json_schema(schema_generator=_Generator)
    return TypeAdapter(model).json_schema(schema_generator=_Generator)


class _Generator(GenerateJsonSchema):
    def decimal_schema(self, schema: DecimalSchema) -> dict[str, Any]:
        """Pydantic's takes any string, or a number, which loses digits on its way in."""
        return {"type": "string", "format": "decimal", "pattern": r"^-?\d+(\.\d+)?$"}
