"""/metrics, the log as JSON, and traces, as the operator's tools read them."""

import json
import subprocess

from driver import CACHE, PATIENCE, wait_for
from mocks.prometheus import PROMTOOL, Prometheus
from mocks.web import Response
from reporting import ended_environments, report

# It refuses an unknown field or a wrong type. OTLP's ids are hex, which also reads as base64.
PARSE_AS_OTLP = """
import sys
from google.protobuf.json_format import Parse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
for line in sys.stdin:
    assert Parse(line, ExportTraceServiceRequest()).resource_spans[0].scope_spans[0].spans
"""


def test_promtool_accepts_the_metrics_and_prometheus_scrapes_the_reports_figures(
    provost, mocks, canary
):
    token_file = provost.write(provost.home / "scrape", f"\ufeff{canary}\r\n")
    mocks.configure(provost, listen="127.0.0.1:0", telemetry={"scrape_token_file": "scrape"})
    url = provost.start_daemon()["url"]
    odd = 'task_set=a "b"\\\n} 1'
    provost.sh("true", "--check", "true", "--label", odd)
    provost.sh("true", "--check", "false", "--label", odd)
    provost.create_environment()
    provost.output("incident", "open", "wrong_target")
    admin = provost.token("lead", "admin", "other")
    provost.request("POST", "/v1/operations", {"action": {"type": "exec", "argv": ["true"]}}, admin)

    def scrape(token):
        return provost.request("GET", "/metrics", token=token, url=url)

    text = scrape(canary).body
    checked = subprocess.run([PROMTOOL, "check", "metrics"], input=text, capture_output=True)
    assert (checked.returncode, checked.stdout, checked.stderr) == (0, b"", b"")
    assert all(line.startswith((b"# ", b"provost_")) for line in text.splitlines())
    assert b'tenant="default"' in text and b'tenant="other"' in text
    assert b'tenant="default"' not in scrape(admin).body and b'"other"' in scrape(admin).body
    strangers = (None, canary + "x", provost.token("bot"))
    assert [scrape(token).status for token in strangers] == [401, 401, 403]
    assert provost.request("GET", "/v1/operations", token=canary, url=url).status == 401
    assert provost.request("POST", "/metrics", token=canary, url=url).status == 405

    job = {"authorization": {"credentials": canary}}
    job["static_configs"] = [{"targets": [url.removeprefix("http://")]}]
    prometheus = Prometheus(mocks, job, interval="1s")
    wait_for(lambda: prometheus.values("provost_build_info"), "a scrape")
    figures = report(provost, "--tenant", "*")
    for query, value in {
        "sum(provost_operations_total)": figures["operations"],
        "sum(provost_false_successes_total)/sum(provost_claimed_successes_total)": 0.5,
        "sum(provost_time_to_ready_seconds_count)": 6,
        "sum(provost_incidents_open)": 1,
        "count(provost_operations_verified_total==1)": 1,
    }.items():
        assert [float(found) for found in prometheus.values(query)] == [value], query

    token_file.write_text("short")
    assert [scrape(token).status for token in (canary, "short")] == [401, 401]


def attributes_of(span):
    return {one["key"]: one["value"]["stringValue"] for one in span["attributes"]}


def test_logs_and_traces_carry_the_operations_id_and_nothing_that_it_said(provost, mocks, canary):
    accepted, statuses = [], [503]

    def collect(request):
        if statuses:
            return Response(b"", statuses.pop())
        accepted.append(request)
        return Response(b"{}")

    def spans():
        return [
            span
            for request in accepted
            for span in json.loads(request.body)["resourceSpans"][0]["scopeSpans"][0]["spans"]
        ]

    provost.write(provost.home / "headers", "X-Key: made up\r\n\r\n")
    telemetry = {"log_format": "json", "otlp_headers_file": "headers"}
    mocks.configure(provost, telemetry=telemetry | {"otlp_url": mocks.http(collect).url("/")})
    provost.sh(f"echo {canary}", "--operation-id", "first", "--run-id", "both")
    wait_for(spans, "a second attempt")
    ended_environments(provost)
    provost.sh("true", "--operation-id", "last", "--run-id", "both", "--check", "false")
    steps = [step["step"] for step in provost.operation("last")["trace"]]
    provost.output("daemon", "stop")

    bodies = b"\n".join(request.body for request in accepted)
    parser = [CACHE / "otlp/bin/python", "-c", PARSE_AS_OTLP]
    subprocess.run(parser, input=bodies, check=True, timeout=PATIENCE)
    assert {(one.target, one.headers["x-key"]) for one in accepted} == {("/v1/traces", "made up")}
    whole, *parts = [span for span in spans() if attributes_of(span)["operation_id"] == "last"]
    assert (attributes_of(whole)["verdict"], whole["status"]["code"]) == ("failed", 2)
    assert [(part["name"], part["parentSpanId"]) for part in parts] == [
        (step, whole["spanId"]) for step in steps
    ]
    assert {span["traceId"] for span in spans()} == {whole["traceId"]}
    assert len(bytes.fromhex(whole["traceId"])) == 16
    assert len({bytes.fromhex(span["spanId"]) for span in spans()}) == len(spans())

    log = (provost.home / "daemon.log").read_text()
    lines = [json.loads(line) for line in log.splitlines()]
    own = [line for line in lines if line.get("span_id") == whole["spanId"]]
    assert [(line["operation_id"], line["state"]) for line in own] == [
        ("last", state) for state in ("authorized", "running", "completed")
    ]
    assert any("answered 503" in line.get("message", "") for line in lines)
    assert canary not in log and canary.encode() not in bodies


def test_a_message_from_within_an_operation_names_it(provost):
    provost.configure("telemetry: {log_format: json}")
    provost.start_daemon("record=fail")
    provost.sh("true", "--operation-id", "cut")
    provost.output("daemon", "stop")
    lines = map(json.loads, (provost.home / "daemon.log").read_text().splitlines())
    line = next(line for line in lines if "could not be recorded" in line.get("message", ""))
    assert (line["tenant"], line["operation_id"]) == ("default", "cut")
