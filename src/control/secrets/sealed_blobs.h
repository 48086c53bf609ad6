// Blobs that hold a secret. They are stored encrypted, under the hash of the encrypted bytes.
#pragma once

#include <memory>
#include <string_view>

#include "contract/artifact.h"
#include "control/secrets/secret_store.h"
#include "store/blobs.h"

namespace provost {

// Memory use does not depend on the size. Once a call has thrown, it can only be dropped.
class SealedWriter {
 public:
  SealedWriter(BlobStore& blobs, const SealingKey& key);
  SealedWriter(const SealedWriter&) = delete;
  SealedWriter& operator=(const SealedWriter&) = delete;
  ~SealedWriter();

  void write(std::string_view bytes);

  // Nothing can be written after any of these.
  // The plain bytes, in a file in memory.
  Descriptor unseal(const SealingKey& key);
  // The hash and size of the plain bytes.
  Blob finish();
  // The same, with `sealed_hash`.
  Blob commit();

 private:
  struct State;

  void seal_chunk(bool is_last);

  std::unique_ptr<State> state_;
};

// Returns the hash of the plain bytes. Nothing if the blob is not whole, or has another key.
std::optional<std::string> unseal_into(int plain_file, int sealed_file, const SealingKey& key);

// The plain bytes of any artifact, checked against its hash. Those of a sealed one are given in a
// file in memory. It does not ask whether the artifact was released.
Descriptor open_content(BlobStore& blobs, const SecretStore& secrets, const Artifact& artifact);

}  // namespace provost
