"""Docker and Podman, each on a socket in a box."""

import contextlib
import json

from driver import UnixConnection, wait_for

GVISOR = {"path": "/usr/bin/runsc", "runtimeArgs": ["--network=none"]}


class Engine:
    def __init__(self, box, *argv):
        self.box = box
        self.socket = box.folder / "engine.sock"
        box.start(*argv)
        wait_for(self.is_ready, argv[0])

    def is_ready(self):
        with contextlib.suppress(OSError):
            return self.ask("GET", "/containers/json") is not None
        return False

    def ask(self, method, path, body=None):
        with contextlib.closing(UnixConnection(self.socket)) as connection:
            text = body and json.dumps(body)
            connection.request(method, path, text, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            answer = reply.read()
        assert reply.status < 300, answer
        return json.loads(answer or "{}")

    def machines(self):
        return [one["Names"][0].lstrip("/") for one in self.ask("GET", "/containers/json?all=true")]

    def volumes(self):
        return self.ask("GET", "/volumes")["Volumes"] or []


def docker(box):
    (box.folder / "docker.json").write_text(json.dumps({"runtimes": {"runsc": GVISOR}}))
    flags = ["--config-file=docker.json", f"--host=unix://{box.folder}/engine.sock"]
    flags += [f"--data-root={box.folder}/docker", "--exec-opt=native.cgroupdriver=cgroupfs"]
    return Engine(box, "dockerd", *flags, "--bridge=none", "--iptables=false", "--ip-forward=false")


def podman(box):
    flags = [f"--root={box.folder}/podman", "--runroot=/run/podman", "--tmpdir=/run/podman-tmp"]
    flags += ["--cgroup-manager=cgroupfs", "--events-backend=file", "--runtime=runc"]
    return Engine(
        box, "podman", *flags, "system", "service", "-t0", f"unix://{box.folder}/engine.sock"
    )
