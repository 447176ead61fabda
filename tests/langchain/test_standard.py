"""LangChain's own suites for chat models."""

import pytest
from langchain_tests.integration_tests import ChatModelIntegrationTests
from langchain_tests.unit_tests import ChatModelUnitTests

from langchain_pickcite import ChatPickcite
from tests.models import SMALL


class Pickcite:
    chat_model_class = ChatPickcite
    # There is no server, so no time-out, retry or key; and an engine runs one model.
    standard_chat_model_params = {"temperature": 0, "max_tokens": 100, "stop": []}  # noqa: RUF012
    supports_model_override = False
    supports_json_mode = True
    supports_anthropic_inputs = False


class TestUnit(Pickcite, ChatModelUnitTests):
    chat_model_params = {"model": SMALL}  # noqa: RUF012

    @pytest.mark.xfail(reason="allowed_objects='all' covers only LangChain's own list of partners")
    def test_serdes(self, model, snapshot):
        super().test_serdes(model, snapshot)


class TestIntegration(Pickcite, ChatModelIntegrationTests):
    @pytest.fixture(autouse=True)
    def _share_the_engine(self, small_engine):
        self.engine = small_engine

    @property
    def chat_model_params(self):
        return {"engine": self.engine}
