#include "api/rest/query.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"

namespace provost::rest {
namespace {

[[noreturn]] void refuse(std::string_view key, const std::string& complaint) {
  throw Error(ErrorKind::invalid, "the query key " + in_backticks(key) + " " + complaint);
}

std::string listed(std::span<const std::string_view> names) {
  return join(std::vector<std::string>(names.begin(), names.end()), ", ");
}

}  // namespace

Query::Query(http::Fields members, std::span<const std::string_view> known_keys)
    : members_(std::move(members)) {
  for (const http::Field& member : members_) {
    if (std::ranges::find(known_keys, member.name) == known_keys.end()) {
      refuse(member.name,
             "is unknown; this route takes " + (known_keys.empty() ? "none" : listed(known_keys)));
    }
  }
}

std::optional<std::string> Query::text(std::string_view key) const {
  if (std::ranges::count(members_, key, &http::Field::name) > 1) {
    refuse(key, "is given more than once");
  }
  const auto found = std::ranges::find(members_, key, &http::Field::name);
  return found == members_.end() ? std::nullopt : std::optional(found->value);
}

std::vector<std::string> Query::texts(std::string_view key) const {
  std::vector<std::string> found;
  for (const auto& [name, value] : members_) {
    if (name == key) {
      found.push_back(value);
    }
  }
  return found;
}

std::optional<std::uint64_t> Query::number(std::string_view key) const {
  const std::optional<std::string> digits = text(key);
  const auto value = digits ? parse_number<std::uint64_t>(*digits) : std::nullopt;
  if (digits && !value) {
    refuse(key, "must be a whole number");
  }
  return value;
}

bool Query::flag(std::string_view key, bool if_absent) const {
  const std::optional<std::string> word = text(key);
  if (!word) {
    return if_absent;
  }
  if (word->empty() || word == "1" || http::equal_ignoring_case(*word, "true")) {
    return true;
  }
  if (word != "0" && !http::equal_ignoring_case(*word, "false")) {
    refuse(key, "must be true or false");
  }
  return false;
}

std::map<std::string, std::string> Query::pairs(std::string_view key) const {
  std::map<std::string, std::string> found;
  for (const auto& [name, pair] : members_) {
    if (name != key) {
      continue;
    }
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos ||
        !found.emplace(pair.substr(0, equals), pair.substr(equals + 1)).second) {
      refuse(key, "must be NAME=VALUE, with each name once");
    }
  }
  return found;
}

std::optional<std::size_t> Query::index_among(std::string_view key,
                                              std::span<const std::string_view> names) const {
  const std::optional<std::string> name = text(key);
  if (!name) {
    return std::nullopt;
  }
  const auto found = std::ranges::find(names, *name);
  if (found == names.end()) {
    refuse(key, "must be one of: " + listed(names));
  }
  return found - names.begin();
}

}  // namespace provost::rest
