"""The selector beside LLMSingleSelector, and the query engine beside CitationQueryEngine."""

from functools import partial
from typing import Any

from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.base_selector import BaseSelector
from llama_index.core.output_parsers.base import OutputParserException
from llama_index.core.query_engine import CitationQueryEngine
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode
from llama_index.core.selectors import LLMSingleSelector
from llama_index.core.tools import ToolMetadata

from benchmarks.citations import MAX_TOKENS, summary, texts_of
from benchmarks.decisions import accuracy, in_scope, labels_of
from benchmarks.harness import Bench, Row, parser, seconds
from llama_index_pickcite import CitedQueryEngine, DecisionSelector, Pickcite


class RowRetriever(BaseRetriever):
    def __init__(self, row: Row) -> None:
        super().__init__()
        self._texts = texts_of(row)

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return [NodeWithScore(node=TextNode(text=text)) for text in self._texts]


def selectors(bench: Bench, count: int) -> None:
    choices = [
        ToolMetadata(about or name, name) for name, about in labels_of(bench, "snips").items()
    ]

    async def select(selector: BaseSelector, row: Row) -> Row:
        try:
            return {"top": choices[(await selector.aselect(choices, row["text"])).ind].name}
        except (OutputParserException, ValueError, LookupError, TypeError):
            return {"top": None}

    ours = DecisionSelector(engine=bench.engine)
    stock = LLMSingleSelector.from_defaults(llm=Pickcite(engine=bench.engine, max_tokens=256))
    for selector in (ours, stock):
        name, rows = type(selector).__name__, in_scope(bench, "snips", count)
        results = bench.run(name, rows, partial(select, selector), width=1)
        failures = sum(result["top"] is None for result in results)
        print(f"{name}: {accuracy(results)}, {failures} failed to parse, {seconds(results)}")


def query_engines(bench: Bench, count: int) -> None:
    llm = Pickcite(engine=bench.engine, max_tokens=MAX_TOKENS)

    async def query(kind: Any, row: Row) -> Row:
        # Whole paragraphs, so that a marker's number is its source's in both engines.
        options = {"citation_chunk_size": 4096} if kind is CitationQueryEngine else {}
        return {"text": str(await kind(RowRetriever(row), llm, **options).aquery(row["question"]))}

    for kind in (CitedQueryEngine, CitationQueryEngine):
        results = bench.run(kind.__name__, bench.rows("xquad_en")[:count], partial(query, kind))
        print(f"{kind.__name__}: {summary(results)}, {seconds(results)}")


def main() -> None:
    arguments = parser(__doc__, rows=50).parse_args()
    bench = Bench.open(arguments)
    selectors(bench, arguments.rows)
    query_engines(bench, arguments.rows)


if __name__ == "__main__":
    main()
