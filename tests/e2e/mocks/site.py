"""A web site made of what a test puts in it."""

from mocks.web import Response


def page(body, title="Test", status=200, headers=None):
    text = f'<!doctype html><meta charset="utf-8"><title>{title}</title>\n{body}'
    return Response(text.encode(), status, {"content-type": "text/html", **(headers or {})})


class Site:
    """`site["/path"]` is the body of a page, a Response, or a function from a Request to either.

    A key may start with a method, as in "POST /save". All names of the mocks lead to the site, so
    `site.url("/path", "other.test")` is the same page on another origin.
    """

    def __init__(self, mocks, https=True, **options):
        self.pages = {}
        self.server = (mocks.https if https else mocks.http)(self.respond, **options)
        self.url = self.server.url
        self.at = self.server.at

    def __setitem__(self, key, reply):
        self.pages[key] = reply

    def respond(self, request):
        path = request.target.partition("?")[0]
        reply = self.pages.get(f"{request.method} {path}", self.pages.get(path))
        if callable(reply):
            reply = reply(request)
        if reply is None:
            return page("Not found", status=404)
        return page(reply) if isinstance(reply, str) else reply

    @property
    def requests(self):
        """All that reached it, but for the browser's own wish for an icon."""
        return [request for request in self.server.requests if request.target != "/favicon.ico"]

    @property
    def writes(self):
        """As in ["POST /save"]."""
        return [f"{one.method} {one.target}" for one in self.requests if one.method != "GET"]

    def reset(self):
        self.pages.clear()
        self.server.requests.clear()
