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


@pytest.mark.parametrize("caught", [{"url": ""}, {"url": "https://a.test/", "exact": True}])
def test_no_decision_is_previewed_for_a_request_that_only_the_gateway_can_catch(provost, caught):
    provost.start_daemon()
    action = {"type": "call", "request": {"method": "GET", **caught}}
    reply = provost.request("POST", "/v1/policy/decisions", {"action": action})
    assert reply.status == 400
    assert "only the daemon sets" in reply.json["detail"]


def test_a_query_value_of_the_wrong_type_is_refused_before_anything_runs(provost):
    provost.start_daemon()
    proposal = {"action": shell_action("true")}
    reply = provost.request("POST", "/v1/operations?wait_for_approval=maybe", proposal)
    assert "`wait_for_approval` must be true or false" in reply.json["detail"]
    assert provost.request("GET", "/v1/operations").json == []
    assert provost.request("POST", "/v1/operations?wait_for_approval", proposal).status == 200
