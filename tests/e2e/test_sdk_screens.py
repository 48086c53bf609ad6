"""The browser and the desktop of an environment, through both SDKs."""

import json

import pytest

import provost_sdk as sdk
from mocks.guestbook import EXPORT, PNG, Guestbook, reference_of
from provost_sdk import types
from sdk_clients import blocking_only
from sdk_scenes import SCRIPTS, with_cli

UPLOADED = {"local.bin": b"\xfe\0local", "made.bin": b"\0\xff"}


@pytest.fixture
def book(provost, mocks):
    book = Guestbook(mocks)
    mocks.configure(provost)
    provost.create_environment("--name", "web", "--kind", "browser", "--allow", book.host)
    provost.write("local.bin", UPLOADED["local.bin"])
    return book


def expecting(**conditions):
    return {"checks": [{"type": "page", **conditions}]}


def done(outcome):
    assert outcome.ok, (outcome, outcome.stderr)
    return outcome


def run_case(user, name, **given):
    ran = user.host(["node", SCRIPTS / "screens.mjs", name, json.dumps(given)], env=with_cli(user))
    assert ran.returncode == 0, ran.stderr.decode()


def test_each_verb_has_a_method():
    for verbs, kind in ((types.BrowserVerb, sdk.Browser), (types.DesktopVerb, sdk.Desktop)):
        assert set(verbs.__args__) - set(dir(kind)) <= {"connect", "watch", "take_over"}


@blocking_only
def test_every_browser_verb_in_python(book, connect):
    browser = connect().environment("web").browser
    cup = reference_of(done(browser.navigate(book.url(), snapshot=True)).text, 'button "Cup"')
    assert "Export" not in done(browser.snapshot(cup)).text
    done(browser.type(name="Name", text="Ada"))
    done(browser.click(name="Sign", **expecting(response={"url": "/entries"})))
    hidden = browser.click(name="Hidden")
    assert (hidden.ok, hidden.refused, hidden.held, hidden.image) == (False, "covered", [], None)
    done(browser.press("Escape", name="Name", **expecting(text="Escaped")))
    done(browser.select(name="Mood", values="glad", **expecting(text="Mood glad")))
    done(browser.hover(name="Hint", **expecting(text="Hovered")))
    done(browser.drag(name="Pen", to_ref=cup, **expecting(text="Dropped")))
    assert browser.click(name="Ask").page["dialog"]["message"] == "Who?"
    done(browser.dialog(accept=True, text="Bo", **expecting(text="Called Bo")))
    for name, files in (("local.bin", "local.bin"), ("made.bin", {"made.bin": b"\0\xff"})):
        done(browser.upload(name="Photo", files=files))
        done(browser.wait(text=f"Sent {name}"))
    assert (book.entries, book.photos) == (["Ada"], UPLOADED)
    assert browser.downloads(done(browser.click(name="Export"))) == {"export.bin": EXPORT}
    assert browser.screenshot().image.startswith(PNG)

    done(browser.start_recording())
    done(browser.viewport(500, 400, **expecting(text="Width 500")))
    done(browser.scroll(dy=900, **expecting(text="Scrolled")))
    assert browser.recordings(done(browser.stop_recording()))
    assert "visited" in browser.cookies().text
    done(browser.clear_cookies())

    done(browser.navigate(book.url("/long")))
    assert browser.snapshot(budget=200_000).text.count("Link number") == 1000
    done(browser.back(**expecting(url="/")))
    done(browser.forward(**expecting(url="/long")))
    first = done(browser.reload()).page["tab"]
    second = done(browser.open_tab(book.url())).page["tab"]
    done(browser.switch_tab(first, **expecting(url="/long")))
    done(browser.close_tab(second))
    assert "Guestbook" not in browser.tabs().text
    with pytest.raises(sdk.InvalidError, match="nmae"):
        browser.click(nmae="Sign")


def test_every_browser_verb_in_typescript(provost, book):
    run_case(provost, "every_browser_verb", url=book.url())
    assert (book.entries, book.photos) == (["Ada"], UPLOADED)
