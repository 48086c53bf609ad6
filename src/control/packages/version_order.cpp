#include "control/packages/version_order.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <tuple>

#include <re2/re2.h>

#include "base/text.h"

namespace provost {
namespace {

constexpr std::string_view decimal_digits = "0123456789";

// Of any length, so it is kept as its count of digits and the digits.
using VersionNumber = std::pair<std::size_t, std::string>;

VersionNumber version_number(std::string_view digits) {
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
  return {digits.size(), std::string(digits)};
}

bool is_all_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of(decimal_digits) == std::string_view::npos;
}

// The longest start that has only digits, or none.
std::string_view take_run(std::string_view& text, bool of_digits) {
  const std::string_view run = text.substr(
      0, of_digits ? text.find_first_not_of(decimal_digits) : text.find_first_of(decimal_digits));
  text.remove_prefix(run.size());
  return run;
}

std::vector<VersionNumber> release_numbers(std::string_view dotted) {
  std::vector<VersionNumber> numbers;
  for (const std::string& part : split(dotted, '.')) {
    numbers.push_back(version_number(part));
  }
  while (!numbers.empty() && numbers.back().first == 0) {
    numbers.pop_back();
  }
  return numbers;
}

auto semantic_key(std::string_view version) {
  version.remove_prefix(version.starts_with('v') ? 1 : 0);
  version = version.substr(0, version.find('+'));
  const std::size_t dash = std::min(version.find('-'), version.size());
  std::vector<std::pair<bool, VersionNumber>> early;
  for (const std::string& part : split(version.substr(std::min(dash + 1, version.size())), '.')) {
    early.emplace_back(!is_all_digits(part),
                       is_all_digits(part) ? version_number(part) : VersionNumber{0, part});
  }
  return std::tuple(release_numbers(version.substr(0, dash)), early.empty(), early);
}

// PEP 440, without the local part.
auto python_key(std::string_view version) {
  static const RE2 form(
      R"(v?(?:(\d+)!)?(\d+(?:\.\d+)*)(?:[-_.]?(alpha|a|beta|b|rc|c|preview|pre)[-_.]?(\d*))?)"
      R"((-\d+|[-_.]?(?:post|rev|r)[-_.]?\d*)?([-_.]?dev[-_.]?\d*)?(?:\+.*)?)");
  std::string epoch;
  std::string release;
  std::string stage;
  std::string count;
  std::string post;
  std::string development;
  RE2::FullMatch(lower_case(version), form, &epoch, &release, &stage, &count, &post, &development);
  const auto number_in = [](std::string_view text) {
    take_run(text, false);
    return version_number(text);
  };
  // Below a, b and c come the development releases of a final one, and above them that itself.
  char rank = post.empty() && !development.empty() ? '0' : 'z';
  if (!stage.empty()) {
    rank = std::min(stage.front(), 'c');
  }
  return std::tuple(version_number(epoch), release_numbers(release), rank, version_number(count),
                    !post.empty(), number_in(post), development.empty(), number_in(development));
}

// A tilde comes before even the end, and letters before all other signs.
std::vector<int> debian_weights(std::string_view text) {
  std::vector<int> weights;
  for (const unsigned char letter : text) {
    weights.push_back(letter == '~' ? -1 : letter + (std::isalpha(letter) != 0 ? 0 : 256));
  }
  weights.push_back(0);
  return weights;
}

std::weak_ordering compare_debian_parts(std::string_view left, std::string_view right) {
  std::weak_ordering order = std::weak_ordering::equivalent;
  while (std::is_eq(order) && !(left.empty() && right.empty())) {
    order = debian_weights(take_run(left, false)) <=> debian_weights(take_run(right, false));
    if (std::is_eq(order)) {
      order = version_number(take_run(left, true)) <=> version_number(take_run(right, true));
    }
  }
  return order;
}

std::weak_ordering compare_debian(std::string_view left, std::string_view right) {
  const auto parts_of = [](std::string_view version) {
    version.remove_prefix(version.find(':') + 1);
    const std::size_t dash = std::min(version.rfind('-'), version.size());
    return std::pair(version.substr(0, dash), version.substr(std::min(dash + 1, version.size())));
  };
  const auto order = compare_debian_parts(parts_of(left).first, parts_of(right).first);
  return std::is_eq(order) ? compare_debian_parts(parts_of(left).second, parts_of(right).second)
                           : order;
}

// The rank of a release itself is 0.
using MavenToken = std::pair<int, VersionNumber>;

std::vector<MavenToken> maven_tokens(std::string_view version) {
  static const RE2 token(R"([.-]*(\d+|[^\d.-]+))");
  static const std::map<std::string, int> ranks{
      {"alpha", -5}, {"a", -5},      {"beta", -4}, {"b", -4},        {"milestone", -3},
      {"m", -3},     {"rc", -2},     {"cr", -2},   {"snapshot", -1}, {"ga", 0},
      {"final", 0},  {"release", 0}, {"sp", 1}};
  constexpr int of_other_words = 2;
  constexpr int of_numbers = 3;
  const std::string text = lower_case(version);
  re2::StringPiece rest(text);
  std::vector<MavenToken> tokens;
  const auto drop_zeros = [&] {
    while (!tokens.empty() && tokens.back() == MavenToken{of_numbers, {}}) {
      tokens.pop_back();
    }
  };
  for (std::string word; RE2::Consume(&rest, token, &word);) {
    if (is_all_digits(word)) {
      tokens.emplace_back(of_numbers, version_number(word));
      continue;
    }
    drop_zeros();
    tokens.push_back(ranks.contains(word) ? MavenToken{ranks.at(word), {}}
                                          : MavenToken{of_other_words, {0, word}});
  }
  drop_zeros();
  return tokens;
}

std::weak_ordering compare_maven(std::string_view left, std::string_view right) {
  std::vector<MavenToken> first = maven_tokens(left);
  std::vector<MavenToken> second = maven_tokens(right);
  first.resize(std::max(first.size(), second.size()));
  second.resize(first.size());
  return first <=> second;
}

}  // namespace

std::weak_ordering compare_versions(Ecosystem ecosystem, std::string_view left,
                                    std::string_view right) {
  switch (ecosystem) {
    case Ecosystem::pip:
      return python_key(left) <=> python_key(right);
    case Ecosystem::apt:
      return compare_debian(left, right);
    case Ecosystem::maven:
      return compare_maven(left, right);
    case Ecosystem::npm:
    case Ecosystem::cargo:
    case Ecosystem::go:
      break;
  }
  return semantic_key(left) <=> semantic_key(right);
}

}  // namespace provost
