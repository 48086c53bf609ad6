#include "execution/providers/local/unpacker/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "base/hash.h"
#include "support/error_from.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

using testing::HasSubstr;
using testing::UnorderedElementsAre;

constexpr mode_t hard_link = 0;

struct Entry {
  std::string name;
  mode_t mode = S_IFREG | 0644;
  std::string text;  // the content, or a link's target
  std::string attribute;
};

std::string archive_of(const std::vector<Entry>& entries, int filter = ARCHIVE_FILTER_NONE) {
  std::string bytes(mebibyte, '\0');
  std::size_t size = 0;
  archive* writer = archive_write_new();
  archive_write_set_format_pax_restricted(writer);
  archive_write_add_filter(writer, filter);
  archive_write_open_memory(writer, bytes.data(), bytes.size(), &size);
  archive_write_set_bytes_in_last_block(writer, 1);
  for (const Entry& entry : entries) {
    archive_entry* header = archive_entry_new();
    archive_entry_set_pathname(header, entry.name.c_str());
    archive_entry_set_mode(header, entry.mode == hard_link ? S_IFREG : entry.mode);
    archive_entry_set_mtime(header, 1'000'000, 0);
    if (entry.mode == hard_link) {
      archive_entry_set_hardlink(header, entry.text.c_str());
    } else if (S_ISLNK(entry.mode)) {
      archive_entry_set_symlink(header, entry.text.c_str());
    } else {
      archive_entry_set_size(header, static_cast<la_int64_t>(entry.text.size()));
    }
    if (!entry.attribute.empty()) {
      archive_entry_xattr_add_entry(header, entry.attribute.c_str(), "y", 1);
    }
    EXPECT_GE(archive_write_header(writer, header), ARCHIVE_WARN) << entry.name;
    archive_write_data(writer, entry.text.data(), S_ISREG(entry.mode) ? entry.text.size() : 0);
    archive_entry_free(header);
  }
  archive_write_free(writer);
  return bytes.substr(0, size);
}

class Unpack : public testing::Test {
 protected:
  Unpacked unpack_bytes(const std::string& bytes) {
    remove_tree(top());
    make_folders(top());
    return unpack(open_file(scratch_.write("archive", bytes), O_RDONLY).get(),
                  open_folder(top()).get(), options_);
  }
  Unpacked unpack_entries(const std::vector<Entry>& entries) {
    return unpack_bytes(archive_of(entries));
  }
  std::string refusal_of(const std::vector<Entry>& entries) {
    return error_from([&] { unpack_entries(entries); });
  }

  std::string top() const { return scratch_ / "layer"; }
  std::string at(const std::string& path) const { return path_below(top(), path); }
  mode_t mode_at(const std::string& path) const { return status_of(at(path)).value().st_mode; }
  bool is_opaque(const std::string& path) const {
    return getxattr(at(path).c_str(), "user.overlay.opaque", nullptr, 0) == 1;
  }

  ScratchFolder scratch_;
  UnpackOptions options_{.keeps_owners = false};
};

TEST_F(Unpack, GivesTheHashOfThePlainArchiveWhateverTheCompression) {
  const std::vector<Entry> entries{{"file", S_IFREG | 0644, "text"}};
  for (const int filter : {ARCHIVE_FILTER_NONE, ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_ZSTD}) {
    const Unpacked layer = unpack_bytes(archive_of(entries, filter));
    EXPECT_EQ(layer.diff_id, sha256(archive_of(entries))) << filter;
    EXPECT_EQ(layer.bytes, 4);
    EXPECT_EQ(read_file(at("file")), "text");
  }
}

TEST_F(Unpack, TakesEmptyArchivesAndHashesWhatFollowsTheEnd) {
  for (const std::string& bytes : {std::string(), std::string(1024, '\0'),
                                   archive_of({{"file"}}) + std::string(mebibyte, '\0')}) {
    EXPECT_EQ(unpack_bytes(bytes).diff_id, sha256(bytes));
  }
}

TEST_F(Unpack, RefusesWhatIsDamagedOrCutShort) {
  const std::vector<Entry> entries{{"file", S_IFREG | 0644, std::string(9000, 'x')}};
  for (const std::string& bytes : {std::string(2000, 'x'), archive_of(entries).substr(0, 4000),
                                   archive_of(entries, ARCHIVE_FILTER_GZIP).substr(0, 60)}) {
    EXPECT_THAT(error_from([&] { unpack_bytes(bytes); }), HasSubstr("no sound"));
  }
}

TEST_F(Unpack, KeepsModesTimesLinksAndNamesOfAnyBytes) {
  const std::string odd_name = "closed/\xff\xfe" + std::string(120, 'n');
  unpack_entries({{"./closed/", S_IFDIR | 02555},
                  {odd_name, S_IFREG | 0400, "text"},
                  {"e\xcc\x81", hard_link, odd_name},
                  {"link", S_IFLNK | 0777, "/etc/passwd"},
                  {"pipe", S_IFIFO | 0640}});

  EXPECT_EQ(mode_at("closed"), S_IFDIR | 02555);
  EXPECT_EQ(status_of(at("closed"))->st_mtim.tv_sec, 1'000'000);
  EXPECT_EQ(mode_at(odd_name), S_IFREG | 0400);
  EXPECT_EQ(status_of(at("e\xcc\x81")).value().st_nlink, 2);
  EXPECT_EQ(read_link(AT_FDCWD, at("link")), "/etc/passwd");
  EXPECT_EQ(mode_at("pipe"), S_IFIFO | 0640);
}

TEST_F(Unpack, LeavesOutDevicesSetIdBitsAndAttributes) {
  unpack_entries({{"whiteout-in-disguise", S_IFCHR | 0666},
                  {"disk", S_IFBLK | 0666},
                  {"su", S_IFREG | 06755},
                  {"folder", S_IFDIR | 0755, "", "user.overlay.opaque"}});

  EXPECT_FALSE(status_of(at("whiteout-in-disguise")));
  EXPECT_FALSE(status_of(at("disk")));
  EXPECT_EQ(mode_at("su"), S_IFREG | 0755);
  EXPECT_FALSE(is_opaque("folder"));
}

TEST_F(Unpack, WhiteoutsHideLowerLayersAndSpareTheirOwnInAnyOrder) {
  unpack_entries({{".wh.gone"},
                  {"emptied/.wh..wh..opq"},
                  {"file"},
                  {".wh.file"},
                  {"before/own"},
                  {".wh.before"},
                  {".wh.after"},
                  {"after/own"},
                  {"merged/own"},
                  {".wh..wh.plnk/1"}});

  EXPECT_TRUE(S_ISCHR(mode_at("gone")));
  EXPECT_EQ(status_of(at("gone"))->st_rdev, makedev(0, 0));
  EXPECT_TRUE(S_ISREG(mode_at("file")));
  EXPECT_TRUE(is_opaque("emptied") && is_opaque("before") && is_opaque("after"));
  EXPECT_FALSE(is_opaque("merged"));
  EXPECT_TRUE(status_of(at("before/own")) && status_of(at("after/own")));
  EXPECT_EQ(list_folder(open_folder(top()).get()).size(), 6);
}

TEST_F(Unpack, NamesTheFoldersThatItOnlyImplies) {
  const Unpacked layer = unpack_entries(
      {{"a/b/c/file"}, {"a/b", S_IFDIR | 0700}, {"replaced/inner/file"}, {"replaced"}});

  EXPECT_THAT(layer.implied_folders, UnorderedElementsAre("a", "a/b/c"));
  EXPECT_EQ(mode_at("a"), S_IFDIR | 0755);
  EXPECT_EQ(mode_at("a/b"), S_IFDIR | 0700);
}

TEST_F(Unpack, WritesNothingOutsideItsFolder) {
  const std::string precious = scratch_.write("outside/precious", "precious", 0600);
  const std::string outside = parent_of(precious);
  const Entry way{"way", S_IFLNK | 0777, outside};
  for (const std::vector<Entry>& entries :
       std::vector<std::vector<Entry>>{{{"../outside/new"}},
                                       {{"a/../../outside/new"}},
                                       {way, {"way/new"}},
                                       {way, {"way/deeper/new"}},
                                       {way, {"way/.wh.precious"}},
                                       {way, {"way/.wh..wh..opq"}},
                                       {{"way/first"}, way, {"way/new"}},
                                       {way, {"own", hard_link, "way/precious"}},
                                       {{"own", hard_link, "../outside/precious"}},
                                       {{"own", hard_link, precious}},
                                       {{".wh..."}},
                                       {{".", S_IFLNK | 0777, outside}}}) {
    EXPECT_THAT(refusal_of(entries), HasSubstr("is unsafe")) << entries.back().name;
  }
  unpack_entries({{precious, S_IFREG | 0644, "inside"},
                  {"link", S_IFLNK | 0777, precious},
                  {"link", S_IFREG | 0666, "inside"},
                  {"way/inner", S_IFDIR | 0777},
                  way});

  EXPECT_EQ(read_file(top() + precious), "inside");
  EXPECT_EQ(read_file(precious), "precious");
  EXPECT_EQ(status_of(precious)->st_mode, S_IFREG | 0600);
  EXPECT_EQ(list_folder(open_folder(outside).get()).size(), 1);
}

TEST_F(Unpack, KeepsToItsLimits) {
  options_.most_entries = 3;
  EXPECT_NO_THROW(unpack_entries({{"a/b/file"}}));
  EXPECT_THAT(refusal_of({{"a/b/c/file"}}), HasSubstr("more than 3 entries"));

  options_ = {.keeps_owners = false, .most_bytes = 64 * kibibyte};
  EXPECT_NO_THROW(unpack_entries({{"file", S_IFREG | 0644, std::string(50'000, 'x')}}));
  const std::string bomb =
      archive_of({{"file", S_IFREG | 0644, std::string(70'000, 'x')}}, ARCHIVE_FILTER_GZIP);
  EXPECT_THAT(error_from([&] { unpack_bytes(bomb); }), HasSubstr("larger than 64 KiB"));

  EXPECT_NO_THROW(unpack_entries({{std::string(255, 'n')}}));
  EXPECT_THAT(refusal_of({{std::string(256, 'n')}}), HasSubstr("beyond the limits"));
}

}  // namespace
}  // namespace provost
