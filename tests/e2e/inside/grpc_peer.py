"""Both ends of a gRPC service whose messages are plain bytes."""

import os
import queue
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc


def serve(certificate_file, key_file, token):
    """Prints its port, and serves callers that have the token until standard input ends."""

    def authenticate(context):
        if dict(context.invocation_metadata()).get("authorization") != f"Bearer {token}":
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "wrong token")

    def shout(message, context):
        authenticate(context)
        context.set_trailing_metadata([("seen", token)])
        return message.upper()

    def chat(messages, context):
        authenticate(context)
        for message in messages:
            yield message.upper()

    methods = {
        "Shout": grpc.unary_unary_rpc_method_handler(shout),
        "Chat": grpc.stream_stream_rpc_method_handler(chat),
    }
    handler = grpc.method_handlers_generic_handler("Mock", methods)
    server = grpc.server(ThreadPoolExecutor(), [handler])
    identity = (Path(key_file).read_bytes(), Path(certificate_file).read_bytes())
    port = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([identity]))
    server.start()
    print(port, flush=True)
    sys.stdin.read()
    server.stop(0)


def call(address):
    token = [("authorization", f"Bearer {os.environ['TOKEN']}")]
    with grpc.secure_channel(address, grpc.ssl_channel_credentials()) as channel:
        shout = channel.unary_unary("/Mock/Shout")
        answer, outcome = shout.with_call(b"unary", metadata=token, timeout=60)
        print(answer.decode(), dict(outcome.trailing_metadata())["seen"])

        # Each message waits for the answer to the one before, so neither way can be buffered.
        outbox = queue.Queue()
        chat = channel.stream_stream("/Mock/Chat")
        answers = chat(iter(outbox.get, None), metadata=token, timeout=60)
        for word in (b"one", b"two", b"three"):
            outbox.put(word)
            print(next(answers).decode())
        outbox.put(None)
        print(list(answers), answers.code().name)

        try:
            shout(b"anonymous", timeout=60)
        except grpc.RpcError as error:
            print(error.code().name)


{"serve": serve, "call": call}[sys.argv[1]](*sys.argv[2:])
