#include "base/home.h"

#include <fcntl.h>

#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/files.h"

namespace provost {
namespace {

std::string absolute(const std::string& path) {
  std::string normal = std::filesystem::absolute(path).lexically_normal();
  if (normal.size() > 1 && normal.ends_with('/')) {
    normal.pop_back();
  }
  return normal;
}

std::string xdg_folder(const char* variable, const std::string& below_home) {
  const std::optional<std::string> folder = environment_variable(variable);
  if (folder && folder->starts_with('/')) {
    return absolute(*folder + "/provost");
  }
  const std::optional<std::string> home = environment_variable("HOME");
  if (!home) {
    throw Error(ErrorKind::invalid, "cannot tell where to keep state: set HOME or PROVOST_HOME");
  }
  return absolute(*home + "/" + below_home + "/provost");
}

}  // namespace

Home Home::locate() {
  if (const std::optional<std::string> home = environment_variable("PROVOST_HOME")) {
    return {absolute(*home), absolute(*home) + "/config.yaml"};
  }
  return {xdg_folder("XDG_STATE_HOME", ".local/state"),
          xdg_folder("XDG_CONFIG_HOME", ".config") + "/config.yaml"};
}

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') {
    return std::nullopt;
  }
  return value;
}

std::string sibling_program(const std::string& name) {
  return parent_of(read_link(AT_FDCWD, "/proc/self/exe")) + "/" + name;
}

}  // namespace provost
