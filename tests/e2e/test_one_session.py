"""Every entry point drives the same browser, under the same rules and into the same record."""

import json
import re

import provost_sdk as sdk
from calling import as_holder, events_of
from mcp_clients import Web
from mocks.guestbook import Guestbook
from sdk_scenes import SCRIPTS, with_cli

NO_HOVER = {"id": "no-hover", "match": {"command": "browser hover*"}, "effect": "deny"}


def fields_for(verb, text):
    return {
        "snapshot": {},
        "type": {"name": "Name", "text": text, "append": True},
        "hover": {"name": "Hint"},
    }[verb]


def entry_points(user, token, python):
    """Each takes a step, and gives its operation's id and all that it was told."""
    model = Web(user, token, "?name=web")

    def told(observation):
        return observation["operation_id"], json.dumps(observation)

    def by_cli(verb, text):
        words = {"type": ["--name=Name", text, "--append"], "hover": ["--name=Hint"]}.get(verb, [])
        return told(user.json("browser", verb, "web", *words, **as_holder(token)))

    def by_rest(verb, text):
        action = {"type": "browser", "verb": verb, **fields_for(verb, text)}
        proposal = {"action": action, "environment": "web"}
        return told(user.request("POST", "/v1/operations", proposal, token, model.url).json)

    def by_mcp(verb, text):
        if verb == "snapshot":
            result = model.result("browser_snapshot")
        else:
            result = model.result("browser_act", verb=verb, **fields_for(verb, text))
        said = result["content"][0]["text"]
        return re.match(r"operation (\w+)", said)[1], said

    def by_python(verb, text):
        browser = python.environment("web").browser
        return told(getattr(browser, verb)(**fields_for(verb, text)).observation)

    def by_typescript(verb, text):
        argv = [
            "node",
            SCRIPTS / "screens.mjs",
            "one_step",
            json.dumps({"verb": verb, "text": text}),
        ]
        done = user.host(argv, env=with_cli(user) | {"PROVOST_TOKEN": token})
        assert done.returncode == 0, done.stderr.decode()
        return told(json.loads(done.stdout))

    return [by_cli, by_rest, by_mcp, by_python, by_typescript]


def test_every_entry_point_has_the_same_session_denial_and_audit_trail(provost, mocks):
    book = Guestbook(mocks)
    grant = {"id": "guestbook", "match": {"user": "ada"}, "grant": {"allow": [book.host]}}
    mocks.configure(provost, listen="127.0.0.1:0", policy=[NO_HOVER, grant])
    token = provost.token("ada")
    agent = as_holder(token)
    provost.create_environment("--name=web", "--kind=browser", "--allow", book.host, **agent)
    provost.output("browser", "navigate", "web", book.url(), **agent)

    typed, denied = [], []
    with sdk.Provost(token=token, home=provost.home) as python:
        ways = entry_points(provost, token, python)
        for number, take in enumerate(ways):
            typed.append(take("type", f"n{number}")[0])
        for take in ways:
            assert "n0n1n2n3n4" in take("snapshot", "")[1]
            operation_id, said = take("hover", "")
            assert "no-hover" in said
            denied.append(operation_id)
    provost.output("browser", "click", "web", "--name=Sign", "--expect-not-text=Hovered", **agent)
    assert book.entries == ["n0n1n2n3n4"]

    def trail_of(operation_id):
        operation = provost.operation(operation_id)
        events = events_of(provost, operation)
        assert events
        facts = [operation[key] for key in ("state", "channel", "target", "identity", "decision")]
        return json.dumps([facts, events, [step["step"] for step in operation["trace"]]])

    assert len({trail_of(one) for one in typed}) == len({trail_of(one) for one in denied}) == 1
    assert trail_of(typed[0]) != trail_of(denied[0])
    provost.output("audit", "verify")
