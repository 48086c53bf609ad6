"""A shop that takes orders, and misbehaves as it is told."""

import collections
import json
import threading
import urllib.parse

from mocks.web import Response


class DroppedError(ConnectionResetError):
    """Ends the connection without a reply."""


def answer(value, status=200):
    return Response(json.dumps(value).encode(), status, {"content-type": "application/json"})


class Shop:
    """`faults` holds, for an order's sku, what to do with each POST for it in turn:

    drop   commit, and close without a reply
    lose   close without committing
    late   close, and commit after `lateness` seconds
    error  commit, and answer 500
    busy   answer 503 without committing
    blank  answer 200 without committing
    or a function, which is called with the commit and gives the response.
    """

    def __init__(self, mocks, tls=False):
        self.orders = []
        self.posts = []
        self.faults = collections.defaultdict(list)
        self.lateness = 0.05
        self.is_blind = False  # its status query fails
        self.timers = []
        self.lock = threading.Lock()
        self.server = (mocks.https if tls else mocks.http)(self.respond)
        self.url = self.server.url("")
        self.at = self.server.at()

    def orders_of(self, sku):
        return [order for order in self.orders if order["sku"] == sku]

    def commit(self, order, key):
        with self.lock:
            same = [known for known in self.orders if key and known["key"] == key]
            if not same:
                self.orders.append(
                    {**order, "id": f"o-{len(self.posts)}-{len(self.orders)}", "key": key}
                )
            return (same or self.orders)[-1]

    def await_late_commits(self):
        for timer in self.timers:
            timer.join()

    def respond(self, request):
        url = urllib.parse.urlsplit(request.target)
        found = [order for order in self.orders if url.path == f"/orders/{order['id']}"]
        if request.method == "POST" and url.path == "/orders":
            return self.take_order(request)
        if request.method == "GET" and url.path == "/orders":
            wanted = dict(urllib.parse.parse_qsl(url.query)).items()
            found = [order for order in self.orders if wanted <= order.items()]
            return (
                answer({}, 503) if self.is_blind else answer({"count": len(found), "orders": found})
            )
        if found and request.method == "DELETE":
            self.orders.remove(found[0])
        return answer(found[0]) if found else answer({"error": "not found"}, 404)

    def take_order(self, request):
        order = json.loads(request.body)
        self.posts.append(request)
        faults = self.faults[order.get("sku")]
        fault = faults.pop(0) if faults else None

        def commit():
            return self.commit(order, request.headers.get("idempotency-key"))

        if callable(fault):
            return fault(commit)
        if fault in (None, "drop", "error"):
            made = commit()
        if fault == "late":
            self.timers.append(threading.Timer(self.lateness, commit))
            self.timers[-1].start()
        if fault in ("drop", "lose", "late"):
            raise DroppedError
        statuses = {"error": 500, "busy": 503, "blank": 200}
        return answer({}, statuses[fault]) if fault else answer(made, 201)

    def create(self, settle="200ms", **changes):
        """The definition of `orders.create`. A change to None leaves that key out."""
        lookup = self.url + "/orders?ref={operation_id}"
        body = {"sku": "{sku}", "quantity": "{quantity}", "ref": "{operation_id}"}
        status = {"url": lookup, "applied": {"/count": 1}, "absent": {"/count": 0}}
        status |= {"resource_id": "/orders/0/id"} | ({"settle": settle} if settle else {})
        properties = {"sku": {"type": "string"}, "quantity": {"type": "integer", "minimum": 1}}
        definition = {
            "risk": "high",
            "input": {"type": "object", "required": ["sku"], "properties": properties},
            "target": "shop/orders/{sku}",
            "routes": [
                http_route("POST", self.url + "/orders", json=body) | {"resource_id": "/id"}
            ],
            "idempotency": "none",
            "status": status,
            "checks": [{"type": "http", "url": lookup, "json": {"/count": 1}}],
            "compensation": {"capability": "orders.delete", "arguments": {"id": "{resource_id}"}},
            "unrecoverable": "The order has shipped.",
        }
        return {key: value for key, value in (definition | changes).items() if value is not None}

    def delete(self, **changes):
        order = self.url + "/orders/{id}"
        status = {"url": order, "applied": {"/status": 404}, "absent": {"/id": "{id}"}}
        return {
            "risk": "high",
            "input": {"required": ["id"], "properties": {"id": {"type": "string"}}},
            "target": "shop/orders/{id}",
            "routes": [http_route("DELETE", order)],
            "idempotency": "none",
            "status": status | {"settle": "200ms"},
            "checks": [{"type": "http", "url": order, "status": 404}],
            "compensation": "none",
            "unrecoverable": "Always.",
        } | changes

    def capabilities(self, **changes):
        return {"orders.create": self.create(**changes), "orders.delete": self.delete()}


def http_route(method, url, **request):
    return {"channel": "http", "request": {"method": method, "url": url, **request}}
