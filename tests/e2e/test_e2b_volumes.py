"""Volumes and what is in them, through the stock E2B SDKs."""

import hashlib
import io
import json
import os

import e2b
import httpx
import pytest

from mocks import images
from remote import Remote


@pytest.fixture(autouse=True)
def content_url(cloud):
    cloud.monkeypatch.setenv("E2B_VOLUME_API_URL", cloud.url)


def paths_in(volume, path="/", **options):
    return [entry.path for entry in volume.list(path, **options)]


def test_a_volume_is_made_listed_mounted_and_destroyed(cloud, sdk):
    volume = sdk.Volume.create("data")
    volume.write_file("/a.txt", "ä\n")
    with pytest.raises(e2b.VolumeException, match=r"409: .* already"):
        sdk.Volume.create("data")
    with pytest.raises(e2b.VolumeException, match="400: the volume's name"):
        sdk.Volume.create("../other")
    with pytest.raises(e2b.SandboxException, match="there is no volume `other`"):
        sdk.Sandbox.create(volume_mounts={"/mnt/data": "other"})
    assert [(one.volume_id, one.name) for one in sdk.Volume.list()] == [("data", "data")]
    assert [one["name"] for one in cloud.provost.json("volume", "list")] == ["data"]

    sandbox = sdk.Sandbox.create(volume_mounts={"/mnt/data": volume})
    script = "cd /mnt/data; cat a.txt; echo more >>a.txt; ln -s a.txt link"
    assert cloud.provost.output_in(sandbox.sandbox_id, script) == "ä\n"
    cloud.restart()
    assert volume.read_file("link") == "ä\nmore\n"
    link = sdk.Volume.connect(volume.volume_id).get_info("/link")
    assert (link.type.value, link.target) == ("symlink", "a.txt")

    with pytest.raises(e2b.VolumeException, match=r"403: .* admins"):
        sdk.Volume.destroy("data")
    cloud.act_as("ops", "admin")
    with pytest.raises(e2b.VolumeException, match=r"409: .* in use"):
        sdk.Volume.destroy("data")
    sdk.Sandbox.kill(sandbox.sandbox_id)
    assert sdk.Volume.destroy("data") and not sdk.Volume.destroy("data")
    with pytest.raises(e2b.VolumeNotFoundException):
        sdk.Volume.get_info("data")
    with pytest.raises(e2b.VolumePathNotFoundException):
        volume.write_file("/late", "")
    assert sdk.Volume.list() == []


def test_content_is_made_read_changed_and_removed(sdk):
    volume = sdk.Volume.create("data")
    name = "/a/b/ä ?&%.txt"
    assert volume.make_dir("/a/b", mode=0o750, force=True).mode == 0o750
    assert volume.make_dir("a/b/", force=True).type.value == "directory"
    written = volume.write_file(name, b"\0\xff", mode=0o600, uid=1000, gid=1000)
    assert (written.name, written.path, written.size) == ("ä ?&%.txt", name, 2)
    assert (written.mode, written.uid, written.gid) == (0o600, 1000, 1000)
    assert volume.read_file(name, format="bytes") == b"\0\xff"
    assert volume.write_file(name, "", force=True).size == 0 and volume.read_file(name) == ""
    assert volume.update_metadata(name, mode=0o444).mode == 0o444
    assert volume.write_file("../../etc/passwd", "x").path == "/etc/passwd"
    assert paths_in(volume) == ["/a", "/etc"]
    assert paths_in(volume, "a", depth=2) == ["/a/b", name]

    for message, call in [
        ("409: .* `force`", lambda: volume.write_file("/etc/passwd", "y" * 3_000_000)),
        ("409: .* already", lambda: volume.make_dir("/a")),
        ("`uid` and `gid` cannot be chosen", lambda: volume.update_metadata(name, uid=0)),
        ("`mode`", lambda: volume.make_dir("/c", mode=0o4755)),
        ("is no folder", lambda: volume.list(name)),
        ("folder", lambda: volume.read_file("/a")),
        ("top of a volume", lambda: volume.remove("/a/..")),
    ]:
        with pytest.raises(e2b.VolumeException, match=message):
            call()
    assert volume.exists("/a/b")
    volume.remove("/a")
    assert not volume.exists("/a/b") and volume.read_file("/etc/passwd") == "x"
    for call in [volume.list, volume.read_file, volume.remove, volume.make_dir, volume.get_info]:
        with pytest.raises(e2b.VolumePathNotFoundException):
            call("/a/b")
    with pytest.raises(e2b.VolumePathNotFoundException):
        volume.update_metadata("/a", mode=0o700)


def test_a_large_file_streams_both_ways_and_a_broken_one_leaves_nothing():
    volume, content = e2b.Volume.create("data"), os.urandom(1 << 20) * 80
    assert volume.write_file("/big", io.BytesIO(content)).size == len(content)
    read = hashlib.sha256()
    for piece in volume.read_file("/big", format="stream"):
        read.update(piece)
    assert read.digest() == hashlib.sha256(content).digest()

    class Breaking(io.BytesIO):
        def read(self, size=-1):
            if self.tell() > 8 << 20:
                raise OSError("broken")
            return super().read(size)

    with pytest.raises(Exception, match=r"broken|body|rite"):
        volume.write_file("/big", Breaking(content[::-1]), force=True)
    assert volume.get_info("/big").size == len(content)
    assert paths_in(volume) == ["/big"]


def test_the_user_of_a_built_template_shares_its_files(cloud):
    layout = images.busybox_image().write(cloud.provost.folder / "layout")
    cloud.provost.output("template", "import", "base", layout)
    cloud.act_as("ops", "admin")
    e2b.Template.build(e2b.Template().from_base_image(), "app")
    volume = e2b.Volume.create("data")
    volume.write_file("/in", "one\n", mode=0o600)
    sandbox = e2b.Sandbox.create("app", volume_mounts={"/data": volume})
    cloud.provost.output_in(sandbox.sandbox_id, "umask 77; cat /data/in >/data/out")
    assert volume.read_file("/out") == "one\n"


def test_content_calls_are_operations_and_a_token_is_for_one_volume(cloud):
    volume, other = e2b.Volume.create("data"), e2b.Volume.create("other")
    volume.write_file("/a", "mine", force=True)
    newest = cloud.provost.operation(cloud.provost.json("op", "list")[0]["operation_id"])
    assert newest["ticket"] and newest["identity"]["user"] == "bot"
    assert newest["proposal"]["action"]["verb"] == "write"
    for token in [other.token, cloud.key]:
        with pytest.raises(e2b.AuthenticationException):
            volume.read_file("/a", token=token)

    cloud.act_as("bot", tenant="other")
    assert e2b.Volume.list() == [] and not e2b.Volume.destroy("data")
    with pytest.raises(e2b.VolumeNotFoundException):
        e2b.Volume.connect("data")
    assert not e2b.Volume.create("data").exists("/a")
    cloud.act_as("colleague")
    assert e2b.Volume.connect("data").read_file("/a") == "mine"

    cloud.configure(policy=[{"id": "closed", "match": {"role": "agent"}, "effect": "deny"}])
    for call in [lambda: volume.read_file("/a"), lambda: e2b.Volume.create("third")]:
        with pytest.raises(e2b.VolumeException, match=r"403: .*closed"):
            call()
    assert len(e2b.Volume.list()) == 2


def test_a_volume_token_ends_with_its_volume_and_with_its_key(cloud):
    cloud.act_as("ops", "admin")
    old = e2b.Volume.create("data")
    assert e2b.Volume.destroy("data")
    new = e2b.Volume.create("data")
    new.write_file("/a", "new")
    for call in [lambda: old.read_file("/a"), lambda: old.write_file("/a", "old", force=True)]:
        with pytest.raises(e2b.VolumePathNotFoundException):
            call()
    birth, key_id, mark = new.token.split(".")
    with pytest.raises(e2b.AuthenticationException):
        new.read_file("/a", token=f"{birth}.{old.token.partition('.')[2]}")
    assert new.read_file("/a", token=f"{birth}.{key_id}.{mark}") == "new"
    cloud.provost.output("token", "revoke", key_id)
    with pytest.raises(e2b.AuthenticationException):
        new.read_file("/a")


def test_a_slow_write_does_not_bring_a_destroyed_volume_back(cloud):
    cloud.act_as("ops", "admin")
    volume = e2b.Volume.create("data")

    def content():
        yield b"first"
        assert volume.list("/") == [] and e2b.Volume.destroy("data")
        yield b"last"

    url = f"{cloud.url}/volumecontent/data/file?path=a&force=true"
    reply = httpx.put(url, content=content(), headers={"Authorization": f"Bearer {volume.token}"})
    assert reply.status_code == 404 and e2b.Volume.list() == []


def test_a_symlink_in_a_volume_leads_to_no_other_volume_and_not_to_the_home(cloud):
    volume = e2b.Volume.create("data")
    e2b.Volume.create("other").write_file("/hidden", "theirs")
    (hidden,) = cloud.provost.home.glob("local/*/volumes/**/other/files/hidden")
    volume.write_file("/own", "mine")
    targets = ["own", "../other/hidden", hidden, cloud.provost.home / "config.yaml"]
    sandbox = e2b.Sandbox.create(volume_mounts={"/mnt/data": volume, "/mnt/other": "other"})
    for number, target in enumerate(targets):
        sandbox.commands.run(f"ln -s {target} /mnt/data/{number}")
    assert sandbox.files.read("/mnt/data/1") == "theirs" and volume.read_file("/0") == "mine"
    for number in range(1, len(targets)):
        with pytest.raises(e2b.VolumePathNotFoundException):
            volume.read_file(f"/{number}")


def test_an_approver_makes_no_volume_and_gets_no_content(cloud):
    e2b.Volume.create("data").write_file("/a", "mine")
    cloud.act_as("lead", "approver")
    for call in [
        lambda: e2b.Volume.create("other"),
        lambda: e2b.Volume.connect("data").read_file("/a"),
        lambda: e2b.Volume.destroy("data"),
    ]:
        with pytest.raises(e2b.VolumeException, match="403"):
            call()


def test_with_a_wildcard_domain_content_needs_no_variable(cloud):
    cloud.provost.output("daemon", "stop")
    remote = Remote(cloud.provost)
    remote.renew(["localhost", "*.boxes.localhost"])
    domain = f"boxes.localhost:{remote.port}"

    def curl(url, header, *words):
        flags = ["-sS", "--fail-with-body", "--cacert", remote.authority.file, "-H", header]
        return cloud.provost.host(["curl", *flags, *words, url]).stdout

    key = f"X-API-KEY: {cloud.key}"
    made = json.loads(curl(f"https://api.{domain}/volumes", key, "-d", '{"name": "data"}'))
    assert made["domain"] == domain
    assert json.loads(curl(f"{remote.url}/volumes/data", key))["domain"].endswith(".invalid")
    cloud.provost.configure(remote.config + f"previews: {{domain: '{domain}'}}\n")
    shown = json.loads(curl(f"{remote.url}/volumes/data", key))
    cloud.monkeypatch.delenv("E2B_VOLUME_API_URL")
    config = e2b.Volume("data", "data", shown["token"], shown["domain"])._get_volume_config()
    url = f"{config.api_url}/volumecontent/data/file?path=a"
    token = f"Authorization: Bearer {config.token}"
    curl(url, token, "-X", "PUT", "-d", "hi")
    assert curl(url, token) == b"hi"


def test_without_its_variable_content_has_nowhere_to_go(cloud):
    volume = e2b.Volume.create("data")
    cloud.monkeypatch.delenv("E2B_VOLUME_API_URL")
    assert volume._get_volume_config().api_url == "https://api.set-e2b-volume-api-url.invalid"


@pytest.mark.needs_node
def test_the_javascript_sdk(cloud):
    cloud.act_as("ops", "admin")
    cloud.node("volumes.mjs", E2B_VOLUME_API_URL=cloud.url)
