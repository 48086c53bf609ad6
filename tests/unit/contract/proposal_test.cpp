#include "contract/proposal.h"

#include <functional>
#include <set>

#include <gmock/gmock.h>

#include "base/hash.h"
#include "contract/command.h"
#include "contract/json.h"
#include "support/error_from.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Proposal read(std::string_view text) {
  return from_json_text<Proposal>(text, "the request", Keys::strict);
}

Proposal with(const std::string& more) {
  return read(R"({"action":{"type":"exec","argv":["ls"]},)" + more + "}");
}

TEST(RequestHash, IsOverTheCanonicalFormWithoutIdAndUnsetFields) {
  const std::string expected =
      sha256(R"({"action":{"argv":["ls"],"type":"exec"},"labels":{"a":"1","b":"2"}})");
  EXPECT_EQ(request_hash(with(R"("labels":{"a":"1","b":"2"})")), expected);
  EXPECT_EQ(request_hash(read(R"({"labels": {"b": "2", "a": "1"}, "operation_id": "x",
                                  "checks": [], "environment": {"kind": "code", "write": false},
                                  "action": {"argv_base64": ["bHM="], "type": "exec"}})")),
            expected);
}

TEST(RequestHash, ChangesWithEveryDifferenceThatMatters) {
  const std::vector<std::string> variants = {
      R"("labels":{})",
      R"("run_id":"r")",
      R"("timeout_ms":1)",
      R"("artifacts":["a"])",
      R"("artifacts_base64":["/g=="])",
      R"("artifacts_base64":["/w=="])",
      R"("environment":{"env":{"A":""}})",
      R"("environment":{"cpu":0.5})",
      R"("environment":{"network":{"level":"open"}})",
      R"("checks":[{"type":"exit_code"}])",
      R"("checks":[{"type":"exit_code","equals":1}])",
      R"("checks":[{"type":"file","path":"a"}])",
      R"("checks":[{"type":"file","path":"a","exists":false}])"};
  std::set<std::string> hashes;
  for (const std::string& variant : variants) {
    const Proposal proposal = with(variant);
    EXPECT_TRUE(hashes.insert(request_hash(proposal)).second) << variant;
    EXPECT_EQ(request_hash(read(to_json_text(proposal))), request_hash(proposal)) << variant;
  }
}

TEST(Proposal, IsRefusedWithThePlaceAndTheCause) {
  EXPECT_THAT(error_from([] { read("{}"); }), HasSubstr("`action` is required"));
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"("identity":{})", "unknown key `identity`"},
      {R"("operation_id":"../x")", "the operation id"},
      {R"("environment":{"memory":1})", "the nearest known key is `memory_mb`"},
      {R"("environment":{"workspace":"here"})", "must be an absolute path"},
      {R"("environment":{"write":true})", "needs a workspace"},
      {R"("environment":{"env":{"A=B":"c"}})", "without `=`"},
      {R"("environment":{"cwd":"a\u0000"})", "NUL"},
      {R"("checks":[{"type":"vibes"}])", "checks[0].type: `vibes` is not one of"},
      {R"("checks":[{"type":"output"}])", "an output check needs"},
      {R"("checks":[{"type":"output","content_hash":"sha256:AB"}])", "64 lower-case hex"},
      {R"("checks":[{"type":"changes"}])", "a changes check needs"},
      {R"("checks":[{"type":"file","path":"a/../b"}])", "plain path inside the workspace"},
      {R"("checks":[{"type":"file","path":"a","exists":false,"contains":"x"}])", "no content"},
      {R"("checks":[{"type":"command","command":" "}])", "is empty"},
      {R"("checks":[{"type":"command","command":"t","files":[{"path":"/etc/x"}]}])", "plain path"},
      {R"("checks":[{"type":"command","command":"t"}],"environment":{"workspace":"/w","write":true})",
       "needs the unchanged base"}};
  for (const auto& refused : cases) {
    EXPECT_THAT(error_from([&] { with(refused.first); }), HasSubstr(refused.second));
  }
}

struct Bound {
  std::size_t accepted;
  std::size_t refused;
  std::function<void(Proposal&, std::size_t)> set;
};

std::vector<Bound> bounds() {
  const auto text = [](std::size_t size) { return std::string(size, 'a'); };
  const auto list = [](std::size_t size) { return std::vector<std::string>(size, "a"); };
  using Size = std::size_t;
  return {
      {128, 129, [=](Proposal& made, Size size) { made.operation_id = text(size); }},
      {1, 0, [=](Proposal& made, Size size) { made.action = ExecAction{list(size)}; }},
      {131'071, 131'072,
       [=](Proposal& made, Size size) { made.action = ExecAction{{text(size)}}; }},
      {209'715, 209'716, [=](Proposal& made, Size size) { made.action = ExecAction{list(size)}; }},
      {1, 0, [](Proposal& made, Size size) { made.timeout = Duration(size); }},
      {604'800'000, 604'800'001, [](Proposal& made, Size size) { made.timeout = Duration(size); }},
      {32, 33, [](Proposal& made, Size size) { made.checks.resize(size); }},
      {256, 257, [=](Proposal& made, Size size) { made.artifacts = list(size); }},
      {1024, 1025, [=](Proposal& made, Size size) { made.labels["a"] = text(size); }},
      {8, 7, [](Proposal& made, Size size) { made.environment.budget.memory_mb = size; }},
      {1, 0, [](Proposal& made, Size size) { made.environment.budget.disk_mb = size; }},
      {4'000'000, 4'000'001,
       [](Proposal& made, Size size) { made.environment.budget.pids = size; }},
      {4096, 4097, [](Proposal& made, Size size) { made.environment.budget.cpu = size; }},
      {64, 65, [](Proposal& made, Size size) { made.environment.mounts.assign(size, {"/a"}); }},
      {131'069, 131'070,
       [=](Proposal& made, Size size) { made.environment.env["A"] = text(size); }},
      {4095, 4096, [=](Proposal& made, Size size) { made.checks = {FileCheck{text(size)}}; }},
      {65'536, 65'537,
       [=](Proposal& made, Size size) { made.checks = {CommandCheck{text(size)}}; }},
      {32, 33, [=](Proposal& made, Size size) { made.checks = {CommandCheck{"t", list(size)}}; }},
  };
}

TEST(Proposal, IsAcceptedAtEachLimitAndRefusedBeyondIt) {
  for (const Bound& bound : bounds()) {
    Proposal proposal{.action = ExecAction{{"ls"}}};
    bound.set(proposal, bound.accepted);
    EXPECT_NO_THROW(proposal.validate()) << bound.accepted;
    bound.set(proposal, bound.refused);
    EXPECT_THROW(proposal.validate(), Error) << bound.refused;
  }
}

TEST(Task, NeedsStepsWithNamesOfTheirOwn) {
  const auto complaint = [](std::vector<TaskStep> steps) {
    return error_from([&] { Task{.steps = std::move(steps)}.validate(); });
  };
  const TaskStep build{"build", ExecAction{{"make"}}};
  EXPECT_EQ(complaint({build}), "(no error)");
  EXPECT_THAT(complaint({}), HasSubstr("at least one step"));
  EXPECT_THAT(complaint({build, build}), HasSubstr("a name of its own"));
  EXPECT_THAT(complaint({build, {"empty"}}), HasSubstr("step `empty`: `argv`"));
}

TEST(Operation, RoundTripsWithPathsThatAreNotUtf8) {
  const Operation operation{.proposal = with(R"("checks":[{"type":"changes","empty":false}])"),
                            .result = ExecutionResult{.ending = {.signal = 9}},
                            .changes = {{"caf\xE9", ChangeKind::deleted}},
                            .created_at = now()};
  const auto copy = from_json_text<Operation>(to_json_text(operation), "the record");
  EXPECT_EQ(copy.changes.at(0).path, "caf\xE9");
  EXPECT_EQ(to_json_text(copy), to_json_text(operation));
}

TEST(Interrupts, DeliverEachSignalOnceAndKeepACancel) {
  Interrupts interrupts;
  EXPECT_FALSE(wait_readable(interrupts.wakeup().descriptor(), Duration(0)));
  for (const int number : {64, 0, 2, 65}) {
    interrupts.signal(number);
  }
  interrupts.cancel();
  EXPECT_TRUE(wait_readable(interrupts.wakeup().descriptor(), Duration(0)));
  EXPECT_THAT(interrupts.take_signals(), ElementsAre(2, 64));
  EXPECT_THAT(interrupts.take_signals(), ElementsAre());
  EXPECT_TRUE(interrupts.cancelled());
}

}  // namespace
}  // namespace provost
