#include "control/secrets/secret_store.h"

#include <gmock/gmock.h>

#include "control/secrets/redaction/redactor.h"
#include "support/error_from.h"
#include "support/scratch_control.h"

namespace provost {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr const char* canary = "made-up-0f3a9c51";

SecretRequest request_for(const std::string& name, const std::string& value = canary) {
  return {.tenant = "shop", .name = name, .value = value, .binding = {.hosts = {"git.test"}}};
}

TEST(SecretRequest, SaysWhatIsWrongAndNeverQuotesTheValue) {
  const std::string value = canary;
  const auto bound = [](SecretBinding binding) {
    SecretRequest request = request_for("A");
    binding.hosts = request.binding.hosts;
    request.binding = std::move(binding);
    return request;
  };
  const auto at = [](std::vector<std::string> hosts) {
    return SecretRequest{.name = "A", .value = canary, .binding = {.hosts = std::move(hosts)}};
  };
  const auto in_vault = [&](const char* place) {
    SecretRequest request = bound({.vault = place});
    request.value.clear();
    return request;
  };
  const auto minted = [&](const char* url, OAuthSource source = {.client_id = "ci"}) {
    source.token_url = url;
    return bound({.oauth = source});
  };
  const char* url = "https://login.test/token";
  const OAuthGrant exchange = OAuthGrant::token_exchange;

  for (const SecretRequest& request :
       {request_for("A", "four"), request_for("A", std::string(longest_secret, 'x')),
        at({"*.git.test:8443/acme/**", "10.0.0.1"}), in_vault("secret/data/ci#token"), minted(url),
        bound({.headers = {"X-Api-Key"}, .query_keys = {"api_key"}}), minted(url, {exchange})}) {
    EXPECT_NO_THROW(request.validate());
  }
  const std::vector<std::pair<SecretRequest, std::string>> refused{
      {request_for("A", ""), "empty"},
      {request_for("A", "abc"), "at least 4 bytes"},
      {request_for("A", std::string(longest_secret + 1, 'x')), "over the limit"},
      {request_for("A", value + '\0'), "NUL"},
      {request_for("PATH"), "needs that variable"},
      {request_for("A=" + value), "cannot hold `=`"},
      {request_for(value), "would show the value"},
      {at({}), "at least one host"},
      {at({"https://git.test"}), "leave out the scheme"},
      {at({value + "@git.test"}), "would show the value"},
      {bound({.headers = {"X-Key: " + value}}), "`X-Key` must be a header's name"},
      {bound({.headers = {"HOST"}}), "routes or frames"},
      {bound({.headers = {"Transfer-Encoding"}}), "routes or frames"},
      {bound({.query_keys = {"key=" + value}}), "`key` must be a key alone"},
      {bound({.vault = "secret/data/ci#token"}), "cannot have a value too"},
      {in_vault("secret/data/ci"), "PATH#FIELD"},
      {in_vault("secret/../sys#token"), "PATH#FIELD"},
      {minted("http://login.test/token"), "must be https"},
      {minted("login.test/token"), "expected a URL"},
      {minted("https://ci:made-up-0f3a9c51@login.test/"), "no user name"},
      {minted("https://login.test:0/"), "expected a URL"},
      {minted(url, {}), "client id"},
      {minted(url, {.client_id = "ci", .subject_secret = "B"}), "only for the grant"},
      {minted(url, {.grant = exchange, .client_id = "ci", .subject_secret = "A"}), "own subject"},
  };
  for (const auto& example : refused) {
    EXPECT_THAT(error_from([&] { example.first.validate(); }),
                AllOf(HasSubstr(example.second), Not(HasSubstr(value))));
  }
}

class SecretStoreTest : public testing::Test {
 protected:
  ScratchControl control_;
  std::string key_file_ = control_.home().keys_folder() + "/sealing.key";

  SecretStore& store() const { return control_->secrets; }

  SecretRecord set(const std::string& name, const std::string& value = canary) const {
    return store().set(Identity::owner(), request_for(name, value));
  }

  std::string masked(const std::string& text, const std::string& tenant = "shop") const {
    return redact(store().patterns(tenant), text);
  }

  void restart_after(const std::string& sql) {
    control_.write([&](Transaction& transaction) { transaction.execute_script(sql); });
    control_.restart();
  }

  std::string damage_of(const std::string& name) const {
    return error_from([&] { store().find("shop", name); }, ErrorKind::conflict);
  }
};

TEST_F(SecretStoreTest, AValueOutlivesARestartAndIsStoredOnlySealed) {
  EXPECT_EQ(store().patterns("shop"), nullptr);
  EXPECT_FALSE(status_of(key_file_));
  const SecretRecord record = set("A");
  EXPECT_EQ(status_of(key_file_).value().st_mode & 0777, 0600);
  const std::string stored = read_file(control_.home().database()) +
                             read_file(control_.home().database() + "-wal") +
                             control_.audit_export("shop");
  EXPECT_NE(stored.find(record.secret_id), std::string::npos);
  EXPECT_EQ(stored.find(canary), std::string::npos);

  control_.restart();
  EXPECT_EQ(store().find("shop", "A").value().secret_id, record.secret_id);
  EXPECT_EQ(store().open("shop", "A")->value.reveal(), canary);
  EXPECT_EQ(masked(canary), "[secret:A]");
  EXPECT_FALSE(store().find("bank", "A"));
  EXPECT_EQ(masked(canary, "bank"), canary);
}

TEST_F(SecretStoreTest, FormerValuesStayMaskedUntilARestart) {
  const SecretRecord first = set("A", "the-first-value");
  EXPECT_NE(set("A", "the-second-value").secret_id, first.secret_id);
  store().remove(Identity::owner(), "shop", "A");
  EXPECT_FALSE(store().find("shop", "A"));
  EXPECT_EQ(masked("the-first-value the-second-value"), "[secret:A] [secret:A]");
  EXPECT_THAT(
      error_from([&] { store().remove(Identity::owner(), "shop", "A"); }, ErrorKind::not_found),
      HasSubstr("no secret `A`"));
  control_.restart();
  EXPECT_EQ(store().patterns("shop"), nullptr);
}

TEST_F(SecretStoreTest, RememberedValuesAreBoundedButThoseInUseStay) {
  const auto held = store().remember("shop", "A", Secret("held-value"));
  store().remember("shop", "A", Secret("dropped-value"));
  EXPECT_EQ(masked("held-value dropped-value"), "[secret:A] [secret:A]");
  store().remember("shop", "B", Secret(std::string(remembered_values_limit.bytes, 'x')));
  EXPECT_EQ(masked("held-value dropped-value"), "[secret:A] dropped-value");
}

TEST_F(SecretStoreTest, ATenantHasALimit) {
  set("A");
  // Damaged rows count too, and cost no time to index.
  restart_after("WITH RECURSIVE n(i) AS (SELECT 3 UNION ALL SELECT i + 1 FROM n WHERE i < " +
                std::to_string(secrets_limit.count) +
                ") INSERT INTO secrets SELECT 'shop', 'S' || i, '', '' FROM n");
  testing::internal::CaptureStderr();
  set("B");
  testing::internal::GetCapturedStderr();
  EXPECT_THAT(error_from([&] { set("C"); }, ErrorKind::conflict), HasSubstr("limit of 1000"));
  EXPECT_FALSE(store().find("shop", "C"));
  EXPECT_NO_THROW(set("B", "another-value"));
}

TEST_F(SecretStoreTest, AnAlteredRowIsReportedAndSparesTheOthers) {
  for (const std::string name : {"CUT", "GOOD", "MOVED", "REBOUND"}) {
    set(name, "value-of-" + name);
  }
  restart_after(R"(
    UPDATE secrets SET sealed_value = 'v1:AAAA' WHERE name = 'CUT';
    UPDATE secrets SET record = replace(record, 'git.test', 'evil.test') WHERE name = 'REBOUND';
    UPDATE secrets SET (sealed_value, record) =
      (SELECT sealed_value, record FROM secrets WHERE name = 'GOOD') WHERE name = 'MOVED';)");
  EXPECT_EQ(masked("value-of-GOOD"), "[secret:GOOD]");
  EXPECT_THAT(store().damaged_names("shop"), ElementsAre("CUT", "MOVED", "REBOUND"));
  EXPECT_THAT(damage_of("REBOUND"), HasSubstr("was altered"));
  EXPECT_TRUE(store().list("shop").at(0).damage);
  EXPECT_FALSE(store().list({}).at(1).damage);

  set("CUT");
  store().remove(Identity::owner(), "shop", "MOVED");
  EXPECT_THAT(store().damaged_names("shop"), ElementsAre("REBOUND"));
}

TEST_F(SecretStoreTest, ALostKeyIsNotReplacedWhileASecretNeedsIt) {
  set("A");
  remove_tree(key_file_);
  control_.restart();
  EXPECT_THAT(damage_of("A"), HasSubstr(key_file_ + " is missing"));
  EXPECT_THAT(error_from([&] { set("B"); }, ErrorKind::internal), HasSubstr("is missing"));
  store().remove(Identity::owner(), "shop", "A");
  set("B");
  control_.restart();
  EXPECT_THAT(store().damaged_names("shop"), IsEmpty());

  write_file(key_file_, "v1:AAAA\n");
  control_.restart();
  EXPECT_THAT(damage_of("B"), HasSubstr("holds no sealing key"));
}

}  // namespace
}  // namespace provost
