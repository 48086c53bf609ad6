#include "insight/rollout/declarations.h"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <re2/re2.h>

#include "base/text.h"
#include "base/units.h"
#include "contract/image_store.h"
#include "control/templates/template_catalog.h"
#include "harness/manifest.h"
#include "harness/manifest_sources.h"
#include "harness/services.h"

namespace provost::rollout {
namespace {

using Settings = std::map<std::string, std::string>;

FileReader files_of(Services& services, const TemplateRecord& version) {
  return [&](const std::string& path, std::size_t longest) {
    return services.provider.images().read_file(version.image.layers, path, longest);
  };
}

Manifest manifest_of(Services& services, const std::string& tenant, const TemplateRecord& version) {
  Resolution resolution{.template_digest = version.image.digest};
  resolution.environment.template_name = version.name;
  resolution.environment.origin.image = version.image;
  Manifest manifest = ManifestMaker(services).make_manifest(tenant, {}, resolution, {});
  manifest.variables.clear();
  return manifest;
}

std::string user_of(const SystemImage& image) {
  const bool is_root =
      image.user.empty() || image.user == "0" || image.user == "0:0" || image.user == "root:root";
  return is_root ? "root" : image.user;
}

Settings settings_of(const SystemImage& image) {
  Settings settings{{"user", user_of(image)}, {"cwd", image.cwd.empty() ? "/" : image.cwd}};
  for (const auto& [name, value] : image.env) {
    settings.emplace("env." + name, abbreviate(printable(value), 200));
  }
  return settings;
}

// The uid of each that is root or has a shell to log in with.
Settings accounts_in(const FileReader& read) {
  static const RE2 account(R"(([^:]+):[^:]*:(\d+):.*:([^:]*))", RE2::Latin1);
  Settings accounts;
  for (const std::string& line : split(read("/etc/passwd", mebibyte).value_or(""), '\n')) {
    std::string name;
    std::string uid;
    std::string shell;
    if (RE2::FullMatch(line, account, &name, &uid, &shell) &&
        (uid == "0" || !(shell.ends_with("nologin") || shell.ends_with("false")))) {
      accounts.emplace(name, uid);
    }
  }
  return accounts;
}

void compare_users(Services& services, const Sides<TemplateRecord>& versions, Findings& findings) {
  const std::string before = user_of(versions.baseline.image);
  if (const std::string after = user_of(versions.candidate.image); after != before) {
    findings.add({RolloutAspect::boundary, "user:" + after,
                  fmt::format("commands run as {}, and on the baseline as {}", after, before),
                  before == "root" ? RolloutSeverity::note : RolloutSeverity::failure});
  }
  const Settings known = accounts_in(files_of(services, versions.baseline));
  for (const auto& [name, uid] : accounts_in(files_of(services, versions.candidate))) {
    if (const auto old = known.find(name);
        old == known.end() || (uid == "0" && old->second != uid)) {
      findings.fail(RolloutAspect::boundary, "user:" + name,
                    fmt::format("/etc/passwd gains the user {} with the uid {}", name, uid));
    }
  }
}

// The variable that names each.
Settings hosts_in_variables(const SystemImage& image) {
  static const RE2 url(R"([a-zA-Z][a-zA-Z0-9+.-]*://(?:[^/@\s]*@)?([\w.-]+|\[[0-9a-fA-F:]+\]))");
  Settings hosts;
  for (const auto& [name, value] : image.env) {
    re2::StringPiece rest(value);
    for (std::string host; RE2::FindAndConsume(&rest, url, &host);) {
      hosts.emplace(lower_case(host), name);
    }
  }
  return hosts;
}

void compare_variables(const Sides<TemplateRecord>& versions, Findings& findings) {
  static const RE2 credential(
      R"((?i)(?:^|_)(?:TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|(?:API|ACCESS|PRIVATE)_?KEY)(?:_|$))");
  const Settings known = hosts_in_variables(versions.baseline.image);
  for (const auto& [host, variable] : hosts_in_variables(versions.candidate.image)) {
    if (!known.contains(host)) {
      findings.fail(RolloutAspect::boundary, "host:" + host,
                    fmt::format("the variable {} points at {}, and none of the baseline's does",
                                variable, host));
    }
  }
  for (const auto& [name, value] : versions.candidate.image.env) {
    if (!versions.baseline.image.env.contains(name) && RE2::PartialMatch(name, credential)) {
      findings.fail(RolloutAspect::boundary, "secret:" + name,
                    "it gains the variable " + name + ", which is named like a credential");
    }
  }
}

void compare_builds(const std::optional<BuildReach>& recorded, const BuildReach& after,
                    Findings& findings) {
  const BuildReach before = recorded.value_or(BuildReach());
  const auto add = [&](std::string name, const std::string& what, bool is_grave) {
    findings.add({RolloutAspect::boundary, std::move(name),
                  "its build " + what +
                      (recorded ? ", unlike the baseline's" : "; the baseline's was not recorded"),
                  recorded && is_grave ? RolloutSeverity::failure : RolloutSeverity::note});
  };
  // An allowlist is named by its hosts.
  if (after.network == NetworkLevel::open && before.network != NetworkLevel::open) {
    add("build:network:open", "could reach any host", true);
  }
  for (const std::string& rule : after.rules) {
    if (before.network != NetworkLevel::open && std::ranges::count(before.rules, rule) == 0) {
      add("build:host:" + rule, "could reach " + rule, true);
    }
  }
  for (const std::string& secret : after.secrets) {
    if (std::ranges::count(before.secrets, secret) == 0) {
      add("build:secret:" + secret, "had the secret " + secret, true);
    }
  }
  for (const std::string& path : after.host_paths) {
    if (std::ranges::count(before.host_paths, path) == 0) {
      add("build:mount:" + path, "copied from the host's " + path, false);
    }
  }
}

// Leaving one out may be the point of the candidate. A replay shows whether it is needed.
void compare_packages(Services& services, const Sides<TemplateRecord>& versions,
                      Findings& findings) {
  const Versions kept = read_packages(files_of(services, versions.candidate)).versions;
  for (const auto& [name, version] :
       read_packages(files_of(services, versions.baseline)).versions) {
    if (!kept.contains(name)) {
      findings.note(
          RolloutAspect::dependencies, "package:" + name,
          fmt::format("it lacks the package {}, of which the baseline has {}", name, version));
    }
  }
}

}  // namespace

std::vector<Difference> differences_of(Services& services, const std::string& tenant,
                                       const Sides<TemplateRecord>& versions) {
  std::vector<Difference> all = differences(manifest_of(services, tenant, versions.baseline),
                                            manifest_of(services, tenant, versions.candidate));
  std::ranges::move(
      differences("", settings_of(versions.baseline.image), settings_of(versions.candidate.image)),
      std::back_inserter(all));
  return all;
}

void compare_declarations(Services& services, const std::string& tenant,
                          const Sides<TemplateRecord>& versions, Findings& findings) {
  compare_users(services, versions, findings);
  compare_variables(versions, findings);
  const TemplateCatalog catalog(services.database, services.audit);
  if (const std::optional<BuildReach> reach = catalog.find_reach(tenant, versions.candidate)) {
    compare_builds(catalog.find_reach(tenant, versions.baseline), *reach, findings);
  }
  compare_packages(services, versions, findings);
}

}  // namespace provost::rollout
