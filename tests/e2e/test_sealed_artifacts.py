"""An artifact that holds a secret is never rewritten: it is sealed, and withheld until released."""

import json

import pytest

from driver import content_hash, snapshot
from test_secret_store import files_holding, set_secret

COMMIT = "git add . && git -c user.name=a -c user.email=a@example.invalid commit -qm Work"


@pytest.fixture
def user(provost, canary):
    """Has the secret TOKEN, and a repository whose file `source` holds it."""
    provost.repository({"source": f"{canary}\n", "notes": "one\n"})
    assert set_secret(provost, canary).returncode == 0
    return provost


def run_job(user, script, *flags, **options):
    """The operation's artifacts by path."""
    user.observe(script, "--operation-id", "job", *flags, **options)
    return {item["path"]: item for item in user.json("artifact", "list", "job", **options)}


def statuses(artifacts):
    return {path: artifact["scan_status"] for path, artifact in artifacts.items()}


def assert_withheld(user, artifact, *words, **options):
    done = user.cli(*words, **options)
    assert (done.returncode, done.stdout) == (125, b"")
    assert b"the secret TOKEN" in done.stderr
    assert f"provost artifact release {artifact['artifact_id']}" in done.stderr.decode()


def test_a_patch_with_a_secret_is_verified_withheld_and_released_unchanged(user, canary):
    checks = ["--check", "cmp source copy"]
    artifacts = run_job(user, f"cp source copy && {COMMIT}", *checks)
    patch, bundle = artifacts["patch.diff"], artifacts["commits.bundle"]
    assert (patch["scan_status"], patch["secrets_found"]) == ("contains_secret", ["TOKEN"])
    operation = user.operation("job")
    assert operation["verdict"] == "verified"
    assert any(patch["artifact_id"] in warning for warning in operation["warnings"])
    assert b"contains_secret  patch.diff" in user.output("artifact", "list", "job")

    before = snapshot(user.workspace)
    assert_withheld(user, patch, "diff", "job")
    assert_withheld(user, patch, "apply", "job", "--force")
    assert_withheld(user, patch, "artifact", "get", patch["artifact_id"], "-o", "saved")
    assert snapshot(user.workspace) == before

    for _ in range(2):
        user.output("artifact", "release", patch["artifact_id"])
    user.kill_daemon()
    content = user.output("diff", "job")
    assert (content_hash(content), len(content)) == (patch["content_hash"], patch["size"])
    user.output("apply", "job")
    assert (user.workspace / "copy").read_text() == f"{canary}\n"
    assert_withheld(user, bundle, "artifact", "get", bundle["artifact_id"])
    assert [record["event"] for record in user.audit_records()].count("artifact.released") == 1
    assert not files_holding(user, canary)


def test_only_the_files_that_hold_a_secret_are_sealed(user, canary):
    user.write(".gitignore", "out/\n")
    script = f"""echo two >>notes; {COMMIT}; mkdir out; echo plain >out/plain
        {{ head -c 3000000 /dev/zero; cat source; }} >out/large; base64 source >out/encoded"""
    artifacts = run_job(user, script, "--artifact", "out/*")
    assert statuses(artifacts) == {
        "patch.diff": "clean",
        "patch.originals": "clean",
        "commits.bundle": "clean",
        "out/plain": "clean",
        "out/large": "contains_secret",
        "out/encoded": "contains_secret",
    }
    plain, large = artifacts["out/plain"]["artifact_id"], artifacts["out/large"]["artifact_id"]
    assert user.output("artifact", "get", plain) == b"plain\n"
    assert b"not withheld" in user.cli("artifact", "release", plain).stderr
    assert user.json("artifact", "release", large) == artifacts["out/large"]
    assert user.output("artifact", "get", large) == bytes(3000000) + f"{canary}\n".encode()
    assert not files_holding(user, canary)


def test_a_secret_of_several_lines_is_found_in_a_patch(user, canary):
    key = f"-----BEGIN KEY-----\n{canary[::-1]}\n-----END KEY-----\n"
    user.write("key", key)
    set_secret(user, key, name="KEY")
    assert run_job(user, "cp key copy")["patch.diff"]["secrets_found"] == ["KEY"]
    assert not files_holding(user, canary[::-1])


@pytest.mark.parametrize(("more", "status"), [("true", "clean"), ("cat source", "contains_secret")])
def test_a_binary_file_of_a_patch_is_scanned_too(user, more, status):
    script = f"(head -c 300000 /dev/urandom; {more}) >binary"
    assert statuses(run_job(user, script)) == {"patch.diff": status}


def test_withheld_originals_stop_only_a_merge(user, canary):
    user.write("settings", f"# {canary}" + "\n" * 20)
    artifacts = run_job(user, "echo last >>settings")
    assert statuses(artifacts) == {"patch.diff": "clean", "patch.originals": "contains_secret"}
    assert_withheld(user, artifacts["patch.originals"], "apply", "job", "--3way")
    assert user.json("apply", "job")["status"] == "applied"


def test_a_secret_in_a_file_name_is_masked_and_cannot_pass_a_check_of_paths(user, canary):
    flags = ["--artifact", "*.txt", "--protect", "canary-*"]
    artifacts = run_job(user, 'touch "$(cat source).txt"', *flags)
    assert statuses(artifacts) == {"patch.diff": "contains_secret", "[secret:TOKEN].txt": "clean"}
    assert user.operation("job")["verdict"] == "inconclusive"
    assert not files_holding(user, canary)


def test_only_an_admin_of_its_tenant_releases_an_artifact(provost, canary):
    admin, agent, approver, stranger = (
        {"env": {"PROVOST_TOKEN": provost.token("user", role, tenant)}}
        for role, tenant in [
            ("admin", "shop"),
            ("agent", "shop"),
            ("approver", "shop"),
            ("admin", "bank"),
        ]
    )
    set_secret(provost, canary, **admin)
    proposal = {
        "action": {"type": "exec", "argv": ["sh", "-c", f"printf %s%s canary {canary[6:]} >out"]},
        "artifacts": ["out"],
        "checks": [{"type": "file", "path": "out", "contains": canary[6:]}],
    }
    observation = provost.submit(proposal, **agent)
    assert observation["verdict"] == "verified"
    assert canary not in json.dumps(observation)
    (artifact,) = [item for item in observation["artifacts"] if item["path"] == "out"]
    get, release = (["artifact", verb, artifact["artifact_id"]] for verb in ("get", "release"))

    for caller in (agent, approver):
        assert b"only the owner and admins" in provost.cli(*release, **caller).stderr
    assert b"there is no artifact" in provost.cli(*release, **stranger).stderr
    for caller in (agent, admin):
        assert_withheld(provost, artifact, *get, **caller)
    provost.output(*release, **admin)
    assert provost.output(*get, **agent) == canary.encode()


def test_a_secret_that_only_an_earlier_commit_holds_seals_the_bundle(user):
    script = f"cat source source >twice; {COMMIT}; rm twice; echo two >>notes; {COMMIT}"
    found = statuses(run_job(user, script))
    assert (found["patch.diff"], found["commits.bundle"]) == ("clean", "contains_secret")


def test_recovery_seals_what_it_can_no_longer_search(user, marker):
    former = f"former-{marker}"
    user.output("secret", "set", "SHOWN", "--host", "api.test", input=former.encode())
    user.configure("policy: [{id: show, match: {}, grant: {unsafe_expose_secrets: [SHOWN]}}]")
    flags = ["--operation-id", "job", "--unsafe-expose-secret", "SHOWN"]
    with user.start_script(f"echo $SHOWN >file; echo written; sleep {marker}", *flags):
        user.output("secret", "remove", "SHOWN")
        user.kill_daemon()
    (patch,) = [item for item in user.operation("job")["artifacts"] if item["kind"] == "patch"]
    assert (patch["scan_status"], patch["secrets_found"]) == ("contains_secret", ["SHOWN"])
