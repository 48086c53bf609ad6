"""The preset that the operations example has for high-risk work."""

import re
from pathlib import Path

from holders import Holder
from mocks.sshd import Key
from sandbox import allow

CONFIG = Path(__file__).parents[2] / "examples/ops/config.yaml"


def test_it_gives_an_own_workspace_a_sandbox_one_url_and_a_record(provost, mocks):
    metrics = mocks.http()
    config = CONFIG.read_text().replace("@prometheus_port@", str(metrics.port))
    config = config.replace("@host_key@", Key(mocks.folder / "host").public.strip())
    provost.configure(re.sub(r"@\w+_port@", str(mocks.http().port), config))
    provost.write("private", "the caller's own")
    agent = Holder.create(provost, "responder")
    preset = ["--preset", "high-risk"]
    first, second = (provost.create_environment(*preset, **agent.options) for _ in range(2))

    query = metrics.url("/api/v1/query", "metrics.test")
    script = f"ls -A; touch notes; curl -s {query}; curl -s -d x {query}; curl -s {query}_range"
    ran = provost.observe_in(first, script, **agent.options)
    assert "private" not in ran["result"]["stdout"]["text"]
    assert provost.output_in(second, "ls -A", **agent.options) == ""
    assert [(sent.method, sent.target) for sent in metrics.requests] == [("GET", "/api/v1/query")]
    assert provost.operation(ran["operation_id"])["boundary"]["isolation"] == "container"
    assert agent.cli("env", "create", *preset, *allow(metrics.at("metrics.test"))).returncode == 120

    told = {
        record["event"]: record["payload"]
        for record in provost.audit_records()
        if record["payload"].get("operation_id") == ran["operation_id"]
    }
    assert told["operation.authorized"]["argv"] == ["sh", "-c", script]
    requests = [event for event in told["operation.completed"]["network_events"] if "path" in event]
    assert [bool(event.get("allowed")) for event in requests] == [True, False, False]
