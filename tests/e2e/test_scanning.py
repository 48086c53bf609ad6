"""Artifacts are scanned before they are stored. What is flagged or unscannable needs a release."""

import gzip
import io
import json
import lzma
import os
import signal
import tarfile
import threading
import zipfile
import zlib
from pathlib import Path

import pytest

from driver import snapshot, wait_for
from mcp_clients import Piped
from mocks.web import Response
from test_sealed_artifacts import COMMIT, run_job, statuses
from test_secret_store import files_holding, set_secret

MARK = b"harmless-made-up-signature"
RULE = 'rule Made_Up { strings: $mark = "harmless-made-up-signature" condition: $mark }\n'
TOKEN = b"ghp_" + b"q" * 36
MEBIBYTE = 1 << 20


def zip_of(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def tar_of(members, compression="gz"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def nested(content):
    """Padded, so that each layer really is compressed."""
    return zip_of({"lib/inner.tar.xz": tar_of({"bin/größe": content + b" " * 200}, "xz")})


def configure(user, rules=RULE, **settings):
    if rules:
        user.write(user.home / "rules.yar", rules)
        settings["yara"] = ["rules.yar"]
    user.configure(json.dumps({"scan": settings}))


def keep(user, files, **options):
    """The artifacts of these files of the workspace, by path."""
    for name, content in files.items():
        user.write(f"kept/{name}", content)
    artifacts = run_job(user, "true", "--artifact", "kept/*", **options)
    return {path.removeprefix("kept/"): artifact for path, artifact in artifacts.items()}


def assert_withheld(user, artifact, reason, *words, **options):
    done = user.cli(*(words or ["artifact", "get", artifact["artifact_id"]]), **options)
    assert (done.returncode, done.stdout) == (125, b"")
    assert reason in done.stderr.decode()
    assert f"provost artifact release {artifact['artifact_id']}" in done.stderr.decode()


def helpers_below(pid):
    """The folders in /proc of this daemon's scanners."""
    found = []
    try:
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                if Path(f"/proc/{child}/cmdline").read_bytes().endswith(b"\0scan\0"):
                    found.append(Path("/proc", child))
                found += helpers_below(child)
    except OSError:
        pass
    return found


class HelperWatch:
    """Notes the most memory, in bytes, that a scanner was seen to have had."""

    def __init__(self, user):
        self.pid = user.start_daemon()["pid"]
        self.peak = 0
        self.done = threading.Event()
        self.thread = threading.Thread(target=self.watch)

    def watch(self):
        while not self.done.wait(0.005):
            for helper in helpers_below(self.pid):
                self.peak = max(self.peak, peak_memory(helper))

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.done.set()
        self.thread.join()


def peak_memory(process):
    try:
        return int((process / "status").read_text().split("VmHWM:")[1].split()[0]) << 10
    except (OSError, IndexError):
        return 0


@pytest.fixture(scope="module")
def bomb():
    """64 GiB of zeros in a few kilobytes, with no size declared anywhere."""
    packer = zlib.compressobj(9, wbits=31)
    part = b"".join(packer.compress(bytes(MEBIBYTE)) for _ in range(16)) + packer.flush()
    return lzma.compress(part * 4096, preset=0)


def test_a_signature_is_caught_in_a_file_and_in_a_nested_archive(anyone):
    configure(anyone)
    files = {"bad": MARK, "bad.zip": nested(MARK), "good": b"text", "good.zip": nested(b"text")}
    kept = keep(anyone, {**files, "empty": b"", "empty.gz": gzip.compress(b"")})
    assert [name for name, status in statuses(kept).items() if status != "clean"] == [
        "bad",
        "bad.zip",
    ]
    assert {kept["bad"]["scan_status"], kept["bad.zip"]["scan_status"]} == {"flagged"}
    assert kept["bad"]["findings"]["signatures"] == ["Made_Up"]
    assert kept["bad.zip"]["findings"]["signatures"] == ["Made_Up in lib/inner.tar.xz!bin/größe"]
    assert len(anyone.operation("job")["warnings"]) == 2
    for name, content in files.items():
        if name.startswith("bad"):
            assert_withheld(anyone, kept[name], "the signature Made_Up")
            anyone.output("artifact", "release", kept[name]["artifact_id"])
        assert anyone.output("artifact", "get", kept[name]["artifact_id"]) == content
    released = [one for one in anyone.audit_records() if one["event"] == "artifact.released"]
    assert ["Made_Up" in json.dumps(record) for record in released] == [True, True]


@pytest.mark.parametrize(
    ("content", "finding"),
    [
        (lambda mark: b"text\n" + mark, "Made_Up in copy"),
        (lambda mark: bytes(300_000) + mark, "Made_Up in copy"),
        (nested, "Made_Up in copy!lib/inner.tar.xz!bin/größe"),
    ],
    ids=["text", "binary", "archive"],
)
def test_a_flagged_patch_is_verified_but_not_shown_or_applied(provost, content, finding):
    configure(provost)
    provost.write("good", content(b"nothing"))
    provost.write("bad", content(MARK))
    provost.output("apply", provost.observe("cp good fine")["operation_id"])

    patch = run_job(provost, "cp bad copy", "--check", "cmp bad copy")["patch.diff"]
    assert (patch["scan_status"], patch["findings"]["signatures"]) == ("flagged", [finding])
    assert provost.operation("job")["verdict"] == "verified"
    before = snapshot(provost.workspace)
    assert_withheld(provost, patch, finding, "diff", "job")
    assert_withheld(provost, patch, finding, "apply", "job", "--force")
    assert snapshot(provost.workspace) == before
    provost.output("artifact", "release", patch["artifact_id"])
    provost.output("apply", "job")
    assert (provost.workspace / "copy").read_bytes() == (provost.workspace / "bad").read_bytes()


def test_a_new_text_file_is_matched_exactly_and_a_removed_line_not_at_all(provost):
    exact = 'rule Exact { strings: $a = "a\\n+b" condition: $a at 0 and filesize == 4 }'
    configure(provost, RULE + exact)
    provost.write("old", b"one\n" + MARK + b"\n" + TOKEN + b"\n")
    patch = run_job(provost, "echo one >old; printf 'a\\n+b' >new")["patch.diff"]
    assert patch["findings"] == {
        "signatures": ["Exact in new"],
        "token_shapes": [],
        "problem": None,
    }


@pytest.mark.parametrize(("content", "status"), [(b"text", "clean"), (MARK, "flagged")])
def test_what_only_an_earlier_commit_holds_is_scanned(provost, content, status):
    configure(provost)
    provost.repository({"notes": "one\n", "source": nested(content)})
    script = f"(cat source; echo) >copy; {COMMIT}; rm copy; echo two >>notes; {COMMIT}"
    found = statuses(run_job(provost, script))
    assert (found["patch.diff"], found["commits.bundle"]) == ("clean", status)


def test_the_files_of_a_check_and_of_a_living_environment_are_scanned(provost):
    configure(provost)
    provost.write("bad", MARK)
    check = {"type": "command", "command": "cp bad out; echo >fine", "artifacts": ["out", "fine"]}
    observation = provost.submit(
        {
            "action": {"type": "exec", "argv": ["true"]},
            "environment": {"workspace": str(provost.workspace)},
            "checks": [check],
        }
    )
    artifacts = provost.operation(observation["operation_id"])["artifacts"]
    found = {Path(item["path"]).name: item["scan_status"] for item in artifacts}
    assert found == {"out": "flagged", "fine": "clean"}

    living = provost.create_environment("--workspace", ".")
    provost.output_in(living, "echo text >fine")
    assert b"+text" in provost.output("diff", living)
    provost.output_in(living, "cp bad copy")
    done = provost.cli("diff", living)
    assert (done.returncode, done.stdout) == (125, b"")
    assert b"Made_Up in copy" in done.stderr


def test_rest_and_mcp_withhold_it_and_an_agent_cannot_release_it(provost):
    configure(provost)
    provost.write("bad", MARK)
    provost.write("good", b"plain text")
    with Piped(provost) as client:
        kept = client.run("true", artifacts=["bad", "good"])["artifacts"]
        bad, good = (item["artifact_id"] for item in kept)
        assert "plain text" in json.dumps(client.result("read_artifact", artifact_id=good))
        assert "Made_Up" in client.refusal("read_artifact", artifact_id=bad)
        assert provost.request("GET", f"/v1/artifacts/{good}/content").status == 200
        assert provost.request("GET", f"/v1/artifacts/{bad}/content").status == 403
        release = f"/v1/artifacts/{bad}/release"
        assert provost.request("POST", release, token=provost.token("bot")).status == 403
        assert provost.request("POST", release).status == 200
        assert provost.request("GET", f"/v1/artifacts/{bad}/content").body == MARK
        assert MARK.decode() in json.dumps(client.result("read_artifact", artifact_id=bad))


def test_a_browsers_download_is_scanned(tour):
    for name, content in [("good", b"text"), ("bad", TOKEN)]:
        disposition = {"content-disposition": f"attachment; filename={name}.zip"}
        tour.site[f"/{name}"] = Response(nested(content), headers=disposition)
    tour.show("<a href=/good>good</a> <a href=/bad>bad</a>")
    for name in ("good", "bad"):
        tour.click(name, role="link")

    def downloads():
        tour.do("snapshot")
        listed = tour.provost.json("artifact", "list")
        found = {item["path"]: item["findings"] for item in listed if item["kind"] == "download"}
        return len(found) == 2 and found

    found = wait_for(downloads, "both downloads")
    assert found["downloads/good.zip"]["token_shapes"] == []
    assert found["downloads/bad.zip"]["token_shapes"] == [
        "github_token in lib/inner.tar.xz!bin/größe"
    ]


def test_a_secret_in_an_archive_seals_it_and_is_masked_in_findings(provost, canary):
    assert set_secret(provost, canary).returncode == 0
    secret = nested(canary.encode())
    kept = keep(provost, {"good": nested(b"text"), "bad": secret, "name": tar_of({canary: TOKEN})})
    assert statuses(kept) == {"good": "clean", "bad": "contains_secret", "name": "contains_secret"}
    assert kept["name"]["findings"]["token_shapes"] == ["github_token in [secret:TOKEN]"]
    assert not files_holding(provost, canary)
    assert not any(secret in blob.read_bytes() for blob in provost.home.glob("blobs/*"))
    assert_withheld(provost, kept["bad"], "the secret TOKEN")
    provost.output("artifact", "release", kept["bad"]["artifact_id"])
    assert provost.output("artifact", "get", kept["bad"]["artifact_id"]) == secret
    (patch,) = provost.observe("cp kept/bad copy")["artifacts"]
    assert patch["scan_status"] == "contains_secret"


def test_a_sealed_artifact_is_scanned_too(provost, canary):
    configure(provost)
    set_secret(provost, canary)
    both = keep(provost, {"both": canary.encode() + MARK})["both"]
    assert_withheld(provost, both, "the secret TOKEN, and it holds the signature Made_Up")


def test_a_token_shape_only_warns_by_default(provost):
    provost.write("source", TOKEN)
    quiet = provost.observe("head -c 30 source >short")
    assert quiet["warnings"] == []
    assert provost.cli("diff", quiet["operation_id"]).stderr == b""

    patch = run_job(provost, "cp source copy")["patch.diff"]
    assert patch["scan_status"] == "clean"
    assert patch["findings"]["token_shapes"] == ["github_token in copy"]
    assert TOKEN.decode() not in json.dumps(provost.operation("job"))
    admin = {"PROVOST_TOKEN": provost.token("ann", "admin")}
    assert TOKEN in provost.output("diff", "job", env=admin)
    for verb in ("diff", "apply"):
        done = provost.cli(verb, "job")
        assert done.returncode == 0
        assert b"looks like a credential: github_token in copy" in done.stderr
    assert (provost.workspace / "copy").read_bytes() == TOKEN


def test_a_token_shape_can_be_withheld_from_all_but_the_owner(provost):
    configure(provost, rules=None, token_shapes="withhold")
    kept = keep(provost, {"good": b"text", "plain": TOKEN, "packed": nested(TOKEN)})
    admin = {"env": {"PROVOST_TOKEN": provost.token("ann", "admin")}}
    provost.output("artifact", "get", kept.pop("good")["artifact_id"], **admin)
    assert statuses(kept) == {"plain": "contains_token", "packed": "contains_token"}
    for artifact in kept.values():
        provost.output("artifact", "get", artifact["artifact_id"])
        assert_withheld(provost, artifact, "the token shape github_token", **admin)
        provost.output("artifact", "release", artifact["artifact_id"], **admin)
        provost.output("artifact", "get", artifact["artifact_id"], **admin)


@pytest.mark.parametrize(
    ("rules", "limit", "most_memory"),
    [(None, "scan.unpacked", 128 * MEBIBYTE), (RULE, "scan.member_size", 640 * MEBIBYTE)],
    ids=["streamed", "held"],
)
def test_a_bomb_is_refused_in_bounded_memory(provost, bomb, rules, limit, most_memory):
    configure(provost, rules)
    with HelperWatch(provost) as watch:
        kept = keep(provost, {"bomb": bomb, "small": gzip.compress(bytes(MEBIBYTE))})
    assert statuses(kept) == {"bomb": "unscannable", "small": "clean"}
    assert_withheld(provost, kept["bomb"], limit)
    assert 0 < watch.peak < most_memory
    assert peak_memory(Path(f"/proc/{watch.pid}")) < 128 * MEBIBYTE
    provost.output("artifact", "release", kept["bomb"]["artifact_id"])
    assert provost.output("artifact", "get", kept["bomb"]["artifact_id"]) == bomb


def test_a_token_shape_in_an_earlier_commit_withholds_the_bundle(provost):
    configure(provost, rules=None, token_shapes="withhold")
    provost.repository({"file": "old\n"})
    script = f"echo {TOKEN.decode()} >file && {COMMIT} && echo new >file && {COMMIT}"
    found = statuses(run_job(provost, script))
    assert (found["patch.diff"], found["commits.bundle"]) == ("clean", "contains_token")


@pytest.mark.parametrize(("rules", "status"), [(None, "clean"), (RULE, "unscannable")])
def test_a_damaged_fixture_withholds_a_patch_only_if_something_is_sought(provost, rules, status):
    configure(provost, rules)
    provost.write("testdata/cut.gz", gzip.compress(os.urandom(1000))[:500])
    assert statuses(run_job(provost, "mv testdata fixtures"))["patch.diff"] == status


def test_the_oldest_tar_and_portable_cpio_are_opened(provost):
    configure(provost)
    provost.write("inner.zip", nested(MARK))
    script = "tar --format=v7 -cf a.old inner.zip; echo inner.zip | cpio -oH odc >b.old"
    found = statuses(run_job(provost, script, "--artifact", "*.old"))
    assert (found["a.old"], found["b.old"]) == ("flagged", "flagged")


def test_archives_that_are_too_deep_encrypted_or_damaged_are_withheld(provost):
    deepest = b"text"
    for pack in (zip_of, tar_of, zip_of, tar_of, zip_of):
        deepest = pack({"inner": deepest})
    plain = zip_of({"member": b"text" * 100})
    locked = bytearray(plain)
    locked[6] |= 1
    locked[plain.rindex(b"PK\1\2") + 8] |= 1
    files = {
        "deepest": deepest,
        "deeper": zip_of({"inner": deepest}),
        "locked": bytes(locked),
        "cut": plain[:40],
    }
    kept = keep(provost, files)
    assert kept["deepest"]["scan_status"] == "clean"
    assert_withheld(provost, kept["deeper"], "at a depth of more than 5")
    assert_withheld(provost, kept["locked"], "`member` is encrypted")
    assert_withheld(provost, kept["cut"], "cannot be unpacked")
    (patch,) = provost.observe("cp kept/deeper copy")["artifacts"]
    assert patch["scan_status"] == "unscannable"


def test_a_scan_that_runs_out_of_time_is_ended_and_the_next_file_is_scanned(provost):
    endless = "rule Slow { condition: filesize == 4 and for all i in (0..1 << 60): (i >= 0) }"
    configure(provost, RULE + endless, time="5s")
    pid = provost.start_daemon()["pid"]
    kept = keep(provost, {"a": b"slow", "b": MARK, "c": b"quick"})
    assert statuses(kept) == {"a": "unscannable", "b": "flagged", "c": "clean"}
    assert_withheld(provost, kept["a"], "scan.time")
    assert helpers_below(pid) == []


def test_the_scanner_is_sandboxed_and_its_death_withholds_the_file(provost):
    configure(provost, "rule Slow { condition: for all i in (0..1 << 60): (i >= 0) }")
    pid = provost.start_daemon()["pid"]
    # With this rule, no scan would end.
    assert provost.observe("echo output")["exit"] == 0
    with provost.start("run", "--operation-id", "job", "--", "sh", "-c", "echo x >file") as run:
        (helper,) = wait_for(lambda: helpers_below(pid), "the scanner")
        for space in ("mnt", "net", "pid", "user"):
            assert (helper / "ns" / space).readlink() != Path(f"/proc/{pid}/ns/{space}").readlink()
        assert not (helper / "root" / provost.home.relative_to("/")).exists()
        os.kill(int(helper.name), signal.SIGKILL)
        assert run.wait() == 0
    (patch,) = provost.operation("job")["artifacts"]
    assert patch["scan_status"] == "unscannable"
    assert_withheld(provost, patch, "the scanner failed", "apply", "job")


def test_bad_rules_are_named_by_file_and_line_and_edits_take_effect(provost):
    provost.write(provost.home / "sets/index.yar", 'include "more/own.yar"\n')
    own = provost.write(provost.home / "sets/more/own.yar", "rule Never { condition: false }")
    provost.configure("scan: {yara: [sets/index.yar]}")
    provost.write("bad", MARK)

    def status():
        return provost.observe("cp bad copy")["artifacts"][0]["scan_status"]

    assert status() == "clean"
    provost.write(own, RULE + "\nrule Broken { condition: nothing }\n")
    done = provost.sh("true")
    assert done.returncode == 125
    assert f'{own}:3: undefined identifier "nothing"' in done.stderr.decode()
    provost.write(own, RULE)
    assert status() == "flagged"

    for section, complaint in [
        ("{yara: [missing.yar]}", b"missing.yar"),
        ("{depth: 0}", b"scan.depth"),
        ("{unpacked: 12}", b"from 1M"),
        ("{token_shapes: never}", b"withhold"),
    ]:
        provost.configure(f"scan: {section}")
        assert complaint in provost.sh("true").stderr


def test_the_trace_shows_the_pipeline_in_order_and_destroy_comes_last(provost):
    configure(provost)
    pipeline = ["discover", "classify", "scan", "hash", "store", "provenance"]
    operation = provost.operation(provost.observe("echo x >made")["operation_id"])
    trace = operation["trace"][-9:]
    assert [step["step"] for step in trace] == ["execute", *pipeline, "save", "verify"]
    path = f"/v1/environments/{operation['environment_id']}"
    destroyed_at = wait_for(lambda: provost.request("GET", path).json["destroyed_at"], "clean-up")
    times = [*(step["at"] for step in trace), destroyed_at]
    assert times == sorted(times)
    unchanged = provost.operation(provost.observe("echo x")["operation_id"])
    assert not {step["step"] for step in unchanged["trace"]} & set(pipeline)
