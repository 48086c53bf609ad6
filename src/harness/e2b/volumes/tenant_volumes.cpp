#include "harness/e2b/volumes/tenant_volumes.h"

#include <algorithm>

#include "base/text.h"
#include "contract/file_store.h"
#include "contract/host_user.h"
#include "contract/validation.h"
#include "harness/e2b/inside/file_call.h"
#include "harness/e2b/parts.h"
#include "harness/replicas/whereabouts.h"

namespace provost::e2b {
namespace {

EnvironmentSpec spec_with_volume(const std::string& name) {
  return {.user = std::string(plain_user_name), .volumes = {{name, std::string(volume_top)}}};
}

std::string volume_pass_object(const VolumeLife& volume) {
  return "volume " + volume.birth + "." + volume.name;
}

}  // namespace

std::optional<VolumeLife> find_volume(Parts& parts, const Identity& caller,
                                      const std::string& name) {
  require_no_volumes_elsewhere(parts.services, caller.tenant);
  for (const Volume& volume : parts.services.provider.files().volumes(caller.tenant)) {
    if (volume.kind == VolumeKind::volume && volume.name == name) {
      return VolumeLife{name, std::to_string(volume.created_at.time_since_epoch().count())};
    }
  }
  return std::nullopt;
}

VolumeLife require_volume(Parts& parts, const Identity& caller, const std::string& name) {
  std::optional<VolumeLife> volume = find_volume(parts, caller, name);
  if (!volume) {
    throw Error(ErrorKind::not_found, "there is no volume " + in_backticks(name));
  }
  return std::move(*volume);
}

// Its first use makes it.
VolumeLife create_volume(Parts& parts, const Identity& caller, const std::string& name,
                         const Wait& wait) {
  validate_name(name, "the volume's name");
  if (find_volume(parts, caller, name)) {
    throw Error(ErrorKind::conflict, "there is a volume " + in_backticks(name) + " already");
  }
  FileCall(Workplace(parts, caller, [name] { return spec_with_volume(name); }),
           {.verb = FileVerb::stat, .path = std::string(volume_top)})
      .finish(wait);
  return require_volume(parts, caller, name);
}

// It looks before each action, since one that named a missing volume would make it.
Workplace place_with(Parts& parts, const Identity& caller, const VolumeLife& volume) {
  return {parts, caller, [&parts, caller, volume] {
            if (require_volume(parts, caller, volume.name).birth != volume.birth) {
              throw Error(ErrorKind::not_found, "this token is for an earlier volume " +
                                                    in_backticks(volume.name) + "; connect again");
            }
            return spec_with_volume(volume.name);
          }};
}

std::string issue_volume_token(Parts& parts, const Identity& caller, const VolumeLife& volume) {
  return volume.birth + "." + parts.passes.issue(token_id_of(caller), volume_pass_object(volume));
}

VolumeAccess redeem_volume_token(Parts& parts, std::string_view token, const std::string& name) {
  VolumeLife volume{name, std::string(token.substr(0, token.find('.')))};
  token.remove_prefix(std::min(volume.birth.size() + 1, token.size()));
  Identity holder = parts.passes.redeem(token, volume_pass_object(volume));
  return {std::move(holder), std::move(volume)};
}

}  // namespace provost::e2b
