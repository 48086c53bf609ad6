#include "harness/e2b/templates/build_files.h"

#include "contract/validation.h"
#include "harness/e2b/parts.h"
#include "harness/templates/templates.h"

namespace provost::e2b {
namespace {

// By subject.
struct SentFiles {
  static constexpr std::string_view kind = "build files";

  std::map<std::string, std::string> digests;  // of uploads, by the client's hash

  static void describe(auto& self, auto& field) { field("digests", self.digests); }
};

SentFiles sent_by(Parts& parts, const Identity& caller) {
  return parts.objects.find<SentFiles>(caller.tenant, caller.subject()).value_or(SentFiles());
}

}  // namespace

std::optional<std::string> BuildFiles::find(const Identity& caller,
                                            const std::string& files_hash) const {
  require_right_to_change_templates(caller);
  validate_name(files_hash, "the hash of the files");
  const SentFiles sent = sent_by(parts_, caller);
  const auto digest = sent.digests.find(files_hash);
  if (digest == sent.digests.end()) {
    return std::nullopt;
  }
  try {
    return uploads_.show(caller, digest->second).workspace;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) {
      throw;
    }
    return std::nullopt;
  }
}

void BuildFiles::add(const Identity& caller, const std::string& files_hash,
                     std::optional<std::uint64_t> stated_size,
                     const std::function<void(const Uploads::Sink&)>& read) {
  require_right_to_change_templates(caller);
  const provost::Upload upload = uploads_.add(caller, stated_size, read);
  const std::scoped_lock lock(changing_);
  std::set<std::string> kept;
  for (const provost::Upload& other : uploads_.list(caller)) {
    kept.insert(other.digest);
  }
  SentFiles sent = sent_by(parts_, caller);
  std::erase_if(sent.digests, [&](const auto& known) { return !kept.contains(known.second); });
  sent.digests[files_hash] = upload.digest;
  parts_.objects.put(caller.tenant, caller.subject(), sent, Durability::deferred);
}

}  // namespace provost::e2b
