"""Decisions from a server's `/v1/systemone`."""

from typing import Any

from pickcite import concurrency
from pickcite.engines.deciders import DecisionEngine
from pickcite.engines.requests import Scheduling
from pickcite.engines.server import discovery
from pickcite.engines.server.relay import Relay
from pickcite.engines.server.session import Session

_ROUTE = "/v1/systemone"


class SystemOneEngine(DecisionEngine):
    survives_fork = True

    def __init__(self, session: Session, model: str | None) -> None:
        # A hosted service need not list its models.
        card = None if model else concurrency.run(discovery.find_model(session, None))
        self._client = _Client(session, card.id if card else str(model))
        super().__init__(self._client.model, self._client)
        self.address, self.origin = session.url, (card and card.root) or self.model

    def _close(self) -> None:
        self._client.close()


class _Client:
    def __init__(self, session: Session, model: str) -> None:
        self.model, self._session, self._relay = model, session, Relay()

    async def decide(self, request: dict[str, Any], scheduling: Scheduling) -> Any:
        priority = {"priority": scheduling.priority} if scheduling.priority else {}
        body = {"model": scheduling.lora or self.model, **request, **priority}
        return await self._relay.call(lambda: self._session.json(_ROUTE, body))

    def close(self) -> None:
        self._relay.close()
        concurrency.start(self._session.close())
