#include "contract/action.h"

#include <algorithm>

#include <climits>

#include "base/units.h"
#include "contract/validation.h"

namespace provost {
namespace {

// The kernel's limits: one argument, and all of them under the usual 8 MiB stack.
constexpr std::size_t longest_argument = (128 * kibibyte) - 1;
constexpr std::size_t longest_argv = 2 * mebibyte;
constexpr std::size_t longest_edit = mebibyte;
constexpr std::size_t longest_arguments = 256 * kibibyte;

void validate_path(const std::string& path, const std::string& what) {
  if (path.empty()) {
    refuse_input(what + " is empty; `.` is the workspace");
  }
  validate_text(path, PATH_MAX - 1, what);
}

// ext4 keeps all of a file's attributes in one block.
void validate_attributes(const std::map<std::string, std::string>& attributes) {
  constexpr std::size_t longest_attributes = 3 * kibibyte;
  std::size_t total = 0;
  for (const auto& [name, value] : attributes) {
    validate_text(name, 250, "the name of an attribute");
    if (name.empty() || name.starts_with("overlay.")) {
      refuse_input("the name of an attribute must not be empty or start with `overlay.`");
    }
    total += name.size() + value.size();
  }
  validate_count(attributes.size(), 32, "attributes");
  if (total > longest_attributes) {
    refuse_input("the attributes are longer than the limit of " + format_size(longest_attributes));
  }
}

std::string words_for(const Pointer& pointer) {
  return pointer.at ? std::to_string(pointer.at->x) + "," + std::to_string(pointer.at->y) : "";
}

}  // namespace

void ExecAction::validate() const {
  if (argv.empty() || argv.front().empty()) {
    refuse_input("`argv` must name a program");
  }
  std::size_t total = 0;
  for (const std::string& argument : argv) {
    validate_text(argument, longest_argument, "the argument");
    total += argument.size() + 1 + sizeof(char*);
  }
  if (total > longest_argv) {
    refuse_input("the arguments are longer than the limit of " + format_size(longest_argv));
  }
  validate_variables(env);
  validate_text(cwd, PATH_MAX - 1, "the working folder");
  validate_text(user, 256, "the user");
  limits.validate();
}

bool FileAction::only_looks() const {
  using enum FileVerb;
  return verb == read || verb == list || verb == watch || verb == pack || verb == stat;
}

void FileAction::validate() const {
  validate_path(path, "`path`");
  const auto only_for = [&](bool is_set, std::string_view key,
                            std::initializer_list<FileVerb> verbs) {
    if (is_set && std::ranges::count(verbs, verb) == 0) {
      refuse_input("`" + std::string(key) + "` does not apply to `" + std::string(name_of(verb)) +
                   "`");
    }
  };
  using enum FileVerb;
  only_for(content.has_value(), "content", {write});
  only_for(!content_hash.empty(), "content_hash", {write, edit});
  only_for(size.has_value(), "size", {read, write});
  only_for(offset > 0, "offset", {read});
  only_for(!mode.empty(), "mode", {write});
  only_for(!old_text.empty(), "old_text", {edit});
  only_for(!new_text.empty(), "new_text", {edit});
  only_for(all, "all", {edit});
  only_for(!destination.empty(), "destination", {move});
  only_for(recursive, "recursive", {list, remove, watch});
  only_for(depth > 0, "depth", {list});
  only_for(details, "details", {list, watch, write, move, mkdir});
  only_for(!attributes.empty(), "attributes", {write});
  validate_attributes(attributes);
  validate_text(user, 256, "the user");
  if (verb == move) {
    validate_path(destination, "`destination`");
  }
  if (verb == edit && old_text.empty()) {
    refuse_input("`edit` needs the `old_text` to replace");
  }
  if (old_text.size() + new_text.size() > longest_edit) {
    refuse_input("the texts of an edit are longer than the limit of " + format_size(longest_edit) +
                 "; write the file instead");
  }
  if (!mode.empty() && (mode.find_first_not_of("01234567") != std::string::npos ||
                        !(mode.size() == 3 || (mode.size() == 4 && mode.front() == '0')))) {
    refuse_input("`mode` must be three octal digits, as in 755 or 0644");
  }
  constexpr std::string_view prefix = "sha256:";
  if (!content_hash.empty() &&
      (!content_hash.starts_with(prefix) || content_hash.size() != prefix.size() + 64 ||
       content_hash.find_first_not_of("0123456789abcdef", prefix.size()) != std::string::npos)) {
    refuse_input("`content_hash` must be `sha256:` and 64 hexadecimal digits in lower case");
  }
}

void CallAction::validate() const {
  if (request) {
    return;
  }
  validate_name(capability, "the capability");
  if (!arguments.empty() && !arguments.text.starts_with('{')) {
    refuse_input("`arguments` must be an object");
  }
  if (arguments.text.size() > longest_arguments) {
    refuse_input("the arguments are longer than the limit of " + format_size(longest_arguments));
  }
}

std::string_view type_of(const Action& action) {
  return std::visit([](const auto& chosen) { return chosen.type; }, action);
}

std::vector<std::string> words_of(const Action& action) {
  if (const auto* exec = std::get_if<ExecAction>(&action)) {
    return exec->argv;
  }
  std::vector<std::string> words{std::string(type_of(action))};
  if (const auto* file = std::get_if<FileAction>(&action)) {
    words.insert(words.end(), {std::string(name_of(file->verb)), file->path});
    if (file->verb == FileVerb::move) {
      words.push_back(file->destination);
    }
  } else if (const auto* lifecycle = std::get_if<LifecycleAction>(&action)) {
    words.insert(words.end(), {std::string(name_of(lifecycle->verb)), lifecycle->environment_id});
  } else if (const auto* call = std::get_if<CallAction>(&action)) {
    words.push_back(call->capability);
    if (call->request) {
      words.insert(words.end(), {call->request->method, call->request->url});
    } else {
      words.push_back(call->arguments.text);
    }
    std::erase(words, "");
  } else if (const auto* browser = std::get_if<BrowserAction>(&action)) {
    // What is typed is left out, since it may be a password.
    const Locator& element = browser->element;
    words.insert(words.end(), {std::string(name_of(browser->verb)), browser->url, element.ref,
                               element.role, element.name, element.selector,
                               words_for(browser->pointer), browser->key, browser->secret});
    std::erase(words, "");
  } else if (const auto* desktop = std::get_if<DesktopAction>(&action)) {
    words.insert(words.end(), {std::string(name_of(desktop->verb)), words_for(desktop->pointer),
                               desktop->key, desktop->window});
    std::erase(words, "");
  }
  return words;
}

bool attaches_viewer(const Action& action) {
  const auto* browser = std::get_if<BrowserAction>(&action);
  const auto* desktop = std::get_if<DesktopAction>(&action);
  return (browser != nullptr && browser->attaches_viewer()) ||
         (desktop != nullptr && desktop->attaches_viewer());
}

bool attaches_client(const Action& action) {
  const auto* browser = std::get_if<BrowserAction>(&action);
  return attaches_viewer(action) || (browser != nullptr && browser->verb == BrowserVerb::connect);
}

void validate_action(const Action& action) {
  if (const auto* exec = std::get_if<ExecAction>(&action)) {
    exec->validate();
  } else if (const auto* file = std::get_if<FileAction>(&action)) {
    file->validate();
  } else if (const auto* lifecycle = std::get_if<LifecycleAction>(&action)) {
    lifecycle->terms.validate();
  } else if (const auto* call = std::get_if<CallAction>(&action)) {
    call->validate();
  } else if (const auto* browser = std::get_if<BrowserAction>(&action)) {
    browser->validate();
  } else if (const auto* desktop = std::get_if<DesktopAction>(&action)) {
    desktop->validate();
  }
}

}  // namespace provost
