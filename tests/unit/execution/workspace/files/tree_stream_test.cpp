#include <unistd.h>

#include <filesystem>

#include <gmock/gmock.h>

#include "base/codec.h"
#include "execution/workspace/files/tree_packer.h"
#include "execution/workspace/files/tree_unpacker.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string packed(const std::string& path, std::vector<std::string>* left_out = nullptr) {
  TreePacker packer(path, [&](const std::string& why) {
    ASSERT_NE(left_out, nullptr) << why;
    left_out->push_back(why);
  });
  std::string stream;
  for (std::string_view bytes = packer.next(); !bytes.empty(); bytes = packer.next()) {
    stream += bytes;
  }
  return stream;
}

void unpack(const std::string& destination, std::string_view stream) {
  TreeUnpacker unpacker(destination);
  unpacker.feed(stream);
  unpacker.finish();
}

std::string item(TreeFrame type, const TreeItem& described) {
  return encode_frame(type, to_json_text(described));
}

std::string empty_file(const std::string& name, std::uint32_t mode = 0644) {
  return item(TreeFrame::file, {name, mode}) + encode_frame(TreeFrame::checksum, Checksum().take());
}

std::string folder_of(const std::string& name, const std::string& items) {
  return item(TreeFrame::folder, {name, 0755}) + items + encode_frame(TreeFrame::end_of_folder);
}

TEST(TreeStream, KeepsBytesModesTimesAndSymlinks) {
  const ScratchFolder folder;
  const std::string large(700'000, 'x');
  folder.write("from/empty", "");
  folder.write("from/bin/r\xFFn", large, 0755);
  std::filesystem::create_symlink("../nowhere", folder / "from/link");
  ASSERT_EQ(chmod((folder / "from/bin").c_str(), 0555), 0);

  unpack(folder / "new/to", packed(folder / "from"));

  EXPECT_EQ(read_file(folder / "new/to/bin/r\xFFn"), large);
  EXPECT_EQ(status_of(folder / "new/to/bin")->st_mode & 0777, 0555);
  const std::string again = packed(folder / "new/to/.");
  unpack(folder / "third/", again);
  EXPECT_EQ(std::filesystem::read_symlink(folder / "third/link"), "../nowhere");
  EXPECT_EQ(packed(folder / "third/bin"), packed(folder / "from/bin"));
}

TEST(TreeStream, GoesIntoAFolderThatExists) {
  const ScratchFolder folder;
  folder.write("to/other", "kept");
  unpack(folder / "to", packed(folder.write("file", "new")));
  EXPECT_EQ(read_file(folder / "to/file"), "new");
  EXPECT_EQ(read_file(folder / "to/other"), "kept");
}

TEST(TreeStream, CutOrDamagedAnywhereLeavesTheOldFileOrTheNew) {
  const ScratchFolder folder;
  const std::string stream = packed(folder.write("from", "all of the new text"));
  for (std::size_t size = 0; size < stream.size(); ++size) {
    folder.write("to/file", "old");
    EXPECT_THROW(unpack(folder / "to/file", stream.substr(0, size)), DamagedStream);
    EXPECT_THAT(read_file(folder / "to/file"), testing::AnyOf("old", "all of the new text"));
    EXPECT_EQ(list_folder(open_folder(folder / "to").get()).size(), 1);
  }
  std::string damaged = stream;
  damaged[damaged.find("new text")] = 'N';
  folder.write("to/file", "old");
  EXPECT_THROW(unpack(folder / "to/file", damaged), DamagedStream);
  EXPECT_EQ(read_file(folder / "to/file"), "old");
}

TEST(TreeStream, CannotLeadOutOfItsDestination) {
  const ScratchFolder folder;
  make_folders(folder / "decoy");
  make_folders(folder / "to");
  const std::string end = encode_frame(TreeFrame::end);
  const std::string link = item(TreeFrame::symlink, {.name = "link", .target = folder / "decoy"});
  for (const std::string& items :
       {empty_file("../../decoy/x"), empty_file(folder / "decoy/x"),
        folder_of("..", empty_file("x")), link + folder_of("link", empty_file("x")),
        encode_frame(TreeFrame::end_of_folder) + empty_file("x")}) {
    EXPECT_THROW(unpack(folder / "to", folder_of("top", items) + end), Error);
  }
  EXPECT_THAT(list_folder(open_folder(folder / "decoy").get()), IsEmpty());
  EXPECT_EQ(list_folder(open_folder(folder / "to").get()).size(), 1);

  unpack(folder / "to", folder_of("top", empty_file("x", 06755)) + end);
  EXPECT_EQ(status_of(folder / "to/top/x")->st_mode & 07777, 0755);
}

TEST(TreeStream, TheReceiverNamesTheTop) {
  const ScratchFolder folder;
  TreeUnpacker unpacker(folder.path(), "asked-for");
  unpacker.feed(empty_file(".profile") + encode_frame(TreeFrame::end));
  unpacker.finish();
  EXPECT_TRUE(status_of(folder / "asked-for"));
  EXPECT_FALSE(status_of(folder / ".profile"));
}

TEST(TreeStream, SaysWhatItLeavesOut) {
  const ScratchFolder folder;
  folder.write("from/z", "after it");
  ASSERT_EQ(mkfifo((folder / "from/pipe").c_str(), 0600), 0);
  std::vector<std::string> left_out;
  unpack(folder / "to", packed(folder / "from", &left_out));
  EXPECT_THAT(left_out, ElementsAre(HasSubstr("from/pipe: it is a device, a FIFO or a socket")));
  EXPECT_EQ(read_file(folder / "to/z"), "after it");
}

TEST(TreeStream, GoesAsDeepAsItsLimit) {
  const ScratchFolder folder;
  std::string path = "from";
  for (std::size_t depth = 1; depth < deepest_tree; ++depth) {
    path += "/d";
  }
  folder.write(path + "/file", "deep");
  unpack(folder / "to", packed(folder / "from"));
  EXPECT_EQ(read_file(folder / ("to" + path.substr(4) + "/file")), "deep");

  make_folders(folder / (path + "/d"));
  std::vector<std::string> left_out;
  packed(folder / "from", &left_out);
  EXPECT_THAT(left_out, ElementsAre(HasSubstr("more than 256 folders deep")));
}

}  // namespace
}  // namespace provost
