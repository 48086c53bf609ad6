#include "execution/providers/local/toolchains.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/files.h"
#include "base/text.h"

namespace provost {
namespace {

// A manager whose shims need its whole folder.
struct Manager {
  std::string_view folder;
  std::string_view variable;
};
constexpr std::array<Manager, 5> managers{{{".pyenv", "PYENV_ROOT"},
                                           {".rbenv", "RBENV_ROOT"},
                                           {".nodenv", "NODENV_ROOT"},
                                           {".goenv", "GOENV_ROOT"},
                                           {".volta", "VOLTA_HOME"}}};

// Below one of these, the parent of a `bin` is one installed version.
constexpr std::string_view version_stores =
    ".nvm nvm fnm mise .asdf .sdkman .rustup .conda conda miniconda3 anaconda3 miniforge3 "
    "mambaforge micromamba";

// These hold programs in `bin`, and settings or tokens beside it.
constexpr std::string_view homes_with_bin = ".cargo .bun .deno go";

constexpr std::array credential_files{".npmrc",   "etc/npmrc", ".condarc", "condarc",
                                      "pip.conf", ".pypirc",   ".netrc"};

std::string name_of_last(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

bool is_among(const std::string& name, std::string_view list) {
  return std::ranges::count(split(list, ' '), name) > 0;
}

bool has(const std::string& folder, std::string_view name) {
  return status_of(folder + "/" + std::string(name)).has_value();
}

bool is_installation(const std::string& prefix) {
  const auto is_store = [](const std::string& name) { return is_among(name, version_stores); };
  if (name_of_last(prefix) == ".local" || has(prefix, ".git")) {
    return false;
  }
  return std::ranges::any_of(split(prefix, '/'), is_store) || has(prefix, "conda-meta") ||
         has(prefix, "pyvenv.cfg") || has(prefix, "pkg/tool") ||
         (has(prefix, "lib") && (has(prefix, "include") || has(prefix, "release")));
}

class Search {
 public:
  Search(const PathTest& is_shown, const PathTest& is_private)
      : is_shown_(is_shown), is_private_(is_private) {}

  void add_entry(const std::string& entry) {
    const std::optional<std::string> real = real_path(entry);
    if (!real || real->find(':') != std::string::npos) {
      return;
    }
    if (!is_shown_(*real)) {
      add_installation_of(*real);
    }
    // A virtual environment's interpreter is a link to another installation.
    if (has(parent_of(*real), "pyvenv.cfg")) {
      const std::optional<std::string> python = real_path(*real + "/python");
      if (python && !is_shown_(*python)) {
        add_installation_of(parent_of(*python));
      }
    }
    if ((is_shown_(*real) || holds(*real)) && std::ranges::count(found_.search_path, *real) == 0) {
      found_.search_path.push_back(*real);
    }
  }

  Toolchains take() { return std::move(found_); }

 private:
  void add_installation_of(const std::string& programs) {
    for (const Manager& manager : managers) {
      const std::size_t at = programs.find("/" + std::string(manager.folder) + "/");
      if (at != std::string::npos) {
        show(programs.substr(0, at + 1 + manager.folder.size()), manager.variable);
        return;
      }
    }
    const std::string prefix = parent_of(programs);
    if (name_of_last(programs) != "bin" && name_of_last(programs) != "condabin") {
      return;
    }
    if (is_installation(prefix)) {
      show(prefix);
    } else if (is_among(name_of_last(prefix), homes_with_bin)) {
      show(programs);
    }
    if (name_of_last(prefix) == ".cargo") {
      if (const auto rustup = real_path(parent_of(prefix) + "/.rustup")) {
        show(*rustup, "RUSTUP_HOME");
      }
    }
  }

  bool holds(const std::string& path) const {
    return std::ranges::any_of(found_.folders,
                               [&](const std::string& folder) { return is_within(path, folder); });
  }

  void show(const std::string& folder, std::string_view variable = {}) {
    if (holds(folder) || is_private_(folder)) {
      return;
    }
    std::erase_if(found_.folders,
                  [&](const std::string& inner) { return is_within(inner, folder); });
    found_.folders.push_back(folder);
    if (!variable.empty()) {
      found_.variables.push_back(std::string(variable) + "=" + folder);
    }
    for (const char* name : credential_files) {
      const std::string path = folder + "/" + name;
      if (const auto status = status_of(path); status && S_ISREG(status->st_mode)) {
        found_.covered_files.push_back(path);
      }
    }
  }

  const PathTest& is_shown_;
  const PathTest& is_private_;
  Toolchains found_;
};

}  // namespace

Toolchains find_toolchains(const std::vector<std::string>& tool_path, const PathTest& is_shown,
                           const PathTest& is_private) {
  Search search(is_shown, is_private);
  for (const std::string& entry : tool_path) {
    search.add_entry(entry);
  }
  return search.take();
}

}  // namespace provost
