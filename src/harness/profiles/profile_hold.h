// The lease of a fresh environment on its profile, for as long as this lives.
#pragma once

#include <string>

#include "contract/environment_record.h"

namespace provost {

struct Services;

// For a spec that no proposal has, such as a capability's route makes: gives it the caller's
// profile of that name, and the template that this is bound to. The spec must have its kind and
// grants. Throws `forbidden` if the caller cannot use the profile now.
void give_profile(Services& services, const Identity& caller, const std::string& name,
                  EnvironmentSpec& spec);

class ProfileHold {
 public:
  // Holds nothing if the environment has no profile. Throws `conflict` if that is in use. The
  // operation is cancelled if the profile ends or is taken over.
  ProfileHold(Services& services, const EnvironmentRecord& environment,
              const std::string& operation_id);
  ProfileHold(const ProfileHold&) = delete;
  ProfileHold& operator=(const ProfileHold&) = delete;
  ~ProfileHold();

 private:
  Services& services_;
  std::optional<EnvironmentRecord> holder_;
};

}  // namespace provost
