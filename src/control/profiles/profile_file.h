// A profile on its way to another host: its binding and state under XChaCha20-Poly1305, with a key
// that Argon2id makes of a passphrase.
#pragma once

#include <string_view>

#include "contract/profile.h"
#include "contract/profile_state.h"

namespace provost {

struct PortableProfile {
  ProfileBinding binding;
  ProfileState state;
};

// Each of these takes 64 MiB, and some tenths of a second.
ProfileExport seal_profile_file(const PortableProfile& profile, std::string_view passphrase);
// Throws `invalid` for a wrong passphrase or an altered file, and `unsupported` for another format.
PortableProfile open_profile_file(const ProfileExport& file, std::string_view passphrase);

}  // namespace provost
