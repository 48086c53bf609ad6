#include "harness/restore/recheck.h"

#include <algorithm>
#include <optional>

#include <fmt/format.h>

#include "base/text.h"
#include "harness/services.h"
#include "harness/templates/templates.h"
#include "harness/templates/version_choice.h"

namespace provost {
namespace {

bool is_success(int status) {
  return status >= 200 && status < 300;
}

// A login form is a common answer to a session that has ended.
bool asks_for_login(const TargetState& target) {
  const std::string place = lower_case(target.location);
  return target.status == 401 || target.status == 403 ||
         std::ranges::any_of(names("login", "signin", "sign_in", "sign-in", "auth"),
                             [&](std::string_view word) { return place.find(word) != place.npos; });
}

std::string from_to(const std::string& before, const std::string& present) {
  const auto show = [](const std::string& text) {
    return text.empty() ? "none" : in_backticks(text);
  };
  return "was " + show(before) + " and is now " + show(present);
}

// What follows from a cause is no finding of its own: a target that refuses the login has another
// body too.
std::optional<RestoreFinding> compare_answers(const TargetState& before,
                                              const TargetState& present) {
  const auto found = [&](Drift changed, std::string detail) {
    return RestoreFinding{changed, present.url, std::move(detail)};
  };
  const std::string answers = fmt::format("it answers {}", present.status);
  if (present.status == 0) {
    return found(Drift::target_vanished, "it does not answer: " + present.problem);
  }
  if (before.status == 0) {
    return found(Drift::target_modified, answers + ", and did not before: " + before.problem);
  }
  if (asks_for_login(present) && !asks_for_login(before)) {
    return found(Drift::login, answers + ", so the login is no longer good");
  }
  if (before.api_version != present.api_version && !present.api_version.empty()) {
    return found(Drift::api_version,
                 "its API version " + from_to(before.api_version, present.api_version));
  }
  if (before.location != present.location) {
    return found(Drift::target_replaced,
                 "its redirect " + from_to(before.location, present.location));
  }
  if (is_success(before.status) && !is_success(present.status)) {
    return found(Drift::target_vanished, answers);
  }
  if (before.identity != present.identity) {
    return found(Drift::target_replaced, "its id " + from_to(before.identity, present.identity));
  }
  if (before.status != present.status || before.content != present.content ||
      before.api_version != present.api_version) {
    return found(Drift::target_modified, "its content has changed");
  }
  return std::nullopt;
}

void compare_targets(const Circumstances& before, const Circumstances& present,
                     std::vector<RestoreFinding>& findings) {
  for (const TargetState& target : present.targets) {
    const auto old = std::ranges::find(before.targets, target.url, &TargetState::url);
    if (old == before.targets.end()) {
      continue;
    }
    const bool has_both = !old->addresses.empty() && !target.addresses.empty();
    if (has_both &&
        std::ranges::find_first_of(target.addresses, old->addresses) == target.addresses.end()) {
      findings.push_back(
          {Drift::address, target.url,
           "its address " + from_to(join(old->addresses, " "), join(target.addresses, " "))});
    }
    if (std::optional<RestoreFinding> finding = compare_answers(*old, target)) {
      findings.push_back(std::move(*finding));
    }
  }
}

// An environment keeps its image. This is what its template's name stands for now.
std::string present_template(Services& services, const Identity& caller,
                             const EnvironmentSpec& spec) {
  if (!spec.origin.image) {
    return services.provider.template_digest(spec);
  }
  if (spec.template_name.empty() ||
      is_being_rolled_out(services, caller.tenant, spec.template_name, spec.origin.image->digest)) {
    return spec.origin.image->digest;
  }
  EnvironmentSpec named{.template_name = spec.template_name};
  try {
    services.templates->resolve(caller, named);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found && error.kind() != ErrorKind::invalid) {
      throw;
    }
  }
  return named.origin.image ? named.origin.image->digest : "";
}

}  // namespace

Circumstances note_circumstances(Services& services, const Identity& caller,
                                 const EnvironmentSpec& spec,
                                 const std::vector<std::string>& targets,
                                 const OpenSession& open_session) {
  Circumstances present{.subject = caller.subject(),
                        .network_policy_version = services.policy.version(),
                        .template_digest = present_template(services, caller, spec)};
  for (const std::string& name : spec.grants.secret_names()) {
    const std::optional<SecretRecord> secret = services.secrets.find(caller.tenant, name);
    if (secret && (!secret->expires_at || *secret->expires_at > now())) {
      present.secret_ids[name] = secret->secret_id;
    }
  }
  if (!targets.empty()) {
    present.targets = look_at_targets(services, caller.tenant, spec.grants, targets, open_session);
  }
  return present;
}

std::vector<RestoreFinding> recheck(const EnvironmentSpec& spec, const Circumstances& before,
                                    const Circumstances& present) {
  std::vector<RestoreFinding> findings;
  if (before.subject != present.subject) {
    findings.push_back({Drift::identity, present.subject,
                        "its subject " + from_to(before.subject, present.subject)});
  }
  for (const std::string& name : spec.grants.secret_names()) {
    const auto secret = present.secret_ids.find(name);
    const auto old = before.secret_ids.find(name);
    if (secret == present.secret_ids.end()) {
      findings.push_back({Drift::credential, name, "it has expired or been removed"});
    } else if (old == before.secret_ids.end() || old->second != secret->second) {
      findings.push_back({Drift::credential, name, "it has been set anew"});
    }
  }
  if (before.network_policy_version != present.network_policy_version) {
    findings.push_back(
        {Drift::network_policy, "config.yaml",
         "its version " + from_to(before.network_policy_version, present.network_policy_version)});
  }
  if (before.template_digest != present.template_digest) {
    findings.push_back({Drift::template_version,
                        spec.template_name.empty() ? "host" : spec.template_name,
                        "its digest " + from_to(before.template_digest, present.template_digest)});
  }
  compare_targets(before, present, findings);
  return findings;
}

std::string describe_findings(const std::vector<RestoreFinding>& findings) {
  std::vector<std::string> parts;
  for (const RestoreFinding& finding : findings) {
    parts.push_back(fmt::format("{} {}: {}", name_of(finding.changed), printable(finding.name),
                                printable(finding.detail)));
  }
  return join(parts, "; ");
}

}  // namespace provost
