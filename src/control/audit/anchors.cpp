#include "control/audit/anchors.h"

#include <condition_variable>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"

namespace provost {
namespace {

using HeadsByTenant = std::map<std::string, AuditHead>;

HeadsByTenant read_anchors(const std::string& path) {
  HeadsByTenant anchors;
  for (const std::string& line : split(read_file_if_present(path).value_or(""), '\n')) {
    const AuditHead head = parse_audit_head(line, path);
    anchors[head.tenant] = head;
  }
  return anchors;
}

}  // namespace

AuditAnchors::AuditAnchors(Database& database, const AuditLog& audit, std::string path,
                           Duration interval)
    : database_(database),
      audit_(audit),
      path_(std::move(path)),
      folder_(open_folder(parent_of(path_))),
      saver_([this, interval](const std::stop_token& stop) { save_until(stop, interval); }) {}

void AuditAnchors::save() {
  const std::scoped_lock lock(save_mutex_);
  // A home that was deleted may have been made anew, and these heads would disown its log.
  const auto ours = status_of(folder_.get(), ".");
  const auto present = status_of(parent_of(path_) + "/.");
  if (!ours || !present || ours->st_ino != present->st_ino) {
    return;
  }
  const HeadsByTenant old_anchors = read_anchors(path_);
  HeadsByTenant anchors = old_anchors;
  for (const AuditHead& head : audit_.signed_heads()) {
    const auto [anchor, is_new] = anchors.emplace(head.tenant, head);
    if (!is_new && head.sequence > anchor->second.sequence && audit_.contains(anchor->second)) {
      anchor->second = head;
    }
  }
  if (anchors == old_anchors) {
    return;
  }
  // An anchor ahead of the disk would look like a cut tail after a power cut.
  database_.sync();
  std::string text;
  for (const auto& [tenant, head] : anchors) {
    text.append(head.to_line()).append("\n");
  }
  replace_file_durably(path_, text);
}

AuditReport AuditAnchors::verify(const std::string& tenant) const {
  HeadsByTenant anchors;
  try {
    anchors = read_anchors(path_);
  } catch (const Error& error) {
    return {.tenant = tenant, .problem = error.what()};
  }
  const auto anchor = anchors.find(tenant);
  return audit_.verify(tenant,
                       anchor == anchors.end() ? std::nullopt : std::optional(anchor->second));
}

void AuditAnchors::save_until(const std::stop_token& stop, Duration interval) {
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  for (bool is_last = false; !is_last;) {
    is_last = stopped.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); });
    try {
      save();
    } catch (const std::exception& error) {
      log_line(std::string("cannot save the audit heads: ") + error.what());
    }
  }
}

}  // namespace provost
