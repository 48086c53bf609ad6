#include "execution/workspace/mirror/mirror.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <random>

#include <gtest/gtest.h>

#include "base/frame.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

namespace fs = std::filesystem;

std::map<std::string, std::string> tree_of(const std::string& top) {
  std::map<std::string, std::string> tree;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(top)) {
    const std::string path = entry.path();
    const mode_t mode = status_of(path).value().st_mode;
    std::string& described = tree[path.substr(top.size())] = std::to_string(mode) + " ";
    if (!S_ISDIR(mode)) {
      described += S_ISLNK(mode) ? read_link(AT_FDCWD, path) : read_file(path);
    }
  }
  return tree;
}

class Mirror : public testing::Test {
 protected:
  Mirror() {
    make_folders(there_);
    make_folders(here_);
  }

  void receive(std::string_view stream) const {
    receive_mirror({.folders = {here_}},
                   open_file(scratch_.write("stream", stream), O_RDONLY).get());
  }

  // Returns the size of the stream.
  std::size_t gather() {
    std::string stream;
    const std::string index = scratch_ / std::to_string(gatherings_++);
    send_mirror(
        {.folders = {there_}, .index = index, .next_index = scratch_ / std::to_string(gatherings_)},
        [&](std::string_view frames) { stream += frames; });
    receive(stream);
    return stream.size();
  }

  ScratchFolder scratch_;
  std::string there_ = scratch_ / "there";
  std::string here_ = scratch_ / "here";
  int gatherings_ = 0;
};

TEST_F(Mirror, AnyChangesLeaveBothSidesAlike) {
  std::seed_seq seed{1};
  std::mt19937 random(seed);
  const auto some_path = [&] {
    std::string path = there_;
    for (auto depth = random() % 3; depth < 3; ++depth) {
      path.append("/").append(1, static_cast<char>('a' + (random() % 3)));
    }
    return path;
  };
  for (int round = 0; round < 150; ++round) {
    for (int change = 0; change < 8; ++change) {
      const std::string path = some_path();
      std::error_code ignored;
      const auto kind = random() % 7;
      if (kind < 2) {
        fs::create_directories(kind == 0 ? path : parent_of(path), ignored);
        if (const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW, 0644));
            file) {
          write_all(file.get(), std::to_string(random() % 10));
        }
      } else if (kind == 2) {
        fs::remove_all(path, ignored);
      } else if (kind == 3) {
        fs::rename(path, some_path(), ignored);
      } else if (kind == 4) {
        renameat2(AT_FDCWD, path.c_str(), AT_FDCWD, some_path().c_str(), RENAME_EXCHANGE);
      } else if (kind == 5) {
        fs::create_symlink("nowhere", path, ignored);
      } else {
        chmod(path.c_str(), 0700 | (random() % 0100));
      }
    }
    gather();
    ASSERT_EQ(tree_of(here_), tree_of(there_)) << "in round " << round;
  }
}

TEST_F(Mirror, OnlyWhatDiffersIsSentAndHolesAreNot) {
  scratch_.write("there/deep/large", std::string(mebibyte, 'x'));
  ASSERT_EQ(truncate(scratch_.write("there/holes", "start").c_str(), gibibyte), 0);
  const std::size_t first = gather();
  EXPECT_TRUE(first > mebibyte && first < 2 * mebibyte);
  EXPECT_EQ(status_of(here_ + "/holes").value().st_size, gibibyte);
  scratch_.write("there/deep/small", "new");
  EXPECT_LT(gather(), kibibyte);
  EXPECT_EQ(read_file(here_ + "/deep/small"), "new");
}

TEST_F(Mirror, AWriteThroughAMappingIsNotMissed) {
  const Descriptor file = open_file(scratch_.write("there/mapped", "0"), O_RDWR);
  auto* content =
      static_cast<char*>(mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0));
  *content = '1';
  gather();
  *content = '2';
  munmap(content, 1);
  gather();
  EXPECT_EQ(read_file(here_ + "/mapped"), "2");
}

TEST_F(Mirror, NoStreamLeadsOutOfItsFolders) {
  using enum MirrorFrame;
  scratch_.write("outside/decoy", "untouched");
  const auto before = tree_of(scratch_ / "outside");
  const auto empty_file = [](std::string_view name) {
    return encode_frame(file, name, 0644) + encode_frame(close, std::string(16, '\0'));
  };
  const auto whole = [](const std::string& frames) {
    return encode_frame(top) + frames + encode_frame(leave) + encode_frame(done);
  };
  const auto link_to = [](const std::string& target) {
    return encode_frame(link, std::string("way\0", 4) + target);
  };

  receive(whole(link_to("../outside") + encode_frame(enter, "way", 0755) + empty_file("decoy") +
                encode_frame(leave)));
  EXPECT_EQ(read_file(here_ + "/way/decoy"), "");
  receive(whole(link_to("../outside/decoy") + empty_file("way")));
  for (const std::string& frames :
       {empty_file("../outside/decoy"), encode_frame(enter, "..") + encode_frame(prune),
        encode_frame(leave) + encode_frame(prune), encode_frame(data, "no file")}) {
    EXPECT_THROW(receive(whole(frames)), Error);
  }
  EXPECT_THROW(receive(encode_frame(top, "", 1)), Error);
  EXPECT_THROW(receive(encode_frame(top) + empty_file("cut short")), Error);
  EXPECT_EQ(tree_of(scratch_ / "outside"), before);
}

}  // namespace
}  // namespace provost
