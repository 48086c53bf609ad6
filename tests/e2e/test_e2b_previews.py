"""The ports of a sandbox, reached by its host names."""

import http.client
import json
import os
import socket
import threading
from pathlib import Path

import e2b
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from driver import PATIENCE, wait_for
from remote import Remote

SERVER = (Path(__file__).parent / "inside/preview_server.py").read_text()
TOKEN = "E2B-Traffic-Access-Token"


def serve(provost, sandbox, words="3000"):
    script = "cat >server.py; mkfifo up; python3 -S server.py %s >up & head -1 up; rm up"
    said = provost.output_in(sandbox.sandbox_id, script % words, input=SERVER.encode())
    assert said == "listening\n"
    return sandbox


def dial(cloud):
    return http.client.HTTPConnection(cloud.listen, timeout=PATIENCE)


def send(cloud, sandbox, path="/", method="GET", body=None, headers=None, port=3000, over=None):
    connection = over or dial(cloud)
    connection.request(method, path, body, {"Host": sandbox.get_host(port), **(headers or {})})
    return connection.getresponse()


def ask(*arguments, **options):
    reply = send(*arguments, **options)
    return reply.status, json.loads(reply.read())


def open_websocket(cloud, sandbox):
    link = socket.create_connection(("127.0.0.1", int(cloud.listen.split(":")[1])))
    peer = connect(f"ws://{sandbox.get_host(3000)}/socket", sock=link).__enter__()
    assert peer.recv(PATIENCE) == "hello"
    return peer


@pytest.fixture
def site(cloud):
    return serve(cloud.provost, e2b.Sandbox.create())


def test_a_host_name_needs_no_set_up(cloud, sdk, sandbox):
    host = serve(cloud.provost, sandbox).get_host(3000)
    assert host == f"3000-{sandbox.sandbox_id}.localhost:{cloud.listen.split(':')[1]}"
    seen = json.loads(cloud.provost.host(["curl", "-sS", f"http://{host}/a%20b?c=d"]).stdout)
    assert (seen["path"], seen["headers"]["host"]) == ("/a%20b?c=d", host)
    assert sdk.Sandbox.connect(sandbox.sandbox_id).get_host(3000) == host
    status, said = ask(cloud, sandbox, port=3001)
    assert status == 502 and "port 3001" in said["message"]

    # Nothing serves what E2B's MCP gateway would.
    assert sandbox.get_mcp_url() == f"https://{sandbox.get_host(50005)}/mcp"
    assert ask(cloud, sandbox, "/mcp", port=50005)[0] == 502
    with pytest.raises(e2b.SandboxException, match="no user `root`"):
        sandbox.get_mcp_token()


def test_a_kept_connection_is_judged_request_by_request(cloud, site):
    connection = dial(cloud)
    key = {"Authorization": f"Bearer {cloud.key}"}
    for method, path in [("GET", "/v1/operations"), ("PATCH", "/mcp"), ("PURGE", "/sandboxes")]:
        reply = send(cloud, site, path, method, "ä".encode(), key, over=connection)
        seen = json.loads(reply.read())
        assert (reply.status, seen["method"], seen["path"], seen["body"]) == (
            201,
            method,
            path,
            "ä",
        )
        assert reply.headers.get_all("Set-Cookie") == ["a=1", "b=2"]
    first = connection.sock
    reply = send(cloud, site, method="HEAD", over=connection)
    assert reply.read() == b"" and int(reply.headers["Content-Length"]) > 0
    # What follows a reply must not pass for the answer to the next request.
    replies = b"HTTP/1.1 103 Hint\r\n\r\n" + b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok" * 2
    assert send(cloud, site, "/raw", "POST", replies, over=connection).read() == b"ok"
    connection.request("GET", "/v1/environments", headers=key)
    assert json.loads(connection.getresponse().read())[0]["name"] == site.sandbox_id
    connection.request(
        "GET", "/", headers={"E2b-Sandbox-Id": site.sandbox_id, "E2b-Sandbox-Port": 3000}
    )
    assert json.loads(connection.getresponse().read())["path"] == "/"
    assert connection.sock is first

    for port in (49983, 49999):
        assert ask(cloud, site, "/v1/operations", headers=key, port=port)[0] == 404
        assert ask(cloud, site, "/sandboxes", headers=key, port=port)[0] == 404
    assert ask(cloud, site, "/v1/operations", headers=key, port=70000)[0] == 400
    assert ask(cloud, site, "api.test:443", "CONNECT")[0] == 405


def test_a_bad_reply_is_never_taken_for_a_good_one(cloud, site):
    hints = b"HTTP/1.1 103 Hint\r\n\r\n" * 33 + b"HTTP/1.1 204 None\r\n\r\n"
    for bad in (b"", b"nonsense\r\n\r\n", b"HTTP/1.1 101 Unasked\r\nUpgrade: x\r\n\r\n", hints):
        status, said = ask(cloud, site, "/raw", "POST", bad)
        assert status == 502 and "port 3000" in said["message"]
    for framing in (
        b"Content-Length: 9\r\n\r\nab",
        b"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n",
    ):
        with pytest.raises(http.client.IncompleteRead):
            send(cloud, site, "/raw", "POST", b"HTTP/1.1 200 OK\r\n" + framing).read()


def test_bodies_events_and_websockets_stream(cloud, site):
    events = send(cloud, site, "/events")
    assert events.readline() == b"data: 1\n"
    ask(cloud, site, "/release")
    assert events.read() == b"data: 2\n"

    with open_websocket(cloud, site) as peer:
        peer.send("ping")
        assert peer.recv(PATIENCE) == "PING"

    # More than the API takes as a body, and more than fits in the buffers on the way.
    data = os.urandom(40 << 20)
    connection = dial(cloud)
    connection.putrequest("POST", "/echo", skip_host=True)
    connection.putheader("Host", site.get_host(3000))
    connection.putheader("Content-Length", len(data))
    connection.endheaders()
    threading.Thread(target=connection.sock.dup().sendall, args=[data]).start()
    reply = http.client.HTTPResponse(connection.sock)
    reply.begin()
    assert reply.read() == data
    chunks = iter([b"a", b"bc"])
    assert ask(cloud, site, "/", "PUT", chunks, {"Expect": "100-continue"})[1]["body"] == "abc"


def test_credentials_stay_outside_and_the_use_is_recorded(cloud, site):
    ours = {
        "Authorization": f"Bearer {cloud.key}",
        "X-API-KEY": cloud.key,
        "X-Access-Token": site._envd_access_token,
        TOKEN: site.traffic_access_token,
    }
    assert set(ask(cloud, site, headers=ours)[1]["headers"]) == {
        "host",
        "accept-encoding",
        "connection",
    }
    its_own = {"authorization": "Bearer mine", "x-api-key": "mine"}
    assert ask(cloud, site, headers=its_own)[1]["headers"].items() > its_own.items()
    (opened,) = [one for one in cloud.provost.audit_records() if one["event"] == "preview.opened"]
    assert (opened["payload"]["port"], opened["payload"]["access"]) == ("3000", "anyone")
    made = cloud.provost.operation(cloud.provost.environment(site.sandbox_id)["operation_id"])
    assert made["proposal"]["labels"]["previews"] == "anyone"


def test_a_page_of_a_sandbox_gets_nothing_from_the_api(cloud, site):
    origin = {"Origin": f"http://{site.get_host(3000)}", "Access-Control-Request-Method": "POST"}
    for path in ("/v1/operations", "/sandboxes", "/mcp", "/execute"):
        for method in ("OPTIONS", "POST"):
            connection = dial(cloud)
            connection.request(method, path, "{}", origin)
            reply = connection.getresponse()
            assert reply.status >= 400 and not reply.headers["Access-Control-Allow-Origin"]


def test_a_private_sandbox_needs_its_own_traffic_token(cloud, sdk):
    private = sdk.Sandbox.create(network={"allow_public_traffic": False})
    serve(cloud.provost, private)
    token = private.traffic_access_token
    cloud.act_as("other", tenant="elsewhere")
    others = sdk.Sandbox.create().traffic_access_token
    for wrong in ({}, {TOKEN: others}, {TOKEN: private.target._envd_access_token}):
        assert ask(cloud, private, headers=wrong)[0] == 403
    assert ask(cloud, private, headers={TOKEN: token})[0] == 201
    # It runs no code.
    both = {TOKEN: token, "X-Access-Token": token}
    assert ask(cloud, private, "/execute", "POST", '{"code": "1"}', both, port=49999)[0] == 401
    cloud.restart()
    assert ask(cloud, private)[0] == 403 and ask(cloud, private, headers={TOKEN: token})[0] == 201
    (fork,) = private.fork()
    assert ask(cloud, fork)[0] == 403


def test_the_operator_decides_how_far_ports_are_open(cloud, site):
    token = {TOKEN: site.traffic_access_token}
    cloud.configure(previews={"domain": "Boxes.test"})
    assert ask(cloud, site)[0] == 403 and ask(cloud, site, headers=token)[0] == 201
    with pytest.raises(e2b.SandboxException, match="access: anyone"):
        e2b.Sandbox.create(network={"allow_public_traffic": True})
    later = e2b.Sandbox.create()
    assert later.get_host(80) == f"80-{later.sandbox_id}.boxes.test"
    cloud.configure(previews={"access": "none"})
    assert ask(cloud, site, headers=token)[0] == 403
    cloud.configure(previews={"domain": "boxes.test", "access": "anyone"})
    assert ask(cloud, site)[0] == 201 and ask(cloud, later)[0] == 403
    cloud.configure(previews={"domain": "https://boxes.test"})
    assert ask(cloud, site)[0] == 503
    with pytest.raises(e2b.SandboxException, match="expected NAME or NAME:PORT"):
        e2b.Sandbox.create()
    cloud.configure()


def test_a_daemon_that_others_can_reach_wants_tokens(cloud):
    # The listener stays on loopback: the address takes effect only at the next start.
    cloud.mocks.configure(cloud.provost, listen="192.0.2.1:7420")
    assert ask(cloud, e2b.Sandbox.create())[0] == 403
    cloud.configure()


@pytest.mark.parametrize("end", ["revoke", "stop_tenant", "pause", "kill", "config", "stop_daemon"])
def test_open_connections_end_with_the_access(cloud, site, end):
    peer, events = open_websocket(cloud, site), send(cloud, site, "/events")
    token_id = site.traffic_access_token.split(".")[0]
    {
        "revoke": lambda: cloud.provost.output("token", "revoke", token_id),
        "stop_tenant": lambda: cloud.provost.output("tenant", "stop", "default"),
        "pause": site.pause,
        "kill": site.kill,
        "config": lambda: cloud.configure(previews={"access": "token"}),
        "stop_daemon": lambda: cloud.provost.output("daemon", "stop"),
    }[end]()
    with peer, pytest.raises(ConnectionClosed):
        peer.recv(PATIENCE)
    # These two end the server, whose reply has no stated length.
    if end not in ("kill", "stop_tenant", "revoke"):
        with pytest.raises(http.client.IncompleteRead):
            events.read()
    if end != "stop_daemon":
        assert ask(cloud, site)[0] == (502 if end in ("pause", "kill") else 403)


def test_a_request_resumes_a_sandbox_that_allows_it(cloud):
    lifecycle = {"on_timeout": "pause", "auto_resume": True}
    network = {"allow_public_traffic": False}
    sandbox = serve(cloud.provost, e2b.Sandbox.create(lifecycle=lifecycle, network=network))
    sandbox.pause()
    assert ask(cloud, sandbox)[0] == 403 and not sandbox.is_running()
    assert ask(cloud, sandbox, headers={TOKEN: sandbox.traffic_access_token})[0] == 201
    assert sandbox.is_running()


def test_previews_are_bounded_and_a_hang_up_frees_its_place(cloud, site):
    held = [open_websocket(cloud, site)] + [send(cloud, site, "/events") for _ in range(127)]
    status, said = ask(cloud, site)
    assert status == 503 and "limit of 128" in said["message"]
    assert site.is_running()
    held.pop().close()
    wait_for(lambda: ask(cloud, site)[0] == 201, "a free place")
    held[0].close()


def test_the_host_can_be_masked_and_a_port_can_speak_tls(cloud, mocks):
    network = {"mask_request_host": "app.test:${PORT}", "https_ports": [3000, 3001]}
    sandbox = e2b.Sandbox.create(network=network)
    certificate = mocks.authority.issue(["unrelated.test"])
    pem = certificate.file.read_bytes() + certificate.key_file.read_bytes()
    cloud.provost.output_in(sandbox.sandbox_id, "cat >tls.pem", input=pem)
    serve(cloud.provost, sandbox, "3000 tls.pem tls.pem")
    seen = ask(cloud, sandbox)[1]["headers"]
    assert (seen["host"], seen["x-forwarded-host"]) == ("app.test:3000", sandbox.get_host(3000))
    status, said = ask(cloud, serve(cloud.provost, sandbox, "3001"), port=3001)
    assert status == 502 and "cannot speak TLS with port 3001" in said["message"]
    assert sandbox.get_info().network["https_ports"] == [3000, 3001]
    for network, said in [
        ({"mask_request_host": "a\r\nb: c"}, "`maskRequestHost` must be"),
        ({"https_ports": [49983]}, "cannot have the port 49983"),
        ({"expose_localhost_ports": False}, "`exposeLocalhostPorts: false` is not supported"),
    ]:
        with pytest.raises(e2b.SandboxException, match=said):
            e2b.Sandbox.create(network=network)


def test_a_wildcard_domain_with_tls_is_all_that_a_client_needs(provost):
    remote = Remote(provost)
    remote.renew(["localhost", "*.boxes.localhost"])
    domain = f"boxes.localhost:{remote.port}"

    def curl(url, header, *words):
        flags = ["-sS", "--fail-with-body", "--cacert", remote.authority.file, "-H", header]
        return provost.host(["curl", *flags, *words, url]).stdout

    key = "X-API-KEY: " + provost.token("bot")
    made = json.loads(curl(f"https://api.{domain}/sandboxes", key, "-d", '{"templateID": "base"}'))
    assert made["domain"] == domain
    host, token = f"{made['sandboxID']}.{domain}", "X-Access-Token: " + made["envdAccessToken"]
    curl(f"https://49983-{host}/files?path=note", token, "-F", "file=hi;filename=note")
    assert curl(f"https://49983-{host}/files?path=note", token) == b"hi"
    cell = {"language": "bash", "code": f"python3 -S - 3000 <<'END' &\n{SERVER}END\necho $((6*7))"}
    assert b'"42' in curl(f"https://49999-{host}/execute", token, "-d", json.dumps(cell))
    wait_for(lambda: b'"path": "/x"' in curl(f"https://3000-{host}/x", token), "the server")


@pytest.mark.needs_node
def test_the_javascript_sdk(cloud):
    cloud.node("previews.mjs")
