#include "execution/channels/shell/scanned_writer.h"

#include <utility>

#include "base/error.h"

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
  packed_.feed(bytes, [](std::string_view) {});
  if (!packed_.found().empty()) {
    seal();
  }
}

const std::set<std::string>& ScannedWriter::finish() {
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
  return names_;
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
