#include "contract/profile.h"

#include "base/text.h"
#include "contract/environment_spec.h"
#include "contract/profile_state.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr Duration longest_profile_ttl = std::chrono::days(3650);
constexpr std::size_t shortest_passphrase = 12;
constexpr std::size_t longest_passphrase = 1024;

void validate_passphrase(std::string_view passphrase) {
  if (passphrase.size() < shortest_passphrase || passphrase.size() > longest_passphrase ||
      !is_utf8(passphrase)) {
    refuse_input("the passphrase must be 12 to 1,024 bytes of UTF-8");
  }
}

}  // namespace

void validate_profile_name(std::string_view name) {
  validate_name(name, "the profile's name");
  if (name.starts_with(profile_id_prefix) || name == "import") {
    refuse_input("a profile's name cannot start with `prf_`, nor be `import`");
  }
}

void ProfileRequest::validate() const {
  validate_profile_name(name);
  validate_profile_hosts(hosts);
  validate_text(template_name, 256, "the template");
  if (ttl && (*ttl <= Duration() || *ttl > longest_profile_ttl)) {
    refuse_input("a profile's lifetime must be from 1 ms to 3,650 days");
  }
}

void validate_profile_binding(const ProfileBinding& binding) {
  ProfileRequest{.name = binding.name,
                 .hosts = binding.hosts,
                 .ttl = std::chrono::ceil<Duration>(binding.expires_at - binding.created_at)}
      .validate();
  if (!is_valid_name(binding.profile_id) || !binding.profile_id.starts_with(profile_id_prefix) ||
      (binding.system != "host" && !is_sha256(binding.system))) {
    refuse_input("the profile's id or system is not one that Provost makes");
  }
}

void ProfileExportRequest::validate() const {
  validate_passphrase(passphrase);
}

void ProfileImportRequest::validate() const {
  validate_passphrase(passphrase);
}

}  // namespace provost
