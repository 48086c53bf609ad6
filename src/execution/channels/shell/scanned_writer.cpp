#include "execution/channels/shell/scanned_writer.h"

#include <sys/mman.h>

#include <utility>

#include "base/error.h"
#include "execution/scanning/triage/packing.h"

namespace provost {

ScannedWriter::ScannedWriter(BlobStore& blobs, const SecretStore& secrets,
                             const SharedPatterns& patterns, std::set<std::string> suspected)
    : blobs_(blobs),
      secrets_(secrets),
      packed_(patterns),
      names_(std::move(suspected)),
      plain_(blobs.create()) {
  if (patterns) {
    redactor_.emplace(patterns);
  }
  if (!names_.empty()) {
    seal();
  }
}

void ScannedWriter::write(std::string_view bytes) {
  size_ += bytes.size();
  first_bytes_ += bytes.substr(0, bytes_that_tell_packing - first_bytes_.size());
  shapes_.feed(bytes);
  std::size_t passed = 0;
  if (redactor_) {
    redactor_->feed(bytes, [&](std::string_view piece) { passed += piece.size(); });
    if (!redactor_->found().empty()) {
      seal();
    }
  }
  if (sealed_) {
    sealed_->write(bytes);
  } else if (redactor_) {
    held_ += bytes;
    plain_->write(std::string_view(held_).substr(0, passed));
    held_.erase(0, passed);
  } else {
    plain_->write(bytes);
  }
}

void ScannedWriter::scan_packed(std::string_view bytes) {
  has_packed_archive_ = has_packed_archive_ || packing_of(bytes) != Packing::none;
  packed_shapes_.feed(bytes);
  packed_size_ += bytes.size();
  if (packed_size_ > most_in_memory) {
    packed_copy_.close();
  } else if (packed_copy_) {
    write_all(packed_copy_.get(), bytes);
  }
  packed_.feed(bytes, [](std::string_view) {});
  if (!packed_.found().empty()) {
    seal();
  }
}

void ScannedWriter::hold_packed() {
  packed_copy_ = Descriptor(check_call(memfd_create("packed", MFD_CLOEXEC), "make room to scan"));
}

void ScannedWriter::suspect(const std::set<std::string>& secrets) {
  names_.insert(secrets.begin(), secrets.end());
  if (!names_.empty()) {
    seal();
  }
}

bool ScannedWriter::has_archive() const {
  return has_packed_archive_ || packing_of(first_bytes_) != Packing::none;
}

std::set<std::string> ScannedWriter::token_shapes() const {
  std::set<std::string> shapes = shapes_.found();
  shapes.insert(packed_shapes_.found().begin(), packed_shapes_.found().end());
  return shapes;
}

void ScannedWriter::finish() {
  if (redactor_) {
    packed_.finish([](std::string_view) {});
    names_.insert(packed_.found().begin(), packed_.found().end());
    redactor_->finish([](std::string_view) {});
    names_.insert(redactor_->found().begin(), redactor_->found().end());
    if (names_.empty()) {
      plain_->write(std::exchange(held_, {}));
    } else {
      seal();
    }
  }
}

Descriptor ScannedWriter::open_plain() {
  if (!sealed_) {
    return duplicate(plain_->descriptor());
  }
  return size_ > most_in_memory ? Descriptor() : sealed_->unseal(secrets_.sealing_key());
}

Descriptor ScannedWriter::open_packed() {
  return std::move(packed_copy_);
}

// That of plain bytes is kept up to date as they are written.
void ScannedWriter::fix_hash() {
  if (sealed_) {
    sealed_->finish();
  }
}

Blob ScannedWriter::commit() {
  Blob blob = sealed_ ? sealed_->commit() : plain_->commit();
  blob.scanned = true;
  blob.secrets_found.assign(names_.begin(), names_.end());
  return blob;
}

void ScannedWriter::seal() {
  constexpr std::size_t copy_block = 256 * kibibyte;
  if (sealed_) {
    return;
  }
  SealedWriter& sealed = sealed_.emplace(blobs_, secrets_.sealing_key());
  for (std::uint64_t offset = 0; offset < plain_->size();) {
    const std::string block = read_at(plain_->descriptor(), offset, copy_block);
    if (block.empty()) {
      throw Error("a spool file was cut short before it could be sealed");
    }
    sealed.write(block);
    offset += block.size();
  }
  sealed.write(std::exchange(held_, {}));
  plain_.reset();
}

}  // namespace provost
