"""A Kubernetes of one node in a box. It enforces no NetworkPolicy, and has no DNS.
Services have an address only after route_services().

Provost is the user `provost`, who has only the rights of ROLE, and only in NAMESPACE.
"""

import base64
import json
import secrets
from pathlib import Path

from driver import wait_for

NODE_ADDRESS = "10.77.0.1"
POD_RANGE = "10.78.0.0/24"
SERVICE_RANGE = "10.96.0.0/24"
API_SERVICE_ADDRESS = "10.96.0.1"
CONTROLLERS = """disruption endpointslice garbagecollector namespace persistentvolume-binder
pvc-protection root-ca-cert-publisher serviceaccount statefulset"""
NAMESPACE = "sandboxes"
ROLE = Path(__file__).parents[3] / "deploy/kubernetes/role.yaml"
PLUGIN = {
    "type": "bridge",
    "bridge": "pods",
    "isGateway": True,
    "ipam": {"type": "host-local", "subnet": POD_RANGE, "routes": [{"dst": "0.0.0.0/0"}]},
}
CONTAINERD = """version = 2
root = "{folder}/containerd"
state = "/run/containerd"
grpc.address = "/run/containerd.sock"
[plugins."io.containerd.internal.v1.opt"]
path = "{folder}/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause_image}"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{folder}/cni" }}
"""


class Cluster:
    def __init__(self, box, pause_image):
        self.box = box
        self.folder = box.folder
        self.routes_services = False
        box.run("ip", "-batch", "-", input=f"address add {NODE_ADDRESS}/32 dev lo\n")
        names = f"IP:127.0.0.1,IP:{NODE_ADDRESS},IP:{API_SERVICE_ADDRESS}"
        self.make_certificate("cluster", "-addext", f"subjectAltName={names}")
        self.make_certificate("provost")
        self.write("clients.crt", self.read("cluster.crt") + self.read("provost.crt"))
        admin, self.token = secrets.token_hex(), secrets.token_hex()
        self.write("tokens.csv", f"{admin},admin,1,system:masters\n{self.token},provost,2\n")
        self.admin = self.kubeconfig("admin", {"token": admin})
        self.start_control_plane()
        self.start_node(pause_image)

    def read(self, name):
        return (self.folder / name).read_text()

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def encoded(self, name):
        return base64.b64encode(self.read(name).encode()).decode()

    def make_certificate(self, name, *flags):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-noenc"]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
        self.box.run("openssl", "req", "-x509", *key, *files, "-subj", f"/CN={name}", *flags)

    def kubeconfig(self, name, user):
        cluster = {"server": "https://127.0.0.1:6443", "certificate-authority": "cluster.crt"}
        context = {"cluster": "box", "user": name, "namespace": NAMESPACE}
        return self.write(
            f"{name}.kubeconfig",
            {
                "apiVersion": "v1",
                "kind": "Config",
                "current-context": "box",
                "contexts": [{"name": "box", "context": context}],
                "clusters": [{"name": "box", "cluster": cluster}],
                "users": [{"name": name, "user": user}],
            },
        )

    def kubectl(self, *words, **options):
        return self.box.run("kubectl", f"--kubeconfig={self.admin}", *words, **options)

    def await_ready(self, server):
        again = ["--connect-timeout", "1", "--retry", "100", "--retry-delay", "1"]
        self.box.run("curl", "-fsk", *again, "--retry-all-errors", f"https://{server}/readyz")

    def start_control_plane(self):
        self.box.start("etcd", "--unsafe-no-fsync")
        flags = {
            "etcd-servers": "http://127.0.0.1:2379",
            "advertise-address": NODE_ADDRESS,
            "service-cluster-ip-range": SERVICE_RANGE,
            "authorization-mode": "RBAC",
            "allow-privileged": "true",
            "token-auth-file": "tokens.csv",
            "client-ca-file": "clients.crt",
            "service-account-issuer": "https://box.test",
            "kubelet-preferred-address-types": "InternalIP",
            # Its controller does not run.
            "disable-admission-plugins": "TaintNodesByCondition",
            **dict.fromkeys(["tls-cert-file", "kubelet-client-certificate"], "cluster.crt"),
            **dict.fromkeys(["tls-private-key-file", "kubelet-client-key"], "cluster.key"),
            "service-account-key-file": "cluster.crt",
            "service-account-signing-key-file": "cluster.key",
        }
        self.box.start("kube-apiserver", *(f"--{name}={value}" for name, value in flags.items()))
        self.await_ready("127.0.0.1:6443")
        alone = [f"--kubeconfig={self.admin}", "--leader-elect=false", "--secure-port=0"]
        self.box.start("kube-scheduler", *alone)
        self.box.start(
            "kube-controller-manager",
            *alone,
            f"--controllers={','.join(CONTROLLERS.split())}",
            "--root-ca-file=cluster.crt",
            f"--flex-volume-plugin-dir={self.folder}/volume-plugins",
        )
        self.kubectl("create", "namespace", NAMESPACE)
        self.kubectl("apply", "-f", "-", input=ROLE.read_text())
        self.kubectl("create", "rolebinding", "provost", "--role=provost", "--user=provost")

    def start_node(self, pause_image):
        self.write(
            "cni/pods.conflist", {"cniVersion": "1.0.0", "name": "pods", "plugins": [PLUGIN]}
        )
        self.write(
            "containerd.toml", CONTAINERD.format(folder=self.folder, pause_image=pause_image)
        )
        self.box.start("containerd", "--config=containerd.toml")
        wait_for(
            lambda: Path(f"/proc/{self.box.pid}/root/run/containerd.sock").exists(), "containerd"
        )
        settings = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": "unix:///run/containerd.sock",
            "authentication": {
                "webhook": {"enabled": False},
                "x509": {"clientCAFile": str(self.folder / "cluster.crt")},
            },
            "authorization": {"mode": "AlwaysAllow"},
            "tlsCertFile": str(self.folder / "cluster.crt"),
            "tlsPrivateKeyFile": str(self.folder / "cluster.key"),
            "cgroupDriver": "cgroupfs",
            "failCgroupV1": False,
            "failSwapOn": False,
            "protectKernelDefaults": True,
            "oomScoreAdj": 0,
            "maxOpenFiles": 4096,
            "makeIPTablesUtilChains": False,
            "volumePluginDir": str(self.folder / "volume-plugins"),
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"memory.available": "100Mi"},
        }
        flags = [f"--config={self.write('kubelet.json', settings)}", f"--kubeconfig={self.admin}"]
        self.box.start("kubelet", *flags, f"--node-ip={NODE_ADDRESS}", "--hostname-override=node")
        waiting = ["wait", "node/node", "--for=create", "--for=condition=Ready", "--timeout=5s"]
        wait_for(lambda: self.kubectl(*waiting, check=False), "the node")
        account = ["get", "serviceaccount/default"]
        wait_for(lambda: self.kubectl(*account, check=False), "the pods' service account")

    def route_services(self):
        if self.routes_services:
            return
        self.routes_services = True
        self.box.run("ip", "route", "add", SERVICE_RANGE, "dev", "lo", "src", NODE_ADDRESS)
        flags = {
            "kubeconfig": self.admin,
            "hostname-override": "node",
            "proxy-mode": "iptables",
            "cluster-cidr": POD_RANGE,
            "iptables-localhost-nodeports": "false",
            # With these it leaves the kernel's settings alone.
            "oom-score-adj": 0,
            "conntrack-max-per-core": 0,
            "conntrack-tcp-timeout-established": 0,
            "conntrack-tcp-timeout-close-wait": 0,
        }
        self.box.start("kube-proxy", *(f"--{name}={value}" for name, value in flags.items()))
        self.await_ready(API_SERVICE_ADDRESS)

    def pods(self, namespace=NAMESPACE):
        return json.loads(self.kubectl("get", "pods", "-n", namespace, "--output=json"))["items"]

    def machines(self):
        return [pod["metadata"]["name"] for pod in self.pods()]
