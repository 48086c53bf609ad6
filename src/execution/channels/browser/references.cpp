#include "execution/channels/browser/references.h"

#include <charconv>

#include "base/files.h"

namespace provost::browser {

ReferenceCounter::ReferenceCounter(const std::string& lasting_folder)
    : path_(lasting_folder + "/next-reference") {
  const std::string stored = read_file_if_present(path_).value_or("");
  std::from_chars(stored.data(), stored.data() + stored.size(), next_);
}

std::uint64_t ReferenceCounter::take(std::uint64_t count) {
  constexpr std::uint64_t block = 1000;
  if (next_ + count > reserved_) {
    const std::uint64_t reserved = ((next_ + count) / block + 1) * block;
    make_folders(parent_of(path_));
    replace_file_durably(path_, std::to_string(reserved));
    reserved_ = reserved;
  }
  return std::exchange(next_, next_ + count);
}

void DocumentReferences::extend(std::uint64_t count, ReferenceCounter& counter) {
  if (count > count_) {
    const std::uint64_t first = counter.take(count - count_);
    by_own_[count_] = first;
    by_number_[first] = count_;
    count_ = count;
  }
}

std::optional<std::uint64_t> DocumentReferences::own_number(std::uint64_t number) const {
  const auto next = by_number_.upper_bound(number);
  if (next == by_number_.begin()) {
    return std::nullopt;
  }
  const auto& [first, first_own] = *std::prev(next);
  const std::uint64_t end = next == by_number_.end() ? count_ : next->second;
  return number - first < end - first_own ? std::optional(first_own + number - first)
                                          : std::nullopt;
}

std::string DocumentReferences::translate(std::string_view lines) const {
  constexpr std::string_view mark = "[ref=";
  std::string translated;
  for (auto at = lines.find(mark); at != std::string_view::npos; at = lines.find(mark)) {
    translated.append(lines.substr(0, at + mark.size()));
    lines.remove_prefix(at + mark.size());
    std::uint64_t own = count_;
    const char* end = std::from_chars(lines.data(), lines.data() + lines.size(), own).ptr;
    if (own < count_) {
      const auto& [first_own, first] = *std::prev(by_own_.upper_bound(own));
      translated.append("e").append(std::to_string(first + own - first_own));
      lines.remove_prefix(end - lines.data());
    }
  }
  return translated.append(lines);
}

}  // namespace provost::browser
