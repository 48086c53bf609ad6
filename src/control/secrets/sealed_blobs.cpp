// A sealed blob is a version mark, the header of a libsodium secretstream, and its chunks. All but
// the last chunk are full, and the last is tagged as such.

#include "control/secrets/sealed_blobs.h"

#include <sys/mman.h>
#include <unistd.h>

#include <sodium.h>

#include "base/encoding.h"
#include "base/error.h"
#include "base/hash.h"

namespace provost {
namespace {

constexpr std::string_view blob_mark = "provost-sealed-1\n";
constexpr std::size_t header_size = crypto_secretstream_xchacha20poly1305_HEADERBYTES;
constexpr std::size_t overhead = crypto_secretstream_xchacha20poly1305_ABYTES;
constexpr std::size_t chunk_size = 64 * kibibyte;
constexpr unsigned char last_tag = crypto_secretstream_xchacha20poly1305_TAG_FINAL;

using StreamState = crypto_secretstream_xchacha20poly1305_state;

}  // namespace

std::optional<std::string> unseal_into(int plain_file, int sealed_file, const SealingKey& key) {
  const std::string head = read_at(sealed_file, 0, blob_mark.size() + header_size);
  StreamState stream;
  if (head.size() != blob_mark.size() + header_size || !head.starts_with(blob_mark) ||
      crypto_secretstream_xchacha20poly1305_init_pull(
          &stream, unsigned_bytes(head) + blob_mark.size(),
          unsigned_bytes(key.stream_key().reveal())) != 0) {
    return std::nullopt;
  }
  Sha256 hash;
  std::string plain;
  unsigned char tag = 0;
  for (std::uint64_t offset = head.size(); tag != last_tag; offset += chunk_size + overhead) {
    const std::string chunk = read_at(sealed_file, offset, chunk_size + overhead);
    if (chunk.size() < overhead) {
      return std::nullopt;
    }
    plain.resize(chunk.size() - overhead);
    if (crypto_secretstream_xchacha20poly1305_pull(&stream, writable_bytes(plain), nullptr, &tag,
                                                   unsigned_bytes(chunk), chunk.size(), nullptr,
                                                   0) != 0) {
      return std::nullopt;
    }
    hash.update(plain);
    write_all(plain_file, plain);
  }
  return hash.hash();
}

struct SealedWriter::State {
  std::unique_ptr<BlobWriter> file;
  StreamState stream{};
  Sha256 hash;
  Blob blob;
  std::string chunk;
};

SealedWriter::SealedWriter(BlobStore& blobs, const SealingKey& key)
    : state_(std::make_unique<State>()) {
  std::string header(header_size, '\0');
  crypto_secretstream_xchacha20poly1305_init_push(&state_->stream, writable_bytes(header),
                                                  unsigned_bytes(key.stream_key().reveal()));
  state_->file = blobs.create();
  state_->file->write(std::string(blob_mark) + header);
}

SealedWriter::~SealedWriter() {
  sodium_memzero(&state_->stream, sizeof state_->stream);
}

void SealedWriter::write(std::string_view bytes) {
  Blob& blob = state_->blob;
  state_->hash.update(bytes);
  blob.size += bytes.size();
  blob.first_bytes += bytes.substr(0, Blob::first_bytes_kept - blob.first_bytes.size());
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, chunk_size - state_->chunk.size());
    state_->chunk += part;
    bytes.remove_prefix(part.size());
    if (state_->chunk.size() == chunk_size) {
      seal_chunk(false);
    }
  }
}

Descriptor SealedWriter::unseal(const SealingKey& key) {
  const std::string hash = finish().content_hash;
  Descriptor plain(check_call(memfd_create("unsealed", MFD_CLOEXEC), "make room to unseal"));
  if (unseal_into(plain.get(), state_->file->descriptor(), key) != hash) {
    throw Error("a sealed spool file was altered");
  }
  return plain;
}

Blob SealedWriter::finish() {
  if (state_->blob.content_hash.empty()) {
    seal_chunk(true);
    state_->blob.content_hash = state_->hash.hash();
  }
  return state_->blob;
}

Blob SealedWriter::commit() {
  Blob blob = finish();
  blob.sealed_hash = state_->file->commit().content_hash;
  return blob;
}

void SealedWriter::seal_chunk(bool is_last) {
  std::string& chunk = state_->chunk;
  std::string sealed(chunk.size() + overhead, '\0');
  crypto_secretstream_xchacha20poly1305_push(&state_->stream, writable_bytes(sealed), nullptr,
                                             unsigned_bytes(chunk), chunk.size(), nullptr, 0,
                                             is_last ? last_tag : 0);
  chunk.clear();
  state_->file->write(sealed);
}

Descriptor open_content(BlobStore& blobs, const SecretStore& secrets, const Artifact& artifact) {
  if (!artifact.sealed_hash) {
    return blobs.open_checked(artifact.content_hash);
  }
  const std::string& id = artifact.artifact_id;
  Descriptor plain(check_call(memfd_create("unsealed", MFD_CLOEXEC), "make room to unseal", id));
  if (unseal_into(plain.get(), blobs.open(*artifact.sealed_hash).get(), secrets.sealing_key()) !=
      artifact.content_hash) {
    throw Error("the sealed content of " + id + " was altered, or sealed with another key");
  }
  check_call(lseek(plain.get(), 0, SEEK_SET), "rewind", id);
  return plain;
}

}  // namespace provost
