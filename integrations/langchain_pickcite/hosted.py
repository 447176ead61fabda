"""Any LangChain decision model, such as a hosted one, in an engine's place."""

from dataclasses import dataclass
from typing import Any

from langchain_core import decisions as lc
from pydantic import TypeAdapter

from pickcite import Engine, EngineError, InputError, PickciteError, UnsupportedError
from pickcite.adapters import DecisionEngine, as_engine
from pickcite.engines import Scheduling

_QUESTIONS: TypeAdapter[dict[str, lc.Question]] = TypeAdapter(dict[str, lc.Question])


@as_engine.register
def _hosted(given: lc.BaseDecisionModel) -> Engine:
    return DecisionEngine(given.model, _Hosted(given))


@dataclass(frozen=True)
class _Hosted:
    model: lc.BaseDecisionModel

    async def decide(self, request: dict[str, Any], scheduling: Scheduling) -> Any:
        if request.get("images") or scheduling != Scheduling():
            raise UnsupportedError("A LangChain decision model takes no images, lora or priority.")
        questions = _QUESTIONS.validate_python(request["questions"])
        try:
            response = await self.model.ainvoke({"state": request["state"], "questions": questions})
        except PickciteError:
            raise
        except Exception as error:  # Each provider has errors of its own.
            status = getattr(getattr(error, "response", error), "status_code", None)
            is_refusal = isinstance(error, ValueError) or status in (400, 413, 422)
            kind = InputError if is_refusal else EngineError
            raise kind(f"{self.model.model} gave no answer: {error}") from error
        return response.model_dump(mode="json")
