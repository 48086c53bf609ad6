"""The verbs, and what each step tells of its effects."""

import itertools
import re
import struct
import threading

import pytest

from mocks.site import page
from mocks.web import Response


def png_size(data):
    assert data.startswith(b"\x89PNG\r\n\x1a\n")
    return struct.unpack(">II", data[16:24])


def test_a_form_is_completed_with_no_coordinates(tour):
    tour.site["POST /join"] = Response(status=303, headers={"location": "/done?key=hush&hush"})
    tour.site["/done"] = "<h1>Welcome</h1>"
    tour.show("""<form method=post action=/join>
      <label>Name <input name=name value=old onkeydown="keys.value++"></label>
      <input name=keys type=hidden value=0>
      <label>Mail <input name=mail type=email value=ada></label>
      <label>Gone <input name=gone value=old></label><label>Day <input name=day type=date></label>
      <label>Note <textarea name=note></textarea></label>
      <label>Plan <select name=plan><option>Free<option value=p>Pro</select></label>
      <input id=t name=terms type=checkbox hidden><label for=t>Terms</label>
      <div contenteditable aria-label=Story oninput="story.value = this.innerText">old</div>
      <input id=story name=story type=hidden><button>Join</button></form>""")
    quick = {"settle_ms": 0}
    steps = [
        tour.do("type", role="textbox", name="Name", text="Adä 😀", **quick),
        tour.do("type", name="Mail", text="@a.test", append=True, **quick),
        tour.do("type", name="Gone", text="", **quick),
        tour.do("type", name="Day", text="2031-02-03", **quick),
        tour.do("type", name="Note", text="a\nb", **quick),
        tour.do("select", name="Plan", values=["Pro"], **quick),
        tour.click("Terms", role="checkbox", **quick),
        tour.do("type", name="Story", text="new", **quick),
    ]
    assert all(step.page["changed"] and step.page["grounding"] == "structure" for step in steps)
    assert tour.refusal("type", name="Day", text="soon")[0] == "unsuitable"
    assert tour.refusal("type", name="Join", text="x")[0] == "unsuitable"
    assert '"Free", "Pro"' in tour.refusal("select", name="Plan", values=["Gold"])[1]
    sent = tour.do("press", name="Mail", key="Enter")
    assert sent.requests == [("POST", "/join", 303), ("GET", "/done?key=&", 200)]
    assert sent.page["changes"] == ['+ heading "Welcome" [level=1]']
    assert tour.site.requests[1].body.decode() == (
        "name=Ad%C3%A4+%F0%9F%98%80&keys=5&mail=ada%40a.test&gone=&day=2031-02-03"
        "&note=a%0D%0Ab&plan=p&terms=on&story=new"
    )


def test_a_step_tells_what_changed_and_one_with_no_effect_says_so(tour):
    tour.site["PUT /save"] = Response(status=500)
    tour.show("""<button>Idle</button><p id=out>Draft</p><button onclick="
      fetch('/save?token=hush', {method: 'PUT', body: 'hush'}).then(() => out.innerText = 'Saved')
      ">Save</button>""")
    idle = tour.click("Idle")
    assert (idle.page["changed"], idle.page["settled"], idle.requests) == (False, True, [])
    assert "# nothing on the page changed" in idle.text
    saved = tour.click("Save")
    assert saved.page["changes"] == ['- text "Draft"', '+ text "Saved"']
    assert saved.requests == [("PUT", "/save?token=", 500)]
    assert "hush" not in str(saved)


def test_keys_hovering_dragging_and_scrolling_are_real_input(tour):
    shown = tour.show("""<style>#menu:not(:hover) a { display: none }</style>
      <div id=menu tabindex=0>Menu <a href=/x>Entry</a></div>
      <input aria-label=Text value=words><button ondblclick="say('twice', event)"
        oncontextmenu="say('menu', event); return false">Pad</button>
      <p draggable=true ondragstart="event.dataTransfer.setData('text', 'card')">Card</p>
      <p ondragover="return false" ondrop="say(event.dataTransfer.getData('text'), event)">Bin</p>
      <div aria-label=Log style="height: 50px; overflow: auto" onscroll="out.innerText = scrollTop">
        <p style="height: 900px"></div><p id=out></p><p style="margin-top: 3000px">End</p>
      <script>const say = (what, {isTrusted, shiftKey}) =>
        out.innerText = [what, isTrusted, shiftKey]</script>""")
    assert tour.do("hover", selector="#menu").refs('link "Entry"')
    tour.do("press", name="Text", key="Control+a", settle_ms=0)
    assert '[value="+"]' in tour.do("press", key="+").text
    pad = shown.ref('button "Pad"')
    assert f"the focus is on [ref={pad}]" in tour.do("press", key="Tab").text
    assert tour.refusal("press", key="Hyper")[0] == "invalid"
    assert '"twice,true,true"' in tour.click("Pad", clicks=2, modifiers=["Shift"]).text
    assert '"menu,true,false"' in tour.click("Pad", button="right").text
    dragged = tour.do("drag", name="Card", to_ref=shown.ref('generic "Bin"'))
    assert '+ text "card,true,false"' in dragged.page["changes"]
    assert '+ text "120"' in tour.do("scroll", name="Log", dy=120).page["changes"]
    assert not tour.do("scroll", dy=-100).page["changed"]
    assert "the view starts at 500 " in tour.do("scroll", dy=500).text
    assert tour.do("scroll", selector="p:last-of-type[style*=margin]").page["changed"]


def test_a_canvas_falls_back_to_coordinates_with_the_reason_recorded(tour):
    shown = tour.show("""<body style="margin: 0"><canvas width=400 height=300></canvas><script>
      const pen = document.querySelector("canvas").getContext("2d");
      onclick = ({x, y}) => x < 200 && pen.fillRect(x, y, 50, 50)</script>""")
    assert shown.lines[0].endswith("[size=400x300] [pixels only]")
    why = "the board is a canvas"
    hit = tour.do("click", at={"x": 20, "y": 30}, reason=why, screenshot=True)
    assert (hit.page["grounding"], hit.page["reason"]) == ("visual", why)
    assert (hit.page["element"], hit.page["changed"]) == (shown.lines[0], True)
    assert png_size(tour.provost.artifact(hit, "screenshot.png")) == (1280, 720)
    assert not tour.do("click", at={"x": 300, "y": 30}, reason=why).page["changed"]
    assert tour.refusal("click", at={"x": 1280, "y": 0}, reason=why)[0] == "invisible"
    only = tour.do("screenshot", ref=shown.ref("canvas"))
    assert png_size(tour.provost.artifact(only, "screenshot.png")) == (400, 300)


def test_the_viewport_is_set_and_a_screenshot_can_have_the_full_page(tour):
    tour.show("""<body style="margin: 0; height: 2000px"><p id=out style="margin: 0"></p>
      <script>onresize = () => out.innerText = innerWidth</script>""")
    small = tour.do("viewport", width=400, height=300, screenshot=True)
    full = tour.do("screenshot", full_page=True)
    tour.do("viewport", width=1280, height=720)
    assert '+ text "400"' in small.page["changes"]
    assert png_size(tour.provost.artifact(small, "screenshot.png")) == (400, 300)
    assert png_size(tour.provost.artifact(full, "screenshot.png")) == (400, 2000)


def test_dialogs_block_no_step_and_can_be_answered(tour):
    loaded = tour.show("""<script>alert("Hello")</script><p id=out></p>
      <button onclick="confirm('Sure?') && fetch('/delete', {method: 'POST'})">Delete</button>
      <button onclick="out.innerText = prompt('Name?', 'Ann')">Ask</button>
      <script>onbeforeunload = (event) => event.preventDefault()</script>""")
    assert loaded.page["dialog"] == {"kind": "alert", "message": "Hello"}
    assert tour.refusal("click", name="Delete")[0] == "dialog"
    assert tour.refusal("snapshot")[0] == "dialog"
    assert tour.do("dialog", accept=True).refs('button "Delete"')
    assert tour.refusal("dialog", accept=True)[0] == "not_found"

    assert tour.click("Delete").page["dialog"] == {"kind": "confirm", "message": "Sure?"}
    assert tour.do("dialog", accept=False).requests == []
    tour.click("Delete")
    assert tour.do("dialog", accept=True).requests == [("POST", "/delete", 404)]
    tour.click("Ask")
    assert tour.do("dialog", text="Bob").page["changes"] == ['+ text "Bob"']

    assert tour.do("navigate", url="about:blank").page["dialog"]["kind"] == "beforeunload"
    stayed = tour.do("dialog", accept=False)
    assert (stayed.page["url"], stayed.page["settled"]) == (loaded.page["url"], True)
    tour.do("navigate", url="about:blank")
    assert tour.do("dialog", accept=True).page["url"] == "about:blank"


def test_downloads_become_artifacts_also_from_a_blob_and_when_late(tour):
    go_on = threading.Event()

    def slowly():
        yield b"a" * 2000
        go_on.wait(60)
        yield b"b"

    def attachment(body, name, **headers):
        return Response(
            body, headers={"content-disposition": f"attachment; filename={name}", **headers}
        )

    tour.site["/report"] = attachment(b"a,b\n", "../report.csv")
    tour.site["/late"] = lambda _: attachment(slowly(), "late.bin")
    tour.site["/huge"] = lambda _: attachment(
        itertools.repeat(bytes(1 << 20), 1024), "huge.bin", **{"content-length": str(1 << 30)}
    )
    tour.show("""<a href=/report>Report</a> <a href=/late>Late</a> <a href=/huge>Huge</a>
      <a id=blob download=note.txt>Blob</a>
      <script>blob.href = URL.createObjectURL(new Blob(["from a blob"]))</script>""")
    blob = tour.click("Blob", role="link")
    assert tour.provost.artifact(blob, "downloads/note.txt") == b"from a blob"
    report = tour.click("Report", role="link")
    (path,) = report.page["downloads"]
    assert re.fullmatch(r"downloads/[^/]*report\.csv", path)
    assert (tour.provost.artifact(report, path), report.page["changed"]) == (b"a,b\n", True)
    assert "128 MiB" in tour.click("Huge", role="link").text

    late = tour.click("Late", role="link", settle_ms=300)
    assert (late.page["downloads"], late.page["settled"]) == ([], False)
    go_on.set()
    assert tour.provost.artifact(tour.do("wait"), "downloads/late.bin") == b"a" * 2000 + b"b"


def test_files_are_uploaded_to_an_input_or_through_its_chooser(tour):
    tour.show("""<input id=many type=file multiple aria-label=Many><input id=one type=file hidden>
      <button onclick="one.click()">Choose</button><p id=out></p><script>
      onchange = async ({target}) => out.innerText = await Promise.all(
        [...target.files].map(async (file) => file.name + "=" + await file.text()))</script>""")
    tour.provost.output_in(tour.environment, "printf made > made.txt")
    files = [{"name": "a.txt", "content": "A"}]
    both = tour.do("upload", name="Many", files=files, paths=["made.txt"])
    assert '+ text "made.txt=made,a.txt=A"' in both.page["changes"]
    assert '+ text "a.txt=A"' in tour.do("upload", name="Choose", files=files).page["changes"]
    assert tour.refusal("upload", files=files)[0] == "not_found"
    assert "a file chooser is open" in tour.click("Choose").text
    assert tour.refusal("upload", files=files * 2)[0] == "unsuitable"
    assert '+ text "made.txt=made"' in tour.do("upload", paths=["made.txt"]).page["changes"]
    assert '+ text "a.txt=A"' in tour.do("upload", selector="#one", files=files).page["changes"]
    assert tour.refusal("upload", name="Many", paths=["absent"])[0] == "not_found"


def test_tabs_keep_their_state_and_a_pop_up_is_reported(tour):
    tour.site["/pop"] = page("<button onclick=window.close()>Close</button>", title="Pop")
    first = tour.show("<input aria-label=Draft><a href=/pop target=_blank>Open</a>")
    home, draft = first.page["tab"], first.ref('textbox "Draft"')
    tour.do("type", ref=draft, text="one", settle_ms=0)
    second = tour.do("open_tab", url=first.page["url"]).page["tab"]
    tour.do("type", name="Draft", text="two", settle_ms=0)
    assert tour.refusal("click", ref=draft)[0] == "wrong_tab"
    assert '[value="one"]' in tour.snapshot(tab=home).text

    clicked = tour.click("Open", role="link")
    (opened,) = clicked.page["opened"]
    assert (opened["url"], clicked.page["tab"]) == (tour.site.url("/pop"), second)
    listed = tour.do("tabs").lines
    assert [re.search(r"tab=(\w+)", line)[1] for line in listed] == [home, second, opened["tab"]]
    assert listed[1].endswith("[current]")
    assert listed[2].startswith('tab "Pop"')
    tour.do("switch_tab", tab=opened["tab"])
    assert '[value="two"]' in tour.click("Close", snapshot=True).text
    assert '[value="one"]' in tour.do("close_tab", snapshot=True).text
    assert tour.refusal("switch_tab", tab=second)[0] == "not_found"


def test_a_dialog_of_a_pop_up_that_stops_its_opener_too_can_be_answered(tour):
    tour.show("""<button onclick="window.open().alert('Hi'); this.after('Back')">Open</button>""")
    clicked = tour.click("Open")
    (opened,) = clicked.page["opened"]
    assert f"tab {opened['tab']} has a dialog" in clicked.text
    tour.do("dialog", accept=True, tab=opened["tab"])
    assert 'text "Back"' in tour.do("close_tab", tab=opened["tab"], snapshot=True).lines


def test_history_is_walked_and_a_failed_load_is_told(tour):
    one, two = tour.show("One"), tour.show("Two")
    assert tour.do("back").page["url"] == one.page["url"]
    assert tour.do("forward").page["changes"] == ['+ text "Two"']
    assert tour.refusal("forward")[0] == "not_found"
    assert tour.do("reload").page["requests"][0]["url"] == two.page["url"]
    assert tour.go(tour.site.url("/absent")).requests == [("GET", "/absent", 404)]
    denied = tour.step("navigate", url="https://db.test/")
    assert not denied.is_done
    assert "cannot load" in denied.problem
    assert [one["host"] for one in denied["blocked"]] == ["db.test"]


@pytest.mark.parametrize(
    "button",
    [
        "<form method=post action=/slow><button>Send</button></form>",
        """<button onclick="fetch('/slow', {method: 'POST'}).then(() => this.after('Done'))">Send
        </button>""",
    ],
    ids=["form", "fetch"],
)
def test_a_request_that_is_held_is_under_way_until_a_wait_sees_its_end(tour, button):
    answer = threading.Event()
    tour.site["POST /slow"] = lambda _: answer.wait(60) and "Done"
    tour.show(button)
    sent = tour.click("Send", settle_ms=500)
    assert (sent.requests, sent.page["settled"]) == ([("POST", "/slow", None)], False)
    assert not tour.do("wait", settle_ms=100).page["settled"]
    answer.set()
    ended = tour.do("wait")
    assert (ended.requests, ended.page["settled"]) == ([("POST", "/slow", 200)], True)
    assert '+ text "Done"' in ended.page["changes"]


def test_a_page_that_polls_comes_to_rest_and_a_web_socket_is_among_the_requests(tour):
    tour.site["/poll"] = ""
    shown = tour.show(
        """<button onclick="new WebSocket('/live?key=1')">Join</button>
        <script>(async () => { for (;;) await (await fetch("/poll")).text() })()</script>""",
        settle_ms=20_000,
    )
    assert shown.page["settled"]
    assert shown.requests[1:] == [("GET", "/poll", 200)] * 2
    joined = tour.click("Join", settle_ms=20_000)
    assert joined.page["settled"]
    assert "/live?key=" in [path for _, path, _ in joined.requests]
    tour.go("about:blank")


def test_a_wait_ends_when_its_condition_holds(tour):
    answer = threading.Event()
    tour.site["/slow"] = lambda _: answer.wait(60) and ""
    tour.show(
        """<p id=out>Loading</p><script>fetch("/slow").then(() => {
        out.innerHTML = "All <a href=/x>done</a> now"; location.hash = "ready" })</script>""",
        settle_ms=0,
    )
    assert tour.refusal("wait", text="All done", settle_ms=100)[0] == "timeout"
    answer.set()
    tour.do("wait", text="All done now", role="link", url="#ready")
    tour.do("wait", text="Loading", gone=True)
    assert tour.refusal("wait", role="link", gone=True, settle_ms=0)[0] == "timeout"


def test_a_page_in_an_endless_loop_holds_up_no_step(tour):
    tour.show("<button onclick='for (;;);'>Spin</button>")
    spun = tour.step("click", name="Spin", timeout_ms=2000)
    assert not spun.is_done
    assert "does not answer" in spun.problem
    assert tour.do("tabs").lines
    assert tour.show("Free").lines == ['text "Free"']


def test_a_step_says_when_a_field_is_too_short_for_its_text(tour):
    tour.show("<input maxlength=4>")
    assert "keeps only" not in tour.do("type", selector="input", text="éé😀").text
    assert (
        "# the field keeps only 4 characters"
        in tour.do("type", selector="input", text="12345").text
    )


def test_a_step_says_how_many_tabs_it_does_not_list(browser):
    browser.show("<button onclick='for (let i = 0; i < 7; i++) window.open()'>Open</button>")
    step = browser.click("Open")
    assert len(step.page["opened"]) == 5
    assert "# opened 2 more tabs; see `tabs`" in step.text


def test_a_recording_has_each_step_with_its_time_and_a_picture(tour):
    tour.show("<button onclick='this.after(`<script>x</` + `script>`)'>Go</button>")
    tour.do("start_recording")
    tour.click("Go")
    tour.step("click", name="Absent")
    recording = tour.provost.artifact(tour.do("stop_recording"), "recording.html").decode()
    assert re.findall(r"<h2>\d\. (\w+) <time", recording) == ["start_recording", "click", "click"]
    assert recording.count("data:image/jpeg;base64,/9j/") == 3
    assert "refused (not_found)" in recording
    assert "&lt;script>x" in recording
    assert "<script" not in recording
    assert tour.refusal("stop_recording")[0] == "invalid"
