"""Schemas: those of tools and of structured output, and a reply's JSON as the caller's type."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.output_parsers import BaseTransformOutputParser, PydanticOutputParser
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_json_schema, convert_to_openai_tool
from langchain_core.utils.pydantic import is_basemodel_subclass
from pydantic import BaseModel
from pydantic_core import from_json

from pickcite.adapters import check_input, model_schema, schema_error
from pickcite.extraction import ExtractedField


def to_openai_tool(tool: Any) -> dict[str, Any]:
    # First, since LangChain's conversion recurses without a limit.
    check_input(getattr(tool, "args_schema", tool), "A tool's definition")
    return convert_to_openai_tool(tool)


def is_response_format(tool: object) -> bool:
    """Whether an agent's `ToolStrategy` made it. Such a tool has nothing to run."""
    return type(tool) is StructuredTool and not (tool.func or tool.coroutine)


def json_schema(schema: dict[str, Any] | type | None) -> dict[str, Any]:
    """The JSON schema of a Pydantic class, a TypedDict, a tool or OpenAI's `response_format`."""
    check_input(schema, "The JSON schema")
    match schema:
        case None | {"type": "json_object"}:
            return {"type": "object", "additionalProperties": True}
        case {"type": "json_schema", "json_schema": {"schema": dict(found)}}:
            return found
        case {"function": {"parameters": dict(found)}} | {"name": str(), "parameters": dict(found)}:
            return found
        case dict():
            return schema
    if issubclass(schema, BaseModel):
        return model_schema(schema)
    return convert_to_json_schema(schema)


class Parser(BaseTransformOutputParser[Any]):
    """In a stream, plain JSON comes as it grows. The last value is the validated one."""

    shape: Any

    def parse(self, text: str) -> Any:
        return parse(self.shape, text)

    def _transform(self, input: Iterator[str | BaseMessage]) -> Iterator[Any]:
        growing = _Growing(self.shape)
        for chunk in input:
            yield from growing.add(chunk)
        yield self.parse(growing.text)

    async def _atransform(self, input: AsyncIterator[str | BaseMessage]) -> AsyncIterator[Any]:
        growing = _Growing(self.shape)
        async for chunk in input:
            for value in growing.add(chunk):
                yield value
        yield self.parse(growing.text)


@dataclass
class _Growing:
    schema: Any
    text: str = ""
    value: Any = None

    def add(self, chunk: str | BaseMessage) -> list[Any]:
        """The JSON so far, if it has changed. A class has no instance until all is there."""
        self.text += chunk if isinstance(chunk, str) else chunk.text
        before = self.value
        if not _is_model(self.schema):
            with suppress(ValueError):  # Not even a bracket yet.
                self.value = from_json(self.text, allow_partial="trailing-strings")
        return [self.value] * (self.value != before)


def _is_model(schema: object) -> bool:
    return isinstance(schema, type) and is_basemodel_subclass(schema)


def parse(schema: Any, text: str) -> Any:
    if error := schema_error(text, json_schema(schema)):
        raise OutputParserException(error, llm_output=text)
    if not _is_model(schema):
        return json.loads(text)
    if not issubclass(schema, BaseModel):  # LangChain's standard suite asks for Pydantic 1's too.
        return PydanticOutputParser(pydantic_object=schema).parse(text)
    try:
        return schema.model_validate_json(text)
    except ValueError as invalid:
        raise OutputParserException(str(invalid), llm_output=text) from invalid


def parse_with_raw(schema: Any, message: AIMessage) -> dict[str, Any]:
    records = message.response_metadata.get("fields", {})
    fields = {path: ExtractedField.from_record(record) for path, record in records.items()}
    try:
        found = {"raw": message, "parsed": parse(schema, str(message.text)), "parsing_error": None}
        return found | ({"fields": fields} if fields else {})
    except OutputParserException as error:
        return {"raw": message, "parsed": None, "parsing_error": error}
