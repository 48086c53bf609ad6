// Takes files that have arrived through the rest of the pipeline: classify, scan, hash, store.
// One serves one collection or one answer of a driver, and starts a helper only for a file that
// needs one.
#pragma once

#include <memory>
#include <vector>

#include "contract/scanner.h"
#include "execution/channels/shell/scanned_writer.h"

namespace provost {

// When the last file was through each step.
struct IntakeTimes {
  Time discovered;
  Time classified;
  Time scanned;
  Time hashed;
  Time stored;
};

class ArtifactIntake {
 public:
  struct File {
    ArtifactKind kind = ArtifactKind::file;
    std::unique_ptr<ScannedWriter> writer;  // finished
  };

  // With a null scanner, nothing is unpacked and no rule is matched.
  ArtifactIntake(Scanner* scanner, SharedPatterns patterns);

  bool has_rules() const { return has_rules_; }
  // Whether anything but a secret can have a file withheld for its content.
  bool is_strict() const { return has_rules_ || withholds_token_shapes_; }

  // Durable blobs, in the same order. A bundle comes after its patch, and shares its fate.
  std::vector<Blob> store(std::vector<File> files);
  const IntakeTimes& times() const { return times_; }

 private:
  std::optional<ScanFormat> format_to_scan(const File& file) const;
  ScanFindings scan(File& file, std::optional<ScanFormat> format);
  ScanFindings ask_helper(ScannedWriter& writer, ScanFormat format);

  SharedPatterns patterns_;
  bool has_rules_;
  bool withholds_token_shapes_;
  std::unique_ptr<ScanSession> session_;
  std::set<std::string> secrets_in_patch_;
  ScanFindings findings_in_patch_;
  IntakeTimes times_;
};

}  // namespace provost
