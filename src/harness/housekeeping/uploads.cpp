#include "harness/housekeeping/uploads.h"

#include <fcntl.h>
#include <unistd.h>

#include <utility>

#include "base/files.h"
#include "base/ids.h"
#include "contract/file_store.h"
#include "control/environments/upload_registry.h"
#include "harness/services.h"

namespace provost {
namespace {

constexpr std::size_t most_uploads_of_a_subject = 1000;
// A folder or a small file takes a block, whatever it holds.
constexpr std::uint64_t room_of_an_entry = 4 * kibibyte;

std::string root_subject_of(const Identity& caller) {
  const std::string subject = caller.subject();
  return subject.substr(0, subject.find('/'));
}

void require_within(std::uint64_t size, const UploadLimits& limits) {
  if (size > limits.max_size) {
    throw Error(ErrorKind::too_large,
                "the upload is larger than the limit of " + format_size(limits.max_size) +
                    "; leave files out with --hide, or raise `uploads.max_size` in config.yaml");
  }
}

}  // namespace

class Uploads::Turn {
 public:
  Turn(Uploads& uploads, const Identity& caller)
      : uploads_(uploads), key_(caller.tenant, root_subject_of(caller)) {
    std::unique_lock lock(uploads_.mutex_);
    constexpr std::chrono::minutes longest_wait(5);
    if (!uploads_.turn_ended_.wait_for(lock, longest_wait,
                                       [&] { return uploads_.sending_.insert(key_).second; })) {
      throw Error(ErrorKind::unavailable,
                  "another upload of " + key_.second +
                      " has not ended within 5 minutes, and there is only one at a time");
    }
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    const std::scoped_lock lock(uploads_.mutex_);
    uploads_.sending_.erase(key_);
    uploads_.turn_ended_.notify_all();
  }

 private:
  Uploads& uploads_;
  std::pair<std::string, std::string> key_;
};

Uploads::Uploads(Services& services, std::string spool_folder, std::function<UploadLimits()> limits)
    : services_(services), spool_folder_(std::move(spool_folder)), limits_(std::move(limits)) {}

Upload Uploads::add(const Identity& caller, std::optional<std::uint64_t> stated_size,
                    const std::function<void(const Sink&)>& read) {
  if (caller.role == Role::approver) {
    throw Error(ErrorKind::forbidden,
                "an approver cannot upload a workspace; use a token with the role agent");
  }
  services_.refresh_policy();
  const UploadLimits limits = limits_();
  require_within(stated_size.value_or(0), limits);

  const Turn turn(*this, caller);
  const std::string path = path_below(spool_folder_, new_id("upload"));
  const Descriptor archive = open_file(path, O_RDWR | O_CREAT | O_EXCL);
  unlink(path.c_str());
  std::uint64_t size = 0;
  read([&](std::string_view bytes) {
    require_within(size += bytes.size(), limits);
    write_all(archive.get(), bytes);
  });
  if (size == 0) {
    throw Error(ErrorKind::invalid, "the request needs a tar archive as its body");
  }
  check_call(lseek(archive.get(), 0, SEEK_SET), "read the upload");

  Upload upload;
  Room room;
  const auto keep = [&](const UnpackedArchive& unpacked) {
    const Time time = now();
    upload = {.digest = unpacked.digest,
              .workspace = std::string(upload_workspace_prefix) + unpacked.digest,
              .base_digest = unpacked.base_digest,
              .bytes = unpacked.bytes,
              .created_at = time,
              .used_at = time};
    room = record(caller, upload, unpacked.bytes + (unpacked.entries * room_of_an_entry),
                  limits.max_total);
  };
  services_.provider.files().unpack_base(caller, archive.get(), limits.max_size, keep);
  free_space(room.spent_bases);
  if (!room.is_enough) {
    throw Error(ErrorKind::too_large,
                "the upload does not fit in the " + format_size(limits.max_total) + " that " +
                    root_subject_of(caller) +
                    " and its sub-agents may keep, beside the uploads that environments, snapshots "
                    "and approvals still use; end some of those, or raise `uploads.max_total` in "
                    "config.yaml");
  }
  return upload;
}

// If the upload cannot fit, no other gives way.
Uploads::Room Uploads::record(const Identity& caller, const Upload& upload,
                              std::uint64_t disk_bytes, std::uint64_t max_total) {
  Transaction transaction = services_.database.begin();
  services_.lease.check(transaction);
  std::vector<StoredUpload> others =
      uploads_charged_to(transaction, caller.tenant, root_subject_of(caller));
  const bool is_new = std::erase_if(others, [&](const StoredUpload& other) {
                        return other.base_digest == upload.base_digest;
                      }) == 0;
  std::uint64_t total = disk_bytes;
  for (const StoredUpload& other : others) {
    total += other.disk_bytes;
  }
  std::size_t count = others.size() + 1;
  const auto fits = [&] { return total <= max_total && count <= most_uploads_of_a_subject; };

  Room room;
  const auto in_use = fits() ? std::set<std::string>() : bases_in_use(transaction, caller.tenant);
  for (const StoredUpload& other : others) {
    if (!fits() && !in_use.contains(other.base_digest)) {
      drop_upload(transaction, caller.tenant, other.subject, other.digest);
      room.spent_bases.insert(other.base_digest);
      total -= other.disk_bytes;
      --count;
    }
  }
  if (!fits() && is_new) {
    return {false, {upload.base_digest}};
  }
  save_upload(transaction, caller, upload, disk_bytes);
  services_.audit.append(transaction, caller.tenant, "upload.added",
                         {{"digest", upload.digest},
                          {"base_digest", upload.base_digest},
                          {"bytes", std::to_string(upload.bytes)},
                          {"subject", caller.subject()}});
  transaction.commit();
  return room;
}

void Uploads::free_space(const std::set<std::string>& spent_bases) {
  if (spent_bases.empty()) {
    return;
  }
  services_.provider.files().remove_bases(spent_bases);
  Transaction transaction = services_.database.begin(Durability::deferred);
  forget_uploads_without_files(services_, transaction);
  transaction.commit();
}

std::vector<Upload> Uploads::list(const Identity& caller) const {
  Snapshot snapshot = services_.database.read();
  return list_uploads(snapshot, caller);
}

Upload Uploads::show(const Identity& caller, const std::string& digest) const {
  Snapshot snapshot = services_.database.read();
  return find_upload(snapshot, caller, digest);
}

Upload Uploads::remove(const Identity& caller, const std::string& digest) {
  Transaction transaction = services_.database.begin();
  Upload upload = find_upload(transaction, caller, digest);
  drop_upload(transaction, caller.tenant, caller.subject(), digest);
  services_.audit.append(transaction, caller.tenant, "upload.removed",
                         {{"digest", digest}, {"subject", caller.subject()}});
  transaction.commit();
  return upload;
}

void forget_uploads_without_files(Services& services, Transaction& transaction) {
  forget_freed_uploads(transaction, [&](const std::string& base_digest) {
    return services.provider.files().has_base(base_digest);
  });
}

}  // namespace provost
