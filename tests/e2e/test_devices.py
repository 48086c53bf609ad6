"""Devices come from counted slots. Harmless ones stand in for a GPU."""

import json
import os
import stat

import pytest

from driver import wait_for
from lifecycle import create, refusal, try_create

pytestmark = pytest.mark.needs_root


@pytest.fixture
def slots(provost):
    """Two slots of the kind `gpu`, each of which reads like /dev/zero."""
    paths = [provost.make_folder("devices") / name for name in ("gpu0", "gpu1")]
    for path in paths:
        os.mknod(path, stat.S_IFCHR, os.makedev(1, 5))
        path.chmod(0o666)
    provost.configure(json.dumps({"devices": {"gpu": [str(path) for path in paths]}}))
    return [str(path) for path in paths]


def readable(environment, paths):
    script = "".join(
        f"test -c {path} && head -c1 {path} >/tmp/byte && echo {path}; " for path in paths
    )
    return environment.run(f"{script} true").split()


def test_each_holder_sees_its_own_slot_and_one_too_many_is_refused(provost, slots):
    first, second = create(provost, devices=["gpu"]), create(provost, devices=["gpu"])
    assert (readable(first, slots), readable(second, slots)) == (slots[:1], slots[1:])
    assert readable(create(provost), slots) == []
    assert "`gpu` has 0 free slots of 2" in refusal(try_create(provost, devices=["gpu"]), 503)
    assert "`gpu`" in refusal(first.attempt("fork"), 503)
    first.destroy()
    assert "this needs 2" in refusal(try_create(provost, devices=["gpu", "gpu"]), 503)
    assert readable(second.fork(), slots) == slots[:1]


def test_slots_are_still_held_after_a_crash(provost, slots):
    first, second = create(provost, devices=["gpu"]), create(provost, devices=["gpu"])
    first.destroy()
    provost.kill_daemon()
    provost.start_daemon()
    assert readable(create(provost, devices=["gpu"]), slots) == slots[:1]
    refusal(try_create(provost, devices=["gpu"]), 503)
    assert readable(second, slots) == slots[1:]


def test_a_single_run_takes_a_slot_and_gives_it_back(provost, slots):
    holder = create(provost, devices=["gpu", "gpu"])
    refused = provost.observe("true", "--device", "gpu")
    assert (refused["state"], refused["retryable"]) == ("not_executed", True)
    assert "`gpu`" in refused["reason"]
    holder.destroy()
    assert provost.sh(f"head -c2 {slots[0]}", "--device", "gpu").stdout == bytes(2)
    wait_for(lambda: try_create(provost, devices=["gpu", "gpu"]).status == 200, "both slots")


def test_a_failed_start_gives_its_slot_back(provost, slots):
    refusal(try_create(provost, devices=["gpu", "gpu"], start="false", ready=["tcp:1"]), 400)
    assert readable(create(provost, devices=["gpu", "gpu"]), slots) == slots


@pytest.mark.usefixtures("slots")
def test_a_device_is_for_the_owner_and_must_be_in_the_config(provost):
    refusal(try_create(provost, provost.token("ci"), devices=["gpu"]), 403)
    assert "no device `tpu`" in refusal(try_create(provost, devices=["tpu"]), 400)
    assert create(provost, devices=["gpu"]).state == "ready"
