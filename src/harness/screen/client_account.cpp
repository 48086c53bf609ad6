#include "harness/screen/client_account.h"

#include "base/text.h"

namespace provost {
namespace {

constexpr std::uint64_t most_detailed_calls = 1000;
// More than Chromium has, so that made-up names cannot crowd out a real one until then.
constexpr std::size_t most_counted_methods = 2000;
constexpr std::size_t longest_method = 80;
constexpr std::size_t longest_call_detail = 300;

}  // namespace

std::string ClientAccount::note(const ClientCall& call) {
  const std::string method = printable(abbreviate(call.method, longest_method));
  const bool has_place = counts_.size() < most_counted_methods || counts_.contains(method);
  Count& count = counts_[has_place ? method : "other methods"];
  ++count.all;
  const bool is_first_denial = call.is_denied && ++count.denied == 1;
  if (!is_first_denial && (call.detail.empty() || ++detailed_ > most_detailed_calls)) {
    return "";
  }
  return (call.is_denied ? "denied " + method + ": " : method + " ") +
         printable(abbreviate(call.detail, longest_call_detail)) + "\n";
}

std::string ClientAccount::totals() const {
  std::string text;
  if (detailed_ > most_detailed_calls) {
    text += count_of(detailed_ - most_detailed_calls, "more line") + " left out\n";
  }
  text += counts_.empty() ? "" : "calls by method:\n";
  for (const auto& [method, count] : counts_) {
    text += "  " + method + " " + std::to_string(count.all);
    text += count.denied > 0 ? " (" + std::to_string(count.denied) + " denied)\n" : "\n";
  }
  return text;
}

}  // namespace provost
