#include "execution/providers/local/tree_copy.h"

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <map>
#include <random>

#include <gmock/gmock.h>

#include "execution/providers/local/layer_copy.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

using Listing = std::map<std::string, std::string>;

bool is_opaque(const std::string& folder) {
  return EntryTraits::read(open_folder(folder).get()).is_opaque;
}

// Adds a layer to what those below it show, by the rules of overlayfs.
void lay_over(Listing& shown, const std::string& folder, const std::string& prefix = "") {
  for (const FolderEntry& entry : list_folder(open_folder(folder).get())) {
    const std::string host = path_below(folder, entry.name);
    const std::string path = prefix + entry.name;
    const struct stat status = status_of(host).value();
    if (!S_ISDIR(status.st_mode) || is_opaque(host)) {
      std::erase_if(shown, [&](const auto& item) { return is_within(item.first, path); });
    }
    if (!S_ISCHR(status.st_mode)) {
      shown[path] = std::to_string(status.st_mode) + ' ' + std::to_string(status.st_mtim.tv_nsec) +
                    (S_ISREG(status.st_mode) ? read_file(host) : "");
    }
    if (S_ISDIR(status.st_mode)) {
      lay_over(shown, host, path + '/');
    }
  }
}

class LayerCopies : public testing::Test {
 protected:
  LayerCopies() { make_folders(source_); }

  // The newest `merged` layers are replaced by the new one.
  CopiedLayer snapshot(std::size_t merged = 0) {
    LayerCopy copy{scratch_ / "files", scratch_ / std::to_string(++count_),
                   stack_.empty() ? "" : stack_.back()};
    for (; merged > 0 && !stack_.empty(); --merged) {
      copy.merged.push_back(stack_.back());
      stack_.pop_back();
    }
    make_folders(copy.layer);
    const CopiedLayer copied = copy_layer(copy);
    if (copied.size.entries > 0) {
      stack_.push_back(copy.layer);
    }
    return copied;
  }

  std::string write(const std::string& path, std::string_view bytes) const {
    return scratch_.write("files/changes/" + path, bytes);
  }
  std::string copied(const std::string& path) const {
    return stack_.back() + "/tree/changes/" + path;
  }

  std::string digest_of_folder(const std::string& folder) {
    const std::string layer = scratch_ / std::to_string(++count_);
    make_folders(layer);
    LayerWriter writer(layer);
    return digest_of(copy_trees({{"files", folder}}, TreeKind::host_folder, {}, writer), geteuid());
  }

  void change_at_random(std::mt19937& random) const {
    std::string path = source_;
    for (auto depth = random() % 3; depth > 0; --depth) {
      path += "/" + std::to_string(random() % 3);
      if (const auto status = status_of(path); status && !S_ISDIR(status->st_mode)) {
        break;
      }
      make_folders(path);
    }
    if (S_ISDIR(status_of(path)->st_mode)) {
      path += "/" + std::to_string(random() % 3);
    }
    // As in an overlay, nothing that hides the base is ever merely removed.
    remove_tree(path);
    switch (random() % 3) {
      case 0:
        write_file(path, std::to_string(random()));
        break;
      case 1:
        check_call(mknod(path.c_str(), S_IFCHR, 0), "make a whiteout");
        break;
      default:
        make_folders(path);
        check_call(setxattr(path.c_str(), "user.overlay.opaque", "y", 1, 0), "mark a folder");
    }
  }

  ScratchFolder scratch_;
  std::string source_ = scratch_ / "files/changes";
  std::vector<std::string> stack_;  // lowest first
  int count_ = 0;
};

TEST_F(LayerCopies, ShowWhatTheirSourceShowsHoweverTheyAreMerged) {
  for (const char* path : {"0/0/0", "0/1", "1/2/1", "2"}) {
    scratch_.write(std::string("base/") + path, "base");
  }
  std::mt19937 random(7);
  for (int round = 0; round < 40; ++round) {
    for (auto changes = 1 + (random() % 3); changes > 0; --changes) {
      change_at_random(random);
    }
    snapshot(random() % 4 == 0 ? random() % 4 : 0);
    Listing wanted;
    lay_over(wanted, scratch_ / "base");
    Listing shown = wanted;
    lay_over(wanted, source_);
    for (const std::string& layer : stack_) {
      lay_over(shown, layer + "/tree/changes");
    }
    ASSERT_EQ(shown, wanted) << "in round " << round;
  }
}

TEST_F(LayerCopies, HoldOnlyWhatChangedSinceTheLast) {
  write("large/file", std::string(100'000, 'x'));
  write("small", "one");
  write("gone", "soon");
  EXPECT_EQ(snapshot().source.copied_bytes, 100'007);
  EXPECT_EQ(snapshot().size.entries, 0);

  const struct stat before = status_of(source_ + "/small").value();
  const std::array times{before.st_atim, before.st_mtim};
  utimensat(AT_FDCWD, write("small", "two").c_str(), times.data(), 0);
  remove_tree(source_ + "/gone");
  const CopiedLayer second = snapshot();
  EXPECT_EQ(second.source.copied_bytes, 3);
  EXPECT_EQ(second.source.files, 2);
  EXPECT_EQ(read_file(copied("small")), "two");
  EXPECT_TRUE(S_ISCHR(status_of(copied("gone"))->st_mode));
  EXPECT_FALSE(status_of(copied("large")));
}

TEST_F(LayerCopies, KeepLinksHolesModesAndSpecialFiles) {
  ASSERT_EQ(link(write("one", "same").c_str(), (source_ + "/two").c_str()), 0);
  ASSERT_EQ(truncate(write("sparse", "head").c_str(), gibibyte), 0);
  ASSERT_EQ(chmod(write("tool", "").c_str(), 04751), 0);
  ASSERT_EQ(symlink("/nowhere", (source_ + "/link").c_str()), 0);
  ASSERT_EQ(mkfifo((source_ + "/pipe").c_str(), 0600), 0);
  EXPECT_LT(snapshot().size.bytes, mebibyte);

  EXPECT_EQ(status_of(copied("one"))->st_ino, status_of(copied("two"))->st_ino);
  EXPECT_EQ(status_of(copied("one"))->st_nlink, 2);
  EXPECT_EQ(status_of(source_ + "/one")->st_nlink, 2);
  EXPECT_EQ(status_of(copied("sparse"))->st_size, gibibyte);
  EXPECT_LT(status_of(copied("sparse"))->st_blocks, 2048);
  EXPECT_EQ(status_of(copied("tool"))->st_mode, S_IFREG | 04751);
  EXPECT_EQ(read_link(AT_FDCWD, copied("link")), "/nowhere");
  EXPECT_TRUE(S_ISFIFO(status_of(copied("pipe"))->st_mode));
}

TEST_F(LayerCopies, ReachBeyondTheLongestPath) {
  constexpr int depth = 3000;
  Descriptor folder = open_folder(source_);
  for (int level = 0; level < depth; ++level) {
    ASSERT_EQ(mkdirat(folder.get(), "deep", 0700), 0);
    folder = open_beneath(folder.get(), "deep", O_RDONLY);
  }
  write_all(open_beneath(folder.get(), "file", O_WRONLY | O_CREAT, 0600).get(), "bottom");
  snapshot();
  folder = open_folder(copied(""));
  for (int level = 0; level < depth; ++level) {
    folder = open_beneath(folder.get(), "deep", O_RDONLY);
  }
  EXPECT_EQ(read_at(open_beneath(folder.get(), "file", O_RDONLY).get(), 0, 10), "bottom");
}

TEST_F(LayerCopies, HaveADigestOfNamesModesAndContentAlone) {
  const auto digest_with = [&](const std::string& name, std::string_view bytes, mode_t mode) {
    const std::string folder = "source-" + std::to_string(++count_);
    chmod(scratch_.write(path_below(folder, name), bytes).c_str(), mode);
    return digest_of_folder(scratch_ / folder);
  };
  const std::string digest = digest_with("a/b", "text", 0644);
  EXPECT_EQ(digest_with("a/b", "text", 0644), digest);
  EXPECT_NE(digest_with("a/c", "text", 0644), digest);
  EXPECT_NE(digest_with("a/b", "test", 0644), digest);
  EXPECT_NE(digest_with("a/b", "text", 0755), digest);

  const std::string zeros = digest_with("file", "x" + std::string(mebibyte - 1, '\0'), 0600);
  ASSERT_EQ(truncate(scratch_.write("holes/file", "x", 0600).c_str(), mebibyte), 0);
  EXPECT_EQ(digest_of_folder(scratch_ / "holes"), zeros);
}

TEST_F(LayerCopies, RefuseADamagedIndex) {
  write("file", "text");
  snapshot();
  const std::string index = read_file(stack_.back() + "/index");
  EXPECT_EQ(parse_index(index).size(), 2);
  EXPECT_THROW(parse_index(index.substr(0, index.size() - 1)), Error);
}

}  // namespace
}  // namespace provost
