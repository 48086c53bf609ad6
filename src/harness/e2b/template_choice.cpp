#include "harness/e2b/template_choice.h"

#include <algorithm>

#include "base/ids.h"
#include "base/text.h"
#include "contract/host_user.h"
#include "contract/image_store.h"
#include "contract/screen_packages.h"
#include "contract/template.h"
#include "contract/validation.h"
#include "harness/e2b/parts.h"
#include "harness/e2b/snapshots.h"
#include "harness/harness.h"
#include "harness/templates/templates.h"
#include "harness/templates/version_choice.h"

namespace provost::e2b {
namespace {

constexpr auto stock_templates = names("base", "code-interpreter-v1", "desktop", "host");
constexpr Duration longest_launch = std::chrono::minutes(5);
// The built-in disk limit. A template that asks for less free space gets the usual.
constexpr std::uint32_t usual_disk_mb = 10 * 1024;

void require_within_maximum(const TemplateSize& size, const ResourceBudget& wanted) {
  if (size.max_cpu_count && wanted.cpu > *size.max_cpu_count) {
    refuse_input("the template allows at most " + count_of(*size.max_cpu_count, "processor"));
  }
  if (size.max_memory_mb && wanted.memory_mb > *size.max_memory_mb) {
    refuse_input("the template allows at most " + std::to_string(*size.max_memory_mb) +
                 " MiB of memory");
  }
}

// E2B's clients expect relative paths to start in the home, unless the image says otherwise.
EnvironmentRequest start_from_image(Parts& parts, const Identity& caller,
                                    const std::string& reference) {
  const SystemImage image = parts.harness.templates().show(caller, reference).image;
  const bool has_folder = !image.cwd.empty() && image.cwd != "/";
  return {.spec = {.template_name = reference, .cwd = has_folder ? "" : home_in(parts, image)}};
}

// Holds and roll-outs have the last word on the tag `default`.
BuildRecord build_to_start(Parts& parts, const Identity& caller, const TaggedName& named,
                           BuildRecord tagged, const std::string& operation_id) {
  if (named.tag && *named.tag != default_tag) {
    return tagged;
  }
  const std::uint64_t version =
      version_in_place_of(parts.services, caller, named.name, tagged.version, operation_id);
  if (version != tagged.version) {
    for (BuildRecord& build : parts.templates.show(caller, named.name).builds) {
      if (build.version == version) {
        tagged = std::move(build);
      }
    }
  }
  return tagged;
}

[[noreturn]] void refuse_template(Parts& parts, const Identity& caller, const TaggedName& named,
                                  const std::string& template_id) {
  if (parts.templates.find(caller, named.name)) {
    throw Error(ErrorKind::not_found,
                "the template " + in_backticks(named.name) + " has no ready build with the tag " +
                    in_backticks(named.tag.value_or(std::string(default_tag))));
  }
  throw Error(ErrorKind::not_found, "there is no template or snapshot " +
                                        in_backticks(template_id) +
                                        "; `provost template import` makes one of an image");
}

// The SDK starts the X server and Xfce itself, and would only time out over what is missing.
void equip_for_desktop(EnvironmentRequest& request) {
  const std::vector<std::string> missing = packages_missing_for(ScreenUse::e2b_desktop);
  if (!missing.empty()) {
    throw Error(ErrorKind::not_found,
                "the template `desktop` needs programs that the daemon's machine lacks; run `" +
                    command_to_install(missing) + "` there, or build a template of that name");
  }
  // With this `xdg-open` returns at once, so its timeout does not end what it has opened.
  request.spec.env["XDG_CURRENT_DESKTOP"] = "XFCE";
  // Chromium's own sandbox needs namespaces, which no command may make.
  request.spec.env["CHROMIUM_USER_FLAGS"] = "--no-sandbox --no-first-run --password-store=basic";
  // A snapshot holds the X server's lock, whose pid the next server would take for a live one's.
  // Unlike a start command, a probe has ended before the SDK goes on.
  request.terms.ready = {"command:rm -f /tmp/.X*-lock"};
}

}  // namespace

ResourceBudget budget_of(const TemplateSize& size) {
  return {.cpu = size.cpu_count,
          .memory_mb = size.memory_mb,
          .disk_mb = size.free_disk_mb > usual_disk_mb ? size.free_disk_mb : std::nullopt};
}

EnvironmentRequest request_for(const std::string& reference, const TemplateSize& size,
                               const Launch& launch) {
  EnvironmentRequest request{
      .spec = {.template_name = reference, .cwd = launch.folder, .budget = budget_of(size)},
      .terms = {.start = launch.start, .ready_timeout = longest_launch}};
  // E2B's commands choose their user, and write to the system.
  request.spec.origin.provider = local_provider_name;
  if (!launch.probe.empty()) {
    request.terms.ready = {launch.probe};
  }
  return request;
}

void note_start_from(Parts& parts, const Identity& caller, const EnvironmentSpec& spec) {
  const TaggedName named(spec.template_name);
  if (named.tag && !is_digest(spec.template_name)) {
    parts.templates.note_use(caller.tenant, named.name);
  }
}

std::string home_in(Parts& parts, const SystemImage& image) {
  return parts.services.provider.images()
      .find_home(image.layers, image.user)
      .value_or(host_home_of(""));
}

EnvironmentRequest start_from(Parts& parts, const Identity& caller, const std::string& template_id,
                              const ResourceBudget& wanted) {
  if (const std::optional<NamedSnapshot> snapshot = find_snapshot(parts, caller, template_id)) {
    return {.terms = {.snapshot_id = snapshot->snapshot_id}};
  }
  if (is_digest(template_id)) {
    return start_from_image(parts, caller, template_id);
  }
  const TaggedName named(template_id);
  if (std::optional<BuildRecord> tagged = parts.templates.resolve(caller, named)) {
    const std::string operation_id = new_id("op");
    const BuildRecord build =
        build_to_start(parts, caller, named, std::move(*tagged), operation_id);
    require_within_maximum(build.size, wanted);
    const std::string version = named.name + ":" + std::to_string(build.version);
    EnvironmentRequest request = build.is_native ? start_from_image(parts, caller, version)
                                                 : request_for(version, build.size, build.launch);
    request.operation_id = operation_id;
    return request;
  }
  if (std::ranges::count(stock_templates, named.name) == 0 ||
      (named.tag && *named.tag != default_tag)) {
    refuse_template(parts, caller, named, template_id);
  }
  const std::string user(plain_user_name);
  EnvironmentRequest request{
      .spec = {.user = user, .env = {{"SHELL", "/bin/bash"}}, .cwd = host_home_of(user)}};
  if (named.name == "desktop") {
    equip_for_desktop(request);
  }
  return request;
}

}  // namespace provost::e2b
