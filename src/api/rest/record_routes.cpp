// The routes that read what operations left behind, and release what is withheld.

#include <algorithm>
#include <cctype>

#include "api/rest/call.h"
#include "api/rest/route.h"
#include "contract/validation.h"
#include "harness/administration.h"
#include "harness/housekeeping/timestamping.h"
#include "harness/records.h"

namespace provost::rest {
namespace {

constexpr std::size_t download_block = 128 * kibibyte;

// A sandbox chose the path, so only a tame form of its last part reaches a header.
std::string download_name(const Artifact& artifact) {
  std::string name = artifact.path.substr(artifact.path.rfind('/') + 1, 200);
  const auto is_risky = [](unsigned char letter) {
    return std::isalnum(letter) == 0 && letter != '.' && letter != '-';
  };
  std::ranges::replace_if(name, is_risky, '_');
  name.erase(0, name.find_first_not_of(".-"));
  return name.empty() ? artifact.artifact_id : name;
}

void list_artifacts(Call& call) {
  const ArtifactFilter filter{call.query.text("operation_id"), call.query.text("run_id")};
  call.reply(call.backend.records.artifacts(call.caller, filter));
}

void show_artifact(Call& call) {
  call.reply(call.backend.records.artifact(call.caller, call.id));
}

void send_artifact(Call& call) {
  const auto [artifact, content] = call.backend.records.open_artifact(call.caller, call.id);
  const std::string disposition = "attachment; filename=\"" + download_name(artifact) + "\"";
  call.exchange.begin_body(http::bytes_type, artifact.size, {{"Content-Disposition", disposition}});
  for (std::uint64_t offset = 0; offset < artifact.size;) {
    const std::string block =
        read_at(content.get(), offset, std::min(download_block, artifact.size - offset));
    if (block.empty()) {
      throw Error("the content of " + artifact.artifact_id + " is shorter than its record says");
    }
    call.exchange.write(block);
    offset += block.size();
  }
}

void release_artifact(Call& call) {
  call.reply(call.backend.administration.release_artifact(call.caller, call.id));
}

void show_evidence(Call& call) {
  call.reply(call.backend.records.evidence(call.caller, call.id));
}

void show_workspace(Call& call) {
  call.reply(call.backend.records.workspace(call.caller, call.id));
}

void export_audit(Call& call) {
  // The reply starts with the first bytes, so that a refusal can still have its own status.
  const auto send = [&](std::string_view bytes) {
    if (!call.exchange.has_replied()) {
      call.exchange.begin_body("application/jsonl");
    }
    call.exchange.write(bytes);
  };
  call.backend.records.export_audit(call.caller, call.query.text("tenant"), send);
  send("");
}

void list_audit_records(Call& call) {
  constexpr std::uint64_t most_in_page = 1000;
  constexpr std::uint64_t beyond_any_log = std::uint64_t{1} << 62U;
  const std::uint64_t most = call.query.number("limit").value_or(100);
  validate_count(most, most_in_page, "audit records in one page");
  std::optional<std::int64_t> before;
  if (const std::optional<std::uint64_t> sequence = call.query.number("before_sequence")) {
    before = static_cast<std::int64_t>(std::min(*sequence, beyond_any_log));
  }
  std::string lines;
  call.backend.records.export_audit_page(call.caller, call.query.text("tenant"), before,
                                         static_cast<std::int64_t>(most),
                                         [&](std::string_view bytes) { lines += bytes; });
  call.exchange.reply(200, "application/jsonl", lines);
}

void verify_audit(Call& call) {
  call.reply(call.backend.records.verify_audit(call.caller, call.query.text("tenant")));
}

void timestamp_audit(Call& call) {
  call.reply(call.backend.timestamping.stamp_now(call.caller, call.query.text("tenant")), 201);
}

void send_keys(Call& call) {
  call.exchange.reply(200, http::json_type, call.backend.records.public_keys());
}

}  // namespace

std::vector<Route> record_routes() {
  return {
      {"GET", "/v1/artifacts", list_artifacts, {"operation_id", "run_id"}},
      {"GET", "/v1/artifacts/{id}", show_artifact},
      {"GET", "/v1/artifacts/{id}/content", send_artifact},
      {"POST", "/v1/artifacts/{id}/release", release_artifact},
      {"GET", "/v1/evidence/{id}", show_evidence},
      {"GET", "/v1/workspaces/{id}", show_workspace},
      {"GET", "/v1/audit", export_audit, {"tenant"}},
      {"GET", "/v1/audit/records", list_audit_records, {"tenant", "before_sequence", "limit"}},
      {"GET", "/v1/audit/verification", verify_audit, {"tenant"}},
      {"POST", "/v1/audit/timestamps", timestamp_audit, {"tenant"}},
      {"GET", "/v1/keys", send_keys, {}, Access::anybody},
  };
}

}  // namespace provost::rest
