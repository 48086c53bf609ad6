"""Hands one request to the keeper and prints its answer. It is installed under two names:

    run-cell LANGUAGE CODE...    with the context and the variables as JSON on standard input
    contexts create LANGUAGE CWD | list | restart ID | remove ID

It runs for every cell, so it imports nothing that takes time.
"""

import _socket
import os
import signal
import sys

FAILED = 1
KEEPER_LOST = 70
NO_KEEPER = 75
ENDINGS = {
    b'{"type": "end_of_execution", "failed": false}\n': 0,
    b'{"type": "end_of_execution", "failed": true}\n': FAILED,
}


def print_answer(keeper: _socket.socket) -> bytes:
    """Returns its last bytes."""
    tail = b""
    while block := keeper.recv(1 << 16):
        sys.stdout.buffer.write(block)
        sys.stdout.buffer.flush()
        tail = (tail + block)[-64:]
    return tail


def main() -> int:
    folder, name = os.path.split(sys.argv[0])
    keeper = _socket.socket(_socket.AF_UNIX)
    try:
        keeper.connect("\0" + folder)
    except ConnectionRefusedError:
        return NO_KEEPER

    variables = [b"=".join(pair) for pair in os.environb.items()]
    words = [os.fsencode(word) for word in (name, *sys.argv[1:])]
    request = b"\0".join([b"%d" % len(variables), *variables, sys.stdin.buffer.read(), *words])
    # The keeper then interrupts the cell, and this ends when the cell has.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: keeper.shutdown(_socket.SHUT_WR))
    try:
        keeper.sendall(len(request).to_bytes(4, "big") + request)
        tail = print_answer(keeper)
    except ConnectionError:
        tail = b""
    for ending, code in ENDINGS.items():
        if tail.endswith(ending):
            return code
    print(f"the keeper of the kernels has ended; see {folder}/keeper.log", file=sys.stderr)
    return KEEPER_LOST


if __name__ == "__main__":
    sys.exit(main())
