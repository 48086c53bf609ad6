"""The Helm chart: what it renders, and two replicas of it in a real cluster."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from driver import CACHE, content_hash, wait_for
from engines.cluster import ROLE
from engines.load import Load, Targets, has_succeeded
from engines.release import CHART, NAME, NAMESPACE, SANDBOXES, Release
from snippets import ROOT, snippets

pytestmark = pytest.mark.needs_kubectl


def in_cluster(test):
    """With the other tests of the cluster, so that it is started once."""
    marks = pytest.mark
    return marks.needs_root(marks.needs_minio(marks.xdist_group("kubernetes")(test)))


@pytest.fixture
def helm(tmp_path):
    """Runs it on the chart with the manual's values, and no cluster."""
    values = snippets("docs/kubernetes.md", "yaml", "Installing")[0].code

    def run(verb, *flags):
        argv = [CACHE / "kubectl/bin/helm", verb, CHART, "--namespace=own", "--values=-", *flags]
        env = {"HOME": str(tmp_path)}
        return subprocess.run(argv, input=values, env=env, capture_output=True, text=True)

    return run


def objects_of(done):
    assert done.returncode == 0, done.stderr
    return {one["kind"]: one for one in yaml.safe_load_all(done.stdout) if one}


def test_the_manuals_values_give_a_config_that_the_daemon_takes(helm, provost):
    linted = helm("lint", "--strict")
    assert linted.returncode == 0 and "fail " not in linted.stderr, linted
    made = objects_of(helm("template", "--set=config.providers.cluster.runtime_class=kata"))
    text = made["ConfigMap"]["data"]["config.yaml"]
    checking = [provost.programs / "provostd", "check-config", provost.write("config.yaml", text)]
    checked = provost.host(checking, env={"PROVOST_REPLICA_ADDRESS": "10.0.0.5"})
    assert checked.returncode == 0, checked.stderr
    cluster = yaml.safe_load(text)["providers"]["cluster"]
    assert (cluster["runtime_class"], cluster["namespace"]) == ("kata", "own-sandboxes")
    version = provost.host([provost.programs / "provostd", "--version"]).stdout.split()[1].decode()
    assert cluster["guest_image"] == f"registry.test/provost:{version}"
    assert made["Role"]["rules"] == yaml.safe_load(ROLE.read_text())["rules"]


def test_the_key_and_the_namespace_can_be_the_operators_own(helm):
    own = "replica.keySecret.name=mine,sandboxes.namespace=theirs,sandboxes.createNamespace=false"
    usual, made = objects_of(helm("template")), objects_of(helm("template", f"--set={own}"))
    assert usual.keys() - made.keys() == {"Secret", "Namespace"}
    assert '"name": "mine"' in json.dumps(made["StatefulSet"])
    assert {made[kind]["metadata"]["namespace"] for kind in ("Role", "RoleBinding")} == {"theirs"}


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("image.repository=,s3.bucket=", r"set image\.repository to .*\n- set s3\.bucket to"),
        ("postgresql.url=postgresql://me:word@db.test/x", "holds a password; put it in a Secret"),
        ("sandboxes.namespace=own", "sandboxes.namespace must differ from the release's"),
        ("config.providers.cluster.namespace=own", "use sandboxes.namespace"),
        ("config.listen=0.0.0.0:80", "the chart sets config.listen; use service.port"),
        ("files.secrets=text", "give that entry of files another name"),
        ("shutdownDelaySeconds=60", "must be less than terminationGracePeriodSeconds"),
        ("replicaCount=3", "'replicaCount' not allowed"),
        ("replicas=two", "'/replicas': got string, want integer"),
        ("replica.lease=0s", "'/replica/lease': '0s' does not match"),
        ("s3.endpoint=s3.test", "'/s3/endpoint': 's3.test' does not match"),
    ],
)
def test_a_bad_value_is_named(helm, change, complaint):
    refused = helm("template", f"--set={change}")
    assert refused.returncode == 1 and re.search(complaint, refused.stderr), refused.stderr


@pytest.fixture(scope="module")
def installed(places):
    place = places.get("kubernetes")
    with place.network():
        release = Release(place).__enter__()
    try:
        with place.network():
            release.targets = Targets(release.mocks)
            release.values["config"] |= release.targets.config()
            release.values |= {"replica": {"lease": "4s"}, "persistence": {"enabled": False}}
            notes = release.install()
            release.await_replicas()
            (command,) = re.findall(r"kubectl (.* token create .*)", notes)
            release.token = json.loads(release.kubectl(*command.split(), "--json"))["token"]
        yield release
    finally:
        release.close()


@pytest.fixture
def release(installed):
    with installed.place.network():
        yield installed
        print(installed.logs())


def get(release, address, path):
    reply = release.request(address, "GET", path)
    assert reply.status == 200, (path, reply.body)
    return reply


def await_present(release):
    """Until each replica takes just those that run for present."""
    release.await_replicas()
    wanted = sorted(f"{address}:7421" for address in release.addresses)

    def present(number):
        replicas = release.owner(number, "daemon", "status")["replicas"]
        return sorted(one["address"] for one in replicas if one["state"] == "present")

    wait_for(lambda: present(0) == present(1) == wanted, "the replicas to see each other")


def save_keys(release, address):
    return release.client.write(
        release.client.folder / "keys", get(release, address, "/v1/keys").body
    )


def verify_audit_log(release, address, keys):
    """Returns its records."""
    client, env = release.client, release.caller(address)
    client.output("audit", "verify", env=env)
    export = client.write(client.folder / "audit", client.output("audit", "export", env=env))
    client.output("audit", "verify", export, "--key", keys)
    return [json.loads(line) for line in export.read_text().splitlines()[:-1]]


@in_cluster
def test_the_daemon_is_no_root_and_may_only_run_pods_in_the_sandboxes_namespace(release):
    def may(namespace, *words):
        who = f"--as=system:serviceaccount:{NAMESPACE}:{NAME}"
        asking = ["auth", "can-i", *words, who, f"--namespace={namespace}"]
        return release.cluster.kubectl(*asking, check=False)

    assert may(SANDBOXES, "create", "pods", "--subresource=exec")
    assert not may(NAMESPACE, "create", "pods", "--subresource=exec")
    anybodys, own, granted = (
        {" ".join(line.split()) for line in may(namespace, "--list").splitlines()}
        for namespace in ("default", NAMESPACE, SANDBOXES)
    )
    assert own == anybodys
    assert [line for line in anybodys if not re.match(r"Resources|selfsubject|\[/", line)] == []
    assert granted - anybodys == {
        "pods [] [] [create get list delete]",
        "pods/exec [] [] [create get]",
    }

    with open(f"/proc/{release.daemon_of(0)}/status") as status:
        assert {"Uid:" + "\t65532" * 4, "CapPrm:\t" + "0" * 16} <= set(status.read().splitlines())
    findings = {one["name"]: one["status"] for one in release.owner(0, "doctor")}
    assert findings["user_namespace"] == "enforced" and "failed" not in findings.values()


@in_cluster
def test_the_main_job_runs_on_one_replica_and_is_taken_from_the_other(release):
    await_present(release)
    client = release.client
    first, other = ({"env": release.caller(address)} for address in release.addresses)
    shutil.copytree(ROOT / "examples/calendar", client.workspace, dirs_exist_ok=True)
    client.repository({".gitignore": "*.log\n"})
    flags = ["--workspace", ".", "--check", "grep -q 'year % 400' src/dates.py", "--only", "src/**"]
    seen = client.observe("./fix.sh | tee fix.log", *flags, "--operation-id", "fix-1", **first)
    assert (seen["exit"], seen["verdict"], seen["warnings"]) == (0, "verified", []), seen

    assert client.json("op", "show", "fix-1", **other)["provenance"]["provider"] == "cluster"
    assert re.search(rb"(?m)^\+.*year % 400", client.output("diff", "fix-1", **other))
    client.output("apply", "fix-1", **other)
    assert client.git("status", "--short", "--ignored") == " M src/dates.py\n"
    receipt = client.output("receipt", "get", "fix-1", **other)
    keys = save_keys(release, release.addresses[1])
    client.output(
        "receipt", "verify", client.write(client.folder / "receipt", receipt), "--key", keys
    )

    service = release.kubectl("get", f"service/{NAME}", "--output=jsonpath={.spec.clusterIP}")
    assert get(release, service, "/v1/operations/fix-1").json["verdict"] == "verified"
    budget = [
        "get",
        f"poddisruptionbudget/{NAME}",
        "--output=jsonpath={.status.disruptionsAllowed}",
    ]
    assert release.kubectl(*budget) == "1"
    release.await_no_pod(SANDBOXES)


@in_cluster
def test_nothing_is_lost_or_repeated_when_replicas_and_stores_are_killed_under_load(release):
    targets = release.targets
    await_present(release)
    keys = save_keys(release, release.addresses[0])
    with Load(release, targets, ["command", "command", "call", "call"]) as load:
        load.await_progress()
        for label, replica, with_pod in [("home-lost", 0, True), ("home-kept", 1, False)]:
            with load.in_the_midst(label, replica):
                release.kill(replica, with_pod)
            load.await_progress()
            await_present(release)
        for label, replica, server in [
            ("database", 0, release.database),
            ("s3", 1, release.bucket),
        ]:
            with load.in_the_midst(label, replica):
                server.crash()
            server.start()
            load.await_progress()

    answers, effects = load.answers, targets.effects()
    assert sorted(answers) == sorted(load.sent)
    assert [name for name, count in effects.items() if count > 1] == []
    for label in ("home-lost", "home-kept"):
        assert answers[f"command-{label}"]["state"] == "unknown"
        assert has_succeeded(answers[f"call-{label}"])
    for name in ("command-database", "call-database", "command-s3", "call-s3"):
        assert has_succeeded(answers[name]), answers[name]
    restarts = [pod["status"]["containerStatuses"][0]["restartCount"] for pod in release.pods()]
    assert restarts == [0, 1]

    in_bucket = {key.rpartition("/")[2].replace("-", ":") for key in release.bucket.listing()}
    for number, (name, answer) in enumerate(answers.items()):
        if has_succeeded(answer) or answer["state"] == "not_executed":
            assert effects[name] == has_succeeded(answer), answer
        address = release.addresses[number % 2]
        again = release.request(address, "POST", "/v1/operations", targets.proposal(name)).json
        for field in ("state", "verdict", "result", "applied"):
            assert again.get(field) == answer.get(field), (name, field)
        for artifact in answer["artifacts"]:
            content = get(release, address, f"/v1/artifacts/{artifact['artifact_id']}/content").body
            assert content_hash(content) == artifact["content_hash"]
            assert artifact["content_hash"] in in_bucket
        if has_succeeded(answer) and name.startswith("command"):
            assert {"stdout", "patch"} <= {one["kind"] for one in answer["artifacts"]}, answer
    assert targets.effects() == effects

    for address in release.addresses:
        records = verify_audit_log(release, address, keys)
        logged = {(one["payload"].get("operation_id"), one["event"]) for one in records}
        assert {(name, f"operation.{one['state']}") for name, one in answers.items()} <= logged
    release.await_no_pod(SANDBOXES)


@in_cluster
def test_keys_and_records_outlast_an_uninstall_and_environments_an_upgrade(release):
    client = release.client
    keys = save_keys(release, release.addresses[0])
    secret = ["get", f"secret/{NAME}-replica-key", "--output=jsonpath={.data.key}"]
    key = release.kubectl(*secret)
    release.helm("uninstall", NAME, "--wait")
    assert not release.cluster.kubectl("get", f"namespace/{SANDBOXES}", check=False)

    volumes = [release.offer_volume(f"home-{number}") for number in range(2)]
    release.values |= {"persistence": {}, "tls": {"secretName": ""}}
    release.install()
    await_present(release)
    assert all((volume / "provost/keys").is_dir() for volume in volumes)
    first, other = ({"env": release.caller(address)} for address in release.addresses)
    paused, running = client.create_environment(**first), client.create_environment(**other)
    for made in (paused, running):
        client.output_in(made, "umask 077; echo kept >file", **first)
    client.output("env", "pause", paused, **other)

    before = {pod["metadata"]["uid"] for pod in release.pods()}
    rule = {"id": "only-in-pods", "match": {"provider": "local"}, "effect": "deny"}
    release.values["config"]["policy"].append(rule)
    release.install()
    await_present(release)
    assert not before & {pod["metadata"]["uid"] for pod in release.pods()}
    assert release.kubectl(*secret) == key
    first, other = ({"env": release.caller(address)} for address in release.addresses)
    assert client.observe("true", "--provider", "local", **first)["rule_id"] == rule["id"]
    client.output("env", "resume", paused, "--accept-changes", **other)
    for made in (paused, running):
        assert client.output_in(made, "cat file; stat -c %a file", **other) == "kept\n600\n"
    verify_audit_log(release, release.addresses[1], keys)
    client.output("env", "destroy", paused, running, **first)
    release.await_no_pod(SANDBOXES)
