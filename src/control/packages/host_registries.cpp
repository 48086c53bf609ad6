#include "control/packages/host_registries.h"

#include <unistd.h>

#include <algorithm>
#include <mutex>

#include <re2/re2.h>

#include "base/enum_names.h"
#include "base/error.h"
#include "base/files.h"
#include "base/home.h"
#include "base/program_output.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost {
namespace {

using HostSources = std::vector<PackageSource>;

std::string variable_or(const char* name, const std::string& otherwise = {}) {
  return environment_variable(name).value_or(otherwise);
}

// Those that can be read, one after the other. A leading `~` is the home.
std::string text_of_files(const std::vector<std::string>& paths) {
  std::string text;
  for (std::string path : paths) {
    if (path.starts_with('~')) {
      path.replace(0, 1, variable_or("HOME"));
    }
    if (access(path.c_str(), R_OK) == 0) {
      text.append(without_bom(read_file(path))).append("\n\n");
    }
  }
  std::erase(text, '\r');
  return text;
}

// What the pattern's one group captures, each time.
std::vector<std::string> captures_in(std::string_view text, const std::string& pattern) {
  const RE2 compiled(pattern);
  re2::StringPiece rest(text);
  std::vector<std::string> found;
  for (std::string capture; RE2::FindAndConsume(&rest, compiled, &capture);) {
    found.push_back(capture);
  }
  return found;
}

std::string first_capture_in(std::string_view text, const std::string& pattern) {
  const std::vector<std::string> found = captures_in(text, pattern);
  return found.empty() ? "" : found.front();
}

void add_urls_in(std::string_view text, HostSources& sources) {
  for (const std::string& url : captures_in(text, R"((https?://[^\s,|"'<]+))")) {
    PackageSource source = PackageSource::at(url);
    if (std::ranges::count(sources, source.url, &PackageSource::url) == 0) {
      sources.push_back(std::move(source));
    }
  }
}

// What the pattern captures of the command's output. The caller's PATH may lead into a workspace,
// so only the system's programs are run, and each until it has answered once.
std::string default_told_by(const std::string& command, const std::string& pattern) {
  static std::mutex mutex;
  static std::map<std::string, std::string> answers;
  const std::scoped_lock lock(mutex);
  std::string& answer = answers[command];
  if (answer.empty()) {
    // npm would make any other home, for its log.
    const std::string start =
        "/usr/bin/env -i -C / PATH=/usr/local/bin:/usr/bin:/bin COLUMNS=1000 HOME=/dev/null "
        "timeout 30 ";
    answer = first_capture_in(output_of(split(start + command, ' ')).text, pattern);
  }
  return answer;
}

std::string npm_setting(const std::string& text, const std::string& key) {
  std::string value = first_capture_in(
      text, R"((?m)^[ \t]*)" + RE2::QuoteMeta(key) + R"([ \t]*=[ \t]*["']?([^\s"']+))");
  for (const std::string& name : captures_in(value, R"(\$\{(\w+)\})")) {
    if (const std::size_t at = value.find("${" + name + "}"); at != std::string::npos) {
      value.replace(at, name.size() + 3, variable_or(name.c_str()));
    }
  }
  return value;
}

HostSources npm_host_sources() {
  // `npm run` exports the settings of its project, in lower case.
  const bool is_under_npm = environment_variable("npm_config_local_prefix").has_value();
  const std::string text =
      "registry=" +
      variable_or("NPM_CONFIG_REGISTRY", is_under_npm ? "" : variable_or("npm_config_registry")) +
      "\n" +
      text_of_files({variable_or("NPM_CONFIG_USERCONFIG", "~/.npmrc"), "/usr/local/etc/npmrc",
                     "/usr/etc/npmrc", "/etc/npmrc"});
  HostSources sources;
  add_urls_in(npm_setting(text, "registry"), sources);
  if (sources.empty()) {
    add_urls_in(default_told_by("npm config get registry", R"((?m)^(http\S+)$)"), sources);
  }
  for (const std::string& scope : captures_in(text, R"((?m)^[ \t]*(@[^\s:]+):registry[ \t]*=)")) {
    if (!sources.empty() && std::ranges::count(sources, scope, &PackageSource::scope) == 0) {
      sources.push_back(PackageSource::at(npm_setting(text, scope + ":registry"), scope));
    }
  }
  // A credential is for a URL without its scheme, and for all below that.
  for (PackageSource& source : sources) {
    for (std::string place = source.url.substr(source.url.find("//"));
         source.authorization.empty() && place.size() > 2; place.pop_back()) {
      for (const auto& [key, scheme] :
           {std::pair{":_auth", "Basic "}, {":_authToken", "Bearer "}}) {
        const std::string value = place.ends_with('/') ? npm_setting(text, place + key) : "";
        source.authorization = value.empty() ? source.authorization : scheme + value;
      }
    }
  }
  return sources;
}

HostSources pip_host_sources() {
  const std::string text =
      text_of_files({variable_or("PIP_CONFIG_FILE"),
                     variable_or("XDG_CONFIG_HOME", "~/.config") + "/pip/pip.conf",
                     "~/.pip/pip.conf", "/etc/pip.conf", "/etc/xdg/pip/pip.conf"});
  const auto setting = [&](const char* variable, const std::string& key) {
    return variable_or(variable,
                       first_capture_in(text, "(?m)^" + key + R"([ \t]*[=:](.*(?:\n[ \t]+.*)*))"));
  };
  HostSources sources;
  add_urls_in(setting("PIP_INDEX_URL", "index[-_]url"), sources);
  if (sources.empty()) {
    add_urls_in(default_told_by("python3 -I -m pip install --help",
                                R"(--index-url[^(]*\(default\s+([^\s)]+))"),
                sources);
  }
  add_urls_in(setting("PIP_EXTRA_INDEX_URL", "extra[-_]index[-_]url"), sources);
  return sources;
}

HostSources apt_host_sources() {
  const std::string folder = "/etc/apt/sources.list.d";
  std::vector<std::string> files{"/etc/apt/sources.list"};
  for (const FolderEntry& entry :
       status_of(folder) ? list_folder(open_folder(folder).get()) : std::vector<FolderEntry>()) {
    if (entry.name.ends_with(".list") || entry.name.ends_with(".sources")) {
      files.push_back(path_below(folder, entry.name));
    }
  }
  std::ranges::sort(files);
  HostSources sources;
  add_urls_in(join(captures_in(text_of_files(files), R"((?m)^(?:[ \t]*deb |URIs:)([^#\n]*))"), " "),
              sources);
  return sources;
}

HostSources go_host_sources() {
  const std::string text =
      text_of_files({variable_or("XDG_CONFIG_HOME", "~/.config") + "/go/env",
                     variable_or("GOROOT", "/usr/local/go") + "/go.env", "/usr/lib/go/go.env"});
  HostSources sources;
  add_urls_in(variable_or("GOPROXY", first_capture_in(text, "(?m)^GOPROXY=(.*)")), sources);
  sources.resize(std::min<std::size_t>(sources.size(), 1));
  // NAME[+KEY] [URL]
  const std::vector<std::string> words =
      split(variable_or("GOSUMDB", first_capture_in(text, "(?m)^GOSUMDB=(.*)")), ' ');
  if (!sources.empty() && !words.empty() && words.front() != "off") {
    const std::string url = words.size() > 1
                                ? words.back()
                                : "https://" + words.front().substr(0, words.front().find('+'));
    sources.push_back(PackageSource::at(url, std::string(checksums_scope)));
  }
  return sources;
}

// The mirror of cargo or of Maven.
std::string sole_host_source(Ecosystem ecosystem) {
  if (ecosystem == Ecosystem::cargo) {
    const std::string home = variable_or("CARGO_HOME", "~/.cargo");
    const std::string text = text_of_files({home + "/config.toml", home + "/config"});
    const std::string mirror = first_capture_in(text, R"((?m)^\s*replace-with\s*=\s*["']([^"']+))");
    return first_capture_in(text, R"(\[(?:source|registries)\."?)" + RE2::QuoteMeta(mirror) +
                                      R"("?\][^\[]*?["']sparse\+([^"']+))");
  }
  std::string text = text_of_files({"~/.m2/settings.xml"});
  RE2::GlobalReplace(&text, "(?s)<!--.*?-->", "");
  return first_capture_in(text, "(?s)<mirror>.*?<url>([^<]+)");
}

}  // namespace

std::vector<PackageSource> find_host_sources(Ecosystem ecosystem) {
  HostSources sources;
  const std::string name(name_of(ecosystem));
  const std::string remedy = "; set `packages: {" + name + ": {registry: URL}}` in config.yaml";
  try {
    if (ecosystem == Ecosystem::npm) {
      sources = npm_host_sources();
    } else if (ecosystem == Ecosystem::pip) {
      sources = pip_host_sources();
    } else if (ecosystem == Ecosystem::apt) {
      sources = apt_host_sources();
    } else if (ecosystem == Ecosystem::go) {
      sources = go_host_sources();
    } else {
      add_urls_in(sole_host_source(ecosystem), sources);
    }
  } catch (const Error& error) {
    refuse_input("cannot read this machine's settings of " + name + ": " + error.what() + remedy);
  }
  if (sources.empty()) {
    refuse_input("@" + name + " stands for no registry, since this machine's settings of " + name +
                 " name none" + remedy);
  }
  return sources;
}

}  // namespace provost
