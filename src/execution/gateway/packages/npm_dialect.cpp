#include <algorithm>

#include <re2/re2.h>

#include "base/error.h"
#include "base/text.h"
#include "contract/path_pattern.h"
#include "control/packages/loose_json.h"
#include "execution/gateway/packages/dialect.h"

namespace provost {
namespace {

constexpr std::string_view npm_name_pattern = R"((?:@[\w.~-]+/)?[A-Za-z0-9][\w.~!*'()-]*)";

bool declares_install_script(const json::value& manifest) {
  const json::value& scripts = loose::member(manifest, "scripts");
  return loose::member(manifest, "hasInstallScript") == true ||
         std::ranges::any_of(
             names("preinstall", "install", "postinstall"),
             [&](std::string_view hook) { return !loose::member(scripts, hook).is_null(); });
}

PackageFile file_in_manifest(const PackageIndex& index, std::string_view version,
                             const json::value& manifest) {
  const json::value& dist = loose::member(manifest, "dist");
  PackageFile file{.name = index.name,
                   .version = std::string(version),
                   .url = resolve_web_link(index.url, loose::text(dist, "tarball"))};
  std::vector<std::string> hashes = split(loose::text(dist, "integrity"), ' ');
  if (hashes.empty()) {
    hashes.push_back("sha1:" + loose::text(dist, "shasum"));
  }
  for (const std::string& hash : hashes) {
    if (const auto digest = parse_package_digest(hash)) {
      file.digests.insert(*digest);
    }
  }
  // Its bytes may have a script that this does not tell of.
  if (declares_install_script(manifest)) {
    file.has_scripts = true;
  }
  return file;
}

class NpmDialect final : public Dialect {
 public:
  std::optional<PackageAsk> read_path(const std::string& path) const override {
    static const RE2 document("(" + std::string(npm_name_pattern) + R"()(/[\w.+-]+)?)");
    if (std::optional<PackageFile> file = guess_file(path)) {
      return PackageAsk{PackageAsk::Kind::file, std::move(*file)};
    }
    PackageAsk ask;
    std::string version;
    if (path != "-/ping" && !RE2::FullMatch(path, document, &ask.file.name, &version)) {
      return std::nullopt;
    }
    if (!ask.file.name.empty() && version.empty()) {
      ask.kind = PackageAsk::Kind::index;
    }
    return ask;
  }

  std::optional<PackageFile> guess_file(const std::string& path) const override {
    static const RE2 tarball("(?:^|/)(" + std::string(npm_name_pattern) +
                             R"()/-/(?:@[^/]+/)?([^/]+)\.tgz$)");
    static const RE2 by_hash(R"((?:^|/)download/(@[^/]+/[^/]+)/([^/]+)/[0-9a-f]+$)");
    PackageFile file;
    if (RE2::PartialMatch(path, by_hash, &file.name, &file.version)) {
      return file;
    }
    std::string stem;
    RE2::PartialMatch(path, tarball, &file.name, &stem);
    const std::string prefix = file.name.substr(file.name.find('/') + 1) + "-";
    if (file.name.empty() || !stem.starts_with(prefix)) {
      return std::nullopt;
    }
    file.version = stem.substr(prefix.size());
    return file;
  }

  std::string index_path(const std::string& name) const override {
    const std::size_t slash = name.find('/');
    return slash == std::string::npos ? name : std::string(name).replace(slash, 1, "%2f");
  }

  std::string index_types(const std::string& accepted, bool needs_times) const override {
    constexpr std::string_view brief = "application/vnd.npm.install-v1+json";
    return needs_times || (!accepted.empty() && accepted.find(brief) == std::string::npos)
               ? "application/json"
               : std::string(brief) + "; q=1.0, application/json; q=0.8, */*";
  }

  // npm passes over a deprecated version, even if it is `latest`, where another will do.
  void read_index(PackageIndex& index, const PackageJudge& judge) const override {
    json::value document = loose::parse(index.body, "the index of " + index.name);
    if (!loose::member(document, "versions").is_object()) {
      return;
    }
    bool is_marked = false;
    for (auto& [version, manifest] : document.get_object()["versions"].get_object()) {
      PackageFile file = file_in_manifest(index, version, manifest);
      file.published_at = parse_time(loose::text(loose::member(document, "time"), version));
      const std::optional<PackageFile> by_url = guess_file(percent_decoded(file.url));
      if (file.url.empty() || (by_url && by_url->name != file.name)) {
        continue;
      }
      if (const std::optional<PackageObjection> objection = judge.object_to(file)) {
        manifest.get_object()["deprecated"] = "Provost refuses it: " + objection->reason;
        is_marked = true;
      }
      if (index.is_unguarded(file.url)) {
        manifest.at("dist").at("tarball") = index.registry_url + file.name + "/-/" +
                                            file.name.substr(file.name.find('/') + 1) + "-" +
                                            file.version + ".tgz";
        is_marked = true;
      }
      index.files.push_back(std::move(file));
    }
    if (is_marked) {
      index.body = json::serialize(document);
    }
  }

  // npm also builds the packages that one has bundled.
  std::vector<std::string> script_members() const override {
    return {
        R"((?is)(\./)*[^/]*/+(\./+)*(.*node_modules/(@[^/]+/)?[^/]+/)?(package\.json|[^/]*\.gyp))"};
  }

  bool has_scripts(const ScanReport& report) const override {
    const auto has_one = [](const auto& member) {
      try {
        return lower_case(member.first).ends_with(".gyp") ||
               declares_install_script(loose::parse(member.second, member.first));
      } catch (const Error&) {
        return true;
      }
    };
    // With none, it cannot be told.
    return report.members.empty() || std::ranges::any_of(report.members, has_one);
  }
};

}  // namespace

const Dialect& npm_dialect() {
  static const NpmDialect dialect;
  return dialect;
}

}  // namespace provost
