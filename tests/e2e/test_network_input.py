"""A bad rule or a bad network setting gets an error that names it, and nothing runs."""

from driver import snapshot
from sandbox import CURL, allow

BAD_RULES = [
    (":443", "HOST"),
    ("https://api.test", "scheme"),
    ("*", "open"),
    ("api.*.test", "api.*.test"),
    ("bücher.test", "xn--"),
    ("api.test:0", "port"),
    ("api.test:65536", "port"),
    ("api.test:90-80", "port"),
    ("api.test:https", "port"),
    ("10.77.0.0/33", "10.77.0.0/33"),
    ("get api.test", "capitals"),
    ("api.test/a/../b", "`..`"),
    ("api.test/a?b=c", "query"),
    ("me@api.test", "me@api.test"),
    ("api.test\nother.test", "HOST"),
    ("a" * 300 + ".test", "name"),
]
BAD_FLAGS = [
    (["--network", "some"], "allowlist"),
    (["--network", "none", *allow("api.test")], "none"),
    ([*allow("api.test"), "--bandwidth", "fast"], "fast"),
    ([*allow("api.test"), "--bandwidth", "0"], "bandwidth"),
    ([*allow("api.test"), "--max-transfer", "0"], "transfer"),
    (["--secret", "not-a-variable"], "not-a-variable"),
    (["--check", "true", "--check-allow", "https://api.test"], "scheme"),
    (allow(*(f"host{number}.test" for number in range(1001))), "1000"),
]
BAD_CONFIGS = [
    ("network:\n  host: {}\n", "config.yaml:2", "hosts"),
    ("network:\n  hosts: [api.test]\n", "config.yaml:2"),
    ("network:\n  hosts: {api.test: nowhere}\n", "config.yaml:2", "api.test", "address"),
    ("network:\n  hosts: {'a b': 127.0.0.1}\n", "config.yaml:2", "a b"),
    ("network:\n  protected: ['127.0.0.1:port']\n", "config.yaml:2", "port"),
    ("network:\n  upstream_proxy: socks5://127.0.0.1:1\n", "config.yaml:2", "http://"),
    ("network:\n  ca_files: [/absent/ca.pem]\n", "/absent/ca.pem"),
    ("network:\n  ca_files: [/etc/passwd]\n", "/etc/passwd", "certificate"),
    ("vault:\n  adress: http://127.0.0.1:1\n", "config.yaml:2", "address"),
    ("policy:\n  - {id: a, match: {}, grant: {allow: ['*']}}\n", "config.yaml:2", "open"),
    ("policy:\n  - {id: a, match: {}, grant: {secret: [A]}}\n", "config.yaml:2", "secrets"),
    ("policy:\n  - {id: a, match: {network: all}, effect: deny}\n", "config.yaml:2", "all"),
]


def mistold(done, *namings):
    """What is wrong with this as an error, as a list that is empty if nothing is."""
    message = done.stderr.decode()
    is_right = done.returncode == 125 and all(naming in message for naming in namings)
    return [] if is_right else [(namings, done.returncode, message[:300])]


def test_a_bad_rule_or_flag_is_named(provost):
    wrong = []
    for flags, naming in [(allow(rule), naming) for rule, naming in BAD_RULES] + BAD_FLAGS:
        wrong += mistold(provost.sh("touch made", "--write", *flags), naming)
    assert wrong == []
    assert snapshot(provost.workspace) == {}


def test_the_api_refuses_a_bad_rule_too(provost):
    provost.start_daemon()
    for rule, status in [*((rule, 400) for rule, _ in BAD_RULES), ("api.test", 200)]:
        action = {"type": "exec", "argv": ["true"]}
        proposal = {"action": action, "environment": {"network": {"allow": [rule]}}}
        assert provost.request("POST", "/v1/operations", proposal).status == status, rule


def test_a_bad_network_setting_is_named_with_its_line(provost):
    wrong = []
    for text, *namings in BAD_CONFIGS:
        provost.configure(text)
        wrong += mistold(provost.sh("touch made", "--write", *allow("api.test")), *namings)
        wrong += mistold(provost.cli("policy", "check"), *namings)
    assert wrong == []
    assert snapshot(provost.workspace) == {}


def test_an_error_about_the_proxy_does_not_repeat_its_password(provost):
    provost.configure("network: {upstream_proxy: 'socks5://me:hunter2@127.0.0.1:1'}")
    done = provost.cli("policy", "check")
    assert done.returncode == 125
    assert b"hunter2" not in done.stderr


def test_a_config_and_a_ca_file_from_windows_read_like_clean_ones(provost, mocks):
    server = mocks.https()
    authority = provost.user_home / "ca.pem"
    config = f"network:\n  hosts:\n    api.test: 127.0.0.1\n  ca_files:\n    - {authority}\n"
    versions = set()
    for convert in (str, lambda text: "\ufeff" + text.replace("\n", "\r\n")):
        provost.write(authority, convert(mocks.authority.file.read_text()))
        provost.configure(convert(config))
        for rule in (server.at(), f"{server.at()}/**"):
            observation = provost.observe(f"{CURL} {server.url()}", *allow(rule))
            assert observation["result"]["stdout"]["text"] == "hello\n", observation
        versions.add(provost.operation(observation["operation_id"])["decision"]["policy_version"])
        provost.output("daemon", "stop")
    assert len(versions) == 1
