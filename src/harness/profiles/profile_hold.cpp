#include "harness/profiles/profile_hold.h"

#include "harness/profiles/profiles.h"
#include "harness/services.h"
#include "harness/templates/templates.h"

namespace provost {

void give_profile(Services& services, const Identity& caller, const std::string& name,
                  EnvironmentSpec& spec) {
  Profiles& profiles = *services.profiles;
  spec.profile = name;
  profiles.resolve(caller, spec);
  if (!spec.origin.profile_id.empty() && spec.template_name.empty()) {
    spec.template_name = profiles.show(caller, {}, spec.origin.profile_id).binding.system;
    services.templates->resolve(caller, spec);
  }
  if (const std::optional<Prohibition> objection = profiles.object_to(caller, spec)) {
    throw Error(ErrorKind::forbidden, objection->reason);
  }
}

ProfileHold::ProfileHold(Services& services, const EnvironmentRecord& environment,
                         const std::string& operation_id)
    : services_(services) {
  if (!environment.spec.profile.empty()) {
    services_.profiles->leases().take(environment, operation_id);
    holder_ = environment;
  }
}

ProfileHold::~ProfileHold() {
  if (holder_) {
    services_.profiles->leases().release(*holder_, "its operation has ended");
  }
}

}  // namespace provost
