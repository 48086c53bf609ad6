#include "harness/resolution.h"

#include <algorithm>
#include <filesystem>

#include "base/codec.h"
#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"
#include "contract/capability.h"
#include "contract/fleet.h"
#include "contract/page_judging.h"
#include "control/environments/upload_registry.h"
#include "control/policy/granting.h"
#include "control/policy/mcp_agent.h"
#include "control/policy/prohibitions.h"
#include "harness/calls/call_resolution.h"
#include "harness/living/environments.h"
#include "harness/profiles/profiles.h"
#include "harness/providers/placing.h"
#include "harness/replicas/whereabouts.h"
#include "harness/scopes.h"
#include "harness/templates/version_choice.h"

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
  if (!spec.workspace.empty() && spec.origin.base_digest.empty()) {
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
  const std::vector<std::string> sent = grants.sent_secrets();
  for (const auto& [prefix, names] :
       {std::pair{"secret:", &sent}, std::pair{"ssh-key:", &grants.ssh_keys},
        std::pair{"unsafe-expose-secret:", &grants.exposed_secrets}}) {
    for (const std::string& name : *names) {
      scope.push_back(prefix + name);
    }
  }
}

// The rules themselves are bound through the request's hash, so that a ticket stays small.
std::vector<std::string> scope_of(const Action& action, const EnvironmentSpec& spec) {
  std::vector<std::string> scope{std::string(type_of(action)),
                                 "network:" + std::string(name_of(spec.grants.network.level()))};
  add_secrets(spec.grants, scope);
  if (!spec.workspace.empty()) {
    scope.push_back((spec.write ? "write:" : "read:") + as_text(spec.workspace));
  }
  for (const MountSpec& mount : spec.mounts) {
    scope.push_back("read:" + as_text(mount.source));
  }
  if (!spec.profile.empty()) {
    scope.push_back("profile:" + spec.profile);
  }
  for (const std::string& kind : spec.devices) {
    scope.push_back("device:" + kind);
  }
  return scope;
}

void resolve_fresh(const Identity& caller, const Proposal& proposal, Services& services,
                   const Resolution* earlier, Resolution& resolution) {
  EnvironmentSpec& spec = resolution.environment;
  Origin& origin = spec.origin;
  const bool takes_usual_image =
      !spec.is_local() && spec.image.empty() && spec.template_name.empty();
  if (takes_usual_image && services.fleet != nullptr) {
    spec.image = services.fleet->default_image(spec.provider);
  }
  origin.tenant = caller.tenant;
  services.profiles->resolve(caller, spec);
  if (spec.workspace.starts_with(image_workspace_prefix)) {
    origin.image_workspace = normalised(spec.workspace.substr(image_workspace_prefix.size()));
    spec.workspace.clear();
  }
  if (earlier != nullptr && !spec.image.empty()) {
    origin.image = earlier->environment.origin.image;
  }
  const bool is_host =
      spec.image.empty() && (spec.template_name.empty() || spec.template_name == "host");
  if (!prohibit_caller(caller, spec)) {
    require_spec_here(services, caller, spec);
    // A snapshot or a replay brings its base along, and was judged by who may see it.
    if (spec.has_uploaded_workspace() && origin.base_digest.empty()) {
      const std::string digest = spec.workspace.substr(upload_workspace_prefix.size());
      origin.base_digest = use_upload(services.database, starter_of(caller), digest).base_digest;
    }
    resolve_host_paths(spec);
    if (!is_host && !origin.image && services.templates != nullptr) {
      resolve_for_run(services, takes_usual_image ? as_operator(caller) : caller, proposal, spec);
    }
  } else if (!is_host) {
    return;
  }
  resolution.template_digest =
      origin.image ? origin.image->digest : services.provider.template_digest(spec);
}

std::shared_ptr<const EnvironmentRecord> find_named(const Identity& caller,
                                                    const Proposal& proposal, Services& services,
                                                    const Environments& environments) {
  const std::string& reference = proposal.environment.reference;
  try {
    return environments.find(caller, reference);
  } catch (const Error& error) {
    std::optional<EnvironmentRecord> kept;
    if (error.kind() == ErrorKind::not_found &&
        std::holds_alternative<VerifyAction>(proposal.action)) {
      kept = find_quarantined(caller, reference, services);
    }
    if (!kept) {
      throw;
    }
    require_environment_here(services, *kept);
    return std::make_shared<const EnvironmentRecord>(std::move(*kept));
  }
}

// Only a command, a step on its screen or a look at its page has the environment's grants. The
// set-up of a check may borrow its network.
Grants grants_in_use(const Proposal& proposal, const Grants& granted) {
  if (proposal.exec() != nullptr || proposal.is_on_screen() ||
      std::ranges::any_of(proposal.checks, page_check_in_place)) {
    return granted;
  }
  const bool has_set_up = std::ranges::any_of(proposal.checks, [](const Check& check) {
    const CommandCheck* command = site_of(check);
    return command != nullptr && !command->setup.empty();
  });
  return has_set_up ? Grants{granted.network} : Grants();
}

void resolve_named(const Identity& caller, const Proposal& proposal,
                   const EnvironmentRecord& record, Resolution& resolution) {
  if (record.subject != caller.subject() && caller.role != Role::owner && uses_host(record.spec)) {
    throw Error(ErrorKind::forbidden,
                "the environment " + record.environment_id +
                    " has host paths or devices, so only the owner may use it");
  }
  require_within_scopes(proposal, record);
  resolution.environment_id = record.environment_id;
  resolution.template_digest = record.template_digest;
  resolution.environment = record.spec;
  resolution.environment.reference = record.environment_id;
  resolution.environment.grants = grants_in_use(proposal, record.spec.grants);
}

std::string target_of(const Resolution& resolution) {
  const EnvironmentSpec& spec = resolution.environment;
  if (!resolution.environment_id.empty()) {
    return "environment:" + resolution.environment_id;
  }
  if (!spec.origin.image_workspace.empty()) {
    return "workspace:image:" + as_text(spec.origin.image_workspace);
  }
  return "workspace:" + (spec.workspace.empty() ? "empty" : as_text(spec.workspace));
}

// What the request's hash does not cover. The digest stands for the image, and a device's slot is
// chosen only when the environment starts.
void bind_origin(const Proposal& proposal, const EnvironmentSpec& spec, json::object& bound) {
  Origin origin = spec.origin;
  origin.image.reset();
  origin.provider.clear();
  origin.device_paths.clear();
  bound["origin"] = to_json(origin, Emit::set_only);
  if (!spec.reference.empty()) {
    bound["grants"] = to_json(spec.grants, Emit::set_only);
  }
  if (const auto* lifecycle = std::get_if<LifecycleAction>(&proposal.action)) {
    bound["environment_id"] = lifecycle->environment_id;
  }
}

}  // namespace

std::optional<EnvironmentRecord> find_quarantined(const Identity& caller,
                                                  const std::string& environment_id,
                                                  Services& services) {
  std::optional<EnvironmentRecord> record =
      services.environments.find(caller.tenant, environment_id);
  if (!record || record->purpose == Purpose::living ||
      record->state != EnvironmentState::quarantined ||
      (caller.role == Role::agent && record->subject != caller.subject())) {
    return std::nullopt;
  }
  return record;
}

Resolution resolve(const Identity& caller, const Proposal& proposal, Services& services,
                   const Environments& environments, const Resolution* earlier) {
  Resolution resolution{.request_hash = request_hash(proposal)};
  for (const Check& check : proposal.checks) {
    if (std::optional<Grants> reach = reach_of(check)) {
      resolution.reach_of_checks.push_back(std::move(*reach));
    }
  }
  if (proposal.call() != nullptr) {
    resolve_call(caller, proposal, services, resolution);
  } else if (proposal.environment.reference.empty()) {
    resolution.environment = proposal.environment;
    choose_provider(caller, proposal, services, earlier, resolution);
    resolve_fresh(caller, proposal, services, earlier, resolution);
  } else {
    resolve_named(caller, proposal, *find_named(caller, proposal, services, environments),
                  resolution);
  }
  const EnvironmentSpec& spec = resolution.environment;
  if (proposal.call() == nullptr) {
    resolution.target = target_of(resolution);
    resolution.scope = scope_of(proposal.action, spec);
  }
  for (const Grants* grants : grants_in(proposal, resolution)) {
    for (const std::string& name : grants->secret_names()) {
      if (const std::optional<SecretRecord> secret = services.secrets.find(caller.tenant, name)) {
        resolution.secret_ids[name] = secret->secret_id;
      }
    }
  }
  json::object bound{{"secrets", to_json(resolution.secret_ids)},
                     {"version", 1},
                     {"request_hash", resolution.request_hash},
                     {"template_digest", resolution.template_digest},
                     {"target", resolution.target},
                     {"tool_path", as_text(shell_words(spec.tool_path))},
                     {"scope", json::array(resolution.scope.begin(), resolution.scope.end())}};
  bind_origin(proposal, spec, bound);
  if (!spec.is_local()) {
    bound["provider"] = spec.provider;
  }
  if (resolution.capability) {
    bound["capability"] = resolution.capability->digest;
  }
  resolution.fingerprint = sha256(canonical_json(bound));
  return resolution;
}

}  // namespace provost
