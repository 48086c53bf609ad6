"""Reads reports, and works their figures out a second time from the records."""

import math
from datetime import UTC, datetime

from driver import wait_for

GIB = 1 << 30


def report(user, *flags, **options):
    """With each metric's value under its name, and the list of domains as `blocked_hosts`."""
    whole = user.json("report", *flags, **options)
    values = {metric["name"]: metric["value"] for metric in whole["metrics"]}
    return whole | {"blocked_hosts": whole["blocked_domains"]} | values


def only(figures, expected):
    return {name: figures[name] for name in expected}


def this_moment():
    return datetime.now(UTC).isoformat()


def milliseconds(start, end):
    span = datetime.fromisoformat(end) - datetime.fromisoformat(start)
    return -(-span // (span.resolution * 1000))


def percentile(samples, percent):
    sample = sorted(samples)[math.ceil(len(samples) * percent / 100) - 1]
    unit = 10 ** max(len(str(sample - 1)) - 2, 0)
    return math.ceil(sample / unit) * unit


def ended_environments(user, **options):
    """The records of all, once they are destroyed."""

    def all_ended():
        records = user.request("GET", "/v1/environments?limit=1000", **options).json
        return all(record["destroyed_at"] for record in records) and records

    return wait_for(all_ended, "the clean-up")
