"""Runs installers in sandboxes, and reads what they were given."""

import json

import jsonschema
import pytest
import referencing

from driver import CACHE
from mocks.package_registries import Registries

NPM = "npm install --no-fund --fetch-retries=0"
PIP = "/usr/bin/python3 -m pip install --quiet --no-compile --retries=0 --target=site"
IGNORED = "node_modules\nsite\n"


class Installs:
    def __init__(self, user, mocks, registries):
        self.user, self.mocks, self.registries = user, mocks, registries
        user.write("package.json", '{"name": "app", "version": "1.0.0"}')
        user.write(".gitignore", IGNORED)

    def configure(self, kind, common=None, sections=None, **rules):
        packages = {kind: self.registries.section(kind, **rules)} | (common or {})
        self.mocks.configure(self.user, packages=packages, **(sections or {}))

    def npm(self, words, *flags, **options):
        return self.user.observe(f"{NPM} {words}", "--allow", "@npm", *flags, **options)

    def pip(self, words, *flags, **options):
        return self.user.observe(f"{PIP} {words}", "--allow", "@pip", *flags, **options)

    def bill(self, record):
        return validated(json.loads(self.user.artifact(record, "sbom.cdx.json")))

    def got(self, record):
        """The names and versions that a successful install has fetched."""
        assert record["exit"] == 0, said(record)
        return titles(self.bill(record))


@pytest.fixture
def installs(provost, mocks):
    return Installs(provost, mocks, Registries(mocks))


def said(record):
    return record["result"]["stdout"]["text"] + record["result"]["stderr"]["text"]


def titles(bill):
    return [f"{one['name']}@{one['version']}" for one in bill["components"]]


def refusal(record):
    """The rule by which an install has failed. The installer must have shown its reason."""
    assert record["exit"] != 0, said(record)
    rules = {one["rule"] for one in record["blocked"]}
    assert len(rules) == 1, record["blocked"]
    assert record["blocked"][0]["reason"] in " ".join(said(record).split()), said(record)
    return rules.pop()


def validated(bill):
    (folder,) = (CACHE / "cyclonedx").glob("lib/*/site-packages/cyclonedx/schema/_res")

    def retrieve(url):
        text = (folder / url.rsplit("/", 1)[-1]).read_text()
        return referencing.Resource.from_contents(json.loads(text))

    schema = retrieve(f"bom-{bill['specVersion']}.SNAPSHOT.schema.json").contents
    jsonschema.Draft7Validator(schema, registry=referencing.Registry(retrieve=retrieve)).validate(
        bill
    )
    return bill


def advisory(id, ecosystem, name, fixed, **more):
    events = [{"fixed": fixed}, {"introduced": "0"}]
    affected = {"package": {"ecosystem": ecosystem, "name": name}}
    return {
        "id": id,
        "affected": [affected | {"ranges": [{"type": "ECOSYSTEM", "events": events}]}],
        **more,
    }
