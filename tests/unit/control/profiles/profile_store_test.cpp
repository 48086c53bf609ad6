#include "control/profiles/profile_store.h"

#include <gmock/gmock.h>

#include "base/files.h"
#include "control/profiles/profile_file.h"
#include "store/schema.h"
#include "support/error_from.h"
#include "support/scratch_control.h"

namespace provost {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr const char* cookie_canary = "made-up-7c1e44d0";

ProfileState state_with(const std::string& value, std::uint64_t revision = 1,
                        const std::string& lease_id = "") {
  return {.revision = revision,
          .cookies = {{.name = "session", .value = value, .domain = "shop.test"}},
          .lease_id = lease_id};
}

ProfileBinding binding_for(const std::string& user) {
  return {.profile_id = "prf_" + user,
          .name = "shop",
          .tenant = "default",
          .user = user,
          .hosts = {"shop.test"},
          .system = "host",
          .created_at = now(),
          .expires_at = now() + std::chrono::hours(1)};
}

class Profiles : public testing::Test {
 protected:
  ProfileStore store() { return {control_->database, control_->audit, control_->secrets}; }
  ProfileRecord find(const std::string& user) { return *store().find("default", "prf_" + user); }
  void add(const std::string& user) {
    store().add({"default", user}, binding_for(user), state_with(cookie_canary), "profile.created");
  }
  std::string cookie_of(const std::string& user) {
    return store().open("default", "prf_" + user).cookies.at(0).value;
  }
  std::string failure_to_open(const std::string& user) {
    return error_from([&] { cookie_of(user); }, ErrorKind::conflict);
  }
  void run_sql(const std::string& sql) {
    control_.write([&](Transaction& transaction) { transaction.execute(sql); });
  }

  ScratchControl control_;
};

TEST_F(Profiles, AStateOpensOnlyWithItsOwnBinding) {
  for (const char* user : {"ana", "ben", "cy", "dee"}) {
    add(user);
  }
  run_sql(
      "UPDATE profiles SET sealed_state = (SELECT sealed_state FROM profiles WHERE user_name = "
      "'ana') WHERE user_name = 'ben'");
  run_sql(
      "UPDATE profiles SET binding = replace(binding, 'shop.test', 'evil.test') WHERE "
      "user_name = 'cy'");
  run_sql("UPDATE profiles SET user_name = 'eve' WHERE user_name = 'dee'");
  EXPECT_EQ(cookie_of("ana"), cookie_canary);
  for (const char* user : {"ben", "cy", "dee"}) {
    EXPECT_THAT(failure_to_open(user), HasSubstr("is lost or damaged")) << user;
    EXPECT_EQ(find(user).status, ProfileStatus::damaged);
  }
}

TEST_F(Profiles, ALostKeyIsNotReplacedUntilTheyAreRevoked) {
  add("ana");
  control_.stop();
  remove_tree(control_.home().keys_folder() + "/sealing.key");
  control_.start();
  EXPECT_THAT(failure_to_open("ana"), HasSubstr("sealing.key is missing"));
  EXPECT_THAT(error_from([&] { add("ben"); }, ErrorKind::internal), HasSubstr("is missing"));
  store().end(find("ana"), ProfileStatus::revoked, "owner:owner");
  add("ben");
  EXPECT_EQ(cookie_of("ben"), cookie_canary);
}

TEST_F(Profiles, OnlyThePresentLeaseSaves) {
  add("ana");
  const auto lease = [](const std::string& id, const std::string& place, bool read_only = false) {
    return ProfileLease{
        .lease_id = id, .profile_id = "prf_ana", .environment_id = place, .read_only = read_only};
  };
  const auto save = [&](const std::string& place, const ProfileState& state) {
    return error_from([&] { store().save(find("ana"), place, state); }, ErrorKind::conflict);
  };
  ASSERT_TRUE(store().add_lease("default", lease("old", "env_a")));
  EXPECT_FALSE(store().add_lease("default", lease("second", "env_b")));
  ASSERT_TRUE(store().add_lease("default", lease("copy", "env_b", true)));
  store().remove_lease("default", lease("old", "env_a"), "it was stopped");
  ASSERT_TRUE(store().add_lease("default", lease("new", "env_a")));

  EXPECT_EQ(save("env_a", state_with("fifth", 5, "new")), "(no error)");
  EXPECT_THAT(save("env_a", state_with("stale", 9, "old")), HasSubstr("no longer holds"));
  EXPECT_THAT(save("env_b", state_with("copied", 9, "copy")), HasSubstr("no longer holds"));
  EXPECT_THAT(save("env_c", state_with("borrowed", 9, "new")), HasSubstr("no longer holds"));
  EXPECT_EQ(save("env_a", state_with("overtaken", 4, "new")), "(no error)");
  const ProfileState huge = state_with(std::string(largest_profile_state, 'x'), 9, "new");
  EXPECT_THAT(error_from([&] { store().save(find("ana"), "env_a", huge); }, ErrorKind::too_large),
              HasSubstr("over 8 MiB"));
  EXPECT_EQ(cookie_of("ana"), "fifth");

  store().end(find("ana"), ProfileStatus::revoked, "owner:owner");
  EXPECT_THAT(save("env_a", state_with("late", 9, "new")), HasSubstr("was revoked"));
  EXPECT_EQ(control_->database.read().find_text("SELECT sealed_state FROM profiles"), "");
}

TEST_F(Profiles, AHomeOfThePreviousSchemaOpens) {
  control_.stop();
  for (const char* suffix : {"", "-wal", "-shm"}) {
    remove_tree(control_.home().database() + suffix);
  }
  std::ignore = Database(control_.home().database(), schema_migrations().first(5));
  control_.start();
  add("ana");
  EXPECT_EQ(cookie_of("ana"), cookie_canary);
}

TEST(ProfileState, ABadOneIsRefusedAndNeverQuoted) {
  const std::string value = cookie_canary;
  for (const std::string& text :
       {value, R"({"version": 1, "cookies": ")" + value + "\"}",
        R"({"version": 2})" + std::string(),
        R"({"version": 1, ")" + value + R"(": 1, ")" + value + R"(": 2})"}) {
    EXPECT_THAT(error_from([&] { read_profile_state(text); }),
                AllOf(HasSubstr("its state"), Not(HasSubstr(value))));
  }
}

TEST(ProfileScope, HasOnlyItsOwnHosts) {
  const ProfileScope scope({"www.shop.test", "*.cdn.test", "10.1.2.3", "[fd00::1]"});
  for (const char* domain : {"www.shop.test", ".www.shop.test", "a.cdn.test", ".cdn.test"}) {
    EXPECT_TRUE(scope.has_cookies_of(domain)) << domain;
  }
  for (const char* domain : {".shop.test", "cdn.test", "xcdn.test", "www.shop.test.evil", ""}) {
    EXPECT_FALSE(scope.has_cookies_of(domain)) << domain;
  }
  for (const char* origin :
       {"https://www.shop.test", "http://10.1.2.3:81", "http://[fd00::1]:81"}) {
    EXPECT_TRUE(scope.has_origin(origin)) << origin;
  }
  for (const char* origin : {"www.shop.test", "file://www.shop.test", "https://www.shop.test/x",
                             "https://www.shop.test:1@evil.test", "https://evil.test/.cdn.test"}) {
    EXPECT_FALSE(scope.has_origin(origin)) << origin;
  }
  ProfileState state = state_with("x");
  scope.confine(state);
  EXPECT_TRUE(state.cookies.empty());
  EXPECT_THAT(state.left_out, ElementsAre("shop.test"));
}

TEST(ProfileFile, OpensOnlyUnalteredAndWithItsPassphrase) {
  ProfileExport file = seal_profile_file({binding_for("ana"), state_with("x")}, "the passphrase");
  EXPECT_EQ(open_profile_file(file, "the passphrase").binding.user, "ana");
  EXPECT_THAT(error_from([&] { open_profile_file(file, "another one!"); }), HasSubstr("is wrong"));
  file.sealed[40] = file.sealed[40] == 'A' ? 'B' : 'A';
  EXPECT_THAT(error_from([&] { open_profile_file(file, "the passphrase"); }), HasSubstr("altered"));
}

}  // namespace
}  // namespace provost
