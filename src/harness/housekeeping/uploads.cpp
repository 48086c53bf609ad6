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

void require_within(std::uint64_t size, const UploadLimits& limits) {
  if (size > limits.max_size) {
    throw Error(ErrorKind::too_large,
                "the upload is larger than the limit of " + format_size(limits.max_size) +
                    "; leave files out with --hide, or raise `uploads.max_size` in config.yaml");
  }
}

}  // namespace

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
  const auto keep = [&](const UnpackedArchive& unpacked) {
    const Time time = now();
    upload = {.digest = unpacked.digest,
              .workspace = std::string(upload_workspace_prefix) + unpacked.digest,
              .base_digest = unpacked.base_digest,
              .bytes = unpacked.bytes,
              .created_at = time,
              .used_at = time};
    record(caller, upload, limits.max_total);
  };
  services_.provider.files().unpack_base(caller, archive.get(), limits.max_size, keep);
  return upload;
}

void Uploads::record(const Identity& caller, const Upload& upload, std::uint64_t max_total) {
  Transaction transaction = services_.database.begin();
  services_.lease.check(transaction);
  save_upload(transaction, caller, upload);
  std::uint64_t total = upload.bytes;
  std::size_t count = 1;
  for (const Upload& other : list_uploads(transaction, caller)) {
    if (other.digest == upload.digest) {
      continue;
    }
    total += other.bytes;
    if (++count > most_uploads_of_a_subject || total > max_total) {
      delete_upload(transaction, caller, other.digest);
    }
  }
  services_.audit.append(transaction, caller.tenant, "upload.added",
                         {{"digest", upload.digest},
                          {"base_digest", upload.base_digest},
                          {"bytes", std::to_string(upload.bytes)},
                          {"subject", caller.subject()}});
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
  delete_upload(transaction, caller, digest);
  services_.audit.append(transaction, caller.tenant, "upload.removed",
                         {{"digest", digest}, {"subject", caller.subject()}});
  transaction.commit();
  return upload;
}

}  // namespace provost
