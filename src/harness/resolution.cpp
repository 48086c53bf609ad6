#include "harness/resolution.h"

#include <filesystem>

#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"
#include "control/policy/prohibitions.h"

namespace provost {
namespace {

std::string real_host_path(const std::string& path, std::string_view what) {
  std::optional<std::string> real = real_path(path);
  if (!real) {
    throw Error(ErrorKind::invalid, SystemError(errno, what, printable(path)).what());
  }
  return std::move(*real);
}

std::string normalised(const std::string& path) {
  return "/" + join(split(std::filesystem::path(path).lexically_normal().string(), '/'), "/");
}

void resolve_host_paths(EnvironmentSpec& spec) {
  if (!spec.workspace.empty()) {
    spec.workspace = real_host_path(spec.workspace, "use the workspace");
    if (const auto status = status_of(spec.workspace); !status || !S_ISDIR(status->st_mode)) {
      throw Error(ErrorKind::invalid,
                  "the workspace " + printable(spec.workspace) + " is no folder");
    }
  }
  for (MountSpec& mount : spec.mounts) {
    mount.target = normalised(mount.target.empty() ? mount.source : mount.target);
    mount.source = real_host_path(mount.source, "mount");
  }
}

// Tickets are JSON, so a path in one is UTF-8. Escaping the backslash too keeps two paths apart.
std::string as_text(const std::string& path) {
  std::string escaped;
  for (const char letter : path) {
    escaped.append(letter == '\\' ? 2 : 1, letter);
  }
  return printable(escaped);
}

void add_secrets(const Grants& grants, std::vector<std::string>& scope) {
  for (const auto& [prefix, names] :
       {std::pair{"secret:", &grants.secrets}, std::pair{"ssh-key:", &grants.ssh_keys},
        std::pair{"unsafe-expose-secret:", &grants.exposed_secrets}}) {
    for (const std::string& name : *names) {
      scope.push_back(prefix + name);
    }
  }
}

// The rules themselves are bound through the request's hash, so that a ticket stays small.
std::vector<std::string> scope_of(const EnvironmentSpec& spec) {
  std::vector<std::string> scope{"exec",
                                 "network:" + std::string(name_of(spec.grants.network.level()))};
  add_secrets(spec.grants, scope);
  if (!spec.workspace.empty()) {
    scope.push_back((spec.write ? "write:" : "read:") + as_text(spec.workspace));
  }
  for (const MountSpec& mount : spec.mounts) {
    scope.push_back("read:" + as_text(mount.source));
  }
  return scope;
}

}  // namespace

Resolution resolve(const Identity& caller, const Proposal& proposal, Services& services) {
  Resolution resolution{.request_hash = request_hash(proposal),
                        .template_digest = services.provider.template_digest(proposal.environment),
                        .environment = proposal.environment};
  EnvironmentSpec& spec = resolution.environment;
  if (!prohibit_caller(caller, spec)) {
    resolve_host_paths(spec);
  }
  resolution.target = "workspace:" + (spec.workspace.empty() ? "empty" : as_text(spec.workspace));
  resolution.scope = scope_of(spec);
  json::object secret_ids;
  for (const Grants* grants : proposal.all_grants()) {
    for (const std::string& name : grants->secret_names()) {
      if (const std::optional<SecretRecord> secret = services.secrets.find(caller.tenant, name)) {
        secret_ids[name] = resolution.secret_ids[name] = secret->secret_id;
      }
    }
  }
  const json::object bound{
      {"secrets", secret_ids},
      {"version", 1},
      {"request_hash", resolution.request_hash},
      {"template_digest", resolution.template_digest},
      {"target", resolution.target},
      {"tool_path", as_text(shell_words(spec.tool_path))},
      {"scope", json::array(resolution.scope.begin(), resolution.scope.end())}};
  resolution.fingerprint = sha256(canonical_json(bound));
  return resolution;
}

}  // namespace provost
