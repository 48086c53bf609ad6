"""Usage: websocket_client.py URL MESSAGE...; prints the answer to each before it sends the next."""

import os
import sys

from websockets.sync.client import connect

url, *messages = sys.argv[1:]
with connect(url, additional_headers={"Authorization": f"Bearer {os.environ['TOKEN']}"}) as peer:
    for message in messages:
        peer.send(message)
        answer = peer.recv(60)
        print(answer if isinstance(answer, str) else answer.decode())
print(peer.close_code)
