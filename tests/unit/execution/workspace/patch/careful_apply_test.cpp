#include "execution/workspace/patch/careful_apply.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <future>

#include <gmock/gmock.h>

#include "execution/workspace/patch/test_patches.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// The exit code of a child that runs `action`, or minus the signal that ended it.
int in_child(const std::function<bool()>& action) {
  const pid_t child = fork();
  if (child == 0) {
    bool is_good = false;
    error_of([&] { is_good = action(); });
    _exit(is_good ? 0 : 1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

// From now on the kernel refuses renameat2 with any flag, as it does on NFS.
bool refuse_rename_flags() {
  std::array<sock_filter, 6> filter{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_renameat2, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args) + (4 * sizeof(__u64))),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{filter.size(), filter.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

class CarefulApply : public testing::Test {
 protected:
  void SetUp() override { start(sample_before(), sample_after()); }

  void start(const FileTree& before, const FileTree& after) {
    remove_tree(work_);
    write_tree(work_, before);
    patch_ = file_holding(patch_between(before, after));
    std::string text(originals_header);
    for (const auto& [path, file] : before) {
      text += format_original(file.content);
    }
    originals_ = file_holding(text);
  }

  ApplyRequest request(const std::string& faults = "") const {
    return {.patch_file = patch_.get(),
            .folder = work_,
            .journal_folder = scratch_ / "journal",
            .faults = Faults(faults)};
  }

  ApplyOutcome apply(const std::string& faults = "") const {
    return apply_carefully(request(faults));
  }

  ApplyOutcome merge() const {
    ApplyRequest merging = request();
    merging.three_way =
        ThreeWay{Originals(originals_.get()), [&](const MergeInput& input) {
                   scratch_.write("merge/original", input.original);
                   scratch_.write("merge/yours", input.yours);
                   scratch_.write("merge/theirs", input.theirs);
                   const ShellOutcome outcome =
                       try_shell(scratch_ / "merge", "git merge-file -p yours original theirs");
                   return outcome.succeeded ? std::optional(outcome.output) : std::nullopt;
                 }};
    return apply_carefully(merging);
  }

  bool is_killed(const std::string& faults) const {
    return in_child([&] { return apply(faults).status == ApplyStatus::applied; }) == -SIGKILL;
  }

  // Lets an apply wait at `step` while `action` runs, and returns the apply's error.
  std::string error_when_during(const std::string& step,
                                const std::function<void()>& action) const {
    const std::string marker = scratch_ / "held";
    auto running = std::async(std::launch::async,
                              [&] { return error_of([&] { apply(step + "=hold:" + marker); }); });
    while (!status_of(marker) && running.wait_for(Duration(1)) != std::future_status::ready) {
    }
    action();
    unlink(marker.c_str());
    return running.get();
  }

  // Every name with its type and permissions, so that folders and leftovers count too.
  std::string listing() const { return shell(work_, "find . -printf '%p %y %m\\n' | sort"); }
  std::string journals() const { return shell(scratch_.path(), "mkdir -p journal; ls journal"); }

  static std::vector<std::string> refused_paths(const ApplyOutcome& outcome) {
    EXPECT_EQ(outcome.status, ApplyStatus::refused);
    std::vector<std::string> paths;
    for (const Obstacle& obstacle : outcome.obstacles) {
      paths.push_back(obstacle.path);
    }
    return paths;
  }

  ScratchFolder scratch_;
  std::string work_ = scratch_ / "work";
  Descriptor patch_;
  Descriptor originals_;
};

// Three deletions, four exchanges, three folders to make, one to take out, and four additions.
constexpr int sample_moves = 15;

std::vector<std::string> steps_before_the_commit() {
  std::vector<std::string> steps{"apply_journal", "apply_verify", "apply_commit"};
  for (int index = 0; index < sample_moves; ++index) {
    steps.push_back("apply_stage_" + std::to_string(index));
    steps.push_back("apply_move_" + std::to_string(index));
  }
  return steps;
}

TEST_F(CarefulApply, AppliesOnceAndLeavesNothingElse) {
  shell(work_, "mkdir to_file/empty unrelated");
  EXPECT_EQ(apply().status, ApplyStatus::applied);
  EXPECT_EQ(read_tree(work_), sample_after());
  EXPECT_FALSE(status_of(work_ + "/gone"));
  EXPECT_TRUE(status_of(work_ + "/unrelated"));
  EXPECT_EQ(journals(), "");
  EXPECT_EQ(apply().status, ApplyStatus::already_applied);
}

TEST_F(CarefulApply, NamesEveryFileThatDiffersAndChangesNone) {
  shell(work_,
        "echo mine > edited; chmod +x gone/deep/file; rm script link; mkfifo link; mkdir new;"
        "echo mine > new/empty; echo mine > to_file/inner/stray");
  const std::string before = listing();
  EXPECT_THAT(refused_paths(apply()),
              ElementsAre("edited", "gone/deep/file", "link", "new/empty", "script", "to_file"));
  EXPECT_EQ(listing(), before);
}

TEST_F(CarefulApply, RefusesAPatchThatIsPartlyThereUnlessMerging) {
  scratch_.write("work/edited", sample_after().at("edited").content);
  EXPECT_THAT(refused_paths(apply()), ElementsAre("edited"));
  EXPECT_EQ(merge().status, ApplyStatus::applied);
  EXPECT_EQ(read_tree(work_), sample_after());
}

TEST_F(CarefulApply, WritesNeitherThroughASymlinkNorInsideGit) {
  start({{"a/old", {"1"}}}, {{"a/new", {"2"}}});
  shell(work_, "mv a ../outside; ln -s ../outside a; mkdir .git");
  EXPECT_THAT(refused_paths(merge()), ElementsAre("a/new", "a/old"));
  work_ += "/.git";
  EXPECT_THAT(error_of([&] { apply(); }), HasSubstr("inside .git"));

  work_ = scratch_ / "work";
  start({{"a/old", {"1"}}}, {{"a/old", {"2"}}});
  EXPECT_NE(error_when_during("apply_move_0", [&] { shell(work_, "mv a b; ln -s ../outside a"); }),
            "");
  EXPECT_EQ(read_tree(scratch_ / "outside"), (FileTree{{"old", {"1"}}}));
}

TEST_F(CarefulApply, KeepsOtherPermissionsAndTheOwner) {
  shell(work_, "chmod 440 edited; chmod 640 script");
  const uid_t owner = getuid() == 0 ? 4321 : getuid();
  ASSERT_EQ(chown((work_ + "/edited").c_str(), owner, static_cast<gid_t>(-1)), 0);
  apply();
  EXPECT_EQ(shell(work_, "stat -c %a edited script; stat -c %u edited"),
            "440\n750\n" + std::to_string(owner) + '\n');
}

TEST_F(CarefulApply, RollsBackWhicheverStepFails) {
  const std::string before = listing();
  for (const std::string& step : steps_before_the_commit()) {
    EXPECT_THAT(error_of([&] { apply(step + "=fail"); }), HasSubstr(step));
    ASSERT_EQ(read_tree(work_), sample_before()) << step;
    ASSERT_EQ(listing(), before) << step;
    ASSERT_EQ(journals(), "") << step;
  }
  EXPECT_EQ(apply("apply_move_" + std::to_string(sample_moves) + "=fail").status,
            ApplyStatus::applied);
}

TEST_F(CarefulApply, TheNextApplyRollsBackWhereverOneWasKilled) {
  const std::string before = listing();
  std::vector<std::string> plans = steps_before_the_commit();
  for (int index = 0; index < sample_moves; ++index) {
    plans.push_back("apply_commit=fail,apply_undo_" + std::to_string(index));
    plans.push_back("apply_commit=fail,apply_clean_" + std::to_string(index));
  }
  for (const std::string& plan : plans) {
    ASSERT_TRUE(is_killed(plan + "=kill")) << plan;
    EXPECT_THROW(apply("apply_journal=fail"), Error);
    ASSERT_EQ(read_tree(work_), sample_before()) << plan;
    ASSERT_EQ(listing(), before) << plan;
  }
  ASSERT_TRUE(is_killed("apply_move_9=kill"));
  EXPECT_THAT(apply().notes, ElementsAre(HasSubstr("rolled back")));
  EXPECT_EQ(read_tree(work_), sample_after());
}

TEST_F(CarefulApply, TheNextApplyFinishesOneThatWasKilledAfterItsCommit) {
  ASSERT_TRUE(is_killed("apply_clean_1=kill"));
  EXPECT_EQ(apply().status, ApplyStatus::already_applied);
  EXPECT_EQ(read_tree(work_), sample_after());
  EXPECT_FALSE(status_of(work_ + "/gone"));
}

TEST_F(CarefulApply, ASignalToEndWaitsUntilTheFolderIsWhole) {
  const std::string marker = scratch_ / "held";
  const pid_t child = fork();
  if (child == 0) {
    error_of([&] { apply("apply_move_5=hold:" + marker); });
    _exit(0);
  }
  while (!status_of(marker)) {
    ASSERT_EQ(waitpid(child, nullptr, WNOHANG), 0);
  }
  kill(child, SIGTERM);
  unlink(marker.c_str());
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(WTERMSIG(status), SIGTERM);
  EXPECT_EQ(read_tree(work_), sample_after());
}

TEST_F(CarefulApply, RecoveryKeepsEditsMadeSinceTheKill) {
  start({{"deleted", {"old d"}}, {"edited", {"old e"}}, {"other", {"old"}}},
        {{"added", {"new"}}, {"edited", {"new"}}, {"other", {"new"}}});
  ASSERT_TRUE(is_killed("apply_commit=kill"));
  shell(work_, "for name in added deleted edited; do printf mine > $name; done");
  const ApplyOutcome outcome = apply();
  EXPECT_THAT(refused_paths(outcome), ElementsAre("added", "deleted", "edited"));
  EXPECT_THAT(outcome.notes, Contains(HasSubstr("edited.provost-")));
  EXPECT_EQ(shell(work_, "cat added deleted edited other *.orig"), "mineminemineoldold dold e");
  EXPECT_EQ(read_tree(work_).size(), 6);
}

TEST_F(CarefulApply, AFileSavedAfterTheCheckIsNotLost) {
  for (const std::string step : {"apply_stage_0", "apply_move_0"}) {
    for (const std::string path :
         {"edited", "script", "gone/deep/file", "to_file/late", "new/empty"}) {
      start(sample_before(), sample_after());
      const std::string error =
          error_when_during(step, [&] { scratch_.write("work/" + path, "mine"); });
      EXPECT_THAT(error, HasSubstr("changed while the patch was being applied")) << path;
      FileTree expected = sample_before();
      expected[path] = {"mine"};
      EXPECT_EQ(read_tree(work_), expected) << step << ' ' << path;
    }
  }
}

TEST_F(CarefulApply, TwoAppliesToOneFolderExcludeEachOther) {
  ApplyRequest second = request();
  second.patience = Duration(20);
  second.journal_folder = scratch_ / "another home";
  const auto try_second = [&] {
    EXPECT_THAT(error_of([&] { apply_carefully(second); }), HasSubstr("another apply"));
  };
  EXPECT_EQ(error_when_during("apply_move_3", try_second), "");
  EXPECT_EQ(apply_carefully(second).status, ApplyStatus::already_applied);
}

TEST_F(CarefulApply, WorksWhereRenamesTakeNoFlags) {
  const auto fail_then_apply = [&] {
    return refuse_rename_flags() && !error_of([&] { apply("apply_commit=fail"); }).empty() &&
           read_tree(work_) == sample_before() && apply().status == ApplyStatus::applied;
  };
  EXPECT_EQ(in_child(fail_then_apply), 0);
  EXPECT_EQ(read_tree(work_), sample_after());
}

TEST_F(CarefulApply, MergesContentAndModeFromBothSides) {
  start({{"mode", {"a\n"}}, {"text", {"1\n2\n3\n4\n5\n"}}, {"binary", {"a"}}},
        {{"mode", {"a\n", FileMode::executable}},
         {"text", {"1\n2\n3\n4\nfive\n"}},
         {"binary", {"b"}}});
  shell(work_, "echo mine > mode; sed -i s/1/one/ text; chmod +x binary");
  EXPECT_THAT(refused_paths(apply()), ElementsAre("binary", "mode", "text"));
  EXPECT_THAT(merge().merged, ElementsAre("binary", "mode", "text"));
  EXPECT_EQ(read_tree(work_), (FileTree{{"binary", {"b", FileMode::executable}},
                                        {"mode", {"mine\n", FileMode::executable}},
                                        {"text", {"one\n2\n3\n4\nfive\n"}}}));
  EXPECT_EQ(merge().status, ApplyStatus::already_applied);
}

TEST_F(CarefulApply, ARealConflictChangesNothing) {
  start({{"binary", {"a"}}, {"clean", {"a\n"}}, {"deleted", {"a\n"}}, {"text", {"a\n"}}},
        {{"binary", {"b"}}, {"clean", {"b\n"}}, {"text", {"b\n"}}});
  shell(work_, "echo mine | tee binary deleted text");
  const FileTree before = read_tree(work_);
  const ApplyOutcome outcome = merge();
  EXPECT_THAT(refused_paths(outcome), ElementsAre("binary", "deleted", "text"));
  EXPECT_THAT(outcome.merged, IsEmpty());
  EXPECT_EQ(read_tree(work_), before);
}

}  // namespace
}  // namespace provost
