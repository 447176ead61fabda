import json

import pytest
from llama_index.core import Document
from llama_index.core.ingestion import IngestionPipeline
from llama_index.core.schema import MetadataMode, NodeWithScore, TextNode

from llama_index_pickcite import CitedExtractor
from pickcite import InputError
from tests.extraction.scripted import Scripted, fields
from tests.extraction.test_values import rent


def extractor(**options):
    return CitedExtractor(
        **{"engine": Scripted(rent), "output_cls": fields(rent="integer")} | options
    )


def test_a_pipeline_adds_values_and_keeps_their_evidence_from_the_llm():
    documents = [Document(text=text) for text in ("The rent is 900.", "Pets are fine.", "")]
    first, second, blank = IngestionPipeline(transformations=[extractor()]).run(documents=documents)
    assert (first.metadata["rent"], "rent" in second.metadata, blank.metadata) == (900, False, {})
    [citation] = json.loads(first.metadata["extraction"])["rent"]["citations"]
    assert (citation["evidence"], citation["source"]["id"]) == ("The rent is 900.", first.node_id)
    for mode in (MetadataMode.LLM, MetadataMode.EMBED):
        assert first.get_content(mode) == "rent: 900\n\nThe rent is 900."


def test_a_pipelines_cache_notices_another_description():
    described = fields(rent={"type": "integer", "description": "Each month"})
    assert extractor().to_dict() != extractor(output_cls=described).to_dict()


def test_a_nodes_own_metadata_is_never_overwritten():
    node = TextNode(text="The rent is 900.", metadata={"rent": "high"})
    with pytest.raises(InputError, match="has 'rent' already"):
        extractor()([node])
    assert extractor(prefix="lease_")([node])[0].metadata["lease_rent"] == 900


def test_several_nodes_give_one_value():
    nodes = [NodeWithScore(node=TextNode(text=t, id_=t[:3])) for t in ("Pets.", "The rent is 900.")]
    assert extractor().extract_from(nodes).fields["rent"].citations[0].source.id == "The"
