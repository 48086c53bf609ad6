// Stores bytes unchanged, and sealed if they hold a secret. Only bytes that the redactor has passed
// are ever written in the clear. Memory use does not depend on the size.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "control/secrets/redaction/redactor.h"
#include "control/secrets/sealed_blobs.h"
#include "execution/scanning/triage/token_shapes.h"

namespace provost {

// Once a call has thrown, it can only be dropped.
class ScannedWriter {
 public:
  static constexpr std::uint64_t most_in_memory = 512 * mebibyte;

  // With `suspected` secrets, it is sealed whatever the scan finds.
  ScannedWriter(BlobStore& blobs, const SecretStore& secrets, const SharedPatterns& patterns,
                std::set<std::string> suspected = {});

  void write(std::string_view bytes);
  // Bytes that the content holds in compressed form. They are scanned and not stored.
  void scan_packed(std::string_view bytes);
  // Keeps those from now on, for open_packed().
  void hold_packed();
  // Seals it, unless there are none.
  void suspect(const std::set<std::string>& secrets);

  // Whether its first bytes, or those of a call of scan_packed(), are an archive's.
  bool has_archive() const;
  std::set<std::string> token_shapes() const;
  // The names of those found or suspected.
  const std::set<std::string>& secrets() const { return names_; }

  // After the last write, and before the calls below.
  void finish();
  // Both are empty if they would need more than `most_in_memory`.
  Descriptor open_plain();
  Descriptor open_packed();
  // After this, it can only be committed.
  void fix_hash();
  Blob commit();

 private:
  void seal();

  BlobStore& blobs_;
  const SecretStore& secrets_;
  std::optional<Redactor> redactor_;  // none if there is no secret to find
  Redactor packed_;
  std::set<std::string> names_;
  TokenShapeSearch shapes_;
  TokenShapeSearch packed_shapes_;
  std::uint64_t size_ = 0;
  std::string first_bytes_;
  bool has_packed_archive_ = false;
  Descriptor packed_copy_;
  std::uint64_t packed_size_ = 0;
  std::string held_;  // what the redactor has not passed yet
  // Exactly one of these is in use.
  std::unique_ptr<BlobWriter> plain_;
  std::optional<SealedWriter> sealed_;
};

}  // namespace provost
