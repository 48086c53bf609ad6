#include "verifier/verify.h"

#include <sys/mman.h>

#include <map>

#include <gmock/gmock.h>

#include "base/hash.h"
#include "support/error_from.h"
#include "verifier/content_scan.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// Holds artifacts in memory, and answers commands from a script.
class ScriptedWorld : public World {
 public:
  struct Reply {
    Ending ending{.exit_code = 0};
    std::string output;
  };

  std::map<std::string, std::string> stored;
  std::map<std::string, Reply> replies;
  std::vector<std::string> calls;
  std::string failing_call;

  Artifact store(ArtifactKind kind, const std::string& path, const std::string& bytes) {
    const std::string id = "art_" + std::to_string(stored.size());
    stored[id] = bytes;
    return {.artifact_id = id, .kind = kind, .path = path, .content_hash = sha256(bytes)};
  }

  Descriptor open(const Artifact& artifact) override {
    record("open");
    Descriptor file(memfd_create("artifact", MFD_CLOEXEC));
    write_all(file.get(), stored.at(artifact.artifact_id));
    return file;
  }

  std::unique_ptr<CheckSite> fresh_site(const CommandCheck&, std::size_t check_number) override {
    record("site " + std::to_string(check_number));
    return std::make_unique<Site>(*this);
  }

 private:
  class Site : public CheckSite {
   public:
    explicit Site(ScriptedWorld& world) : world_(world) {}

    std::string environment_id() const override { return "env_check"; }
    void put_files(const std::vector<CheckFile>&) override { world_.record("put"); }

    Ran run(const std::string& command, const std::string& log_name) override {
      world_.record(log_name + " " + command);
      const Reply& reply = world_.replies[command];
      const Artifact log = world_.store(ArtifactKind::check_log, log_name, reply.output);
      return {{reply.ending, {reply.output, reply.output.size(), 0, log.artifact_id}}, {log}};
    }

    Kept collect(const std::vector<std::string>&, const std::vector<std::string>&) override {
      world_.record("collect");
      return {{world_.store(ArtifactKind::check_file, "report.xml", "<x/>")},
              TestCounts{.total = 4},
              {"answer-42 is a symlink"}};
    }

   private:
    ScriptedWorld& world_;
  };

  void record(const std::string& call) {
    calls.push_back(call);
    if (call == failing_call) {
      throw Error("the disk is gone");
    }
  }
};

class Verify : public testing::Test {
 protected:
  Verification all(const std::vector<Check>& checks) {
    std::vector<DeclaredCheck> declared;
    declared.reserve(checks.size());
    for (const Check& check : checks) {
      declared.push_back({check, "caller"});
    }
    return verify(operation_, workspace_, declared, world_);
  }

  Verdict verdict(const Check& check) { return all({check}).verdict; }
  CheckResult outcome(const Check& check) { return all({check}).checks.at(0); }

  void print(const std::string& bytes) {
    operation_.artifacts.push_back(
        world_.store(ArtifactKind::standard_output, "stdout.log", bytes));
    operation_.result->standard_output = {"", bytes.size(), 0,
                                          operation_.artifacts.back().artifact_id};
  }

  void change(const std::vector<std::string>& paths) {
    operation_.changes.clear();
    for (const std::string& path : paths) {
      operation_.changes.push_back({path});
    }
    operation_.artifacts = {world_.store(ArtifactKind::patch, "patch.diff", "the patch")};
  }

  ScriptedWorld world_;
  WorkspaceFindings workspace_;
  Operation operation_{.operation_id = "op_1",
                       .run_id = "run_1",
                       .environment_id = "env_action",
                       .result = ExecutionResult{.ending = {.exit_code = 0}},
                       .ended_at = now()};
};

TEST_F(Verify, WithoutChecksGivesOnlyEvidenceOfExecution) {
  print("hello\n");
  const Verification verification = all({});
  EXPECT_EQ(verification.verdict, Verdict::unverified);
  EXPECT_THAT(verification.checks, IsEmpty());
  ASSERT_EQ(verification.evidence.size(), 1U);
  const Evidence& evidence = verification.evidence[0];
  EXPECT_EQ(evidence.type, "execution");
  EXPECT_EQ(evidence.environment_id, "env_action");
  EXPECT_EQ(evidence.exit_code, 0);
  EXPECT_EQ(evidence.stdout_hash, sha256("hello\n"));
  EXPECT_EQ(evidence.stderr_hash, sha256(""));
  EXPECT_GT(evidence.observed_at, operation_.ended_at);
}

TEST_F(Verify, AddsTheExitCodeCheckUnlessOneIsDeclared) {
  const ChangesCheck unchanged{.empty = true};
  EXPECT_EQ(verdict(unchanged), Verdict::verified);
  operation_.result->ending.exit_code = 3;
  EXPECT_EQ(verdict(unchanged), Verdict::failed);
  EXPECT_EQ(all({unchanged}).checks.at(1).declared_by, "default");
  EXPECT_EQ(all({unchanged, ExitCodeCheck{3}}).verdict, Verdict::verified);
}

TEST_F(Verify, ACommandThatWasStoppedNeverPassesEvenWithExitZero) {
  for (const EndReason reason : {EndReason::timeout, EndReason::cancelled, EndReason::memory_limit,
                                 EndReason::disk_limit, EndReason::output_limit}) {
    operation_.result->ending.reason = reason;
    const Verification verification = all({CommandCheck{"test"}});
    const bool cut_short = reason == EndReason::timeout || reason == EndReason::cancelled;
    EXPECT_EQ(verification.verdict,
              reason == EndReason::cancelled ? Verdict::inconclusive : Verdict::failed);
    EXPECT_EQ(verification.checks[0].status,
              cut_short ? CheckStatus::skipped : CheckStatus::passed);
  }
  operation_.result.reset();
  EXPECT_EQ(verdict(ExitCodeCheck{}), Verdict::inconclusive);
}

TEST_F(Verify, ReadsOutputFromTheStoreAndNoticesTampering) {
  print("3 passed\n");
  const OutputCheck check{.content = {.contains = "passed"}};
  EXPECT_EQ(verdict(check), Verdict::verified);
  EXPECT_EQ(outcome(OutputCheck{Stream::standard_error, check.content}).detail,
            "stderr does not contain `passed`");
  world_.stored.begin()->second = "4 passed\n";
  EXPECT_EQ(verdict(check), Verdict::inconclusive);
  operation_.artifacts.clear();
  EXPECT_EQ(verdict(OutputCheck{.content = {.not_contains = "passed"}}), Verdict::inconclusive);
}

TEST_F(Verify, JudgesFiles) {
  operation_.artifacts = {world_.store(ArtifactKind::file, "out.txt", "42\n"),
                          world_.store(ArtifactKind::patch, "patch.diff", "the patch")};
  workspace_.irregular_files = {"link"};
  EXPECT_EQ(all({FileCheck{"out.txt"}}).evidence.at(1).content_hash, sha256("42\n"));
  EXPECT_EQ(verdict(FileCheck{"out.txt", {}, {.content_hash = sha256("42\n")}}), Verdict::verified);
  EXPECT_EQ(verdict(FileCheck{"out.txt", {}, {.content_hash = sha256("41\n")}}), Verdict::failed);
  EXPECT_EQ(verdict(FileCheck{"out.txt", false}), Verdict::failed);
  EXPECT_EQ(verdict(FileCheck{"patch.diff"}), Verdict::failed);
  EXPECT_EQ(verdict(FileCheck{"absent", false}), Verdict::verified);
  EXPECT_EQ(verdict(FileCheck{"link"}), Verdict::failed);
  EXPECT_EQ(verdict(FileCheck{"link", false}), Verdict::failed);
  world_.failing_call = "open";
  EXPECT_EQ(verdict(FileCheck{"out.txt"}), Verdict::inconclusive);
}

TEST_F(Verify, JudgesChangesAndNamesTheOffendingPaths) {
  EXPECT_EQ(verdict(ChangesCheck{.empty = false}), Verdict::failed);
  change({"src/a.c"});
  const ChangesCheck check{.only = {"src"}, .protect = {"*.lock"}, .empty = false};
  EXPECT_EQ(verdict(check), Verdict::verified);
  EXPECT_EQ(verdict(ChangesCheck{.empty = true}), Verdict::failed);
  change({"src/a.c", "src/x.lock", "tests/src/\x1b.c"});
  EXPECT_EQ(outcome(check).detail,
            "the patch touches paths outside src: tests/src/\\x1b.c; "
            "the patch touches protected paths: src/x.lock");
}

TEST_F(Verify, AnUnsoundPatchIsNeitherPassedNorFailed) {
  const auto expect_inconclusive = [&] {
    EXPECT_EQ(verdict(ChangesCheck{.only = {"src"}}), Verdict::inconclusive);
    EXPECT_EQ(verdict(CommandCheck{"test"}), Verdict::inconclusive);
    EXPECT_EQ(verdict(FileCheck{"src/a.c", false}), Verdict::inconclusive);
    EXPECT_THAT(world_.calls, IsEmpty());
  };
  workspace_.failure = "no space";
  expect_inconclusive();
  workspace_.failure.reset();
  change({"src/a.c"});
  operation_.changes[0].conflict = true;
  expect_inconclusive();
  operation_.result->ending.exit_code = 1;
  EXPECT_EQ(verdict(CommandCheck{"test"}), Verdict::failed);
}

const CommandCheck full_check{
    .command = "test", .setup = {"a", "b"}, .files = {{"t.py", "x"}}, .junit = {"*.xml"}};

TEST_F(Verify, RunsCheapChecksFirstAndEachCommandInItsOwnSite) {
  change({"src/a.c"});
  print("ok");
  const Verification verification =
      all({full_check, OutputCheck{.content = {.contains = "no"}}, CommandCheck{"lint"}});
  EXPECT_THAT(world_.calls, ElementsAre("open", "site 1", "put", "setup-1 a", "setup-2 b", "put",
                                        "command test", "collect", "site 3", "command lint"));
  EXPECT_EQ(verification.verdict, Verdict::failed);
  const CheckResult& result = verification.checks.at(0);
  EXPECT_EQ(result.status, CheckStatus::passed);
  EXPECT_EQ(result.tests.value_or(TestCounts{}).total, 4U);
  EXPECT_EQ(result.artifact_ids.size(), 4U);
  EXPECT_EQ(verification.artifacts.size(), 5U);
  const Evidence& evidence = verification.evidence.at(1);
  EXPECT_EQ(result.evidence_id, evidence.evidence_id);
  EXPECT_EQ(evidence.environment_id, "env_check");
  EXPECT_EQ(evidence.content_hash, sha256("the patch"));
}

TEST_F(Verify, AFaultAtAnyStepOfACommandCheckIsInconclusive) {
  for (const char* call : {"site 1", "put", "setup-2 b", "command test", "collect"}) {
    world_.failing_call = call;
    EXPECT_EQ(verdict(full_check), Verdict::inconclusive) << call;
    EXPECT_EQ(outcome(full_check).detail, "the disk is gone");
  }
  world_.replies["test"].ending.exit_code = 1;
  EXPECT_EQ(verdict(full_check), Verdict::failed);
}

TEST_F(Verify, TellsAFailedCommandFromOneThatCouldNotAnswer) {
  const CommandCheck check{.command = "test", .setup = {"install"}, .timeout = Duration(2000)};
  world_.replies["test"] = {{.exit_code = 1}, "auth.test.js: token expired\n"};
  EXPECT_EQ(verdict(check), Verdict::failed);
  EXPECT_EQ(outcome(check).detail, "auth.test.js: token expired");
  EXPECT_EQ(outcome(check).exit_code, 1);
  world_.replies["test"] = {{.exit_code = 0, .reason = EndReason::timeout}};
  EXPECT_EQ(verdict(check), Verdict::failed);
  EXPECT_EQ(outcome(check).detail, "timeout after 2s");
  world_.replies["test"] = {{.signal = 15, .reason = EndReason::cancelled}};
  EXPECT_EQ(verdict(check), Verdict::inconclusive);
  world_.replies = {{"install", {{.exit_code = 1}}}};
  EXPECT_EQ(verdict(check), Verdict::inconclusive);
  EXPECT_EQ(outcome(check).detail, "the set-up `install` did not succeed: exit 1");
}

TEST_F(Verify, RestrictsWhatHasMetAcceptanceFiles) {
  EXPECT_TRUE(outcome(full_check).restricted);
  EXPECT_THAT(all({full_check}).warnings, ElementsAre(Not(HasSubstr("answer-42"))));
  const CommandCheck open_check{.command = "test", .junit = {"*.xml"}};
  EXPECT_FALSE(outcome(open_check).restricted);
  EXPECT_THAT(all({open_check}).warnings, ElementsAre(HasSubstr("answer-42")));
}

TEST_F(Verify, WarnsWhenThePatchChangesHowTestsAreRun) {
  change({"ci/run-tests.sh", "src/a.c"});
  for (const char* command : {"./ci/run-tests.sh", "make && sh '/workspace/ci/run-tests.sh' -q",
                              "cd ci; ./run-tests.sh"}) {
    EXPECT_THAT(all({CommandCheck{command}}).warnings, ElementsAre(HasSubstr("ci/run-tests.sh")));
  }
  EXPECT_THAT(all({CommandCheck{"./run-tests.sh; grep -q fixed src/a.c"}}).warnings, IsEmpty());
  workspace_.test_setup_changes = {"package.json"};
  EXPECT_THAT(all({CommandCheck{"npm test"}}).warnings, ElementsAre(HasSubstr("package.json")));
  EXPECT_THAT(all({ExitCodeCheck{}}).warnings, IsEmpty());
}

TEST(CheckPattern, IsRefusedUnlessRe2AcceptsIt) {
  validate_check_pattern(FileCheck{"a", {}, {.matches = "^(a|b)+$"}});
  validate_check_pattern(CommandCheck{"("});
  EXPECT_THAT(error_from([] { validate_check_pattern(OutputCheck{.content = {.matches = "(a"}}); }),
              HasSubstr("missing )"));
}

CheckStatus scan(const ContentConditions& conditions, std::string_view bytes, std::size_t block) {
  ContentScan scanner(conditions);
  for (std::size_t at = 0; at < bytes.size(); at += block) {
    scanner.feed(bytes.substr(at, block));
  }
  return scanner.finish().status;
}

TEST(ContentScan, GivesTheSameAnswerHoweverTheBytesAreSplit) {
  const std::string bytes = "one \xFF\ntwo words\nlast";
  const std::vector<ContentConditions> met = {{.contains = "\ntwo words\nl"},
                                              {.not_contains = "words last"},
                                              {.matches = "^two \\w+$"},
                                              {.matches = "\\Atwo words\\z"},
                                              {.matches = "^last$"}};
  const std::vector<ContentConditions> unmet = {{.contains = "lasts"},
                                                {.not_contains = "words\nlast"},
                                                {.matches = "words\\slast"},
                                                {.matches = "^words"},
                                                {.matches = "^$"}};
  for (std::size_t block = 1; block <= bytes.size(); ++block) {
    for (std::size_t index = 0; index < met.size(); ++index) {
      EXPECT_EQ(scan(met[index], bytes, block), CheckStatus::passed) << index << " " << block;
      EXPECT_EQ(scan(unmet[index], bytes, block), CheckStatus::failed) << index << " " << block;
    }
    EXPECT_EQ(scan({.matches = "^$"}, "a\n", block), CheckStatus::failed);
    EXPECT_EQ(scan({.matches = "^$"}, "a\n\nb\n", block), CheckStatus::passed);
  }
}

TEST(ContentScan, DoesNotGuessAboutALineThatIsTooLong) {
  const std::string line = "a" + std::string(longest_matched_line - 2, 'x') + "b";
  EXPECT_EQ(scan({.matches = "^a.*b$"}, line, mebibyte), CheckStatus::passed);
  EXPECT_EQ(scan({.matches = "^x"}, line, mebibyte), CheckStatus::failed);
  const std::string longer = line + std::string(2 * mebibyte, 'x') + "c";
  EXPECT_EQ(scan({.matches = "xc$"}, longer, mebibyte), CheckStatus::passed);
  EXPECT_EQ(scan({.matches = "^x|x$"}, longer, mebibyte), CheckStatus::inconclusive);
}

}  // namespace
}  // namespace provost
