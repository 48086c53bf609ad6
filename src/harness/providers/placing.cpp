#include "harness/providers/placing.h"

#include "contract/fleet.h"
#include "control/environments/description.h"
#include "harness/templates/templates.h"

namespace provost {
namespace {

// With what its action and its checks need besides.
EnvironmentSpec needs_of(const Proposal& proposal, EnvironmentSpec spec) {
  if (const ExecAction* exec = proposal.exec(); exec != nullptr && !exec->user.empty()) {
    spec.user = exec->user;
  }
  const auto serves_page = [](const Check& check) {
    return std::holds_alternative<PageCheck>(check) && site_of(check) != nullptr;
  };
  if (std::ranges::any_of(proposal.checks, serves_page)) {
    spec.kind = EnvironmentKind::browser;
  }
  return spec;
}

}  // namespace

void choose_provider(const Identity& caller, const Proposal& proposal, const Services& services,
                     const Resolution* earlier, Resolution& resolution) {
  EnvironmentSpec& spec = resolution.environment;
  if (services.fleet == nullptr) {
    return;
  }
  EnvironmentSpec placed = needs_of(proposal, spec);
  if (placed.provider.empty()) {
    placed.provider = (earlier != nullptr ? earlier->environment : spec).origin.provider;
  }
  // A record from before there were other providers names none.
  if (placed.provider.empty() && !spec.origin.tenant.empty()) {
    placed.provider = local_provider_name;
  }
  services.fleet->place(placed, services.policy.least_isolation(caller, proposal, resolution),
                        std::holds_alternative<LifecycleAction>(proposal.action));
  if (!placed.is_local()) {
    spec.provider = placed.provider;
    spec.isolation = placed.isolation;
  }
  spec.origin.provider = spec.provider_name();
}

Identity as_operator(const Identity& caller) {
  return {.tenant = caller.tenant, .user = caller.user, .role = Role::owner};
}

void require_provider_for(const Proposal& proposal, const EnvironmentSpec& spec,
                          const Services& services) {
  if (services.fleet != nullptr) {
    services.fleet->require_fit(needs_of(proposal, spec));
  } else if (!spec.provider.empty() && spec.provider != services.provider.name()) {
    throw Error(ErrorKind::unsupported, "there is no provider `" + spec.provider + "`; there is `" +
                                            services.provider.name() + "`");
  }
}

void place_check(const Operation& operation, Services& services, EnvironmentRecord& record) {
  EnvironmentSpec& spec = record.spec;
  if (services.fleet == nullptr || spec.is_local()) {
    return;
  }
  services.fleet->place_check(spec);
  if (spec.provider != record.provider) {
    const Isolation least =
        std::max(operation.proposal.environment.isolation,
                 services.policy.edition()->rules.least_isolation_for(operation.decision.risk));
    if (spec.isolation < least) {
      throw Error(ErrorKind::unsupported, "it needs " + std::string(name_of(least)) +
                                              " isolation, which the provider `" + spec.provider +
                                              "` lacks; change `checks_on` in the config");
    }
    spec.image = services.fleet->default_image(spec.provider);
    services.templates->resolve(as_operator(operation.caller), spec);
    record.provider = spec.provider;
    record.template_digest = services.provider.template_digest(spec);
    note_spec(record);
  }
}

bool keeps_memory(const EnvironmentSpec& spec, const Services& services) {
  return !spec.is_local() &&
         services.fleet->descriptor(spec.provider).has(Feature::memory_snapshots);
}

void gather_files(const std::string& environment_id, const Services& services) {
  if (services.fleet != nullptr) {
    services.fleet->gather_files(environment_id);
  }
}

std::optional<std::string> describe_loss(const std::string& environment_id,
                                         const Services& services) {
  const std::optional<Time> after =
      services.fleet != nullptr ? services.fleet->files_lost_after(environment_id) : std::nullopt;
  if (!after) {
    return std::nullopt;
  }
  return "its machine has vanished; its files are as they were at " + format_time(*after);
}

}  // namespace provost
