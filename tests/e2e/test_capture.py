"""The guest catches whatever a command sends outward, and takes no port away from it."""

import errno
import ipaddress
import json

import pytest

from mocks.tcp import echo

# Set aside for documentation, so it is nobody's.
OUTSIDE = "203.0.113.9"
MADE_UP = ipaddress.ip_network("198.18.0.0/15")

HELPERS = """
import json, os, select, socket
def connect(host, port):
    with socket.socket() as client:
        return client.connect_ex((host, port))
def echoes(host, port):
    try:
        with socket.create_connection((host, port)) as client:
            client.sendall(b"ping\\n")
            return client.recv(5) == b"ping\\n"
    except OSError:
        return False
def send(host, port):
    try:
        socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", (host, port))
    except OSError as error:
        return error.errno
    return 0
def udp_server(port):
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.bind(("0.0.0.0", port))
    return server
def reached(servers):
    return len(select.select(servers, [], [], 0)[0])
def show(*values):
    print(json.dumps(values))
"""


def observe_python(user, script, *flags):
    done = user.cli("run", "--json", *flags, "--", "python3", "-c", HELPERS + script)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def shown(observation):
    result = observation["result"]
    assert result and result["exit_code"] == 0, json.dumps(observation)
    return json.loads(result["stdout"]["text"])


def blocked(observation):
    return {(each["host"], each["port"]) for each in observation["blocked"]}


def echo_server(user, mocks):
    """Its port, and the flags that allow it."""
    port = mocks.tcp(echo).port
    mocks.configure(user)
    return port, ["--allow", f"db.test:{port}"]


@pytest.mark.parametrize("has_network", [False, True])
def test_servers_keep_their_ports_and_get_no_outbound_traffic(anyone, mocks, has_network):
    port, flags = echo_server(anyone, mocks)
    script = f"""
ports = [53, 80, 443, {port}]
tcp = [socket.create_server(("0.0.0.0", port)) for port in ports]
udp = [udp_server(port) for port in ports]
carried = echoes("db.test", {port})
for port in ports:
    for host in ("other.test", "{OUTSIDE}", "192.0.2.2"):
        connect(host, port)
        send(host, port)
strays = reached(tcp + udp)
for port, host in zip(ports, ("127.0.0.1", "127.9.9.9", "192.0.2.1", "app.localhost")):
    assert (connect(host, port), send(host, port)) == (0, 0)
for server in tcp + udp:
    select.select([server], [], [])
show(carried, strays)
"""
    observation = observe_python(anyone, script, *flags * has_network)
    # The mock's port is an ephemeral one, as are the two that each guest draws for itself.
    if "Address already in use" in observation["result"]["stderr"]["text"]:
        observation = observe_python(anyone, script, *flags * has_network)
    assert shown(observation) == [has_network, 0]


def test_connections_that_stay_inside_do_not_fill_the_kernels_table(anyone):
    script = """
def tracked():
    return int(open("/proc/sys/net/netfilter/nf_conntrack_count").read())
server = socket.create_server(("0.0.0.0", 80))
outcomes = [connect("127.0.0.1", 80), connect("192.0.2.1", 80)]
before = tracked()
socket.gethostbyname("api.test")
show(outcomes, before, tracked())
"""
    assert shown(observe_python(anyone, script)) == [[0, 0], 0, 1]


def test_udp_fails_at_once_unless_it_stays_inside(anyone, mocks):
    port, flags = echo_server(anyone, mocks)
    script = f'show(*(send(host, {port}) for host in ("db.test", "{OUTSIDE}", "127.0.0.1")))'
    assert shown(observe_python(anyone, script, *flags)) == [errno.EPERM, errno.EPERM, 0]


def test_without_a_network_connections_are_refused_and_named(anyone):
    script = f"""
targets = [("Api.Test", 443), ("{OUTSIDE}", 5432), ("127.0.0.1", 81), ("192.0.2.1", 82)]
show(*(connect(*target) for target in targets))
"""
    observation = observe_python(anyone, script)
    assert shown(observation) == [errno.ECONNREFUSED] * 4
    assert blocked(observation) == {("api.test", 443), (OUTSIDE, 5432)}


def test_a_client_that_keeps_trying_hides_no_other_refusal(provost):
    script = """
address = socket.gethostbyname("api.test")
for _ in range(30):
    for _ in range(100):
        connect(address, 443)
    socket.gethostbyname("api.test")  # its answer shows that the guest has had a turn
connect("other.test", 22)
os._exit(1)
"""
    observation = observe_python(provost, script)
    assert blocked(observation) == {("api.test", 443), ("other.test", 22)}
    assert observation["result"]["network_attempts"] > 1000


def test_no_connection_is_lost_when_the_command_ends_at_once(provost, mocks):
    _, flags = echo_server(provost, mocks)
    script = """
address = socket.gethostbyname("other.test")
for _ in range(500):
    assert connect(address, 7000) in (0, 104)
os._exit(0)
"""
    observation = observe_python(provost, script, *flags)
    assert observation["result"]["exit_code"] == 0, observation
    (event,) = provost.operation(observation["operation_id"])["network_events"]
    assert (event["host"], event["allowed"], event["count"]) == ("other.test", False, 500)


@pytest.mark.parametrize("has_network", [False, True])
def test_a_flood_does_not_keep_the_timeout_away(provost, mocks, has_network):
    _, flags = echo_server(provost, mocks)
    script = """
address = socket.gethostbyname("other.test")
os.fork()
for number in range(10**9):
    connect(address, 2000 + number % 2000)
    send(address, 53)
"""
    observation = observe_python(provost, script, "--timeout", "1s", *flags * has_network)
    assert observation["result"]["reason"] == "timeout"


def test_the_guests_own_port_leads_nowhere(provost, mocks):
    port, flags = echo_server(provost, mocks)
    script = f"""
rows = [line.split() for line in open("/proc/net/tcp")]
(own,) = [int(row[1].split(":")[1], 16) for row in rows if row[3] == "0A"]
show(echoes("127.0.0.1", own), echoes("db.test", {port}))
"""
    observation = observe_python(provost, script, *flags)
    assert shown(observation) == [False, True]
    assert blocked(observation) == set()


def test_each_command_of_a_sandbox_has_its_own_network_or_none(provost, mocks):
    port, flags = echo_server(provost, mocks)
    provost.write("on.py", f"{HELPERS}assert echoes('db.test', {port})")
    provost.write("off.py", f"{HELPERS}assert connect('db.test', {port}) == {errno.ECONNREFUSED}")
    checks = ["--check-setup", "python3 on.py", "--check", "python3 off.py"]
    observation = provost.observe("true", *flags, *checks)
    assert observation["verdict"] == "verified", observation


def test_the_c_library_and_c_ares_get_the_same_made_up_address(provost):
    with_c_library = """
def exists(name):
    try:
        return bool(socket.getaddrinfo(name, 80))
    except socket.gaierror as error:
        assert error.errno == socket.EAI_NONAME
        return False
found = socket.getaddrinfo("api.test", 80, type=socket.SOCK_STREAM)
show([each[4][0] for each in found], socket.gethostbyname("other.test"), exists("a.invalid"))
"""
    with_c_ares = """
const dns = require("dns").promises
const asked = [dns.resolve4("API.test"), dns.resolve6("api.test"), dns.resolve4("a.invalid")]
Promise.all(asked.map(each => each.catch(error => error.code)))
  .then(all => console.log(JSON.stringify(all)))
"""
    provost.write("look.py", HELPERS + with_c_library)
    provost.write("look.js", with_c_ares)
    output = provost.output("run", "--", "sh", "-c", "python3 look.py && node look.js")
    ((address,), other, invalid_exists), answers = map(json.loads, output.splitlines())
    assert ipaddress.ip_address(address) in MADE_UP
    assert ipaddress.ip_address(other) in MADE_UP
    assert (address == other, invalid_exists) == (False, False)
    assert answers == [[address], "ENODATA", "ENOTFOUND"]


def test_the_gateways_files_are_read_only_and_stand_in_for_the_systems(anyone, mocks):
    _, flags = echo_server(anyone, mocks)
    script = """
system = "/etc/ssl/certs/ca-certificates.crt"
files = [entry.path for entry in os.scandir("/run/provost") if entry.is_file()]
show(any(os.path.samefile(system, file) for file in files),
     [path for path in ["/run/provost", system, *files] if os.access(path, os.W_OK)],
     open(system).read())
"""
    provided = mocks.authority.file.read_text().strip()
    anyone.write("look.py", HELPERS + script)
    is_replaced, writable, bundle = json.loads(anyone.output("run", *flags, "python3", "look.py"))
    assert (is_replaced, writable) == (True, [])
    assert provided in bundle
    assert anyone.sh("test -e /run/provost").returncode == 1


def test_a_mount_may_not_cover_the_gateways_files(provost, mocks):
    _, flags = echo_server(provost, mocks)
    mount = ["--mount", f"{provost.make_folder('data')}:/run"]
    assert provost.sh("true", *mount).returncode == 0
    refused = provost.sh("true", *mount, *flags)
    assert refused.returncode == 125
    assert b"/run/provost" in refused.stderr
