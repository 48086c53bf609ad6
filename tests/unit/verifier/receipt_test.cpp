#include "verifier/receipt.h"

#include <gmock/gmock.h>

#include "base/encoding.h"
#include "base/hash.h"
#include "base/json.h"
#include "verifier/receipt_format/envelope.h"

namespace provost {
namespace {

using testing::HasSubstr;
using testing::Not;

Operation finished_operation() {
  return {
      .operation_id = "op_1",
      .state = OperationState::completed,
      .proposal = {.action = ExecAction{{"fix", "caf\xE9"}}},
      .request_hash = sha256("request"),
      .decision = {.effect = Effect::allow, .rule_id = "default-allow", .policy_version = "v7"},
      .environment_id = "env_1",
      .workspace = Workspace{.base = BaseKind::live},
      .boundary = Boundary{.limits = {{"memory", "1 GiB", "none"}}},
      .result =
          ExecutionResult{.ending = {.exit_code = 0}, .standard_output = {"printed text", 12}},
      .artifacts = {{.kind = ArtifactKind::patch,
                     .path = "patch.diff",
                     .content_hash = sha256("p")},
                    {.path = "patch.diff", .content_hash = sha256("impostor")}},
      .checks = {{.detail = "the hidden answer", .declared_by = "policy:tests", .restricted = true},
                 {.detail = "an open detail"}},
      .verdict = Verdict::failed,
  };
}

class Receipt : public testing::Test {
 protected:
  std::string problem_with(const json::value& changed) const {
    const ReceiptReading reading = verify_receipt(json::serialize(changed), {key_.public_key()});
    EXPECT_EQ(reading.statement.has_value(), reading.problem.empty());
    return reading.problem;
  }

  static std::string decoded(const json::value& value) {
    return from_base64(value.as_string()).value_or("");
  }

  SigningKey key_{std::string(32, 'a')};
  SigningKey other_key_{std::string(32, 'b')};
  std::string text_ = sign_receipt(finished_operation(), {41, "sha256:ab"}, key_);
  json::value envelope_ = parse_json(text_, "the receipt");
  json::object& signature_ = envelope_.at("signatures").at(0).as_object();
  std::string payload_ = decoded(envelope_.at("payload"));
};

TEST_F(Receipt, FollowsDsseAndInToto) {
  EXPECT_EQ(pre_authentication_encoding("http://example.com/HelloWorld", "hello world"),
            "DSSEv1 29 http://example.com/HelloWorld 11 hello world");
  EXPECT_EQ(envelope_.at("payloadType"), "application/vnd.in-toto+json");
  EXPECT_EQ(signature_.at("keyid").as_string(), key_.public_key().id());
  EXPECT_TRUE(key_.public_key().verifies(
      "DSSEv1 28 application/vnd.in-toto+json " + std::to_string(payload_.size()) + " " + payload_,
      decoded(signature_.at("sig"))));
  const json::value statement = parse_json(payload_, "the statement");
  EXPECT_EQ(statement.at("_type"), "https://in-toto.io/Statement/v1");
  EXPECT_EQ(statement.at("predicateType"), "urn:provost:receipt:v1");
  EXPECT_EQ(statement.at_pointer("/subject/0/name"), "request");
  EXPECT_EQ(statement.at_pointer("/subject/1/name"), "patch.diff");
  EXPECT_EQ(statement.at_pointer("/subject/1/digest/sha256").as_string(), sha256("p").substr(7));
  EXPECT_EQ(statement.at_pointer("/subject/2/name"), "workspace/patch.diff");
  EXPECT_EQ(statement.at_pointer("/predicate/environment/base"), "live");
  EXPECT_EQ(statement.at_pointer("/predicate/environment/boundary/limits/0/enforced_by"), "none");
}

TEST_F(Receipt, GivesBackTheFactsButNoOutputOrRestrictedDetail) {
  const ReceiptReading reading =
      verify_receipt(text_, {other_key_.public_key(), key_.public_key()});
  ASSERT_TRUE(reading.statement) << reading.problem;
  const ReceiptPredicate& facts = reading.statement->predicate;
  EXPECT_EQ(reading.key_id, key_.public_key().id());
  EXPECT_THAT(facts.command, testing::ElementsAre("fix", "caf\xE9"));
  EXPECT_EQ(facts.verdict, Verdict::failed);
  EXPECT_EQ(facts.decision.policy_version, "v7");
  EXPECT_EQ(facts.checks.at(0).declared_by, "policy:tests");
  EXPECT_EQ(facts.audit_head.sequence, 41U);
  EXPECT_THAT(payload_, HasSubstr("an open detail"));
  EXPECT_THAT(payload_, Not(HasSubstr("the hidden answer")));
  EXPECT_THAT(payload_, Not(HasSubstr("printed text")));
}

TEST_F(Receipt, IsMadeForADenialToo) {
  const Operation denied{.operation_id = "op_2", .request_hash = sha256("request")};
  const ReceiptReading reading =
      verify_receipt(sign_receipt(denied, {}, key_), {key_.public_key()});
  ASSERT_TRUE(reading.statement) << reading.problem;
  EXPECT_EQ(reading.statement->predicate.state, OperationState::denied);
  EXPECT_EQ(reading.statement->subjects.size(), 1U);
}

TEST_F(Receipt, IsRefusedWhenAlteredOrUnderAnotherKey) {
  EXPECT_EQ(problem_with(envelope_), "");
  EXPECT_THAT(verify_receipt(text_, {other_key_.public_key()}).problem, HasSubstr("trusted keys"));
  EXPECT_THAT(verify_receipt(text_.substr(0, 100), {}).problem, HasSubstr("not valid JSON"));
  const auto problem_after = [&](const char* field, const json::value& value) {
    json::value changed = envelope_;
    changed.as_object()[field] = value;
    return problem_with(changed);
  };
  payload_.replace(payload_.find("\"failed\""), 8, "\"verified\"");
  EXPECT_THAT(problem_after("payload", json::string(to_base64(payload_))), HasSubstr("altered"));
  EXPECT_THAT(problem_after("payload", "!"), HasSubstr("base64"));
  EXPECT_THAT(problem_after("payload", nullptr), HasSubstr("`payload` is missing"));
  EXPECT_THAT(problem_after("payloadType", "text/plain"), HasSubstr("not text/plain"));
  EXPECT_THAT(problem_after("signatures", json::array()), HasSubstr("not signed"));
}

TEST_F(Receipt, MayHaveUrlSafeBase64AndNoKeyId) {
  signature_["sig"] = to_base64url(decoded(signature_.at("sig")));
  signature_.erase("keyid");
  envelope_.as_object()["payload"] = to_base64url(payload_);
  EXPECT_EQ(problem_with(envelope_), "");
}

TEST_F(Receipt, IsNotAnyOtherSignedStatement) {
  const std::string later = seal_receipt({.predicate_type = "urn:provost:receipt:v2"}, key_);
  EXPECT_THAT(verify_receipt(later, {key_.public_key()}).problem, HasSubstr("receipt:v2"));
}

}  // namespace
}  // namespace provost
