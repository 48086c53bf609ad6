"""The check `metric`, against a real Prometheus."""

import json
import time

from calling import call, op
from driver import wait_for
from mocks.prometheus import Prometheus
from mocks.services import unused_port
from mocks.shop import http_route
from mocks.web import Response


def declare(provost, mocks, url, query, **check):
    deploy = {
        "risk": "low",
        "input": {"properties": {"release": {"type": "string"}}},
        "routes": [http_route("POST", mocks.http().url())],
        "checks": [{"type": "metric", "url": url, "query": query, "at_most": 0.01, **check}],
    }
    mocks.configure(provost, capabilities={"deploy": deploy})


def outcome(observation):
    (check,) = [item for item in observation["checks"] if item["type"] == "metric"]
    return f"{observation['exit']} {check['status']}: {check['detail']}"


def assert_only_series_that_exist_and_are_in_bounds_pass(provost, mocks, prometheus):
    odd = 'v1"} or vector(1) or up{a="\\'
    prometheus.samples = {
        f"errors{{release={json.dumps(release)}}}": value
        for release, value in {"v1": 0.01, "v2": 0.2, "v3": "NaN", odd: 0}.items()
    }
    wait_for(lambda: prometheus.values("errors"), "a scrape")

    def judged(query, release="v1", url=prometheus.url):
        declare(provost, mocks, url, query)
        return outcome(call(provost, "deploy", arguments={"release": release}))

    one = 'errors{release="{release}"}'
    assert judged(one).startswith("0 passed: it is 0.01")
    assert judged(one, odd).startswith("0 passed: it is 0 ")
    assert judged(one, "v2").startswith("121 failed: it is 0.2")
    assert judged("errors").startswith("121 failed: it is 0.2")
    assert judged(f"scalar({one})") == "0 passed: it is 0.01"
    assert judged(one, "v3").startswith("123 inconclusive: it is NaN")
    assert judged(one, "v4") == "123 inconclusive: the query gives no series"
    assert judged("errors(").startswith("123 inconclusive: Prometheus refused the query")
    assert judged(one, url=f"http://api.test:{unused_port()}").startswith("123 inconclusive: ")


def assert_settle_waits_for_a_recovery_and_for_sees_a_relapse(provost, mocks, prometheus):
    values = []

    def set_then_ask(request):
        """Each reading of the check finds the next of `values` scraped, or the last one."""
        if values:
            prometheus.samples = {"errors": values.pop(0)}
            scraped = [prometheus.samples["errors"]]
            wait_for(lambda: prometheus.values("errors") == scraped, "a scrape")
        return Response(prometheus.get(request.target))

    front = mocks.http(set_then_ask)

    def judged(*readings, **check):
        values[:] = readings
        declare(provost, mocks, front.url(""), "errors", **check)
        return op(provost, "wait", call(provost, "deploy"))

    assert outcome(judged("1", "0")).startswith("121 failed")
    assert outcome(judged("1", "1", "0", settle="1m")).startswith("0 passed") and values == []
    assert outcome(judged("1", settle="200ms")).startswith("121 failed")
    assert outcome(judged("0", "0", "1", **{"for": "1m"})).startswith("121 failed: it is 1")

    front.requests.clear()
    started = time.monotonic()
    assert outcome(judged("0", "1", "0", settle="1m", **{"for": "500ms"})).startswith("0 passed")
    assert len(front.requests) > 3 and time.monotonic() - started > 0.5


def test_a_metric_check_judges_what_prometheus_has_scraped(provost, mocks):
    # One server for both, since it takes five seconds to start scraping.
    prometheus = Prometheus(mocks)
    assert_only_series_that_exist_and_are_in_bounds_pass(provost, mocks, prometheus)
    assert_settle_waits_for_a_recovery_and_for_sees_a_relapse(provost, mocks, prometheus)
