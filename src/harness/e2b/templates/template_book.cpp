#include "harness/e2b/templates/template_book.h"

#include <ranges>
#include <set>

#include "base/encoding.h"
#include "base/hash.h"
#include "base/ids.h"
#include "base/text.h"
#include "contract/template.h"
#include "contract/validation.h"
#include "harness/e2b/parts.h"
#include "harness/e2b/templates/build_log.h"
#include "harness/harness.h"
#include "harness/templates/templates.h"

namespace provost::e2b {
namespace {

constexpr std::size_t most_tags = 1000;
constexpr std::size_t most_unsuccessful_builds = 100;
constexpr std::size_t most_logs = 20;

// Version 8, which leaves all other bits to its maker.
std::string uuid_of(const std::string& seed) {
  Sha256 hash;
  hash.update(seed);
  const std::string hex = to_hex(hash.raw_digest());
  return hex.substr(0, 8) + "-" + hex.substr(8, 4) + "-8" + hex.substr(12, 3) + "-8" +
         hex.substr(15, 3) + "-" + hex.substr(18, 12);
}

void validate_tags(const std::vector<std::string>& tags) {
  for (const std::string& tag : tags) {
    validate_name(tag, "the tag");
    if (tag.find(':') != std::string::npos) {
      refuse_input("the tag " + in_backticks(tag) + " holds `:`; give it without a name");
    }
  }
}

void require_room(const TemplateEntry& entry, const std::vector<std::string>& tags) {
  const auto is_new = [&](const std::string& tag) { return !entry.tags.contains(tag); };
  validate_count(entry.tags.size() + std::ranges::count_if(tags, is_new), most_tags,
                 "tags of a template");
}

void validate_maximum(std::optional<std::uint32_t> usual, std::optional<std::uint32_t> most,
                      const std::string& what) {
  if (most && *most < usual.value_or(1)) {
    refuse_input("the maximum of " + what + " is less than what a sandbox starts with");
  }
}

BuildRecord as_build(const std::string& tenant, const TemplateRecord& version) {
  const Time made_at = version.created_at.value_or(Time());
  return {.build_id = uuid_of(tenant + " " + version.versioned_name()),
          .status = BuildStatus::ready,
          .created_at = made_at,
          .updated_at = made_at,
          .digest = version.image.digest,
          .version = version.version,
          .bytes = version.size,
          .is_native = true};
}

// Drops the builds whose version has been removed, and adds one for each version that none made.
void merge_versions(TemplateEntry& entry, const std::vector<TemplateRecord>& versions) {
  std::set<std::uint64_t> present;
  for (const TemplateRecord& version : versions) {
    present.insert(version.version);
  }
  std::erase_if(entry.builds, [&](const BuildRecord& build) {
    return build.status == BuildStatus::ready && !present.contains(build.version);
  });
  std::map<std::uint64_t, Time> first_claims;
  std::set<std::string> being_named;
  for (const BuildRecord& build : entry.builds) {
    first_claims.emplace(build.version, build.created_at);
    if (build.version == 0) {
      being_named.insert(build.digest);
    }
  }
  for (const TemplateRecord& version : versions) {
    // A build that changes nothing gets the version that was there before it.
    const auto claim = first_claims.find(version.version);
    if (claim != first_claims.end() ? claim->second > version.created_at
                                    : !being_named.contains(version.image.digest)) {
      entry.builds.push_back(as_build(entry.tenant, version));
    }
  }
  std::ranges::stable_sort(entry.builds, {}, &BuildRecord::created_at);
}

void settle_tags(TemplateEntry& entry) {
  std::set<std::string_view> build_ids;
  for (const BuildRecord& build : entry.builds) {
    build_ids.insert(build.build_id);
  }
  std::erase_if(entry.tags,
                [&](const auto& tag) { return !build_ids.contains(tag.second.build_id); });
  for (const BuildRecord& build : entry.builds) {
    if (build.is_native) {
      TemplateTag& tag = entry.tags[std::string(default_tag)];
      tag =
          tag.assigned_at > build.created_at ? tag : TemplateTag{build.build_id, build.created_at};
    }
  }
}

}  // namespace

TaggedName::TaggedName(const std::string& text) : name(text.substr(0, text.find(':'))) {
  if (name.size() < text.size()) {
    tag = text.substr(name.size() + 1);
  }
}

TemplateEntry TemplateBook::stored(const std::string& tenant, const std::string& name) const {
  return parts_.objects.find<TemplateEntry>(tenant, name).value_or(TemplateEntry{tenant, name});
}

std::optional<TemplateEntry> TemplateBook::find(const Identity& caller,
                                                const std::string& name) const {
  if (!is_valid_name(name)) {
    return std::nullopt;
  }
  // A version that is read must find its build, and a ready build its version.
  std::vector<TemplateRecord> versions = parts_.harness.templates().versions(caller, name);
  TemplateEntry entry = stored(caller.tenant, name);
  const std::uint64_t newest = versions.empty() ? 0 : versions.back().version;
  if (std::ranges::any_of(entry.builds,
                          [&](const BuildRecord& build) { return build.version > newest; })) {
    versions = parts_.harness.templates().versions(caller, name);
  }
  merge_versions(entry, versions);
  settle_tags(entry);
  return entry.builds.empty() ? std::nullopt : std::optional(std::move(entry));
}

TemplateEntry TemplateBook::show(const Identity& caller, const std::string& name) const {
  std::optional<TemplateEntry> entry = find(caller, name);
  if (!entry) {
    throw Error(ErrorKind::not_found, "there is no template " + in_backticks(name));
  }
  return std::move(*entry);
}

std::vector<std::string> TemplateBook::list(const Identity& caller) const {
  std::set<std::string> found;
  for (const TemplateRecord& version : parts_.harness.templates().list(caller)) {
    found.insert(version.name);
  }
  found.erase(std::string(host_template_name));
  for (const TemplateEntry& entry : parts_.objects.list<TemplateEntry>(caller.tenant)) {
    found.insert(entry.name);
  }
  return {found.begin(), found.end()};
}

std::optional<BuildRecord> TemplateBook::resolve(const Identity& caller,
                                                 const TaggedName& reference) const {
  const std::optional<TemplateEntry> entry = find(caller, reference.name);
  if (!entry) {
    return std::nullopt;
  }
  const std::string tag = reference.tag.value_or(std::string(default_tag));
  if (const BuildRecord* build = entry->find_tagged(tag)) {
    return *build;
  }
  for (const BuildRecord& build : std::views::reverse(entry->builds)) {
    if (build.status == BuildStatus::ready &&
        (build.build_id == tag || std::to_string(build.version) == tag)) {
      return build;
    }
  }
  return std::nullopt;
}

void TemplateBook::prune(const Identity& caller, TemplateEntry& entry) const {
  const TemplateEntry seen = find(caller, entry.name).value_or(TemplateEntry());
  entry.tags = seen.tags;
  std::set<std::string> kept;
  std::size_t unsuccessful = 0;
  for (const BuildRecord& build : std::views::reverse(seen.builds)) {
    if (build.status == BuildStatus::building || !build.digest.empty() ||
        ++unsuccessful < most_unsuccessful_builds) {
      kept.insert(build.build_id);
    }
  }
  if (entry.builds.size() >= most_logs) {
    parts_.objects.erase<StoredLog>(caller.tenant,
                                    entry.builds[entry.builds.size() - most_logs].build_id,
                                    Durability::deferred);
  }
  std::erase_if(entry.builds, [&](const BuildRecord& build) {
    if (!kept.contains(build.build_id)) {
      parts_.objects.erase<StoredLog>(caller.tenant, build.build_id, Durability::deferred);
    }
    return !kept.contains(build.build_id);
  });
}

BuildRecord TemplateBook::add_build(const Identity& caller, const TaggedName& name,
                                    std::vector<std::string> tags, const TemplateSize& size) {
  require_right_to_change_templates(caller);
  TemplateBuild{.name = name.name,
                .from = "any",
                .budget = {.cpu = size.cpu_count, .memory_mb = size.memory_mb}}
      .require_whole();
  if (name.name == "aliases" || name.name == "tags") {
    refuse_input("the name " + in_backticks(name.name) +
                 " is part of E2B's routes; choose another");
  }
  validate_maximum(size.cpu_count, size.max_cpu_count, "processors");
  validate_maximum(size.memory_mb, size.max_memory_mb, "memory");
  if (tags.empty() || (name.tag && std::ranges::count(tags, *name.tag) == 0)) {
    tags.insert(tags.begin(), name.tag.value_or(std::string(default_tag)));
  }
  validate_tags(tags);

  const std::scoped_lock lock(changing_);
  TemplateEntry entry = stored(caller.tenant, name.name);
  prune(caller, entry);
  require_room(entry, tags);
  const Time time = now();
  entry.builds.push_back({.build_id = uuid_of(random_bytes(16)),
                          .wanted_tags = std::move(tags),
                          .size = size,
                          .created_at = time,
                          .updated_at = time});
  parts_.objects.put(caller.tenant, entry.name, entry);
  return entry.builds.back();
}

BuildRecord TemplateBook::change_build(const std::string& tenant, const std::string& name,
                                       const std::string& build_id,
                                       const std::function<void(BuildRecord&)>& change) {
  const std::scoped_lock lock(changing_);
  TemplateEntry entry = stored(tenant, name);
  const auto build = std::ranges::find(entry.builds, build_id, &BuildRecord::build_id);
  if (build == entry.builds.end()) {
    throw Error(ErrorKind::not_found,
                "the template " + in_backticks(name) + " has no build " + in_backticks(build_id));
  }
  change(*build);
  build->updated_at = now();
  if (build->status == BuildStatus::ready) {
    for (const std::string& tag : build->wanted_tags) {
      entry.tags[tag] = {build_id, build->updated_at};
    }
  }
  parts_.objects.put(tenant, name, entry);
  return *build;
}

BuildRecord TemplateBook::assign_tags(const Identity& caller, const TaggedName& target,
                                      const std::vector<std::string>& tags) {
  require_right_to_change_templates(caller);
  validate_tags(tags);
  const std::scoped_lock lock(changing_);
  std::optional<BuildRecord> build = resolve(caller, target);
  if (!build) {
    throw Error(ErrorKind::not_found,
                "there is no template " + in_backticks(target.name) + " with the tag " +
                    in_backticks(target.tag.value_or(std::string(default_tag))));
  }
  TemplateEntry entry = stored(caller.tenant, target.name);
  require_room(entry, tags);
  for (const std::string& tag : tags) {
    entry.tags[tag] = {build->build_id, now()};
  }
  audit(caller, "template.tagged", entry.name, tags, build->build_id);
  parts_.objects.put(caller.tenant, entry.name, entry);
  return std::move(*build);
}

void TemplateBook::remove_tags(const Identity& caller, const std::string& name,
                               const std::vector<std::string>& tags) {
  require_right_to_change_templates(caller);
  validate_tags(tags);
  if (std::ranges::count(tags, default_tag) > 0) {
    refuse_input("the tag `default` cannot be removed; assign it to another build");
  }
  const std::scoped_lock lock(changing_);
  TemplateEntry entry = stored(caller.tenant, show(caller, name).name);
  for (const std::string& tag : tags) {
    entry.tags.erase(tag);
  }
  audit(caller, "template.untagged", name, tags, "");
  parts_.objects.put(caller.tenant, name, entry);
}

bool TemplateBook::remove(const Identity& caller, const std::string& name) {
  const std::scoped_lock lock(changing_);
  if (!find(caller, name)) {
    return false;
  }
  require_right_to_change_templates(caller);
  if (!parts_.harness.templates().versions(caller, name).empty()) {
    parts_.harness.templates().remove(caller, name);
  }
  forget(caller.tenant, name);
  return true;
}

void TemplateBook::forget_if_empty(const Identity& caller, const std::string& name) {
  const std::scoped_lock lock(changing_);
  if (!find(caller, name)) {
    forget(caller.tenant, name);
  }
}

void TemplateBook::forget(const std::string& tenant, const std::string& name) {
  const TemplateEntry entry = stored(tenant, name);
  for (const BuildRecord& build : entry.builds) {
    parts_.objects.erase<StoredLog>(tenant, build.build_id, Durability::deferred);
  }
  parts_.objects.erase<TemplateUse>(tenant, name, Durability::deferred);
  parts_.objects.erase<TemplateEntry>(tenant, name);
}

void TemplateBook::note_use(const std::string& tenant, const std::string& name) {
  const std::scoped_lock lock(changing_);
  parts_.objects.put(tenant, name, TemplateUse{use_of(tenant, name).sandboxes + 1, now()},
                     Durability::deferred);
}

TemplateUse TemplateBook::use_of(const std::string& tenant, const std::string& name) const {
  return parts_.objects.find<TemplateUse>(tenant, name).value_or(TemplateUse());
}

// The change that follows syncs it.
void TemplateBook::audit(const Identity& caller, const std::string& event, const std::string& name,
                         const std::vector<std::string>& tags, const std::string& build_id) const {
  Transaction transaction = parts_.services.database.begin(Durability::deferred);
  parts_.services.audit.append(transaction, caller.tenant, event,
                               {{"name", name},
                                {"tags", join(tags, ",")},
                                {"build_id", build_id},
                                {"subject", caller.subject()}});
  transaction.commit();
}

}  // namespace provost::e2b
