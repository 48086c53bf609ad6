// What reaches the blob store from a command's output and from the collector.

#include <gmock/gmock.h>

#include "control/artifacts/artifacts.h"
#include "execution/channels/shell/command_log.h"
#include "execution/channels/shell/scanned_writer.h"
#include "support/error_from.h"
#include "support/scratch_control.h"

namespace provost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view canary = "made-up-0f3a9c51-77d2";
constexpr Stream output = Stream::standard_output;

class Scanning : public testing::Test {
 protected:
  ScratchControl control_;

  void set_secret() const {
    control_->secrets.set(Identity::owner(), {"shop", "A", std::string(canary), {{"git.test"}}});
  }

  SharedPatterns patterns() const { return control_->secrets.patterns("shop"); }

  bool is_on_disk(std::string_view text) const {
    for (const std::string& folder :
         {control_.home().spool_folder(), control_.home().blobs_folder()}) {
      for (const FolderEntry& entry : list_folder(open_folder(folder).get())) {
        if (read_file(path_below(folder, entry.name)).find(text) != std::string::npos) {
          return true;
        }
      }
    }
    return false;
  }

  static Artifact commit(ScannedWriter& writer) {
    writer.finish();
    return make_artifact(writer.commit(), {}, "env_1", ArtifactKind::file, "file");
  }

  Artifact store(std::string_view bytes, std::set<std::string> suspected = {}) const {
    ScannedWriter writer(*control_->blobs, control_->secrets, patterns(), std::move(suspected));
    writer.write(bytes);
    return commit(writer);
  }

  std::string content_of(const Artifact& artifact) const {
    const Descriptor file = open_content(*control_->blobs, control_->secrets, artifact);
    return read_to_end(file.get(), mebibyte, "the content");
  }
};

TEST_F(Scanning, ALogMasksASecretThatIsSetWhileItGrows) {
  CommandLog log(*control_->blobs, [&] { return patterns(); });
  EXPECT_EQ(log.append(Stream::standard_error, "plain")->size(), 5);
  set_secret();
  EXPECT_EQ(log.append(output, canary.substr(0, 9)), nullptr);
  log.append(output, canary.substr(9));
  log.append(output, " made");
  log.finish();
  log.finish();
  EXPECT_EQ(read_at(log.find(output)->descriptor(), 0, 100), "[secret:A] made");

  Artifact artifact;
  log.note_scan(output, artifact);
  EXPECT_EQ(artifact.scan_status, ScanStatus::redacted);
  EXPECT_THAT(artifact.secrets_found, ElementsAre("A"));
  log.note_scan(Stream::standard_error, artifact);
  EXPECT_EQ(artifact.scan_status, ScanStatus::clean);
}

TEST_F(Scanning, TheStartOfASecretThatTheOutputLimitCutIsDropped) {
  set_secret();
  for (const EndReason reason : {EndReason::exited, EndReason::output_limit}) {
    CommandLog log(*control_->blobs, [&] { return patterns(); });
    log.append(output, "text made-up-0f3a");
    log.finish({.reason = reason});
    log.finish();
    EXPECT_EQ(read_at(log.find(output)->descriptor(), 0, 100),
              reason == EndReason::exited ? "text made-up-0f3a" : "text ");
  }
}

TEST_F(Scanning, BytesWithoutASecretAreStoredPlainAndWhole) {
  const std::string almost = "text " + std::string(canary.substr(0, canary.size() - 1));
  EXPECT_EQ(store(almost).scan_status, ScanStatus::clean);
  set_secret();
  const Artifact artifact = store(almost);
  EXPECT_EQ(artifact.scan_status, ScanStatus::clean);
  EXPECT_EQ(content_of(artifact), almost);
  EXPECT_TRUE(is_on_disk(almost));
}

TEST_F(Scanning, NoPartOfASecretIsEverOnDiskWhereverItIsSplit) {
  set_secret();
  const std::string bytes = "before " + std::string(canary) + " after";
  for (std::size_t split = 0; split <= bytes.size(); ++split) {
    ScannedWriter writer(*control_->blobs, control_->secrets, patterns());
    for (const std::string& part : {bytes.substr(0, split), bytes.substr(split)}) {
      writer.write(part);
      EXPECT_FALSE(is_on_disk(canary.substr(0, 5))) << split;
    }
    const Artifact artifact = commit(writer);
    EXPECT_EQ(artifact.scan_status, ScanStatus::contains_secret);
    EXPECT_THAT(artifact.secrets_found, ElementsAre("A"));
    EXPECT_EQ(content_of(artifact), bytes);
    EXPECT_FALSE(is_on_disk("before "));
  }
}

TEST_F(Scanning, ASealedBlobOfAnySizeKeepsItsHashAndSize) {
  set_secret();
  for (const std::size_t size : {0UL, 64 * kibibyte - 1, 64 * kibibyte, 128 * kibibyte + 1}) {
    const std::string bytes(size, 'x');
    const Artifact artifact = store(bytes, {"A"});
    EXPECT_EQ(artifact.content_hash, sha256(bytes));
    EXPECT_EQ(artifact.size, size);
    EXPECT_TRUE(content_of(artifact) == bytes);
  }
  EXPECT_FALSE(is_on_disk("xxxxxxxx"));
}

TEST_F(Scanning, AnAlteredSealedBlobDoesNotOpen) {
  set_secret();
  const auto path_of = [&](const Artifact& sealed) {
    return control_.home().blobs_folder() + "/sha256-" + sealed.sealed_hash.value().substr(7);
  };
  const Artifact artifact = store(std::string(64 * kibibyte, 'x'), {"A"});
  const std::string whole = read_file(path_of(artifact));
  std::string flipped = whole;
  flipped[100] ^= 1;
  const std::string without_last_chunk = whole.substr(0, whole.size() - 17);
  for (const std::string& altered : {flipped, without_last_chunk, whole + "x",
                                     read_file(path_of(store(canary))), std::string()}) {
    write_file(path_of(artifact), altered);
    EXPECT_THAT(error_from([&] { content_of(artifact); }, ErrorKind::internal),
                HasSubstr("was altered"));
  }
  write_file(path_of(artifact), whole);
  EXPECT_EQ(content_of(artifact).size(), artifact.size);
}

}  // namespace
}  // namespace provost
