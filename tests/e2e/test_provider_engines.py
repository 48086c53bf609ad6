"""What is particular to one type of provider, and machines that end by themselves."""

import json
import os
import signal
import time
from pathlib import Path

from driver import changes_of, processes_with, wait_for
from engines.cluster import NODE_ADDRESS
from engines.fixtures import on
from mocks import images
from sandbox import set_secret, stored_files_holding

SERVE_WITHOUT_FENCE = """#!/bin/sh
[ "$1" = fence ] && exec cp /bin/provost-guest /.provost/bin/
exec /bin/provost-guest "$@"
"""


def await_stopped(user, made):
    wait_for(lambda: user.environment(made)["state"] == "stopped", "the environment to stop")
    return user.environment(made)


@on("docker", "podman")
def test_a_container_is_hardened_and_leaves_no_volume(place, user):
    made = user.create_environment()
    (name,) = place.machines(user)
    settings = place.engine.ask("GET", f"/containers/{name}/json")["HostConfig"]
    assert (settings["NetworkMode"], settings["ReadonlyRootfs"]) == ("none", True)
    script = """kill -9 -1 1; id -un
    grep -h ^Cap[PB] /proc/1/status /proc/self/status | cut -f2 | uniq
    touch /bin/new || echo read-only; echo $FROM_IMAGE
    echo wrong | /.provost/bin/provost-guest relay | wc -c"""
    assert user.output_in(made, script).split() == ["agent", "0" * 16, "read-only", "yes", "0"]
    user.output("env", "destroy", made)
    assert place.engine.volumes() == []


@on("docker")
def test_a_built_template_runs_in_a_container(place, user):
    user.output(
        "template", "build", "greeter", "--from", place.image, "--run", "echo built >/etc/greeting"
    )
    assert user.sh("cat /etc/greeting", "--template", "greeter").stdout == b"built\n"


@on("docker")
def test_gvisor_can_be_the_runtime(place, own_user):
    server = place.mocks.https()
    place.configure(own_user, {"runtime": "runsc"})
    script = f"uname -r; curl -sS --cacert ca {server.url()} >got"
    own_user.write("ca", place.mocks.authority.file.read_bytes())
    seen = own_user.observe(script, "--allow", server.at(), "--check", "grep -q hello got")
    assert seen["verdict"] == "verified", seen
    assert seen["result"]["stdout"]["text"].strip() not in ("", os.uname().release)
    assert b"lacks `living`" in own_user.cli("env", "create").stderr
    assert "runtime:runsc" in own_user.operation(seen["operation_id"])["boundary"]["hardening"]


@on("docker")
def test_a_killed_container_gives_its_files_back_and_a_removed_one_says_what_is_lost(place, user):
    made = user.create_environment()
    user.output_in(made, "echo first >work")
    place.engine.ask("POST", f"/containers/{place.machines(user)[0]}/kill")
    assert await_stopped(user, made)["problem"] is None
    user.output("env", "resume", made)
    assert user.output_in(made, "cat work; echo second >work") == "first\n"
    user.output("daemon", "stop")
    place.engine.ask("DELETE", f"/containers/{place.machines(user)[0]}?force=true&v=true")
    assert "its machine has vanished" in await_stopped(user, made)["problem"]
    assert b"+first" in user.output("diff", made)
    assert user.json("verify", made, "--check", "true")["verdict"] == "inconclusive"
    for refused in (user.sh_in(made, "true"), user.cli("env", "fork", made)):
        assert b"has vanished" in refused.stderr
    user.output("env", "resume", made, "--accept-changes")
    assert user.output_in(made, "cat work") == "first\n"


@on("docker")
def test_a_command_can_neither_hide_from_the_disk_limit_nor_keep_its_work_from_being_saved(user):
    fill = "mkdir shut; chmod 300 shut; for n in 1 2 3; do head -c 4000000 /dev/zero >shut/$n; done"
    assert user.observe(fill, "--disk", "8M")["result"]["reason"] == "disk_limit"
    seen = user.observe("touch work; chmod 0 /.provost/state /workspace")
    assert changes_of(seen) == {"work": "added"}


@on("docker")
def test_a_run_whose_container_is_removed_has_no_patch_and_no_verdict(place, user, marker):
    script = f"touch work; echo begun; sleep {marker}"
    with user.start_script(script, "--operation-id", "removed", "--check", "true") as running:
        place.engine.ask("DELETE", f"/containers/{place.machines(user)[0]}?force=true&v=true")
        running.communicate()
    record = user.operation("removed")
    assert (running.returncode, record["verdict"], changes_of(record)) == (123, "inconclusive", {})


@on("kubernetes")
def test_a_pod_is_restricted_and_has_its_limits_class_and_device(place, own_user):
    cluster = place.engine
    runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "runc"}
    cluster.kubectl("apply", "-f", "-", input=json.dumps(runtime | {"metadata": {"name": "plain"}}))
    offer = [{"op": "add", "path": "/status/capacity/example.test~1gpu", "value": "1"}]
    cluster.kubectl(
        "patch", "node/node", "--subresource=status", "--type=json", "-p", json.dumps(offer)
    )
    proof = {"client-certificate-data": cluster.encoded("provost.crt"), "client-key": "provost.key"}
    changes = {"kubeconfig": str(cluster.kubeconfig("certified", proof)), "runtime_class": "plain"}
    place.configure(own_user, changes | {"devices": {"gpu": "example.test/gpu"}})
    own_user.create_environment("--device", "gpu", "--memory", "100M", "--cpu", "0.5")
    (pod,) = cluster.pods()
    spec = pod["spec"]
    limits = {"cpu": "500m", "memory": "104857600", "example.test/gpu": "1"}
    assert (spec["runtimeClassName"], spec["containers"][0]["resources"]["limits"]) == (
        "plain",
        limits,
    )

    cluster.kubectl("create", "namespace", "strict")
    cluster.kubectl("label", "namespace/strict", "pod-security.kubernetes.io/enforce=restricted")

    def is_admitted(spec):
        trial = json.dumps(
            pod | {"metadata": {"name": "trial", "namespace": "strict"}, "spec": spec}
        )
        return bool(
            cluster.kubectl("create", "--dry-run=server", "-f", "-", input=trial, check=False)
        )

    assert is_admitted(spec | {"initContainers": []}) and not is_admitted(spec)


@on("kubernetes")
def test_a_pod_has_no_way_out_and_one_that_has_is_never_used(place, own_user):
    beside = place.mocks.http(address=NODE_ADDRESS)
    reach = f"curl -s --max-time 5 {beside.url(name=NODE_ADDRESS)}"
    trial = ["run", "plain", f"--image={place.image}", "--restart=Never", "--attach", "--quiet"]
    place.engine.kubectl(*trial, "--rm", "--", "sh", "-c", reach)
    assert len(beside.requests) == 1
    assert own_user.sh(reach).returncode in (7, 52, 55, 56) and len(beside.requests) == 1

    wrapper = images.file("usr/bin/provost-guest", SERVE_WITHOUT_FENCE, 0o755)
    guest = images.file("bin/provost-guest", (place.programs / "provost-guest").read_bytes(), 0o755)
    image = images.busybox_image(images.layer(guest, wrapper), Env=["PATH=/usr/bin:/bin"])
    unfenced = place.registry.push(image, "unfenced:1")
    place.configure(own_user, {"guest_image": unfenced})
    own_user.output("daemon", "stop")
    refused = own_user.sh(reach)
    assert refused.returncode == 125 and b"the interface eth0 is up" in refused.stderr
    assert len(beside.requests) == 1
    place.await_nothing_left(own_user)


@on("kubernetes")
def test_a_pod_that_cannot_start_says_why(place, own_user):
    place.configure(own_user, {"guest_image": f"{place.registry.host}/missing:1"})
    refused = own_user.sh("true")
    assert refused.returncode == 125 and b"`fence` does not start" in refused.stderr
    place.await_nothing_left(own_user)


@on("microvm")
def test_a_fork_of_a_microvm_keeps_its_processes_with_a_new_clock_and_randomness(place, user):
    counter = "n=$RANDOM; cd /dev/shm; while :; do echo $n >new; mv new n; sleep 0.1; done"
    made = user.create_environment(
        "--start", counter, "--ready", "file:/dev/shm/n", "--memory", "64M"
    )
    fresh = "rm /dev/shm/n; until cat /dev/shm/n 2>/dev/null; do sleep 0.1; done"
    number = user.output_in(made, f"echo before >file; {fresh}")
    snapshot = user.json("env", "snapshot", made, "--mode", "memory")
    restored = user.create_environment("--snapshot", snapshot["snapshot_id"])
    fork = user.json("env", "fork", made)["environment_id"]
    assert user.environment(fork)["boundary"]["provisioning"] == "restored"
    assert [user.output_in(one, fresh) for one in (made, fork, restored)] == [number] * 3
    before = time.time()
    assert before - 3 < int(user.output_in(restored, "date +%s")) < time.time() + 3
    draws = {
        user.output_in(one, "head -c 16 /dev/urandom | md5sum") for one in (made, fork, restored)
    }
    assert len(draws) == 3
    user.output_in(fork, "echo after >>file")
    assert b"+before\n+after" in user.output("diff", fork) and b"after" not in user.output(
        "diff", made
    )

    other = user.create_environment("--snapshot", snapshot["snapshot_id"], "--memory", "80M")
    assert user.environment(other)["boundary"]["provisioning"] == "new_vm"
    assert user.output_in(other, f"cat file; {fresh}").split()[0] == "before"


@on("microvm")
def test_qemu_is_confined_says_how_it_runs_and_its_disk_outlasts_it(place, own_user):
    user = own_user
    place.configure(user, {"accelerator": "best"})
    made = user.create_environment()
    assert user.output_in(made, "echo kept >work; sync; uname -r").strip() != os.uname().release
    (name,) = place.machines(user)
    note = (user.home / "local/environments" / name / "note").read_text().split()
    guest = note[note.index("guest") + 1]
    (qemu,) = Path(f"/proc/{guest}/task/{guest}/children").read_text().split()
    status = dict(
        line.split(":\t", 1) for line in Path(f"/proc/{qemu}/status").read_text().splitlines()
    )
    assert status["Name"].startswith("qemu") and not status["Uid"].startswith("0\t")
    assert (status["Seccomp"], int(status["CapEff"], 16)) == ("2", 0)
    assert os.readlink(f"/proc/{qemu}/ns/net") != os.readlink("/proc/thread-self/ns/net")
    how = "kvm" if b"kvm" in Path(f"/proc/{qemu}/cmdline").read_bytes() else "emulation"
    (finding,) = [one for one in user.json("doctor") if one["name"] == "provider place"]
    assert (
        how in user.environment(made)["boundary"]["hardening"] and how in finding["detail"].lower()
    )
    os.kill(int(qemu), signal.SIGKILL)
    assert await_stopped(user, made)["problem"] is None and b"+kept" in user.output("diff", made)


@on("hosted")
def test_a_host_never_has_the_secret_and_refuses_a_wrong_key(place, own_user, canary, marker):
    server = place.mocks.http()
    set_secret(own_user, "TOKEN", canary, "--host", server.at(), "--plain-http")
    script = f'env >/tmp/all; curl -s --oauth2-bearer "$TOKEN" {server.url()}; sleep {marker}'
    flags = ["--secret", "TOKEN", "--allow", server.at(), "--operation-id", "secret"]
    with own_user.start_script(script, *flags) as running:
        assert stored_files_holding(place.host, "TOKEN=") != []
        assert stored_files_holding(place.host, canary) == []
        own_user.cli("op", "cancel", "secret")
        running.communicate()
    assert server.requests[0].headers["authorization"] == f"Bearer {canary}"
    assert not processes_with(marker)
    place.await_nothing_left(own_user)

    killed = own_user.observe("touch work; kill -9 $PPID")
    assert (killed["state"], changes_of(killed)) == ("unknown", {"work": "added"})
    place.await_nothing_left(own_user)

    wrong = own_user.write(own_user.folder / "wrong", "e2b_" + "0" * 40)
    place.configure(own_user, {"api_key_file": str(wrong)})
    own_user.output("daemon", "stop")
    assert b"did not make the sandbox (401)" in own_user.sh("true").stderr
