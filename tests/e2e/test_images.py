"""An image as the system: its layers, its users, and root inside that is nobody outside."""

import hashlib
import json
import os
import shutil
import stat
import subprocess
import tarfile

import pytest

from driver import changes_of, snapshot, wait_for
from mocks.images import (
    PATH,
    Image,
    Layer,
    busybox_image,
    debian_image,
    entry,
    file,
    folder,
    hard_link,
    layer,
    symlink,
)
from mocks.web import Response
from residue import destroy_living
from sandbox import grant_token

SUBORDINATE_START = 0x6000_0000
WITH_OWN_ACCOUNTS = """set -e
for file in passwd subuid subgid; do mount --bind "$1/$file" "/etc/$file"; done
exec setpriv --reuid "$2" --regid "$2" --clear-groups "$3" daemon start"""

# What a daemon has for an image's users: root's range, a subordinate range, or its own id.
ID_MODES = ["range", "subordinate", "single"] if os.geteuid() == 0 else ["own"]

ACCOUNTS = layer(
    file("etc/passwd", "root:x:0:0::/root:/bin/sh\r\nweb:x:1234:1235::/home/web:/bin/sh\r\n"),
    file("etc/group", "root:x:0:\nweb:x:1235:\nstaff:x:50:other,web\n"),
    folder("home/web", 0o700, uid=1234, gid=1235),
)


def start_with_subordinate_range(user):
    """The daemon alone sees these account files, in a mount namespace of its own."""
    decoys = user.make_folder("accounts")
    (decoys / "passwd").write_text(f"tester:x:{user.uid}:{user.uid}::/nonexistent:/bin/sh\n")
    for name in ("subuid", "subgid"):
        (decoys / name).write_text(f"other:100000:65536\ntester:{SUBORDINATE_START}:65536\n")
    script = ["sh", "-c", WITH_OWN_ACCOUNTS, "sh", decoys, str(user.uid), user.programs / "provost"]
    done = user.host(["unshare", "--mount", *script], user=0, group=0)
    assert done.returncode == 0, done.stderr


@pytest.fixture(params=ID_MODES)
def user(request):
    driver = request.getfixturevalue("provost" if request.param == "range" else "ordinary")
    if request.param == "subordinate":
        start_with_subordinate_range(driver)
    yield driver
    # A later daemon would lack the range, and so the right to remove their files.
    destroy_living(driver)


def using(user, image):
    return ["--image", image.write(user.folder / "image")]


def printed(user, script, *flags):
    done = user.sh(script, *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode().splitlines()


def hardening(user, record):
    return user.operation(record["operation_id"])["boundary"]["hardening"]


def has_many_ids(user, flags):
    return "id_range" in hardening(user, user.observe("true", *flags))


def test_the_boundary_says_which_ids_an_image_has(user, request):
    claims = set(hardening(user, user.observe("true", *using(user, busybox_image()))))
    assert {"not_root_on_host", "limited_root", "private_system"} <= claims
    assert not {"no_capabilities", "read_only_system"} & claims
    said = claims & {"id_range", "single_id_with_faked_ownership"}
    mode = request.node.callspec.params["user"]
    assert len(said) == 1
    assert mode == "own" or ("id_range" in said) == (mode != "single")


def test_layers_combine_as_oci_says(user):
    lower = layer(
        folder("data", 0o750, uid=7, gid=8),
        file("data/kept", "kept", 0o640, uid=7, gid=8, mtime=1_000_000_000),
        file("data/gone"),
        file("emptied/old"),
        file("tool", "tool", 0o4755),
        entry("device", tarfile.CHRTYPE, devmajor=1, devminor=5, mode=0o666),
    )
    upper = layer(
        file("data/.wh.gone"),
        file("data/ü 日本", "text"),
        hard_link("data/same", "data/ü 日本"),
        file("emptied/new"),
        file("emptied/.wh..wh..opq"),
        file("fresh/.wh.never-there"),
        file("tmp/left"),
    )
    flags = using(user, busybox_image(lower, upper))
    script = """echo /data/*; ls /emptied /fresh | xargs; test ! -e /device
        stat -c %a /data /tmp /tool; stat -c '%a %Y' /data/kept; stat -c %h /data/same
        stat -c %u:%g /data /data/kept /"""
    owner = "7:8" if has_many_ids(user, flags) else "0:0"
    assert printed(user, f"set -e; {script}", *flags) == [
        *["/data/kept /data/same /data/ü 日本", "/emptied: new /fresh:"],
        *["750", "1777", "755", "640 1000000000", "2"],
        *[owner, owner, "0:0"],
    ]


def test_the_most_layers_mount_also_with_one_of_them_twice(provost):
    layers = [layer(file(f"many/{number}"), file("top", str(number))) for number in range(125)]
    flags = using(provost, busybox_image(*layers, layers[3]))
    assert printed(provost, "ls /many | wc -l; cat /top", *flags) == ["125", "3"]


def test_a_layer_with_dots_or_a_symlink_trick_writes_nothing_outside(anyone):
    decoy = anyone.make_folder("decoy")
    anyone.write(decoy / "precious", "precious")
    decoy.chmod(0o777)
    before = snapshot(decoy)
    up = "../" * 12 + str(decoy)[1:]
    unsafe = [
        layer(file(f"{up}/dropped")),
        layer(symlink("way", str(decoy)), file("way/dropped")),
        layer(symlink("way", up), file("way/precious", "spoilt")),
        layer(symlink("way", str(decoy)), file("way/.wh.precious")),
        layer(hard_link("mine", f"{up}/precious")),
        layer(symlink("way", str(decoy)), hard_link("mine", "way/precious")),
    ]
    for one in unsafe:
        done = anyone.sh("true", *using(anyone, busybox_image(one)))
        assert (done.returncode, b"is unsafe" in done.stderr) == (125, True), done.stderr
    confined = [
        layer(file(f"{decoy}/dropped", "inside\n"), symlink("way", str(decoy))),
        layer(file("way/precious", "inside\n")),
        layer(symlink("link", f"{decoy}/precious"), file("link", "inside\n")),
    ]
    flags = using(anyone, busybox_image(*confined))
    assert printed(anyone, f"cat {decoy}/dropped /way/precious /link", *flags) == ["inside"] * 3
    assert snapshot(decoy) == before
    assert list((anyone.home / "local/images/unfinished").iterdir()) == []


def test_a_layer_with_another_hash_than_the_image_says_is_not_kept(provost):
    forged = Layer(layer(file("forged")).blob, layer(file("honest")).diff_id)
    done = provost.sh("true", *using(provost, Image(forged)))
    assert (done.returncode, b"has the hash" in done.stderr) == (125, True), done.stderr
    assert list(provost.home.glob("local/images/*/*")) == []


def test_symlinks_of_an_image_never_steer_the_set_up_to_the_host(anyone):
    decoy = anyone.make_folder("decoy")
    decoy.chmod(0o777)
    data = anyone.write(anyone.folder / "data/file", "mounted\n").parent
    links = layer(
        symlink("etc/resolv.conf", f"{decoy}/resolv.conf"),
        symlink("run", str(decoy)),
        symlink("mnt", "../" * 12 + f"{decoy}/mnt"),
        symlink("workspace", f"{decoy}/app"),
    )
    flags = [*using(anyone, busybox_image(links)), "--mount", f"{data}:/mnt/data"]
    script = f"cut -c1-10 /etc/resolv.conf; cat {decoy}/mnt/data/file; ls {decoy} | xargs"
    assert printed(anyone, script, *flags) == ["nameserver", "mounted", "app mnt provost"]
    assert list(decoy.iterdir()) == []


def test_root_inside_owns_the_system_and_nothing_of_the_sandbox(user):
    allowed = """set -e; id -u; echo changed >>/etc/os-release; touch /new; chown 5:6 /new
        mv /home /moved; ls /moved; rm /bin/vi; echo piped >/dev/stdout"""
    flags = using(user, busybox_image())
    assert printed(user, allowed, *flags) == ["0", "app", "piped"]
    assert printed(user, "ls /new /moved /bin/vi 2>/dev/null || true", *flags) == ["/bin/vi"]

    denied = [
        "ls /.provost /../.provost",
        "ls /proc/1/root/",
        "ls /proc/1/cwd/",
        "cat /proc/1/environ",
        "echo 1000 >/proc/1/oom_score_adj",
        "renice -n 5 -p 1",
        "mount -t tmpfs tmpfs /tmp",
        "umount /workspace",
        "chroot / true",
        "unshare --user true",
        "mknod /tmp/zero c 1 5",
        "touch /dev/new",
        "touch /run/provost/new",
        "ip link set lo down",
        "hostname other",
        "echo 1 >/proc/sys/net/ipv4/ip_forward",
    ]
    script = "".join(f"({one}) >/dev/null 2>&1 && echo '{one}'\n" for one in denied)
    assert printed(user, f"{script} kill -TERM 1; kill -KILL 1; echo alive", *flags) == ["alive"]
    # CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID and SETUID
    powers = printed(user, "grep -E 'Cap(Eff|Bnd)' /proc/self/status | cut -f2", *flags)
    assert powers == ["00000000000000fb"] * 2


def test_no_file_of_an_image_belongs_to_the_hosts_root(user):
    environment = user.create_environment(*using(user, busybox_image()))
    user.output_in(environment, "mkdir /made; touch /made/file; chmod 700 /made; chown 5 /made")
    made = next(user.home.glob(f"local/environments/{environment}/files/system/made"))
    unpacked = next(user.home.glob("local/images/*/*/files/bin/busybox"))
    assert 0 not in {made.stat().st_uid, made.stat().st_gid, unpacked.stat().st_uid}
    user.output("env", "destroy", environment)
    assert user.environment_folders() == []


def test_the_images_user_applies_and_can_write_to_the_workspace(user):
    user.repository({"src/main.c": "old\n", "src/key.pem": ""})
    image = busybox_image(ACCOUNTS, User="web", WorkingDir="/srv", Env=[PATH, "MODE=a b"])
    flags = using(user, image)
    script = """set -e; echo $(id -u):$(id -g) $USER $HOME $MODE $PWD; touch ~/own
        id -G >/dev/stdout
        grep CapEff /proc/self/status | cut -f2
        echo new >>src/main.c; mv src lib; touch lib/added"""
    check = ["--check", "test $(id -u) = 1234 && grep new lib/main.c && touch lib/built"]
    record = user.observe(script, *flags, *check, "--hide", "*.pem")
    assert record["verdict"] == "verified", record
    groups = "1235 50" if has_many_ids(user, flags) else "1235"
    assert record["result"]["stdout"]["text"].splitlines() == [
        "1234:1235 web /home/web a b /workspace",
        groups,
        "0" * 16,
    ]
    assert set(changes_of(record)) == {"src/main.c", "lib/main.c", "lib/added"}


def test_a_command_can_choose_its_user(user):
    flags = using(user, busybox_image(ACCOUNTS, User="web", WorkingDir="/srv/new"))
    environment = user.create_environment(*flags)
    script = "echo $(id -u):$(id -g) $HOME $PWD"
    assert user.output_in(environment, f"touch here; {script}") == "1234:1235 /home/web /srv/new\n"
    is_kept_out = user.sh_in(environment, "touch /etc/new").returncode != 0
    assert is_kept_out == has_many_ids(user, flags)
    assert user.output_in(environment, script, "--user", "root") == "0:0 /root /srv/new\n"
    assert user.output_in(environment, script, "--user", "77:staff") == "77:50 / /srv/new\n"
    user.output_in(environment, "echo late:x:88:88::/tmp: >>/etc/passwd", "--user", "0")
    assert user.output_in(environment, script, "--user", "late") == "88:88 /tmp /srv/new\n"
    for done in (
        user.sh_in(environment, "true", "--user", "absent"),
        user.sh("true", *flags, "--user", "absent"),
    ):
        assert (done.returncode, b"no user `absent`" in done.stderr) == (125, True), done.stderr


def test_changes_to_the_system_outlast_a_stop_and_count_as_disk(anyone):
    flags = using(anyone, busybox_image())
    environment = anyone.create_environment(*flags, "--idle-ttl", "1s")
    anyone.output_in(environment, "echo kept >/etc/mine; rm /bin/vi")
    wait_for(lambda: anyone.environment(environment)["state"] == "stopped", "the idle stop")
    assert anyone.output_in(environment, "cat /etc/mine; test ! -e /bin/vi") == "kept\n"

    script = "for n in $(seq 24); do head -c 1048576 /dev/zero >/big$n || exit; done"
    assert anyone.observe(script, *flags, "--disk", "64M")["result"]["reason"] == "exited"
    assert anyone.observe(script, *flags, "--disk", "8M")["result"]["reason"] == "disk_limit"


def test_the_patch_is_made_by_nothing_of_the_image(anyone):
    anyone.repository({"file": "old\n"})
    trap = "#!/bin/sh\ntouch /workspace/trapped\n"
    traps = layer(
        file("usr/bin/git", trap, 0o755),
        file("etc/ld.so.preload", "/missing.so\n"),
        file("lib64/ld-linux-x86-64.so.2", trap, 0o755),
        file(".provost/collector", trap, 0o755),
    )
    script = "echo new >file; echo private >mine; chown 5 mine; chmod 0 mine; rm -r /bin"
    record = anyone.observe(script, *using(anyone, busybox_image(traps)))
    assert changes_of(record) == {"file": "modified", "mine": "added"}, record


def repository_layer(user, place, **fields):
    user.repository({"code.py": "old\n", "pkg/part.py": "", ".gitignore": "*.log\n"})
    entries = [folder(place, **fields)]
    for path in sorted(user.workspace.rglob("*")):
        name = f"{place}/{path.relative_to(user.workspace)}"
        entries.append(
            folder(name, **fields) if path.is_dir() else file(name, path.read_bytes(), **fields)
        )
    return layer(*entries)


@pytest.mark.parametrize("name", ["root", "web"])
def test_a_folder_of_the_image_is_tracked_in_place(user, name):
    image = busybox_image(ACCOUNTS, repository_layer(user, "testbed"), User=name)
    flags = [*using(user, image), "--workspace", "image:/testbed"]
    script = """set -e; pwd; echo new >code.py; cat /workspace/code.py; touch /workspace/run.log
        mv pkg lib; touch /tmp/leftover"""
    check = "grep new /testbed/code.py && test -d lib && test ! -e /tmp/leftover -a ! -e run.log"
    record = user.observe(script, *flags, "--check", check)
    assert record["verdict"] == "verified", record
    assert record["result"]["stdout"]["text"] == "/testbed\nnew\n"
    assert changes_of(record) == {
        "code.py": "modified",
        "pkg/part.py": "deleted",
        "lib/part.py": "added",
    }
    assert printed(user, "cat code.py", *flags) == ["old"]


def test_a_workspace_or_working_folder_can_lie_in_a_closed_folder(user):
    repository = repository_layer(user, "home/web/repo", uid=1234, gid=1235)
    settings = {"User": "web", "WorkingDir": "/home/web/repo/pkg"}
    flags = using(user, busybox_image(ACCOUNTS, repository, **settings))
    script = "touch new run.log"
    record = user.observe(script, *flags, "--workspace", "image:/home/web/repo")
    assert changes_of(record) == {"new": "added"}, record
    environment = user.create_environment(*flags)
    assert user.output_in(environment, "touch ../new; ls") == "part.py\n"


def test_files_are_copied_with_the_rights_of_the_images_user(user):
    environment = user.create_environment(*using(user, busybox_image(ACCOUNTS, User="web")))
    source = user.write("note", "text\n")
    user.output("cp", str(source), f"{environment}:/home/web/note")
    assert user.output_in(environment, "stat -c %u ~/note; cat ~/note") == "1234\ntext\n"
    assert user.output_in(environment, "echo typed >$(tty)", "-t") == "typed\r\n"
    assert b"No such file" in user.cli("cp", f"{environment}:/.provost/collector", "taken").stderr


def test_an_image_workspace_must_be_a_folder_of_the_image(provost):
    flags = using(provost, busybox_image())
    for path, cause in [("/absent", b"no folder"), ("/bin/sh", b"no folder"), ("/", b"workspace")]:
        done = provost.sh("true", *flags, "--workspace", f"image:{path}")
        assert (done.returncode, cause in done.stderr) == (125, True), done.stderr
    done = provost.sh("true", *flags, "--workspace", "image:/home", "--write")
    assert (done.returncode, b"write" in done.stderr) == (125, True), done.stderr


def test_root_writes_in_place_only_as_the_folders_owner(anyone):
    script = "echo new >made; chown 5:5 made; chmod u+s made; true"
    printed(anyone, script, *using(anyone, busybox_image()), "--write")
    made = (anyone.workspace / "made").stat()
    assert (made.st_uid, made.st_gid, made.st_mode & stat.S_ISUID) == (anyone.uid, anyone.uid, 0)


def test_a_lasting_home_and_a_volume_pass_between_an_image_and_the_host_template(anyone):
    kept = ["--home", "mine", "--volume", "cache:/mnt/cache"]
    script = "echo $USER >>~/log; echo $USER >>/mnt/cache/log; cat ~/log /mnt/cache/log | xargs"
    flags = using(anyone, busybox_image(ACCOUNTS))
    printed(anyone, script, *kept, *flags)
    printed(anyone, script, *kept, *flags, "--user", "web")
    assert printed(anyone, script, *kept) == ["root web agent root web agent"]


@pytest.mark.needs_root
def test_only_the_granted_device_is_there_for_any_user(provost):
    nodes = [provost.make_folder("devices") / name for name in ("granted", "other")]
    for node in nodes:
        os.mknod(node, stat.S_IFCHR | 0o600, os.makedev(1, 5))
    provost.configure(json.dumps({"devices": {"gpu": [str(node) for node in nodes]}}))
    flags = [*using(provost, busybox_image(User="app")), "--device", "gpu"]
    script = f"head -c3 {nodes[0]} | wc -c; ls {nodes[0].parent}"
    assert printed(provost, script, *flags) == ["3", "granted"]


INSTALL_SCRIPT = """#!/bin/sh
set -e
useradd --system service
install -d -o service -m 700 /var/lib/service
mkdir -p /etc/ssl/certs
echo own >/etc/ssl/certs/new && mv /etc/ssl/certs/new /etc/ssl/certs/ca-certificates.crt
"""


def package_repository(place):
    """A flat repository with a package that adds a user and replaces the certificate bundle."""
    control = (
        "Package: service\nVersion: 1\nArchitecture: all\nMaintainer: test\nDescription: test\n"
    )
    for name, text in {
        "DEBIAN/control": control,
        "DEBIAN/postinst": INSTALL_SCRIPT,
        "usr/bin/service-tool": "#!/bin/sh\necho installed\n",
    }.items():
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        (place / name).write_text(text)
        (place / name).chmod(0o755)
    build = ["dpkg-deb", "--root-owner-group", "--build", place, f"{place}.deb"]
    subprocess.run(build, check=True, capture_output=True)
    package = place.with_suffix(".deb").read_bytes()
    digest = hashlib.sha256(package).hexdigest()
    listed = f"Filename: service.deb\nSize: {len(package)}\nSHA256: {digest}"
    files = {"service.deb": package, "Packages": f"{control}{listed}\n".encode()}

    def respond(request):
        found = files.get(request.target.rsplit("/", 1)[1])
        return Response(found) if found else Response(status=404)

    return respond


def test_apt_installs_through_the_gateway_and_git_works(mocks, user, canary):
    server = mocks.https(package_repository(user.folder / "package"), protocols=["http/1.1"])
    mocks.configure(user)
    user.repository({"file": "old\n"})
    sources = layer(
        file("etc/apt/sources.list", f"deb [trusted=yes] {server.url()} ./\n"),
        file("etc/apt/sources.list.d/.wh..wh..opq"),
    )
    script = """set -e; exec 3>&1 >&2
        apt-get update --error-on=any; apt-get install -y service; apt-get update --error-on=any
        mv /usr/share/doc /usr/share/documents; perl -e 'rename("/var/log", "/var/logs") or die $!'
        echo new >file; git commit -am Change
        exec >&3; service-tool; git log --format=%s; stat -c %U /var/lib/service"""
    git = ["--mount", f"{shutil.which('git')}:/usr/local/bin/git"]
    flags = [*using(user, debian_image(sources)), *git, *grant_token(user, canary)]
    record = user.observe(script, *flags)
    assert record["exit"] == 0, record["result"]["stderr"]["text"]
    assert "unsandboxed" not in record["result"]["stderr"]["text"]
    owner = "service" if "id_range" in hardening(user, record) else "root"
    assert record["result"]["stdout"]["text"].split() == ["installed", "Change", "Start", owner]
    assert changes_of(record) == {"file": "modified"}
    assert any(one["path"].endswith(".bundle") for one in record["artifacts"])


def test_a_built_layer_holds_nothing_that_the_sandbox_added(mocks, user, canary):
    mocks.configure(user)
    step = "test -s /etc/ssl/certs/ca-certificates.crt && touch /tmp/passing /root/kept"
    flags = ["--from", using(user, busybox_image())[1], "--run", step, *grant_token(user, canary)]
    user.output("template", "import", "base", flags[1])
    unpacked = layer_folders(user)
    user.output("template", "build", "built", *flags)
    (built,) = layer_folders(user) - unpacked
    assert set(snapshot(built)) == {"root", "root/kept"}
    assert printed(user, "ls /root /tmp | xargs", "--template", "built") == ["/root: kept /tmp:"]


def layer_folders(user):
    return set(user.home.glob("local/images/*/*/files"))


def test_a_check_in_an_image_without_a_shell_is_inconclusive(provost):
    def verdict_in(image):
        flags = ["--image", image.write(provost.folder / image.digest[7:15]), "--check", "true"]
        return json.loads(provost.cli("run", "--json", *flags, "--", "true").stdout)["verdict"]

    assert verdict_in(busybox_image()) == "verified"
    assert verdict_in(busybox_image(layer(file("bin/.wh.sh")))) == "inconclusive"
