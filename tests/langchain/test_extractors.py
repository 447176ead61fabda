import json

import pytest
from langchain_core.documents import Document

from langchain_pickcite import ChatPickcite, Extractor
from pickcite import InputError
from tests.extraction.scripted import Scripted, fields
from tests.extraction.test_fitting import Hesitant, leases
from tests.extraction.test_values import rent

LEASE = Document(
    "Keep this secret. The rent is 900.", metadata={"source": "a.pdf", "page": 1, "x": 5}
)


def test_it_is_a_runnable_whose_citations_name_the_page():
    extractor = Extractor(fields(rent="integer"), engine=Scripted(rent))
    first, second = extractor.batch([LEASE, ["Pets are fine.", "The rent is 5."]])
    assert (first.value, second.value) == ({"rent": 900}, {"rent": 5})
    source = first.fields["rent"].citations[0].source
    assert (source.file, source.page, source.metadata["x"]) == ("a.pdf", "2", 5)
    with pytest.raises(InputError, match="documents must be a list; got dict"):
        extractor.invoke({"text": "The rent is 5."})


def test_it_is_fitted_on_documents():
    examples = [(Document(text), value) for text, value in leases(48)]
    extractor = Extractor(fields(rent="integer"), engine=Hesitant(rent)).fit(
        examples, max_error=0.1
    )
    assert extractor.invoke("The old rent is 799.").fields["rent"].verdict != "supported"


def structured(schema, written):
    llm = ChatPickcite(engine=Scripted(json.dumps(written)))
    return llm.with_structured_output(schema, include_raw=True).invoke("Rent?", documents=[LEASE])


def test_structured_output_with_documents_has_each_fields_evidence():
    kinds = {"rent": "integer", "deposit": "integer", "street": "string", "said": "string"}
    written = {"rent": 900, "deposit": 50, "street": "Mill Road", "said": "the rent is 900"}
    by_name = {"type": "object", "additionalProperties": {"type": "integer"}}
    written |= {"pets": None, "fees": {"rent": 900}}
    found = structured({"title": "T", **fields(**kinds, pets="boolean", fees=by_name)}, written)
    assert found["parsed"] == written
    assert {path: (one.value, one.verdict) for path, one in found["fields"].items()} == {
        "rent": (900, "supported"),
        "deposit": (50, "unsupported"),
        "street": ("Mill Road", "unsupported"),
        "said": ("the rent is 900", "supported"),
        "pets": (None, "not_stated"),
        "fees.rent": (900, "supported"),
    }
    [citation] = found["fields"]["rent"].citations
    assert (citation.words, citation.evidence) == ("900", "The rent is 900.")
    assert "secret" not in json.dumps(found["raw"].model_dump())


def test_structured_output_still_takes_a_schema_that_extraction_does_not():
    pair = {"type": "array", "prefixItems": [{"type": "integer"}]}
    with pytest.warns(UserWarning, match="The fields have no evidence. pair is a tuple"):
        found = structured({"title": "T", **fields(pair=pair)}, {"pair": [900]})
    assert (found["parsed"], "fields" in found) == ({"pair": [900]}, False)
