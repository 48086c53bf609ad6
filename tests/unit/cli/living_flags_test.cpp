// From the flags of living environments, and from presets, to the requests that are sent.

#include "cli/living_flags.h"

#include <gmock/gmock.h>

#include "cli/argument_parser.h"
#include "cli/catalog.h"
#include "cli/task_file.h"
#include "contract/json.h"
#include "support/command_line.h"

namespace provost::cli {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

template <class Value>
void expect_json(const Value& value, std::string_view expected) {
  EXPECT_EQ(canonical_json(to_json(value, Emit::set_only)),
            canonical_json(parse_json(expected, "the expectation")));
}

Defaults with_presets(const std::map<std::string, Preset>& presets) {
  return {.find_preset = [presets](const std::string& name) { return presets.at(name); }};
}

TEST(ExecArguments, FlagsComeBeforeOrAfterTheEnvironment) {
  for (const Words& words : {Words{"exec", "--cwd", "dev", "-t", "dev", "--", "ls", "--cwd", "--"},
                             Words{"exec", "dev", "--cwd", "dev", "-t", "--", "ls", "--cwd", "--"},
                             Words{"exec", "-t", "dev", "--cwd=dev", "ls", "--cwd", "--"}}) {
    const Arguments arguments = parse(words);
    EXPECT_THAT(arguments.operands, ElementsAre("dev", "ls", "--cwd", "--"));
    EXPECT_EQ(arguments.value("cwd"), "dev");
    EXPECT_TRUE(arguments.has("tty"));
  }
  EXPECT_TRUE(parse({"exec", "dev", "--help"}).has("help"));
}

TEST(ExecArguments, BadUsageSaysWhatToUseInstead) {
  const std::vector<std::pair<Words, std::string>> cases{
      {{"exec"}, "ENV is needed"},
      {{"exec", "--", "ls", "-l"}, "ENV is needed"},
      {{"exec", "", "--", "ls"}, "ENV is needed"},
      {{"exec", "dev"}, "a command to run is needed"},
      {{"exec", "dev", "--"}, "a command to run is needed"},
      {{"exec", "--cwd", "a", "dev", "--cwd", "b", "ls"}, "only once"},
      {{"exec", "dev", "--allow", "a.test", "--", "ls"}, "`provost env update ENV --allow ...`"},
      {{"exec", "--image", "debian", "dev", "--", "ls"}, "give it to `provost env create`"},
      {{"verify", "dev", "--allow", "a.test"}, "checks take --check-allow"},
      {{"env", "create", "--check", "x"}, "`provost exec` or `provost verify`"},
      {{"env", "create", "-t"}, "--tty does not apply to `env create`"},
      {{"env", "update", "dev", "--memory", "1G"}, "give it to `provost env create`"},
      {{"env", "destroy", "a", ""}, "is needed"},
      {{"env", "show", "a", "b"}, "unexpected word `b`"},
  };
  for (const auto& one : cases) {
    EXPECT_THAT(complaint_of([&] { parse(one.first); }), HasSubstr(one.second));
  }
}

TEST(LivingFlags, ThoseOfExecBelongToItsCommandAlone) {
  const Arguments arguments =
      parse({"exec", "dev", "--env=A=1", "--cwd=src", "--user=node", "--memory=64M", "--timeout=2s",
             "--check=make", "--label=k=v", "--run-id=r", "--", "ls"});
  expect_json(exec_from_flags(arguments, {true, {"/bin"}}), R"({
    "run_id": "r", "environment": "dev", "timeout_ms": 2000, "labels": {"k": "v"},
    "action": {"type": "exec", "argv": ["ls"], "env": {"A": "1"}, "cwd": "src", "user": "node",
               "limits": {"memory_mb": 64}},
    "checks": [{"type": "command", "command": "make"}]})");
  expect_json(verify_from_flags(parse({"verify", "dev", "--only=/workspace/src"}), {}), R"({
    "environment": "dev", "action": {"type": "verify"},
    "checks": [{"type": "changes", "only": ["/src"]}]})");
}

TEST(LivingFlags, BecomeTheRequestsOfEnvironments) {
  const Arguments creation =
      parse({"env", "create", "--name=dev", "--image=debian:12", "--user=0", "--home=h",
             "--workspace=image:/testbed", "--volume=a:b:/cache", "--device=gpu", "--idle-ttl=1m",
             "--ready=tcp:80", "--publish=8080:80", "--label=k=v", "--persistence=ephemeral"});
  expect_json(creation_from_flags(creation, {true, {"/bin"}}), R"({
    "name": "dev", "image": "debian:12", "user": "0", "home": "h", "workspace": "image:/testbed",
    "volumes": [{"name": "a:b", "target": "/cache"}], "devices": ["gpu"], "idle_ttl_ms": 60000,
    "ready": ["tcp:80"], "publish": ["8080:80"], "labels": {"k": "v"},
    "persistence": "ephemeral"})");
  EXPECT_THAT(creation_from_flags(parse({"env", "create"}), {true}).spec.workspace, IsEmpty());
  const Arguments update = parse({"env", "update", "dev", "--allow=a.test", "--revoke=TOKEN",
                                  "--unpublish=80", "--hard-ttl=1h"});
  expect_json(update_from_flags(update, {}), R"({
    "network": {"allow": ["a.test"]}, "revoke": ["TOKEN"], "unpublish": [80],
    "hard_ttl_ms": 3600000})");
  EXPECT_THAT(complaint_of([] { update_from_flags(parse({"env", "update", "dev"}), {}); }),
              HasSubstr("no change"));
}

TEST(LivingFlags, BadValuesNameTheFlag) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"--name=a/b", "--name: "},
      {"--idle-ttl=soon", "--idle-ttl: "},
      {"--ready=ping:80", "--ready: "},
      {"--publish=70000", "--publish: "},
      {"--persistence=ever", "workspace, ephemeral, snapshot"},
      {"--volume=cache", "not NAME:DST"},
      {"--volume=./data:/data", "--mount shows a folder"},
      {"--volume=cache:/cache:ro", "always writable"},
      {"--home=/root", "--home: "},
      {"--workspace=image:testbed", "--workspace: "},
  };
  for (const auto& one : cases) {
    const Arguments arguments = parse({"env", "create", one.first});
    EXPECT_THAT(complaint_of([&] { creation_from_flags(arguments, {}); }), HasSubstr(one.second));
  }
}

TEST(LivingFlags, PatternsMayStartAtTheWorkspaceOfTheImage) {
  const Proposal proposal = proposal_from_flags(
      parse({"run", "--image=a", "--workspace=image:/testbed/", "--protect=/testbed/t", "x"}), {});
  EXPECT_THAT(std::get<ChangesCheck>(proposal.checks.at(0)).protect, ElementsAre("/t"));
}

TEST(Presets, ExplicitFlagsWinAndListsAddUp) {
  const Defaults defaults = with_presets({{"web",
                                           {{"image", {"node:20"}},
                                            {"memory", {"1G"}},
                                            {"env", {"A=1", "B=1"}},
                                            {"allow", {"a.test"}},
                                            {"idle_ttl", {"1m"}}}},
                                          {"big", {{"memory", {"8G"}}, {"template", {"big"}}}},
                                          {"closed", {{"network", {"none"}}}}});
  const auto spec_for = [&](Words words) {
    words.insert(words.begin(), "run");
    words.emplace_back("true");
    return proposal_from_flags(parse(words), defaults).environment;
  };
  expect_json(spec_for({"--template=t", "--env=B=2", "--preset=web", "--allow=b.test"}), R"({
    "template": "t", "memory_mb": 1024, "env": {"A": "1", "B": "2"},
    "network": {"allow": ["a.test", "b.test"]}})");
  expect_json(spec_for({"--preset=web", "--preset=big", "--network=none"}), R"({
    "template": "big", "memory_mb": 8192, "env": {"A": "1", "B": "1"},
    "network": {"level": "none"}})");
  EXPECT_TRUE(spec_for({"--preset=closed", "--allow=a.test"}).grants.has_network());
  const Task task =
      read_task({"t.yaml", "/", "{memory: 2G, preset: web, steps: [{run: x}]}"}, defaults);
  EXPECT_EQ(task.environment.image, "node:20");
  EXPECT_EQ(task.environment.budget.memory_mb, 2048U);
}

TEST(Presets, ABadOneNamesItself) {
  const std::vector<std::pair<Preset, std::string>> cases{
      {{{"memroy", {"1G"}}}, "the nearest is `memory`"},
      {{{"memory", {"lots"}}}, "--memory: `lots` is not a size"},
      {{{"memory", {"1G", "2G"}}}, "only one value"},
      {{{"memory", {}}}, "needs a value"},
      {{{"write", {"maybe"}}}, "true or false"},
      {{{"preset", {"other"}}}, "no flag that a preset can hold"},
  };
  for (const auto& one : cases) {
    const std::string complaint = complaint_of([&] {
      proposal_from_flags(parse({"run", "--preset=bad", "x"}), with_presets({{"bad", one.first}}));
    });
    EXPECT_THAT(complaint, HasSubstr("the preset `bad`"));
    EXPECT_THAT(complaint, HasSubstr(one.second));
  }
}

}  // namespace
}  // namespace provost::cli
