#include <sys/wait.h>

#include <gmock/gmock.h>

#include "execution/workspace/collector/collected.h"
#include "execution/workspace/collector/programs.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::UnorderedElementsAre;

class KeptFile : public testing::Test, protected TestWorkspace {
 protected:
  Collected keep(CollectRequest wanted) const {
    wanted.layers.merged = merged;
    return run_collector(wanted);
  }
};

TEST_F(KeptFile, PatternsTakeEachRegularFileOnceAndNothingFromOutside) {
  scratch.write("outside/decoy.log", "made-up secret");
  write_tree(merged, {{".gitignore", {"out/"}},
                      {"out/a.log", {"a"}},
                      {"out/empty", {""}},
                      {"other", {"x"}},
                      {".git/b.log", {"x"}},
                      {"link.log", {"../outside/decoy.log", FileMode::symlink}},
                      {"escape", {"../outside", FileMode::symlink}}});
  shell(merged, "mkfifo fifo.log");
  const Collected collected =
      keep({.artifacts = {"*.log", "out", "escape/*"}, .files = {"out/a.log"}});
  EXPECT_EQ(collected.files,
            (std::map<std::string, std::string>{{"out/a.log", "a"}, {"out/empty", ""}}));
  EXPECT_THAT(
      collected.summary.warnings,
      UnorderedElementsAre(HasSubstr("artifact pattern: escape/*"), HasSubstr("symlink: link.log"),
                           HasSubstr("no regular file: fifo.log")));
}

TEST_F(KeptFile, ExactPathsTellMissingFromIrregular) {
  scratch.write("outside/decoy", "made-up secret");
  write_tree(merged, {{"a/file", {"x"}}, {"link", {"../outside", FileMode::symlink}}});
  const Collected collected =
      keep({.files = {"a/file", "a", "absent", "a/file/below", "link", "link/decoy"}});
  EXPECT_THAT(collected.files, ElementsAre(Key("a/file")));
  EXPECT_THAT(collected.summary.irregular_files, ElementsAre("a", "link", "link/decoy"));
  EXPECT_THAT(collected.summary.warnings, IsEmpty());
  EXPECT_THROW(keep({.files = {"../outside/decoy"}}), Error);
}

TEST_F(KeptFile, HolesAreLimited) {
  shell(merged, "truncate -s 1M small; truncate -s 1T huge");
  Collected collected = keep({.files = {"small", "huge"}});
  EXPECT_THAT(collected.files, ElementsAre(Key("small")));
  EXPECT_EQ(collected.files["small"].size(), mebibyte);
  EXPECT_THAT(collected.summary.irregular_files, ElementsAre("huge"));
  EXPECT_THAT(collected.summary.warnings, ElementsAre(HasSubstr("holes")));
}

TEST_F(KeptFile, TheNumberOfFilesIsLimited) {
  shell(merged, "seq 10000 | xargs touch");
  EXPECT_EQ(keep({.artifacts = {"*"}}).files.size(), most_kept_files);
  shell(merged, "touch one_more");
  const Collected collected = keep({.artifacts = {"*"}, .files = {"one_more"}});
  EXPECT_EQ(collected.files.size(), most_kept_files);
  EXPECT_TRUE(collected.files.contains("one_more"));
  EXPECT_THAT(collected.summary.warnings, ElementsAre(HasSubstr("limit of 10000 files")));
}

TEST_F(KeptFile, JUnitReportsAreCountedByTheirCases) {
  write_tree(merged, {{"a.xml",
                       {"<testsuites tests='99'><testsuite><testcase/><testcase><failure/><error/>"
                        "</testcase><testcase><skipped/></testcase></testsuite></testsuites>"}},
                      {"b.xml", {"<testsuite><testcase><error>x</error></testcase></testsuite>"}},
                      {"bad/cut.xml", {"<testsuite><testcase/>"}},
                      {"bad/entity.xml",
                       {"<!DOCTYPE t [<!ENTITY e 'x'>]><testsuite><testcase/></testsuite>"}},
                      {"bad/other.xml", {"<project/>"}}});
  const Collected collected = keep({.artifacts = {"a.xml"}, .junit = {"*.xml"}});
  const TestCounts counts = collected.summary.tests.value_or(TestCounts());
  EXPECT_THAT((std::array{counts.total, counts.failed, counts.skipped}), ElementsAre(4, 2, 1));
  EXPECT_EQ(collected.files.size(), 5);
  EXPECT_THAT(collected.summary.warnings,
              ElementsAre(HasSubstr("bad/cut.xml, bad/entity.xml, bad/other.xml")));
  EXPECT_FALSE(keep({.junit = {"bad"}}).summary.tests);
}

class Bundle : public testing::Test, protected TestWorkspace {
 protected:
  // Runs `action` in a copy of the base, which stands for the overlay.
  Collected collect_after(const std::string& action) const {
    shell(scratch.path(), "cp -a base/. merged; mkdir upper/.git");
    shell(merged, action);
    return collect();
  }

  std::string after_pulling(Collected collected, const std::string& folder) const {
    EXPECT_THAT(collected.summary.warnings, IsEmpty());
    scratch.write("bundle", collected.items[ArtifactKind::bundle]);
    shell(folder, "git bundle verify ../bundle; git pull --ff-only ../bundle");
    return shell(folder, "git log --format=%s");
  }

  const std::string init_ = "git init -q -b main;";
  const std::string first_ = init_ + "git commit -q --allow-empty -m first;";
  const std::string second_ = "echo x > file; git add file; git commit -qm second;";
};

TEST_F(Bundle, HoldsTheNewCommitsOfEveryRef) {
  shell(base, first_ + "git tag -a old -m old; git gc -q");
  const Collected collected = collect_after(
      "git checkout -qb side; git commit -q --allow-empty -m aside; git checkout -q main;" +
      second_);
  EXPECT_EQ(after_pulling(collected, base), "second\nfirst\n");
  EXPECT_THAT(shell(base, "git bundle verify ../bundle"), HasSubstr("requires this ref"));
  EXPECT_EQ(shell(base, "git fetch -q ../bundle side; git log -1 --format=%s FETCH_HEAD"),
            "aside\n");
}

TEST_F(Bundle, ComesFromADetachedHeadInASha256Repository) {
  shell(base, "git init -q --object-format=sha256; git commit -q --allow-empty -m first");
  EXPECT_EQ(after_pulling(collect_after("git checkout -q --detach;" + second_), base),
            "second\nfirst\n");
}

TEST_F(Bundle, ComesFromARepositoryWithoutCommits) {
  shell(base, init_);
  EXPECT_EQ(after_pulling(collect_after(second_), base), "second\n");
}

TEST_F(Bundle, ComesFromANewRepositoryAndMayBeLarge) {
  const Collected collected =
      collect_after(init_ + "head -c 9M /dev/urandom > big; git add big;" + second_);
  shell(base, init_);
  EXPECT_EQ(after_pulling(collected, base), "second\n");
  EXPECT_EQ(read_tree(base), read_tree(merged));
}

TEST_F(Bundle, ComesFromALinkedWorktree) {
  shell(scratch.path(),
        "mkdir main; cd main;" + first_ +
            "git worktree add -q ../merged; cp -a ../main ../host; cp ../merged/.git ../base");
  shell(merged, second_);
  CollectRequest linked = request();
  linked.layers.base_git_folder = scratch / "host/.git/worktrees/merged";
  linked.layers.base_git_common_folder = scratch / "host/.git";
  EXPECT_EQ(after_pulling(run_collector(linked), scratch / "host"), "second\nfirst\n");
}

TEST_F(Bundle, SurvivesACommitOnTheHostDuringTheRun) {
  shell(base, first_);
  collect_after(second_);
  shell(base, "git checkout -qb host; git commit -q --allow-empty -m host; git checkout -q main");
  EXPECT_EQ(after_pulling(collect(), base), "second\nfirst\n");
}

TEST_F(Bundle, IsAbsentWithoutNewCommits) {
  shell(base, first_ + second_);
  const Collected collected = collect_after("git branch other; git reset -q --hard HEAD~");
  EXPECT_THAT(collected.items, IsEmpty());
  EXPECT_THAT(collected.summary.warnings, IsEmpty());
}

TEST_F(Bundle, GitStartsOnlyIfARefMovedAndItsFailureCostsNoPatch) {
  shell(base, first_);
  scratch.write("upper/file", "x");
  EXPECT_THAT(collect_after("git pack-refs --all; echo '[broken' > .git/config").summary.warnings,
              IsEmpty());
  shell(merged, "cp ../base/.git/refs/heads/main .git/refs/heads/moved");
  const Collected collected = collect();
  EXPECT_THAT(collected.items, ElementsAre(Key(ArtifactKind::patch)));
  EXPECT_THAT(collected.summary.warnings, ElementsAre(HasSubstr("bad config")));
}

struct ProgramResult {
  int exit_code = 0;
  Descriptor output = file_holding("");
  Descriptor errors = file_holding("");
};

ProgramResult run_as_program(const std::function<int()>& program, std::string_view input = {}) {
  ProgramResult result;
  const Descriptor input_file = file_holding(input);
  lseek(input_file.get(), 0, SEEK_SET);
  const pid_t child = fork();
  if (child == 0) {
    dup2(input_file.get(), STDIN_FILENO);
    dup2(result.output.get(), STDOUT_FILENO);
    dup2(result.errors.get(), STDERR_FILENO);
    _exit(program());
  }
  int status = 0;
  waitpid(child, &status, 0);
  result.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  return result;
}

TEST_F(KeptFile, TheCollectProgramAnswersOrExplains) {
  write_tree(merged, {{"a", {"x"}}});
  const ProgramResult good =
      run_as_program(collect_main, R"({"files": ["a"], "layers": {"merged": ")" + merged + "\"}}");
  EXPECT_EQ(good.exit_code, 0);
  EXPECT_THAT(decode_answer(good.output.get()).files, ElementsAre(Key("a")));
  const ProgramResult bad = run_as_program(collect_main, "{");
  EXPECT_EQ(bad.exit_code, 2);
  EXPECT_THAT(read_at(bad.errors.get(), 0, 1000), HasSubstr("the request"));
}

TEST(MergeProgram, TellsAResultFromAConflictAndAFailure) {
  const ScratchFolder scratch;
  std::string original = scratch.write("original", "1\r\n2\r\n3\r\n4");
  std::string yours = scratch.write("yours", "one\r\n2\r\n3\r\n4");
  std::string theirs = scratch.write("theirs", "1\r\n2\r\n3\r\nfour");
  std::string rival = scratch.write("rival", "uno\r\n2\r\n3\r\n4");
  const auto merge = [](std::vector<char*> words) {
    return run_as_program([&] { return merge_main(words); });
  };
  const ProgramResult clean = merge({original.data(), yours.data(), theirs.data()});
  EXPECT_EQ(clean.exit_code, 0);
  EXPECT_EQ(read_at(clean.output.get(), 0, 100), "one\r\n2\r\n3\r\nfour");
  EXPECT_EQ(merge({original.data(), yours.data(), rival.data()}).exit_code, 1);
  EXPECT_EQ(merge({original.data()}).exit_code, 2);
}

}  // namespace
}  // namespace provost
