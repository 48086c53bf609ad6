#include "contract/page_conditions.h"

#include <algorithm>

#include "base/text.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr std::size_t longest_page_condition = 4 * kibibyte;
// A finding lists 1,000, which may stand for more.
constexpr std::uint64_t most_counted_elements = 999;

bool is_web_address(std::string_view text) {
  return text.starts_with("http://") || text.starts_with("https://");
}

void validate_address_pattern(const std::string& pattern, const std::string& what) {
  validate_text(pattern, longest_page_condition, what);
  if (!is_web_address(pattern) && !pattern.starts_with('/') && !pattern.starts_with('*') &&
      pattern != "about:blank") {
    refuse_input(what + " must start with http://, https://, / or *");
  }
}

void validate_element_condition(const ElementCondition& condition, bool is_visited) {
  condition.element.validate();
  if (condition.element.empty()) {
    refuse_input("`element` needs a `role`, a `name`, a `selector` or a `ref`");
  }
  if (is_visited && !condition.element.ref.empty()) {
    refuse_input("a page that `visit` loads afresh has no `ref`; give a `role` and a `name`");
  }
  if (condition.count > most_counted_elements) {
    refuse_input("`count` must be at most " + std::to_string(most_counted_elements));
  }
  validate_text(condition.value.value_or(""), longest_page_condition, "`value`");
  validate_text(condition.target, longest_page_condition, "`target`");
}

void validate_response_condition(const ResponseCondition& condition) {
  validate_address_pattern(condition.url, "the `url` of a response");
  if (condition.url.find_first_of("?#") != std::string::npos) {
    refuse_input("the `url` of a response has no query, since those of requests are not recorded");
  }
  if (condition.method.size() > 32 ||
      condition.method.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ") != std::string::npos) {
    refuse_input("`method` is a word in capitals, such as POST");
  }
  if (condition.status && (*condition.status < 100 || *condition.status > 599)) {
    refuse_input("`status` must be from 100 to 599");
  }
}

}  // namespace

void PageConditions::validate() const {
  if (url.empty() && title.empty() && !text && !not_text && !element && !response) {
    refuse_input("a page check needs `url`, `title`, `text`, `not_text`, `element` or `response`");
  }
  validate_text(visit, 2 * longest_page_condition, "`visit`");
  if (!visit.empty() && !is_web_address(visit)) {
    refuse_input("`visit` must start with http:// or https://");
  }
  if (!url.empty()) {
    validate_address_pattern(url, "`url`");
  }
  validate_text(title, longest_page_condition, "`title`");
  for (const auto* sought : {&text, &not_text}) {
    if (*sought && trim(**sought).empty()) {
      refuse_input("the text to look for is empty");
    }
    validate_text(sought->value_or(""), longest_page_condition, "the text to look for");
  }
  if (element) {
    validate_element_condition(*element, !visit.empty());
  }
  if (response) {
    validate_response_condition(*response);
  }
}

}  // namespace provost
