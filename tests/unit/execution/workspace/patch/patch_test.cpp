#include "execution/workspace/patch/patch.h"

#include <random>

#include <gmock/gmock.h>

#include "execution/workspace/patch/apply_in_place.h"
#include "execution/workspace/patch/originals.h"
#include "execution/workspace/patch/patch_path.h"
#include "execution/workspace/patch/put_files.h"
#include "execution/workspace/patch/test_patches.h"
#include "execution/workspace/patch/text_merge.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

using testing::HasSubstr;

std::string addition(const std::string& path, const TreeFile& file = {"x"}) {
  return file_patch(path, std::nullopt, file);
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

std::string reading_error(const std::string& text) {
  return error_of([&] { const Patch patch(file_holding(text).get()); });
}

class InPlace : public testing::Test {
 protected:
  void SetUp() override {
    write_tree(work_, {});
    write_tree(scratch_ / "outside", decoys_);
  }
  void TearDown() override { EXPECT_EQ(read_tree(scratch_ / "outside"), decoys_); }

  std::string apply_error(const std::string& text) const {
    return error_of([&] { apply_in_place(file_holding(text).get(), open_folder(work_).get()); });
  }

  ScratchFolder scratch_;
  std::string work_ = scratch_ / "work";
  FileTree decoys_{{"decoy", {"untouched"}}};
};

TEST(BlobId, IsTheOneThatGitGives) {
  EXPECT_EQ(blob_id_of("hello\n") + '\n', shell("/", "git hash-object --stdin", "hello\n"));
}

TEST(PatchPath, EveryByteSurvivesQuoting) {
  std::string path;
  for (int byte = 1; byte < 256; ++byte) {
    path += static_cast<char>(byte);
  }
  EXPECT_EQ(unquote_path(quote_path(path)), path);
  EXPECT_EQ(quote_path("a b/c"), "a b/c");
  EXPECT_EQ(quote_path("\xc3\xa9\n"), R"("\303\251\n")");
  for (const char* bad : {"\"", "\"a", R"("\")", R"("\q")", R"("\40")", R"("\400")"}) {
    EXPECT_EQ(unquote_path(bad), std::nullopt) << bad;
  }
}

TEST(PatchReader, RefusesPathsOutsideTheFolderOrInsideGit) {
  for (const char* good : {".gitignore", ".github/x", "git", "a.git/x", "..a", "git~2/x"}) {
    EXPECT_EQ(reading_error(addition(good)), "") << good;
  }
  for (const char* bad : {"../x", "/etc/x", "a/../../x", "a//b", "./a", "a/", "", ".git",
                          ".git/hooks/x", "a/.GiT/config", ".git./x", ".git /x", "GIT~1/x",
                          ".git::$INDEX_ALLOCATION/x", "a\\.git\\x", ".g\xe2\x80\x8cit/x"}) {
    EXPECT_THAT(reading_error(addition(bad)), HasSubstr("not a plain path")) << bad;
  }
  EXPECT_NE(reading_error(addition(std::string("a\0b", 3))), "");
  EXPECT_EQ(reading_error(addition(std::string(4095, 'a'))), "");
  EXPECT_NE(reading_error(addition(std::string(4096, 'a'))), "");
}

TEST(PatchReader, RefusesWhatTheCollectorNeverWrites) {
  const std::string edit = file_patch("a", TreeFile{"1\n"}, TreeFile{"2\n"});
  ASSERT_EQ(reading_error(edit), "");
  for (const std::string& text :
       {"note\n" + edit, edit + "+more\n", edit + edit, edit.substr(0, edit.size() - 1),
        edit.substr(0, edit.find("---")), replaced(edit, " b/a\n", " b/z\n"),
        replaced(edit, "+++ b/a", "+++ b/z"), replaced(edit, "100644", "160000"),
        replaced(edit, "index", "rename from z\nindex"), replaced(edit, "-1,1", "-1,2"),
        replaced(edit, "-1,1", "-99999999999999999999999,1"),
        addition("link", {"..", FileMode::symlink}) + addition("link/x"),
        replaced(addition("a"), "literal 1", "literal 1073741825"),
        replaced(addition("a"), "literal", "delta"), std::string(largest_text_file * 2, 'x')}) {
    EXPECT_THAT(reading_error(text), HasSubstr("the patch is damaged")) << text.substr(0, 300);
  }
}

TEST_F(InPlace, MakesEveryKindOfChangeAsGitDoes) {
  const std::string text = patch_between(sample_before(), sample_after());
  write_tree(work_, sample_before());
  write_tree(scratch_ / "git", sample_before());
  EXPECT_EQ(apply_error(text), "");
  shell(scratch_ / "git", "git apply", text);
  EXPECT_EQ(read_tree(work_), sample_after());
  EXPECT_EQ(shell(work_, "find . | sort"), shell(scratch_ / "git", "find . | sort"));
}

TEST_F(InPlace, NamesThePathAtWhichTheBaseDiffers) {
  write_tree(work_, {{"edited", {"other\n"}}, {"escape", {"../outside", FileMode::symlink}}});
  EXPECT_THAT(apply_error(file_patch("edited", TreeFile{"1\n"}, TreeFile{"2\n"})),
              HasSubstr("edited is not as it was"));
  EXPECT_THAT(apply_error(addition("escape/new")), HasSubstr("escape/new is not as it was"));
  EXPECT_NE(apply_error(file_patch("escape/decoy", decoys_.at("decoy"), std::nullopt)), "");
}

TEST_F(InPlace, RefusesContentThatIsNotWhatTheHeaderNames) {
  write_tree(work_, {{"a", {"1\n"}}});
  EXPECT_THAT(apply_error(replaced(file_patch("a", TreeFile{"1\n"}, TreeFile{"2\n"}), "+2", "+3")),
              HasSubstr("the content that its header names"));
  const std::string bomb = addition("b", {std::string(mebibyte, 'x')});
  EXPECT_THAT(apply_error(replaced(bomb, "literal 1048576", "literal 9")),
              HasSubstr("larger than it says"));
  EXPECT_THAT(apply_error(replaced(addition("c"), "literal 1", "literal 2")),
              HasSubstr("incomplete"));
}

TEST_F(InPlace, MutatedPatchesNeitherCrashNorEscape) {
  const std::string good = patch_between(sample_before(), sample_after());
  const std::vector<std::string> pieces{"../outside/", "/", ".git/", "\n", "\"",  "\\",
                                        "9",           "",  "link/", "-",  "@@ ", " "};
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 400; ++round) {
    std::string text = good;
    const std::string& piece = pieces[random() % pieces.size()];
    if (round % 4 == 0) {
      // In every place, so that the header stays consistent and the path itself is what is wrong.
      for (std::size_t at = 0; (at = text.find("new/", at)) != std::string::npos;) {
        text.insert(at, piece);
        at += piece.size() + 1;
      }
    } else if (round % 4 == 1) {
      text[random() % text.size()] = static_cast<char>(random());
    } else {
      const std::size_t at = random() % text.size();
      text.replace(at, random() % (round % 4 == 2 ? 3 : 200), piece);
    }
    remove_tree(work_);
    write_tree(work_, sample_before());
    refused += apply_error(text).empty() ? 0 : 1;
    ASSERT_EQ(list_folder(open_folder(scratch_.path()).get()).size(), 2) << text;
    ASSERT_FALSE(status_of(work_ + "/.git")) << text;
  }
  EXPECT_GT(refused, 300);
  EXPECT_LT(refused, 400);
}

TEST_F(InPlace, CheckFilesReplaceWhateverIsInTheirWay) {
  write_tree(work_, {{"file", {"old"}},
                     {"folder/deep/x", {"old"}},
                     {"link", {"../outside/decoy", FileMode::symlink}},
                     {"parent_link", {"../outside", FileMode::symlink}},
                     {"parent_file", {"old"}},
                     {"locked/other", {"kept"}}});
  shell(work_, "ln ../outside/decoy hard; mkfifo fifo; chmod 0 file locked");
  std::vector<CheckFile> files{{"run", "new", true}};
  FileTree expected{{"run", {"new", FileMode::executable}}, {"locked/other", {"kept"}}};
  for (const char* path : {"file", "folder", "link", "parent_link/decoy", "parent_file/a/b", "hard",
                           "fifo", "locked/x"}) {
    files.push_back({path, "new"});
    expected[path] = {"new"};
  }
  put_files(files, open_folder(work_).get());
  EXPECT_EQ(read_tree(work_), expected);
  EXPECT_THROW(put_files({{"../outside/decoy", "new"}}, open_folder(work_).get()), Error);
}

TEST(Originals, FindsContentByBlobIdAndNoticesDamage) {
  const std::string text =
      std::string(originals_header) + format_original("no newline") + format_original("a\nb\n");
  const Descriptor file = file_holding(text);
  const Originals originals(file.get());
  EXPECT_EQ(originals.find(blob_id_of("no newline")), "no newline");
  EXPECT_EQ(originals.find(blob_id_of("a\nb\n")), "a\nb\n");
  EXPECT_EQ(originals.find(blob_id_of("other")), std::nullopt);
  for (const std::string& bad : {replaced(text, "s 1", "s 2"), text.substr(0, text.size() - 1),
                                 replaced(text, "a\nb\n", "a\nz\n")}) {
    EXPECT_THROW(Originals(file_holding(bad).get()).find(blob_id_of("a\nb\n")), Error);
  }
}

TEST(MergeByProgram, TellsAResultFromAConflictAndAFailure) {
  const ScratchFolder scratch;
  const auto merge_with = [&](const std::string& script) {
    return merge_by_program(scratch.write("program", "#!/bin/sh\n" + script, 0755))(
        {"o", "y", "t"});
  };
  EXPECT_EQ(merge_with("printf %s $1; /bin/cat $2 $3 $4"), "mergeoyt");
  EXPECT_EQ(merge_with("exit 1"), std::nullopt);
  EXPECT_THAT(error_of([&] { merge_with("echo broken >&2; exit 2"); }), HasSubstr("broken"));
  EXPECT_THAT(error_of([&] { merge_by_program(scratch / "absent")({}); }), HasSubstr("cannot run"));
}

TEST(ProgramRun, EndsAProgramThatTakesTooLong) {
  const ProgramOutcome outcome = run_program(
      {.arguments = {"/bin/sleep", "600"}, .timeout = Duration(20)}, [](std::string_view) {});
  EXPECT_EQ(outcome.exit_code, std::nullopt);
  EXPECT_THAT(outcome.complaint, HasSubstr("did not end"));
}

}  // namespace
}  // namespace provost
