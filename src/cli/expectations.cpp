#include "cli/expectations.h"

#include <algorithm>
#include <array>

#include "base/numbers.h"
#include "base/text.h"
#include "cli/host_path.h"
#include "cli/settings.h"
#include "contract/json.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

void add_stated_checks(Draft& draft, const std::string& value) {
  const InputFile file =
      value.starts_with('@')
          ? InputFile::read(value == "@-" ? "-" : absolute_path(value.substr(1), draft.base))
          : InputFile{"the text", "", value};
  const Document document = yaml_document(file.text, file.name);
  const Node root(document);
  if (!root.value().is_structured() || root.value() == json::array()) {
    root.refuse("expected a check or a list of them, as in {type: file, path: out.txt}");
  }
  for (const Node& check : root.value().is_array() ? root.items() : std::vector{root}) {
    draft.proposal.checks.push_back(from_node<Check>(check));
  }
}

template <class Condition>
void add_condition(Draft& draft, Condition PageConditions::* slot, Condition condition) {
  std::vector<PageConditions>& pages = draft.expectations.pages;
  const auto free = std::ranges::find_if(pages, [&](const PageConditions& page) {
    if constexpr (std::is_same_v<Condition, std::string>) {
      return (page.*slot).empty();
    } else {
      return !(page.*slot).has_value();
    }
  });
  (free == pages.end() ? pages.emplace_back() : *free).*slot = std::move(condition);
}

template <auto Slot>
void add_text_condition(Draft& draft, const std::string& value) {
  add_condition(draft, Slot, {value});
}

void add_element_condition(Draft& draft, const std::string& value) {
  const std::string_view text = trim(value);
  const std::size_t end = std::min(text.find(' '), text.size());
  std::string_view name = trim(text.substr(end));
  if (name.size() > 1 && name.starts_with('"') && name.ends_with('"')) {
    name = name.substr(1, name.size() - 2);
  }
  const Locator element{.role = std::string(text.substr(0, end)), .name = std::string(name)};
  add_condition(draft, &PageConditions::element, {ElementCondition{element}});
}

void add_response_condition(Draft& draft, const std::string& value) {
  std::vector<std::string> words = split(value, ' ');
  ResponseCondition response;
  if (words.size() > 1) {
    response.status = parse_number<int>(words.back());
    words.resize(words.size() - (response.status ? 1 : 0));
  }
  if (words.empty() || words.size() > 2) {
    refuse_input(in_backticks(value) + " is not '[METHOD ]URL[ STATUS]', as in 'POST /orders 201'");
  }
  response.method = words.size() == 2 ? words.front() : "";
  response.url = words.back();
  add_condition(draft, &PageConditions::response, {response});
}

constexpr auto of_expectations = std::to_array<Setting>({
    {{"expect", "CHECK",
      "Any check, or a list of them, in JSON or YAML, as in '{type: http, url: URL, status: 200}'; "
      "@FILE reads them. Default: no check.",
      Repeat::many},
     Scope::flag_only,
     add_stated_checks},
    {{"expect-text", "TEXT", "The page must show this text. Default: no check.", Repeat::many},
     Scope::step,
     add_text_condition<&PageConditions::text>},
    {{"expect-not-text", "TEXT", "It must not show this text. Default: no check.", Repeat::many},
     Scope::step,
     add_text_condition<&PageConditions::not_text>},
    {{"expect-url", "URL", "Its address or path; * is any text. Default: no check."},
     Scope::step,
     add_text_condition<&PageConditions::url>},
    {{"expect-title", "TEXT", "Its title. Default: no check."},
     Scope::step,
     add_text_condition<&PageConditions::title>},
    {{"expect-element", "ELEMENT", "It must show such a 'ROLE[ NAME]'. Default: no check.",
      Repeat::many},
     Scope::step,
     add_element_condition},
    {{"expect-response", "REQUEST",
      "It must have sent '[METHOD ]URL[ STATUS]'; no status means 200 to 399. Default: no check.",
      Repeat::many},
     Scope::step,
     add_response_condition},
    {{"expect-visit", "URL", "Those look at this page, loaded afresh. Default: the tab as it is."},
     Scope::step,
     [](Draft& draft, const std::string& value) { draft.expectations.shared.page.visit = value; }},
    {{"expect-serve", "CMD",
      "A shell command that serves that page from a fresh sandbox with the base plus the patch. "
      "Default: none."},
     Scope::step,
     [](Draft& draft, const std::string& value) {
       draft.expectations.shared.site.command = value;
     }},
    {{"expect-settle", "T", "They may take this long to come true. Default: they look once."},
     Scope::step,
     [](Draft& draft, const std::string& value) {
       parse_duration(value);
       draft.expectations.shared.settle = value;
     }},
});

}  // namespace

std::vector<PageCheck> Expectations::page_checks(const CommandCheck& site) const {
  if (pages.empty() && (serves() || !shared.page.visit.empty() || !shared.settle.empty())) {
    refuse_input(
        "expect-visit, expect-serve and expect-settle need a condition, such as --expect-text");
  }
  std::vector<PageCheck> checks;
  for (const PageConditions& page : pages) {
    PageCheck& check = checks.emplace_back(shared);
    check.page = page;
    check.page.visit = shared.page.visit;
    if (serves()) {
      check.site.setup = site.setup;
      check.site.timeout = site.timeout;
      check.site.grants = site.grants;
    }
  }
  return checks;
}

std::span<const Setting> expectation_settings() {
  return of_expectations;
}

}  // namespace provost::cli
