"""Volumes and lasting homes: what outlives an environment, and who can reach it."""

import pytest

from driver import shell_action
from mocks import images

CACHE = ("--volume", "cache:/mnt/cache")


def listed(provost, **options):
    return [(item["kind"], item["name"]) for item in provost.json("volume", "list", **options)]


def as_holder(provost, user, **flags):
    return {"env": {"PROVOST_TOKEN": provost.token(user, **flags)}}


def printed(provost, script, environment, **options):
    record = provost.submit({"action": shell_action(script), "environment": environment}, **options)
    return record["result"]["stdout"]["text"]


def test_a_volume_and_a_home_outlive_their_environments(anyone):
    flags = (*CACHE, "--home", "dev")
    assert anyone.sh("echo run | tee /mnt/cache/log ~/log", *flags).returncode == 0
    environment = anyone.create_environment(*flags)
    anyone.output_in(environment, "echo living | tee -a /mnt/cache/log ~/log")
    anyone.output("env", "destroy", environment)
    anyone.output("daemon", "stop")
    assert anyone.sh("cat /mnt/cache/log ~/log", *flags).stdout == b"run\nliving\n" * 2
    assert anyone.sh("ls -A ~ && test ! -e /mnt/cache").stdout == b""
    assert listed(anyone) == [("volume", "cache"), ("home", "dev")]


def test_a_volume_is_in_neither_the_patch_nor_a_snapshot(provost):
    environment = provost.create_environment("--volume", "deps:/workspace/deps", "--home", "dev")
    provost.output_in(environment, "echo before | tee deps/log ~/log; printf x > own")
    snapshot = provost.json("env", "snapshot", environment)
    assert snapshot["bytes"] == 1
    provost.output_in(environment, "echo after | tee deps/log ~/log")
    restored = provost.create_environment("--snapshot", snapshot["snapshot_id"])
    assert provost.output_in(restored, "cat deps/log ~/log") == "after\n" * 2
    assert [change["path"] for change in provost.json("verify", restored)["changes"]] == ["own"]


def test_a_check_gets_empty_ones(anyone):
    flags = (*CACHE, "--home", "dev")
    check = "test ! -e /mnt/cache/left && test ! -e ~/left && touch /mnt/cache/check ~/check"
    record = anyone.observe("touch /mnt/cache/left ~/left", *flags, "--check", check)
    assert record["verdict"] == "verified", record["summary"]
    assert anyone.sh("ls /mnt/cache; ls ~", *flags).stdout == b"left\nleft\n"


def test_a_volume_can_be_removed_unless_it_is_in_use(anyone):
    environment = anyone.create_environment(*CACHE, "--home", "cache")
    anyone.output_in(environment, "mkdir /mnt/cache/d; touch /mnt/cache/d/f ~/f; chmod 0 /mnt/*/d")
    anyone.output("daemon", "stop")
    refused = anyone.cli("volume", "remove", "cache")
    assert refused.returncode == 125 and environment.encode() in refused.stderr
    assert anyone.json("volume", "list")[0]["environment_ids"] == [environment]

    anyone.output("env", "destroy", environment)
    anyone.output("volume", "remove", "cache")
    assert listed(anyone) == [("home", "cache")]
    assert b"--home" in anyone.cli("volume", "remove", "cache").stderr
    anyone.output("volume", "remove", "cache", "--home")
    assert anyone.sh("ls -A /mnt/cache; ls -A ~", *CACHE, "--home", "cache").stdout == b""


@pytest.mark.parametrize(
    "target", ["/", "/usr/lib", "/etc", "/proc/x", "/.provost/x", "/workspace", "/home", "/tmp"]
)
def test_a_volume_cannot_cover_a_reserved_path(provost, target):
    refused = provost.sh("true", "--volume", f"cache:{target}")
    assert refused.returncode == 125 and b"reserved" in refused.stderr
    assert listed(provost) == []


def test_each_tenant_has_its_own_volumes(provost):
    spec = {"volumes": [{"name": "cache", "target": "/data"}]}
    ours, colleague = (as_holder(provost, user, tenant="shop") for user in ("one", "two"))
    stranger = as_holder(provost, "one", tenant="bank", role="admin")
    printed(provost, "echo ours > /data/note", spec, **ours)
    assert listed(provost, **stranger) == []
    assert b"there is no volume" in provost.cli("volume", "remove", "cache", **stranger).stderr
    assert provost.cli("volume", "list", "--tenant", "shop", **stranger).returncode == 125
    assert provost.cli("volume", "remove", "cache", **colleague).returncode == 125
    assert printed(provost, "cat /data/note", spec, **stranger) == ""
    assert printed(provost, "cat /data/note", spec, **colleague) == "ours\n"
    provost.output("volume", "remove", "cache", "--tenant", "shop")


def test_an_agent_cannot_use_the_home_of_another_subject(provost, canary):
    agent = as_holder(provost, "ci")
    provost.sh(f"echo {canary} > ~/login", "--home", "dev")
    for words in (
        ("run", "--home", "dev", "--", "cat", "/home/agent/login"),
        ("env", "create", "--home", "dev"),
    ):
        refused = provost.cli(*words, **agent)
        assert refused.returncode != 0 and b"belongs to someone else" in refused.stderr
        assert canary.encode() not in refused.stdout
    printed(provost, "echo own > ~/login", {"home": "ci"}, **agent)
    assert printed(provost, "cat ~/login", {"home": "ci"}, **agent) == "own\n"
    assert listed(provost, **agent) == [("home", "ci")]


def test_nobody_logs_in_to_a_home_whose_name_an_agent_took(provost):
    printed(provost, "true", {"home": "dev"}, **as_holder(provost, "ci"))
    refused = provost.sh("true", "--home", "dev")
    assert refused.returncode == 125 and b"belongs to agent:ci" in refused.stderr
    provost.output("volume", "remove", "dev", "--home")
    assert provost.sh("true", "--home", "dev").returncode == 0


def test_a_volume_counts_towards_the_disk_limit(anyone):
    fill = "for name in $(seq {}); do head -c 1M /dev/zero > /mnt/cache/$name; done"
    assert anyone.observe(fill.format(2), *CACHE, "--disk", "8M")["exit"] == 0
    record = anyone.observe(fill.format(16) + "; sleep 60", *CACHE, "--disk", "8M")
    assert record["result"]["reason"] == "disk_limit"


def test_the_users_of_images_and_of_the_host_share_a_volume_and_a_home(anyone):
    accounts = images.file("etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:70:70::/app:/bin/sh\n")
    image = images.busybox_image(images.layer(accounts)).write(anyone.make_folder("image"))
    script = "umask 077; echo x >> /mnt/cache/log && echo x >> ~/log && cat /mnt/cache/log ~/log"
    systems = [("--image", image), (), ("--image", image, "--user", "app"), ()]
    for number, system in enumerate(systems, 1):
        done = anyone.sh(script, *CACHE, "--home", "dev", *system)
        assert done.stdout == b"x\n" * 2 * number, done.stderr
    check = "touch /mnt/cache/new ~/new && test ! -e ~/log"
    record = anyone.observe("true", *CACHE, "--home", "dev", *systems[2], "--check", check)
    assert record["verdict"] == "verified", record["summary"]
