// Cargo's sparse registries.

#include <algorithm>

#include <re2/re2.h>

#include "base/text.h"
#include "control/packages/loose_json.h"
#include "execution/gateway/packages/dialect.h"

namespace provost {
namespace {

std::string crate_prefix(const std::string& name) {
  if (name.size() < 4) {
    return std::to_string(name.size()) + (name.size() == 3 ? "/" + name.substr(0, 1) : "");
  }
  return name.substr(0, 2) + "/" + name.substr(2, 2);
}

std::string crate_url(std::string pattern, const json::value& entry) {
  if (pattern.find('{') == std::string::npos) {
    pattern += "/{crate}/{version}/download";
  }
  const std::string name = loose::text(entry, "name");
  for (const auto& [marker, value] : {std::pair<std::string_view, std::string>{"{crate}", name},
                                      {"{version}", loose::text(entry, "vers")},
                                      {"{prefix}", crate_prefix(name)},
                                      {"{lowerprefix}", lower_case(crate_prefix(name))},
                                      {"{sha256-checksum}", loose::text(entry, "cksum")}}) {
    for (std::size_t at = pattern.find(marker); at != std::string::npos;
         at = pattern.find(marker, at + value.size())) {
      pattern.replace(at, marker.size(), value);
    }
  }
  return pattern;
}

class CargoDialect final : public Dialect {
 public:
  std::optional<PackageAsk> read_path(const std::string& path) const override {
    static const RE2 crate_name(R"([\w-]+)");
    const std::string name = path.substr(path.rfind('/') + 1);
    if (RE2::FullMatch(name, crate_name) && path == index_path(name)) {
      return PackageAsk{PackageAsk::Kind::index, {name}};
    }
    return path == cargo_config_path ? std::optional(PackageAsk()) : std::nullopt;
  }

  std::optional<PackageFile> guess_file(const std::string& path) const override {
    static const RE2 download(R"((?:^|/)([\w-]+?)[/-](\d+\.\d+\.\d+[^/]*?)(?:/download|\.crate)$)");
    PackageFile file;
    return RE2::PartialMatch(path, download, &file.name, &file.version) ? std::optional(file)
                                                                        : std::nullopt;
  }

  std::string index_path(const std::string& name) const override {
    return lower_case(crate_prefix(name) + "/" + name);
  }

  void read_index(PackageIndex& index, const PackageJudge& judge) const override {
    std::vector<std::pair<json::value, bool>> entries;
    for (const std::string& line : split(trim(index.body), '\n')) {
      json::value entry = loose::parse(line, "the index of " + index.name);
      PackageFile file{.name = normal_name(Ecosystem::cargo, index.name),
                       .version = loose::text(entry, "vers"),
                       .url = resolve_web_link(index.url, crate_url(index.download_pattern, entry)),
                       .published_at = parse_time(loose::text(entry, "pubtime"))};
      const auto digest = parse_package_digest("sha256:" + loose::text(entry, "cksum"));
      if (digest && !file.url.empty()) {
        file.digests.insert(*digest);
        entries.emplace_back(std::move(entry), judge.object_to(file).has_value());
        index.files.push_back(std::move(file));
      }
    }
    // With all of them yanked, cargo would ask for none, and so not be told why.
    const bool has_choice =
        std::ranges::any_of(entries, [](const auto& one) { return !one.second; });
    index.body.clear();
    for (auto& [entry, is_refused] : entries) {
      if (is_refused && has_choice) {
        entry.get_object()["yanked"] = true;
      }
      index.body += json::serialize(entry) + "\n";
    }
  }

  std::vector<std::string> script_members() const override {
    return {R"([^/]+/(build\.rs|Cargo\.toml))"};
  }

  bool has_scripts(const ScanReport& report) const override {
    static const RE2 runs_at_build(
        R"((?m)\bbuild["']?\s*=\s*(["'\[]|true)|proc[-_]macro["']?\s*=\s*true|"proc-macro")",
        RE2::Latin1);
    return std::ranges::any_of(report.members, [](const auto& member) {
      return member.first.ends_with(".rs") || RE2::PartialMatch(member.second, runs_at_build);
    });
  }
};

}  // namespace

const Dialect& cargo_dialect() {
  static const CargoDialect dialect;
  return dialect;
}

}  // namespace provost
