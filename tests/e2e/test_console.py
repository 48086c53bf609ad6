"""What a person sees and does in the console."""

import json
import sqlite3
import subprocess
from contextlib import closing

import pytest

from calling import order
from consoles import MARKUP, person, stage, stranger  # noqa: F401
from driver import wait_for

# ruff: noqa: F811
pytestmark = pytest.mark.needs_node


def ask(provost, *words, **options):
    """The observation of an `echo deploy` that waits for approval."""
    done = provost.cli("run", "--no-wait", "--json", "--", "echo", "deploy", *words, **options)
    assert done.returncode == 122, done.stderr
    return json.loads(done.stdout)


def test_a_person_approves_one_action_and_denies_another(stage, person):
    provost = stage.provost
    person.go("inbox")
    person.sees("Nothing waits for you")
    wanted, unwanted = ask(provost, "v2"), ask(provost, "v3")
    person.sees("2", ".unread")
    person.sees("echo deploy v2", ".asked")
    person.click("Approve")
    person.type("as agreed")
    assert provost.operation(wanted["operation_id"])["state"] == "awaiting_approval"
    person.click("Approve", "dialog")
    person.sees("as agreed", ".facts")
    assert (
        provost.json("op", "wait", wanted["operation_id"])["result"]["stdout"]["text"]
        == "deploy v2\n"
    )

    # The next one does not slip under the pointer.
    person.sees("1", ".unread")
    assert person.texts(".asked") == ["echo deploy v2"]
    person.press("j")
    person.sees("echo deploy v3", ".asked")
    person.press("d")
    person.waits_for("dialog input:focus")
    person.press("Enter")
    person.sees("denied", "[aria-label=Approval] .badge")
    assert provost.json("op", "wait", unwanted["operation_id"])["state"] == "denied"


def test_characters_that_hide_or_reorder_are_marked_in_what_is_approved(stage, person):
    asked = ask(stage.provost, "safe\u202etxt.exe", "a\u200bb\u00a0c", "\x1b[2K\rgone", MARKUP)
    person.go(f"inbox/approvals/{asked['approval_id']}")
    person.sees("characters outside ASCII")
    assert person.texts(".asked .unseen") == ["U+202E", "U+200B", "U+00A0", "U+001B", "U+000D"]
    assert MARKUP in person.texts(".asked")[0] and not person.has_run_markup()
    assert "\u202e" not in person.texts("main")[0]
    stage.provost.output("op", "cancel", asked["operation_id"])


def test_a_run_is_followed_live_to_its_verdict(stage, person):
    provost = stage.provost
    script = "echo first; read -r line; echo $line >&2; echo text >made"
    words = ["--operation-id", "live", "--check", "test -s made", "--", "sh", "-c", script]
    with provost.start("run", *words, stdin=subprocess.PIPE) as command:
        person.sees("Running now")
        person.run("await page.getByRole('link', { name: 'echo first' }).click()")
        person.sees("first", ".log")
        person.waits_for(".timeline .live")
        assert person.texts(".log > div") == ["first"]
        command.communicate(b"second\n")
    person.sees("second", ".log .stderr")
    person.sees("Verified: the declared checks passed")
    person.waits_for(".timeline .good:has-text('verification')")
    person.press("5")
    person.sees("test -s made", ".rows")
    saved = person.run("""
        const save = page.getByText("Signed receipt");
        const [file] = await Promise.all([page.waitForEvent("download"), save.click()]);
        return require("node:fs").readFileSync(await file.path(), "utf8");
    """)
    assert json.loads(saved) == json.loads(provost.output("receipt", "get", "live"))


def test_a_running_operation_is_stopped(stage, person):
    with stage.provost.start_script("echo up; sleep 600", "--operation-id", "endless"):
        person.go("operations/endless")
        person.sees("up", ".log")
        person.click("Stop")
        person.click("Stop", "dialog")
        person.sees("Cancelled", ".notice")
    assert stage.provost.operation("endless")["state"] == "cancelled"


def test_a_diff_is_read(stage, person):
    provost = stage.provost
    folder = provost.make_folder("project")
    provost.write(folder / "dates.py", "import os\nleap = year % 4 == 0\n-- kept\n")
    provost.write(folder / "old.txt", "bye\n")
    script = (
        "sed -i 's/% 4 /% 400 /; /kept/d' dates.py; rm old.txt"
        "; printf 'a\\r\\n' >'新 file.txt'; printf '\\0\\1' >image"
    )
    done = provost.observe(script, "--only", "*.py", cwd=folder)
    person.go(f"operations/{done['operation_id']}/diff")
    person.sees("Failed: a check did not pass")
    person.waits_for(".diff")
    assert person.texts(".file summary .exact") == ["dates.py", "image", "old.txt", "新 file.txt"]
    assert person.texts(".file summary .chip") == ["new", "binary", "deleted", "new"]
    assert person.texts(".diff .removed") == ["leap = year % 4 == 0", "-- kept", "bye"]
    assert person.texts(".diff .added") == ["leap = year % 400 == 0", "a␍"]


def test_markup_and_escape_codes_from_a_command_stay_text(stage, person):
    provost = stage.provost
    script = (
        'echo "$M"; echo "$M" >"$M"; echo "<script>window.owned=1</script>" >page.html'
        '; echo "<svg onload=window.owned=1></svg>" >picture.svg'
        r"; printf '\033[31mred\033[0m\033[2J\033[8m hidden\033]8;;javascript:alert(1)\a\rover\n'"
    )
    flags = ["--env", f"M={MARKUP}", "--label", f"note={MARKUP}", "--artifact", "*"]
    done = provost.observe(script, *flags, cwd=provost.make_folder("empty"))
    person.sees(MARKUP, ".rows")
    place = f"operations/{done['operation_id']}"
    person.go(place)
    person.sees("over", ".log")
    assert person.texts(".log > div") == [
        MARKUP,
        "red hiddenU+001B]8;;javascript:alert(1)U+0007",
        "over",
    ]
    assert person.texts(".ansi-red") == ["red"]
    for tab, within in (("diff", ".file summary"), ("details", ".block"), ("artifacts", ".rows")):
        person.go(f"{place}/{tab}")
        person.sees(MARKUP, within)
        assert not person.has_run_markup()
    person.click("Read", ".rows > div:has-text('page.html')")
    person.sees("<script>window.owned=1</script>", ".preview")
    saved = person.run("""
        const save = page.locator(".rows > div:has-text('page.html')").getByText("Save");
        const [file] = await Promise.all([page.waitForEvent("download"), save.click()]);
        return [file.suggestedFilename(), context.pages().length];
    """)
    assert saved == ["page.html", 1] and not person.has_run_markup()
    links = person.run(
        "return page.locator('a').evaluateAll((all) => all.map((a) => a.getAttribute('href')))"
    )
    assert links and all(link.startswith("#/") for link in links)
    # Nor could a later mistake make markup of a text.
    assert "TrustedHTML" in person.run.error(
        "await page.evaluate((m) => { document.body.innerHTML = m }, m)", m=MARKUP
    )
    person.run("faults.length = 0")


def test_huge_output_and_diffs_are_shown_within_limits(stage, person):
    provost = stage.provost
    done = provost.observe(
        "seq 200000 | tee a; seq 200001 400000 | tee b; touch zero",
        cwd=provost.make_folder("empty"),
    )
    person.go(f"operations/{done['operation_id']}")
    person.sees("400000", ".log")
    person.sees("only the end of the output")
    assert person.texts(".log > div") == [str(number) for number in range(397_001, 400_001)]
    person.press("2")
    person.sees("only the first 2 MiB of the patch")
    person.sees("zero", ".rows")
    assert len(person.texts(".file:first-of-type tr")) == 500
    person.run("await page.getByText('Show 500 more').first().click()")
    person.waits_for(".diff tr:nth-child(1000)")

    done = provost.observe(r"printf up; head -c 200000 /dev/zero | tr '\0' '\r'; echo over")
    person.go(f"operations/{done['operation_id']}")
    person.sees("over", ".log")
    assert person.texts(".log > div") == ["up", "over"]


def test_a_blocked_connection_is_shown_with_its_remedy(stage, person):
    site = stage.site
    site["/"] = "hello"
    script = f"curl -s {site.url('/')}; curl -s {site.url('/', 'other.test')}"
    done = stage.provost.observe(script, "--allow", site.at("api.test"))
    person.go(f"operations/{done['operation_id']}/network")
    person.sees(f"--allow {site.at('other.test')}", ".rows")
    assert person.texts(".rows .badge")[:2] == ["blocked", "allowed"]


def test_unknown_outcomes_are_reconciled_and_resolved(stage, person):
    provost, shop = stage.provost, stage.shop
    shop.faults.update(A=["lose"], B=["lose"])
    late, lost = order(provost, "A"), order(provost, "B")
    assert (late["state"], lost["state"]) == ("needs_human", "needs_human")
    person.go("inbox")
    person.run(
        "await page.getByRole('link', { name: id }).first().click()", id=late["operation_id"]
    )
    person.sees('"sku":"A"', ".asked")
    shop.commit({"sku": "A", "ref": late["operation_id"]}, None)
    person.click("Ask the target again")
    person.sees("This is settled")
    assert provost.operation(late["operation_id"])["verdict"] == "verified"

    person.go(f"inbox/outcomes/{lost['operation_id']}")
    person.click("It did not happen")
    person.type("the shop has no such order\n")
    person.sees("not executed", "[aria-label=Outcome] .badge")
    record = provost.operation(lost["operation_id"])
    assert record["applied"] is False and "no such order" in record["reconciliations"][-1]["detail"]
    assert len(shop.posts) == 2


def test_the_keyboard_reaches_everything(stage, person):
    for name in ("one", "two"):
        stage.provost.sh(f"echo needle-{name}", "--operation-id", f"keys-{name}")
    person.press("?")
    person.sees("Next, previous row", "dialog")
    person.press("Escape")
    person.waits_for("dialog", "detached")
    for key, title in (("i", "Inbox"), ("e", "Environments"), ("a", "Audit"), ("r", "Runs")):
        person.press("g", key)
        person.sees(title, "h1")
    person.sees("keys-two", ".rows")
    person.press("/")
    person.type("needle-\n")
    person.press("j", "Enter")
    person.sees("needle-one", ".log")
    person.press("7")
    person.sees("Decision and boundary")

    theme = "return page.evaluate(() => getComputedStyle(document.body).backgroundColor)"
    light = person.run(theme)
    person.press("t")
    person.run("await page.reload()")
    person.sees("Decision and boundary")
    assert person.run(theme) != light
    person.press("u")
    person.sees("Runs", "h1")


def test_bad_links_name_their_cause_and_no_page_is_wider_than_a_phone(stage, person):
    person.go("operations/nothing")
    person.sees("nothing", "[role=alert]")
    person.go("runs?state=odd")
    person.sees("state", "[role=alert]")
    person.go("%E0/what")
    person.sees("There is no such page")
    done = stage.provost.observe(f"echo {'long' * 200} | tee wide")
    person.run("await page.setViewportSize({ width: 380, height: 700 })")
    for place, part in (
        ("runs", ".rows"),
        (f"operations/{done['operation_id']}/diff", ".diff"),
        ("audit", ".audit"),
        ("metrics", ".chart rect"),
    ):
        person.go(place)
        person.waits_for(part)
        assert (
            person.run("return page.evaluate(() => document.documentElement.scrollWidth)") <= 380
        ), place


def test_the_charts_show_the_report(stage, person):
    provost = stage.provost
    for check in ("true", "true", "true", "false"):
        provost.sh("true", "--label", "task_set=charted", "--check", check)
    provost.output("incident", "open", "secret_leak", "--task-set", "charted", "--note", MARKUP)
    person.go("metrics?task_set=charted&since=7d")
    person.sees("75%", "[aria-label='Verified success']")
    person.sees("25%", "[aria-label='False success']")
    rows = person.run("""
        const rows = await page.locator("[aria-label=Outcomes] tbody tr").all();
        return Promise.all(rows.map((row) => row.locator(".number").allTextContents()));
    """)
    assert [sum(map(int, column)) for column in zip(*rows, strict=True)] == [3, 1, 0, 0, 0]
    person.waits_for("[aria-label=Outcomes] rect.good")
    assert len(person.texts("[aria-label='Parts of cost'] .track")) == 9
    person.sees(MARKUP, "[aria-label=Incidents]")
    assert not person.has_run_markup()
    person.click("Close incident")
    person.click("Close incident", "dialog")
    person.sees("closed", "[aria-label=Incidents]")
    assert provost.json("incident", "list")[0]["ended_at"]


@pytest.mark.needs_sqlite
def test_the_audit_log_is_paged_and_verified_and_a_change_to_it_shows(stage, person):
    provost = stage.provost
    for number in range(103):
        request = {"tenant": "audited", "user": f"user-{number}", "role": "agent"}
        assert provost.request("POST", "/v1/tokens", request).status == 201
    person.go("audit?tenant=audited")
    person.sees("user-102", ".audit")
    assert person.texts(".sequence") == [str(number) for number in range(103, 3, -1)]
    person.run("await page.getByRole('link', { name: 'Older' }).click()")
    wait_for(lambda: person.texts(".sequence") == ["3", "2", "1"], "the older page")
    person.press("v")
    person.sees("103 records form one chain")
    with closing(sqlite3.connect(provost.home / "provost.db", timeout=60)) as database, database:
        database.execute(
            "UPDATE audit_records SET payload = replace(payload, 'user-', 'other-')"
            " WHERE tenant = 'audited' AND sequence = 2"
        )
    person.click("Verify")
    person.sees("The log is not intact, at line 2")
