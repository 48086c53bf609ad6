"""Requests, and when one is sent again."""

import json
import random
import ssl
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

import httpx

from .address import Address
from .errors import (
    ProblemError,
    ProvostError,
    ReplyLostError,
    UnreachableError,
    error_of,
    invalid,
    is_turned_away,
)
from .wire import Wire

_CONNECT_TIMEOUT = 10.0
_LONGEST_RETRY_AFTER = 60


def path_of(collection: str, name: str, below: str = "") -> str:
    if name in ("", ".", ".."):
        raise invalid(f"`{name}` names none of the {collection}")
    return f"/v1/{collection}/{quote(name, safe='')}{below}"


def label_filter(labels: Mapping[str, str] | None) -> dict[str, list[str]]:
    return {"label": [f"{key}={value}" for key, value in (labels or {}).items()]}


@dataclass
class Request:
    method: str
    path: str
    query: Mapping[str, object] = field(default_factory=dict)
    json: object = None
    content: bytes | Callable[[], Iterable[bytes]] | None = None
    operation_id: str | None = None  # the one in the query or the body, which makes it repeatable
    is_idempotent: bool = False
    longest_silence: float | None = None
    finishes_its_try: bool = False  # a cancelled task ends only a pause between two tries

    @property
    def can_be_repeated(self) -> bool:
        return self.method == "GET" or self.is_idempotent or self.operation_id is not None


class Retries:
    """The tries that one request has left."""

    def __init__(self, connection: "Connection", request: Request) -> None:
        self._connection = connection
        self._request = request
        self._failures = 0
        self._loss: ReplyLostError | None = None

    def note_progress(self) -> None:
        self._failures = 0

    async def pause_or_raise(self, error: ProvostError) -> None:
        error.operation_id = self._request.operation_id
        if isinstance(error, ReplyLostError):
            self._loss = error
        pause = self._pause_after(error)
        self._failures += 1
        if pause is not None and self._failures <= self._connection.retries:
            await self._connection.wire.sleep(pause)
        elif self._loss and is_turned_away(error):
            loss = ReplyLostError(f"{self._loss}; then: {error}")
            loss.operation_id = error.operation_id
            raise loss from error
        else:
            raise error

    def _pause_after(self, error: ProvostError) -> float | None:
        if isinstance(error, ProblemError):
            # With Retry-After, the daemon says that it has done nothing.
            pause = error.retry_after if error.status in (429, 503) else None
            return pause if pause is not None and pause <= _LONGEST_RETRY_AFTER else None
        if isinstance(error, ReplyLostError) and not self._request.can_be_repeated:
            return None
        if isinstance(error, _HopelessError):
            return None
        return min(0.1 * 2.0 ** min(self._failures, 6), 5) * random.uniform(0.5, 1)


class _HopelessError(UnreachableError):
    """Another try would end in the same way."""


def _is_untrusted(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


class Connection:
    def __init__(self, address: Address, wire: Wire, retries: int) -> None:
        self.address = address
        self.wire = wire
        self.retries = retries

    async def get(self, path: str, **query: object) -> Any:
        return await self.json(Request("GET", path, query))

    async def json(self, request: Request) -> Any:
        body = await self.read(request)
        try:
            return json.loads(body)
        except ValueError:
            raise ProvostError(f"the reply is not JSON; is this Provost? {body[:200]!r}") from None

    async def read(self, request: Request) -> bytes:
        retries = Retries(self, request)
        while True:
            try:
                reply = self.read_once(request)
                return await (self.wire.uninterrupted(reply) if request.finishes_its_try else reply)
            except ProvostError as error:
                await retries.pause_or_raise(error)

    async def read_once(self, request: Request) -> bytes:
        async with aclosing(self.try_once(request)) as blocks:
            return b"".join([block async for block in blocks])

    async def try_once(self, request: Request) -> AsyncGenerator[bytes, None]:
        """The body of a reply of success, as it arrives."""
        try:
            response = await self._send(request)
            async with aclosing(self.wire.body_of(response)) as blocks:
                if not response.is_success:
                    body = b"".join([block async for block in blocks])
                    retry_after = response.headers.get("Retry-After", "")
                    raise error_of(response.status_code, body, retry_after)
                async for block in blocks:
                    yield block
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            message = f"cannot reach {self.address.url or self.address.socket}: {error}"
            if _is_untrusted(error):
                hint = "PROVOST_CA_FILE names an authority to trust"
                raise _HopelessError(f"{message}; {hint}") from error
            raise UnreachableError(message) from error
        except httpx.TransportError as error:
            message = f"the reply to {request.method} {request.path} was lost: {error!r}"
            raise ReplyLostError(message) from error

    async def _send(self, request: Request) -> httpx.Response:
        try:
            return await self.wire.send(self._build(request))
        except httpx.ConnectError:
            if self.address.url:
                raise
        try:
            await self.wire.offload(self.address.start_daemon)
        except UnreachableError as error:
            raise _HopelessError(*error.args) from None
        return await self.wire.send(self._build(request))

    def _build(self, request: Request) -> httpx.Request:
        given = {key: value for key, value in request.query.items() if value is not None}
        query = urlencode(given, doseq=True, quote_via=quote, errors="surrogateescape")
        url = (self.address.url or "http://localhost") + request.path + (query and f"?{query}")
        token, content = self.address.token, request.content
        return httpx.Request(
            request.method,
            url,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            json=request.json,
            content=self.wire.as_content(content()) if callable(content) else content,
            extensions={"timeout": {"connect": _CONNECT_TIMEOUT, "read": request.longest_silence}},
        )
