"""The API's own description. The walk of all routes holds their real replies against it."""

import pytest
from jsonschema import ValidationError
from openapi_spec_validator import OpenAPIV31SpecValidator

from api_document import Document
from driver import shell_action


def test_the_document_is_valid_openapi_3_1_and_needs_no_token(provost):
    provost.configure("listen: 127.0.0.1:0")
    served = provost.request("GET", "/openapi.json", url=provost.start_daemon()["url"])
    assert served.json["openapi"] == "3.1.0"
    OpenAPIV31SpecValidator(served.json).validate()


def test_a_schema_refuses_what_the_daemon_refuses(provost):
    provost.start_daemon()
    document = Document(provost)
    schema = document.request_schema("POST /v1/operations")
    good = {"action": shell_action("true"), "checks": [{"type": "command", "command": "true"}]}
    document.validate(good, schema)
    document.check_reply("POST /v1/operations", provost.request("POST", "/v1/operations", good))
    for bad in (
        {},
        {"action": {"type": "exec"}},
        {"action": {"type": "dance", "argv": ["true"]}},
        good | {"timeout_ms": "soon"},
        good | {"environment": {"isolation": "strong"}},
        good | {"colour": "red"},
    ):
        assert provost.request("POST", "/v1/operations", bad).status == 400
        with pytest.raises(ValidationError):
            document.validate(bad, schema)
