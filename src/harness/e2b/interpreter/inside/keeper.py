"""Keeps a sandbox's kernels, and answers the messenger. Usage: keeper.py LISTENING-DESCRIPTOR

An answer is lines of JSON: `{}` or a refusal; then a cell's events, or what was asked about
contexts; then the end.
"""

from __future__ import annotations

import contextlib
import json
import os
import secrets
import signal
import socket
import struct
import sys
import threading
from typing import Any

from context import Client, Context
from jupyter_kernel import spec_for
from kernel import FOLDER, RefusalError, error_event

MOST_CONTEXTS = 32
BOOK = FOLDER + "/contexts.json"  # for the keeper of a fork, or after the processes have ended


class Keeper:
    def __init__(self) -> None:
        self.cwd = os.getcwd()
        self.lock = threading.RLock()
        self.contexts = {"python-default": Context("python-default", self.cwd)}
        with contextlib.suppress(OSError, ValueError, TypeError), open(BOOK, "rb") as file:
            self.contexts.update({entry[0]: Context(*entry) for entry in json.load(file)})

    def all_contexts(self) -> list[Context]:
        with self.lock:
            return list(self.contexts.values())

    def save(self) -> None:
        # A full disk must not stop the cell that would make room.
        with self.lock, contextlib.suppress(OSError):
            entries = [[one.id, one.cwd, one.has_state()] for one in self.contexts.values()]
            with open(BOOK + ".new", "w", encoding="utf-8") as file:
                json.dump(entries, file)
            os.replace(BOOK + ".new", BOOK)

    def add(self, context: Context) -> Context:
        with self.lock:
            if len(self.contexts) >= MOST_CONTEXTS:
                message = f"the sandbox is at its limit of {MOST_CONTEXTS} contexts; remove one"
                raise RefusalError("invalid", message)
            self.contexts[context.id] = context
            return context

    def find(self, context_id: str) -> Context:
        with self.lock:
            if context_id not in self.contexts:
                raise RefusalError("not_found", f"there is no context `{context_id}`")
            return self.contexts[context_id]

    def run_cell(
        self, client: Client, words: list[str], terms: dict[str, Any], changed: dict[str, str]
    ) -> None:
        language, context_id = words[0], terms["context_id"]
        with self.lock:
            is_default = context_id == language + "-default"
            is_new = is_default and context_id not in self.contexts
            context = Context(context_id, self.cwd) if is_new else self.find(context_id)
            if context.kernel is None and language != "bash":
                spec_for(language)
            if is_new:
                self.add(context)
        client.accept()
        # The sandbox's own variables change with its grants.
        variables = {**changed, **terms["env"]} if language in ("python", "bash") else terms["env"]
        context.run(client, "".join(words[1:]), variables, self.save)

    def create(self, language: str, cwd: str) -> Context:
        cwd = os.path.normpath(os.path.join(self.cwd, cwd))
        if not os.path.isdir(cwd):
            raise RefusalError("invalid", f"the sandbox has no folder `{cwd}`")
        context = self.add(Context(f"{language}-{secrets.token_hex(12)}", cwd))
        try:
            with context.turn:
                context.start()
        except Exception:
            self.remove(context)
            raise
        return context

    def remove(self, context: Context) -> None:
        with self.lock:
            self.contexts.pop(context.id, None)
        context.is_removed = True
        context.reset("was ended because its context was removed")

    def manage(self, client: Client, verb: str, *operands: str) -> None:
        answer: object = None
        if verb == "create":
            answer = self.create(*operands).describe()
        elif verb == "list":
            answer = [context.describe() for context in self.all_contexts()]
        elif verb == "restart":
            self.find(*operands).reset("was ended because its context was restarted")
        elif verb == "remove":
            self.remove(self.find(*operands))
        self.save()
        client.accept()
        client.send(answer)

    def answer(self, client: Client, request: bytes) -> None:
        count, *fields = map(os.fsdecode, request.split(b"\0"))
        variables = (field.partition("=") for field in fields[: int(count)])
        changed = {name: value for name, _, value in variables if os.environ.get(name) != value}
        terms, program, *words = fields[int(count) :]
        if program == "run-cell":
            self.run_cell(client, words, json.loads(terms), changed)
        else:
            self.manage(client, *words)

    def serve(self, connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as reader:
            peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            if struct.unpack("iII", peer)[1] != os.getuid():
                return
            size = int.from_bytes(reader.read(4), "big")
            request = reader.read(size)
            if size == 0 or len(request) < size:
                return
            client = Client(connection)
            try:
                self.answer(client, request)
            except (RefusalError, OSError) as error:
                if client.is_accepted:
                    client.emit(error_event("CellRefused", str(error)))
                else:
                    client.has_failed = True
                    kind = error.kind if isinstance(error, RefusalError) else "invalid"
                    client.send({"refusal": kind, "message": str(error)})
            client.finish()


def main() -> None:
    # One that is ignored here would be ignored by the kernels.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    listener = socket.socket(fileno=int(sys.argv[1]))
    listener.set_inheritable(False)
    listener.settimeout(1)
    keeper = Keeper()
    while True:
        try:
            connection, _ = listener.accept()
        except OSError:
            for context in keeper.all_contexts():
                context.discard_output()
        else:
            threading.Thread(target=keeper.serve, args=[connection], daemon=True).start()


if __name__ == "__main__":
    main()
