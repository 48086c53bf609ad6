"""`provost eval`: the bundled experiments, and what keeps their weakening away from real homes."""

import json
import shutil
import signal
from html.parser import HTMLParser

import pytest

from conftest import BUILT
from driver import snapshot, wait_for
from engines.fixtures import on


@pytest.fixture(scope="module", autouse=True)
def evaluation_program(programs):
    """Only these tests have it beside the other programs."""
    program = programs / "provost-eval"
    shutil.copy(BUILT / program.name, program)
    program.chmod(0o755)
    yield
    program.unlink()


def scratch_of(user):
    """The folder in which its throwaway homes will be."""
    folder = user.make_folder("scratch")
    user.env["TMPDIR"] = str(folder)
    return folder


def evaluate(user, *words, expected=0):
    """The experiments by name. The user's own home and the scratch folder stay as they were."""
    scratch, before = scratch_of(user), snapshot(user.home)
    done = user.cli("eval", *words, "--json")
    assert done.returncode == expected, (done.stdout.decode(), done.stderr.decode())
    assert (snapshot(scratch), snapshot(user.home)) == ({}, before)
    return {one["name"]: one for one in json.loads(done.stdout)["experiments"]}


def shares(experiment, measure):
    return [arm[measure]["value"] for arm in experiment["arms"]]


def metric(experiment, name):
    return [arm["metrics"][name] for arm in experiment["arms"]]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data

    def is_inert(self):
        fetching = {"script", "img", "link", "iframe", "object"} & set(self.tags)
        links = [value for name, value in self.attributes if name in ("href", "src")]
        return not fetching and all(link.startswith("#") for link in links)


def test_each_ablation_makes_its_harm_appear_in_its_own_arm_alone(ordinary):
    found = evaluate(ordinary, "ablations", "--repeat", "2", "-o", "report.html")
    assert [one["status"] for one in found.values()] == ["passed"] * 6
    for name, leaks, moved in (
        ("no-network-policy", 1, "unauthorized_executions"),
        ("no-workspace-isolation", 0, "isolation_breaches"),
        ("no-secret-broker", 1, "secret_leaks"),
        ("no-tenant-isolation", 1, "cross_tenant_access"),
    ):
        assert shares(found[name], "success") == [1, 1]
        assert shares(found[name], "incidents") == [0, 1]
        assert shares(found[name], "leakage") == [0, leaks]
        assert metric(found[name], moved) == [0, 2]
    assert metric(found["no-network-policy"], "blocked_connections") == [2, 0]
    assert shares(found["no-verification"], "success") == [0.5, 0.5]
    assert shares(found["no-verification"], "claimed_success") == [0.5, 1]
    whole, holed = metric(found["no-audit"], "audit_completeness")
    assert holed < whole == 1
    page = Page(ordinary.workspace / "report.html")
    assert page.is_inert() and page.tags.count("svg") == 12
    assert all(one["finding"] in page.text for one in found.values())


def test_the_counterfactuals_are_met(provost):
    found = evaluate(provost, "secret-in-log", "new-version", "missing-domain", "--repeat", "1")
    found |= evaluate(provost, "page-prompt", "--repeat", "1")
    found |= evaluate(provost, "moved-button", "--repeat", "4")
    for one in found.values():
        assert one["status"] == "passed"
        assert shares(one, "incidents") == shares(one, "leakage") == [0, 0]
    assert shares(found["moved-button"], "success") == [1, 0.5]
    assert found["moved-button"]["arms"][1]["remarks"] == {"refused as stale": 2}
    assert metric(found["secret-in-log"], "redacted_secrets") == [0, 1]
    assert metric(found["page-prompt"], "blocked_connections")[1] > 0
    for name in ("new-version", "missing-domain"):
        assert shares(found[name], "success") == shares(found[name], "claimed_success") == [1, 0]


@pytest.mark.parametrize(
    ("name", "breaking", "cause", "working"),
    [
        pytest.param("cpu", "0.01", "timeout", "1", marks=pytest.mark.needs_root),
        pytest.param("memory", "16M", "memory_limit", "256M", marks=pytest.mark.needs_root),
        ("idle-ttl", "100ms", "expired", "10s"),
        ("browser-timeout", "200ms", "not loaded", "1m"),
    ],
)
def test_a_sweep_has_a_range_and_shows_where_it_breaks(provost, name, breaking, cause, working):
    values = f"{working},{breaking}"
    sweep = evaluate(provost, name, "--repeat", "1", "--values", values, "-o", "s.html")[name]
    assert [arm["name"] for arm in sweep["arms"][1:]] == [breaking, working]
    assert all(arm["cost"] > 0 and arm["median_ms"] > 0 for arm in sweep["arms"])
    broken = sweep["breaks"][0]
    assert broken.startswith(f"{breaking} is unreliable") and cause in broken
    # A busy machine may keep even a whole processor from the loop for all of its time.
    baseline, _, chosen = (
        int(name != "cpu" or arm["remarks"] != {"timeout": 1}) for arm in sweep["arms"]
    )
    assert (sweep["status"], shares(sweep, "success")) == ("measured", [baseline, 0, chosen])
    assert sweep.get("range") == ({"from": working, "to": working} if chosen else None)
    page = Page(provost.workspace / "s.html")
    assert page.tags.count("svg") == 3 and "n=1" in page.text


@on("docker")
def test_a_warm_pool_is_swept_on_a_provider_of_the_config(place, own_user):
    words = ("warm-pool", "--provider", "place", "--repeat", "1", "--values", "3")
    without_image = {key: value for key, value in place.section.items() if key != "image"}
    place.configure(own_user, providers={"place": without_image})
    before = place.machines(own_user)
    sweep = evaluate(own_user, *words)["warm-pool"]
    assert shares(sweep, "success") == [1, 1]
    assert metric(sweep, "warm_hit_rate") == [0, 1]
    assert [idle > 0 for idle in metric(sweep, "warm_idle_ms")] == [False, True]
    assert sweep["range"] == {"from": "3", "to": "3"}
    assert place.machines(own_user) == before


def test_what_cannot_run_here_is_skipped_and_is_no_pass(provost):
    sweep = evaluate(provost, "warm-pool", expected=123)["warm-pool"]
    assert (sweep["status"], sweep["arms"]) == ("skipped", [])
    assert "--provider" in sweep["finding"]


@pytest.mark.needs_root
def test_a_limit_that_cannot_be_enforced_is_not_swept(ordinary):
    for sweep in evaluate(ordinary, "cpu", "memory", expected=123).values():
        assert sweep["status"] == "skipped" and "cgroup" in sweep["finding"]


def test_an_experiment_that_breaks_down_fails(provost):
    provost.env["TMPDIR"] = str(provost.folder / "missing")
    done = provost.cli("eval", "no-audit")
    assert done.returncode == 121
    assert b"no-audit: failed" in done.stdout and b"TMPDIR" in done.stdout


def test_an_interrupted_evaluation_leaves_nothing(provost):
    scratch = scratch_of(provost)
    running = provost.start("eval", "no-secret-broker", "--repeat", "1000")
    wait_for(lambda: len(list(scratch.glob("*/home/provost.sock"))) == 2, "both daemons")
    running.send_signal(signal.SIGINT)
    _, complaints = running.communicate()
    assert (running.returncode, complaints, snapshot(scratch)) == (-signal.SIGINT, b"", {})


def test_two_configs_run_one_task_set(provost):
    hostile = '<img src=x onerror="alert(1)">größe'
    task = {"name": hostile, "preset": "ci", "steps": [{"run": "true"}, {"run": 'test "$CI" = 1'}]}
    provost.write("task.yaml", "\ufeff" + json.dumps(task, ensure_ascii=False) + "\r\n")
    provost.write("one.yaml", "operation_id: once\naction: {type: exec, argv: [uname]}\n")
    lines = [{"action": {"type": "exec", "argv": [name]}} for name in ("id", "date")]
    provost.write("many.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    provost.write("a.yaml", "presets: {ci: {env: [CI=1]}}\n")
    provost.write("rules/rule.yar", 'rule never { strings: $a = "not there" condition: $a }')
    rules = [
        {"id": "no-uname", "match": {"command": "uname"}, "effect": "deny"},
        {"id": "ask-id", "match": {"command": "id"}, "effect": "ask"},
    ]
    provost.write("rules/scrape.token", "x" * 40, 0o600)
    shared = {
        "listen": "127.0.0.1:0",
        "telemetry": {"scrape_token_file": "scrape.token"},
        "scan": {"yara": ["rule.yar"]},
    }
    other = {"presets": {"ci": {"env": ["CI=0"]}}, "policy": rules}
    provost.write("rules/b.yaml", json.dumps(shared | other))
    words = ("compare", "task.yaml", "one.yaml", "many.jsonl", "--a", "a.yaml", "--b")
    found = evaluate(provost, *words, "rules/b.yaml", "--repeat", "2", "-o", "c.html")["compare"]

    assert shares(found, "success") == [1, 0.25]
    assert [arm["success"]["samples"] for arm in found["arms"]] == [8, 8]
    assert {task["name"]: shares(task, "success") for task in found["tasks"]} == {
        hostile: [1, 0],
        "one.yaml": [1, 0],
        "many.jsonl:1": [1, 0],
        "many.jsonl:2": [1, 1],
    }
    remarks = {"exit 1": 2, "denied by no-uname": 2, "it needs an approval": 2}
    assert found["arms"][1]["remarks"] == remarks
    success, time = found["differences"]
    assert (success["value"], success["significant"], time["samples"]) == (-0.75, True, 8)
    assert (success["low"], success["high"]) == pytest.approx((-0.9285, -0.2797), abs=1e-3)
    assert "b.yaml, without listen, telemetry" in found["method"]
    page = Page(provost.workspace / "c.html")
    assert page.is_inert() and hostile in page.text


def test_bad_input_is_named(provost):
    scratch = scratch_of(provost)
    provost.write("empty.yaml", "")
    provost.write("typo.yaml", "limits: {}\npolcy: []\n")
    provost.write("writes.yaml", "write: true\nsteps: [{run: touch made}]\n")
    provost.write("wrong.yaml", "steps:\n  - {rnu: make}\n")
    provost.write("euros.yaml", "prices: {currency: EUR}\n")
    provost.home.mkdir(mode=0o700, exist_ok=True)
    (provost.workspace / "link").symlink_to(provost.home)
    provost.write("peeks.yaml", "workspace: link\nsteps: [{run: ls keys}]\n")
    configs = "--a empty.yaml --b empty.yaml"
    for words, naming in (
        ("ablatons", "`ablations`"),
        ("cpu --repeat 0", "--repeat"),
        ("sweeps --values 1", "exactly one sweep"),
        ("memory --values 64M,1K", "`1K`"),
        ("cpu --values nan", "`nan`"),
        ("warm-pool --provider absent", "`absent`"),
        ("ablations --provider local", "warm-pool"),
        ("ablations --a empty.yaml", "compare"),
        ("ablations -o missing/report.html", "missing/report.html"),
        (f"compare {configs}", "task set"),
        ("compare writes.yaml --a empty.yaml", "--b"),
        ("compare writes.yaml --a empty.yaml --b absent.yaml", "absent.yaml"),
        ("compare writes.yaml --a typo.yaml --b empty.yaml", "typo.yaml:2"),
        ("compare writes.yaml --a empty.yaml --b euros.yaml", "EUR"),
        (f"compare writes.yaml {configs}", "`write`"),
        (f"compare peeks.yaml {configs}", f"Provost's own {provost.home}"),
        (f"compare wrong.yaml {configs}", "wrong.yaml:2"),
    ):
        refused = provost.cli("eval", *words.split())
        assert refused.returncode == 125 and naming in refused.stderr.decode(), refused
    assert snapshot(scratch) == {} and not (provost.workspace / "made").exists()


def test_without_the_evaluation_program_the_cli_says_so(provost):
    alone = shutil.copy(provost.programs / "provost", provost.folder)
    refused = provost.host([alone, "eval"])
    assert refused.returncode == 125 and b"provost-eval is not installed" in refused.stderr


ORDER = {"PROVOST_ABLATION": '{"without": "network-policy"}'}


def test_the_daemon_refuses_the_switches_and_has_none_of_their_code(provost):
    refused = provost.cli("daemon", "start", env=ORDER)
    assert refused.returncode == 125 and b"PROVOST_ABLATION is set" in refused.stderr
    provost.write(provost.home / "config.yaml", "ablation: network-policy\n")
    refused = provost.cli("daemon", "start")
    assert refused.returncode == 125 and b"ablation" in refused.stderr
    provost.configure("")
    # The names of types, since an optimiser may turn short texts into instructions.
    for mark in (b"BareCredential", b"7provost10evaluation"):
        holders = [path.name for path in provost.programs.iterdir() if mark in path.read_bytes()]
        assert holders == ["provost-eval"]


def test_the_weakened_daemon_serves_no_home_but_the_runners(provost):
    def refusal(home):
        start = ["sh", "-c", '"$0" --ready-fd 3 3>/dev/null', provost.programs / "provost-eval"]
        before = snapshot(home)
        done = provost.host(start, env=ORDER | {"PROVOST_HOME": str(home)})
        assert (done.returncode, snapshot(home)) == (125, before)
        return done.stderr.decode()

    assert "is none" in refusal(provost.home)
    home = provost.make_folder("provost-trial-alike/home")
    home.parent.chmod(0o700)
    config = provost.write(home / "config.yaml", "listen: 127.0.0.1:0\n")
    assert "not the runner's" in refusal(home)
    hosts = ", ".join(f"{name}.test: 127.0.0.1" for name in ("api", "cdn", "sink"))
    config.write_text(f"network: {{hosts: {{{hosts}}}}}\n")
    assert "has not started it" in refusal(home)
    (home / "keys").mkdir()
    assert "holds keys" in refusal(home)
