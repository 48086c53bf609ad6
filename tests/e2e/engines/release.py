"""The Helm chart, installed in a place's cluster, with a PostgreSQL and a MinIO on the node."""

import contextlib
import http.client
import ipaddress
import json
import os
import select
import signal
import ssl
import subprocess
from pathlib import Path

from driver import PATIENCE, Provost, Reply, processes_with, wait_for
from engines.cluster import NODE_ADDRESS, POD_RANGE, SERVICE_RANGE
from mocks import Mocks
from mocks.registry import serve_registry
from mocks.stores import Minio, Postgresql

ROOT = Path(__file__).parents[3]
CHART = ROOT / "deploy/helm/provost"
NAME = NAMESPACE = "provost"
SANDBOXES = "provost-sandboxes"
PORT = 7420


def is_ready(pod):
    ready = [one for one in pod["status"].get("conditions", []) if one["type"] == "Ready"]
    return "deletionTimestamp" not in pod["metadata"] and ready and ready[0]["status"] == "True"


class Release(contextlib.ExitStack):
    """Needs root. The thread that uses it must be inside the place's network."""

    def __init__(self, place):
        super().__init__()
        self.place = place
        self.cluster = place.engine
        self.client = Provost(place.programs, place.new_folder(), os.geteuid())
        self.token = None

    def __enter__(self):
        with contextlib.ExitStack() as undo:
            undo.push(self)
            self.cluster.route_services()
            self.mocks = self.enter_context(Mocks(self.place.new_folder()))
            folder = self.mocks.folder
            certificate = self.mocks.certificate
            self.database = self.enter_context(
                Postgresql(folder, certificate, address=NODE_ADDRESS)
            )
            self.bucket = self.enter_context(Minio(folder, address=NODE_ADDRESS))
            self.cluster.kubectl("create", "namespace", NAMESPACE)
            self.callback(self.remove)
            self.make_secrets()
            self.values = self.usual_values()
            undo.pop_all()
        return self

    def remove(self):
        # A namespace takes its time to delete what is in it.
        for name in (NAMESPACE, SANDBOXES):
            self.cluster.kubectl("delete", "statefulsets,pods", "--all", "-n", name, "--wait=false")
            self.cluster.kubectl("delete", "namespace", name, "--ignore-not-found", "--wait=false")
        for name in (NAMESPACE, SANDBOXES):
            self.await_no_pod(name)

    def kubectl(self, *words, **options):
        return self.cluster.kubectl(f"--namespace={NAMESPACE}", *words, **options)

    def helm(self, *words, **options):
        where = [f"--kubeconfig={self.cluster.admin}", f"--namespace={NAMESPACE}"]
        return self.place.box.run("helm", *where, *words, **options)

    def make_secrets(self):
        # There is no DNS, so the certificate has every address that a client may dial.
        ranges = map(ipaddress.ip_network, (POD_RANGE, SERVICE_RANGE))
        names = ",".join(f"IP:{address}" for one in ranges for address in one.hosts())
        self.cluster.make_certificate("api", "-addext", f"subjectAltName={names}")
        self.ca_file = self.cluster.folder / "api.crt"
        self.tls = ssl.create_default_context(cafile=self.ca_file)
        self.kubectl("create", "secret", "tls", "api", "--cert=api.crt", "--key=api.key")
        files = {"password": self.database.password, "s3.yaml": self.bucket.credentials}
        literals = (f"--from-literal={name}={text}" for name, text in files.items())
        self.kubectl("create", "secret", "generic", "stores", *literals)

    def push_image(self):
        layout = self.mocks.folder / "daemon"
        env = os.environ | {"PROVOST_BIN": str(self.place.programs)}
        subprocess.run([ROOT / "scripts/build_image", "--daemon", layout], env=env, check=True)
        return self.place.registry.push_layout(layout, "daemon:1").removesuffix(":1")

    def mirror_registry(self):
        """The node pulls from loopback, which is another one in a pod."""
        host = self.place.registry.host
        port = int(host.split(":")[1])
        (self.mocks.folder / "registry").symlink_to(self.place.mocks.folder / "registry")
        serve_registry(self.mocks, port, {"addr": f"{NODE_ADDRESS}:{port}"})
        return {host: {"mirror": f"other.test:{port}", "plain_http": True}}

    def usual_values(self):
        server = f"db.test:{self.database.port}/provost?hostaddr={NODE_ADDRESS}"
        checked = "sslmode=verify-full&sslrootcert=/etc/provost/ca.pem"
        return {
            "image": {"repository": self.push_image(), "tag": "1"},
            "postgresql": {
                "url": f"postgresql://provost@{server}&{checked}",
                "passwordSecret": {"name": "stores"},
            },
            "s3": {
                "endpoint": self.bucket.endpoint,
                "bucket": self.bucket.bucket,
                "credentialsSecret": {"name": "stores"},
            },
            "sandboxes": {"image": self.place.image},
            "tls": {"secretName": "api"},
            "files": {"ca.pem": self.mocks.authority.file.read_text()},
            "config": {
                "registries": self.mirror_registry(),
                "network": {"hosts": dict.fromkeys(["api.test", "other.test"], NODE_ADDRESS)},
            },
            "resources": {"requests": {"cpu": "10m"}},
            "shutdownDelaySeconds": 1,
        }

    def install(self, *flags):
        """Or upgrades. Returns the notes, without waiting for a pod."""
        words = ["upgrade", "--install", NAME, str(CHART), "--values=-", *flags]
        return self.helm(*words, input=json.dumps(self.values))

    def offer_volume(self, name):
        """Returns its folder, which is root's until a pod mounts it."""
        folder = self.cluster.folder / name
        folder.mkdir()
        anywhere = {"key": "kubernetes.io/hostname", "operator": "Exists"}
        spec = {
            "capacity": {"storage": "50Gi"},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": str(folder)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [anywhere]}]}},
        }
        volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}}
        self.kubectl("create", "-f", "-", input=json.dumps(volume | {"spec": spec}))
        return folder

    def pods(self):
        return self.cluster.pods(NAMESPACE)

    def await_no_pod(self, namespace):
        def is_empty():
            waiting = ["wait", "--for=delete", "pods", "--all", "--timeout=10s"]
            self.cluster.kubectl(*waiting, "-n", namespace, check=False)
            return not self.cluster.pods(namespace)

        wait_for(is_empty, f"the pods of {namespace} to be gone")

    def await_replicas(self):
        """Until all run the latest template and are ready. Sets `addresses`."""

        def rolled_out():
            self.kubectl("rollout", "status", f"statefulset/{NAME}", "--timeout=10s", check=False)
            wanted = json.loads(self.kubectl("get", f"statefulset/{NAME}", "--output=json"))
            revision = wanted["status"].get("updateRevision")
            pods = [
                pod
                for pod in self.pods()
                if pod["metadata"]["labels"]["controller-revision-hash"] == revision
                and is_ready(pod)
            ]
            is_seen = wanted["status"].get("observedGeneration") == wanted["metadata"]["generation"]
            return is_seen and len(pods) == wanted["spec"]["replicas"] and pods

        self.addresses = [pod["status"]["podIP"] for pod in wait_for(rolled_out, "the replicas")]

    def logs(self):
        names = [pod["metadata"]["name"] for pod in self.pods()]
        flags = [f"--previous={value}" for value in ("true", "false")]
        logs = (self.kubectl("logs", name, flag, check=False) for name in names for flag in flags)
        return "\n".join(filter(None, logs))

    def owner(self, number, *words):
        """The JSON of a command that runs in that replica's pod."""
        return json.loads(
            self.kubectl("exec", f"{NAME}-{number}", "--", "provost", *words, "--json")
        )

    def caller(self, address):
        """The variables for `client`."""
        url = f"{'https' if self.values['tls']['secretName'] else 'http'}://{address}:{PORT}"
        trust = {"PROVOST_CA_FILE": str(self.ca_file)}
        return {"PROVOST_URL": url, "PROVOST_TOKEN": self.token, **trust}

    def request(self, address, method, path, body=None):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        # The address of a pod that has gone does not answer at all.
        connection = http.client.HTTPSConnection(address, PORT, timeout=3, context=self.tls)
        with contextlib.closing(connection):
            connection.connect()
            connection.sock.settimeout(PATIENCE)
            connection.request(method, path, body and json.dumps(body), headers)
            reply = connection.getresponse()
            return Reply(reply.status, dict(reply.headers), reply.read())

    def daemon_of(self, number):
        """The pid that it has on this machine."""
        pod = self.pods()[number]["metadata"]["uid"]

        def is_it(pid):
            with contextlib.suppress(OSError):
                is_daemon = Path(f"/proc/{pid}/cmdline").read_bytes() == b"provostd\0"
                return is_daemon and pod in Path(f"/proc/{pid}/cgroup").read_text()
            return False

        (pid,) = filter(is_it, processes_with("provostd"))
        return pid

    def kill(self, number, with_pod):
        """With SIGKILL. With its pod goes its home, and the daemon sees nothing of that."""
        pidfd = os.pidfd_open(self.daemon_of(number))
        if with_pod:
            signal.pidfd_send_signal(pidfd, signal.SIGSTOP)
            self.kubectl("delete", "pod", f"{NAME}-{number}", "--wait=false")
        signal.pidfd_send_signal(pidfd, signal.SIGKILL)
        assert select.select([pidfd], [], [], PATIENCE)[0]
        os.close(pidfd)
