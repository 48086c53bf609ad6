#include "execution/gateway/broker/broker.h"

#include <gmock/gmock.h>

#include "base/encoding.h"
#include "control/secrets/redaction/redactor.h"
#include "support/error_from.h"
#include "support/scratch_control.h"

namespace provost {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

constexpr const char* token_url = "https://login.test/token";

class BrokerTest : public testing::Test {
 protected:
  ScratchControl control_;
  ScratchFolder folder_;
  std::optional<VaultSettings> vault_{
      {"https://vault.test", folder_.write("token", "hvs.1\n"), "ns"}};
  Fetched reply_;
  std::vector<FetchRequest> requests_;

  void set(const std::string& value, SecretBinding binding = {}, const std::string& name = "A",
           std::optional<Duration> ttl = {}) const {
    binding.hosts.emplace_back("api.test");
    control_->secrets.set(Identity::owner(), {"shop", name, value, std::move(binding), ttl});
  }

  std::unique_ptr<Credential> issue(const std::string& tenant = "shop") {
    return Broker::issue(control_->secrets, {{tenant, "ci"}}, "A", vault_,
                         [this](const FetchRequest& request) {
                           requests_.push_back(request);
                           return reply_;
                         });
  }

  std::string failure(ErrorKind kind = ErrorKind::invalid) {
    return error_from([&] { issue(); }, kind);
  }

  std::string sent_field(const std::string& name) const {
    return http::Head{.fields = requests_.back().fields}.field(name).value_or("");
  }

  std::string masked(const std::string& text) const {
    return redact(control_->secrets.patterns("shop"), text);
  }

  static std::string value_of(Credential& credential) {
    return std::string(credential.value().value_or(Secret("(none)")).reveal());
  }
};

TEST_F(BrokerTest, ACredentialEndsWithItsSecret) {
  set("first-value");
  const auto first = issue();
  EXPECT_EQ(value_of(*first), "first-value");
  EXPECT_THAT(first->placeholder(), testing::MatchesRegex("provost_[0-9a-f]{40}"));
  EXPECT_NE(first->placeholder(), issue()->placeholder());
  EXPECT_THAT(error_from([&] { issue("bank"); }), HasSubstr("no secret `A`"));

  set("first-value");
  const auto second = issue();
  set("other-value", {}, "B");
  EXPECT_EQ(value_of(*first), "(none)");
  EXPECT_EQ(value_of(*second), "first-value");
  control_->secrets.remove(Identity::owner(), "shop", "A");
  EXPECT_EQ(value_of(*second), "(none)");
  EXPECT_THAT(requests_, IsEmpty());
}

TEST_F(BrokerTest, AnExpiredSecretIsRefusedButStillMasked) {
  set("brief-value", {}, "A", Duration(1));
  const Time expiry = control_->secrets.find("shop", "A").value().expires_at.value();
  std::this_thread::sleep_until(expiry);
  EXPECT_THAT(failure(), HasSubstr("has expired"));
  EXPECT_EQ(masked("brief-value"), "[secret:A]");
}

TEST_F(BrokerTest, ReadsBothVersionsOfVaultsEngine) {
  set("", {.vault = "secret/data/my app#data"});
  reply_ = {200, R"({"data": {"data": {"data": "from-two"}, "metadata": {"version": 3}}})"};
  EXPECT_EQ(value_of(*issue()), "from-two");
  EXPECT_EQ(requests_.back().url, "https://vault.test/v1/secret/data/my%20app");
  EXPECT_TRUE(requests_.back().is_operators);
  EXPECT_EQ(sent_field("X-Vault-Token"), "hvs.1");
  EXPECT_EQ(sent_field("X-Vault-Namespace"), "ns");

  folder_.write("token", "hvs.2");
  reply_ = {200, R"({"data": {"data": "from-one"}})"};
  EXPECT_EQ(value_of(*issue()), "from-one");
  EXPECT_EQ(sent_field("X-Vault-Token"), "hvs.2");
  EXPECT_EQ(masked("from-one from-two"), "[secret:A] [secret:A]");
}

TEST_F(BrokerTest, VaultsFailuresNameTheCauseAndNothingOfTheReply) {
  set("", {.vault = "kv/app#token"});
  const std::vector<std::pair<Fetched, std::string>> failures{
      {{403, R"({"errors": ["hidden"]})"}, "403 for `kv/app`"},
      {{404, "hidden"}, "no such secret"},
      {{200, R"({"hidden": 1, "hidden": 2})"}, "no key-value data"},
      {{200, R"({"data": {"hidden": "hidden"}})"}, "`token` of `kv/app` is not in Vault"},
      {{200, R"({"data": {"token": ["hidden"]}})"}, "must be text"},
      {{200, R"({"data": {"token": "abc"}})"}, "must be text of 4 bytes"},
  };
  for (const auto& [reply, cause] : failures) {
    reply_ = reply;
    EXPECT_THAT(failure(), AllOf(HasSubstr(cause), Not(HasSubstr("hidden"))));
  }
  reply_ = {503, ""};
  EXPECT_THAT(failure(ErrorKind::unavailable), HasSubstr("sealed"));
  folder_.write("token", "hidden\nX-More: 1");
  EXPECT_THAT(failure(), AllOf(HasSubstr("on one line"), Not(HasSubstr("hidden"))));
  vault_.reset();
  EXPECT_THAT(failure(), HasSubstr("config.yaml has no `vault`"));
}

TEST_F(BrokerTest, MintsByClientCredentialsAndKeepsTheTokenWhileItLasts) {
  set("p@ss w:rd", {.oauth = {{.token_url = token_url, .client_id = "c:i", .scope = "a b"}}});
  reply_ = {200, R"({"access_token": "minted-1", "token_type": "Bearer", "expires_in": 3600})"};
  const auto credential = issue();
  EXPECT_EQ(value_of(*credential), "minted-1");
  ASSERT_THAT(requests_, SizeIs(1));
  EXPECT_EQ(requests_[0].method, "POST");
  EXPECT_EQ(requests_[0].url, token_url);
  EXPECT_FALSE(requests_[0].is_operators);
  EXPECT_EQ(requests_[0].body, "grant_type=client_credentials&scope=a+b");
  EXPECT_EQ(sent_field("Authorization"), "Basic " + to_base64("c%3Ai:p%40ss+w%3Ard"));
  EXPECT_EQ(masked("minted-1"), "[secret:A]");
}

TEST_F(BrokerTest, MintsAgainWhenTheTokenRunsOut) {
  set("client-secret", {.oauth = {{.token_url = token_url, .client_id = "ci"}}});
  reply_ = {200, R"({"access_token": "minted-1", "expires_in": "0"})"};
  const auto credential = issue();
  reply_ = {502, "<html>"};
  EXPECT_THAT(error_from([&] { credential->value(); }, ErrorKind::unavailable), HasSubstr("502"));
  reply_ = {200, R"({"access_token": "minted-2"})"};
  EXPECT_EQ(value_of(*credential), "minted-2");
  EXPECT_EQ(value_of(*credential), "minted-2");
  EXPECT_THAT(requests_, SizeIs(3));
  EXPECT_EQ(masked("minted-1 minted-2"), "[secret:A] [secret:A]");
}

TEST_F(BrokerTest, ATokenEndpointsFailureNamesStatusAndCodeButNoSecret) {
  set("hidden", {.oauth = {{.token_url = token_url, .client_id = "ci"}}});
  const std::vector<std::pair<Fetched, std::string>> failures{
      {{401, R"({"error": "invalid_client", "error_description": "hidden"})"},
       "401 (invalid_client)"},
      {{400, R"({"error": "bad_hidden"})"}, "400 (bad_[secret:A])"},
      {{400, R"({"error": "Basic Y2k6aGlkZGVu"})"}, "answered 400"},
      {{302, ""}, "no redirect is followed"},
      {{200, "access_token=minted"}, "without a usable `access_token`"},
      {{200, R"({"access_token": "minted\r\nX-More: 1"})"}, "without a usable `access_token`"},
      {{200, R"({"access_token": "minted", "expires_in": -1})"}, "no number of seconds"},
  };
  for (const auto& [reply, ending] : failures) {
    reply_ = reply;
    EXPECT_THAT(failure(), AllOf(EndsWith(ending), Not(HasSubstr("hidden"))));
  }
}

TEST_F(BrokerTest, ExchangesItsOwnValue) {
  set("own/token", {.oauth = {{OAuthGrant::token_exchange, token_url, "ci", "", "api"}}});
  reply_ = {200, R"({"access_token": "minted-1"})"};
  EXPECT_EQ(value_of(*issue()), "minted-1");
  EXPECT_EQ(requests_.back().body,
            "grant_type=urn%3Aietf%3Aparams%3Aoauth%3Agrant-type%3Atoken-exchange"
            "&subject_token=own%2Ftoken"
            "&subject_token_type=urn%3Aietf%3Aparams%3Aoauth%3Atoken-type%3Aaccess_token"
            "&audience=api&client_id=ci");
  EXPECT_EQ(sent_field("Authorization"), "");
}

TEST_F(BrokerTest, AnotherSecretIsExchangedOnlyWhereItMayBeSent) {
  OAuthSource source{OAuthGrant::token_exchange, token_url, "ci", "", "", "SUBJECT", "urn:x"};
  set("client-secret", {.oauth = source});
  reply_ = {200, R"({"access_token": "minted-1"})"};
  EXPECT_THAT(failure(), HasSubstr("no secret `SUBJECT`"));
  for (const char* host : {"other.test", "login.test:8443", "login.test/other", "GET login.test"}) {
    set("subject-token", {.hosts = {host}}, "SUBJECT");
    EXPECT_THAT(failure(), HasSubstr("--host login.test:443"));
  }
  EXPECT_THAT(requests_, IsEmpty());

  set("subject-token", {.hosts = {"login.test/token"}}, "SUBJECT");
  EXPECT_EQ(value_of(*issue()), "minted-1");
  EXPECT_THAT(requests_.back().body,
              EndsWith("&subject_token=subject-token&subject_token_type=urn%3Ax"));
  EXPECT_EQ(sent_field("Authorization"), "Basic " + to_base64("ci:client-secret"));

  source.token_url = "http://login.test/token";
  set("client-secret", {.plain_http = true, .oauth = source});
  EXPECT_THAT(failure(), HasSubstr("--plain-http"));
}

}  // namespace
}  // namespace provost
