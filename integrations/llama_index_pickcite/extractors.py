"""A schema's fields from nodes, each with its evidence."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

from llama_index.core.extractors import BaseExtractor
from llama_index.core.schema import BaseNode, MetadataMode, NodeWithScore
from pydantic import Field, field_serializer, model_validator
from pydantic.json_schema import SkipJsonSchema

from llama_index_pickcite.nodes import to_source
from pickcite import InputError, PickciteError, adapters
from pickcite.adapters import EngineFields
from pickcite.extraction import Extraction, SchemaExtractor
from pickcite.verification import Verifier


class CitedExtractor(BaseExtractor, EngineFields):
    """As a step of a pipeline, it adds each node's own fields to its metadata, by their paths.

    A value that needs review is not added. Every field is under `extraction`, as a JSON string
    with its verdict and evidence, which neither the LLM nor the embeddings are shown.
    """

    output_cls: Any
    """A Pydantic class, a dataclass, a TypedDict or a JSON schema."""
    instructions: str | None = None
    calibration: dict[str, Any] | str | None = None
    """That of a fitted `SchemaExtractor`, or the file that it saved."""
    verifier: SkipJsonSchema[Verifier | None] = Field(default=None, exclude=True)
    prefix: str = ""
    """For the keys that it adds, where nodes have such keys already."""
    disable_template_rewrite: bool = True

    @classmethod
    def class_name(cls) -> str:
        return "CitedExtractor"

    @model_validator(mode="after")
    def _takes_the_schema(self) -> Self:
        own = self._extractor.calibration
        self.calibration = self.calibration and own
        return self

    @field_serializer("output_cls")
    def _as_json_schema(self, _: object) -> Mapping[str, Any]:
        """A pipeline's cache is keyed by this, and must notice a changed description."""
        return self._extractor.schema.json

    @property
    def _extractor(self) -> SchemaExtractor:
        return SchemaExtractor(
            self._source,
            self.output_cls,
            instructions=self.instructions,
            verifier=self.verifier,
            calibration=self.calibration,
        )

    async def aextract_from(self, nodes: Sequence[BaseNode | NodeWithScore]) -> Extraction:
        """One value from all the nodes together, such as a file's pages or a retriever's finds."""
        bare = (node.node if isinstance(node, NodeWithScore) else node for node in nodes)
        return await self._extractor.aextract([*map(to_source, bare)])

    def extract_from(self, nodes: Sequence[BaseNode | NodeWithScore]) -> Extraction:
        return adapters.run(self.aextract_from(nodes))

    async def aextract(self, nodes: Sequence[BaseNode]) -> list[dict[str, Any]]:
        read = [node for node in nodes if node.get_content(MetadataMode.NONE).strip()]
        results = await self._extractor.aextract_all(map(to_source, read))
        found = {
            id(node): self._metadata(node, one) for node, one in zip(read, results, strict=True)
        }
        return [found.get(id(node), {}) for node in nodes]

    async def aprocess_nodes(
        self, nodes: Sequence[BaseNode], *given: Any, **named: Any
    ) -> list[BaseNode]:
        processed, key = await super().aprocess_nodes(nodes, *given, **named), self._key
        for node in processed:
            # New lists, as the nodes of one document share its own.
            node.excluded_llm_metadata_keys = [
                *dict.fromkeys([*node.excluded_llm_metadata_keys, key])
            ]
            node.excluded_embed_metadata_keys = [
                *dict.fromkeys([*node.excluded_embed_metadata_keys, key])
            ]
        return processed

    @property
    def _key(self) -> str:
        return f"{self.prefix}extraction"

    def _metadata(self, node: BaseNode, result: Extraction | PickciteError) -> dict[str, Any]:
        """Flat, and without None, as many vector stores take nothing else."""
        if isinstance(result, PickciteError):
            raise result
        records = {path: one.to_record() for path, one in result.fields.items()}
        passed = {
            path: one["value"] for path, one in records.items() if one["verdict"] == "supported"
        }
        added = {self.prefix + path: value for path, value in passed.items()}
        added[self._key] = json.dumps(records, ensure_ascii=False)
        for key, value in added.items():
            if node.metadata.get(key, value) != value:
                raise InputError(
                    f"A node's metadata has {key!r} already. Give the extractor a prefix=."
                )
        return added
