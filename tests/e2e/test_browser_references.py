"""Input reaches the element that was meant, or none."""

import pytest

from driver import wait_for

POST = """<script>const post = (path) => fetch(path, {method: "POST"})</script>"""
USERS = """<table>
  <tr data-user-id=7><td>Ann<td>
    <form method=post action=/users/7/delete><button>Delete</button></form>
  <tr data-user-id=8><td>Anna<td>
    <form method=post action=/users/9/delete><button>Delete</button></form>
  <tr><td>Bob<td><form method=post action=/delete><input type=hidden name=user_id value=b-1>
    <input type=hidden name=csrf_id value=1234><button>Delete</button></form></table>"""


def test_a_button_that_has_moved_or_was_drawn_anew_is_still_found(tour):
    shown = tour.show(f"""{POST}<div id=bar><button onclick="post('/save')">Save</button></div>
      <button onclick="foot.append(bar.firstChild)">Move</button>
      <button onclick="foot.innerHTML = foot.innerHTML">Draw</button>
      <div id=foot style="margin: 3000px 500px"></div>""")
    save = shown.ref('button "Save"')
    for change in ("Move", "Draw"):
        tour.click(change)
        assert tour.do("click", ref=save).requests == [("POST", "/save", 404)]
    assert tour.snapshot().ref('button "Save"') == save


CHANGES = {
    "row id": ("<p data-id=1><button>Go</button></p>", "$('p').dataset.id = 2"),
    "link": ("<a role=button href=/a/1>Go</a>", "$('a').href = '/a/2'"),
    "action": ("<form action=/a/1><button>Go</button></form>", "$('form').action = '/a/2'"),
    "hidden field": (
        "<form><input type=hidden name=id value=1><button>Go</button></form>",
        "$('input').value = 2",
    ),
    "row text": ("<table><tr><td>Ann<td><button>Go</button></table>", "$('td').innerText = 'Bob'"),
    "later cell": (
        """<table><tr><td>May<td>Ann<td><button>Go</button>
        <tr><td>May<td>Bob<td><button>Go</button></table>""",
        "$('td + td').innerText = 'Bob'; $('tr + tr').remove()",
    ),
    "plain rows": (
        "<div><b>Ann</b><button>Go</button></div><div><b>Bob</b><button>Go</button></div>",
        "$('b').innerText = 'Cy'",
    ),
    "grid": (
        "<b>Ann</b><button>Go</button><b>Bob</b><button>Go</button>",
        "$('b').innerText = 'Cy'",
    ),
    "name": ("<button>Go</button>", "$('button').innerText = 'Stop'"),
    "address": ("<button>Go</button>", "history.pushState(0, '', '/users/2')"),
    "twins": ("<p><button>Go</button></p>", "$('p').innerHTML += $('p').innerHTML"),
    "reload": ("<button>Go</button>", "location.reload()"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_reference_whose_element_means_something_else_is_refused(tour, change):
    body, script = CHANGES[change]
    shown = tour.show(f"""{body}<input type=button value=Change onclick="{script}">{POST}<script>
      const $ = (selector) => document.querySelector(selector);
      onclick = (event) => {{ event.preventDefault(); event.target.value || post("/clicked") }}
      </script>""")
    old = shown.refs('button "Go"')[0]
    tour.do("hover", ref=old, settle_ms=0)
    changed = tour.click("Change", snapshot=True)
    assert tour.refusal("click", ref=old)[0] == "stale"
    assert f"[ref={old}]" not in changed.text
    assert tour.site.writes == []


def test_a_locator_must_fit_exactly_one_and_the_target_must_be_its_resource(tour):
    tour.show(USERS)
    delete = {"role": "button", "name": "Delete"}
    word, message = tour.refusal("click", **delete)
    assert (word, message.count('button "Delete" [ref=')) == ("ambiguous", 3)
    assert tour.refusal("click", role="button", name="Del")[0] == "not_found"
    assert tour.refusal("click", selector="a[")[0] == "invalid"
    assert tour.refusal("click", ref="e999999999")[0] == "not_found"
    word, message = tour.refusal("click", **delete, within="Ann", target="8")
    assert word == "wrong_target"
    assert 'it acts on "7", not on "8"' in message
    # The row says 8, but the form would delete 9.
    assert tour.refusal("click", **delete, within="Anna", target="8")[0] == "wrong_target"
    assert (
        tour.refusal("click", **delete, within="Bob", origin="https://a.test")[0] == "wrong_origin"
    )
    assert tour.site.writes == []
    done = tour.do("click", **delete, within="Bob", target="b-1", origin=tour.site.url(""))
    assert done.page["resources"] == ["b-1"]
    assert tour.site.writes == ["POST /delete"]


def test_in_a_form_of_many_rows_a_button_acts_on_its_own_row(tour):
    rows = "".join(
        f"<tr><td>Row {n}<td><input type=hidden name=rows[{n}][id] value={n}><button>Drop</button>"
        for n in (1, 2)
    )
    tour.show(f"<form onsubmit='return false'><table>{rows}</table></form>")
    assert tour.refusal("click", name="Drop", within="Row 1", target="2")[0] == "wrong_target"
    assert tour.click("Drop", within="Row 2", target="2").page["resources"] == ["2"]


@pytest.mark.parametrize("holder", ["div", "section"])
def test_the_rows_of_a_list_that_marks_none_are_told_apart(tour, holder):
    rows = "".join(f"<div><b>{name}</b> <button>Drop</button></div>" for name in ("Al", "Bo", "Cy"))
    shown = tour.show(f"""{POST}<{holder}>{rows}</{holder}><script>onclick = ({{target}}) => {{
      post("/" + target.parentNode.firstChild.innerText); target.parentNode.remove() }}</script>""")
    tour.click("Drop", within="Bo")
    tour.do("click", ref=shown.refs('button "Drop"')[2])
    assert tour.refusal("click", name="Drop", within="Bo")[0] == "not_found"
    tour.click("Drop", within="Al")
    assert tour.site.writes == ["POST /Bo", "POST /Cy", "POST /Al"]


def test_what_is_covered_disabled_or_invisible_is_refused(tour):
    tour.site["/framed"] = f"""{POST}<button onclick="post('/framed')">Framed</button>"""
    shown = tour.show(f"""{POST}<button id=save onclick="post('/save')">Save</button>
      <fieldset disabled><button>Off</button></fieldset><button id=shy>Shy</button>
      <iframe src="{tour.site.url("/framed", "other.test")}"></iframe>
      <div id=veil role=dialog aria-label=Cookies style="position: fixed; inset: 0">
        <button style="margin: 400px"
          onclick="veil.remove(); shy.hidden = true">Agree</button></div>""")
    for name in ("Save", "Framed"):
        word, message = tour.refusal("click", name=name, settle_ms=0)
        assert word == "covered"
        assert 'covered by dialog "Cookies"' in message
    tour.click("Agree")
    assert tour.refusal("click", name="Off", settle_ms=0)[0] == "disabled"
    assert tour.refusal("click", ref=shown.ref('button "Shy"'), settle_ms=0)[0] == "invisible"
    assert tour.site.writes == []
    tour.click("Save")
    tour.click("Framed")
    assert tour.site.writes == ["POST /save", "POST /framed"]


@pytest.mark.parametrize(
    ("trap", "word"),
    [
        ("onpointerover='veil.hidden = false'", "covered"),
        ("onpointerover='this.dataset.id = 2'", "stale"),
        ("onmousedown='this.dataset.id = 2'", "stale"),
        ("onpointerover='this.innerText = `Really?`'", None),
    ],
)
def test_a_change_at_the_last_moment_stops_the_click(tour, trap, word):
    tour.go("about:blank")
    tour.do("hover", at={"x": 900, "y": 600}, reason="to take the pointer away", settle_ms=0)
    tour.show(f"""{POST}<button data-id=1 {trap} onclick="post('/save')">Save</button>
      <div id=veil hidden onclick="post('/veil')" style="position: fixed; inset: 0">Ad</div>""")
    step = tour.step("click", name="Save")
    assert (step.page["refused"], step.is_done) == (word, word is None)
    assert tour.site.writes == ([] if word else ["POST /save"])


def test_a_button_that_points_elsewhere_after_a_resume_is_not_clicked(provost, site, browser):
    row = """<p data-id={0}><button onclick="fetch('/delete/' + this.parentNode.dataset.id,
      {{method: 'POST'}})">Delete</button></p><script>setInterval(async () =>
      document.querySelector("p").dataset.id = document.title = await (await fetch("/which")).text()
      .then((text) => text.split("\\n")[1]), 100)</script>"""
    site["/which"] = "1"
    site["/"] = row.format(1)
    browser.go(site.url(), settle_ms=0)
    browser.do("wait", name="Delete")
    old = browser.snapshot().ref('button "Delete"')
    browser.do("click", ref=old, target="1", settle_ms=0)

    provost.output("env", "pause", browser.environment)
    site["/which"] = "2"
    provost.output("env", "resume", browser.environment)
    browser.do("wait", selector="[data-id='2']")
    assert browser.refusal("click", ref=old)[0] == "stale"
    newer = browser.snapshot().ref('button "Delete"')

    provost.output("env", "update", browser.environment, "--idle-ttl", "100ms")
    wait_for(lambda: provost.environment(browser.environment)["state"] == "stopped", "the stop")
    provost.output("env", "update", browser.environment, "--idle-ttl", "1h")
    site["/which"], site["/"] = "3", row.format(3)
    provost.output("env", "resume", browser.environment)
    browser.go(site.url(), settle_ms=0)
    browser.do("wait", name="Delete")
    assert browser.snapshot().ref('button "Delete"') not in (old, newer)
    for ref in (old, newer):
        assert browser.refusal("click", ref=ref)[0] == "stale"
    assert site.writes == ["POST /delete/1"]
