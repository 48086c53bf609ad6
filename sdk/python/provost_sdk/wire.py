"""The only difference between the two clients: how they wait.

All else is written once, as coroutines. On a `BlockingWire` these never suspend, so the blocking
client runs them to their end without an event loop.
"""

import asyncio
import os
import socket
import time
import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any, Protocol, TypeVar

import httpx

from .address import Address

T = TypeVar("T")

_LONGEST_SOCKET_PATH = 107
_LONGEST_DELAY_OF_A_CANCEL = 30
# A peer that has vanished is noticed in a minute, and not in the system's two hours.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}


class Wire(Protocol):
    async def send(self, request: httpx.Request) -> httpx.Response: ...
    def body_of(self, response: httpx.Response) -> AsyncGenerator[bytes, None]: ...
    def as_content(self, blocks: Iterable[bytes]) -> Iterable[bytes] | AsyncIterator[bytes]: ...
    async def sleep(self, seconds: float) -> None: ...
    async def offload(self, work: Callable[[], T]) -> T: ...
    async def uninterrupted(self, work: Awaitable[T]) -> T: ...
    async def close(self) -> None: ...


def _transport_options(wire: Wire, address: Address) -> dict[str, Any]:
    options: dict[str, Any] = {
        "verify": address.tls_context(),
        "limits": httpx.Limits(max_connections=None, max_keepalive_connections=20),
    }
    if address.url:
        probing = [
            (socket.IPPROTO_TCP, getattr(socket, name), value)
            for name, value in _KEEPALIVE.items()
            if hasattr(socket, name)
        ]
        return options | {"socket_options": [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1), *probing]}
    path = address.socket
    if len(bytes(path)) <= _LONGEST_SOCKET_PATH:
        return options | {"uds": str(path)}
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    weakref.finalize(wire, os.close, folder)
    return options | {"uds": f"/proc/self/fd/{folder}/{path.name}"}


class AsyncWire:
    def __init__(self, address: Address) -> None:
        self._transport = httpx.AsyncHTTPTransport(**_transport_options(self, address))

    async def send(self, request: httpx.Request) -> httpx.Response:
        return await self._transport.handle_async_request(request)

    async def body_of(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        try:
            async for block in response.aiter_bytes():
                yield block
        finally:
            await response.aclose()

    async def as_content(self, blocks: Iterable[bytes]) -> AsyncIterator[bytes]:
        for block in blocks:
            yield block

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def offload(self, work: Callable[[], T]) -> T:
        return await asyncio.to_thread(work)

    async def uninterrupted(self, work: Awaitable[T]) -> T:
        """A cancel of the calling task is raised when the work has ended."""
        task = asyncio.ensure_future(work)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            with suppress(Exception):
                await asyncio.wait_for(task, _LONGEST_DELAY_OF_A_CANCEL)
            raise

    async def close(self) -> None:
        await self._transport.aclose()


class BlockingWire:
    def __init__(self, address: Address) -> None:
        self._transport = httpx.HTTPTransport(**_transport_options(self, address))

    async def send(self, request: httpx.Request) -> httpx.Response:
        return self._transport.handle_request(request)

    async def body_of(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        try:
            for block in response.iter_bytes():
                yield block
        finally:
            response.close()

    def as_content(self, blocks: Iterable[bytes]) -> Iterable[bytes]:
        return blocks

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def offload(self, work: Callable[[], T]) -> T:
        return work()

    async def uninterrupted(self, work: Awaitable[T]) -> T:
        return await work

    async def close(self) -> None:
        self._transport.close()
