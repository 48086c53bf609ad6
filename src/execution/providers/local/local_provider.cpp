#include "execution/providers/local/local_provider.h"

#include "base/error.h"
#include "base/files.h"
#include "execution/providers/local/environment_folder.h"
#include "execution/providers/local/helper_sandbox.h"
#include "execution/providers/local/local_environment.h"
#include "execution/providers/local/local_living_environment.h"
#include "execution/providers/local/self_test.h"
#include "execution/providers/local/shelved_folder.h"

namespace provost {
namespace {

void refuse_unless(bool is_met, const std::string& need) {
  if (!is_met) {
    throw Error(ErrorKind::unsupported, "the local provider cannot give " + need);
  }
}

void check_needs(const EnvironmentSpec& spec) {
  refuse_unless(spec.isolation == Isolation::container,
                std::string(name_of(spec.isolation)) + " isolation; it has `container`");
  refuse_unless(spec.origin.image || spec.template_name.empty() || spec.template_name == "host",
                "the template `" + spec.template_name + "`; it has `host`");
}

}  // namespace

LocalProvider::LocalProvider(LocalOptions options) : host_{std::move(options)}, spare_(host_) {
  make_folders(host_.environments_folder);
  if (host_.options.shelf != nullptr) {
    drop_shelving_leftovers(host_);
    files_.shelve_all();
    images_.shelve_all();
  }
}

std::string LocalProvider::template_digest(const EnvironmentSpec& spec) {
  return spec.origin.image ? spec.origin.image->digest : host_.system.digest();
}

std::unique_ptr<Environment> LocalProvider::create(const std::string& environment_id,
                                                   const EnvironmentSpec& spec,
                                                   const std::optional<NetworkSetUp>& network) {
  return start(environment_id, spec, network, host_.capacity);
}

std::unique_ptr<LivingEnvironment> LocalProvider::create_living(
    const std::string& environment_id, const EnvironmentSpec& spec,
    const std::optional<NetworkSetUp>& network, std::optional<Time> expires_at) {
  refuse_unless(!spec.write,
                "a living environment that writes to the folder itself; leave out --write, and "
                "bring its changes back with `provost apply`");
  const EnvironmentFolder folder(host_.environments_folder, environment_id);
  folder.release_host();
  // Its files must outlast its guest, so they are never in a tmpfs.
  HostCapacity capacity = host_.capacity;
  capacity.tmpfs_can_hold_overlay = false;
  return LocalLivingEnvironment::take_over(host_, living_streams_, folder, spec,
                                           *start(environment_id, spec, network, capacity),
                                           expires_at);
}

std::unique_ptr<LivingEnvironment> LocalProvider::attach(const std::string& environment_id,
                                                         const EnvironmentSpec&) {
  return LocalLivingEnvironment::attach(host_, living_streams_,
                                        {host_.environments_folder, environment_id});
}

std::unique_ptr<LocalEnvironment> LocalProvider::start(const std::string& environment_id,
                                                       const EnvironmentSpec& spec,
                                                       const std::optional<NetworkSetUp>& network,
                                                       const HostCapacity& capacity) {
  check_needs(spec);
  const SandboxLimits limits =
      choose_limits(spec, host_.options.default_limits(), host_.cgroups, capacity);
  files_.hold(environment_id, spec);
  fetch_system(spec);
  const EnvironmentFolder folder(host_.environments_folder, environment_id);
  const bool spare_fits = !folder.exists() && host_.ids.scope_for(spec) == IdScope::one_user;
  std::unique_ptr<Sandbox> prepared = spare_fits ? spare_.take(limits, folder) : nullptr;
  return std::make_unique<LocalEnvironment>(host_, folder, spec, network, limits,
                                            std::move(prepared));
}

void LocalProvider::stop(const std::string& environment_id) {
  const EnvironmentFolder folder(host_.environments_folder, environment_id);
  folder.release_host();
  folder.sync();
}

std::optional<std::string> LocalProvider::find_files(const std::string& environment_id) {
  const EnvironmentFolder folder(host_.environments_folder, environment_id);
  return folder.holds_files() ? std::optional(folder.path()) : std::nullopt;
}

void LocalProvider::destroy(const std::string& environment_id) {
  const EnvironmentFolder folder(host_.environments_folder, environment_id);
  folder.release_host();
  remove_sandbox_files(host_, folder.files());
  folder.remove();
  files_.release(environment_id);
  spare_.replenish();
}

std::vector<std::string> LocalProvider::list() {
  std::vector<std::string> ids;
  for (FolderEntry& entry : list_folder(open_folder(host_.environments_folder).get())) {
    ids.push_back(std::move(entry.name));
  }
  return ids;
}

void LocalProvider::fetch_system(const EnvironmentSpec& spec) {
  if (spec.origin.image) {
    images_.fetch(spec.origin.image->layers);
  }
}

bool LocalProvider::has_snapshot(const std::string& snapshot_id) const {
  return status_of(StoreFolder(host_.options.folder).snapshot_file(snapshot_id)).has_value();
}

std::vector<Finding> LocalProvider::diagnose() {
  return test_local_provider(*this, host_);
}

}  // namespace provost
