"""What a cancel of a step stops."""

import threading

import pytest

from browsing import Browser
from driver import PATIENCE, wait_for
from mocks.site import Site
from mocks.web import Response


def test_a_cancelled_wait_frees_the_browser(tour):
    tour.show("Here")
    proposal = tour.proposal("wait", text="Never", settle_ms=600_000, timeout_ms=600_000)
    waiting = tour.provost.request("POST", "/v1/operations?detach=true", proposal).json
    tour.provost.output("op", "cancel", waiting["operation_id"])
    assert tour.snapshot().lines == ['text "Here"']


@pytest.mark.parametrize("verb", ["click", "reload", "open_tab"])
def test_a_cancel_ends_the_page_its_pop_ups_and_its_service_worker(provost, mocks, verb):
    def beats(name):
        return sum(one.target == f"/beat?{name}" for one in site.requests)

    def beating(name):
        return f"setInterval(() => fetch('/beat?{name}', {{method: 'POST'}}), 20);"

    mocks.configure(provost)
    # Over HTTP/2, the mock answers one request at a time.
    site = Site(mocks, protocols=["http/1.1"])
    browser = Browser.create(provost, site=site)
    release = threading.Event()
    site["/slow"] = lambda _: (release.wait(PATIENCE), "Late")[1]
    site["/worker.js"] = Response(
        beating("worker").encode(), headers={"content-type": "text/javascript"}
    )
    site["/pop-up"] = f"<script>{beating('pop-up')} open('/second')</script>"
    site["/second"] = f"<script>{beating('second')}</script>"
    site["/neighbour"] = f"<script>{beating('neighbour')}</script>"
    script = f"""function go() {{ open("/pop-up"); {beating("page")} fetch("/slow");
        navigator.serviceWorker.register("/worker.js");
        onbeforeunload = (event) => event.preventDefault(); }}"""
    earlier = f"open('{site.url('/neighbour', 'other.test')}');"
    site["/"] = f"<button onclick='go()'>Go</button><script>{script} {earlier}</script>"
    browser.do("navigate", url=site.url("/"), settle_ms=0)
    wait_for(lambda: beats("neighbour"), "the pop-up of an earlier step")
    browser.do("switch_tab", tab="t1", settle_ms=0)
    site["/"] = f"<script>{script} go()</script>"
    fields = {"click": {"name": "Go"}, "reload": {}, "open_tab": {"url": site.url("/")}}[verb]
    proposal = browser.proposal(verb, settle_ms=50_000, **fields)
    step = provost.request("POST", "/v1/operations?detach=true", proposal).json
    names = ["page", "pop-up", "second", "worker"]
    wait_for(lambda: all(beats(name) for name in names), "all four to run")
    cancelled = provost.json("op", "cancel", step["operation_id"])
    release.set()
    assert "its tab is blank now" in cancelled["result"]["stderr"]["text"]

    def after_the_neighbours_beats():
        start = beats("neighbour")
        wait_for(lambda: beats("neighbour") > start + 15, "the other tab to go on")
        return [beats(name) for name in names]

    assert after_the_neighbours_beats() == after_the_neighbours_beats()
    assert "pop-up" not in browser.do("tabs").text
