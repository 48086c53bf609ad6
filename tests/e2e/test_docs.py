"""The manual's references lead somewhere: the tests that it names, and its links."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES += sorted(ROOT.glob("sdk/*/README.md"))


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def existing_tests():
    """End-to-end tests by their function's name, and unit tests as Suite.Name."""
    names = set()
    for file in (ROOT / "tests/e2e").glob("test_*.py"):
        names.update(re.findall(r"(?m)^def (test_\w+)", file.read_text(encoding="utf-8")))
    for file in (ROOT / "tests/unit").rglob("*_test.cpp"):
        source = file.read_text(encoding="utf-8")
        names.update(map(".".join, re.findall(r"(?m)^TEST(?:_[FP])?\((\w+),\s*(\w+)\)", source)))
    return names


def guarantees():
    """Each guarantee of the security page, with the names in its column of tests."""
    section = prose_of(ROOT / "docs/security.md").split("\n## Guarantees\n")[1].split("\n## ")[0]
    rows = re.findall(r"(?m)^\| (.+) \|(.*)\|$", section)
    return {text: re.findall(r"`([^`]+)`", tests) for text, tests in rows if text != "Guarantee"}


def anchors_of(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.+)$", prose_of(page))
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


def test_each_guarantee_names_tests_that_exist():
    named = guarantees()
    assert named
    assert [guarantee for guarantee, tests in named.items() if not tests] == []
    assert {test for tests in named.values() for test in tests} - existing_tests() == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose_of(page))
    assert [link for link in links if not resolves(page, link)] == []
