// Stores bytes unchanged, and sealed if they hold a secret. Only bytes that the redactor has passed
// are ever written in the clear. Memory use does not depend on the size.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "control/secrets/redaction/redactor.h"
#include "control/secrets/sealed_blobs.h"

namespace provost {

// Once a call has thrown, it can only be dropped.
class ScannedWriter {
 public:
  // With `suspected` secrets, it is sealed whatever the scan finds.
  ScannedWriter(BlobStore& blobs, const SecretStore& secrets, const SharedPatterns& patterns,
                std::set<std::string> suspected = {});

  void write(std::string_view bytes);
  // Bytes that the content holds in compressed form. They are scanned and not stored.
  void scan_packed(std::string_view bytes);

  // After the last write. Returns the names of the secrets found or suspected.
  const std::set<std::string>& finish();
  Blob commit();

 private:
  void seal();

  BlobStore& blobs_;
  const SecretStore& secrets_;
  std::optional<Redactor> redactor_;  // none if there is no secret to find
  Redactor packed_;
  std::set<std::string> names_;
  std::string held_;  // what the redactor has not passed yet
  // Exactly one of these is in use.
  std::unique_ptr<BlobWriter> plain_;
  std::optional<SealedWriter> sealed_;
};

}  // namespace provost
