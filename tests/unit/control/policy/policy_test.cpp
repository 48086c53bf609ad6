#include "control/policy/policy.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "base/document.h"
#include "base/text.h"
#include "control/policy/commands.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Words shell(const std::string& script) {
  return {"sh", "-c", script};
}

std::vector<Rule> rules_from(std::string_view yaml) {
  const Document document = yaml_document(yaml, "rules");
  return read_rules(Node(document));
}

class PolicyTest : public testing::Test {
 protected:
  Policy policy_{{.protected_paths = {{"/decoy/home/me"}, {"/decoy/state/provost"}}},
                 SigningKey(std::string(SigningKey::seed_size, 'k')),
                 "here"};
  Identity caller_ = Identity::owner();
  EnvironmentSpec environment_;

  Decision decide(const Words& argv = {"true"}) const {
    return policy_.decide(caller_, {.action = ExecAction{argv}, .environment = environment_},
                          {.environment = environment_});
  }

  std::string rule_for(const Words& argv = {"true"}) const { return decide(argv).rule_id; }

  void use_rules(std::string_view yaml) { policy_.replace_rules({rules_from(yaml)}); }

  void write_in_place() { environment_ = {.workspace = "/decoy/project", .write = true}; }
};

TEST_F(PolicyTest, AllowsAnOrdinaryCommandAndSaysWhy) {
  const Decision decision = decide();
  EXPECT_EQ(decision.effect, Effect::allow);
  EXPECT_EQ(decision.rule_id, "builtin.default");
  EXPECT_EQ(decision.risk, Risk::low);
  EXPECT_FALSE(decision.reason.empty());
  write_in_place();
  EXPECT_EQ(decide().effect, Effect::allow);
  EXPECT_EQ(decide().risk, Risk::medium);
}

TEST_F(PolicyTest, NoRuleOpensAProtectedPath) {
  use_rules("[{id: all, match: {}, effect: allow}]");
  const std::map<std::string, Words> paths_by_rule{
      {"builtin.home-folder", {"/", "/decoy", "/decoy/home", "/decoy/home/me", "/decoy/home/me/"}},
      {"builtin.provost-folder",
       {"/decoy/state", "/decoy/state/provost", "/decoy/state/provost/keys"}},
      {"builtin.system-folder",
       {"/proc", "/proc/decoy", "/sys/decoy", "/dev", "/run/decoy", "/var", "/var/run", "/etc"}},
      {"builtin.socket-or-device", {"/decoy/engine/docker.sock"}},
      {"builtin.credentials",
       {"/decoy/home/me/.ssh", "/decoy/home/me/.aws/credentials", "/decoy/home/me/.config",
        "/decoy/home/me/.netrc", "/decoy/home/me/app/../.kube"}},
      {"all",
       {"/decoy/home/me/app", "/decoy/home/me2", "/decoy/home/me/.sshd", "/decoy/state/provost2",
        "/decoy/home/me/.config/editor", "/etc/decoy", "/running", "/dev/shm/decoy"}}};
  for (const auto& [rule, paths] : paths_by_rule) {
    for (const std::string& path : paths) {
      environment_ = {.workspace = path};
      EXPECT_EQ(rule_for(), rule) << path;
      environment_ = {.mounts = {{"/decoy/data"}, {path}}};
      EXPECT_EQ(rule_for(), rule) << path;
      EXPECT_EQ(decide().effect, rule == "all" ? Effect::allow : Effect::deny) << path;
    }
  }
}

TEST_F(PolicyTest, JudgesBothEndsOfASymlink) {
  const auto rule_for_link = [&](const std::string& asked, const std::string& real) {
    return policy_
        .decide(caller_, {.action = ExecAction{{"true"}}, .environment = {.workspace = asked}},
                {.environment = {.workspace = real}})
        .rule_id;
  };
  EXPECT_EQ(rule_for_link("/decoy/link", "/decoy/project"), "builtin.default");
  EXPECT_EQ(rule_for_link("/decoy/link", "/decoy/home/me/.ssh"), "builtin.credentials");
  EXPECT_EQ(rule_for_link("/decoy/home/me/.ssh", "/decoy/elsewhere"), "builtin.credentials");
}

TEST_F(PolicyTest, MountsOnlyFilesAndFolders) {
  const ScratchFolder folder;
  ASSERT_EQ(mknod((folder / "service").c_str(), S_IFSOCK | 0600, 0), 0);
  environment_.mounts = {{folder.write("data.csv", "")}, {folder.path()}};
  EXPECT_EQ(rule_for(), "builtin.default");
  environment_.mounts = {{folder / "service"}};
  EXPECT_EQ(rule_for(), "builtin.socket-or-device");
}

TEST_F(PolicyTest, HostPathsAreTheOwnersAndApproversDoNotPropose) {
  for (const Role role : {Role::agent, Role::admin}) {
    caller_ = {"default", "owner", role};
    for (const EnvironmentSpec& spec :
         {EnvironmentSpec{.workspace = "/decoy/app"}, EnvironmentSpec{.mounts = {{"/decoy/data"}}},
          EnvironmentSpec{.write = true}, EnvironmentSpec{.tool_path = {"/decoy/bin"}}}) {
      environment_ = spec;
      EXPECT_EQ(rule_for(), "builtin.host-paths");
    }
    environment_ = {};
    EXPECT_EQ(rule_for(), "builtin.default");
  }
  caller_.role = Role::approver;
  EXPECT_EQ(rule_for(), "builtin.approver");
}

TEST_F(PolicyTest, RecognisesDestructiveCommands) {
  for (const char* script : {"rm -rf x",
                             "/bin/rm -f -R x",
                             "rm x --recursive",
                             "find . -name '*.o' -delete",
                             "find . -exec rm {} +",
                             "git clean -fdx",
                             "git -C app reset --hard",
                             "mkfs.ext4 image",
                             "dd if=a of=b",
                             "shred x",
                             "cd a && rm -r b",
                             "ls | xargs -n 1 rm -r",
                             "sudo -u me env A=1 timeout 5 rm -rf x",
                             "A=1 r'm' \"-r\" x",
                             "echo \"$(rm -r x)\"",
                             "echo `rm -r x`",
                             "if true; then rm -r x; fi",
                             "(rm -r x) &",
                             "2>/dev/null rm -r x",
                             "bash -euo pipefail -c 'rm -r x'",
                             "eval 'rm -r x'",
                             "rm \\\n -r x",
                             "cat <<END\nit's\nEND\nrm -r x",
                             "echo $((1 << 2))\nrm -r x"}) {
    EXPECT_EQ(rule_for(shell(script)), "builtin.destructive") << script;
  }
  for (const char* script :
       {"rm -f x", "rm -- -r", "echo rm -rf x", "echo 'a; rm -rf x'", "ls # ; rm -rf x",
        "git clean -n", "git reset HEAD", "git rm -r x", "find . -name x", "dd if=a of=/dev/null",
        "command -v shred", "cat > a.sh <<'END'\nrm -rf x\nEND\n", "grep -r rm .", "", "'", "$("}) {
    EXPECT_EQ(rule_for(shell(script)), "builtin.default") << script;
  }
  EXPECT_EQ(rule_for({"rm", "-rf", "x"}), "builtin.destructive");
  EXPECT_EQ(commands_of({{"bash"}, "ls\nrm -r x"}).value_or(std::vector<SeenCommand>()).size(), 3);
}

TEST_F(PolicyTest, DestroysInPlaceOnlyWhatARuleNames) {
  EXPECT_EQ(decide({"rm", "-r", "build"}).effect, Effect::allow);
  EXPECT_EQ(decide({"rm", "-r", "build"}).risk, Risk::medium);
  write_in_place();
  const Decision denial = decide({"rm", "-r", "build"});
  EXPECT_EQ(denial.effect, Effect::deny);
  EXPECT_THAT(denial.reason, HasSubstr("effect: allow"));

  use_rules("[{id: tidy, match: {command: ['ls*', 'rm -r build']}, effect: allow}]");
  EXPECT_EQ(rule_for(shell("cd app; rm -r build")), "tidy");
  EXPECT_EQ(rule_for(shell("ls; rm -r src")), "builtin.destructive-write");
  use_rules("[{id: my-clean-up, match: {destructive: true, write: true}, effect: allow}]");
  EXPECT_EQ(rule_for(shell("ls; rm -r src")), "my-clean-up");
}

TEST_F(PolicyTest, ACommandPatternSeesThroughShellsAndPaths) {
  use_rules(
      R"([{id: no-force, match: {action: exec, command: "git push *--force*"}, effect: deny}])");
  for (const Words& argv :
       {Words{"git", "push", "--force"}, Words{"/usr/bin/git", "push", "a/b", "--force-with-lease"},
        Words{"env", "git", "-C", "app", "push", "--force"},
        shell("make && git  push --force >x")}) {
    EXPECT_EQ(rule_for(argv), "no-force") << shell_words(argv);
  }
  EXPECT_EQ(rule_for({"git", "push"}), "builtin.default");
  EXPECT_EQ(rule_for(shell("git push; make --force")), "builtin.default");
}

TEST_F(PolicyTest, DenyBeatsAskBeatsAllowInAnyOrder) {
  use_rules(R"(
    - {id: ask, match: {command: "b*"}, effect: ask}
    - {id: deny, match: {command: "bad*"}, effect: deny, reason: Not here.}
    - {id: allow, match: {}, effect: allow})");
  EXPECT_EQ(decide({"a"}).effect, Effect::allow);
  EXPECT_EQ(decide({"b"}).effect, Effect::ask);
  EXPECT_EQ(decide({"bad"}).effect, Effect::deny);
  EXPECT_EQ(decide({"bad"}).reason, "Not here.");
}

TEST_F(PolicyTest, EachConditionNarrowsARule) {
  environment_.workspace = "/decoy/repos/shop/api";
  const std::map<std::string, std::string> holding_and_failing{
      {"tenant: [shop, default]", "tenant: shop"},
      {"user: owner", "user: ci"},
      {"role: owner", "role: [agent, admin]"},
      {"workspace: /decoy/repos/*", "workspace: /decoy/repo"},
      {"write: false", "write: true"},
      {"destructive: no", "destructive: yes"},
      {"risk: low", "risk: [medium, high]"}};
  for (const auto& [holding, failing] : holding_and_failing) {
    use_rules("[{id: mine, effect: deny, match: {" + holding + "}}]");
    EXPECT_EQ(rule_for(), "mine") << holding;
    use_rules("[{id: mine, effect: deny, match: {command: 'true', " + failing + "}}]");
    EXPECT_EQ(rule_for(), "builtin.default") << failing;
  }
}

TEST_F(PolicyTest, ATenantsRulesBindOnlyThatTenant) {
  policy_.replace_rules({{}, {{"shop", rules_from("[{id: shut, match: {}, effect: deny}]")}}});
  EXPECT_EQ(rule_for(), "builtin.default");
  caller_ = {"shop", "ci", Role::agent};
  EXPECT_EQ(rule_for(), "shut");
}

TEST_F(PolicyTest, EveryMatchingRuleAddsItsChecksOrDenies) {
  use_rules(R"(
    - {id: tests, match: {}, require_checks: [{type: command, command: make test}]}
    - {id: other, match: {user: ci}, require_checks: [{type: exit_code}]}
    - {id: exits, match: {}, effect: allow, require_checks: [{type: exit_code}]})");
  EXPECT_THAT(decide().required_checks,
              ElementsAre(testing::Field(&DeclaredCheck::declared_by, "policy:tests"),
                          testing::Field(&DeclaredCheck::declared_by, "policy:exits")));
  write_in_place();
  EXPECT_EQ(decide().effect, Effect::deny);
  EXPECT_EQ(rule_for(), "tests");
}

TEST_F(PolicyTest, TheVersionFollowsWhatTheRulesMean) {
  const std::string bare = decide().policy_version;
  use_rules("[{id: a, match: {write: false}, effect: allow}]");
  const std::string first = decide().policy_version;
  EXPECT_NE(first, bare);
  use_rules("- effect: allow  # the same\n  id: a\n  match: {write: no}");
  EXPECT_EQ(policy_.version(), first);
  use_rules("[{id: a, match: {}, effect: allow}]");
  EXPECT_NE(policy_.version(), first);
}

TEST_F(PolicyTest, DeniesNestingThatWouldHideACommandFromTheRules) {
  Words argv(deepest_command, "env");
  argv.emplace_back("shred");
  EXPECT_EQ(rule_for(argv), "builtin.destructive");
  argv.insert(argv.begin(), "env");
  EXPECT_EQ(rule_for(argv), "builtin.nesting");
  EXPECT_EQ(rule_for(shell(join(Words(50'000, "$("), ""))), "builtin.nesting");
}

TEST(ShellScript, ReadsBackAnyQuotedCommandAndSurvivesAnyText) {
  const auto text =
      rc::gen::container<std::string>(rc::gen::elementOf(std::string("ab =-#$(){}`'\"\\;&|<>\n2")));
  EXPECT_TRUE(rc::check([&] {
    split_script(*text);
    Words words = *rc::gen::container<Words>(text);
    words.insert(words.begin(), "program");
    for (std::string& word : words) {
      std::erase(word, '\n');
    }
    RC_ASSERT(split_script(shell_words(words)) == std::vector<Words>{words});
  }));
}

}  // namespace
}  // namespace provost
