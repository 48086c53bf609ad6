"""A web server for HTTP/1.1 and, over TLS, HTTP/2. A function gives the reply to each request."""

import collections
import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, field

import h2.config
import h2.connection
import h2.events
import h2.exceptions
import h2.settings
import h11

from mocks.tcp import Server

# git with libcurl 7.88 sometimes never ends a push that has had to wait for HTTP/2's window.
WINDOW = 1 << 24


@dataclass
class Request:
    version: str
    method: str
    target: str
    headers: dict  # names are in lower case
    body: bytearray = field(default_factory=bytearray)


@dataclass
class Response:
    body: bytes | Iterable[bytes] = b""  # each piece is written as soon as it is there
    status: int = 200
    headers: dict = field(default_factory=dict)

    def fields(self):
        length = {"content-length": str(len(self.body))} if isinstance(self.body, bytes) else {}
        return list((length | self.headers).items())

    def pieces(self, request):
        if request.method == "HEAD":
            return []
        return [self.body] if isinstance(self.body, bytes) else self.body


def greet(_request):
    return Response(b"hello\n")


def redirect_to(url):
    return lambda _request: Response(status=302, headers={"location": url})


def as_text(fields):
    return {name.decode("latin-1"): value.decode("latin-1") for name, value in fields}


class WebServer(Server):
    """A request is in `requests` from the moment that its head has arrived."""

    def __init__(self, respond, tls, **where):
        super().__init__(self.serve_either, tls, **where)
        self.respond = respond
        self.requests = []

    def url(self, path="/", name="api.test"):
        return f"{'https' if self.tls else 'http'}://{self.at(name)}{path}"

    @property
    def targets(self):
        return [request.target for request in self.requests]

    def serve_either(self, connection):
        with contextlib.suppress(h11.RemoteProtocolError, h2.exceptions.ProtocolError):
            if self.tls and connection.stream.selected_alpn_protocol() == "h2":
                Http2Session(self, connection).serve()
            else:
                self.serve_http1(connection)

    def serve_http1(self, connection):
        state = h11.Connection(h11.SERVER)
        while not isinstance(event := state.next_event(), h11.ConnectionClosed):
            if event is h11.NEED_DATA:
                state.receive_data(connection.receive())
            elif isinstance(event, h11.Request):
                method, target = event.method.decode(), event.target.decode()
                request = Request("1.1", method, target, as_text(event.headers))
                self.requests.append(request)
                if state.they_are_waiting_for_100_continue:
                    go_on = h11.InformationalResponse(status_code=100, headers=[])
                    connection.send(state.send(go_on))
            elif isinstance(event, h11.Data):
                request.body += event.data
            else:
                response = self.respond(request)
                head = h11.Response(status_code=response.status, headers=response.fields())
                connection.send(state.send(head))
                for piece in response.pieces(request):
                    connection.send(state.send(h11.Data(piece)))
                connection.send(state.send(h11.EndOfMessage()))
                if state.our_state is h11.MUST_CLOSE:
                    return
                state.start_next_cycle()


class Http2Session:
    """Answers one request at a time."""

    def __init__(self, server, connection):
        self.server = server
        self.connection = connection
        self.state = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        self.requests = {}
        self.complete = collections.deque()

    def serve(self):
        self.state.initiate_connection()
        self.state.update_settings({h2.settings.SettingCodes.INITIAL_WINDOW_SIZE: WINDOW})
        self.state.increment_flow_control_window(WINDOW)
        while True:
            while self.complete:
                self.answer(self.complete.popleft())
            self.exchange()

    def flush(self):
        self.connection.send(self.state.data_to_send())

    def exchange(self):
        self.flush()
        if not (data := self.connection.receive()):
            raise ConnectionResetError
        for event in self.state.receive_data(data):
            if isinstance(event, h2.events.RequestReceived):
                headers = as_text(event.headers)
                request = Request("2", headers[":method"], headers[":path"], headers)
                self.requests[event.stream_id] = request
                self.server.requests.append(request)
            elif isinstance(event, h2.events.DataReceived):
                self.requests[event.stream_id].body += event.data
                self.state.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            elif isinstance(event, h2.events.StreamEnded):
                self.complete.append(event.stream_id)

    def answer(self, stream):
        request = self.requests[stream]
        response = self.server.respond(request)
        self.state.send_headers(stream, [(":status", str(response.status)), *response.fields()])
        for piece in map(memoryview, response.pieces(request)):
            while piece:
                window = self.state.local_flow_control_window(stream)
                if size := min(window, self.state.max_outbound_frame_size):
                    self.state.send_data(stream, bytes(piece[:size]))
                    piece = piece[size:]
                    self.flush()
                else:
                    self.exchange()
        self.state.end_stream(stream)
