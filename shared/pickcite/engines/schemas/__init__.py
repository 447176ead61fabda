"""JSON Schema: a grammar that admits whatever a schema allows, and a check of what it wrote."""

from pickcite.engines.schemas.grammar import json_grammar
from pickcite.engines.schemas.models import model_schema
from pickcite.engines.schemas.validation import check_schema, schema_error

__all__ = ["check_schema", "json_grammar", "model_schema", "schema_error"]
