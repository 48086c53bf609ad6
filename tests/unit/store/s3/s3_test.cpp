#include <fcntl.h>

#include <filesystem>

#include <gmock/gmock.h>

#include "base/hash.h"
#include "store/s3/bucket.h"
#include "store/s3/reply_texts.h"
#include "store/s3/s3_blobs.h"
#include "support/error_from.h"
#include "support/test_stores.h"

namespace provost {
namespace {

using testing::HasSubstr;

class S3 : public testing::Test {
 protected:
  ScratchFolder folder_;
  S3Settings settings_ = test_prefix(folder_);

  std::unique_ptr<BlobStore> open(const std::string& machine, const std::string& home = "home") {
    return open_s3_blobs(settings_,
                         {home, folder_ / (machine + "/cache"), folder_ / (machine + "/spool")});
  }

  static std::string put(BlobStore& store, std::string_view bytes) {
    const std::unique_ptr<BlobWriter> writer = store.create();
    writer->write(bytes);
    return writer->commit().content_hash;
  }

  static std::string get(const BlobStore& store, const std::string& hash) {
    return read_to_end(store.open(hash).get(), gibibyte, "the blob");
  }
};

TEST_F(S3, AnotherMachineReadsBlobsOfEverySize) {
  const std::unique_ptr<BlobStore> first = open("first");
  const std::unique_ptr<BlobStore> second = open("second");
  for (const std::size_t size : {std::size_t{0}, 8 * mebibyte, (8 * mebibyte) + 1, 16 * mebibyte}) {
    const std::string hash = put(*first, random_bytes(size));
    EXPECT_EQ(sha256(get(*second, hash)), hash) << size;
  }
  EXPECT_EQ(second->list().size(), 4);
}

TEST_F(S3, TheCacheStaysWithinItsSize) {
  settings_.cache_size = 100 * kibibyte;
  const std::unique_ptr<BlobStore> store = open("only");
  std::vector<std::string> hashes{put(*store, random_bytes(mebibyte))};
  while (hashes.size() < 30) {
    hashes.push_back(put(*store, random_bytes(10 * kibibyte)));
  }
  for (const std::string& hash : hashes) {
    EXPECT_EQ(sha256(get(*store, hash)), hash);
    std::uint64_t cached = 0;
    for (const auto& file : std::filesystem::directory_iterator(folder_ / "only/cache")) {
      cached += file.file_size();
    }
    EXPECT_LE(cached, settings_.cache_size);
  }
}

TEST_F(S3, AnAlteredObjectIsNotTaken) {
  const std::string hash = put(*open("first"), "true");
  const Descriptor forged = open_file(folder_.write("forged", "trux"), O_RDONLY);
  Bucket(settings_, {}).put_file("blobs/sha256-" + hash.substr(7), forged.get(), 4);
  EXPECT_THAT(error_from([&] { get(*open("second"), hash); }, ErrorKind::internal),
              HasSubstr("was altered"));
}

TEST_F(S3, ARefusedUploadLosesNothingAndNewCredentialsCountAtOnce) {
  const std::unique_ptr<BlobStore> store = open("only");
  const std::string good = read_file(settings_.credentials_file);
  write_file(settings_.credentials_file, "{access_key_id: made-up-id, secret_access_key: wrong}");
  EXPECT_THAT(error_from([&] { put(*store, "precious"); }, ErrorKind::internal),
              HasSubstr("403 SignatureDoesNotMatch"));
  write_file(settings_.credentials_file, good);
  const std::string hash = store->adopt(store->spool_names().at(0)).value().content_hash;
  EXPECT_EQ(get(*open("other"), hash), "precious");
}

TEST_F(S3, APrefixHasOneOwner) {
  open("first");
  EXPECT_THAT(error_from([&] { open("second", "other"); }, ErrorKind::conflict),
              HasSubstr("blobs of other records"));
}

TEST_F(S3, AListGoesBeyondOnePage) {
  Bucket bucket(settings_, {});
  for (int number = 0; number < 1001; ++number) {
    bucket.put_if_absent("many/" + std::to_string(number), "x");
  }
  bucket.put_if_absent("many/0", "other");
  EXPECT_EQ(bucket.get_text("many/0"), "x");
  EXPECT_EQ(bucket.list("many/").size(), 1001);
}

TEST(ReplyTexts, TakesOnlyAWholePlainDocument) {
  EXPECT_THAT(
      ReplyTexts(" \n<?xml version='1.0'?><a><b>1&amp;</b><c><b/></c><b>2</b></a>").all("a/b"),
      testing::ElementsAre("1&", "2"));
  for (const char* xml :
       {"<a><b>1</b>", "Bad Gateway", "<!DOCTYPE a [<!ENTITY e '1'>]><a><b>&e;</b></a>"}) {
    EXPECT_EQ(ReplyTexts(xml).first("a/b"), "") << xml;
  }
}

}  // namespace
}  // namespace provost
