#include "execution/providers/fleet/needs.h"

#include <fmt/format.h>

#include "base/text.h"
#include "contract/template.h"

namespace provost {
namespace {

std::vector<Feature> needed_features(const EnvironmentSpec& spec, bool has_own_system) {
  const bool names_host = spec.template_name == "host";
  const bool names_none = spec.template_name.empty() && spec.image.empty();
  const bool is_in_registry = !spec.image.empty() && !path_in_image(spec.image);
  const ResourceBudget& budget = spec.budget;
  std::vector<Feature> needed;
  for (const auto& [feature, is_needed] : std::initializer_list<std::pair<Feature, bool>>{
           {Feature::host_template, names_host || (names_none && !has_own_system)},
           {Feature::images, is_in_registry},
           {Feature::templates, !names_host && !names_none && !is_in_registry},
           {Feature::writable_system, !spec.origin.image_workspace.empty() ||
                                          spec.workspace.starts_with(image_workspace_prefix)},
           {Feature::users, !spec.user.empty()},
           {Feature::host_paths, spec.write || !spec.mounts.empty()},
           {Feature::volumes, !spec.home.empty() || !spec.volumes.empty()},
           {Feature::screens, spec.kind != EnvironmentKind::code},
           {Feature::limits, budget.cpu || budget.memory_mb || budget.pids}}) {
    if (is_needed) {
      needed.push_back(feature);
    }
  }
  return needed;
}

}  // namespace

std::vector<std::string> unmet_needs(const EnvironmentSpec& spec, Isolation least,
                                     const ProviderDescriptor& provider, bool has_own_system) {
  std::vector<std::string> unmet;
  if (const Isolation needed = std::max(spec.isolation, least); provider.isolation < needed) {
    unmet.push_back(
        fmt::format("{} isolation (it has `{}`)", name_of(needed), name_of(provider.isolation)));
  }
  for (const Feature feature : needed_features(spec, has_own_system)) {
    if (!provider.has(feature)) {
      unmet.push_back(in_backticks(name_of(feature)) +
                      (feature == Feature::host_template ? " (name an image or a template)" : ""));
    }
  }
  for (const std::string& kind : spec.devices) {
    if (std::ranges::count(provider.device_kinds, kind) == 0) {
      unmet.push_back("the device " + in_backticks(kind));
    }
  }
  return unmet;
}

ProviderDescriptor local_descriptor() {
  using enum Feature;
  return {
      .name = std::string(local_provider_name),
      .type = std::string(local_provider_name),
      .features = {host_template, images, templates, writable_system, users, host_paths, volumes,
                   screens, devices, living, limits, command_limits},
      .shared_with_host = {"kernel", "processors and memory", "the file system below its layers"},
      .breach_reaches = "the daemon's machine, with its keys and every other local environment",
      .axes = {.environment_type = "a sandbox of namespaces on the daemon's machine",
               .isolation = "user, mount, pid and network namespaces, cgroups and seccomp",
               .persistence = "layers on the daemon's disk, volumes and homes",
               .snapshot = "of files, with the system's",
               .network = "no interface but loopback; connections go to the daemon's gateway",
               .identity_and_secrets = "placeholders only; the values stay with the daemon",
               .browser_and_computer = "browsers with profiles, and desktops",
               .artifacts = "made in the sandbox itself, once its commands have ended",
               .creation_latency = "milliseconds",
               .scale = "one machine"}};
}

}  // namespace provost
