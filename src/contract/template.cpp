#include "contract/template.h"

#include <algorithm>
#include <filesystem>

#include <climits>

#include "base/files.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr std::size_t most_steps = 200;

void validate_template_name(const std::string& name) {
  validate_name(name, "the template's name");
  if (name.find(':') != std::string::npos) {
    refuse_input("a template's name cannot hold `:`; its versions are numbered by themselves");
  }
  if (name == host_template_name || name == "sha256") {
    refuse_input("the name " + in_backticks(name) + " is reserved; choose another");
  }
}

void validate_filled(const std::string& text, std::size_t longest, const std::string& what) {
  if (trim(text).empty()) {
    refuse_input(what + " is empty");
  }
  validate_text(text, longest, what);
}

bool holds_image(const std::string& path) {
  const bool is_tar = path.ends_with(".tgz") || path.ends_with(".tar") ||
                      std::filesystem::path(path).stem().extension() == ".tar";
  return status_of(is_tar ? path : path + "/oci-layout").has_value();
}

}  // namespace

void TemplateImport::validate() const {
  validate_template_name(name);
  validate_filled(source, PATH_MAX - 1, "the image");
}

void CopyStep::validate() const {
  if (source.empty() != content.has_value()) {
    refuse_input("`copy` needs either `source` or `content`");
  }
  validate_text(source, PATH_MAX - 1, "the source");
  validate_filled(target, PATH_MAX - 1, "the target");
  if (content && target.ends_with('/')) {
    refuse_input("`content` needs a file as its target");
  }
}

void BuildStep::validate() const {
  const std::array parts{run.has_value(), copy.has_value(), !env.empty(), user.has_value(),
                         workdir.has_value()};
  if (std::ranges::count(parts, true) != 1) {
    refuse_input("a step has exactly one of `run`, `copy`, `env`, `user` and `workdir`");
  }
  if (network && !run) {
    refuse_input("only a `run` step has a `network`");
  }
  if (run) {
    validate_filled(*run, longest_command, "the command");
  }
  if (copy) {
    copy->validate();
  }
  if (user) {
    validate_filled(*user, 256, "the user");
  }
  if (workdir) {
    validate_filled(*workdir, PATH_MAX - 1, "the working folder");
  }
  validate_variables(env);
}

void TemplateBuild::require_whole() const {
  validate_template_name(name);
  if (from.empty()) {
    refuse_input("a build needs `from`: the template or the image that it starts from");
  }
  validate_text(from, PATH_MAX - 1, "`from`");
  if (from == host_template_name) {
    refuse_input("nothing can be built on `host`, which is this machine's own programs");
  }
  validate_count(steps.size(), most_steps, "steps");
  for (const BuildStep& step : steps) {
    step.validate();
    if (step.copy && !step.copy->content) {
      validate_absolute_path(step.copy->source, "the source of `copy`");
    }
  }
  grants.validate();
  budget.validate();
  if (timeout) {
    validate_timeout(*timeout);
  }
  if (!grants.exposed_secrets.empty()) {
    refuse_input("a build cannot expose a secret, since a step could leave it in the template");
  }
}

bool is_digest(std::string_view text) {
  constexpr std::string_view prefix = "sha256:";
  return text.size() == prefix.size() + 64 && text.starts_with(prefix) &&
         text.find_first_not_of("0123456789abcdef", prefix.size()) == std::string_view::npos;
}

std::optional<std::string> path_in_image(std::string_view image) {
  for (const std::string_view prefix : {"oci:", "oci-archive:", "docker-archive:"}) {
    if (image.starts_with(prefix)) {
      return std::string(image.substr(prefix.size()));
    }
  }
  const bool is_path = image.starts_with('/') || image.starts_with('.');
  return is_path ? std::optional(std::string(image)) : std::nullopt;
}

std::string absolute_image(const std::string& image, const std::string& base_folder) {
  const auto absolute = [&](std::string_view path) {
    path.remove_prefix(path.starts_with("./") ? 2 : 0);
    const std::filesystem::path base =
        base_folder.empty() ? std::filesystem::current_path() : std::filesystem::path(base_folder);
    return (base / path).string();
  };
  if (const std::optional<std::string> path = path_in_image(image)) {
    return image.substr(0, image.size() - path->size()) + absolute(*path);
  }
  const bool is_here = !image.empty() && holds_image(absolute(image.substr(0, image.find(':'))));
  return is_here ? absolute(image) : image;
}

}  // namespace provost
