#include <gmock/gmock.h>

#include "base/encoding.h"
#include "base/json.h"
#include "base/text.h"
#include "control/policy/ticket_format.h"
#include "support/scratch_control.h"

namespace provost {
namespace {

static_assert(!std::is_constructible_v<CheckedTicket, TicketClaims>);

class Ticket : public testing::Test {
 protected:
  ScratchControl control_;
  Identity caller_{"shop", "ci", Role::agent};
  Proposal proposal_{.operation_id = "op-1", .action = ExecAction{{"true"}}};
  Resolution resolution_{
      .fingerprint = sha256("it"), .target = "workspace:empty", .scope = {"exec"}};
  Time at_{std::chrono::seconds(1'800'000'000)};
  IssuedTicket ticket_ = issue().value_or(IssuedTicket());

  std::optional<IssuedTicket> issue() const {
    return control_->policy.authorize(caller_, proposal_, resolution_, at_).ticket;
  }

  std::string_view outcome(const std::string& text) const {
    const TicketCheck check =
        control_->ticket_checker.check(text, caller_, proposal_.operation_id, resolution_, at_);
    const auto* refusal = std::get_if<TicketRefusal>(&check);
    return refusal == nullptr ? "accepted" : name_of(refusal->fault);
  }

  // The outcome while `field` has another value.
  template <class Value>
  std::string_view outcome_with(Value& field, const std::type_identity_t<Value>& value) {
    const Value usual = std::exchange(field, value);
    const std::string_view result = outcome(ticket_.text);
    field = usual;
    return result;
  }

  json::object part(std::size_t index) const {
    return parse_json(from_base64url(split(ticket_.text, '.').at(index)).value_or(""), "the ticket")
        .as_object();
  }

  std::string with_part(std::size_t index, const json::object& replacement) const {
    std::vector<std::string> parts = split(ticket_.text, '.');
    parts.at(index) = to_base64url(json::serialize(replacement));
    return join(parts, ".");
  }
};

TEST_F(Ticket, IsAJwsUnderAPublishedKeyAndOutlivesARestart) {
  EXPECT_EQ(part(0).at("alg"), "EdDSA");
  EXPECT_EQ(part(0).at("typ"), "provost-ticket+jwt");
  EXPECT_NE(find_key(control_->public_keys, part(0).at("kid").as_string()), nullptr);
  EXPECT_EQ(part(1).at("exp"), 1'800'000'300);
  EXPECT_NE(issue().value_or(ticket_).claims.nonce, ticket_.claims.nonce);
  control_.restart();
  EXPECT_EQ(outcome(ticket_.text), "accepted");
}

TEST_F(Ticket, IsIssuedOnlyForWhatIsAllowed) {
  for (const Effect effect : {Effect::allow, Effect::ask, Effect::deny}) {
    control_->policy.replace_rules({{Rule{.id = "all", .effect = effect}}});
    EXPECT_EQ(issue().has_value(), effect == Effect::allow);
  }
}

TEST_F(Ticket, AlteringAnyClaimBreaksIt) {
  ASSERT_EQ(outcome(with_part(1, part(1))), "accepted");
  ASSERT_EQ(part(1).size(), 13);
  for (const auto& claim : part(1)) {
    json::object altered = part(1);
    altered[claim.key()] = claim.value().is_number() ? json::value(2) : json::value("high");
    EXPECT_EQ(outcome(with_part(1, altered)), "bad_signature") << claim.key();
  }
}

TEST_F(Ticket, OnlyTheTicketKeyCanSignOne) {
  EXPECT_EQ(outcome(sign_ticket(ticket_.claims, control_->receipt_key)), "bad_signature");
  json::object header = part(0);
  header["alg"] = "none";
  const std::string unsigned_ticket = with_part(0, header);
  EXPECT_EQ(outcome(unsigned_ticket.substr(0, unsigned_ticket.rfind('.') + 1)), "bad_signature");
  for (const std::string& text :
       {std::string(), std::string(".."), std::string("a.b.c"), ticket_.text + ".x"}) {
    EXPECT_EQ(outcome(text), "malformed") << text;
  }
}

TEST_F(Ticket, EachMismatchHasItsOwnReason) {
  using std::chrono::seconds;
  EXPECT_EQ(outcome_with(caller_.tenant, "bank"), "wrong_tenant");
  EXPECT_EQ(outcome_with(caller_.user, "other"), "wrong_subject");
  EXPECT_EQ(outcome_with(caller_.role, Role::admin), "wrong_subject");
  EXPECT_EQ(outcome_with(proposal_.operation_id, "op-2"), "wrong_operation");
  EXPECT_EQ(outcome_with(resolution_.target, "workspace:/decoy"), "wrong_target");
  EXPECT_EQ(outcome_with(resolution_.scope, {"exec", "write"}), "wrong_scope");
  EXPECT_EQ(outcome_with(resolution_.fingerprint, sha256("other")), "wrong_fingerprint");
  EXPECT_EQ(outcome_with(at_, at_ - seconds(6)), "not_yet_valid");
  EXPECT_EQ(outcome_with(at_, at_ - seconds(5)), "accepted");
  EXPECT_EQ(outcome_with(at_, at_ + seconds(299)), "accepted");
  EXPECT_EQ(outcome_with(at_, at_ + seconds(300)), "expired");

  const TicketChecker elsewhere(control_->public_keys, "elsewhere", control_->revocations);
  EXPECT_EQ(
      std::get<TicketRefusal>(elsewhere.check(ticket_.text, caller_, "op-1", resolution_, at_))
          .fault,
      TicketFault::wrong_audience);
}

TEST_F(Ticket, ItsOwnTenantCanRevokeItForGood) {
  const auto revoke_as = [&](const Identity& revoker) {
    control_.write([&](Transaction& transaction) {
      control_->revocations.revoke(transaction, revoker, ticket_.claims.nonce);
    });
  };
  revoke_as({"bank", "root", Role::admin});
  EXPECT_EQ(outcome(ticket_.text), "accepted");
  revoke_as(caller_);
  revoke_as(caller_);
  control_.restart();
  EXPECT_EQ(outcome(ticket_.text), "revoked");
  EXPECT_EQ(control_->anchors.verify("shop").records, 1);
}

}  // namespace
}  // namespace provost
