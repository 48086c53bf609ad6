#include <fcntl.h>

#include <random>
#include <sstream>

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "base/files.h"
#include "execution/workspace/collector/collected.h"
#include "execution/workspace/collector/git_library.h"
#include "execution/workspace/patch/apply_in_place.h"
#include "execution/workspace/patch/careful_apply.h"
#include "execution/workspace/patch/test_patches.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

// What `git apply` and the two ways of applying make of the patch.
std::vector<FileTree> results_of(const std::string& patch, const FileTree& before) {
  const ScratchFolder scratch;
  for (const char* name : {"git", "in_place", "careful"}) {
    write_tree(scratch / name, before);
  }
  const Descriptor file = file_holding(patch);
  if (const auto git = try_shell(scratch / "git", "git apply --allow-empty", patch);
      !git.succeeded) {
    throw Error(git.output);
  }
  apply_in_place(file.get(), open_folder(scratch / "in_place").get());
  apply_carefully({file.get(), scratch / "careful", scratch / "journal"});
  return {read_tree(scratch / "git"), read_tree(scratch / "in_place"),
          read_tree(scratch / "careful")};
}

class PatchWriter : public testing::Test, protected TestWorkspace {
 protected:
  Collected collect_edits(const FileTree& before, const FileTree& after) const {
    write_tree(base, before);
    write_upper(before, after);
    return collect();
  }

  void expect_round_trip(const FileTree& before, const FileTree& after) const {
    const std::string patch = collect_edits(before, after).items[ArtifactKind::patch];
    EXPECT_THAT(results_of(patch, before), testing::Each(after));
  }

  // A time after all that has been done so far, and before all that follows, by the clock of files.
  Time next_file_time() const {
    const auto stamp = [&] {
      const timespec time = status_of(scratch.write("clock", "x")).value().st_ctim;
      return Time(std::chrono::seconds(time.tv_sec) +
                  std::chrono::microseconds(time.tv_nsec / 1000));
    };
    const Time start = stamp();
    Time later = start;
    while (later == start) {
      later = stamp();
    }
    return later;
  }
};

TEST_F(PatchWriter, CountsTheChangesOfEarlierLayers) {
  write_tree(base, {{"back", {"same"}}, {"gone", {"1"}}, {"remade/old", {"2"}}, {"kept/a", {"3"}}});
  const std::string first = scratch / "first";
  const std::string second = scratch / "second";
  write_tree(first, {{"back", {"other"}}, {"brief", {"4"}}, {"kept/b", {"5"}}, {"remade", {"6"}}});
  write_tree(second, {{"remade/new", {"7"}}, {"kept/b", {"8"}}});
  write_tree(upper, {{"back", {"same"}}, {"kept/c", {"9"}}});
  for (const std::string& whiteout : {first + "/gone", upper + "/brief"}) {
    ASSERT_EQ(mknod(whiteout.c_str(), S_IFCHR, 0), 0);
  }
  CollectRequest asked = request();
  asked.layers.earlier_changes = {first, second};
  Collected collected = run_collector(asked);
  EXPECT_THAT(collected.change_list(), ElementsAre("deleted gone", "added kept/b", "added kept/c",
                                                   "added remade/new", "deleted remade/old"));
  EXPECT_THAT(collected.items[ArtifactKind::patch], HasSubstr("+8"));
}

std::string random_path() {
  std::string path;
  for (int depth = *rc::gen::inRange(1, 4); depth > 0; --depth) {
    path = path_below(
        path, *rc::gen::element<std::string>("a", "a", "a", "b", "b", "a.c", "x y", " z ", "q\"\\",
                                             "\n\t", "\xff\xc3\xa9", "-"));
  }
  return path;
}

std::string random_content() {
  const auto piece = rc::gen::element<std::string>("one\n", "two\n", "three\r\n", "\n", "end", "\r",
                                                   "-- a/x\n", "\\ No\n", "@@ -1 +1 @@\n", "\xfe");
  return join(*rc::gen::container<std::vector<std::string>>(piece), "");
}

// Changes the tree at one path, and removes what is then in the way.
void edit_at_random(FileTree& tree) {
  const bool takes_existing = !tree.empty() && *rc::gen::arbitrary<bool>();
  const std::string path = takes_existing ? (*rc::gen::elementOf(tree)).first : random_path();
  TreeFile file =
      tree.contains(path) && tree[path].mode != FileMode::symlink ? tree[path] : TreeFile();
  std::erase_if(tree, [&](const auto& other) {
    return is_within(other.first, path) || is_within(path, other.first);
  });
  const std::size_t at = *rc::gen::inRange<std::size_t>(0, file.content.size() + 1);
  switch (*rc::gen::inRange(0, 8)) {
    case 0:
      return;
    case 1:
      // It dangles, because git cannot replace a symlink that loops with a folder.
      file = {"none/" + random_path(), FileMode::symlink};
      break;
    case 2:
      file.mode = file.mode == FileMode::regular ? FileMode::executable : FileMode::regular;
      break;
    case 3:
      file.content.insert(at, 1, '\0');
      break;
    case 4:
      file.content.erase(at, 9);
      break;
    default:
      file.content.insert(at, random_content());
  }
  tree[path] = file;
}

TEST(PatchRoundTrip, AnyEditsComeOutTheSameWithGitAndWithProvost) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = 150;
  const auto property = [] {
    const auto edited = [](FileTree tree) {
      for (int count = *rc::gen::resize(100, rc::gen::inRange(0, 14)); count > 0; --count) {
        edit_at_random(tree);
      }
      return tree;
    };
    const FileTree before = edited({});
    const FileTree after = edited(before);
    const TestWorkspace workspace;
    write_tree(workspace.base, before);
    workspace.write_upper(before, after, *rc::gen::arbitrary<bool>());
    Collected collected = workspace.collect();
    const std::string patch = collected.items[ArtifactKind::patch];
    RC_LOG(patch);
    RC_ASSERT(collected.summary.warnings.empty());
    RC_ASSERT(patch.empty() == (before == after));
    RC_ASSERT(results_of(patch, before) == std::vector<FileTree>(3, after));
  };
  const rc::detail::TestResult result =
      rc::detail::checkTestable(property, rc::detail::TestMetadata(), parameters);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << report.str();
}

TEST_F(PatchWriter, CarriesEveryKindOfChange) {
  expect_round_trip(sample_before(), sample_after());
  EXPECT_THAT(collect().change_list(),
              ElementsAre("modified edited", "deleted gone/deep/file", "modified link",
                          "added new/deep/caf\xe9 \"x\"", "added new/empty", "modified script",
                          "added to_file", "deleted to_file/inner/x", "deleted to_folder",
                          "added to_folder/inner", "modified to_link"));
}

TEST_F(PatchWriter, CarriesLargeFilesOnBothSidesOfTheTextLimits) {
  std::mt19937 random(1);
  std::string noise(300'000, '\0');
  std::ranges::generate(noise, [&] { return static_cast<char>(random()); });
  const std::string longest(largest_text_file, 'x');
  expect_round_trip({{"longest", {"x"}}, {"shrinks", {longest + 'x'}}},
                    {{"longest", {longest}},
                     {"shrinks", {"x\n"}},
                     {"noise", {noise}},
                     {"lines", {std::string(250'001, '\n')}}});
  EXPECT_TRUE(is_text(longest));
  EXPECT_FALSE(is_text(longest + 'x'));
}

TEST_F(PatchWriter, ReadsWhatARealOverlayLeaves) {
  write_tree(base, sample_before());
  const std::string mount =
      "mkdir -p work; unshare -Urm sh -ec 'mount -t overlay -o "
      "userxattr,lowerdir=base,upperdir=upper,workdir=work overlay merged; cd merged; sh -e'";
  ASSERT_TRUE(try_shell(scratch.path(), mount).succeeded)
      << "this host does not let this user mount an overlay";
  shell(
      scratch.path(), mount,
      "touch kept; echo more >> edited; rm -r gone to_file to_folder; mkdir -p gone/deep to_folder;"
      "echo x > gone/deep/new; echo y > to_file; mv script moved; ln moved hard; cp -a . ../after");
  const std::string patch = collect().items[ArtifactKind::patch];
  EXPECT_THAT(results_of(patch, sample_before()), testing::Each(read_tree(scratch / "after")));

  CollectRequest live = request();
  live.layers.mounted_at = next_file_time();
  shell(base, "rm edited");
  EXPECT_THAT(run_collector(live).change_list(), testing::Contains("added edited conflict"));
}

TEST_F(PatchWriter, AnIdenticalCopyIsNoChangeAndAMarkedEmptyFileIsADeletion) {
  write_tree(base, {{"a/same", {"x"}}, {"gone", {"x"}}});
  write_tree(upper, {{"a/same", {"x"}}, {".git/index", {"x"}}});
  const Collected unchanged = collect();
  EXPECT_THAT(unchanged.items, IsEmpty());
  EXPECT_THAT(unchanged.summary.warnings, IsEmpty());
  set_overlay_attribute(scratch.write("upper/gone", ""), "whiteout", "");
  EXPECT_THAT(collect().change_list(), ElementsAre("deleted gone"));
}

TEST_F(PatchWriter, WarnsOfWhatAPatchCannotCarry) {
  scratch.write("decoy", "made-up secret");
  write_tree(upper, {{"clone/.git/config", {"x"}},
                     {".GIT/config", {"x"}},
                     {"clone/file", {"x"}},
                     {"link", {scratch / "decoy", FileMode::symlink}}});
  shell(upper, "mkfifo fifo");
  Descriptor folder = open_folder(upper);
  for (int depth = 0; depth < 2100; ++depth) {
    ASSERT_EQ(mkdirat(folder.get(), "d", 0755), 0);
    folder = open_beneath(folder.get(), "d", O_RDONLY);
  }
  Collected collected = collect();
  EXPECT_THAT(collected.change_list(), ElementsAre("added clone/file", "added link"));
  EXPECT_THAT(collected.items[ArtifactKind::patch], testing::Not(HasSubstr("made-up secret")));
  EXPECT_THAT(collected.summary.warnings,
              UnorderedElementsAre(HasSubstr(": .GIT, clone/.git"), HasSubstr("device: fifo"),
                                   HasSubstr("longer than 4095 bytes: d/d/d")));
}

TEST_F(PatchWriter, RefusesAFileOverTheLimitByName) {
  shell(upper, "truncate -s 1T huge");
  EXPECT_THAT(error_of([&] { collect(); }), HasSubstr("huge is larger than the limit of 1"));
}

TEST_F(PatchWriter, ReadsIgnoreFilesAsGitDoes) {
  const FileTree rules{
      {".gitignore",
       {"\xef\xbb\xbf*.log\r\n!keep.log\r\n#note\n\\#hash\n/top\nbuild/\n!build/back\ndoc/*.txt\n"
        "**/cache/x\nall/**\n!all/but\na/**/z\nspace\\ \ntrim  \n[0-9]?\n!src\n\\!bang\n/\n!\n"}},
      {"src/.gitignore", {"!*.log\n/local\ndeep/er"}},
      {"linked/.gitignore", {"../src/.gitignore", FileMode::symlink}}};
  FileTree added;
  for (const char* folder : {"", "src", "lib", "linked"}) {
    for (const char* name :
         {"x.log",       "keep.log",  "#note",   "#hash",   "top", "build/back", "doc/a.txt",
          "doc/b/a.txt", "cache/x",   "all/but", "all/x/y", "a/z", "a/b/c/z",    "a/zz",
          "space ",      "space",     "trim",    "1a",      "1ab", "!bang",      "local",
          "deep/er",     "q/deep/er", "q/build", "excluded"}) {
      added[path_below(folder, name)] = {"x"};
    }
  }
  write_tree(base, rules);
  shell(base, "git init -q; mkdir -p .git/info; echo excluded > .git/info/exclude; git add .");
  write_tree(upper, added);
  std::vector<std::string> paths;
  for (const Change& change : collect().changes) {
    paths.push_back(change.path);
  }
  write_tree(base, added);
  const std::string listed = shell(base, "git ls-files -z --others --exclude-standard 2>/dev/null");
  EXPECT_THAT(paths, testing::UnorderedElementsAreArray(split(listed, '\0')));
}

TEST_F(PatchWriter, TheActionCannotChangeWhatIsIgnored) {
  const Collected collected =
      collect_edits({{".gitignore", {"node_modules/\n"}}, {"node_modules/old", {"x"}}},
                    {{".gitignore", {"hidden\n"}},
                     {"hidden", {"x"}},
                     {"node_modules/new", {"x"}},
                     {"sub/.gitignore", {"*\n"}},
                     {"sub/file", {"x"}}});
  EXPECT_THAT(collected.change_list(), ElementsAre("modified .gitignore", "added hidden",
                                                   "added sub/.gitignore", "added sub/file"));
}

TEST(IgnoredPaths, TrackedFilesCountInEveryKindOfRepository) {
  const FileTree before{{".gitignore", {"out/\n*.log\n"}},
                        {"out/tracked", {"1"}},
                        {"tracked.log", {"1"}},
                        {"out/untracked", {"1"}}};
  const FileTree after{{".gitignore", {"out/\n*.log\n"}},
                       {"out/tracked", {"2"}},
                       {"out/untracked", {"2"}},
                       {"out/new", {"2"}}};
  const std::string add = "git add -f out/tracked tracked.log .gitignore;";
  for (const std::string& setup :
       {"git init -q;" + add, "git init -q --object-format=sha256;" + add,
        "git init -q;" + add + "git update-index --split-index",
        "git init -q; mkdir far; touch far/x; git add far;" + add +
            "git commit -qm x; git sparse-checkout set --cone --sparse-index out",
        "git init -q;" + add +
            "git config core.repositoryformatversion 1; git config extensions.x y"}) {
    const TestWorkspace workspace;
    write_tree(workspace.base, before);
    shell(workspace.base, setup);
    workspace.write_upper(before, after);
    const Collected collected = workspace.collect();
    EXPECT_THAT(collected.change_list(), ElementsAre("modified out/tracked", "deleted tracked.log"))
        << setup;
    EXPECT_THAT(collected.summary.warnings, IsEmpty()) << setup;

    workspace.scratch.write("base/.git/index", "damaged");
    EXPECT_THAT(workspace.collect().summary.warnings,
                ElementsAre(HasSubstr("index cannot be read")));
  }
}

TEST_F(PatchWriter, ARepositoryInsideTheBaseHasItsOwnRules) {
  write_tree(base,
             {{".gitignore", {"*.a\n"}}, {"inner/.gitignore", {"*.b\n"}}, {"inner/t.b", {"1"}}});
  shell(base + "/inner", "git init -q --separate-git-dir ../modules; git add -f t.b");
  write_tree(upper, {{"inner/x.a", {"2"}}, {"inner/x.b", {"2"}}, {"inner/t.b", {"2"}}});
  EXPECT_THAT(collect().change_list(), ElementsAre("modified inner/t.b", "added inner/x.a"));
}

TEST_F(PatchWriter, WarnsOfIgnoredFilesInAFolderThatBecomesAFile) {
  const FileTree before{{".gitignore", {"*.o\n"}}, {"lib/a.c", {"1"}}, {"lib/a.o", {"1"}}};
  const FileTree after{{".gitignore", {"*.o\n"}}, {"lib", {"file"}}};
  Collected collected = collect_edits(before, after);
  EXPECT_THAT(collected.summary.warnings, ElementsAre(HasSubstr("before you apply: lib/a.o")));
  apply_in_place(file_holding(collected.items[ArtifactKind::patch]).get(), open_folder(base).get());
  EXPECT_EQ(read_tree(base), after);
}

TEST_F(PatchWriter, MarksWhatTheUserChangedDuringTheRun) {
  FileTree before;
  FileTree after;
  for (const char* path : {"calm/edited", "busy/edited", "busy/saved", "busy/deleted",
                           "lost/deleted", "swapped/edited"}) {
    before[path] = {"old"};
    after[path] = {"action"};
  }
  before["dropped/file"] = {"old"};
  after["calm/renamed"] = after["busy/new"] = after["busy/both"] = {"action"};
  write_tree(base, before);
  write_upper(before, after);
  for (const char* path : {"calm/renamed", "busy/deleted", "lost/deleted"}) {
    set_overlay_attribute(path_below(upper, path), "origin", "");
  }
  scratch.write("elsewhere/edited", "user");

  CollectRequest live = request();
  live.layers.mounted_at = next_file_time();
  shell(base,
        "echo user | tee busy/saved busy/both dropped/late; touch -d 2001-01-01 busy/saved;"
        "rm -r busy/deleted lost swapped; mv ../elsewhere swapped");
  EXPECT_THAT(run_collector(live).change_list(),
              ElementsAre("modified busy/both conflict", "added busy/deleted conflict",
                          "modified busy/edited", "added busy/new", "modified busy/saved conflict",
                          "modified calm/edited", "added calm/renamed", "deleted dropped/file",
                          "deleted dropped/late conflict", "added lost/deleted conflict",
                          "modified swapped/edited conflict"));
}

TEST_F(PatchWriter, TheOriginalsLetLibgit2MergeTheUsersEdit) {
  Collected collected =
      collect_edits({{"a", {"1\n2\n3\n4\n5\n"}}}, {{"a", {"1\n2\n3\n4\nfive\n"}}});
  const Descriptor patch = file_holding(collected.items[ArtifactKind::patch]);
  const Descriptor originals = file_holding(collected.items[ArtifactKind::originals]);
  const ApplyRequest merging{patch.get(), base, scratch / "journal",
                             ThreeWay{Originals(originals.get()), merge_texts}};
  scratch.write("base/a", "1\n2\n3\n4\nmine\n");
  EXPECT_EQ(apply_carefully(merging).status, ApplyStatus::refused);
  scratch.write("base/a", "one\n2\n3\n4\n5\n");
  EXPECT_EQ(apply_carefully(merging).status, ApplyStatus::applied);
  EXPECT_EQ(read_file(base + "/a"), "one\n2\n3\n4\nfive\n");
}

TEST_F(PatchWriter, ListsChangesToHowTestsAreRun) {
  const TreeFile package{R"({"version": "1", "scripts": {"test": "jest"}})"};
  const Collected collected =
      collect_edits({{"a/package.json", package},
                     {"b/package.json", package},
                     {"c/package.json", package},
                     {"a.test.js", {"1"}},
                     {"tests/helper.py", {"1"}},
                     {"src/latest.py", {"1"}}},
                    {{"a/package.json", {R"({"scripts":{"test":"jest"},"version":"2"})"}},
                     {"b/package.json", {R"({"version": "1", "scripts": {"test": "true"}})"}},
                     {"c/package.json", {"{"}},
                     {"tests/helper.py", {"2"}},
                     {"tests/test_new.py", {"2"}},
                     {"src/latest.py", {"2"}},
                     {"src/conftest.py", {"2"}},
                     {".github/workflows/ci.yml", {"2"}}});
  EXPECT_THAT(collected.summary.test_setup_changes,
              ElementsAre(".github/workflows/ci.yml", "b/package.json", "c/package.json",
                          "src/conftest.py", "a.test.js", "tests/helper.py"));
}

}  // namespace
}  // namespace provost
