"""The bytes of an artifact, checked against its hash."""

import hashlib
from contextlib import aclosing
from io import BytesIO
from typing import IO

from .connection import Connection, Request, Retries, path_of
from .errors import ProvostError


async def read_artifact(connection: Connection, artifact_id: str) -> bytes:
    with BytesIO() as content:
        await download_artifact(connection, artifact_id, content)
        return content.getvalue()


async def download_artifact(connection: Connection, artifact_id: str, file: IO[bytes]) -> None:
    artifact = await connection.get(path_of("artifacts", artifact_id))
    request = Request("GET", path_of("artifacts", artifact_id, "/content"))
    retries = Retries(connection, request)
    while True:
        file.seek(0)
        digest = hashlib.sha256()
        try:
            async with aclosing(connection.try_once(request)) as blocks:
                async for block in blocks:
                    digest.update(block)
                    file.write(block)
            break
        except ProvostError as error:
            await retries.pause_or_raise(error)
    if f"sha256:{digest.hexdigest()}" != artifact["content_hash"]:
        raise ProvostError(f"the bytes received for {artifact_id} do not have its hash")
