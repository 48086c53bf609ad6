"""Each verb of a desktop, on real X11 programs."""

import json
import struct
import zlib

import pytest

from calling import approve, pending
from desktops import PATIENT, Desktop, Panel, desktop, point, shared_desktop  # noqa: F401
from driver import wait_for
from mocks.images import busybox_image
from mocks.shop import Shop

# ruff: noqa: F811

# More characters that no key has than there are spare keys.
WORLD = "Grüße, ÉCOLE <a|b> ~`^ €5 Жук ✓ 😀 " + "".join(map(chr, range(0x4E00, 0x4E64)))


def pixel_of(png, x, y):
    """Of a file whose rows each give their difference from the row above."""
    chunks, at = b"", 8
    while at < len(png):
        size, kind = struct.unpack_from(">I4s", png, at)
        chunks += png[at + 8 : at + 8 + size] if kind == b"IDAT" else b""
        at += size + 12
    rows, stride = zlib.decompress(chunks), 1 + 3 * struct.unpack_from(">I", png, 16)[0]
    return tuple(sum(rows[1 + 3 * x + part :: stride][: y + 1]) % 256 for part in range(3))


def test_an_editor_is_driven_to_a_verified_file(anyone):
    desktop = Desktop(anyone)
    desktop.open("l3afpad", "Untitled")
    desktop.do("type", text=f"{WORLD}\n\tend", window="Untitled")
    desktop.do("press", key="Control+s")
    desktop.do("wait", window="Save As")
    desktop.do("type", text="/workspace/letter.txt\n", window="Save As")

    def verdict(text):
        checks = [{"type": "file", "path": "letter.txt", "contains": text}]
        return desktop.send("wait", window="letter.txt", checks=checks)["verdict"]

    assert (verdict("Жук ✓ 😀"), verdict("never typed")) == ("verified", "failed")
    assert desktop.sh("cat letter.txt") == f"{WORLD}\n\tend"


def test_a_terminal_gets_any_text_whatever_caps_lock_says(desktop):
    desktop.open("LC_ALL=C.UTF-8 xterm -T Shell -e sh -c 'cat >typed.txt'", "Shell")
    desktop.do("press", key="Caps_Lock", settle_ms=0)
    desktop.do("type", text=WORLD + "\r\n")
    for key in ("KeyA", "CAPSLOCK", "A", "shift+b", "Digit7", "+", "U20AC", "x", "BackSpace"):
        desktop.do("press", key=key, settle_ms=0)
    desktop.do("press", key="Return")
    desktop.do("press", key="CTRL+D")
    desktop.do("wait", window="Shell", gone=True)
    assert desktop.sh("cat typed.txt") == f"{WORLD}\nAAB7+€\n"


def test_a_screenshot_shows_the_screen_at_any_size(desktop):
    panel = Panel(desktop)
    panel.order("canvas['bg'] = '#102030'")
    for size in ((1920, 1080), (801, 603), (1280, 800)):
        desktop.do("resize", width=size[0], height=size[1])
        observation = desktop.send("screenshot")
        png = desktop.provost.artifact(observation, "screenshot.png")
        report = observation["desktop"]
        assert struct.unpack_from(">II", png, 16) == size == (report["width"], report["height"])
        assert pixel_of(png, **panel.at(200, 250)) == (0x10, 0x20, 0x30)


def test_the_pointer_clicks_drags_and_scrolls(desktop):
    panel = Panel(desktop)
    now = {"settle_ms": 0}
    desktop.do("click", at=panel.at(20, 210), button="right", modifiers=["Control"], **now)
    desktop.do("click", at=point(60, 210), clicks=2, **panel.here, **now)
    desktop.do("scroll", at=panel.at(90, 220), dy=-200, **now)
    desktop.do("move", at=panel.at(95, 225), **now)
    desktop.do("scroll", dy=1, **now)
    desktop.do("press", key="Control+Alt+Shift+F5", **now)
    assert panel.got("down", "F5") == [
        "down 3 20 10 4",
        *["down 1 60 10 0"] * 2,
        *["down 4 90 20 0"] * 2,
        "down 5 95 25 0",
        "F5 13",
    ]
    desktop.do("drag", at=point(10, 250), path=[point(200, 290), point(390, 210)], **panel.here)
    assert "drag 200 90" in panel.got("drag") and panel.log("up")[-1] == "up 1 390 10"


def test_windows_are_listed_focused_and_closed(desktop):
    first, second = Panel(desktop, "First"), Panel(desktop, "Second", x=300)
    listed = desktop.do("windows")["windows"]
    assert [(w["title"], w["focused"], w["program"]) for w in listed] == [
        ("Second", True, "Panel"),
        ("First", False, "Panel"),
    ]
    assert (listed[0]["width"], listed[0]["height"]) == (400, 300)
    first.order("root.iconify()")
    wait_for(lambda: "minimised" in desktop.send("windows")["result"]["stdout"]["text"], "that")
    assert desktop.do("focus", window=first.window["window_id"])["windows"][0]["title"] == "First"
    assert desktop.refusal("close", window="s") == "ambiguous"
    assert desktop.refusal("close", window="Third") == "not_found"
    closed = desktop.do("close", window="second", settle_ms=PATIENT)
    assert closed["changes"] == [f'closed: window {second.window["window_id"]} "Second"']
    late = desktop.send("wait", window="Second", timeout_ms=500)
    assert late["result"]["reason"] == "timeout"


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"verb": "click"}, "`click` needs a point"),
        ({"verb": "click", "at": point(1, 1), "text": "x"}, "`click` takes no `text`"),
        ({"verb": "click", "at": point(1, 1), "relative": True}, "`relative` needs a `window`"),
        ({"verb": "click", "at": point(1, 1), "modifiers": ["q"]}, "`q` is no modifier"),
        ({"verb": "drag", "at": point(1, 1)}, "`drag` needs a `path`"),
        ({"verb": "scroll"}, "`dx` or `dy`"),
        ({"verb": "press", "key": "Control+hello"}, "`hello` is no key"),
        ({"verb": "type", "text": "a\x1b"}, "control character 27"),
        ({"verb": "resize", "width": 3841, "height": 800}, "from 320 to 3840"),
    ],
)
def test_a_malformed_step_is_refused_with_its_cause(shared_desktop, fields, complaint):
    proposal = shared_desktop.proposal(**fields)
    reply = shared_desktop.provost.request("POST", "/v1/operations", proposal)
    assert reply.status in (400, 422) and complaint in reply.json["detail"]


def test_a_system_without_xvfb_is_refused_with_the_fix(provost):
    image = busybox_image().write(provost.folder / "image")
    done = provost.cli("env", "create", "--kind", "desktop", "--image", image)
    assert done.returncode == 125 and b"apt-get install xvfb openbox" in done.stderr


def test_a_request_that_a_click_causes_waits_for_approval(provost, mocks):
    shop = Shop(mocks, tls=True)
    mocks.configure(provost, capabilities=shop.capabilities())
    desktop = Desktop(provost, "--allow", shop.at)
    panel = Panel(desktop)
    post = ["curl", "-sS", "--json", json.dumps({"sku": "A"}), shop.url + "/orders"]
    panel.order(f"import subprocess; effect = lambda: subprocess.Popen({post})")
    desktop.do("click", at=Panel.PAY, **panel.here)
    approval = pending(provost)
    assert approval["target"] == "shop/orders/A" and shop.posts == []
    assert desktop.refusal("click", at=Panel.PAY, **panel.here) == "repeat"
    approve(provost, approval)
    wait_for(lambda: shop.orders, "the order")
    assert len(shop.posts) == 1
