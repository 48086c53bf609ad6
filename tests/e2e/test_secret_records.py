"""A value that a proposal or its output holds stays out of the record, and out of the verdict."""

import json
import os

from driver import shell_action
from sandbox import files_holding, set_secret


def test_a_sentence_that_is_cut_short_shows_no_start_of_a_value(provost):
    value = os.urandom(80).hex()
    set_secret(provost, "TOKEN", value, "--host", "api.test")
    flags = ["--check", f"false {value}", "--check-allow", f"api.test/bot{value}/**"]
    flags += ["--protect", value, "--operation-id", "job"]
    assert provost.observe(f"rm -rf /tmp/{value}", *flags)["verdict"] == "failed"
    assert "[secret]…" in json.dumps(provost.operation("job"), ensure_ascii=False)
    assert files_holding(provost, value[:16]) == []


def test_masked_output_cannot_show_that_it_lacks_a_text(provost, canary):
    set_secret(provost, "TOKEN", canary, "--host", "api.test")
    checks = [{"type": "output", "not_contains": canary[:6]}]
    for printed, verdict in (("hello", "verified"), (canary, "inconclusive")):
        proposal = {"action": shell_action(f"echo {printed}"), "checks": checks}
        assert provost.submit(proposal)["verdict"] == verdict
