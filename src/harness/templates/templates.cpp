#include "harness/templates/templates.h"

#include "base/numbers.h"
#include "base/text.h"
#include "contract/image_store.h"
#include "contract/validation.h"
#include "harness/administration.h"
#include "harness/package_lists.h"
#include "harness/templates/build_plan.h"
#include "harness/templates/builder.h"
#include "harness/templates/image_fetcher.h"

namespace provost {
namespace {

struct VersionedName {
  std::string name;
  std::optional<std::int64_t> version;
};

// Nothing if what follows the name is no version.
std::optional<VersionedName> parse_name(const std::string& reference) {
  const std::size_t colon = reference.find(':');
  if (colon == std::string::npos) {
    return VersionedName{reference};
  }
  const auto version = parse_number<std::uint32_t>(reference.substr(colon + 1));
  return version ? std::optional(VersionedName{reference.substr(0, colon), *version})
                 : std::nullopt;
}

[[noreturn]] void refuse_unknown(const std::string& reference) {
  throw Error(ErrorKind::not_found, "there is no template " + in_backticks(reference, 140) +
                                        "; `provost template list` shows those that there are");
}

}  // namespace

void require_right_to_change_templates(const Identity& caller) {
  if (!is_administrator(caller)) {
    throw Error(ErrorKind::forbidden, "only the owner and admins can change templates");
  }
}

class Templates::Parts {
 public:
  Parts(Services& all_services, Harness& harness)
      : services(all_services), builder{services, harness, catalog, claims} {}

  TemplateRecord host() {
    return {.name = std::string(host_template_name),
            .image = {.digest = services.provider.template_digest({})},
            .source = "this machine"};
  }

  std::optional<TemplateRecord> find(const std::string& tenant,
                                     const std::string& reference) const {
    if (is_digest(reference)) {
      return catalog.find_by_digest(tenant, reference);
    }
    const std::optional<VersionedName> name = parse_name(reference);
    return name ? catalog.find(tenant, name->name, name->version) : std::nullopt;
  }

  TemplateRecord require(const std::string& tenant, const std::string& reference) const {
    std::optional<TemplateRecord> record = find(tenant, reference);
    if (!record && !catalog.versions(tenant, reference).empty()) {
      throw Error(ErrorKind::not_found, "every version of the template " + in_backticks(reference) +
                                            " is held; name one, or make a new one");
    }
    if (!record) {
      refuse_unknown(reference);
    }
    return std::move(*record);
  }

  TemplateRecord base_of(const Identity& caller, const std::string& from, const Progress& progress,
                         LayerClaims::Hold& hold) {
    const bool could_be_image =
        from.find('/') != std::string::npos || path_in_image(from) ||
        (!services.settings()->default_registry.empty() && !is_digest(from));
    if (could_be_image && !find(caller.tenant, from)) {
      return fetcher.fetch(caller, from, progress, hold);
    }
    TemplateRecord base = require(caller.tenant, from);
    hold.add(base.image.layers);
    return base;
  }

  Services& services;
  TemplateCatalog catalog{services.database, services.audit};
  LayerClaims claims;
  ImageFetcher fetcher{services, catalog, claims};
  Builder builder;
};

Templates::Templates(Services& services, Harness& harness)
    : parts_(std::make_unique<Parts>(services, harness)) {}

Templates::~Templates() = default;

void Templates::resolve(const Identity& caller, EnvironmentSpec& spec) {
  if (spec.origin.image) {
    return;
  }
  if (!spec.image.empty()) {
    spec.origin.image = parts_->fetcher.fetch_shared(caller, spec.image);
    return;
  }
  const std::string& reference = spec.template_name;
  if (reference.empty() || reference == host_template_name) {
    return;
  }
  const std::string digest =
      is_digest(reference) ? reference : parts_->require(caller.tenant, reference).image.digest;
  if (std::optional<TemplateRecord> record = parts_->catalog.use_image(caller.tenant, digest)) {
    spec.origin.image = std::move(record->image);
  } else {
    refuse_unknown(reference);
  }
}

TemplateRecord Templates::import(const Identity& caller, const TemplateImport& request,
                                 const Progress& progress) {
  require_right_to_change_templates(caller);
  request.validate();
  parts_->services.refresh_policy();
  LayerClaims::Hold hold(parts_->claims);
  TemplateRecord image = parts_->fetcher.fetch(caller, request.source, progress, hold);
  image.held = request.hold;
  return parts_->catalog.add_version(caller, request.name, std::move(image), "template.imported");
}

TemplateRecord Templates::build(const Identity& caller, const TemplateBuild& request,
                                const Progress& progress) {
  return build(caller, request, {}, progress);
}

TemplateRecord Templates::build(const Identity& caller, const TemplateBuild& request,
                                const BuildPlan& plan, const Progress& progress) {
  require_right_to_change_templates(caller);
  request.require_whole();
  parts_->services.refresh_policy();
  LayerClaims::Hold hold(parts_->claims);
  TemplateRecord base =
      plan.from_is_image ? parts_->fetcher.fetch(caller, request.from, progress, hold, plan.login)
                         : parts_->base_of(caller, request.from, progress, hold);
  BuildReach reach = parts_->catalog.find_reach(caller.tenant, base).value_or(BuildReach());
  ImageBuild build(parts_->builder, caller, request, std::move(base), progress, hold);
  build.take_steps();
  if (plan.steps) {
    plan.steps(build);
  }
  reach.add(build.reach());
  TemplateRecord image = build.record();
  image.held = request.hold;
  return parts_->catalog.add_version(caller, request.name, std::move(image), "template.built",
                                     reach);
}

std::vector<TemplateRecord> Templates::list(const Identity& caller) {
  std::vector<TemplateRecord> records = parts_->catalog.list(caller.tenant);
  records.insert(records.begin(), parts_->host());
  return records;
}

std::vector<TemplateRecord> Templates::versions(const Identity& caller, const std::string& name) {
  return parts_->catalog.versions(caller.tenant, name);
}

json::value Templates::packages(const Identity& caller, const std::string& reference) {
  return packages_of_template(parts_->services, show(caller, reference));
}

TemplateRecord Templates::show(const Identity& caller, const std::string& reference) {
  return reference == host_template_name ? parts_->host()
                                         : parts_->require(caller.tenant, reference);
}

std::vector<TemplateRecord> Templates::remove(const Identity& caller,
                                              const std::string& reference) {
  require_right_to_change_templates(caller);
  if (reference == host_template_name) {
    refuse_input("the template `host` cannot be removed");
  }
  if (is_digest(reference)) {
    refuse_input("several names may share a digest; remove NAME or NAME:VERSION");
  }
  const std::optional<VersionedName> name = parse_name(reference);
  std::vector<TemplateRecord> removed =
      name ? parts_->catalog.remove(caller, name->name, name->version)
           : std::vector<TemplateRecord>();
  if (removed.empty()) {
    refuse_unknown(reference);
  }
  return removed;
}

// Records go first, so that a crash leaves only layers that the next collection finds unneeded.
RemovedImages Templates::collect(std::optional<Time> unused_since,
                                 const std::set<std::string>& needed_digests, bool dry_run) {
  RemovedImages removed;
  ImageStore& store = parts_->services.provider.images();
  parts_->claims.with_held([&](const std::set<std::string>& held) {
    Swept swept =
        parts_->catalog.sweep(unused_since.value_or(Time()), needed_digests, held, dry_run);
    removed.images = swept.images;
    for (const std::string& key : store.layers()) {
      if (!swept.kept_layers.contains(key) && (dry_run || store.remove_layer(key))) {
        ++removed.layers;
        removed.bytes += swept.dropped_sizes[key];
      }
    }
  });
  return removed;
}

void Templates::shut_down() {
  parts_->fetcher.shut_down();
}

}  // namespace provost
