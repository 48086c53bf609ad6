#include "execution/scanning/helper/file_walk.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>

#include <map>

#include <gmock/gmock.h>

#include "support/scratch_folder.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using Members = std::vector<std::pair<std::string, std::string>>;

constexpr const char* marked = "a harmless mark";

std::string pack(int format, int filter, const Members& members) {
  std::string bytes(4 * mebibyte, '\0');
  std::size_t used = 0;
  archive* writer = archive_write_new();
  EXPECT_EQ(format == ARCHIVE_FORMAT_AR ? archive_write_set_format_ar_svr4(writer)
                                        : archive_write_set_format(writer, format),
            ARCHIVE_OK);
  EXPECT_EQ(archive_write_add_filter(writer, filter), ARCHIVE_OK);
  archive_write_set_bytes_in_last_block(writer, 1);
  archive_write_open_memory(writer, bytes.data(), bytes.size(), &used);
  for (const auto& [name, content] : members) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, static_cast<la_int64_t>(content.size()));
    EXPECT_EQ(archive_write_header(writer, entry), ARCHIVE_OK);
    archive_write_data(writer, content.data(), content.size());
    archive_entry_free(entry);
  }
  archive_write_free(writer);
  bytes.resize(used);
  return bytes;
}

std::string zip_of(const Members& members) {
  return pack(ARCHIVE_FORMAT_ZIP, ARCHIVE_FILTER_NONE, members);
}

class FileWalking : public testing::Test {
 protected:
  ScratchFolder folder_;
  YaraMatcher rules_{
      compile_yara({folder_.write("rules", R"(rule Mark { strings: $a = "harmless mark"
                                                          condition: $a and filesize < 20 })")})
          .bytes};

  std::map<ScanFrame, std::vector<std::string>> walk(const std::string& bytes,
                                                     const ScanJob& job = {}) {
    std::map<ScanFrame, std::vector<std::string>> frames;
    walk_file(
        open_file(folder_.write("file", bytes), O_RDONLY).get(), job, &rules_,
        [&](ScanFrame type, std::string_view payload) { frames[type].emplace_back(payload); });
    return frames;
  }
};

TEST_F(FileWalking, EachFormatIsOpenedUnderEachCompression) {
  for (const int format :
       {ARCHIVE_FORMAT_TAR_PAX_RESTRICTED, ARCHIVE_FORMAT_TAR_GNUTAR, ARCHIVE_FORMAT_ZIP,
        ARCHIVE_FORMAT_7ZIP, ARCHIVE_FORMAT_AR, ARCHIVE_FORMAT_CPIO_SVR4_NOCRC}) {
    for (const int filter :
         {ARCHIVE_FILTER_NONE, ARCHIVE_FILTER_GZIP, ARCHIVE_FILTER_BZIP2, ARCHIVE_FILTER_XZ,
          ARCHIVE_FILTER_ZSTD, ARCHIVE_FILTER_LZ4, ARCHIVE_FILTER_LZIP, ARCHIVE_FILTER_COMPRESS}) {
      auto frames = walk(pack(format, filter, {{"plain", "text"}, {"bad", marked}}));
      EXPECT_THAT(frames[ScanFrame::signature], ElementsAre("Mark in bad"))
          << format << " " << filter;
      EXPECT_THAT(frames[ScanFrame::problem], IsEmpty()) << format << " " << filter;
    }
  }
}

TEST_F(FileWalking, WantedMembersComeBackByTheirWholePath) {
  const std::string large(ScanReport::member_bytes_kept + 1, 'x');
  const std::string control =
      pack(ARCHIVE_FORMAT_TAR_GNUTAR, ARCHIVE_FILTER_XZ,
           {{"./postinst", "echo"}, {"./postinst.old", "no"}, {"./prerm", ""}, {"./large", large}});
  auto frames = walk(pack(ARCHIVE_FORMAT_AR, ARCHIVE_FILTER_NONE, {{"control.tar.xz", control}}),
                     {.wanted_members = {R"(control\.tar.*!\./(postinst|prerm))", ".*large"}});
  const auto member = [](const std::string& name, const std::string& bytes) {
    return "control.tar.xz!./" + name + '\0' + bytes;
  };
  EXPECT_TRUE(frames[ScanFrame::member] ==
              (std::vector{member("postinst", "echo"), member("prerm", ""),
                           member("large", large.substr(1))}));
  EXPECT_THAT(walk("text", {.wanted_members = {"("}})[ScanFrame::problem],
              ElementsAre(HasSubstr("no pattern")));
}

TEST_F(FileWalking, EachLimitAllowsItsValueAndNoMore) {
  const std::string inner = zip_of({{"a", std::string(1000, 'a')}, {"b", "b"}});
  const std::string outer = zip_of({{"inner.zip", inner}});
  const ScanLimits exact{
      .depth = 2, .members = 3, .unpacked = inner.size() + 1001, .member_size = 1000};
  EXPECT_THAT(walk(outer, {.limits = exact})[ScanFrame::problem], IsEmpty());
  for (const auto& [limit, key] : {std::pair{&ScanLimits::depth, "scan.depth"},
                                   std::pair{&ScanLimits::members, "scan.members"},
                                   std::pair{&ScanLimits::unpacked, "scan.unpacked"},
                                   std::pair{&ScanLimits::member_size, "scan.member_size"}}) {
    ScanLimits lower = exact;
    --(lower.*limit);
    EXPECT_THAT(walk(outer, {.limits = lower})[ScanFrame::problem], ElementsAre(HasSubstr(key)));
  }
}

TEST_F(FileWalking, ADamagedMemberIsAProblemAndTheOthersAreStillScanned) {
  const std::string whole =
      pack(ARCHIVE_FORMAT_TAR_GNUTAR, ARCHIVE_FILTER_GZIP, {{"a", std::string(300'000, 'a')}});
  auto frames = walk(zip_of({{"cut.tgz", whole.substr(0, whole.size() - 30)}, {"bad", marked}}));
  EXPECT_THAT(frames[ScanFrame::problem], ElementsAre(HasSubstr("`cut.tgz` cannot be unpacked")));
  EXPECT_THAT(frames[ScanFrame::signature], ElementsAre("Mark in bad"));
}

TEST_F(FileWalking, MembersThatOnlySomeProgramsUnpackAreScanned) {
  const auto tar_of = [](const Members& members) {
    return pack(ARCHIVE_FORMAT_TAR_GNUTAR, ARCHIVE_FILTER_NONE, members);
  };
  EXPECT_THAT(walk(tar_of({{"a", "a"}}) + tar_of({{"late", marked}}))[ScanFrame::signature],
              ElementsAre("Mark in late"));
  EXPECT_THAT(walk(zip_of({{"a", "a"}, {"__MACOSX/._a", marked}}))[ScanFrame::signature],
              ElementsAre("Mark in __MACOSX/._a"));
}

}  // namespace
}  // namespace provost
