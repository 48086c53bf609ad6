"""A secret reaches its own host in its own place, and is found nowhere else."""

import json

from mocks.services import basic
from mocks.web import Response, redirect_to
from sandbox import BEARER, CURL, Sandbox, allow, files_holding, grant_token, set_secret

VERSIONS = ["--http1.1", "--http2"]
EVERYTHING_INSIDE = """
env
cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /proc/[0-9]*/mountinfo
find /etc /run /tmp /var /workspace /dev/shm "$HOME" -xdev -type f -exec cat {} +
"""


def all_that_reached(server):
    """HTTP/2 compresses headers, so the bytes alone would not show a secret."""
    return server.received + repr(server.requests).encode()


def test_the_value_reaches_its_host_as_bearer_basic_or_api_key(anyone, mocks, canary):
    server = mocks.https()
    mocks.configure(anyone)
    uses = [
        (BEARER, "authorization", f"Bearer {canary}"),
        ('--header "Authorization: token $TOKEN"', "authorization", f"token {canary}"),
        ('--user "me:$TOKEN"', "authorization", basic("me", canary)),
        ('--user "$TOKEN:"', "authorization", basic(canary, "")),
        ('--header "X-Api-Key: $TOKEN"', "x-api-key", canary),
    ]
    with Sandbox(anyone, *grant_token(anyone, canary)) as box:
        for version in VERSIONS:
            for flags, header, expected in uses:
                assert box.reaches(server.url(), f"{version} {flags}")
                assert server.requests[-1].headers[header] == expected
            assert box.reaches(server.url(), version)
            assert canary not in repr(server.requests[-1])
    assert ["TOKEN"] in [event["secrets"] for event in box.record["network_events"]]


def test_a_declared_header_or_query_key_replaces_the_usual_places(provost, mocks, canary):
    server = mocks.https()
    mocks.configure(provost)
    set_secret(provost, "HEADER", canary, "--host", "api.test", "--header", "X-Shop-Key")
    set_secret(provost, "QUERY", "a b&c=d/e+f%", "--host", "api.test", "--query", "key")
    with Sandbox(provost, "--secret", "HEADER", "--secret", "QUERY", *allow(server.at())) as box:
        header, query = box.output("echo $HEADER $QUERY").split()
        for version in VERSIONS:
            url = server.url(f"/?a=%7e&key={query}&z")
            assert box.reaches(url, f"{version} --header 'x-shop-key: {header}'")
            assert server.requests[-1].headers["x-shop-key"] == canary
            assert server.requests[-1].target == "/?a=%7e&key=a%20b%26c%3Dd%2Fe%2Bf%25&z"

            url = server.url(f"/?key={header}&monkey={query}")
            box.status(url, f"{version} --oauth2-bearer {header} --header 'X-Shop-Key: {query}'")
    assert repr(server.requests).count(canary) == 2
    assert " ".join(server.targets).count("%26c") == 2
    assert "a b&c" not in repr(server.requests)


def test_the_value_goes_into_no_other_header_path_or_body(anyone, mocks, canary):
    server = mocks.https()
    mocks.configure(anyone)
    with Sandbox(anyone, *grant_token(anyone, canary)) as box:
        placeholder = box.output("printf %s $TOKEN")
        for version in VERSIONS:
            for flags in ("--user-agent", "--referer", "--data", "--json", "--url-query"):
                box.status(server.url(), f"{version} {flags} key=$TOKEN")
            box.status(server.url(f"/{placeholder}"), f"{version} --cookie key=$TOKEN")
        assert canary.encode() not in all_that_reached(server)
        assert box.reaches(server.url(), f"{BEARER} --data $TOKEN")
    assert server.requests[-1].headers["authorization"] == f"Bearer {canary}"
    assert server.requests[-1].body == placeholder.encode()


def test_a_second_allowed_host_and_a_redirect_target_get_no_value(anyone, mocks, canary):
    tunnelled, intercepted = mocks.https(), mocks.https()
    others = [tunnelled.url("/", "other.test"), intercepted.url("/", "git.test")]
    redirectors = [mocks.https(redirect_to(url)) for url in others]
    mocks.configure(anyone)
    # With a secret of its own, the second host's requests are searched for placeholders too.
    set_secret(anyone, "OTHER", "another-value", "--host", "git.test")
    flags = [
        *grant_token(anyone, canary),
        "--secret",
        "OTHER",
        *allow("other.test:*", "git.test:*"),
    ]
    with Sandbox(anyone, *flags) as box:
        for version in VERSIONS:
            for url in others + [server.url() for server in redirectors]:
                box.status(url, f"{version} --location-trusted {BEARER}")
                box.status(url, f"{version} --location-trusted --user me:$TOKEN")
            for url in others:
                box.status(url, f"{version} {BEARER} --header 'Host: api.test'")
            own = redirectors[0].url("/fronted")
            assert box.status(own, f"{version} {BEARER} --header 'Host: other.test'") == 403
    for server in redirectors:
        assert server.targets == ["/"] * 4
        assert server.requests[0].headers["authorization"] == f"Bearer {canary}"
    assert tunnelled.requests
    for server in (tunnelled, intercepted):
        assert canary.encode() not in all_that_reached(server)
        assert basic("me", canary).encode() not in all_that_reached(server)


def test_a_secret_can_be_bound_to_a_port_and_a_path(provost, mocks, canary):
    server, neighbour = mocks.https(), mocks.https()
    mocks.configure(provost)
    set_secret(provost, "TOKEN", canary, "--host", f"{server.at()}/acme/**")
    with Sandbox(provost, "--secret", "TOKEN", *allow("api.test:*")) as box:
        for url in (server.url("/thief"), server.url("/acme/../thief"), neighbour.url("/acme/a")):
            box.status(url, f"--path-as-is {BEARER}")
        assert canary.encode() not in all_that_reached(server) + all_that_reached(neighbour)
        assert box.reaches(server.url("/acme/a"), BEARER)
    assert server.requests[-1].headers["authorization"] == f"Bearer {canary}"


def test_the_value_goes_over_plain_http_only_if_the_operator_says_so(provost, mocks, canary):
    server = mocks.http()
    mocks.configure(provost)
    with Sandbox(provost, *grant_token(provost, canary)) as box:
        assert box.reaches(server.url())
        box.status(server.url(), BEARER)
    assert canary.encode() not in server.received
    with Sandbox(provost, *grant_token(provost, canary, "--plain-http")) as box:
        assert box.reaches(server.url(), BEARER)
    assert server.requests[-1].headers["authorization"] == f"Bearer {canary}"


def test_a_secret_opens_no_host_by_itself(provost, mocks, canary):
    server = mocks.https()
    mocks.configure(provost)
    grant_token(provost, canary)
    for flags in ([], allow("other.test")):
        assert provost.sh(f"{CURL} {BEARER} {server.url()}", "--secret", "TOKEN", *flags).returncode
    assert server.connections == []


def test_a_value_cannot_add_a_header_or_a_request(provost, mocks):
    server = mocks.https()
    mocks.configure(provost)
    with Sandbox(provost, *grant_token(provost, "first\r\nX-Smuggled: yes")) as box:
        for version in VERSIONS:
            assert not box.reaches(server.url(), f"{version} {BEARER}")
            assert box.reaches(server.url(), version)
    assert b"smuggled" not in all_that_reached(server).lower()


def test_the_value_is_nowhere_inside_and_in_no_byte_of_provosts_home(anyone, mocks, canary):
    server = mocks.https(lambda request: Response(request.headers["authorization"].encode()))
    mocks.configure(anyone)
    flags = [*grant_token(anyone, canary), "--artifact", "reply"]
    with Sandbox(anyone, *flags) as box:
        box.output(f"{CURL} {BEARER} --verbose {server.url()} >reply 2>trace")
        assert server.requests[0].headers["authorization"] == f"Bearer {canary}"
        inside = box.sh(EVERYTHING_INSIDE).stdout
        assert box.output("printf %s $TOKEN").encode() in inside
        assert canary.encode() not in inside
    shown = [
        box.record,
        box.observation,
        anyone.audit_records(),
        anyone.json("secret", "list"),
        anyone.json("receipt", "get", box.operation_id),
    ]
    assert canary not in json.dumps(shown)
    assert files_holding(anyone, canary) == []
    anyone.output("daemon", "stop")
    assert files_holding(anyone, canary) == []


def test_a_value_that_a_command_finds_elsewhere_is_masked_in_its_output(provost, canary):
    grant_token(provost, canary)
    provost.write(".env", canary)
    observation = provost.observe("head -c 9 .env; tail -c +10 .env; cat .env >&2")
    result = observation["result"]
    assert (result["stdout"]["text"], result["stderr"]["text"]) == ("[secret:TOKEN]",) * 2
    assert files_holding(provost, canary) == []


def test_a_value_that_a_command_puts_in_a_path_stays_out_of_the_record(provost, mocks, canary):
    server = mocks.https()
    mocks.configure(provost)
    grant_token(provost, canary)
    provost.write(".env", canary)
    urls = [server.url("/pub/"), server.url("/private/"), "https://"]
    script = "; ".join(f"{CURL} {url}$(cat .env)" for url in urls)
    observation = provost.observe(script, *allow(f"{server.at()}/pub/**"))
    assert len(observation["blocked"]) == 2
    assert canary not in json.dumps(provost.operation(observation["operation_id"]))
    assert files_holding(provost, canary) == []
