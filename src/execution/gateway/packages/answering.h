// Answers one request of an installer, in the registry's place.
#pragma once

#include <optional>
#include <string>

#include "execution/gateway/packages/intake.h"

namespace provost {

inline constexpr std::size_t largest_package_index = 256 * mebibyte;

struct InstallerRequest {
  std::string server;  // HOST:PORT, as it was connected to
  std::string path;    // in its plain form
  std::string accept;
  std::shared_ptr<const DestinationRules> rules;
};

struct InstallerReply {
  std::string content_type;
  std::string text;
  std::optional<AdmittedFile> file;  // in place of the text
};

// Nothing if none of the registries has anything of that form. `group` is set to that of the one
// that answers. Throws as admit_package() does.
std::optional<InstallerReply> answer_installer(
    std::vector<std::shared_ptr<GrantedRegistry>> registries, const InstallerRequest& request,
    RegistryClient& client, std::string& group);

}  // namespace provost
