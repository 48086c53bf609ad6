#include "contract/provider.h"

#include "contract/living_environment.h"

namespace provost {
namespace {

[[noreturn]] void refuse(const Provider& provider, const std::string& what) {
  throw Error(ErrorKind::unsupported, "the provider `" + provider.name() + "` has no " + what);
}

}  // namespace

std::unique_ptr<LivingEnvironment> Provider::create_living(const std::string&,
                                                           const EnvironmentSpec&,
                                                           const std::optional<NetworkSetUp>&,
                                                           std::optional<Time>) {
  refuse(*this, "living environments");
}

std::unique_ptr<LivingEnvironment> Provider::attach(const std::string&, const EnvironmentSpec&) {
  return nullptr;
}

FileStore& Provider::files() {
  refuse(*this, "captured bases, snapshots or volumes");
}

ImageStore& Provider::images() {
  refuse(*this, "images");
}

}  // namespace provost
