"""Counts which public methods of the stock E2B SDKs the tests have called.

With `--e2b-census`, a run fails if it has left one out. The methods come from the SDKs themselves,
so a newer one asks for new tests.
"""

import bisect
import functools
import importlib
import inspect
import json
import re
import sys
from pathlib import Path

import pytest

from driver import CACHE, NODE

# They configure the clients, or hold what a reply said.
LOCAL = re.compile(
    r"ConnectionConfig|ApiClient|ClientFactory|Error$|Exception$|^LogEntry|Logger$|^Dockerfile"
    r"|^(Result|Execution|OutputMessage|ReadyCmd)$"
)
PYTHON_PACKAGES = [
    "e2b.sandbox_sync",
    "e2b.sandbox_async",
    "e2b.template_sync",
    "e2b.template_async",
    "e2b.template.main",
    "e2b.volume.volume_sync",
    "e2b.volume.volume_async",
    "e2b.secret.secret_sync",
    "e2b.secret.secret_async",
    "e2b.client",
    "e2b_code_interpreter.client",
    "e2b_code_interpreter.code_interpreter_sync",
    "e2b_code_interpreter.code_interpreter_async",
]
NODE_PACKAGES = ["e2b", "@e2b/code-interpreter", "@e2b/desktop"]


def classes_in(name):
    module = importlib.import_module(name)
    # pkgutil passes over folders without an __init__.py, such as that of the commands.
    for folder in getattr(module, "__path__", []):
        for below in Path(folder).iterdir():
            if not below.name.startswith("__") and (below.is_dir() or below.suffix == ".py"):
                yield from classes_in(f"{name}.{below.stem}")
    for found in vars(module).values():
        is_own = inspect.isclass(found) and found.__module__ == name
        if is_own and not found.__name__.startswith("_") and not issubclass(found, dict):
            yield found


PYTHON_CLASSES = tuple(kind for name in PYTHON_PACKAGES for kind in classes_in(name))


@functools.cache
def desktop_sdk():
    """It is installed apart, and uses this `e2b`."""
    sys.path.extend(map(str, CACHE.glob("e2b-desktop/lib/*/site-packages")))
    return importlib.import_module("e2b_desktop")


def desktop_classes():
    main = desktop_sdk().main
    return (main.Sandbox, main._VNCServer)


def method_name(target, name):
    kind = target if inspect.isclass(target) else type(target)
    owner = next((base for base in kind.__mro__ if name in vars(base)), kind)
    return f"{owner.__module__}.{owner.__name__}.{name}"


def python_methods():
    return {
        method_name(kind, name)
        for kind in PYTHON_CLASSES + desktop_classes()
        for name in dir(kind)
        if not name.startswith("_") and inspect.isroutine(getattr(kind, name, None))
    }


def node_methods():
    found = set()
    for package in NODE_PACKAGES:
        types = (CACHE / "e2b/node_modules" / package / "dist/index.d.ts").read_text()
        for kind, body in re.findall(
            r"^declare (?:abstract )?class (\w+)(.*?)^}", types, re.M | re.S
        ):
            methods = re.findall(r"^  (?:static )?(\w+)[(<]", body, re.M)
            if not LOCAL.search(kind):
                found |= {f"{package} {kind}.{name}" for name in methods if name != "constructor"}
    return found


@functools.cache
def classes_by_offset(package):
    source = (CACHE / "e2b/node_modules" / package / "dist/index.js").read_text()
    # V8 counts UTF-16 code units.
    source = re.sub(r"[^\x00-\uffff]", "..", source)
    return [(found.start(), found[1]) for found in re.finditer(r"^var (\w+) = class", source, re.M)]


def called_in_node(folder):
    """From V8's record of the functions that ran."""
    called = set()
    for file in folder.iterdir():
        for script in json.loads(file.read_text())["result"]:
            package = script["url"].rpartition("node_modules/")[2].removesuffix("/dist/index.js")
            for function in script["functions"] if package in NODE_PACKAGES else []:
                whole, classes = function["ranges"][0], classes_by_offset(package)
                place = bisect.bisect(classes, (whole["startOffset"], ""))
                if whole["count"] and place:
                    called.add(f"{package} {classes[place - 1][1]}.{function['functionName']}")
    return called


class Census:
    def __init__(self):
        self.missing = python_methods() | (node_methods() if NODE.exists() else set())
        self.total = len(self.missing)

    def pytest_runtest_logreport(self, report):
        self.missing -= {value for name, value in report.user_properties if name == "e2b"}

    def pytest_sessionfinish(self, session):
        if self.missing and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        for name in sorted(self.missing):
            terminalreporter.line(f"FAILED to call {name}")
        terminalreporter.line(
            f"{self.total - len(self.missing)} of {self.total} E2B methods called"
        )
