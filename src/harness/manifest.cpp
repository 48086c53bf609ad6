#include "harness/manifest.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <set>

#include "base/files.h"
#include "base/glob.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "base/version.h"
#include "contract/file_store.h"
#include "contract/image_store.h"
#include "control/secrets/redaction/redactor.h"
#include "harness/manifest_sources.h"
#include "harness/services.h"

namespace provost {
namespace {

constexpr std::array lockfile_names{
    "Cargo.lock",      "Gemfile.lock",   "Pipfile.lock",      "bun.lock",
    "composer.lock",   "conan.lock",     "flake.lock",        "go.sum",
    "gradle.lockfile", "mix.lock",       "package-lock.json", "packages.lock.json",
    "pdm.lock",        "pnpm-lock.yaml", "poetry.lock",       "requirements.txt",
    "uv.lock",         "yarn.lock"};
constexpr std::size_t longest_lockfile = 64 * mebibyte;
// File times are coarse, so a file that was changed this recently may change again unnoticed.
constexpr Duration settling_time(50);

// Values by a key that changes when they do. It starts afresh when it is full or old.
template <class Value>
class Memo {
 public:
  Value get(const std::string& key, const std::function<Value()>& make) {
    {
      const std::scoped_lock lock(mutex_);
      if (values_.size() >= 1024 || now() - since_ > package_list_renewal) {
        values_.clear();
        since_ = now();
      }
      if (const auto found = values_.find(key); found != values_.end()) {
        return found->second;
      }
    }
    Value value = make();
    const std::scoped_lock lock(mutex_);
    return values_.insert_or_assign(key, std::move(value)).first->second;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Value> values_;
  Time since_ = now();
};

struct SystemFacts {
  std::string os_version;
  std::string browser_version;
  std::string dependencies_hash;
  Versions tools;
};

Time change_time(const struct stat& status) {
  return Time(std::chrono::seconds(status.st_ctim.tv_sec) +
              std::chrono::microseconds(status.st_ctim.tv_nsec / 1000));
}

std::string stamp_of(const struct stat& status) {
  return std::to_string(status.st_dev) + ":" + std::to_string(status.st_ino) + ":" +
         std::to_string(status.st_size) + ":" + std::to_string(status.st_ctim.tv_sec) + "." +
         std::to_string(status.st_ctim.tv_nsec);
}

// Installing another version changes the folder of its programs.
std::string stamp_of_tools(const std::vector<std::string>& tool_path) {
  std::string stamp;
  for (const std::string& folder : tool_path) {
    struct stat status{};
    const std::string watched =
        folder.ends_with("/shims") ? parent_of(folder) + "/version" : folder;
    stamp.append(folder).append(1, '\0');
    stamp.append(stat(watched.c_str(), &status) == 0 ? stamp_of(status) : "").append(1, '\0');
  }
  return stamp;
}

std::string hash_beneath(int folder, const std::string& name) {
  const Descriptor file = open_beneath(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return "unreadable";
  }
  return sha256(read_at(file.get(), 0, std::min<std::size_t>(status.st_size, longest_lockfile)));
}

Versions hash_lockfiles(const FileReader& read, const std::string& folder) {
  Versions hashes;
  for (const char* name : lockfile_names) {
    if (const std::optional<std::string> content =
            read(path_below(folder, name), longest_lockfile)) {
      hashes.emplace(name, sha256(*content));
    }
  }
  return hashes;
}

std::string hash_of_all(const Versions& lockfiles) {
  return lockfiles.empty() ? "" : sha256(PackageList{"", lockfiles}.to_text());
}

// The operator's rules, and after a `+` what this environment was granted.
std::string network_policy_version(const Decision& decision, const Grants& grants) {
  if (!grants.has_network()) {
    return decision.policy_version;
  }
  std::vector<std::string> rules = grants.network.allow;
  std::ranges::sort(rules);
  rules.emplace_back(name_of(grants.network.level()));
  rules.push_back(std::to_string(grants.network.bytes_per_second.value_or(0)));
  rules.push_back(std::to_string(grants.network.max_bytes.value_or(0)));
  if (!grants.network.deny.empty()) {
    rules.push_back("deny " + join(grants.network.deny, " "));
    rules.push_back("except " + join(grants.network.deny_except, " "));
  }
  return decision.policy_version + "+" + sha256(join(rules, "\n")).substr(7, 12);
}

std::vector<std::string> variables_of(const Proposal& proposal, const EnvironmentSpec& spec) {
  std::set<std::string> variables(spec.grants.secrets.begin(), spec.grants.secrets.end());
  variables.insert(spec.grants.exposed_secrets.begin(), spec.grants.exposed_secrets.end());
  const auto add_names = [&](const std::map<std::string, std::string>& env) {
    for (const auto& [name, value] : env) {
      variables.insert(name);
    }
  };
  add_names(spec.env);
  if (spec.origin.image) {
    add_names(spec.origin.image->env);
  }
  if (const ExecAction* exec = proposal.exec()) {
    add_names(exec->env);
  }
  return {variables.begin(), variables.end()};
}

std::vector<std::string> mounts_of(const EnvironmentSpec& spec) {
  std::vector<std::string> mounts;
  if (!spec.origin.image_workspace.empty()) {
    mounts.push_back("workspace " + std::string(image_workspace_prefix) +
                     spec.origin.image_workspace);
  } else if (!spec.workspace.empty()) {
    mounts.push_back("workspace " + spec.workspace);
  }
  for (const MountSpec& mount : spec.mounts) {
    mounts.push_back("mount " + mount.source + ":" + mount.target);
  }
  for (const VolumeSpec& volume : spec.volumes) {
    mounts.push_back("volume " + volume.name + ":" + volume.target);
  }
  if (!spec.home.empty()) {
    mounts.push_back("home " + spec.home);
  }
  for (const std::string& device : spec.devices) {
    mounts.push_back("device " + device);
  }
  return mounts;
}

std::string kernel_release() {
  utsname kernel{};
  return uname(&kernel) == 0 ? kernel.release : "";
}

}  // namespace

class ManifestMaker::Memory {
 public:
  explicit Memory(Services& services) : services_(services) {}

  SystemFacts system_of(const std::string& tenant, const Resolution& resolution) {
    const EnvironmentSpec& spec = resolution.environment;
    const std::optional<SystemImage>& image = spec.origin.image;
    const std::string key =
        tenant + " " +
        (image ? image->digest : resolution.template_digest + " " + stamp_of_tools(spec.tool_path));
    return systems_.get(key, [&] {
      if (!image && !spec.is_local()) {
        return SystemFacts();  // a host's template cannot be looked into
      }
      if (!image) {
        return read_system(tenant, read_host_file, spec.tool_path);
      }
      const auto path = image->env.find("PATH");
      return read_system(tenant, reader_of(*image),
                         split(path == image->env.end() ? "/usr/local/bin" : path->second, ':'));
    });
  }

  Versions lockfiles_of(const EnvironmentSpec& spec) {
    Versions hashes = lockfiles_of_base(spec);
    if (!hashes.empty() && !spec.hide.empty()) {
      const std::vector<Glob> hidden = compile_globs(spec.hide);
      std::erase_if(hashes, [&](const auto& entry) { return matches_any(hidden, entry.first); });
    }
    return hashes;
  }

  const std::string provider_suffix = " " + std::string(version()) + ", Linux " + kernel_release();

 private:
  FileReader reader_of(const SystemImage& image) {
    return [this, &image](const std::string& path, std::size_t longest) {
      return services_.provider.images().read_file(image.layers, path, longest);
    };
  }

  SystemFacts read_system(const std::string& tenant, const FileReader& read,
                          const std::vector<std::string>& search_path) {
    const PackageList packages = read_packages(read);
    SystemFacts facts{read_os_version(read), browser_version(packages), "",
                      read_tool_versions(read, packages, search_path)};
    if (!packages.type.empty()) {
      const std::string text = packages.to_text();
      store_packages(services_.database, tenant, text);
      facts.dependencies_hash = sha256(text);
    }
    return facts;
  }

  Versions lockfiles_of_base(const EnvironmentSpec& spec) {
    const Origin& origin = spec.origin;
    if (origin.image && !origin.image_workspace.empty()) {
      return bases_.get(origin.image->digest + origin.image_workspace, [&] {
        return hash_lockfiles(reader_of(*origin.image), origin.image_workspace);
      });
    }
    if (!origin.base_digest.empty()) {
      const auto read = [&](const std::string& path, std::size_t longest) {
        return services_.provider.files().read_base_file(origin.base_digest, path, longest);
      };
      return bases_.get(origin.base_digest, [&] { return hash_lockfiles(read, ""); });
    }
    return spec.has_host_workspace() ? lockfiles_in(open_folder(spec.workspace).get()) : Versions();
  }

  Versions lockfiles_in(int folder) {
    Versions hashes;
    for (const char* name : lockfile_names) {
      const std::optional<struct stat> status = status_of(folder, name);
      if (!status || !S_ISREG(status->st_mode)) {
        continue;
      }
      const auto hash = [&] { return hash_beneath(folder, name); };
      const bool has_settled = now() - change_time(*status) > settling_time;
      hashes.emplace(name, has_settled ? files_.get(stamp_of(*status), hash) : hash());
    }
    return hashes;
  }

  Services& services_;
  Memo<SystemFacts> systems_;
  Memo<Versions> bases_;
  Memo<std::string> files_;
};

ManifestMaker::ManifestMaker(Services& services)
    : services_(services), memory_(std::make_unique<Memory>(services)) {}

ManifestMaker::~ManifestMaker() = default;

Manifest ManifestMaker::make_manifest(const std::string& tenant, const Proposal& proposal,
                                      const Resolution& resolution, const Decision& decision) {
  const EnvironmentSpec& spec = resolution.environment;
  const std::string& named = spec.image.empty() ? spec.template_name : spec.image;
  Manifest manifest{.image_digest = spec.origin.image ? spec.origin.image->image_digest : "",
                    .template_name = named.empty() ? "host" : named,
                    .template_version = resolution.template_digest,
                    .runtime_version = std::string(version()),
                    .base_digest = spec.origin.base_digest,
                    .snapshot_id = spec.origin.snapshot_id,
                    .network_policy_version = network_policy_version(decision, spec.grants),
                    .provider_version = spec.is_local()
                                            ? services_.provider.name() + memory_->provider_suffix
                                            : spec.provider + " " + std::string(version()),
                    .variables = variables_of(proposal, spec),
                    .mounts = mounts_of(spec)};
  try {
    SystemFacts system = memory_->system_of(tenant, resolution);
    manifest.os_version = std::move(system.os_version);
    manifest.browser_version = std::move(system.browser_version);
    manifest.dependencies_hash = std::move(system.dependencies_hash);
    manifest.binary_versions = std::move(system.tools);
    manifest.lockfiles = memory_->lockfiles_of(spec);
    manifest.dependency_lock_hash = hash_of_all(manifest.lockfiles);
  } catch (const Error& error) {
    log_line("the manifest of " + proposal.operation_id + " is incomplete: " + error.what());
  }
  const SharedPatterns secrets = services_.secrets.patterns(tenant);
  for (std::vector<std::string>* texts : {&manifest.variables, &manifest.mounts}) {
    for (std::string& text : *texts) {
      text = printable(secrets ? redact(secrets, text) : text);
    }
  }
  return manifest;
}

}  // namespace provost
