"""Where the daemon is and who asks, found in the way of the CLI."""

import os
import re
import shutil
import ssl
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from .errors import UnreachableError, invalid

StrPath = str | os.PathLike[str]


def own_paths(home: StrPath | None) -> tuple[Path, Path]:
    """Provost's state folder and its config file."""
    if folder := home or os.environ.get("PROVOST_HOME"):
        return Path(folder).absolute(), Path(folder, "config.yaml").absolute()

    def xdg(variable: str, below_home: str) -> Path:
        chosen = os.environ.get(variable, "")
        return Path(chosen if chosen.startswith("/") else Path.home() / below_home, "provost")

    return xdg("XDG_STATE_HOME", ".local/state"), xdg("XDG_CONFIG_HOME", ".config") / "config.yaml"


def _is_plain_url(url: str) -> bool:
    try:
        return bool(re.fullmatch(r"https?://[^@?#\s]+", url) and httpx.URL(url).host)
    except httpx.InvalidURL:
        return False


@dataclass(frozen=True)
class Address:
    url: str | None
    token: str | None = field(repr=False)
    ca_file: StrPath | None
    home: StrPath | None

    @classmethod
    def find(
        cls, url: str | None, token: str | None, ca_file: StrPath | None, home: StrPath | None
    ) -> "Address":
        usual_url = os.environ.get("PROVOST_URL", "").rstrip("/") or None
        if url is None and home is None:
            url = usual_url
        if url is not None and not _is_plain_url(url):
            # It is not repeated, as it may hold a password.
            raise invalid("the URL must be http(s)://HOST[:PORT][/PREFIX], with no user or query")
        if token is None:
            token = os.environ.get("PROVOST_TOKEN") or None
            if token and url and usual_url and url.rstrip("/") != usual_url:
                raise invalid(f"PROVOST_TOKEN is for PROVOST_URL; give `token` for {url}")
        # Taken for none, an empty token would make the caller the owner.
        if token is not None and not re.fullmatch("[!-~]+", token.strip()):
            raise invalid("the token is empty or is not one word of ASCII")
        ca_file = ca_file or os.environ.get("PROVOST_CA_FILE") or None
        return cls(url and url.rstrip("/"), token and token.strip(), ca_file, home)

    @property
    def is_owner(self) -> bool:
        """Only the owner can name the daemon's own folders."""
        return not self.url and not self.token

    @property
    def socket(self) -> Path:
        return own_paths(self.home)[0] / "provost.sock"

    def tls_context(self) -> ssl.SSLContext:
        if not (self.url or "").startswith("https://"):
            return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # spares reading the system's roots
        try:
            return ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise invalid(f"cannot use the certificates of {self.ca_file}: {error}") from error

    def start_daemon(self) -> None:
        program = shutil.which("provost")
        if not program:
            raise UnreachableError(
                f"no daemon listens on {self.socket}, and `provost` is not on PATH to start one; "
                "run `provost daemon start`, or set PROVOST_URL and PROVOST_TOKEN"
            )
        variables = {
            k: v for k, v in os.environ.items() if k not in ("PROVOST_URL", "PROVOST_TOKEN")
        }
        if self.home:
            variables["PROVOST_HOME"] = os.fspath(self.home)
        done = subprocess.run(
            [program, "daemon", "start"], env=variables, input="", capture_output=True, text=True
        )
        if done.returncode != 0:
            raise UnreachableError(done.stderr.strip())
