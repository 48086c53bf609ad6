#include <gmock/gmock.h>

#include "contract/network_rule.h"
#include "harness/manifest_sources.h"
#include "harness/reruns/comparison.h"
#include "harness/reruns/hold_back.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;
using testing::Pair;

auto named(const std::string& name) {
  return Field(&Difference::name, name);
}

FileReader reader_of(std::map<std::string, std::string> files) {
  return [files = std::move(files)](const std::string& path, std::size_t) {
    return files.contains(path) ? std::optional(files.at(path)) : std::nullopt;
  };
}

Operation completed(int exit_code) {
  return {.state = OperationState::completed,
          .result = ExecutionResult{.ending = {.exit_code = exit_code}}};
}

ReplayedStep compared(const Operation& original, const Operation& replay,
                      Counted counted = Counted::results) {
  ReplayedStep step;
  compare(original, replay, counted, step);
  return step;
}

TEST(ManifestSources, ReadsTheDatabaseOfApk) {
  const PackageList list = read_packages(reader_of(
      {{"/lib/apk/db/installed", "C:Q1\nP:musl\nV:1.2.5-r0\n\nP:git\r\nV:2.45\r\n\r\nP:z\nV:1"}}));
  EXPECT_EQ(list.type, "apk");
  EXPECT_THAT(list.versions,
              ElementsAre(Pair("git", "2.45"), Pair("musl", "1.2.5-r0"), Pair("z", "1")));
  EXPECT_EQ(PackageList::from_text(list.to_text()).versions, list.versions);
}

TEST(ManifestSources, BoundsAndEscapesWhatAnImageSays) {
  const PackageList list =
      parse_dpkg_status("Package: a\tb\x1b\nVersion: " + std::string(9999, '1'));
  EXPECT_THAT(list.versions, ElementsAre(Pair("a\\x09b\\x1b", std::string(128, '1'))));
}

TEST(ManifestSources, AToolOnThePathHidesThePackagedOne) {
  const FileReader read = reader_of(
      {{"/nvm/include/node/node_version.h",
        "#define NODE_MAJOR_VERSION 22\n#define NODE_MINOR_VERSION 1\n#define NODE_PATCH_VERSION "
        "0"},
       {"/usr/local/include/python3.11/patchlevel.h", "#define PY_VERSION   \"3.11.9\"\n"},
       {"/home/.rbenv/version", "3.3.0\n"}});
  const PackageList packages{"deb", {{"nodejs", "18"}, {"git", "2"}}};
  EXPECT_THAT(
      read_tool_versions(read, packages, {"/nvm/bin", "/home/.rbenv/shims", "/usr/local/bin"}),
      ElementsAre(Pair("git", "2"), Pair("node", "22.1.0"), Pair("python", "3.11.9"),
                  Pair("ruby", "3.3.0")));
}

TEST(HoldBack, LeavesOnlyWhatEachRuleCouldRead) {
  const Grants grants{.network = {.allow = {"api.test", "GET, POST git.test/a/**", "POST x.test",
                                            "HEAD y.test:81"}},
                      .secrets = {"TOKEN"},
                      .ssh_keys = {"KEY"}};
  const Grants narrowed = reading_only(grants);
  EXPECT_THAT(narrowed.network.allow,
              ElementsAre("HEAD y.test:81", "READ git.test/a/**", "READ,HEAD api.test"));
  EXPECT_THAT(narrowed.secret_names(), ElementsAre("TOKEN"));
  EXPECT_FALSE(reading_only({}).has_network());
}

TEST(HoldBack, AnOpenNetworkBecomesTheHostsThatWereReached) {
  const Grants narrowed = reading_only(
      {.network = {.stated_level = NetworkLevel::open}},
      {{.host = "a.test", .port = 443, .allowed = true}, {.host = "b.test", .port = 80}});
  EXPECT_EQ(narrowed.network.level(), NetworkLevel::allowlist);
  EXPECT_THAT(narrowed.network.allow, ElementsAre("READ,HEAD a.test:443"));
}

TEST(HoldBack, ReadIsGetWithoutWebSocket) {
  const NetworkRule read("READ a.test");
  const NetworkRule get("GET a.test");
  EXPECT_TRUE(read.permits_method("GET"));
  EXPECT_FALSE(read.permits_method("WEBSOCKET"));
  EXPECT_TRUE(get.permits_method("WEBSOCKET"));
  EXPECT_TRUE(get.covers(read));
  EXPECT_FALSE(read.covers(get));
}

TEST(Comparison, ALogCountsOnlyWhenAsked) {
  Operation original = completed(0);
  original.artifacts = {
      {.kind = ArtifactKind::standard_output, .path = "stdout.log", .content_hash = "one"}};
  EXPECT_EQ(compared(original, completed(0)).outcome, StepOutcome::reproduced);
  EXPECT_THAT(compared(original, completed(0)).incidental, ElementsAre(named("stdout.log")));
  EXPECT_EQ(compared(original, completed(0), Counted::standard_output_too).outcome,
            StepOutcome::differs);
}

TEST(Comparison, AFaultOrAHeldBackRequestIsNoDifference) {
  Operation replay = completed(1);
  EXPECT_THAT(compared(completed(0), replay).differences, ElementsAre(named("exit")));
  EXPECT_EQ(compared(completed(0), replay).outcome, StepOutcome::differs);
  replay.network_events = {{.host = "a.test", .port = 80, .method = "POST", .path = "/x"}};
  EXPECT_EQ(compared(completed(0), replay).outcome, StepOutcome::inconclusive);
  EXPECT_THAT(compared(completed(0), replay).held_back, ElementsAre("POST a.test:80/x"));
  EXPECT_THAT(compared(replay, replay).held_back, IsEmpty());
  replay = completed(0);
  replay.verdict = Verdict::inconclusive;
  EXPECT_EQ(compared(completed(0), replay).outcome, StepOutcome::inconclusive);
}

TEST(Attempts, EachIdHasOneSuccessorThatIsAValidId) {
  EXPECT_EQ(next_attempt_id("job"), "job.retry-1");
  EXPECT_EQ(next_attempt_id("job.retry-9"), "job.retry-10");
  EXPECT_EQ(next_attempt_id("job.retry-x"), "job.retry-x.retry-1");
  const std::string stem(127, 'a');
  EXPECT_LE(next_attempt_id(stem + "b").size(), 128U);
  EXPECT_NE(next_attempt_id(stem + "b"), next_attempt_id(stem + "c"));
}

}  // namespace
}  // namespace provost
