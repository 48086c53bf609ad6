#include "execution/scanning/triage/token_shapes.h"

#include <algorithm>
#include <array>
#include <vector>

#include <re2/re2.h>
#include <re2/set.h>

#include "base/error.h"

namespace provost {
namespace {

struct TokenShape {
  const char* name;
  const char* pattern;
};

// Each is only as much of a token as tells its kind, and matches at most `longest_shape` bytes.
// Those with a short mark begin a word, since base64 and base85 would spell them by chance.
// Each ends in a run of at least `shortest_run` token bytes, with at most `longest_lead` before it.
constexpr std::size_t longest_shape = 256;
constexpr std::size_t shortest_run = 20;
constexpr std::size_t longest_lead = 64;
constexpr auto token_shapes = std::to_array<TokenShape>({
    {"anthropic_key", R"(sk-ant-(?:api|admin)[0-9]{2}-[\w-]{32})"},
    {"aws_access_key", R"(\bA[KS]IA[A-Z2-7]{16}\b)"},
    {"github_token", R"(gh[opsru]_[A-Za-z0-9]{36}|github_pat_\w{40})"},
    {"gitlab_token", R"(glpat-[\w-]{20})"},
    {"google_api_key", R"(\bAIzaSy[\w-]{33}\b)"},
    {"hugging_face_token", R"(\bhf_[A-Za-z]{34}\b)"},
    {"npm_token", R"(\bnpm_[A-Za-z0-9]{36}\b)"},
    {"openai_key", R"(sk-(?:proj|svcacct|admin)-[\w-]{40})"},
    {"private_key",
     R"(-----BEGIN (?:RSA |DSA |EC |OPENSSH )?PRIVATE KEY-----[\s\\nr+]{1,20}[A-Za-z0-9+/]{32})"},
    {"pypi_token", R"(pypi-AgEIcHlwaS5vcmc[\w-]{32})"},
    {"slack_token", R"(xox[abpr]-[0-9]{8,14}-[0-9A-Za-z-]{16})"},
    {"stripe_key", R"([rs]k_live_[A-Za-z0-9]{24})"},
    {"vault_token", R"(\bhvs\.[A-Za-z0-9]{24})"},
});

constexpr auto token_bytes = [] {
  std::array<bool, 256> table{};
  for (const unsigned char byte :
       std::string_view("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+/")) {
    table[byte] = true;
  }
  return table;
}();

// The next long run of token bytes from `start` on, as its two ends; both are the size if there is
// none. It looks from the far end of where one would be, and so skips most bytes.
std::pair<std::size_t, std::size_t> find_long_run(std::string_view bytes, std::size_t start) {
  const auto is_token_byte = [data = bytes.data()](std::size_t at) {
    return token_bytes[static_cast<unsigned char>(data[at])];
  };
  while (start + shortest_run <= bytes.size()) {
    std::size_t end = start + shortest_run;
    std::size_t begin = end;
    while (begin > start && is_token_byte(begin - 1)) {
      --begin;
    }
    if (begin == start) {
      while (end < bytes.size() && is_token_byte(end)) {
        ++end;
      }
      return {begin, end};
    }
    start = begin;
  }
  return {bytes.size(), bytes.size()};
}

RE2::Set compile_token_shapes() {
  RE2::Options options(RE2::Latin1);
  options.set_log_errors(false);
  RE2::Set shapes(options, RE2::UNANCHORED);
  const auto add = [&](const TokenShape& shape) { return shapes.Add(shape.pattern, nullptr) >= 0; };
  if (!std::ranges::all_of(token_shapes, add) || !shapes.Compile()) {
    throw Error("cannot compile the shapes of tokens");
  }
  return shapes;
}

}  // namespace

void TokenShapeSearch::feed(std::string_view bytes) {
  if (tail_.empty() || bytes.size() > longest_shape) {
    search(bytes);
  }
  const bool has_seam = !tail_.empty();
  tail_ += bytes.substr(0, longest_shape);
  if (has_seam) {
    search(tail_);
  }
  if (bytes.size() > longest_shape) {
    tail_ = bytes.substr(bytes.size() - longest_shape);
  } else if (tail_.size() > longest_shape) {
    tail_.erase(0, tail_.size() - longest_shape);
  }
}

void TokenShapeSearch::search(std::string_view bytes) {
  for (auto run = find_long_run(bytes, 0); run.first < bytes.size();) {
    const std::size_t begin = run.first - std::min(run.first, longest_lead);
    std::size_t end = run.second;
    for (; run.first < std::min(bytes.size(), end + longest_shape);
         run = find_long_run(bytes, end)) {
      end = run.second;
    }
    match(bytes.substr(begin, end - begin));
  }
}

void TokenShapeSearch::match(std::string_view bytes) {
  static const RE2::Set shapes = compile_token_shapes();
  std::vector<int> matched;
  shapes.Match({bytes.data(), bytes.size()}, &matched);
  for (const int index : matched) {
    found_.insert(token_shapes.at(index).name);
  }
}

}  // namespace provost
