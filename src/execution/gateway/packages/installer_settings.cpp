#include "execution/gateway/packages/installer_settings.h"

#include "base/text.h"
#include "execution/gateway/packages/package_url.h"

namespace provost {
namespace {

// No byte of a file comes until the gateway has all of it.
constexpr const char* installer_patience_seconds = "600";

std::string url_inside(const PackageSource& source) {
  return with_origin_inside(source.url, PackageUrl(source.url));
}

std::string in_gateway_folder(std::string_view name) {
  return std::string(gateway_folder).append("/").append(name);
}

InstallerSettings npm_settings(const std::vector<PackageSource>& sources) {
  const std::string url = url_inside(sources.front());
  // The gateway reads a scope from its own registry. An audit would be a write.
  return {{{"npm_config_registry", url},
           {"npm_config_audit", "false"},
           {"npm_config_update_notifier", "false"},
           {"YARN_REGISTRY", url},
           {"YARN_NPM_REGISTRY_SERVER", url},
           {"COREPACK_NPM_REGISTRY", url.substr(0, url.size() - 1)}}};
}

InstallerSettings pip_settings(const std::vector<PackageSource>& sources) {
  std::vector<std::string> urls;
  std::vector<std::string> plain_hosts;
  for (const PackageSource& source : sources) {
    urls.push_back(url_inside(source));
    if (const PackageUrl url(urls.back()); !url.is_https) {
      plain_hosts.push_back(url.authority());
    }
  }
  InstallerSettings settings{{{"PIP_INDEX_URL", urls.front()},
                              {"PIP_EXTRA_INDEX_URL", join(std::span(urls).subspan(1), " ")},
                              {"PIP_TRUSTED_HOST", join(plain_hosts, " ")},
                              {"PIP_DEFAULT_TIMEOUT", installer_patience_seconds},
                              {"PIP_DISABLE_PIP_VERSION_CHECK", "1"},
                              {"UV_INDEX_URL", urls.front()},
                              {"UV_EXTRA_INDEX_URL", join(std::span(urls).subspan(1), " ")},
                              {"UV_HTTP_TIMEOUT", installer_patience_seconds}}};
  std::erase_if(settings.variables, [](const auto& variable) { return variable.second.empty(); });
  return settings;
}

InstallerSettings apt_settings(const std::vector<PackageSource>& sources,
                               const std::vector<std::string>& lines) {
  std::string config =
      "Acquire::http::Timeout \"" + std::string(installer_patience_seconds) + "\";\n";
  std::string list = join(lines, "\n") + "\n";
  for (const PackageSource& source : sources) {
    list = with_origin_inside(std::move(list), PackageUrl(source.url));
  }
  if (!lines.empty()) {
    config += "Dir::Etc::SourceList \"" + in_gateway_folder("apt.list") +
              "\";\nDir::Etc::SourceParts \"/dev/null\";\n";
  }
  return {{{"APT_CONFIG", in_gateway_folder("apt.conf")}},
          {{"apt.conf", config}, {"apt.list", list}}};
}

}  // namespace

InstallerSettings settings_for_installers(Ecosystem ecosystem,
                                          const std::vector<PackageSource>& sources,
                                          const std::vector<std::string>& apt_lines) {
  const std::string url = url_inside(sources.front());
  switch (ecosystem) {
    case Ecosystem::npm:
      return npm_settings(sources);
    case Ecosystem::pip:
      return pip_settings(sources);
    case Ecosystem::apt:
      return apt_settings(sources, apt_lines);
    case Ecosystem::cargo:
      return {
          {{"CARGO_HTTP_TIMEOUT", installer_patience_seconds},
           {"CARGO_HTTP_MULTIPLEXING", "false"}},
          {{"cargo.toml",
            "[source.crates-io]\nreplace-with = 'provost'\n[source.provost]\nregistry = 'sparse+" +
                url + "'\n"}}};
    case Ecosystem::go:
      return {{{"GOPROXY", url.substr(0, url.size() - 1)}}};
    case Ecosystem::maven:
      break;
  }
  return {{{"MAVEN_ARGS", "-gs " + in_gateway_folder("maven.xml")}},
          {{"maven.xml", "<settings><mirrors><mirror><id>provost</id><mirrorOf>*</mirrorOf><url>" +
                             url + "</url></mirror></mirrors></settings>\n"}}};
}

}  // namespace provost
