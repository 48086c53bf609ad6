#include "control/packages/package_judge.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/enum_names.h"
#include "base/text.h"
#include "control/packages/look_alikes.h"

namespace provost {
namespace {

// Without a version: whether a pattern is for all versions of the name, or with `for_some`, for
// any.
bool is_listed_in(const std::vector<std::string>& patterns, const std::string& name,
                  const std::optional<std::string>& version, bool for_some = false) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    const std::size_t at = pattern.find('@', 1);
    return fnmatch(pattern.substr(0, at).c_str(), name.c_str(), 0) == 0 &&
           (at == std::string::npos ||
            (version ? fnmatch(&pattern[at + 1], version->c_str(), 0) == 0 : for_some));
  });
}

}  // namespace

PackageJudge::PackageJudge(Ecosystem ecosystem, const EcosystemSettings& settings,
                           std::shared_ptr<const Advisories> advisories, std::string distribution)
    : ecosystem_(ecosystem),
      settings_(settings),
      advisories_(std::move(advisories)),
      distribution_(std::move(distribution)) {}

std::string PackageJudge::key(std::string_view name) const {
  return ("`packages." + std::string(name_of(ecosystem_)) + ".").append(name).append("`");
}

std::optional<PackageObjection> PackageJudge::object_to_name(const std::string& name) const {
  if (is_listed_in(settings_.deny, name, std::nullopt)) {
    return {{"packages.deny", name + " is listed in " + key("deny")}};
  }
  if (!settings_.allow.empty() && !is_listed_in(settings_.allow, name, std::nullopt, true)) {
    return {{"packages.allow", name + " is not listed in " + key("allow")}};
  }
  if (settings_.only_pinned && !settings_.pins.contains(name)) {
    return {{"packages.pin", name + " is not listed in " + key("pins")}};
  }
  return is_listed_in(settings_.admit, name, std::nullopt, true) ? std::nullopt
                                                                 : object_to_look(name);
}

std::optional<PackageObjection> PackageJudge::object_to_look(const std::string& name) const {
  const bool is_named = settings_.pins.contains(name) ||
                        std::ranges::any_of(settings_.allow, [&](const std::string& pattern) {
                          return pattern == name || pattern.starts_with(name + "@");
                        });
  const std::optional<std::string> model =
      settings_.refuses_look_alikes && !is_named
          ? find_look_alike(ecosystem_, name, settings_.popular)
          : std::nullopt;
  if (!model) {
    return std::nullopt;
  }
  return {{"packages.look-alike", name + " looks like the popular package " + *model +
                                      "; if it is meant, the operator can list it in " +
                                      key("admit")}};
}

std::optional<PackageObjection> PackageJudge::object_to(const PackageFile& file) const {
  if (is_listed_in(settings_.deny, file.name, file.version)) {
    return {{"packages.deny", file.title() + " is listed in " + key("deny")}};
  }
  if (!settings_.allow.empty() && !is_listed_in(settings_.allow, file.name, file.version)) {
    return {{"packages.allow", file.title() + " is not listed in " + key("allow")}};
  }
  const auto pinned = settings_.pins.find(file.name);
  if (pinned == settings_.pins.end() ? settings_.only_pinned
                                     : !pinned->second.contains(file.version)) {
    return {{"packages.pin", file.title() + " is not a version that " + key("pins") + " has"}};
  }
  if (file.has_scripts.value_or(false) && forbids_scripts_of(file)) {
    return {{"packages.install-script", file.title() +
                                            " runs code as it is installed, and is not listed in " +
                                            key("install_scripts")}};
  }
  return is_listed_in(settings_.admit, file.name, file.version) ? std::nullopt
                                                                : object_unless_admitted(file);
}

std::optional<PackageObjection> PackageJudge::object_unless_admitted(
    const PackageFile& file) const {
  const std::string remedy =
      "; take another version, or the operator can list it in " + key("admit");
  if (settings_.min_age && file.published_at && *file.published_at + *settings_.min_age > now()) {
    return {{"packages.min-age",
             file.title() + " is from " + format_time(*file.published_at).substr(0, 10) +
                 ", and must be " + format_duration(*settings_.min_age) + " old" + remedy}};
  }
  for (const Advisory& advisory : advisories_of(file)) {
    const bool is_ignored = std::ranges::any_of(settings_.ignored_advisories, [&](const auto& id) {
      return id == advisory.id || std::ranges::count(advisory.aliases, id) > 0;
    });
    if (!is_ignored &&
        advisory.severity.value_or(Severity::critical) >= settings_.refused_severity) {
      return {{"packages.vulnerability",
               file.title() + " has the vulnerability " + advisory.id + remedy}};
    }
  }
  return object_to_look(file.name);
}

std::optional<PackageObjection> PackageJudge::object_to_bytes(const PackageFile& file) const {
  if (!matches_pin(file).value_or(true)) {
    return {{"packages.pin", file.title() + " has the hash sha256:" + file.digests.at("sha256") +
                                 ", which is not one that " + key("pins") + " has"}};
  }
  if (settings_.min_age && !file.published_at &&
      !is_listed_in(settings_.admit, file.name, file.version)) {
    return {{"packages.min-age", "the registry does not say how old " + file.title() + " is, and " +
                                     key("min_age") + " is set"}};
  }
  return object_to(file);
}

bool PackageJudge::forbids_scripts_of(const PackageFile& file) const {
  return settings_.scripts_of && !is_listed_in(*settings_.scripts_of, file.name, file.version);
}

std::optional<bool> PackageJudge::matches_pin(const PackageFile& file) const {
  const auto pinned = settings_.pins.find(file.name);
  if (pinned == settings_.pins.end() || !pinned->second.contains(file.version) ||
      pinned->second.at(file.version).empty()) {
    return std::nullopt;
  }
  return std::ranges::any_of(pinned->second.at(file.version), [&](const auto& digest) {
    return std::ranges::count(file.digests, digest) > 0;
  });
}

std::vector<Advisory> PackageJudge::advisories_of(const PackageFile& file) const {
  return advisories_
             ? advisories_->of({ecosystem_, file.source_name.empty() ? file.name : file.source_name,
                                file.version, distribution_})
             : std::vector<Advisory>();
}

std::optional<std::vector<std::string>> PackageJudge::vulnerabilities_of(
    const PackageFile& file) const {
  std::vector<std::string> ids;
  for (Advisory& advisory : advisories_of(file)) {
    ids.push_back(std::move(advisory.id));
  }
  return advisories_ ? std::optional(std::move(ids)) : std::nullopt;
}

}  // namespace provost
