"""The evidence for each field of a reply in JSON."""

import warnings
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from pickcite.chat.events import End, Event
from pickcite.chat.generation import Generation
from pickcite.chat.settings import verifier_of
from pickcite.citations import Source
from pickcite.engines.schemas import schema_error
from pickcite.errors import InputError
from pickcite.extraction import SchemaExtractor


async def with_fields(
    generation: Generation,
    stream: AsyncGenerator[Event, None],
    schema: dict[str, Any],
    documents: Sequence[Source],
) -> AsyncGenerator[Event, None]:
    """The same stream, whose `End` has the fields if the JSON is valid."""
    generation.engine.check_takes_ids("Finding the evidence of fields")
    text, settings, reader = "", generation.settings, generation.reader
    async with aclosing(stream):
        async for event in stream:
            text += event if isinstance(event, str) else ""
            if isinstance(event, End) and schema_error(text, schema) is None:
                try:
                    fields, usage = await SchemaExtractor(
                        generation.engine,
                        schema,
                        verifier=verifier_of(settings, reader),
                        lora=settings.lora,
                        priority=settings.priority,
                        chat_template_kwargs=reader.chat_template_kwargs,
                    ).acheck(text, documents)
                except InputError as error:  # Structured output takes more schemas than that.
                    warnings.warn(f"The fields have no evidence. {error}", stacklevel=1)
                else:
                    event = replace(event, fields=fields, usage=event.usage + usage)
            yield event
