"""Runs a command while PostgreSQL and S3 are there, as the unit tests of the store need them."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from driver import MINIO
from mocks.stores import Minio, Postgresql

with contextlib.ExitStack() as stack:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="provost-stores-")))
    folder.chmod(0o755)
    env = {"PROVOST_TEST_POSTGRESQL": stack.enter_context(Postgresql(folder)).socket_url}
    if MINIO.exists():
        env["PROVOST_TEST_S3"] = stack.enter_context(Minio(folder)).endpoint
    sys.exit(subprocess.call(sys.argv[1:], env=os.environ | env))
