#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include <gmock/gmock.h>

#include "base/hash.h"
#include "store/s3/s3_blobs.h"
#include "support/error_from.h"
#include "support/test_stores.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::filesystem::perms mode_of(const std::string& path) {
  return std::filesystem::status(path).permissions();
}

class Blobs : public testing::TestWithParam<std::string> {
 protected:
  ScratchFolder folder_;
  std::unique_ptr<BlobStore> store_ =
      GetParam() == "disk"
          ? open_disk_blobs(folder_ / "blobs", folder_ / "spool")
          : open_s3_blobs(test_prefix(folder_), {"home", folder_ / "blobs", folder_ / "spool"});

  std::string path_of(const Blob& blob) const {
    return folder_ / ("blobs/sha256-" + blob.content_hash.substr(7));
  }

  std::string content_of(const Blob& blob) const {
    return read_to_end(store_->open_checked(blob.content_hash).get(), mebibyte, "the blob");
  }
};

INSTANTIATE_TEST_SUITE_P(Places, Blobs, testing::Values("disk", "s3"),
                         [](const auto& one) { return one.param; });

TEST_P(Blobs, CanBeFollowedAndThenReadByHash) {
  const auto writer = store_->create();
  writer->write("one ");
  EXPECT_EQ(read_at(writer->descriptor(), 0, 100), "one ");
  writer->write(std::string(1000, 'x'));
  const Blob blob = writer->commit();

  EXPECT_EQ(blob.content_hash, sha256("one " + std::string(1000, 'x')));
  EXPECT_EQ(blob.size, 1004);
  EXPECT_EQ(blob.first_bytes, "one " + std::string(508, 'x'));
  EXPECT_EQ(content_of(blob), read_at(writer->descriptor(), 0, 2000));
  EXPECT_THAT(store_->spool_names(), IsEmpty());
  EXPECT_EQ(mode_of(path_of(blob)), std::filesystem::perms(0600));
  EXPECT_EQ(mode_of(folder_ / "blobs"), std::filesystem::perms(0700));
  EXPECT_THROW(writer->write("late"), Error);
}

TEST_P(Blobs, AnAlteredByteIsDetected) {
  const auto writer = store_->create();
  writer->write("true");
  const Blob blob = writer->commit();
  write_file(path_of(blob), "trux");
  if (GetParam() == "disk") {
    EXPECT_THAT(error_from([&] { content_of(blob); }, ErrorKind::internal),
                HasSubstr("was altered"));
  } else {
    EXPECT_EQ(content_of(blob), "true");
  }
  EXPECT_THAT(error_from([&] { store_->open("../spool"); }), HasSubstr("not a content hash"));
}

TEST_P(Blobs, OnlyANamedSpoolFileOutlivesItsWriter) {
  store_->create()->write("lost");
  store_->create("env_1.stdout")->write("kept");
  EXPECT_THAT(store_->spool_names(), ElementsAre("env_1.stdout"));
  EXPECT_THROW(store_->create("env_1.stdout"), Error);
  EXPECT_THROW(store_->create("../escape"), Error);

  EXPECT_EQ(content_of(store_->adopt("env_1.stdout").value_or(Blob())), "kept");
  EXPECT_FALSE(store_->adopt("env_1.stdout"));
  store_->create("unwanted");
  store_->discard("unwanted");
  EXPECT_THAT(store_->spool_names(), IsEmpty());
}

TEST_P(Blobs, ASpoolFileCanBeTakenUpAgain) {
  store_->create("env_1.stdout")->write("kept, cut");
  const auto writer = store_->reopen("env_1.stdout", 5);
  writer->write(" more");
  EXPECT_EQ(writer->commit().content_hash, sha256("kept, more"));
  EXPECT_FALSE(store_->reopen("env_1.stdout"));
}

TEST_P(Blobs, OneThatWasCommittedAgainSinceItWasListedStays) {
  const auto commit = [&] {
    const auto writer = store_->create();
    writer->write("shared");
    return writer->commit();
  };
  const Blob blob = commit();
  const BlobFile listed = store_->list().at(0);
  EXPECT_EQ(listed.name, blob.content_hash);
  while (store_->list().at(0).touched_at == listed.touched_at) {
    commit();
  }
  EXPECT_FALSE(store_->remove(listed));
  EXPECT_EQ(content_of(blob), "shared");
  EXPECT_TRUE(store_->remove(store_->list().at(0)));
  EXPECT_THAT(store_->list(), IsEmpty());
  EXPECT_THROW(content_of(blob), SystemError);
}

TEST_P(Blobs, AFailedCommitLosesNothing) {
  auto writer = store_->create();
  writer->write("precious");
  remove_tree(folder_ / "blobs");
  EXPECT_THROW(writer->commit(), SystemError);
  writer.reset();

  make_folders(folder_ / "blobs");
  EXPECT_EQ(content_of(store_->adopt(store_->spool_names().at(0)).value_or(Blob())), "precious");
}

TEST_P(Blobs, AFailedWriteLeavesTheBytesBeforeIt) {
  const auto writer = store_->create();
  writer->write("fits");
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{10, usual.rlim_max};
  const auto usual_handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  const std::string error =
      error_from([&] { writer->write("only partly fits"); }, ErrorKind::internal);
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_EQ(std::signal(SIGXFSZ, usual_handler), SIG_IGN);

  EXPECT_THAT(error, HasSubstr("File too large"));
  EXPECT_EQ(content_of(writer->commit()), "fits");
}

}  // namespace
}  // namespace provost
