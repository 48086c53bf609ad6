// Files, descriptors and the frames that travel over them.

#include "base/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "base/frame.h"
#include "support/error_from.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

using testing::HasSubstr;

TEST(RemoveTree, RemovesAVeryDeepTreeWithoutPermissions) {
  const ScratchFolder scratch;
  make_folders(scratch / "tree");
  Descriptor folder = open_folder(scratch / "tree");
  for (int depth = 0; depth < 3000; ++depth) {
    ASSERT_EQ(mkdirat(folder.get(), "deeper", 0700), 0);
    ASSERT_TRUE(open_beneath(folder.get(), "file", O_CREAT | O_WRONLY));
    Descriptor inner = open_beneath(folder.get(), "deeper", O_RDONLY | O_DIRECTORY);
    ASSERT_EQ(fchmod(folder.get(), 0), 0);
    folder = std::move(inner);
  }
  remove_tree(scratch / "tree");
  EXPECT_FALSE(status_of(scratch / "tree"));
  remove_tree(scratch / "tree");
}

TEST(RemoveTree, FollowsNoSymlink) {
  const ScratchFolder scratch;
  const std::string decoy = scratch.write("outside/decoy", "kept");
  make_folders(scratch / "tree/inner");
  for (const char* link : {"tree/inner/link", "link"}) {
    ASSERT_EQ(symlink((scratch / "outside").c_str(), (scratch / link).c_str()), 0);
  }
  remove_tree(scratch / "tree");
  remove_tree(scratch / "link");
  EXPECT_EQ(list_folder(open_folder(scratch.path()).get()).size(), 1U);
  EXPECT_EQ(read_file(decoy), "kept");
}

TEST(Files, OpenBeneathStaysInside) {
  const ScratchFolder scratch;
  const std::string decoy = scratch.write("decoy", "outside");
  scratch.write("inner/file", "inside");
  ASSERT_EQ(symlink("file", (scratch / "inner/link").c_str()), 0);
  const Descriptor folder = open_folder(scratch / "inner");
  EXPECT_TRUE(open_beneath(folder.get(), "file", O_RDONLY));
  for (const char* path : {"../decoy", "link", decoy.c_str()}) {
    EXPECT_FALSE(open_beneath(folder.get(), path, O_RDONLY)) << path;
  }
}

TEST(Files, AreReadUpToALimitAndReplacedWhole) {
  const ScratchFolder scratch;
  const std::string path = scratch.write("file", "old and long");
  replace_file_durably(path, "new");
  EXPECT_EQ(read_file(path, 3), "new");
  EXPECT_THAT(error_from([&] { read_file(path, 2); }, ErrorKind::too_large), HasSubstr(path));
  EXPECT_EQ(list_folder(open_folder(scratch.path()).get()).size(), 1U);
  EXPECT_EQ(read_file_if_present(scratch / "absent"), std::nullopt);
}

TEST(Files, ComparePathsByWholeNames) {
  EXPECT_TRUE(is_within("/a/b", "/a"));
  EXPECT_TRUE(is_within("/a", "/"));
  EXPECT_FALSE(is_within("/ab", "/a"));
  EXPECT_EQ(parent_of("/a"), "/");
  EXPECT_EQ(parent_of("a"), "");
}

TEST(Frames, SurviveBeingSplitAnywhere) {
  EXPECT_TRUE(rc::check([](const std::vector<std::string>& payloads, std::uint32_t channel) {
    std::string stream;
    for (const std::string& payload : payloads) {
      append_frame(stream, {200, channel, payload});
    }
    FrameDecoder decoder;
    std::vector<std::string> received;
    for (std::string_view rest = stream; !rest.empty();) {
      const std::string_view part = rest.substr(0, *rc::gen::inRange<std::size_t>(1, 200));
      rest.remove_prefix(part.size());
      decoder.feed(part);
      while (const std::optional<Frame> frame = decoder.next()) {
        RC_ASSERT(frame->type == 200 && frame->channel == channel);
        received.emplace_back(frame->payload);
      }
    }
    RC_ASSERT(received == payloads);
    RC_ASSERT(!decoder.has_partial_frame());
  }));
}

TEST(Frames, HaveALargestSize) {
  FrameDecoder decoder;
  decoder.feed(encode_frame(1, std::string(largest_frame_payload, 'x')));
  EXPECT_EQ(decoder.next().value_or(Frame{}).payload.size(), largest_frame_payload);
  decoder.feed(std::string_view("\1\0\0\0\0\1\0\0\1", frame_header_size));
  EXPECT_THAT(error_from([&] { decoder.next(); }, ErrorKind::too_large), HasSubstr("16 MiB"));
}

TEST(Frames, ShowAStreamThatWasCutShort) {
  Pipe pipe = make_pipe();
  write_all(pipe.write_end.get(), encode_frame(1, "payload").substr(0, 12));
  pipe.write_end.close();
  FrameDecoder decoder;
  EXPECT_TRUE(decoder.feed_from(pipe.read_end.get()));
  EXPECT_FALSE(decoder.feed_from(pipe.read_end.get()));
  EXPECT_FALSE(decoder.next());
  EXPECT_TRUE(decoder.has_partial_frame());
}

}  // namespace
}  // namespace provost
