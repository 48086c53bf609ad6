"""A daemon with one real provider of each type, named `place`, and an image that all can run."""

import contextlib
import functools
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from driver import Provost, processes_with, wait_for
from engines import containers
from engines.box import Box
from engines.cluster import Cluster
from mocks import Mocks, images
from mocks.private_network import network_of, private_network
from mocks.python_image import files_below
from mocks.registry import OpenRegistry
from residue import finish
from virtual_machine import KERNEL

# The daemon has it, and no sandbox does.
OUTSIDE_ADDRESS = "10.76.0.1"
TYPES = ["local", "docker", "podman", "microvm", "kubernetes", "hosted"]


@functools.cache
def tools_image():
    """Busybox, and this machine's curl."""
    linked = subprocess.check_output(["ldd", "/usr/bin/curl"], text=True).split()
    curl = files_below(["/usr/bin/curl", *(word for word in linked if word.startswith("/"))])
    return images.busybox_image(images.layer(*curl), Env=["PATH=/usr/bin:/bin", "FROM_IMAGE=yes"])


def living(user):
    user.cli("daemon", "start")
    return user.request("GET", "/v1/environments?living=true").json


class Place(contextlib.ExitStack):
    """Needs root. The thread that uses it must be inside network()."""

    def __init__(self, programs, kind):
        super().__init__()
        self.programs = programs
        self.kind = kind
        self.name = "local" if kind == "local" else "place"
        self.engine = None

    def __enter__(self):
        with contextlib.ExitStack() as undo:
            undo.push(self)
            if self.kind in ("docker", "podman", "kubernetes"):
                self.box = self.enter_context(Box())
                self.network_descriptor = self.box.network
            else:
                with private_network():
                    self.network_descriptor = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
                self.callback(os.close, self.network_descriptor)
            with self.network():
                subprocess.run(["ip", "address", "add", OUTSIDE_ADDRESS, "dev", "lo"], check=True)
                self.mocks = self.enter_context(Mocks(self.new_folder()))
                self.registry = OpenRegistry(self.mocks)
                self.image = self.registry.push(tools_image(), "tools:1")
                self.section = getattr(self, f"start_{self.kind}")()
            undo.pop_all()
        return self

    def network(self):
        return network_of(self.network_descriptor)

    def new_folder(self):
        folder = Path(tempfile.mkdtemp(prefix="provost-e2e-")).resolve()
        folder.chmod(0o755)
        self.callback(shutil.rmtree, folder)
        return folder

    def start_local(self):
        return None

    def start_docker(self):
        self.engine = getattr(containers, self.kind)(self.box)
        return {"type": self.kind, "socket": str(self.engine.socket), "image": self.image}

    start_podman = start_docker

    def start_microvm(self):
        files = {"kernel": str(KERNEL / "vmlinuz"), "modules": str(KERNEL)}
        return {"type": "microvm", **files, "accelerator": "emulation", "image": self.image}

    def start_kubernetes(self):
        layout = self.mocks.folder / "guest"
        env = os.environ | {"PROVOST_BIN": str(self.programs)}
        subprocess.run(
            [Path(__file__).parents[3] / "scripts/build_image", layout], env=env, check=True
        )
        guest = self.registry.push_layout(layout, "provost:1")
        self.engine = Cluster(self.box, pause_image=guest)
        kubeconfig = self.engine.kubeconfig("provost", {"token": self.engine.token})
        files = {"kubeconfig": str(kubeconfig), "guest_image": guest}
        return {"type": "kubernetes", **files, "image": self.image}

    def start_hosted(self):
        self.host = Provost(self.programs, self.new_folder(), os.geteuid())
        self.callback(finish, self.host)
        self.host.configure(
            json.dumps({"listen": "127.0.0.1:0", "registries": self.registry.settings})
        )
        url = self.host.start_daemon()["url"]
        self.host.output("template", "import", "tools", self.image)
        key = self.host.write(self.host.folder / "key", self.host.token("customer") + "\n")
        addresses = {"url": url, "sandbox_url": url}
        return {"type": "hosted", **addresses, "api_key_file": str(key), "template": "tools"}

    def new_user(self, **changes):
        """A daemon's home in which this provider comes first."""
        user = Provost(self.programs, self.new_folder(), os.geteuid())
        self.callback(self.finish, user)
        self.configure(user, changes)
        return user

    def finish(self, user):
        with self.network():
            self.destroy_all(user)
            finish(user)

    def destroy_all(self, user):
        for record in living(user):
            user.cli("env", "destroy", record["environment_id"], "--discard")

    def configure(self, user, changes=None, others=None, **sections):
        providers = {"place": self.section | (changes or {})} if self.section else {}
        usual = {"providers": providers | (others or {}), "provider_order": [self.name]}
        self.mocks.configure(user, registries=self.registry.settings, **usual | sections)

    def system(self):
        """The flags that give a proposal the image, where that is not the provider's usual one."""
        return ["--image", self.image] if self.kind == "local" else []

    def machines(self, user):
        """As the provider itself lists them."""
        if self.kind == "hosted":
            return living(self.host)
        if self.engine:
            return self.engine.machines()
        start = "env_" if self.kind == "local" else "provost-"
        return [path.name for path in user.environment_folders() if path.name.startswith(start)]

    def await_nothing_left(self, user, marker=None):
        wait_for(lambda: not self.machines(user), "the machines to be gone")
        assert marker is None or not processes_with(marker)
