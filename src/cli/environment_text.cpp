#include "cli/environment_text.h"

#include "base/text.h"
#include "base/units.h"
#include "cli/terminal.h"

namespace provost::cli {
namespace {

std::string or_dash(const std::string& text) {
  return text.empty() ? "-" : text;
}

std::string system_of(const EnvironmentSpec& spec) {
  if (!spec.image.empty()) {
    return spec.image;
  }
  return spec.template_name.empty() ? "host" : spec.template_name;
}

std::string workspace_of(const EnvironmentSpec& spec) {
  if (!spec.origin.image_workspace.empty()) {
    return std::string(image_workspace_prefix) + spec.origin.image_workspace;
  }
  return spec.workspace;
}

std::string describe(const RestoreFinding& finding) {
  return text_of(finding.changed) + (finding.name.empty() ? "" : " " + finding.name) + ": " +
         finding.detail;
}

std::string describe(const PublishedPort& port) {
  return std::to_string(port.port) + " is at " +
         (port.url.empty() ? "127.0.0.1:" + std::to_string(port.host_port) : port.url);
}

std::string time_or_empty(const std::optional<Time>& time) {
  return time ? format_to_the_second(*time) : "";
}

std::string hosts_with_headers(const Grants& grants) {
  std::vector<std::string> hosts;
  for (const AddedHeaders& added : grants.headers) {
    if (!added.set.empty()) {
      hosts.push_back(added.host);
    }
  }
  return join(hosts, ", ");
}

}  // namespace

std::string handle_of(const EnvironmentRecord& environment) {
  const bool has_name = !environment.terms.name.empty() && !environment.is_gone();
  return printable(has_name ? environment.terms.name : environment.environment_id);
}

std::string format_environment(const EnvironmentRecord& environment) {
  const EnvironmentSpec& spec = environment.spec;
  const LivingTerms& terms = environment.terms;
  const bool is_living = environment.purpose == Purpose::living;
  std::vector<Row> rows{
      {"environment", environment.environment_id},
      {"name", terms.name},
      {"state", text_of(environment.state)},
      {"problem", environment.problem.value_or("")},
      {"stopped because",
       environment.state == EnvironmentState::stopped ? environment.stop_reason.value_or("") : ""},
      {"ended because", environment.end_reason.value_or("")},
      {"purpose", is_living ? "" : text_of(environment.purpose)},
      {"system", system_of(spec)},
      {"digest", environment.template_digest},
      {"os", environment.os},
      {"user", spec.user},
      {"workspace", workspace_of(spec).empty() ? "empty at first" : workspace_of(spec)},
      {"snapshot", spec.origin.snapshot_id},
      {"forked from", environment.forked_from.value_or("")},
      {"home", spec.home},
      {"devices", join(spec.devices, ", ")},
      {"network", text_of(spec.grants.network.level())},
      {"allowed", join(spec.grants.network.allow, "; ")},
      {"denied", join(spec.grants.network.deny, ", ")},
      {"but not", join(spec.grants.network.deny_except, ", ")},
      {"headers for", hosts_with_headers(spec.grants)},
      {"secrets", join(spec.grants.secret_names(), ", ")},
      {"start", terms.start},
      {"its log",
       environment.start_operation_id ? "provost op logs " + *environment.start_operation_id : ""},
      {"probes", join(terms.ready, ", ")},
      {"targets", join(terms.targets, ", ")},
      {"persistence", is_living ? text_of(terms.persistence) : ""},
      {"idle lifetime", terms.idle_ttl ? format_duration(*terms.idle_ttl) : ""},
      {"created", format_to_the_second(environment.created_at) + " by " + environment.subject},
      {"ready", time_or_empty(environment.ready_at)},
      {"last active", time_or_empty(environment.last_active_at)},
      {"expires", environment.destroyed_at ? "" : time_or_empty(environment.expires_at)},
      {"destroyed", time_or_empty(environment.destroyed_at)},
      {"saved as", environment.final_operation_id.value_or("")},
      {"last snapshot", environment.final_snapshot_id.value_or("")},
  };
  std::erase_if(rows, [](const Row& row) { return row.back().empty(); });
  for (const VolumeSpec& volume : spec.volumes) {
    rows.push_back({"volume", volume.name + " at " + volume.target});
  }
  for (const PublishedPort& port : environment.ports) {
    rows.push_back({"port", describe(port)});
  }
  for (const Limit& limit : environment.boundary.limits) {
    rows.push_back({limit.name + " limit", limit.value + ", enforced by " + limit.enforced_by});
  }
  for (const auto& [key, value] : terms.labels) {
    rows.push_back({"label", std::string(key).append("=").append(value)});
  }
  for (const RestoreFinding& finding : environment.findings) {
    rows.push_back({"changed", describe(finding)});
  }
  return format_table(rows);
}

std::string format_environments(const std::vector<EnvironmentRecord>& environments) {
  std::vector<Row> rows{
      {"ENVIRONMENT", "NAME", "STATE", "CREATED", "SYSTEM", "PORTS", "WORKSPACE"}};
  for (const EnvironmentRecord& environment : environments) {
    std::vector<std::string> ports;
    for (const PublishedPort& port : environment.ports) {
      ports.push_back(std::to_string(port.host_port) + ":" + std::to_string(port.port));
    }
    rows.push_back({environment.environment_id, or_dash(environment.terms.name),
                    text_of(environment.state), format_to_the_second(environment.created_at),
                    abbreviate(system_of(environment.spec), 40), or_dash(join(ports, ",")),
                    or_dash(workspace_of(environment.spec))});
  }
  return format_table(rows);
}

std::string format_snapshots(const std::vector<SnapshotRecord>& snapshots) {
  std::vector<Row> rows{{"SNAPSHOT", "ENVIRONMENT", "NAME", "CREATED", "FILES", "SIZE", "COPIED"}};
  for (const SnapshotRecord& snapshot : snapshots) {
    rows.push_back({snapshot.snapshot_id, snapshot.environment_id, or_dash(snapshot.terms.name),
                    format_to_the_second(snapshot.created_at), std::to_string(snapshot.files),
                    format_size(snapshot.bytes), format_size(snapshot.copied_bytes)});
  }
  return format_table(rows);
}

void remark_on(const EnvironmentRecord& environment) {
  for (const PublishedPort& port : environment.ports) {
    remark("port " + describe(port));
  }
  for (const RestoreFinding& finding : environment.findings) {
    remark("changed meanwhile: " + describe(finding));
  }
}

}  // namespace provost::cli
