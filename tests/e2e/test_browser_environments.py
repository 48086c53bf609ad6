"""What a browser may reach and trust, what it keeps, and how it gets over a crash."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from browsing import Browser, Step
from driver import wait_for
from mocks.certificates import Authority
from mocks.site import Site, page


def chromium_processes(browser):
    """Their command lines by their ids, found by the folder that only this browser has."""
    folder = browser.provost.output_in(browser.environment, "ls -d /dev/shm/browser_*").strip()
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            words = (process / "cmdline").read_bytes().decode(errors="replace")
        except OSError:
            continue
        if folder in words:
            found[int(process.name)] = words
    return found


def test_https_is_verified_whether_it_is_tunnelled_or_intercepted(anyone, mocks):
    mocks.configure(anyone)
    good = Site(mocks)
    forged = Site(mocks, certificate=Authority(mocks.folder).issue(["api.test"]))
    misnamed = Site(mocks, certificate=mocks.authority.issue(["db.test"]))
    good["/"] = forged["/"] = misnamed["/"] = (
        "<p id=out></p><script>out.append(isSecureContext)</script>"
    )
    rules = [good.at(), f"GET {good.at('other.test')}", forged.at(), misnamed.at()]
    browser = Browser.create(anyone, *(word for rule in rules for word in ("--allow", rule)))
    for name in ("api.test", "other.test"):
        assert browser.go(good.url("/", name)).lines == ['text "true"']
    assert "ERR_CERT_AUTHORITY_INVALID" in browser.step("navigate", url=forged.url()).problem
    assert "ERR_CERT_COMMON_NAME_INVALID" in browser.step("navigate", url=misnamed.url()).problem
    # Chromium's page of warning offers no way past it.
    assert browser.step("type", text="thisisunsafe").page["refused"]
    assert browser.snapshot().text.endswith("\n# no page could be loaded here\n")
    assert forged.requests == misnamed.requests == []


def test_browsers_share_nothing_keep_nothing_on_disk_and_call_nobody(
    provost, site, browser, canary
):
    site["/in"] = page(
        f"""<form><input name=mail type=email><input name=word type=password></form>
        <script>localStorage.note = "{canary}".toUpperCase()</script>""",
        headers={"set-cookie": f"session={canary}; Max-Age=3600", "cache-control": "max-age=99"},
    )
    site["/who"] = (
        "<script>document.write(document.cookie.length, ' ', localStorage.length)</script>"
    )
    other = Browser.create(provost, site=site)
    steps = [browser.go(site.url("/in")), browser.go(site.url("/who")), other.go(site.url("/who"))]
    assert [step.lines for step in steps[1:]] == [[f'text "{len(canary) + 8} 1"'], ['text "0 0"']]
    assert [step["blocked"] for step in steps] == [[], [], []]
    assert not re.search("google|gstatic|gvt", json.dumps(provost.audit_records()))
    search = f'grep -rlis {canary} /dev/shm /tmp "$HOME" /workspace; ls -A /workspace'
    assert provost.sh_in(browser.environment, search).stdout == b""
    count_ports = "cat /proc/net/tcp /proc/net/tcp6 | grep -c ' 0A '"
    without_browser = provost.sh(count_ports, "--allow", site.at()).stdout.decode()
    assert provost.output_in(browser.environment, count_ports) == without_browser


def test_a_crashed_tab_and_a_crashed_chromium_are_told_and_started_again(browser):
    old = browser.show("<button>Go</button>").ref('button "Go"')
    for pid, words in chromium_processes(browser).items():
        if "--type=renderer" in words:
            os.kill(pid, signal.SIGABRT)
    wait_for(lambda: "had crashed at" in browser.step("snapshot").text, "the news of the crash")
    assert browser.provost.output_in(browser.environment, "find /dev/shm -name '*.dmp'") == ""
    assert browser.refusal("click", ref=old)[0] == "stale"
    newer = browser.show("<button>Go</button>").ref('button "Go"')

    (main,) = (pid for pid, words in chromium_processes(browser).items() if "--no-startup" in words)
    os.kill(main, signal.SIGKILL)
    wait_for(lambda: "Chromium had crashed" in browser.step("snapshot").text, "the new Chromium")
    assert browser.show("<button>Go</button>").ref('button "Go"') not in (old, newer)
    assert browser.refusal("click", ref=newer)[0] == "stale"


def test_a_secret_is_typed_only_on_its_own_origin_and_is_never_shown(provost, site, canary):
    provost.output("secret", "set", "WORD", "--host", site.at(), input=canary.encode())
    browser = Browser.create(provost, "--secret", "WORD", site=site)
    typed = provost.output_in(browser.environment, 'printf %s "$WORD"')
    site["/login"] = """<input aria-label=Word type=password oninput="this.type = 'text';
        document.title = out.innerText = this.value; fetch('/seen/' + this.value)">
      <input aria-label=Plain type=password oninput="this.type = 'text'">
      <textarea aria-label=Note></textarea><p id=out></p>"""
    foreign = browser.show(f'<iframe src="{site.url("/login", "other.test")}"></iframe>')
    word, message = browser.refusal("type", ref=foreign.ref('textbox "Word"'), secret="WORD")
    assert word == "wrong_origin"
    assert site.url("", "other.test") in message
    browser.show('<iframe sandbox=allow-scripts src="/login"></iframe>')
    assert browser.refusal("type", name="Word", secret="WORD")[0] == "wrong_origin"
    assert not [one for one in site.requests if one.target.startswith("/seen")]

    browser.go(site.url("/login"))
    assert browser.refusal("type", name="Note", secret="WORD")[0] == "unsuitable"
    browser.do("start_recording")
    steps = [
        browser.do("type", name="Word", secret="WORD"),
        browser.do("type", name="Plain", text="hunter2"),
        browser.snapshot(),
        browser.do("stop_recording"),
    ]
    assert steps[0].requests[0][1] == "/seen/[hidden]"
    assert [line for line in steps[2].lines if line.endswith("[filled]")] == steps[2].lines[:2]
    assert 'text "[hidden]"' in steps[2].lines
    told = json.dumps(steps) + provost.artifact(steps[3], "recording.html").decode()
    assert not [value for value in (canary, typed, "hunter2") if value in told]

    browser.show("""<form onsubmit="document.title = word.value.length; return false">
      <input id=word aria-label=Word type=password maxlength=8></form>""")
    sent = browser.do("type", name="Word", secret="WORD", submit=True)
    assert sent.page["title"] == str(len(typed))


def test_a_fresh_browser_takes_one_step_and_a_missing_one_names_the_fix(provost):
    provost.write("page.html", "<h1>From a file</h1>")
    action = {
        "type": "browser",
        "verb": "navigate",
        "url": "data:text/html,<p>Hi",
        "snapshot": True,
    }
    step = Step(provost.submit({"action": action, "environment": {"kind": "browser"}}))
    assert step.lines == ['text "Hi"']
    browser = Browser.create(provost, "--workspace", str(provost.workspace))
    assert browser.go("file:///workspace/page.html").lines == ['heading "From a file" [level=1]']
    absent = provost.cli("env", "create", "--kind", "browser", "--env", "PROVOST_CHROMIUM=/absent")
    assert absent.returncode == 125
    assert b"PROVOST_CHROMIUM is `/absent`" in absent.stderr


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"verb": "navigate"}, "`navigate` needs `url`"),
        *(
            ({"verb": "navigate", "url": url}, "must start with http://")
            for url in (
                "chrome://version",
                "devtools://devtools/",
                "javascript:alert(1)",
                "view-source:https://api.test/",
                " javascript:alert(1)",
                "about:version",
                "api.test",
            )
        ),
        ({"verb": "click"}, "`click` needs `ref`"),
        ({"verb": "click", "ref": "5"}, "as in e5"),
        ({"verb": "click", "ref": "e5", "name": "Go"}, "either `ref`"),
        ({"verb": "click", "ref": "e5", "text": "x"}, "`text` does not apply to `click`"),
        ({"verb": "click", "at": {"x": 1, "y": 1}}, "need a `reason`"),
        ({"verb": "click", "ref": "e5", "origin": "api.test"}, "`origin` must be"),
        ({"verb": "click", "ref": "e5", "find": "x"}, "need `snapshot`"),
        ({"verb": "type", "ref": "e5"}, "either `text` or `secret`"),
        ({"verb": "drag", "ref": "e5"}, "either `to_ref` or `path`"),
        ({"verb": "upload", "files": [{"name": "../x"}]}, "with no folder"),
        ({"verb": "viewport", "width": 99, "height": 100}, "from 100 to 4096"),
        ({"verb": "snapshot", "budget": 255}, "from 256 bytes"),
    ],
)
def test_a_step_that_makes_no_sense_is_refused_with_the_cause(tour, fields, complaint):
    reply = tour.provost.request("POST", "/v1/operations", tour.proposal(**fields))
    assert reply.status == 400
    assert complaint in reply.json["detail"]


def test_no_link_or_key_leads_to_a_page_of_chromium(tour):
    tour.show("""<a href=chrome://version>A</a> <a href=view-source:https://api.test/>B</a>
      <a href=file:///etc/passwd target=_blank>C</a>""")
    for name in "ABC":
        tour.click(name, role="link", settle_ms=0)
    for key in ("Control+u", "F12", "Control+t"):
        tour.do("press", key=key, settle_ms=0)
    tour.do("wait")
    assert not [
        line
        for line in tour.do("tabs").lines
        if "url=" in line
        and not any(start in line for start in ('url="https://api.test', 'url="about:blank'))
    ]
