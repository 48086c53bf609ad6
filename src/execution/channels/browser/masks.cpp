#include "execution/channels/browser/masks.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/http/url.h"
#include "base/text.h"

namespace provost::browser {
namespace {

constexpr std::size_t shortest_masked_cookie = 8;
constexpr std::size_t shortest_masked_secret = 4;
constexpr std::string_view mask_text = "[hidden]";

std::size_t first_pair(std::string_view text) {
  return (static_cast<unsigned char>(text[0]) * 256U) + static_cast<unsigned char>(text[1]);
}

// As a form writes it into an address.
std::string form_encoded(std::string_view text) {
  std::string encoded;
  for (const char byte : text) {
    const auto code = static_cast<unsigned char>(byte);
    if (std::isalnum(code) != 0 || std::string_view("*-._").find(byte) != std::string_view::npos) {
      encoded += byte;
    } else {
      encoded += byte == ' ' ? "+" : fmt::format("%{:02X}", code);
    }
  }
  return encoded;
}

// Of a character at the start that breaks lines or steers a terminal; else 0.
unsigned steering_code(std::string_view text) {
  const auto byte = [&](std::size_t index) -> unsigned {
    return index < text.size() ? static_cast<unsigned char>(text[index]) : 0;
  };
  if (byte(0) == 0xc2 && byte(1) < 0xa0) {
    return byte(1);
  }
  const unsigned code = 0x2000 | ((byte(1) & 0x3f) << 6) | (byte(2) & 0x3f);
  const bool steers = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return byte(0) == 0xe2 && steers ? code : 0;
}

}  // namespace

std::string in_quotes(std::string_view text) {
  const std::string valid = to_utf8(text);
  std::string quoted = "\"";
  for (std::string_view rest = valid; !rest.empty(); rest.remove_prefix(1)) {
    const auto byte = static_cast<unsigned char>(rest[0]);
    if (byte == '"' || byte == '\\' || byte == '\n') {
      quoted += {'\\', byte == '\n' ? 'n' : rest[0]};
    } else if (byte < 0x20 || byte == 0x7f || rest.starts_with("[ref=")) {
      quoted += fmt::format("\\u{:04x}", byte);
    } else if (const unsigned code = steering_code(rest); code != 0) {
      quoted += fmt::format("\\u{:04x}", code);
      rest.remove_prefix(code < 0x100 ? 1 : 2);
    } else {
      quoted += rest[0];
    }
  }
  return quoted + '"';
}

void Masks::add_secret(const std::string& text) {
  if (text.size() >= shortest_masked_secret && secrets_.insert(text).second) {
    index();
  }
}

void Masks::set_cookies(std::set<std::string> values) {
  std::erase_if(values, [](const auto& value) { return value.size() < shortest_masked_cookie; });
  if (values != cookies_ || earlier_cookies_ != cookies_) {
    earlier_cookies_ = std::exchange(cookies_, std::move(values));
    index();
  }
}

void Masks::index() {
  values_by_form_.clear();
  start_sizes_.clear();
  first_pairs_.reset();
  for (const auto* values : {&secrets_, &cookies_, &earlier_cookies_}) {
    for (const std::string& value : *values) {
      const std::string quoted = in_quotes(value);
      for (const std::string& form : {value, quoted.substr(1, quoted.size() - 2),
                                      form_encoded(value), http::percent_encode(value)}) {
        values_by_form_[form] = value;
        start_sizes_.insert(std::min(form.size(), shortest_masked_cookie));
        first_pairs_.set(first_pair(form));
      }
    }
  }
}

Masks::Match Masks::match_at(std::string_view text) const {
  Match longest;
  if (text.size() < shortest_masked_secret || !first_pairs_.test(first_pair(text))) {
    return longest;
  }
  for (const std::size_t size : start_sizes_) {
    const std::string_view start = text.substr(0, size);
    for (auto entry = values_by_form_.lower_bound(start);
         entry != values_by_form_.end() && entry->first.starts_with(start); ++entry) {
      const std::size_t common = std::ranges::mismatch(text, entry->first).in1 - text.begin();
      const bool is_cut = common >= shortest_masked_cookie && text.substr(common).starts_with("…");
      if ((common == entry->first.size() || is_cut) && common > longest.size) {
        longest = {common, &entry->second};
      }
    }
  }
  return longest;
}

std::string Masks::apply(std::string_view text) const {
  std::string masked;
  std::size_t kept = 0;
  for (std::size_t at = 0; at < text.size() && !values_by_form_.empty(); ++at) {
    // Values may overlap, so the search goes on inside one.
    if (const std::size_t size = match_at(text.substr(at)).size; size > 0) {
      if (at >= kept) {
        masked.append(text.substr(kept, at - kept)).append(mask_text);
      }
      kept = std::max(kept, at + size);
    }
  }
  return masked.append(text.substr(kept));
}

std::string Masks::apply_to_lines(std::string_view lines) const {
  std::string masked;
  while (!values_by_form_.empty() && lines.find('"') != std::string_view::npos) {
    const std::size_t start = lines.find('"') + 1;
    std::size_t end = start;
    while (end < lines.size() && lines[end] != '"') {
      end += lines[end] == '\\' ? 2 : 1;
    }
    const std::string_view inner = lines.substr(start, end - start);
    std::string text = apply(inner);
    if (text != inner) {
      // A value may have begun or ended in the middle of an escape.
      std::erase_if(text, [](char byte) { return byte == '"' || byte == '\\'; });
    }
    masked.append(lines.substr(0, start)).append(text).append("\"");
    lines.remove_prefix(std::min(end + 1, lines.size()));
  }
  return masked.append(lines);
}

std::vector<std::string> Masks::found_in(std::string_view text) const {
  std::set<std::string> found;
  for (; !text.empty() && !values_by_form_.empty(); text.remove_prefix(1)) {
    if (const Match match = match_at(text); match.size > 0) {
      found.insert(*match.value);
      found.emplace(text.substr(0, match.size));
    }
  }
  return {found.begin(), found.end()};
}

}  // namespace provost::browser
