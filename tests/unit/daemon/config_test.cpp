#include "daemon/config.h"

#include <gmock/gmock.h>

#include "support/error_from.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

using testing::HasSubstr;

constexpr std::u16string_view full_config =
    uR"(listen: 127.0.0.1:0
ticket_ttl: 30s
limits: {cpu: 1.5, memory: 512M, disk: 2GiB, pids: 100, output: 1500K}
policy:
  - id: no-force-push
    match: {action: exec, command: "git push *--force*"}
    effect: deny
    reason: Pas ça.
tenants:
  payments:
    policy:
      - {id: review, match: {role: [agent]}, effect: ask}
  idle:
)";

// The text above is all Latin-1.
std::string encode(std::string_view start, std::u16string_view newline, bool is_utf16) {
  std::string bytes(start);
  for (const char16_t& letter : full_config) {
    for (const char16_t unit : letter == u'\n' ? newline : std::u16string_view(&letter, 1)) {
      if (is_utf16) {
        bytes += {static_cast<char>(unit), '\0'};
      } else if (unit < 0x80) {
        bytes += static_cast<char>(unit);
      } else {
        bytes += {static_cast<char>(0xC0 | (unit >> 6)), static_cast<char>(0x80 | (unit & 0x3F))};
      }
    }
  }
  return bytes;
}

TEST(Config, AMissingOrEmptyFileIsTheDefault) {
  const ScratchFolder folder;
  for (const std::string& path : {folder / "missing/config.yaml", folder.write("empty", ""),
                                  folder.write("remarks", "# nothing yet\npolicy:\n")}) {
    const Config config = Config::read(path);
    EXPECT_FALSE(config.listen);
    EXPECT_TRUE(config.rules.common.empty());
    EXPECT_EQ(config.ticket_ttl, std::chrono::minutes(5));
    EXPECT_FALSE(config.limits.memory_mb);
  }
}

TEST(Config, ReadsTheSameHoweverItWasSaved) {
  const ScratchFolder folder;
  for (const std::string& text : {encode("", u"\n", false), encode("\xEF\xBB\xBF", u"\r\n", false),
                                  encode("\xFF\xFE", u"\r\n", true)}) {
    const Config config = Config::read(folder.write("réglages 設定/config.yaml", text));
    EXPECT_EQ(config.listen.value_or(ListenAddress()).host, "127.0.0.1");
    EXPECT_EQ(config.ticket_ttl, std::chrono::seconds(30));
    EXPECT_EQ(config.limits.cpu, 1.5);
    EXPECT_EQ(config.limits.memory_mb, 512);
    EXPECT_EQ(config.limits.disk_mb, 2048);
    EXPECT_EQ(config.limits.pids, 100);
    EXPECT_EQ(config.limits.output_mb, 2);
    EXPECT_EQ(config.rules.common.at(0).reason, "Pas ça.");
    EXPECT_EQ(config.rules.for_tenants.at("payments").at(0).effect, Effect::ask);
  }
}

TEST(Config, ReadsTheSettingsOfEnvironments) {
  const ScratchFolder folder;
  const OperatorSettings settings = Config::read(folder.write("c", R"(
environments: {idle_ttl: 5m}
presets: {web: {allow: [a.test, b.test], memory: 1G, env: {A: "1.10"}}}
devices: {gpu: [/dev/a, [/dev/b, /dev/c]]}
default_registry: Images.test
retention: {operations: forever, snapshots: 2d}
)"))
                                        .settings;
  EXPECT_EQ(settings.idle_ttl, std::chrono::minutes(5));
  EXPECT_EQ(settings.presets.at("web"),
            (Preset{{"allow", {"a.test", "b.test"}}, {"env", {"A=1.10"}}, {"memory", {"1G"}}}));
  EXPECT_EQ(settings.devices.at("gpu"),
            (std::vector<DeviceSlot>{{"/dev/a"}, {"/dev/b", "/dev/c"}}));
  EXPECT_EQ(settings.default_registry, "images.test");
  EXPECT_FALSE(settings.retention.operations);
  EXPECT_EQ(settings.retention.snapshots, std::chrono::days(2));
}

TEST(Config, ListensOnIpv6) {
  const ScratchFolder folder;
  const ListenAddress address =
      Config::read(folder.write("c", "listen: '[::1]:7420'")).listen.value_or(ListenAddress());
  EXPECT_EQ(address.host, "::1");
  EXPECT_EQ(address.port, 7420);
}

TEST(Config, EachMistakeIsNamedWithItsPlace) {
  const std::string rule = "policy:\n  - {id: a, effect: deny, match: ";
  const std::map<std::string, std::string> complaints{
      {"\npolcy: []",
       "config.yaml:2: polcy: unknown key `polcy`; the nearest known key is `policy`"},
      {rule + "{comand: x}}",
       ":2: policy[0].match.comand: unknown key `comand`; the nearest known "
       "key is `command`"},
      {rule + "{command: }}", "give this condition a value"},
      {rule + "{user: []}}", "give this condition a value"},
      {rule + "{role: boss}}", "`boss` is not one of"},
      {rule + "{action: sql}}", "`sql` is not one of"},
      {rule + "{workspace: ~/app}}", "absolute path"},
      {rule + "{}}\n  - {id: a, effect: ask, match: {}}", ":3: policy[1]: duplicate rule id `a`"},
      {rule + "{}}\ntenants: {t: {policy: [{id: a, effect: ask, match: {}}]}}",
       "duplicate rule id"},
      {rule + "{}, require_checks: [{type: command}]}", "`command` is required"},
      {"policy: [{id: a, match: {}}]", "needs an `effect`"},
      {"policy: [{id: a, effect: deny}]", "`match` is required"},
      {"policy: [{match: {}, effect: deny}]", "`id` is required"},
      {"policy: [{id: builtin.x, match: {}, effect: deny}]", "Provost's own rules"},
      {"packages: {npm: {registry: npm.test}}", ":1: packages.npm.registry: expected a URL"},
      {"packages: {pip: {pins: {some: null}}}",
       ":1: packages.pip.pins.some: a pin is NAME@VERSION"},
      {"packages: {go: {vulnerabilities: low}}", ":1: packages.go.vulnerabilities: this needs the"},
      {"network: {hosts: {a.test: b.test}}", "expected an address"},
      {"network: {protected: [a.test/x]}", "without methods or a path"},
      {"network: {upstream_proxy: 'http://a.test:99999'}", "expected a URL"},
      {"presets: {a b: {}}", "the preset `a b` must be"},
      {"devices: {gpu: [dev/gpu0]}", "absolute"},
      {"devices: {gpu: [[]]}", "at least one device file"},
      {"environments: {idle_ttl: 0}", "expected a time above 0"},
      {"retention: {operation: 1d}", "the nearest known key is `operations`"},
      {"registries: {a.test: {username: u}}", "go together"},
      {"tenants: {a b: {}}", "the tenant `a b` must be"},
      {"listen: 7420", "expected HOST:PORT"},
      {"listen: 'localhost:65536'", "expected HOST:PORT"},
      {"listen: 'http://localhost:1'", "expected HOST:PORT"},
      {"ticket_ttl: soon", ":1: ticket_ttl: `soon` is not a duration"},
      {"ticket_ttl: 0", "from 1s to 1d"},
      {"limits: {memory: 512}", "a number without a unit is bytes"},
      {"limits: {cpu: 0}", "`cpu` must be from"},
      {"- a list", "expected keys and values"},
      {"policy: [", "not valid YAML"}};
  const ScratchFolder folder;
  for (const auto& [text, complaint] : complaints) {
    const std::string path = folder.write("config.yaml", text);
    EXPECT_THAT(error_from([&] { Config::read(path); }), HasSubstr(complaint)) << text;
  }
}

TEST(ConfigWatcher, AppliesEachEditAndRefusesWhileTheFileIsBad) {
  const ScratchFolder folder;
  Policy policy({}, SigningKey(std::string(SigningKey::seed_size, 'k')), "here");
  ConfigWatcher watcher(folder / "config.yaml", policy);
  const auto deciding_rule = [&] {
    watcher.refresh();
    return policy.decide(Identity::owner(), {.action = ExecAction{{"true"}}}, {}).rule_id;
  };
  EXPECT_EQ(deciding_rule(), "builtin.default");
  for (const std::string id : {"a", "b", "c"}) {
    folder.write("config.yaml", "policy: [{id: " + id + ", match: {}, effect: deny}]");
    EXPECT_EQ(deciding_rule(), id);
  }

  folder.write("config.yaml", "polcy: []");
  EXPECT_THAT(error_from(deciding_rule), HasSubstr("unknown key"));
  EXPECT_THAT(error_from(deciding_rule), HasSubstr("unknown key"));
  remove_tree(folder / "config.yaml");
  EXPECT_EQ(deciding_rule(), "builtin.default");

  std::filesystem::create_symlink(folder / "moved.yaml", folder / "linked.yaml");
  EXPECT_THAT(error_from([&] { ConfigWatcher(folder / "linked.yaml", policy).refresh(); },
                         ErrorKind::internal),
              HasSubstr("No such file"));
}

}  // namespace
}  // namespace provost
