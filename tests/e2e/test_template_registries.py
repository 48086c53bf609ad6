"""Images from registries: logins, redirects, platforms, and which hosts the daemon may ask."""

import json
import re
import threading
from pathlib import Path

import pytest

from driver import PATIENCE, content_hash, wait_for
from mocks import images
from mocks.registry import RealRegistry, ScriptedRegistry
from mocks.services import basic
from mocks.web import Response, redirect_to
from terminal import Terminal
from test_network_proxy import Proxy
from test_templates import mark_in, marked, refusal


@pytest.fixture
def registry(mocks):
    """On loopback, without TLS."""
    return ScriptedRegistry(mocks.http)


def configure_login(user, mocks, host, password):
    mocks.configure(user, registries={host: {"username": "ci", "password_secret": "PULL"}})
    user.output("secret", "set", "PULL", "--host", host, input=password.encode())


def test_debian_from_a_real_registry_with_token_auth_runs_as_a_template(provost, mocks, canary):
    registry = RealRegistry(mocks, canary)
    image = images.debian_image()
    reference = registry.push(image.write(provost.folder / "layout"), "team/debian:stable")
    mocks.configure(provost)
    assert "needs a login" in refusal(provost, "template", "import", "debian", reference)
    configure_login(provost, mocks, registry.host, "not the password")
    assert "login was refused" in refusal(provost, "template", "import", "debian", reference)

    configure_login(provost, mocks, registry.host, canary)
    assert provost.json("template", "import", "debian", reference)["digest"] == image.digest
    done = provost.sh("id -u; dpkg-query -W -f '${Status}' apt", "--template", "debian")
    assert done.stdout == b"0\ninstall ok installed", done.stderr

    stranger = {"PROVOST_TOKEN": provost.token("ops", "admin", "other")}
    assert "needs a login" in refusal(provost, "template", "import", "a", reference, env=stranger)


@pytest.mark.parametrize(
    ("verb", "rest", "result"),
    [(["run"], ["--", "echo", "started"], "started"), (["env", "create"], [], "env_")],
)
def test_a_terminal_is_told_of_a_slow_image(provost, registry, verb, rest, result):
    reference = registry.put(images.busybox_image())
    is_told = threading.Event()
    registry.intercept = lambda _request: is_told.wait(PATIENCE) and None
    with Terminal(provost, *verb, "--image", reference, *rest) as terminal:
        terminal.expect(f"waiting for an environment of {reference}")
        is_told.set()
        terminal.expect(result)
        assert terminal.finish() == 0


def test_a_run_gets_what_was_pushed_last_and_digests_stay(provost, mocks, canary):
    registry = RealRegistry(mocks, canary)
    mocks.configure(provost, default_registry=f"{registry.host}/public")
    first = marked("one")
    reference = registry.push(first.write(provost.folder / "layout"), "public/app:latest")
    assert mark_in(provost, "--image", "app") == "one"
    layout = marked("two").write(provost.folder / "layout")
    registry.push(layout, "public/app:latest", "--format", "v2s2")
    assert mark_in(provost, "--image", "public/app") == "two"
    assert mark_in(provost, "--image", f"{reference}@{first.digest}") == "one"
    assert mark_in(provost, "--template", first.digest) == "one"


def test_an_index_gives_the_image_for_this_machine(provost, registry):
    own, foreign = marked("own"), images.Image(architecture="s390x")

    def index_of(*members):
        entries = [
            images.descriptor(images.MANIFEST_TYPE, one.manifest, platform=one.platform)
            for one in members
        ]
        return json.dumps({"schemaVersion": 2, "manifests": entries}).encode()

    registry.blobs = own.blobs() | foreign.blobs()
    both = registry.put_manifest(index_of(foreign, own), "both")
    assert provost.json("template", "import", "a", both)["image_digest"] == own.digest
    other = registry.put_manifest(index_of(foreign), "other")
    assert "only for linux/s390x" in refusal(provost, "template", "import", "a", other)
    assert "404" in refusal(provost, "template", "import", "a", f"{registry.host}/app:none")


def test_a_login_goes_to_the_registry_and_not_where_it_redirects(provost, mocks, canary):
    registry = ScriptedRegistry(mocks.https, "api.test")
    storage = mocks.https(registry.answer)

    def intercept(request):
        if request.headers.get("authorization") != basic("ci", canary):
            return Response(status=401, headers={"www-authenticate": 'Basic realm="images"'})
        elsewhere = {"location": storage.url(f"{request.target}?signed=1", "other.test")}
        return Response(status=307, headers=elsewhere) if "/blobs/" in request.target else None

    registry.intercept = intercept
    reference = registry.put(marked("one"))
    configure_login(provost, mocks, registry.host, canary)
    provost.output("secret", "set", "PULL", "--host", "git.test", input=canary.encode())
    assert "may not be sent there" in refusal(provost, "template", "import", "a", reference)
    assert not any("authorization" in one.headers for one in registry.server.requests)

    configure_login(provost, mocks, registry.host, canary)
    assert mark_in(provost, "--image", reference) == "one"
    assert ["authorization" in one.headers for one in storage.requests] == [False] * 3


def test_every_digest_is_checked(provost, registry):
    image = marked("one")
    for blob in (image.manifest, image.config, image.layers[1].blob):
        reference = registry.put(image)
        registry.blobs[content_hash(blob)] = blob[:-1] + b" "
        assert "does not match its digest" in refusal(provost, "template", "import", "a", reference)
    assert provost.json("template", "import", "a", registry.put(image))["version"] == 1


def test_a_download_that_fails_is_tried_again(provost, registry):
    image = marked("one")
    blob = image.layers[0].blob

    def cut():
        yield blob[:1000]
        raise ConnectionResetError

    failures = [Response(status=503), Response(cut(), headers={"content-length": str(len(blob))})]
    registry.intercept = lambda request: (
        failures.pop() if failures and content_hash(blob) in request.target else None
    )
    done = provost.cli("template", "import", "a", registry.put(image))
    assert (done.returncode, done.stderr.count(b"trying again")) == (0, 2), done.stderr


def test_pulls_at_the_same_time_download_a_layer_once(provost, registry):
    versions = {f"v{number}": marked(f"v{number}") for number in range(3)}
    shared = images.busybox_layer()
    may_go_on = threading.Event()

    def hold(request):
        assert content_hash(shared.blob) not in request.target or may_go_on.wait(60)

    registry.intercept = hold
    provost.start_daemon()
    runs = [
        (tag, provost.start("run", "--image", registry.put(image, tag), "--", "cat", "/mark"))
        for tag, image in [*versions.items()] * 2
    ]
    configs = {f"/v2/app/blobs/{content_hash(one.config)}" for one in versions.values()}
    wait_for(lambda: configs <= set(registry.server.targets), "all pulls to be under way")
    may_go_on.set()
    assert [run.communicate()[0].decode() for _, run in runs] == [tag for tag, _ in runs]
    assert registry.downloads_of(shared) == 1


def test_a_stalled_pull_of_another_tenant_holds_up_nobody(provost, mocks, registry):
    asked, may_go_on = threading.Event(), threading.Event()

    def stall(request):
        if content_hash(images.busybox_layer().blob) in request.target:
            asked.set()
            may_go_on.wait(60)

    registry.intercept = stall
    mocks.configure(provost, registries={"images.test": {"mirror": registry.host}})
    registry.put(marked("slow"))
    stranger = {"PROVOST_TOKEN": provost.token("ops", "admin", "other")}
    stalled = provost.start("template", "import", "a", "images.test/app", env=stranger)
    wait_for(asked.is_set, "the layer to be asked for")
    assert mark_in(provost, "--image", marked("own").write(provost.folder / "own")) == "own"
    assert stalled.poll() is None
    may_go_on.set()
    stalled.communicate()
    assert stalled.returncode == 0


def test_an_agent_fetches_only_from_configured_registries(provost, mocks, registry):
    agent = {"PROVOST_TOKEN": provost.token("ci")}
    reference = registry.put(marked("one"))
    assert "an admin can import" in refusal(provost, "run", "--image", reference, "true", env=agent)
    assert not registry.server.connections

    provost.output("template", "import", "a", reference)
    registry.put(marked("two"))
    assert mark_in(provost, "--image", reference, env=agent) == "one"
    mocks.configure(provost, registries={"images.test": {"mirror": registry.host}})
    assert mark_in(provost, "--image", "images.test/app", env=agent) == "two"


def test_private_protected_and_untrusted_hosts_are_not_asked(provost, mocks, registry):
    admin = {"PROVOST_TOKEN": provost.token("ops", "admin")}
    reference = registry.put(marked("one"))
    assert "is private" in refusal(provost, "template", "import", "a", reference, env=admin)
    assert not registry.server.connections

    decoy = mocks.http(registry.answer)
    registry.intercept = lambda request: Response(
        status=302, headers={"location": decoy.url(request.target, "127.0.0.1")}
    )
    mocks.configure(provost, {"protected": [decoy.at("127.0.0.1")]})
    assert "unreachable" in refusal(provost, "template", "import", "a", reference)
    assert not decoy.connections
    mocks.configure(provost)
    assert provost.json("template", "import", "a", reference)["version"] == 1

    secure = ScriptedRegistry(mocks.https, "api.test")
    mocks.configure(provost, {"ca_files": []})
    assert "not trusted" in refusal(provost, "template", "import", "a", secure.put(marked("one")))
    assert not secure.server.requests


def test_the_hash_of_another_tenants_layer_does_not_give_its_files(provost, mocks, registry):
    private = marked("private")
    mocks.configure(provost, registries={registry.host: {"plain_http": True}})
    provost.output("template", "import", "a", private.write(provost.folder / "layout"))
    stranger = {"PROVOST_TOKEN": provost.token("ops", "admin", "other")}
    claim = images.Layer(images.layer(images.file("other")).blob, private.layers[1].diff_id)
    made_up = registry.put(images.busybox_image(claim))
    assert "cannot get" in refusal(provost, "template", "import", "a", made_up, env=stranger)
    assert mark_in(provost, "--image", registry.put(private), env=stranger) == "private"


@pytest.mark.needs_root
@pytest.mark.usefixtures("resolver")
def test_a_remote_registry_is_asked_through_the_proxy_and_never_redirects_inward(provost, mocks):
    proxy = Proxy(mocks)
    mocks.configure(provost, {"upstream_proxy": proxy.url(), "hosts": {}})
    remote = ScriptedRegistry(mocks.https, "api.test")
    reference = remote.put(marked("one"))
    assert mark_in(provost, "--image", reference) == "one"
    assert set(proxy.lines) == {f"CONNECT {remote.host}"}

    decoy = mocks.http(remote.answer)
    for host, complaint in {"127.0.0.1": "is private", "other.test": "plain HTTP"}.items():
        remote.intercept = redirect_to(decoy.url("/", host))
        assert complaint in refusal(provost, "template", "import", "a", reference)
    assert not decoy.requests


def test_a_large_layer_passes_with_flat_memory(provost, registry):
    size = 128 << 20
    plain = images.tar(images.file("large", bytes(size)))
    large = images.Layer(plain, content_hash(plain), "application/vnd.oci.image.layer.v1.tar")
    pid = provost.start_daemon()["pid"]
    reference = registry.put(images.Image(large))
    assert provost.json("template", "import", "a", reference)["size"] >= size
    peak_kb = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
    assert int(peak_kb) << 10 < size / 2
