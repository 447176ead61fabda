"""Requests to one address, and their failures as our errors. Awaited on the background loop."""

import asyncio
import json
import os
import random
import re
import ssl
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError

from pickcite.engines.requests import naming_bad_options
from pickcite.errors import (
    ContextOverflowError,
    EngineClosedError,
    EngineError,
    InputError,
    PickciteError,
    UnsupportedError,
)

_RETRIED = (429, 500, 502, 503, 504)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0
_CONNECT_SECONDS = 10.0
# In the words of vLLM, SGLang, llama.cpp, Ollama, LM Studio and OpenAI.
_OVERFLOW = re.compile(
    r"(?i)maximum (?:context|model|allowed) length|exceeds? the .{0,20}context|context overflows"
)

T = TypeVar("T", bound=BaseModel)


class NotFoundError(EngineError):
    """The server knows no such route, or no such model."""


class TransientError(EngineError):
    """A failure after which the same request may safely be sent again."""

    def __init__(self, message: str, pause: float = 0.0) -> None:
        super().__init__(message)
        self.pause = pause


class HttpOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)

    api_key: SecretStr | None = None
    verify: bool | ssl.SSLContext | str | os.PathLike[str] = True
    """Whether to check the server's certificate, or a CA bundle or context to check it with."""
    timeout: float = Field(default=600, gt=0)
    """The seconds for which the server may say nothing. A laptop takes minutes to read."""
    max_retries: int = Field(default=4, ge=0)
    max_connections: int = Field(default=64, ge=1)
    """Further requests wait their turn here."""


class _Pool:
    """A client for each connection: httpx goes through all of a client's for every request."""

    def __init__(self, size: int, new: Callable[[], httpx.AsyncClient], sync: httpx.Client) -> None:
        self._turns, self._new = asyncio.Semaphore(size), new
        self.sync, self.alone = sync, asyncio.Lock()
        self.clients = [new()]
        self._idle = [*self.clients]

    @asynccontextmanager
    async def lent(self) -> AsyncIterator[httpx.AsyncClient]:
        async with self._turns:
            if not self._idle:
                self.clients.append(self._new())
                self._idle.append(self.clients[-1])
            client = self._idle.pop()
            try:
                yield client
            finally:
                self._idle.append(client)


class Session:
    def __init__(self, url: str, **options: Any) -> None:
        with naming_bad_options(HttpOptions):
            self._options = given = HttpOptions(**options)
        self.url = _checked_url(url)
        key = given.api_key.get_secret_value().strip() if given.api_key else ""
        if not (key.isascii() and key.isprintable()):
            raise InputError("api_key must be printable ASCII.")
        self._key = SecretStr(key)
        self._verify = _trust(given.verify)
        self._pools = {os.getpid(): self._new_pool()}

    async def json(self, route: str, body: dict[str, Any] | None = None) -> Any:
        """GET, or POST a body. Nothing that pickcite sends changes the server's state."""
        attempt = 0
        while True:
            try:
                return await self.json_once(route, body)
            except TransientError as error:
                await self.pause(attempt := attempt + 1, error)

    async def json_once(self, route: str, body: dict[str, Any] | None = None) -> Any:
        async with self._request(route, body) as response:
            return self._parsed(await response.aread())

    def json_now(self, route: str, body: dict[str, Any]) -> Any:
        """For a quick route, from sync code on any thread."""
        if self._pool.sync.is_closed:
            raise EngineClosedError("The connection was closed.")
        attempt = 0
        while True:
            try:
                with self._failures():
                    response = self._pool.sync.post(route, json=body)
                self._check(response)
                return self._parsed(response.content)
            except TransientError as error:
                time.sleep(self._seconds(attempt := attempt + 1, error))

    async def events(self, route: str, body: dict[str, Any]) -> AsyncGenerator[Any, None]:
        """One attempt at a stream of server-sent events, or of lines of JSON."""
        async with self._request(route, body) as response:
            pending = b""
            # Not by `aiter_lines`, which also breaks at a U+2028 in the model's text.
            async for chunk in response.aiter_bytes():
                *lines, pending = (pending + chunk).split(b"\n")
                for data in (line.removeprefix(b"data:").strip() for line in lines):
                    if data.startswith(b"{"):
                        yield self._parsed(data)

    def parse(self, kind: type[T], body: object) -> T:
        try:
            return kind.model_validate(body)
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"]))
            raise EngineError(
                f"{self.url} sent a reply of another form: {where}: {fault['msg']}."
            ) from None

    @property
    def alone(self) -> asyncio.Lock:
        """For requests that are best sent with no others between them."""
        return self._pool.alone

    async def pause(self, attempt: int, error: TransientError) -> None:
        await asyncio.sleep(self._seconds(attempt, error))

    def _seconds(self, attempt: int, error: TransientError) -> float:
        """How long to wait after this many failed attempts, unless it is time to give up."""
        if attempt > self._options.max_retries or error.pause > _LONGEST_PAUSE:
            raise EngineError(f"{error} (Attempts: {attempt}.)") from None
        backoff = _FIRST_PAUSE * 2.0 ** min(attempt - 1, 6) * random.SystemRandom().uniform(1, 1.5)
        return max(backoff, error.pause)

    async def close(self) -> None:
        self._pool.sync.close()
        for client in self._pool.clients:
            await client.aclose()

    def __getstate__(self) -> None:
        raise UnsupportedError("A connection cannot be pickled, as it may hold an API key.")

    @property
    def _pool(self) -> _Pool:
        """By process: a forked child must not speak on its parent's connections."""
        if os.getpid() not in self._pools:
            self._pools[os.getpid()] = self._new_pool()
        return self._pools[os.getpid()]

    def _new_pool(self) -> _Pool:
        given, key = self._options, self._key.get_secret_value()
        options: dict[str, Any] = {
            "base_url": self.url,
            "headers": {"Authorization": f"Bearer {key}"} if key else {},
            "verify": self._verify,
            "timeout": httpx.Timeout(given.timeout, connect=min(given.timeout, _CONNECT_SECONDS)),
            # uvicorn closes an idle connection after five seconds.
            "limits": httpx.Limits(max_connections=None, keepalive_expiry=4),
        }
        return _Pool(
            given.max_connections, lambda: httpx.AsyncClient(**options), httpx.Client(**options)
        )

    @asynccontextmanager
    async def _request(self, route: str, body: Any) -> AsyncIterator[httpx.Response]:
        method = "GET" if body is None else "POST"
        with self._failures():
            async with (
                self._pool.lent() as client,
                client.stream(method, route, json=body) as response,
            ):
                if not response.is_success:
                    await response.aread()
                self._check(response)
                yield response

    def _check(self, response: httpx.Response) -> None:
        if not response.is_success:
            wait = response.headers.get("Retry-After", "")
            pause = int(wait) if wait.isdecimal() else 0
            raise self._refusal(response.status_code, _reason(response), pause)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
            return
        except (httpx.ReadTimeout, httpx.WriteTimeout):
            # The server may still be at work on it, and a copy would only add to its load.
            seconds = self._options.timeout
            failure = EngineError(f"{self.url} timed out: it said nothing for {seconds:g} s.")
        except httpx.HTTPError as error:
            kind = EngineError if "[SSL" in str(error) else TransientError
            failure = kind(self._redacted(f"The connection to {self.url} failed: {error!r}."))
        raise failure from None  # httpx's error has the request, which holds the key.

    def _parsed(self, data: bytes) -> Any:
        try:
            found = json.loads(data)
        except ValueError:
            raise EngineError(self._redacted(f"{self.url} sent no JSON: {data!r}")[:400]) from None
        match found:
            case {"error": {"message": str(reason), "code": int(status)}}:
                raise self._refusal(status, reason)
            case {"error": reason} if reason:
                raise self._refusal(500, str(reason))
        return found

    def _refusal(self, status: int, reason: str, pause: float = 0) -> PickciteError:
        message = self._redacted(f"{self.url} answered {status}: {reason}")[:1000]
        if _OVERFLOW.search(reason):
            return ContextOverflowError(message)
        if status in _RETRIED:
            return TransientError(message, pause)
        if status in (400, 413, 422):
            return InputError(message)
        if status == 404:
            return NotFoundError(message)
        if status in (403, 405, 501):
            return UnsupportedError(message)
        return EngineError(message + " Check api_key=." * (status == 401))

    def _redacted(self, text: str) -> str:
        key = self._key.get_secret_value()
        return text.replace(key, "***") if key else text


def _checked_url(url: str) -> str:
    try:
        parsed = httpx.URL(url)
    except (httpx.InvalidURL, TypeError):
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise InputError("The server's address must look like http://host:port or https://host.")
    if parsed.userinfo or parsed.query:
        raise InputError("The server's address must hold no credentials or query. Use api_key=.")
    return str(parsed).rstrip("/").removesuffix("/v1")


def _trust(verify: Any) -> ssl.SSLContext:
    if isinstance(verify, bool | ssl.SSLContext):
        return httpx.create_ssl_context(verify)
    try:
        return ssl.create_default_context(cafile=verify)
    except OSError as error:
        raise InputError(f"Cannot read the CA bundle {verify}: {error}") from None


def _reason(response: httpx.Response) -> str:
    try:
        found = response.json()
    except ValueError:
        return response.text or response.reason_phrase
    match found:
        case {"error": {"message": reason} | reason} | {"message": reason} | {"detail": reason}:
            return str(reason)
    return response.text
