#include "control/packages/advisories.h"

#include <algorithm>
#include <cmath>

#include <re2/re2.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "control/packages/loose_json.h"
#include "control/packages/version_order.h"

namespace provost {
namespace {

constexpr std::size_t largest_advisory_file = gibibyte;

std::optional<Ecosystem> ecosystem_in_osv(const std::string& name) {
  static const std::map<std::string, Ecosystem> known{
      {"npm", Ecosystem::npm},    {"PyPI", Ecosystem::pip},        {"Debian", Ecosystem::apt},
      {"Ubuntu", Ecosystem::apt}, {"crates.io", Ecosystem::cargo}, {"Go", Ecosystem::go},
      {"Maven", Ecosystem::maven}};
  const auto found = known.find(name.substr(0, name.find(':')));
  return found == known.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Severity> severity_of(const json::value& entry) {
  std::vector<std::string> ratings{
      loose::text(loose::member(entry, "database_specific"), "severity")};
  for (const json::value& rating : loose::items(entry, "severity")) {
    ratings.push_back(loose::text(rating, "score"));
  }
  static const std::map<std::string, Severity> words{
      {"negligible", Severity::low},  {"low", Severity::low},   {"moderate", Severity::moderate},
      {"medium", Severity::moderate}, {"high", Severity::high}, {"critical", Severity::critical}};
  for (const std::string& rating : ratings) {
    if (const auto word = words.find(lower_case(rating)); word != words.end()) {
      return word->second;
    }
    if (const std::optional<double> score = cvss_score(rating)) {
      return static_cast<Severity>(std::ranges::count_if(
          std::array{4.0, 7.0, 9.0}, [&](double least) { return *score >= least; }));
    }
  }
  // Such as RustSec's notes that a crate has no maintainer.
  const bool is_note =
      std::ranges::any_of(loose::items(entry, "affected"), [](const json::value& item) {
        return !loose::text(loose::member(item, "database_specific"), "informational").empty();
      });
  return is_note ? std::optional(Severity::low) : std::nullopt;
}

std::vector<std::pair<std::string, std::string>> events_of_range(Ecosystem ecosystem,
                                                                 const json::value& range) {
  std::vector<std::pair<std::string, std::string>> events;
  for (const json::value& event : loose::items(range, "events")) {
    for (const char* kind : {"introduced", "fixed", "last_affected"}) {
      if (std::string version = loose::text(event, kind); !version.empty()) {
        events.emplace_back(std::move(version), kind);
      }
    }
  }
  std::ranges::stable_sort(events, [&](const auto& left, const auto& right) {
    return right.first != "0" &&
           (left.first == "0" || std::is_lt(compare_versions(ecosystem, left.first, right.first)));
  });
  return events;
}

}  // namespace

std::string distribution_in(std::string_view os_release) {
  static const RE2 id(R"((?m)^ID="?(debian|ubuntu))");
  static const RE2 release(R"((?m)^VERSION_ID="?([\d.]+))");
  std::string name;
  std::string version;
  RE2::PartialMatch(os_release, id, &name);
  RE2::PartialMatch(os_release, release, &version);
  if (name.empty() || version.empty()) {
    return {};
  }
  return (name == "ubuntu" ? "Ubuntu:" : "Debian:") + version;
}

// The weights and the formula are those of the CVSS 3.1 specification, sections 7.1 and 7.4.
std::optional<double> cvss_score(std::string_view vector) {
  const bool changes_scope = vector.find("/S:C") != std::string_view::npos;
  const auto weight = [&](const std::string& metric, std::string_view values,
                          const std::vector<double>& weights) {
    const std::size_t at = vector.find("/" + metric + ":");
    const std::size_t place = at == std::string_view::npos
                                  ? at
                                  : values.find_first_of(vector.substr(at + metric.size() + 2, 1));
    return place == std::string_view::npos ? std::nan("") : weights.at(place);
  };
  const auto spared = [&](const char* metric) {
    return 1 - weight(metric, "HLN", {0.56, 0.22, 0});
  };
  const double harm = 1 - (spared("C") * spared("I") * spared("A"));
  const double ease =
      8.22 * weight("AV", "NALP", {0.85, 0.62, 0.55, 0.2}) * weight("AC", "LH", {0.77, 0.44}) *
      weight("PR", "NLH", {0.85, changes_scope ? 0.68 : 0.62, changes_scope ? 0.5 : 0.27}) *
      weight("UI", "NR", {0.85, 0.62});
  if (!vector.starts_with("CVSS:3.") || std::isnan(harm + ease)) {
    return std::nullopt;
  }
  const double impact =
      changes_scope ? (7.52 * (harm - 0.029)) - (3.25 * std::pow(harm - 0.02, 15)) : 6.42 * harm;
  const double score = std::min((impact + ease) * (changes_scope ? 1.08 : 1), 10.0);
  return impact <= 0 ? 0 : std::ceil((score * 10) - 1e-4) / 10;
}

Advisories::Advisories(const std::string& path) {
  const std::optional<struct stat> status = status_of(real_path(path).value_or(path));
  if (!status || !S_ISDIR(status->st_mode)) {
    read(path);
    return;
  }
  for (const FolderEntry& entry : list_folder(open_folder(path).get())) {
    if (entry.name.ends_with(".json")) {
      read(path_below(path, entry.name));
    }
  }
}

void Advisories::read(const std::string& file) {
  const std::string whole = read_file(file, largest_advisory_file);
  const std::string_view text = trim(without_bom(whole));
  const bool has_lines =
      text.starts_with('{') && trim(text.substr(0, text.find('\n'))).ends_with('}');
  for (const std::string& part : has_lines ? split(text, '\n') : std::vector{std::string(text)}) {
    if (has_lines && trim(part).empty()) {
      continue;
    }
    const json::value value = loose::parse(part, printable(file));
    const json::array* list =
        value.is_array() ? &value.get_array() : loose::member(value, "vulns").if_array();
    for (const json::value& entry :
         list == nullptr ? std::span(&value, 1) : std::span(list->data(), list->size())) {
      add(entry, file);
    }
  }
}

void Advisories::add(const json::value& entry, const std::string& file) {
  Advisory advisory{loose::text(entry, "id"), {}, severity_of(entry)};
  if (advisory.id.empty()) {
    throw Error(ErrorKind::invalid,
                printable(file) + " has an entry without an `id`, so it is not OSV");
  }
  for (const json::value& alias : loose::items(entry, "aliases")) {
    advisory.aliases.push_back(loose::text(alias));
  }
  for (const json::value& item : loose::items(entry, "affected")) {
    const json::value& package = loose::member(item, "package");
    Affected affected{advisory, loose::text(package, "ecosystem")};
    const std::optional<Ecosystem> ecosystem = ecosystem_in_osv(affected.distribution);
    if (!ecosystem || !loose::text(entry, "withdrawn").empty()) {
      continue;
    }
    for (const json::value& version : loose::items(item, "versions")) {
      affected.versions.push_back(loose::text(version));
    }
    for (const json::value& range : loose::items(item, "ranges")) {
      if (loose::text(range, "type") != "GIT") {
        affected.ranges.push_back(events_of_range(*ecosystem, range));
      }
    }
    affected_.emplace(std::pair(*ecosystem, normal_name(*ecosystem, loose::text(package, "name"))),
                      std::move(affected));
  }
}

bool Advisories::Affected::covers(const AdvisorySubject& subject) const {
  // "Ubuntu:24.04:LTS" is for "Ubuntu:24.04", and "Debian" for each of its releases.
  if (subject.ecosystem == Ecosystem::apt &&
      !(distribution + ":").starts_with(subject.distribution + ":") &&
      !subject.distribution.starts_with(distribution + ":")) {
    return false;
  }
  const auto is_within = [&](const auto& events) {
    bool is_affected = false;
    for (const auto& [version, kind] : events) {
      const auto order = version == "0"
                             ? std::weak_ordering::greater
                             : compare_versions(subject.ecosystem, subject.version, version);
      if (kind == "last_affected" ? std::is_gt(order) : std::is_gteq(order)) {
        is_affected = kind == "introduced";
      }
    }
    return is_affected;
  };
  return std::ranges::count(versions, subject.version) > 0 ||
         std::ranges::any_of(ranges, is_within);
}

std::vector<Advisory> Advisories::of(const AdvisorySubject& subject) const {
  std::vector<Advisory> found;
  const auto [first, last] =
      affected_.equal_range({subject.ecosystem, normal_name(subject.ecosystem, subject.name)});
  for (const auto& [key, affected] : std::ranges::subrange(first, last)) {
    if (std::ranges::count(found, affected.advisory.id, &Advisory::id) == 0 &&
        affected.covers(subject)) {
      found.push_back(affected.advisory);
    }
  }
  for (Advisory& advisory : found) {
    for (const Advisory& other : advisory.severity ? std::vector<Advisory>() : found) {
      if (std::ranges::count(other.aliases, advisory.id) +
              std::ranges::count(advisory.aliases, other.id) >
          0) {
        advisory.severity = std::max(advisory.severity, other.severity);
      }
    }
  }
  std::ranges::sort(found, {}, &Advisory::id);
  return found;
}

}  // namespace provost
