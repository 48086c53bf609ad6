"""The OpenAPI document that a daemon serves, as a judge of real requests and replies."""

import copy
import json

from jsonschema import Draft202012Validator


class Document:
    def __init__(self, provost):
        reply = provost.request("GET", "/openapi.json")
        assert reply.status == 200, reply.body
        self.whole = reply.json
        self.routes = {
            f"{method.upper()} {path}": described
            for path, methods in self.whole["paths"].items()
            for method, described in methods.items()
        }
        # Clients must bear with new keys, but this version may send none that it does not list.
        self.components = copy.deepcopy(self.whole["components"])
        for schema in self.components["schemas"].values():
            if "properties" in schema:
                schema["additionalProperties"] = False

    def validate(self, value, schema):
        checker = Draft202012Validator.FORMAT_CHECKER
        whole = {**schema, "components": self.components}
        Draft202012Validator(whole, format_checker=checker).validate(value)

    def request_schema(self, route):
        content = self.routes[route].get("requestBody", {}).get("content", {})
        return content.get("application/json", {}).get("schema")

    def request_fields(self, route):
        name = (self.request_schema(route) or {}).get("$ref", "").rpartition("/")[2]
        return set(self.components["schemas"][name]["properties"]) if name else set()

    def check_reply(self, route, reply):
        responses = self.routes[route]["responses"]
        described = responses.get(str(reply.status)) or responses[f"{reply.status // 100}XX"]
        if "$ref" in described:
            described = self.components["responses"][described["$ref"].rpartition("/")[2]]
        if reply.status == 101:
            return
        media_type = reply.headers["Content-Type"]
        schema = described["content"][media_type]["schema"]
        if media_type in ("application/jsonl", "application/x-ndjson"):
            self.validate([json.loads(line) for line in reply.body.splitlines()], schema)
        elif media_type.endswith("json"):
            self.validate(reply.json, schema)
