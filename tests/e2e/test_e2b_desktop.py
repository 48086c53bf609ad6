"""E2B's desktop SDK on the template `desktop`, with real X11 programs as witnesses."""

import io
import os
import re
import socket
import stat
from urllib.parse import parse_qs, urlsplit

import e2b
import pytest
from websockets.sync.client import connect

from driver import wait_for
from e2b_census import desktop_classes, desktop_sdk
from e2b_cloud import Driven, Sdk
from mocks import images
from mocks.web import Response
from vnc import NO_PASSWORD, PASSWORD, Viewer

RED = (255, 0, 0)
RED_WINDOW = "xterm -bg '#ff0000' -T red -geometry 60x20+100+100"


class DesktopSdk(Sdk):
    def wrap(self, value):
        return Driven(self, value) if isinstance(value, desktop_classes()) else value


@pytest.fixture
def desktops(cloud):
    sdk = DesktopSdk(False, cloud.record)
    yield Driven(sdk, desktop_sdk().Sandbox)
    sdk.close()


def attempt(call, *arguments):
    try:
        return call(*arguments)
    except e2b.CommandExitException:
        return None


def await_focus(desktop, title):
    def has_focus():
        window = attempt(desktop.get_current_window_id)
        return window and title in (attempt(desktop.get_window_title, window) or "") and window

    return wait_for(has_focus, f"the window {title}")


def show(desktop, command, title):
    desktop.commands.run(command, background=True, timeout=0).disconnect()
    return await_focus(desktop, title)


def picture(data):
    from PIL import Image  # It comes with the SDK.

    return Image.open(io.BytesIO(data)).convert("RGB")


def test_the_mouse_and_the_keys_reach_a_program(desktops):
    desktop = desktops.create()
    assert desktop.get_screen_size() == (1024, 768)
    show(desktop, "stdbuf -oL xev -geometry 500x400+100+100 >events", "Event Tester")

    desktop.left_click(300, 300)
    desktop.right_click(310, 300)
    desktop.middle_click(320, 300)
    desktop.double_click(330, 300)
    desktop.move_mouse(340, 310)
    assert desktop.get_cursor_position() == (340, 310)
    desktop.scroll("up", 2)
    desktop.scroll()
    desktop.mouse_press("right")
    desktop.mouse_release("right")
    desktop.drag((350, 320), (450, 420))
    desktop.write("a 'B")
    desktop.press(["ctrl", "s"])
    desktop.wait(1)
    desktop.press("enter")

    wait_for(lambda: "Return" in desktop.files.read("events"), "the last key")
    events = desktop.files.read("events")
    buttons = re.findall(r"Button(\w+) event.*\n.*root:\((\d+,\d+)\).*\n.*button (\d)", events)
    clicks = [("300,300", "1"), ("310,300", "3"), ("320,300", "2"), *[("330,300", "1")] * 2]
    clicks += [("340,310", button) for button in "4453"]
    assert buttons == [
        *((change, *click) for click in clicks for change in ("Press", "Release")),
        *[("Press", "350,320", "1"), ("Release", "450,420", "1")],
    ]
    keys = re.findall(r"KeyPress event.*\n.*\n.*keysym \w+, (\w+)", events)
    assert keys == ["a", "space", "apostrophe", "Shift_L", "B", "Control_L", "s", "Return"]


def test_screenshots_show_the_chosen_screen_also_after_a_pause_or_a_snapshot(cloud, desktops):
    desktop = desktops.create(resolution=(800, 600), dpi=120, display=":3")
    assert desktop.get_screen_size() == (800, 600)
    assert "120x120 dots per inch" in desktop.commands.run("xdpyinfo").stdout
    before = picture(desktop.screenshot())
    assert before.size == (800, 600) and before.getpixel((300, 300)) != RED
    show(desktop, RED_WINDOW, "red")
    wait_for(lambda: picture(desktop.screenshot()).getpixel((300, 300)) == RED, "a red window")

    desktop.pause()
    cloud.restart()
    desktop = desktops.connect(desktop.sandbox_id)
    assert picture(b"".join(desktop.screenshot("stream"))).getpixel((300, 300)) == RED

    copy = desktops.create(desktop.create_snapshot().snapshot_id, display=":3")
    assert picture(copy.screenshot()).size == (1024, 768)


def test_programs_files_and_pages_open(cloud, mocks):
    page = Response(b"<title>A small page</title>", headers={"content-type": "text/html"})
    site = mocks.https(lambda _request: page)
    grant = {"allow": [f"GET {site.at('api.test')}"]}  # A rule with a method is intercepted.
    cloud.configure(policy=[{"id": "site", "match": {"user": "bot"}, "grant": grant}])
    sdk = DesktopSdk(False, cloud.record)
    desktop = Driven(sdk, desktop_sdk().E2B(api_key=cloud.key).Sandbox).create()
    sdk.close()

    desktop.launch("debian-xterm")
    (terminal,) = wait_for(lambda: attempt(desktop.get_application_windows, "xterm"), "a terminal")
    assert await_focus(desktop, "xterm") == terminal
    desktop.write("echo $((6 * 7)) >answer", delay_in_ms=5)
    desktop.press("enter")
    wait_for(lambda: desktop.commands.run("cat answer || :").stdout == "42\n", "the answer")

    entry = "[Desktop Entry]\nType=Application\nName=Reader\nExec=xterm -T %f -e tail -f %f\n"
    desktop.files.write(".local/share/applications/reader.desktop", entry)
    desktop.files.write(
        ".config/mimeapps.list", "[Default Applications]\ntext/plain=reader.desktop"
    )
    for name in ("first.txt", "second.txt"):
        desktop.files.write(name, "words\n")
    desktop.launch("reader", "first.txt")
    await_focus(desktop, "first.txt")
    desktop.open("second.txt")
    await_focus(desktop, "second.txt")
    desktop.open(site.url())
    await_focus(desktop, "A small page")

    # The SDK gives `xdg-open` a minute, after which all that it had started would be ended.
    def are_done():
        return not any("xdg-open" in " ".join(each.args) for each in desktop.commands.list())

    wait_for(are_done, "xdg-open to return")


def watch(cloud, url):
    link = socket.create_connection(("127.0.0.1", urlsplit(cloud.url).port))
    return connect(f"ws://{urlsplit(url).netloc}/websockify", sock=link)


def test_the_stream_is_reached_through_the_preview(cloud, desktops):
    desktop = desktops.create()
    window = show(desktop, RED_WINDOW, "red")
    desktop.stream.start()
    url = desktop.stream.get_url()
    assert url.startswith(f"https://{desktop.get_host(6080)}/vnc.html?")
    page = cloud.provost.host(["curl", "-fsS", url.replace("https:", "http:")])
    assert b"<title>noVNC</title>" in page.stdout
    with watch(cloud, url) as peer:
        viewer = Viewer(peer)
        assert viewer.ways_in == [NO_PASSWORD]
        assert viewer.enter() == (1024, 768)
        wait_for(lambda: viewer.colour_at(300, 300) == RED, "a red window")
        viewer.move_pointer(20, 500)
        wait_for(lambda: desktop.get_cursor_position() == (20, 500), "the pointer to move")
    with pytest.raises(RuntimeError, match="already running"):
        desktop.stream.start()
    desktop.stream.stop()
    wait_for(
        lambda: (
            "LISTEN"
            not in desktop.commands.run("netstat -tln | grep -E ':(5900|6080) ' || :").stdout
        ),
        "the stream to end",
    )
    wait_for(lambda: not attempt(desktop.commands.run, "pgrep -x x11vnc"), "x11vnc to end")

    desktop.stream.start(vnc_port=5901, port=6081, require_auth=True, window_id=window)
    url = desktop.stream.get_url(auth_key=desktop.stream.get_auth_key())
    (password,) = parse_qs(urlsplit(url).query)["password"]
    with watch(cloud, url) as peer:
        viewer = Viewer(peer)
        assert viewer.ways_in == [PASSWORD]
        assert viewer.enter("mistaken") is None
    with watch(cloud, url) as peer:
        viewer = Viewer(peer)
        assert viewer.enter(password) < (500, 400)
        wait_for(lambda: viewer.colour_at(200, 200) == RED, "a red window")


@pytest.mark.needs_node
def test_the_javascript_sdk(cloud):
    cloud.node("desktop.mjs")


def start_daemon_after(provost, set_up):
    """The mounts of `set_up` are made in a namespace of this test's own."""
    provost.cli("daemon", "stop")
    script = f"{set_up} && exec {provost.programs}/provost daemon start"
    started = provost.host(["unshare", "--mount", "--propagation", "private", "sh", "-c", script])
    assert started.returncode == 0, started.stderr


def screen_findings(provost):
    assert provost.cli("doctor").returncode == 0
    found = {finding["name"]: finding for finding in provost.json("doctor")}
    names = ("browser", "desktop", "e2b_desktop")
    return [
        (found[name]["status"], found[name]["fix"].partition("recommends ")[2]) for name in names
    ]


@pytest.mark.needs_root
def test_missing_packages_are_named(cloud):
    provost = cloud.provost
    assert e2b.Template.exists("desktop")
    assert screen_findings(provost) == [("available", "")] * 3

    whiteouts = provost.make_folder("whiteouts")
    for name in ("chromium", "Xvfb", "scrot"):
        os.mknod(whiteouts / name, stat.S_IFCHR, 0)
    cloud.configure()
    start_daemon_after(provost, f"mount -t overlay -o lowerdir={whiteouts}:/usr/bin none /usr/bin")
    assert screen_findings(provost) == [
        ("unavailable", packages) for packages in ("chromium", "xvfb", "xvfb scrot")
    ]
    assert not e2b.Template.exists("desktop")
    with pytest.raises(e2b.SandboxException, match=r"apt-get install .* xvfb scrot`"):
        desktop_sdk().Sandbox.create()
    assert e2b.Sandbox.create().is_running()


def test_a_template_of_the_tenant_takes_the_name(cloud):
    image = images.busybox_image(images.layer(images.file("mark", "own")))
    cloud.provost.output("template", "import", "desktop", image.write(cloud.provost.folder / "oci"))
    assert e2b.Sandbox.create("desktop").files.read("/mark") == "own"
    cloud.act_as("bot", tenant="other")
    assert e2b.Sandbox.create("desktop").files.exists("/opt/noVNC/vnc.html")


def test_the_host_template_has_what_x11_programs_need(anyone):
    script = """
        test -x /opt/noVNC/utils/novnc_proxy && test -r /etc/xdg/xfce4/xinitrc || exit
        fc-match sans >/dev/null && test ! -e ~/.cache/fontconfig || exit
        cat /etc/machine-id"""
    seen = anyone.sh(script)
    assert seen.returncode == 0, seen.stderr
    assert re.fullmatch(rb"[0-9a-f]{32}\n", seen.stdout)


@pytest.mark.needs_root
def test_the_hosts_own_start_up_files_and_a_huge_font_cache_are_left_out(provost):
    start_daemon_after(
        provost,
        "mount -t tmpfs none /etc/xdg/autostart && mount -t tmpfs none /var/cache/fontconfig"
        " && touch /etc/xdg/autostart/company.desktop /etc/xdg/autostart/xfsettingsd.desktop"
        " && truncate -s 65M /var/cache/fontconfig/huge && echo >/var/cache/fontconfig/small",
    )
    done = provost.sh("cd /etc; ls -1 fonts/cache; ls -1 xdg/autostart; ls -1 xdg/openbox")
    assert done.stdout.split() == [b"small", b"xfsettingsd.desktop", b"menu.xml", b"rc.xml"]


@pytest.mark.needs_root
def test_novnc_joins_an_opt_that_has_mounts(provost):
    start_daemon_after(
        provost,
        "mount -t tmpfs none /opt && mkdir /opt/disk && mount -t tmpfs none /opt/disk"
        " && echo mounted >/opt/disk/file && ln -s disk/file /opt/link",
    )
    done = provost.sh("cat /opt/link && ls /opt/noVNC/vnc.html; touch /opt/new /opt/disk/new")
    assert done.stdout == b"mounted\n/opt/noVNC/vnc.html\n"
    assert done.stderr.count(b"Read-only file system") == 2
