#include "control/audit/format/verification.h"

#include <algorithm>
#include <utility>

#include "base/codec.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "base/text.h"
#include "control/audit/format/lines.h"

namespace provost {
namespace {

std::optional<std::string> check_signature(const AuditHead& head,
                                           const std::vector<PublicKey>& keys) {
  if (find_key(keys, head.key_id) == nullptr) {
    return "is signed by the key " + in_backticks(head.key_id, 140) +
           ", which is not among the given keys";
  }
  if (!head.is_signed_by(keys)) {
    return "does not match its signature";
  }
  return std::nullopt;
}

std::optional<std::string> check_earlier_head(const AuditHead& earlier, const AuditHead& head,
                                              const std::vector<PublicKey>& keys) {
  if (const std::optional<std::string> problem = check_signature(earlier, keys)) {
    return "the earlier head " + *problem;
  }
  if (earlier.tenant != head.tenant) {
    return "the earlier head is that of the tenant " + in_backticks(earlier.tenant, 140);
  }
  if (earlier.sequence > head.sequence) {
    return "the log ends at record " + std::to_string(head.sequence) + ", but at " + earlier.time +
           " it had " + std::to_string(earlier.sequence) + ": its tail was cut";
  }
  return std::nullopt;
}

}  // namespace

AuditVerifier::AuditVerifier(std::vector<PublicKey> keys, std::optional<AuditHead> earlier_head,
                             const TimestampRoots* roots)
    : keys_(std::move(keys)), earlier_head_(std::move(earlier_head)), roots_(roots) {}

void AuditVerifier::feed(std::string_view bytes) {
  while (!bytes.empty() && !report_.problem) {
    const std::string_view part = bytes.substr(0, bytes.find('\n'));
    if (line_.size() + part.size() > longest_audit_line) {
      report_.problem = "the line is longer than the limit of " + format_size(longest_audit_line);
      return;
    }
    line_ += part;
    if (part.size() == bytes.size()) {
      return;
    }
    bytes.remove_prefix(part.size() + 1);
    take_line();
  }
}

AuditReport AuditVerifier::finish() {
  if (!report_.problem && !line_.empty()) {
    take_line();
  }
  if (!report_.problem && !report_.head) {
    report_.problem = "the signed head is missing, so the end may have been cut off";
  }
  if (!report_.problem && roots_ != nullptr && report_.timestamps == 0) {
    report_.problem = "it has no time stamp";
  }
  report_.intact = !report_.problem;
  report_.timestamps_trusted = report_.intact && roots_ != nullptr;
  if (!report_.intact) {
    report_.line = line_number_;
    report_.head.reset();
    report_.last_timestamp.reset();
  }
  return report_;
}

void AuditVerifier::take_line() {
  const std::string_view text = trim(without_bom(line_));
  if (!text.empty() && report_.head) {
    report_.problem = "this follows the signed head, so no signature covers it";
  } else if (!text.empty()) {
    try {
      const AuditLine line = parse_audit_line(text, "the line");
      const auto* record = std::get_if<AuditRecord>(&line);
      report_.problem =
          record != nullptr ? check_record(*record) : check_head(std::get<AuditHead>(line));
    } catch (const Error& error) {
      report_.problem = error.what();
    }
  }
  line_.clear();
  if (!report_.problem) {
    ++line_number_;
  }
}

std::optional<std::string> AuditVerifier::check_record(const AuditRecord& record) {
  const std::string name = "record " + std::to_string(record.sequence);
  if (record.is_erased()
          ? record.event == audit_erasure_event || record.event == audit_timestamp_event
          : record.compute_payload_hash() != record.payload_hash) {
    return "the payload of " + name + " was altered";
  }
  if (record.compute_hash() != record.hash) {
    return name + " was altered";
  }
  if (record.sequence != report_.records + 1) {
    return name + " stands where record " + std::to_string(report_.records + 1) +
           " belongs: records were dropped, repeated or reordered";
  }
  if (record.previous_hash != last_hash_ ||
      (report_.records > 0 && record.tenant != report_.tenant)) {
    return name + " does not continue the chain: what came before it was replaced";
  }
  if (earlier_head_ && earlier_head_->tenant == record.tenant &&
      earlier_head_->sequence == record.sequence && earlier_head_->hash != record.hash) {
    return name + " is not the one that the earlier head names: the log was rewritten";
  }
  if (const std::optional<std::string> problem = check_stamp(record)) {
    return "the time stamp in " + name + " is not valid: " + *problem;
  }
  if (std::ssize(recent_hashes_) == farthest_stamped_record) {
    recent_hashes_.pop_front();
  }
  record.hash.copy(recent_hashes_.emplace_back().data(), 64, record.hash.find(':') + 1);
  erased_through_ = std::max(erased_through_, record.erased_through());
  if (record.is_erased()) {
    last_erased_ = record.sequence;
    ++report_.erased;
  }
  report_.tenant = record.tenant;
  report_.records = record.sequence;
  last_hash_ = record.hash;
  return std::nullopt;
}

std::optional<std::string> AuditVerifier::check_stamp(const AuditRecord& record) {
  if (record.event != audit_timestamp_event) {
    return std::nullopt;
  }
  try {
    auto stamp = from_json_text<AuditTimestamp>(record.payload, "its payload");
    const std::int64_t distance = record.sequence - stamp.sequence;
    if (distance < 1 || distance > std::ssize(recent_hashes_)) {
      return "it names no record shortly before it";
    }
    if (stamp.hash != "sha256:" + std::string((recent_hashes_.end() - distance)->data(), 64)) {
      return "it is for another record " + std::to_string(stamp.sequence) +
             ": the log was rewritten";
    }
    check_timestamp(stamp, roots_);
    ++report_.timestamps;
    report_.last_timestamp = std::move(stamp);
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

std::optional<std::string> AuditVerifier::check_head(const AuditHead& head) {
  if (const std::optional<std::string> problem = check_signature(head, keys_)) {
    return "the head " + *problem;
  }
  if (head.sequence != report_.records) {
    return "the head was signed for " + std::to_string(head.sequence) + " records, but there are " +
           std::to_string(report_.records) +
           (head.sequence > report_.records ? ": the tail was cut" : ": records were added");
  }
  if (head.hash != last_hash_) {
    return "the head was signed for other records: the log was rewritten";
  }
  if (last_erased_ > erased_through_) {
    return "the payload of record " + std::to_string(last_erased_) +
           " was removed, and no record says that retention erased it";
  }
  report_.tenant = head.tenant;
  report_.head = head;
  return earlier_head_ ? check_earlier_head(*earlier_head_, head, keys_) : std::nullopt;
}

AuditReport verify_audit_export(int descriptor, std::vector<PublicKey> keys,
                                std::optional<AuditHead> earlier_head,
                                const TimestampRoots* roots) {
  AuditVerifier verifier(std::move(keys), std::move(earlier_head), roots);
  read_blocks(descriptor, [&](std::string_view bytes) { verifier.feed(bytes); });
  return verifier.finish();
}

}  // namespace provost
