"""No ticket, no effect: a ticket is good for one proposal of one holder, once."""

import base64
import json
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import pytest
from jwcrypto import jwk, jws, jwt

from driver import PATIENCE, Provost, processes_with, shell_action, wait_for

COUNT = "echo ran >>count"


@pytest.fixture
def owner(provost):
    provost.start_daemon()
    return provost


def counting(user, operation_id="job", script=COUNT):
    """A proposal whose effect shows on the host."""
    return {
        "operation_id": operation_id,
        "action": shell_action(script),
        "environment": {"workspace": str(user.workspace), "write": True},
    }


def times_run(user):
    return sum(path.read_text().count("ran") for path in user.folder.glob("*/count"))


def ticket_for(user, proposal, token=None):
    reply = user.request("POST", "/v1/tickets", proposal, token)
    assert reply.status == 200, reply.body
    return reply.json["ticket"]


def execute(user, ticket, proposal, token=None, query=""):
    body = {"ticket": ticket, "proposal": proposal}
    return user.request("POST", "/v1/executions" + query, body, token)


def part_of(ticket, index):
    return json.loads(base64.urlsafe_b64decode(ticket.split(".")[index] + "=="))


def claims_of(ticket):
    return part_of(ticket, 1)


def encode(part):
    return base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=").decode()


def signed_again(ticket, key, **header):
    signed = jws.JWS(json.dumps(claims_of(ticket)))
    signed.add_signature(key, protected=part_of(ticket, 0) | header)
    return signed.serialize(compact=True)


def refusals(user):
    records = user.audit_records()
    return [item["payload"]["reason"] for item in records if item["event"] == "ticket.refused"]


def wait_for_expiry(ticket):
    wait_for(lambda: time.time() > claims_of(ticket)["exp"], "the ticket to expire")


def assert_no_effect_until_used_well(user, ticket, proposal):
    assert times_run(user) == 0
    assert user.json("op", "list") == []
    assert user.request("GET", "/v1/environments").json == []
    assert execute(user, ticket, proposal).json["state"] == "completed"
    assert times_run(user) == 1


def test_a_jose_library_accepts_a_ticket_and_issuing_it_changes_nothing(owner):
    proposal = counting(owner)
    ticket = ticket_for(owner, proposal)
    published = owner.request("GET", "/v1/keys")
    assert not any("d" in key for key in published.json["keys"])
    keys = jwk.JWKSet.from_json(published.body)
    claims = json.loads(jwt.JWT(jwt=ticket, key=keys, algs=["EdDSA"]).claims)
    assert claims["iat"] <= time.time() < claims["exp"]
    assert_no_effect_until_used_well(owner, ticket, proposal)

    operation = owner.operation("job")
    assert (claims["operation_id"], claims["tenant"]) == ("job", operation["identity"]["tenant"])
    assert claims["fingerprint"] == operation["fingerprint"]
    assert claims["nonce"] == operation["ticket_nonce"]
    assert claims["policy_version"] == operation["decision"]["policy_version"]
    assert str(owner.workspace) in claims["target"]


def test_a_path_cannot_add_a_word_to_the_scope(owner):
    folder = owner.make_folder("100% network:open")
    proposal = counting(owner) | {"environment": {"workspace": str(folder), "write": True}}
    ticket = ticket_for(owner, proposal)
    grants = [unquote(word) for word in claims_of(ticket)["scope"].split(" ")]
    assert grants == ["exec", "network:none", f"write:{folder}"]
    assert_no_effect_until_used_well(owner, ticket, proposal)


def test_altering_any_claim_is_refused(owner):
    proposal = counting(owner)
    ticket = ticket_for(owner, proposal)
    header, _, signature = ticket.split(".")
    claims = claims_of(ticket)
    altered = {
        "version": 2,
        "operation_id": "other",
        "aud": "provost:other",
        "sub": "agent:other",
        "tenant": "other",
        "fingerprint": "sha256:" + "0" * 64,
        "target": "workspace:/other",
        "scope": claims["scope"] + " network:open",
        "risk": "high" if claims["risk"] != "high" else "low",
        "policy_version": "other",
        "iat": claims["iat"] - 1,
        "exp": claims["exp"] + 3600,
        "nonce": "0" * 32,
    }
    assert altered.keys() == claims.keys()
    for name, value in altered.items():
        forged = f"{header}.{encode(claims | {name: value})}.{signature}"
        assert execute(owner, forged, proposal).status == 403, name
    assert refusals(owner) == ["bad_signature"] * len(altered)
    assert_no_effect_until_used_well(owner, ticket, proposal)


def test_unsigned_and_wrongly_signed_tickets_are_refused(owner):
    proposal = counting(owner)
    ticket = ticket_for(owner, proposal)
    header, payload, _ = ticket.split(".")
    keys = jwk.JWKSet.from_json(owner.request("GET", "/v1/keys").body)
    public_key_as_secret = jwk.JWK(kty="oct", k=keys.get_key(part_of(ticket, 0)["kid"])["x"])
    stranger = jwk.JWK.generate(kty="OKP", crv="Ed25519")
    forgeries = [
        "",
        "allowed",
        f"{header}.{payload}.",
        f"{encode(part_of(ticket, 0) | {'alg': 'none'})}.{payload}.",
        signed_again(ticket, stranger),
        signed_again(ticket, stranger, jwk=stranger.export_public(as_dict=True)),
        signed_again(ticket, public_key_as_secret, alg="HS256"),
    ]
    for forged in forgeries:
        assert execute(owner, forged, proposal).status == 403, forged
    assert_no_effect_until_used_well(owner, ticket, proposal)


def test_only_the_key_for_tickets_can_sign_one(owner):
    def signed_with(name):
        key = jwk.JWK.from_pem((owner.home / "keys" / name).read_bytes())
        (key_id,) = [item["kid"] for item in published if item["x"] == key["x"]]
        return signed_again(ticket, key, kid=key_id)

    proposal = counting(owner)
    ticket = ticket_for(owner, proposal)
    published = owner.request("GET", "/v1/keys").json["keys"]
    for name in ("receipts.pem", "audit.pem"):
        assert execute(owner, signed_with(name), proposal).status == 403
    assert_no_effect_until_used_well(owner, signed_with("tickets.pem"), proposal)


def test_a_flag_is_no_ticket(owner):
    proposal = counting(owner)
    for extra in ({}, {"allowed": True}, {"ticket": True}, {"ticket": {"allowed": True}}):
        assert owner.request("POST", "/v1/executions", {"proposal": proposal} | extra).status == 400
    assert_no_effect_until_used_well(owner, ticket_for(owner, proposal), proposal)


def test_altering_the_proposal_under_a_good_ticket_is_refused(owner):
    proposal = counting(owner) | {"checks": [{"type": "file", "path": "count"}]}
    ticket = ticket_for(owner, proposal)
    environment = proposal["environment"]
    elsewhere = str(owner.make_folder("elsewhere"))
    for change in (
        {"action": shell_action(COUNT + "; true")},
        {"action": proposal["action"] | {"stdin": "more"}},
        {"environment": environment | {"env": {"EXTRA": "1"}}},
        {"environment": environment | {"workspace": elsewhere}},
        {"environment": environment | {"mounts": [{"source": elsewhere}]}},
        {"environment": environment | {"memory_mb": 4096}},
        {"checks": []},
        {"checks": [{"type": "exit_code"}]},
        {"timeout_ms": 7_200_000},
        {"operation_id": "other"},
    ):
        assert execute(owner, ticket, proposal | change).status == 403, change
    assert_no_effect_until_used_well(owner, ticket, proposal)


def test_a_path_that_has_come_to_mean_another_folder_is_refused(owner):
    link = owner.user_home / "link"
    link.symlink_to(owner.workspace)
    proposal = counting(owner) | {"environment": {"workspace": str(link), "write": True}}
    ticket = ticket_for(owner, proposal)
    link.unlink()
    link.symlink_to(owner.make_folder("elsewhere"))
    assert execute(owner, ticket, proposal).status == 403
    link.unlink()
    link.symlink_to(owner.workspace)
    assert_no_effect_until_used_well(owner, ticket, proposal)


def test_the_owners_ticket_is_of_no_use_to_a_token(owner):
    proposal = counting(owner)
    ticket = ticket_for(owner, proposal)
    assert execute(owner, ticket, proposal, owner.token("owner", role="admin")).status == 403
    assert_no_effect_until_used_well(owner, ticket, proposal)


def test_a_ticket_is_bound_to_its_subject_and_tenant(owner):
    holder = owner.token("coder", tenant="web")
    proposal = {"operation_id": "job", "action": shell_action("true")}
    ticket = ticket_for(owner, proposal, holder)
    for other in (owner.token("tester", tenant="web"), owner.token("coder", tenant="shop"), None):
        assert execute(owner, ticket, proposal, other).status == 403
        assert owner.request("GET", "/v1/operations", token=other).json == []
    assert execute(owner, ticket, proposal, holder).json["state"] == "completed"


def test_a_ticket_of_another_home_is_refused(owner):
    proposal = counting(owner)
    other = Provost(owner.programs, owner.make_folder("other"), owner.uid)
    other.start_daemon()
    try:
        foreign = ticket_for(other, proposal)
    finally:
        other.output("daemon", "stop")
    ticket = ticket_for(owner, proposal)
    assert claims_of(foreign)["aud"] != claims_of(ticket)["aud"]
    assert execute(owner, foreign, proposal).status == 403
    assert_no_effect_until_used_well(owner, ticket, proposal)


def test_each_fault_is_audited_with_a_reason_of_its_own(provost):
    provost.configure("ticket_ttl: 1s\n")
    provost.start_daemon()
    proposal = counting(provost)
    expired = ticket_for(provost, proposal)
    provost.output("daemon", "stop")
    provost.configure("")
    provost.start_daemon()
    ticket, revoked = ticket_for(provost, proposal), ticket_for(provost, proposal)
    provost.output("ticket", "revoke", revoked)
    wait_for_expiry(expired)

    elsewhere = {"workspace": str(provost.make_folder("elsewhere")), "write": True}
    execute(provost, signed_again(ticket, jwk.JWK.generate(kty="OKP", crv="Ed25519")), proposal)
    execute(provost, expired, proposal)
    execute(provost, ticket, proposal | {"environment": elsewhere})
    execute(provost, revoked, proposal)
    assert refusals(provost) == ["bad_signature", "expired", "wrong_target", "revoked"]
    assert_no_effect_until_used_well(provost, ticket, proposal)


def test_the_fingerprint_depends_on_meaning_and_not_on_spelling(owner):
    def reversed_keys(value):
        if not isinstance(value, dict):
            return value
        return {key: reversed_keys(value[key]) for key in reversed(value)}

    def fingerprint(body):
        return claims_of(ticket_for(owner, body))["fingerprint"]

    proposal = counting(owner)
    proposal["environment"]["env"] = {"A": "é", "B": "2"}
    respelt = json.dumps(reversed_keys(proposal), indent=4, ensure_ascii=False).encode()
    assert fingerprint(respelt) == fingerprint(proposal)
    assert fingerprint(proposal | {"action": shell_action(COUNT + " ")}) != fingerprint(proposal)
    assert_no_effect_until_used_well(owner, ticket_for(owner, proposal), reversed_keys(proposal))


def test_a_replayed_ticket_runs_once_also_after_a_crash(owner):
    proposal = counting(owner)
    ticket = ticket_for(owner, proposal)
    proposals = [proposal, counting(owner, "other")] * 10

    def replay_at_once():
        with ThreadPoolExecutor(len(proposals)) as pool:
            replies = list(pool.map(lambda sent: execute(owner, ticket, sent), proposals))
        assert [reply.status for reply in replies] == [200, 403] * 10
        assert times_run(owner) == 1
        return {reply.json["environment_id"] for reply in replies[::2]}

    (environment_id,) = replay_at_once()
    owner.kill_daemon()
    owner.start_daemon()
    assert replay_at_once() == {environment_id}


def test_a_revocation_outlasts_a_crash(owner):
    proposal = counting(owner)
    revoked, ticket = ticket_for(owner, proposal), ticket_for(owner, proposal)
    owner.output("ticket", "revoke", claims_of(revoked)["nonce"])
    owner.kill_daemon()
    owner.start_daemon()
    assert execute(owner, revoked, proposal).status == 403
    assert_no_effect_until_used_well(owner, ticket, proposal)


def test_a_ticket_does_not_outlast_a_rule_that_denies_it(owner):
    proposal = counting(owner)
    ticket = ticket_for(owner, proposal)
    owner.configure("policy: [{id: freeze, match: {write: true}, effect: deny}]")
    assert execute(owner, ticket, proposal).json["state"] == "denied"
    assert times_run(owner) == 0


@pytest.mark.parametrize("event", ["nothing", "expired", "revoked"])
def test_the_ticket_is_checked_again_after_provisioning(provost, event):
    held = provost.user_home / "held"
    provost.configure("ticket_ttl: 2s\n" if event == "expired" else "")
    provost.start_daemon(faults=f"check_ticket=hold:{held}")
    proposal = counting(provost)
    ticket = ticket_for(provost, proposal)
    assert execute(provost, ticket, proposal, query="?detach=true").status == 202
    wait_for(held.exists, "provisioning to end")
    if event == "expired":
        wait_for_expiry(ticket)
    if event == "revoked":
        provost.output("ticket", "revoke", ticket)
    held.unlink()

    observation = provost.json("op", "wait", "job")
    if event == "nothing":
        assert (observation["state"], times_run(provost)) == ("completed", 1)
    else:
        assert (observation["result"], times_run(provost)) == (None, 0)
        assert event in observation["reason"]
        assert refusals(provost) == [event]


def test_revocation_stops_running_work(provost, marker):
    with provost.start_script(f"echo up; sleep {marker}", "--operation-id", "job") as process:
        provost.output("ticket", "revoke", provost.operation("job")["ticket_nonce"])
        assert process.wait(PATIENCE) != 0
    assert provost.operation("job")["state"] == "cancelled"
    assert processes_with(marker) == []


def test_a_resend_gets_the_first_outcome_after_the_ticket_has_expired(provost):
    provost.configure("ticket_ttl: 2s\n")
    provost.start_daemon()
    proposal = counting(provost)
    ticket = ticket_for(provost, proposal)
    first = execute(provost, ticket, proposal).json
    wait_for_expiry(ticket)
    assert execute(provost, ticket, proposal).json == first
    assert (first["state"], times_run(provost)) == ("completed", 1)


def test_expiry_does_not_stop_running_work(provost):
    provost.configure("ticket_ttl: 2s\n")
    script = "echo up; until test -e go; do sleep 0.01; done"
    with provost.start_script(script, "--write", "--operation-id", "job") as process:
        wait_for_expiry(provost.operation("job")["ticket"])
        provost.write("go", "")
        assert process.wait(PATIENCE) == 0


def test_the_owner_revokes_another_tenants_ticket_and_nobody_else_can(provost):
    token, stranger = provost.token("ci", tenant="web"), provost.token("ci", "admin", "shop")
    proposal = {"action": {"type": "exec", "argv": ["true"]}}
    ticket = provost.request("POST", "/v1/tickets", proposal, token).json["ticket"]
    assert provost.request("POST", "/v1/tickets/revoke", {"ticket": ticket}, stranger).status == 404
    provost.output("ticket", "revoke", ticket)
    body = {"ticket": ticket, "proposal": proposal}
    assert "revoked" in provost.request("POST", "/v1/executions", body, token).json["detail"]


def test_a_forged_ticket_cannot_fill_the_audit_log(owner):
    claims = json.dumps({"operation_id": "x" * 1_000_000}).encode()
    forged = "e30." + base64.urlsafe_b64encode(claims).decode().rstrip("=") + ".AA"
    assert execute(owner, forged, {"action": {"type": "exec", "argv": ["true"]}}).status == 403
    assert len(owner.output("audit", "export")) < 10_000
