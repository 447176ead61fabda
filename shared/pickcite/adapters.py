"""What the LangChain and LlamaIndex packages are built on, for an adapter to another framework.

An adapter turns its messages into `Turn`s, passes a `ChatRequest` to `respond`, and turns the
events that come back into its own reply. Applications need none of this.

This module is provisional: a release may change its names without an upgrade step.
"""

from pickcite.chat.checking import Checking
from pickcite.chat.conversation import Call, Conversation, Turn, read_call, with_searches
from pickcite.chat.events import Arguments, Event
from pickcite.chat.followups import search_query
from pickcite.chat.overflow import count_fitting
from pickcite.chat.responder import ChatRequest, continue_text, respond
from pickcite.citations.results import joined
from pickcite.citations.sources import (
    PLACEMENT,
    Numbering,
    check_size,
    file_in,
    first_in,
    from_flat,
    from_records,
    to_flat,
    to_records,
)
from pickcite.concurrency import Group, gather, iterate, run
from pickcite.decisions.classifier.labels import name_of
from pickcite.decisions.classifier.task import INSTRUCTIONS
from pickcite.decisions.reads.relevance import Reranker
from pickcite.engines.deciders import DecisionEngine, as_engine
from pickcite.engines.fields import EngineFields
from pickcite.engines.loading import EngineSource
from pickcite.engines.schemas import model_schema, schema_error
from pickcite.engines.writers import Writer, finish_of
from pickcite.errors import missing_extra
from pickcite.prompts.estimates import UNKNOWN_CONTEXT
from pickcite.prompts.limits import check_input
from pickcite.prompts.messages import image_url
from pickcite.text.locations import Location
from pickcite.tools.definitions import Tool, tool_choice_of
from pickcite.tools.selection import NONE_ABOVE, SHORTLIST, ToolSelector

__all__ = [
    "INSTRUCTIONS",
    "NONE_ABOVE",
    "PLACEMENT",
    "SHORTLIST",
    "UNKNOWN_CONTEXT",
    "Arguments",
    "Call",
    "ChatRequest",
    "Checking",
    "Conversation",
    "DecisionEngine",
    "EngineFields",
    "EngineSource",
    "Event",
    "Group",
    "Location",
    "Numbering",
    "Reranker",
    "Tool",
    "ToolSelector",
    "Turn",
    "Writer",
    "as_engine",
    "check_input",
    "check_size",
    "continue_text",
    "count_fitting",
    "file_in",
    "finish_of",
    "first_in",
    "from_flat",
    "from_records",
    "gather",
    "image_url",
    "iterate",
    "joined",
    "missing_extra",
    "model_schema",
    "name_of",
    "read_call",
    "respond",
    "run",
    "schema_error",
    "search_query",
    "to_flat",
    "to_records",
    "tool_choice_of",
    "with_searches",
]
