#include "contract/page_judging.h"

#include <algorithm>

#include "base/http/url.h"
#include "base/text.h"
#include "contract/path_pattern.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr std::size_t most_told = 5;

std::string quoted_text(std::string_view text, std::size_t size = 120) {
  return '"' + abbreviate(printable(text), size) + '"';
}

// Without its percent-encoding, but for what would then be taken for a separator.
std::string plain_spelling(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const std::string_view code = text.substr(0, text.starts_with('%') ? 3 : 1);
    const std::string decoded = percent_decoded(code);
    const bool is_separator = code.size() > 1 && decoded.find_first_of("/?#&=%") == 0;
    plain += is_separator ? lower_case(code) : decoded;
    text.remove_prefix(code.size());
  }
  return plain;
}

bool matches_with_stars(std::string_view pattern, std::string_view text) {
  std::size_t star = pattern.find('*');
  const std::string head = plain_spelling(pattern.substr(0, star));
  if (star == std::string_view::npos || !text.starts_with(head)) {
    return star == std::string_view::npos && text == head;
  }
  text.remove_prefix(head.size());
  while (true) {
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    const std::string piece = plain_spelling(pattern.substr(0, star));
    if (star == std::string_view::npos) {
      return text.ends_with(piece);
    }
    const std::size_t found = text.find(piece);
    if (found == std::string_view::npos) {
      return false;
    }
    text.remove_prefix(found + piece.size());
  }
}

template <class Item>
std::string tell_some(const std::vector<Item>& items, const auto& tell) {
  std::vector<std::string> told;
  for (const Item& item : std::span(items).first(std::min(items.size(), most_told))) {
    told.push_back(tell(item));
  }
  return join(told, "; ") + (items.size() > most_told
                                 ? " and " + std::to_string(items.size() - most_told) + " more"
                                 : "");
}

std::string tell_sought(const ElementCondition& condition) {
  const Locator& element = condition.element;
  std::vector<std::string> words{element.ref, element.role, element.selector,
                                 element.name.empty() ? "" : quoted_text(element.name)};
  if (!element.within.empty()) {
    words.push_back("within " + quoted_text(element.within));
  }
  if (condition.value) {
    words.push_back("with the value " + quoted_text(*condition.value));
  }
  if (condition.checked) {
    words.emplace_back(*condition.checked ? "that is checked" : "that is not checked");
  }
  if (condition.enabled) {
    words.emplace_back(*condition.enabled ? "that is enabled" : "that is disabled");
  }
  if (!condition.target.empty()) {
    words.push_back("for the target " + quoted_text(condition.target));
  }
  std::erase(words, "");
  return join(words, " ");
}

std::optional<std::string> find_unmet_by_elements(const ElementCondition& condition,
                                                  const std::vector<PageFinding::Element>& found) {
  const auto fits = [&](const PageFinding::Element& element) {
    return (!condition.value || element.value == condition.value) &&
           (!condition.checked || element.checked == condition.checked) &&
           (!condition.enabled || element.enabled == condition.enabled) &&
           (condition.target.empty() ||
            std::ranges::count(element.resources, condition.target) > 0);
  };
  const auto fitting = static_cast<std::uint64_t>(std::ranges::count_if(found, fits));
  if (condition.count && found.size() >= most_found_elements && fitting <= *condition.count) {
    return "it shows too many to count those that are " + tell_sought(condition);
  }
  if (condition.count ? fitting == *condition.count : fitting > 0) {
    return std::nullopt;
  }
  const auto tell = [&](const PageFinding::Element& element) {
    std::string told = abbreviate(element.line, 120);
    if (condition.value && element.value) {
      told += " with the value " + quoted_text(*element.value);
    }
    if (!condition.target.empty()) {
      told += element.resources.empty() ? " for no known target"
                                        : " for " + abbreviate(join(element.resources, ", "), 80);
    }
    return told;
  };
  return "it shows " + (fitting == 0 ? "no" : std::to_string(fitting)) + " " +
         tell_sought(condition) +
         (condition.count ? ", not " + std::to_string(*condition.count) : "") +
         (found.empty() ? "" : "; it has " + tell_some(found, tell));
}

std::string tell_sought(const ResponseCondition& condition) {
  return (condition.method.empty() ? "" : condition.method + " ") + condition.url;
}

std::optional<std::string> find_unmet_by_requests(const ResponseCondition& condition,
                                                  const std::vector<PageRequest>& requests) {
  std::vector<PageRequest> named;
  std::ranges::copy_if(requests, std::back_inserter(named), [&](const PageRequest& request) {
    return (condition.method.empty() || request.method == condition.method) &&
           matches_address(condition.url, request.url);
  });
  if (std::ranges::any_of(named, [&](const PageRequest& request) {
        return condition.status ? request.status == condition.status
                                : request.status >= 200 && request.status < 400;
      })) {
    return std::nullopt;
  }
  const auto tell = [](const PageRequest& request) {
    return request.method + " " + abbreviate(request.url, 120) +
           (request.status            ? " got " + std::to_string(*request.status)
            : request.failure.empty() ? " has no answer yet"
                                      : " failed with " + request.failure);
  };
  if (!named.empty()) {
    return tell_some(named, tell) + ", not " +
           (condition.status ? std::to_string(*condition.status) : "200 to 399");
  }
  return "it sent no " + tell_sought(condition) +
         (requests.empty() ? ", and no other request" : "; " + tell_some(requests, tell));
}

}  // namespace

bool matches_address(std::string_view pattern, std::string_view url) {
  if (pattern.find('#') == std::string_view::npos) {
    url =
        url.substr(0, url.find_first_of(pattern.find('?') == std::string_view::npos ? "?#" : "#"));
  }
  const auto path_start = [](std::string_view address) {
    const std::size_t scheme_end = address.find("://");
    return scheme_end == std::string_view::npos ? 0 : address.find('/', scheme_end + 3);
  };
  if (pattern.starts_with('/')) {
    url.remove_prefix(std::min(path_start(url), url.size()));
  } else if (path_start(pattern) == std::string_view::npos && !pattern.ends_with('*') &&
             url.ends_with('/')) {
    url.remove_suffix(1);
  }
  return matches_with_stars(pattern, plain_spelling(url));
}

std::optional<std::string> find_unmet(const PageConditions& conditions,
                                      const PageFinding& finding) {
  if (!conditions.url.empty() && !matches_address(conditions.url, finding.url)) {
    return "its address is " + abbreviate(finding.url, 300);
  }
  if (!conditions.title.empty() && finding.title != conditions.title) {
    return "its title is " + quoted_text(finding.title);
  }
  if (conditions.text && !finding.has_text) {
    return "it does not show " + quoted_text(*conditions.text) +
           (finding.excerpt.empty() ? ", or any text"
                                    : "; it reads " + quoted_text(finding.excerpt, 300));
  }
  if (conditions.not_text && finding.has_not_text) {
    return "it shows " + quoted_text(*conditions.not_text);
  }
  if (conditions.element) {
    if (auto unmet = find_unmet_by_elements(*conditions.element, finding.elements)) {
      return unmet;
    }
  }
  return conditions.response ? find_unmet_by_requests(*conditions.response, finding.requests)
                             : std::nullopt;
}

std::string describe_conditions(const PageConditions& conditions) {
  std::vector<std::string> parts;
  if (!conditions.url.empty()) {
    parts.push_back("address " + conditions.url);
  }
  if (!conditions.title.empty()) {
    parts.push_back("title " + quoted_text(conditions.title));
  }
  if (conditions.text) {
    parts.push_back("text " + quoted_text(*conditions.text));
  }
  if (conditions.not_text) {
    parts.push_back("no text " + quoted_text(*conditions.not_text));
  }
  if (const auto& element = conditions.element) {
    parts.push_back((element->count ? std::to_string(*element->count) + " " : "") +
                    tell_sought(*element));
  }
  if (conditions.response) {
    parts.push_back(tell_sought(*conditions.response));
  }
  return join(parts, ", ") + (conditions.visit.empty() ? "" : " at " + conditions.visit);
}

const PageCheck* page_check_in_place(const Check& check) {
  return site_of(check) == nullptr ? std::get_if<PageCheck>(&check) : nullptr;
}

std::uint16_t served_port(const PageCheck& check) {
  const http::HostPort server =
      check.page.visit.empty() ? http::HostPort() : http::parse_web_url(check.page.visit).address;
  if (server.host != "localhost" && server.host != "127.0.0.1" && server.host != "::1") {
    refuse_input("`serve` needs a `visit` of what it serves, such as http://localhost:3000/");
  }
  return server.port;
}

}  // namespace provost
