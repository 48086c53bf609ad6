#include "harness/routing.h"

#include "contract/host_user.h"
#include "control/policy/granting.h"
#include "harness/providers/placing.h"
#include "harness/screen/screen_step.h"

namespace provost {
namespace {

void require_secrets(const Proposal& proposal, const Resolution& resolution) {
  for (const Grants* grants : grants_in(proposal, resolution)) {
    for (const std::string& name : grants->secret_names()) {
      if (resolution.secret_ids.contains(name)) {
        continue;
      }
      std::string message = "there is no secret " + name + "; `provost secret set` stores one";
      if (!resolution.environment_id.empty()) {
        message += ", and `provost env update` takes it from the environment";
      }
      throw Error(ErrorKind::invalid, message);
    }
  }
}

void require_image_for(const std::string& user, const EnvironmentSpec& spec) {
  if (!user.empty() && !spec.origin.image) {
    throw Error(ErrorKind::invalid,
                "`user` needs an image or a template; the `host` template has one user");
  }
}

void require_fit(const ExecAction& action, const EnvironmentSpec& spec) {
  require_image_for(action.user, spec);
  for (const std::string& name : spec.grants.handed_secrets()) {
    if (action.env.contains(name)) {
      throw Error(ErrorKind::invalid, name + " is both a variable and a secret");
    }
  }
}

}  // namespace

std::string choose_channel(const Proposal& proposal, const Resolution& resolution,
                           const std::vector<DeclaredCheck>& checks, const Services& services) {
  const EnvironmentSpec& spec = resolution.environment;
  if (resolution.environment_id.empty()) {
    require_provider_for(proposal, spec, services);
  }
  require_secrets(proposal, resolution);
  for (const DeclaredCheck& declared : checks) {
    if (spec.write && needs_base(declared.check)) {
      throw Error(ErrorKind::unsupported,
                  declared.declared_by + " requires a " + std::string(type_of(declared.check)) +
                      " check, which needs the unchanged base; run without --write");
    }
  }
  require_browser_for(checks, proposal, resolution);
  if (proposal.is_on_screen()) {
    return choose_screen_channel(proposal.action, spec);
  }
  if (const ExecAction* exec = proposal.exec()) {
    require_fit(*exec, spec);
    if (spec.kind != EnvironmentKind::code && resolution.environment_id.empty()) {
      const std::string kind(name_of(spec.kind));
      throw Error(ErrorKind::invalid,
                  "a command beside a " + kind +
                      " needs a living environment: `provost env create --kind " + kind + "`");
    }
    return "shell";
  }
  if (const auto* file = std::get_if<FileAction>(&proposal.action);
      file != nullptr && file->user != host_user_of(spec.user)) {
    require_image_for(file->user, spec);
  }
  return std::holds_alternative<LifecycleAction>(proposal.action) ? "environment" : "files";
}

}  // namespace provost
