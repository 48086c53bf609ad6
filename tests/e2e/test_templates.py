"""Templates from images on this machine: names, versions, digests, and who may do what."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from driver import content_hash, shell_action
from mocks import images
from mocks.registry import skopeo_copy


def marked(text, **settings):
    return images.busybox_image(images.layer(images.file("mark", text)), **settings)


def mark_in(user, *flags, **options):
    return user.output("run", *flags, "--", "cat", "/mark", **options).decode()


def refusal(user, *words, **options):
    done = user.cli(*words, **options)
    assert done.returncode == 125, done
    return done.stderr.decode()


def names_in(user, **options):
    return [(one["name"], one["version"]) for one in user.json("template", "list", **options)]


def test_an_import_shows_progress_and_brings_the_settings_of_the_image(anyone):
    image = marked("one", Env=[images.PATH, "GREETING=a=b"], User="app", WorkingDir="/home/app")
    image.write(anyone.workspace / "layout")
    done = anyone.cli("template", "import", "base", "layout")
    assert done.stdout.decode() == f"base:1 {image.digest}\n", done.stderr
    assert b"layer 2/2: unpacking" in done.stderr

    shown = anyone.json("template", "show", "base")
    assert shown["digest"] == shown["image_digest"] == image.digest
    assert shown["layers"] == [layer.diff_id for layer in image.layers]
    assert (shown["user"], shown["cwd"]) == ("app", "/home/app")
    assert image.digest.encode() in anyone.output("template", "show", "base:1")
    seen = anyone.observe("echo $GREETING $(id -u) $(cat /mark)", "--template", "base")
    assert seen["result"]["stdout"]["text"] == "a=b 1000 one\n"
    assert anyone.operation(seen["operation_id"])["provenance"]["template_digest"] == image.digest
    bare = anyone.submit({"action": shell_action("pwd"), "environment": {"template": "base"}})
    assert bare["result"]["stdout"]["text"] == "/home/app\n"


def test_a_name_gets_a_new_version_only_when_the_image_has_changed(provost):
    first, second = marked("one"), marked("two")
    layout = first.write(provost.folder / "layout")
    for _ in range(2):
        done = provost.cli("template", "import", "base", layout, "--json")
        assert (json.loads(done.stdout)["version"], done.stderr) == (1, b"")
    second.write(provost.folder / "layout")
    assert b"layer 1/2: already here" in provost.cli("template", "import", "base", layout).stderr
    shutil.rmtree(layout)

    assert names_in(provost) == [("host", 0), ("base", 1), ("base", 2)]
    for reference, mark in {"base": "two", "base:1": "one", first.digest: "one"}.items():
        assert mark_in(provost, "--template", reference) == mark


def test_removing_takes_the_name_and_never_frees_the_number(provost):
    image = marked("one")
    layout = image.write(provost.folder / "layout")
    provost.output("template", "import", "base", layout)
    assert provost.output("template", "remove", "base") == b"removed base:1\n"
    assert "there is no template `base`" in refusal(provost, "run", "--template", "base", "true")
    assert mark_in(provost, "--template", image.digest) == "one"
    assert provost.json("template", "import", "base", layout)["version"] == 2
    assert "no template `base:1`" in refusal(provost, "template", "remove", "base:1")
    events = [one["event"] for one in provost.audit_records() if "template" in one["event"]]
    assert events == ["template.imported", "template.removed", "template.imported"]


def test_an_image_follows_its_tag_and_stays_under_its_digest(provost):
    first = marked("one")
    first.write(provost.workspace / "layout")
    marked("other").write(provost.workspace / "layout", "v2")
    assert mark_in(provost, "--image", "oci:layout") == "one"
    assert mark_in(provost, "--image", "./layout:v2") == "other"
    marked("two").write(provost.workspace / "layout")
    assert mark_in(provost, "--image", "layout") == "two"
    assert mark_in(provost, "--template", first.digest) == "one"
    assert names_in(provost) == [("host", 0)]
    assert "it has latest, v2" in refusal(provost, "run", "--image", "oci:layout:v3", "true")


@pytest.mark.parametrize("transport", ["docker-archive", "oci-archive"])
def test_a_saved_image_is_read_plain_or_compressed(provost, transport):
    twice = images.layer(images.file("mark", "saved"))
    image = images.busybox_image(twice, images.layer(images.file("mark", "between")), twice)
    saved = provost.workspace / "saved.tar"
    skopeo_copy(f"oci:{image.write(provost.folder / 'layout')}", f"{transport}:{saved}:app:1")
    provost.write("saved.tar.gz", gzip.compress(saved.read_bytes(), 1))
    sources = ["saved.tar.gz", "saved.tar", f"{transport}:saved.tar:app:1"]
    imported = [provost.json("template", "import", "saved", source) for source in sources]
    assert [one["version"] for one in imported] == [1, 1, 1]
    assert imported[0]["layers"] == [layer.diff_id for layer in image.layers]
    assert mark_in(provost, "--template", "saved") == "saved"

    provost.write("cut.tar", saved.read_bytes()[:100_000])
    assert "no whole tar file" in refusal(provost, "template", "import", "cut", "cut.tar")


def test_bad_sources_and_names_are_refused_and_leave_nothing(provost):
    image = marked("one")
    good = image.write(provost.folder / "good")
    damaged = Path(image.write(provost.folder / "damaged"))
    blob = damaged / "blobs" / content_hash(image.layers[1].blob).replace(":", "/")
    blob.write_bytes(bytes(len(image.layers[1].blob)))
    lying = images.Image(images.Layer(image.layers[1].blob, content_hash(b"something else")))
    foreign = images.Image(architecture="s390x")
    for name, source, complaint in [
        ("host", good, "is reserved"),
        ("a:1", good, "cannot hold `:`"),
        ("a", "debian:12", "`default_registry`"),
        ("a", "api.test/UPPER", "lower case"),
        ("a", "./missing", "No such file"),
        ("a", str(provost.workspace), "neither index.json nor manifest.json"),
        ("a", str(provost.write("notes.txt", "no archive\n" * 100)), "no whole tar file"),
        ("a", str(damaged), "does not match its digest"),
        ("a", lying.write(provost.folder / "lying"), "cannot get the image"),
        ("a", foreign.write(provost.folder / "foreign"), "linux/s390x"),
    ]:
        assert complaint in refusal(provost, "template", "import", name, source)
    assert "cannot be removed" in refusal(provost, "template", "remove", "host")
    assert names_in(provost) == [("host", 0)]
    assert not list((provost.home / "spool").iterdir())


def test_agents_use_templates_and_other_tenants_do_not_see_them(provost):
    image = marked("one")
    layout = image.write(provost.folder / "layout")
    provost.output("template", "import", "base", layout)
    agent = {"PROVOST_TOKEN": provost.token("ci")}
    admin = {"PROVOST_TOKEN": provost.token("ops", "admin")}
    stranger = provost.token("ops", "admin", "other")

    assert mark_in(provost, "--template", "base", env=agent) == "one"
    for words in (["import", "b", layout], ["remove", "base"], ["build", "b", "--from", "base"]):
        assert "only the owner and admins" in refusal(provost, "template", *words, env=agent)
    assert "only the owner may" in refusal(provost, "template", "import", "b", layout, env=admin)
    assert "only the owner may" in refusal(provost, "run", "--image", layout, "true", env=agent)

    assert names_in(provost, env={"PROVOST_TOKEN": stranger}) == [("host", 0)]
    for reference in ("base", image.digest):
        assert provost.request("GET", f"/v1/templates/{reference}").status == 200
        assert provost.request("GET", f"/v1/templates/{reference}", token=stranger).status == 404
        proposal = {"action": shell_action("true"), "environment": {"template": reference}}
        assert provost.request("POST", "/v1/operations", proposal, stranger).status == 404
    assert provost.request("DELETE", "/v1/templates/base", token=stranger).status == 404
    assert provost.output("template", "remove", "base", env=admin) == b"removed base:1\n"


def test_collection_removes_only_images_that_nothing_names_or_needs(provost):
    provost.configure("retention: {unused_images: 1ms}")
    named, used, unused = marked("named"), marked("used"), marked("unused")
    for name, image in {"named": named, "used": used, "unused": unused}.items():
        provost.output("template", "import", name, image.write(provost.folder / "layout"))
    assert mark_in(provost, "--template", "used") == "used"
    provost.output("template", "remove", "used")
    provost.output("template", "remove", "unused")

    for flags in (["--dry-run"], []):
        report = provost.json("gc", *flags)
        assert (report["images"], report["image_layers"]) == (1, 1)
    assert "no template" in refusal(provost, "run", "--template", unused.digest, "true")
    assert mark_in(provost, "--template", used.digest) == "used"
    assert mark_in(provost, "--template", "named") == "named"
    assert mark_in(provost, "--image", str(provost.folder / "layout")) == "unused"
