#include "contract/environment_spec.h"

#include <climits>

#include "base/text.h"
#include "base/units.h"
#include "contract/host_user.h"
#include "contract/validation.h"

namespace provost {
namespace {

// The kernel's limit on one argument or one NAME=VALUE.
constexpr std::size_t longest_variable = (128 * kibibyte) - 1;

void validate_range(const std::optional<std::uint64_t>& value, std::uint64_t least,
                    std::uint64_t most, std::string_view what) {
  if (value && (*value < least || *value > most)) {
    refuse_input("`" + std::string(what) + "` must be from " + std::to_string(least) + " to " +
                 std::to_string(most));
  }
}

void validate_system(const EnvironmentSpec& spec) {
  validate_text(spec.template_name, 256, "the template");
  validate_text(spec.image, PATH_MAX - 1, "the image");
  validate_text(spec.user, 256, "the user");
  if (!spec.image.empty() && !spec.template_name.empty()) {
    refuse_input("`image` and `template` both name the system; give one of them");
  }
  const bool is_host =
      spec.image.empty() && (spec.template_name.empty() || spec.template_name == "host");
  if (is_host && !is_host_user(spec.user)) {
    refuse_input(
        "`user` needs an image or a template; the `host` template has one user, who can be called "
        "`agent` or `user`");
  }
  if (spec.workspace.starts_with(image_workspace_prefix)) {
    validate_absolute_path(spec.workspace.substr(image_workspace_prefix.size()),
                           "the workspace in the image");
    if (is_host) {
      refuse_input("a workspace in the image needs an image or a template");
    }
  }
}

void validate_lasting_folders(const EnvironmentSpec& spec) {
  if (!spec.home.empty()) {
    validate_name(spec.home, "the home");
  }
  if (!spec.profile.empty()) {
    validate_name(spec.profile, "the profile");
  }
  validate_count(spec.volumes.size(), 16, "volumes");
  for (const VolumeSpec& volume : spec.volumes) {
    volume.validate();
  }
  validate_count(spec.devices.size(), 16, "devices");
  for (const std::string& device : spec.devices) {
    validate_name(device, "the device");
  }
}

void validate_upload(const EnvironmentSpec& spec) {
  if (!is_sha256(std::string_view(spec.workspace).substr(upload_workspace_prefix.size()))) {
    refuse_input("the workspace " + in_backticks(spec.workspace) + " is not upload:sha256:HEX");
  }
  if (!spec.hide.empty()) {
    refuse_input("`hide` cannot be combined with an upload; leave those files out of the archive");
  }
  if (spec.write) {
    refuse_input("`write` cannot be combined with an upload; `provost apply` brings changes back");
  }
}

}  // namespace

bool is_sha256(std::string_view text) {
  constexpr std::string_view prefix = "sha256:";
  return text.starts_with(prefix) && text.size() == prefix.size() + 64 &&
         text.find_first_not_of("0123456789abcdef", prefix.size()) == std::string_view::npos;
}

void validate_variables(const std::map<std::string, std::string>& env) {
  validate_count(env.size(), 1024, "variables");
  for (const auto& [name, value] : env) {
    const std::string variable = std::string(name).append("=").append(value);
    if (name.empty() || name.find('=') != std::string::npos || !is_utf8(variable)) {
      refuse_input("the variable " + in_backticks(name) +
                   " needs a name without `=`, and a name and value in UTF-8");
    }
    validate_text(variable, longest_variable, "the variable");
  }
}

void MountSpec::validate() const {
  validate_absolute_path(source, "the mount source");
  if (!target.empty()) {
    validate_absolute_path(target, "the mount target");
  }
}

void VolumeSpec::validate() const {
  validate_name(name, "the volume");
  validate_absolute_path(target, "the volume's target");
}

void ResourceBudget::validate() const {
  constexpr std::uint64_t largest_mb = std::uint64_t{1} << 30;
  if (cpu && !(*cpu >= 0.01 && *cpu <= 4096)) {
    refuse_input("`cpu` must be from 0.01 to 4096");
  }
  validate_range(memory_mb, 8, largest_mb, "memory_mb");
  validate_range(disk_mb, 1, largest_mb, "disk_mb");
  validate_range(pids, 1, 4'000'000, "pids");
  validate_range(output_mb, 1, largest_mb, "output_mb");
}

void EnvironmentSpec::validate() const {
  if (!reference.empty()) {
    validate_name(reference, "the environment");
  }
  validate_system(*this);
  validate_lasting_folders(*this);
  if (has_host_workspace()) {
    validate_absolute_path(workspace, "the workspace");
  } else if (has_uploaded_workspace()) {
    validate_upload(*this);
  } else if (write) {
    refuse_input("`write` needs a workspace to write to");
  }
  if (write && !hide.empty()) {
    refuse_input("`hide` cannot be combined with `write`, which shows the folder itself");
  }
  validate_globs(hide, "hidden patterns");
  validate_count(mounts.size(), 64, "mounts");
  for (const MountSpec& mount : mounts) {
    mount.validate();
  }
  validate_count(tool_path.size(), 256, "tool_path entries");
  for (const std::string& folder : tool_path) {
    validate_absolute_path(folder, "the tool_path entry");
  }
  validate_variables(env);
  validate_text(cwd, PATH_MAX - 1, "the working folder");
  validate_text(provider, 256, "the provider");
  budget.validate();
  grants.validate();
  for (const std::string& name : grants.handed_secrets()) {
    if (env.contains(name)) {
      refuse_input(name + " is both a variable and a secret");
    }
  }
}

}  // namespace provost
