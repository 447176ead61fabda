"""Schemas: those of tools and of structured output, and a reply's JSON as the caller's type."""

import json
from typing import Any

from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_json_schema, convert_to_openai_tool
from langchain_core.utils.pydantic import is_basemodel_subclass
from pydantic import BaseModel

from pickcite.adapters import check_input, schema_error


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
        return schema.model_json_schema()
    return convert_to_json_schema(schema)


def parse(schema: Any, message: AIMessage) -> Any:
    text = str(message.text)
    if error := schema_error(text, json_schema(schema)):
        raise OutputParserException(error, llm_output=text)
    if not (isinstance(schema, type) and is_basemodel_subclass(schema)):
        return json.loads(text)
    model: Any = schema
    try:
        return (
            model.model_validate_json(text)
            if issubclass(schema, BaseModel)
            else model.parse_raw(text)
        )
    except ValueError as invalid:
        raise OutputParserException(str(invalid), llm_output=text) from invalid


def parse_with_raw(schema: Any, message: AIMessage) -> dict[str, Any]:
    try:
        return {"raw": message, "parsed": parse(schema, message), "parsing_error": None}
    except OutputParserException as error:
        return {"raw": message, "parsed": None, "parsing_error": error}
