"""`bench/outcomes.py` reports on cancelling and on templates. Its times are not judged here."""

import os
import subprocess
import sys
from pathlib import Path

from driver import PATIENCE
from mocks.images import debian_image, file, layer

SCRIPT = Path(__file__).parents[2] / "bench/outcomes.py"
CONTROL = "Package: tool\nVersion: 1\nArchitecture: all\nMaintainer: test\nDescription: test\n"


def report(programs, *words):
    """Its lines, without the one about the machine."""
    argv = [sys.executable, SCRIPT, "--rounds", "1", *words]
    env = {**os.environ, "PROVOST_BIN": str(programs)}
    done = subprocess.run(argv, env=env, capture_output=True, timeout=2 * PATIENCE, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode().splitlines()[1:]


def test_every_cancel_completes_and_leaves_nothing(programs):
    *cases, last = report(programs, "cancel")
    assert (len(cases), last) == (6, "0 environments left")
    for case in cases:
        assert "1 of 1 cancelled" in case
        assert case.endswith(", 0 processes left")


def test_a_template_needs_no_install_and_replays_as_well(programs, tmp_path):
    source = layer(file("opt/tool/DEBIAN/control", CONTROL), file("opt/tool/usr/share/tool", "x"))
    image = debian_image(source).write(tmp_path / "image")
    install = "dpkg-deb --build /opt/tool /tmp/tool.deb && dpkg -i /tmp/tool.deb"
    flags = ["--image", image, "--install", install, "--task", "cat /usr/share/tool"]
    scanner = 'grep -q "^Package: dpkg" $1 && echo CVE-1999-0001 dpkg, CVE-1999-0001 again'
    each_time, built = report(programs, "templates", *flags, "--scanner", scanner)
    assert each_time.endswith(" 1 installed at the start, 1 of 1 replayed, 1 CVEs")
    assert built.endswith(" 0 installed at the start, 1 of 1 replayed, 1 CVEs")
