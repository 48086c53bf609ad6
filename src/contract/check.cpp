#include "contract/check.h"

#include "base/codec.h"
#include "base/http/url.h"
#include "base/text.h"
#include "base/units.h"
#include "contract/network_rule.h"
#include "contract/page_judging.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr std::size_t longest_condition = 64 * kibibyte;

void validate_command(const std::string& command, std::string_view what) {
  if (trim(command).empty()) {
    refuse_input(std::string(what) + " is empty");
  }
  validate_text(command, longest_command, what);
}

}  // namespace

void ContentConditions::validate() const {
  for (const auto* condition : {&contains, &not_contains, &matches}) {
    if (*condition && ((*condition)->empty() || (*condition)->size() > longest_condition)) {
      refuse_input("text to look for must be from 1 byte to " + format_size(longest_condition));
    }
  }
  constexpr std::string_view prefix = "sha256:";
  if (content_hash &&
      (!content_hash->starts_with(prefix) || content_hash->size() != prefix.size() + 64 ||
       content_hash->find_first_not_of("0123456789abcdef", prefix.size()) != std::string::npos)) {
    refuse_input("`content_hash` must be sha256: and 64 lower-case hex digits");
  }
}

void OutputCheck::validate() const {
  if (content.empty()) {
    refuse_input("an output check needs `contains`, `not_contains`, `matches` or `content_hash`");
  }
  content.validate();
}

void FileCheck::validate() const {
  validate_workspace_path(path, "the file");
  if (exists == false && !content.empty()) {
    refuse_input("a file that must not exist has no content to check");
  }
  content.validate();
}

void ChangesCheck::validate() const {
  if (only.empty() && protect.empty() && !empty) {
    refuse_input("a changes check needs `only`, `protect` or `empty`");
  }
  validate_globs(only, "`only` patterns");
  validate_globs(protect, "`protect` patterns");
}

void CheckFile::validate() const {
  validate_workspace_path(path, "the check file");
}

void CommandCheck::validate() const {
  validate_command(command, "the check command");
  validate_count(setup.size(), 32, "set-up commands");
  for (const std::string& step : setup) {
    validate_command(step, "the set-up command");
  }
  validate_count(files.size(), 10'000, "check files");
  for (const CheckFile& file : files) {
    file.validate();
  }
  if (timeout) {
    validate_timeout(*timeout);
  }
  validate_globs(artifacts, "artifact patterns");
  validate_globs(junit, "JUnit patterns");
  grants.validate();
}

void PageCheck::validate() const {
  page.validate();
  window_of(settle);
  if (!site.command.empty()) {
    site.validate();
    served_port(*this);
  } else if (to_json(site, Emit::set_only) != to_json(CommandCheck(), Emit::set_only)) {
    refuse_input("`setup`, `timeout_ms` and grants are those of `serve`, which is not given");
  }
}

const CommandCheck* site_of(const Check& check) {
  const auto* page = std::get_if<PageCheck>(&check);
  return page != nullptr && !page->site.command.empty() ? &page->site
                                                        : std::get_if<CommandCheck>(&check);
}

CommandCheck* site_of(Check& check) {
  auto* page = std::get_if<PageCheck>(&check);
  return page != nullptr && !page->site.command.empty() ? &page->site
                                                        : std::get_if<CommandCheck>(&check);
}

std::string_view type_of(const Check& check) {
  return std::visit([](const auto& chosen) { return chosen.type; }, check);
}

void validate_check(const Check& check) {
  std::visit(
      [](const auto& chosen) {
        if constexpr (requires { chosen.validate(); }) {
          chosen.validate();
        }
      },
      check);
}

bool needs_workspace(const Check& check) {
  return needs_base(check) || std::holds_alternative<FileCheck>(check);
}

std::optional<Grants> reach_of(const Check& check) {
  const auto to_web = [](const std::string& text, const HeaderSecret& secret) {
    const http::WebUrl url = http::parse_web_url(text);
    const std::string path = url.target.substr(0, url.target.find('?'));
    return Grants{{.allow = {rule_for(Host::parse(url.address.host).value_or(Host()),
                                      url.address.port, "GET", path)}},
                  split(secret.name, ' ')};
  };
  if (const auto* web = std::get_if<HttpCheck>(&check)) {
    return to_web(web->url, web->secret);
  }
  if (const auto* metric = std::get_if<MetricCheck>(&check)) {
    return to_web(metric->endpoint(), metric->secret);
  }
  const auto* sql = std::get_if<SqlCheck>(&check);
  const std::optional<http::HostPort> server =
      sql == nullptr ? std::nullopt : server_of_database(sql->database);
  if (!server) {
    return std::nullopt;
  }
  return Grants{{.allow = {server->text()}},
                split(sql->secret + " " + sql->certificate_authority, ' ')};
}

bool needs_base(const Check& check) {
  return std::holds_alternative<ChangesCheck>(check) || site_of(check) != nullptr;
}

}  // namespace provost
