"""A template `app` whose versions each have a program `tool`, for roll-outs."""

import itertools

from calling import with_exit
from driver import shell_action
from mocks import images

FOLDERS = itertools.count()


def add_version(user, tool, *entries, flags=("--hold",), **settings):
    """Imports a version whose `tool` is this script. The first cannot be held."""
    program = images.file("bin/tool", f"#!/bin/sh\n{tool}\n", 0o755)
    image = images.busybox_image(images.layer(program, *entries), **settings)
    folder = image.write(user.folder / f"image-{next(FOLDERS)}")
    return user.json("template", "import", "app", folder, *flags)


def rollout(user, verb, *words, **options):
    return with_exit(user.cli("template", "rollout", verb, "app", *words, "--json", **options))


def begin(user, *flags, share="0%"):
    started = rollout(user, "start", "--share", share, *flags)
    assert started["exit"] == 0, started
    return started


def proposal_of(script, **more):
    environment = {"template": "app", **more.pop("environment", {})}
    return {"action": shell_action(script), "environment": environment, **more}


def run(user, script="tool", token=None, **more):
    reply = user.request("POST", "/v1/operations", proposal_of(script, **more), token)
    assert reply.status < 300, reply.body
    return reply.json


def printed(user, script="tool", **more):
    return run(user, script, **more)["result"]["stdout"]["text"].strip()


def check(user, *flags):
    """With one Run enough, and no delay short of a minute a finding, unless the flags differ."""
    usual = {"--min-runs": "1", "--min-delay": "1m"}
    unsaid = [word for flag in usual.items() if flag[0] not in flags for word in flag]
    return rollout(user, "check", *unsaid, *flags)


def found(report, severity="failure"):
    """The findings by name."""
    return {one["name"]: one for one in report["findings"] if one["severity"] == severity}
