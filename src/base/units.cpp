#include "base/units.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "base/error.h"

namespace provost {
namespace {

struct Unit {
  std::string_view name;
  std::uint64_t scale;
};

constexpr std::array<Unit, 5> duration_units{
    {{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1000}, {"ms", 1}}};
constexpr std::array<Unit, 5> size_units{
    {{"TiB", 1024 * gibibyte}, {"GiB", gibibyte}, {"MiB", mebibyte}, {"KiB", kibibyte}, {"B", 1}}};

// Far above any real duration or size, and exact in a double.
constexpr double largest = 4e15;

struct Quantity {
  double amount = 0;
  std::string unit;  // lower case
};

std::optional<Quantity> take_quantity(std::string_view& text) {
  Quantity quantity;
  if (text.empty() || std::isdigit(static_cast<unsigned char>(text.front())) == 0) {
    return std::nullopt;
  }
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(),
                                              quantity.amount, std::chars_format::fixed);
  if (failure != std::errc{}) {
    return std::nullopt;
  }
  text.remove_prefix(end - text.data());
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  while (!text.empty() && std::isalpha(static_cast<unsigned char>(text.front())) != 0) {
    quantity.unit += static_cast<char>(std::tolower(text.front()));
    text.remove_prefix(1);
  }
  return quantity;
}

std::optional<std::uint64_t> size_scale(std::string_view unit) {
  if (unit.empty() || unit == "b") {
    return 1;
  }
  const std::size_t power = std::string_view("kmgt").find(unit.front());
  const std::string_view suffix = unit.substr(1);
  if (power == std::string_view::npos || !(suffix.empty() || suffix == "b" || suffix == "ib")) {
    return std::nullopt;
  }
  return kibibyte << (10 * power);
}

}  // namespace

Duration parse_duration(std::string_view text) {
  double total = 0;
  std::string_view rest = text;
  bool valid = !text.empty();
  while (valid && !rest.empty()) {
    const bool first = rest.size() == text.size();
    Quantity part = take_quantity(rest).value_or(Quantity{.unit = "?"});
    if (part.unit.empty() && first) {
      part.unit = "s";
    }
    const auto* unit = std::ranges::find(duration_units, part.unit, &Unit::name);
    valid = unit != duration_units.end();
    total += valid ? part.amount * static_cast<double>(unit->scale) : 0;
  }
  if (!valid || total > largest) {
    throw Error(ErrorKind::invalid,
                "`" + std::string(text) + "` is not a duration; write it like 500ms, 30s or 5m");
  }
  return Duration(std::llround(total));
}

std::uint64_t parse_size(std::string_view text) {
  std::string_view rest = text;
  const Quantity size = take_quantity(rest).value_or(Quantity{.unit = "?"});
  const std::optional<std::uint64_t> scale = size_scale(size.unit);
  if (!scale || !rest.empty() || size.amount * static_cast<double>(*scale) > largest) {
    throw Error(ErrorKind::invalid,
                "`" + std::string(text) + "` is not a size; write it like 512M or 2GiB");
  }
  return std::llround(size.amount * static_cast<double>(*scale));
}

std::string format_duration(Duration duration) {
  const auto count = static_cast<std::uint64_t>(std::max<Duration::rep>(duration.count(), 0));
  for (const Unit& unit : duration_units) {
    if (count >= unit.scale && count % unit.scale == 0) {
      return std::to_string(count / unit.scale) + std::string(unit.name);
    }
  }
  return "0s";
}

std::string format_size(std::uint64_t bytes) {
  for (const Unit& unit : size_units) {
    if (bytes >= unit.scale) {
      const std::uint64_t tenths = bytes % unit.scale * 10 / unit.scale;
      return std::to_string(bytes / unit.scale) + (tenths > 0 ? "." + std::to_string(tenths) : "") +
             " " + std::string(unit.name);
    }
  }
  return "0 B";
}

}  // namespace provost
