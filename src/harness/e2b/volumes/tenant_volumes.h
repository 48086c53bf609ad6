// The volumes of a tenant, and the tokens for what is in them. A volume's id is its name.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "harness/e2b/inside/workplace.h"

namespace provost::e2b {

inline constexpr std::string_view volume_top = "/volume";

// One volume, and no later one of its name.
struct VolumeLife {
  std::string name;
  std::string birth;  // digits
};

std::optional<VolumeLife> find_volume(Parts& parts, const Identity& caller,
                                      const std::string& name);
// Throws `not_found`.
VolumeLife require_volume(Parts& parts, const Identity& caller, const std::string& name);
// Throws `conflict` if it is there already.
VolumeLife create_volume(Parts& parts, const Identity& caller, const std::string& name,
                         const Wait& wait);

// Fresh sandboxes with the volume at `volume_top`. It takes no action once the volume is gone, and
// throws `not_found`.
Workplace place_with(Parts& parts, const Identity& caller, const VolumeLife& volume);

struct VolumeAccess {
  Identity holder;
  VolumeLife volume;  // which may be gone
};

std::string issue_volume_token(Parts& parts, const Identity& caller, const VolumeLife& volume);
// Throws as Passes::redeem() does.
VolumeAccess redeem_volume_token(Parts& parts, std::string_view token, const std::string& name);

}  // namespace provost::e2b
