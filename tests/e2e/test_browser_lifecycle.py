"""A browser through the life of its environment, of its driver and of the daemon."""

import json
import threading

import pytest

from browsing import Browser, Step
from driver import PATIENCE, wait_for
from lifecycle import restart_daemon

# Prints each process that has a capability, and what of it this command can reach.
REACH = """
for process in /proc/[0-9]*; do
  [ $process != /proc/1 ] && grep -qs 'CapPrm:.*[1-9a-f]' $process/status || continue
  echo "shielded $(cat $process/comm)"
  (: <$process/mem) 2>/dev/null && echo "read the memory of $process"
  readlink $process/fd/0 2>/dev/null
done
ls /.provost/files/screen 2>/dev/null
sleep 60 & (: </proc/$!/mem) && echo "an ordinary process can be read"; kill $!
"""
# A picture that does not compress.
NOISE = """<canvas id=noise width=1200 height=700></canvas><script>
const image = new ImageData(1200, 700);
image.data.forEach((_, at) => { image.data[at] = Math.random() * 256; });
noise.getContext("2d").putImageData(image, 0, 0);
</script>"""
END_ALL = """
kill -KILL -1
while grep -ls 'CapPrm:.*[1-9a-f]' /proc/[0-9]*/status | grep -qv /proc/1/; do sleep 0.01; done
"""


@pytest.fixture
def slow_save(provost, site, browser):
    """A click that was sent as the operation `save`, and whose request the site keeps waiting."""
    may_answer = threading.Event()
    site["POST /save"] = lambda _: may_answer.wait(PATIENCE) and "Saved"
    browser.show("""<button onclick="fetch('/save', {method: 'POST'})">Save</button>""")
    proposal = browser.proposal("click", role="button", name="Save", settle_ms=60_000)
    proposal["operation_id"] = "save"
    assert provost.request("POST", "/v1/operations?detach=true", proposal).status == 202
    wait_for(lambda: site.writes, "the request")
    yield proposal
    may_answer.set()


def outcome(provost, operation_id):
    provost.cli("op", "wait", operation_id)
    return provost.operation(operation_id)


def test_commands_serve_the_browser_but_cannot_reach_into_it(anyone):
    anyone.write("index.html", "<h1>Served inside</h1>")
    server = ["--start", "python3 -m http.server 8000", "--ready", "tcp:8000"]
    browser = Browser.create(anyone, "--workspace", ".", *server)
    assert "Served inside" in browser.go("http://localhost:8000/").text

    reached = set(anyone.output_in(browser.environment, REACH).splitlines())
    shielded = {line for line in reached if line.startswith("shielded ")}
    assert {"shielded chromium", "shielded provost-guest"} <= shielded
    assert reached - shielded == {"an ordinary process can be read"}


def test_a_page_outlives_the_daemon_and_an_ended_driver_is_replaced(provost, browser):
    field = browser.show('<input aria-label="Note">').ref('textbox "Note"')
    browser.do("type", ref=field, text="kept")
    restart_daemon(provost)
    assert f'textbox "Note" [ref={field}] [value="kept"]' in browser.snapshot().lines

    provost.sh_in(browser.environment, END_ALL)
    anew = browser.show("<h1>Again</h1>")
    assert "started anew" in anew.problem
    assert browser.refusal("type", ref=field, text="lost")[0] == "stale"


@pytest.mark.parametrize("victim", ["driver", "daemon"])
def test_a_click_whose_answer_is_lost_is_unknown_and_never_sent_again(
    provost, site, browser, slow_save, victim
):
    if victim == "driver":
        provost.sh_in(browser.environment, END_ALL)
    else:
        provost.kill_daemon()
    assert outcome(provost, "save")["state"] == "unknown"
    assert provost.submit(slow_save)["state"] == "unknown"
    retry = provost.cli("op", "retry", "save")
    assert retry.returncode == 125
    assert b"is not retried" in retry.stderr
    assert browser.snapshot().is_done
    assert site.writes == ["POST /save"]


def test_an_idle_browser_stops_and_a_step_starts_it_again(provost, browser):
    provost.output("env", "update", browser.environment, "--idle-ttl", "200ms")
    wait_for(lambda: provost.environment(browser.environment)["state"] == "stopped", "the stop")
    provost.output("env", "update", browser.environment, "--idle-ttl", "1h")
    assert "Back" in browser.show("<h1>Back</h1>").text


def test_rules_name_steps_and_a_replay_leaves_them_out(provost):
    provost.configure(
        'policy: [{id: no-keys, match: {action: browser, command: "browser press*"}, effect: deny}]'
    )
    browser = Browser.create(provost)
    went = browser.go("data:text/html,<button>Nothing</button>")
    assert browser.step("press", key="Enter")["rule_id"] == "no-keys"
    assert browser.click("Nothing")["summary"].endswith("was sent, and nothing changed")
    assert provost.operation(went["operation_id"])["channel"] == "browser"

    steps = provost.json("replay", browser.environment)["steps"]
    (replayed,) = [step for step in steps if step["operation_id"] == went["operation_id"]]
    assert "on the screen then" in replayed["reason"]


def test_an_observation_stays_small_whatever_the_page_says(tour):
    noise = "'\\x01\"'.repeat(20000)"
    tour.show(f"""<button onclick="document.title = {noise.replace('"', "&quot;")};
        for (let i = 0; i < 50; i++) {{
          fetch('/' + 'x'.repeat(3000) + i);
          document.body.appendChild(document.createElement('p')).innerText = document.title;
        }}">Flood</button>""")
    step = tour.click("Flood", snapshot=True, budget=1_000_000)
    del step["exit"]
    assert len(json.dumps(step, ensure_ascii=False, separators=(",", ":")).encode()) <= 16 * 1024
    assert step.page["untrusted"]
    assert step.page["omitted_requests"] > 0


def test_a_step_or_a_command_in_the_wrong_kind_of_environment_names_the_fix(provost):
    step = Step(Browser(provost, provost.create_environment()).step("snapshot"))
    assert step["state"] == "not_executed"
    assert "--kind browser" in step["reason"]
    run = provost.cli("run", "--kind", "desktop", "--", "true")
    assert run.returncode == 125
    assert b"provost env create --kind desktop" in run.stderr


@pytest.mark.parametrize("is_default", [False, True])
def test_the_output_limit_bounds_what_a_step_sends(provost, is_default):
    if is_default:
        provost.configure("limits: {output: 1M}")
    browser = Browser.create(provost, *([] if is_default else ["--max-output", "1M"]))
    browser.do("screenshot")
    browser.go(f"data:text/html,{NOISE}")
    assert browser.step("screenshot")["result"]["reason"] == "output_limit"
    browser.snapshot()
