#include "insight/metrics/figures.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace provost::metrics {
namespace {

constexpr std::size_t most_names_of_a_family = 100;
constexpr std::string_view sum_of_samples = "sum";

std::int64_t rounded_up_to_two_digits(std::int64_t number) {
  std::int64_t unit = 1;
  while (number > 100 * unit) {
    unit *= 10;
  }
  return (number + unit - 1) / unit * unit;
}

}  // namespace

// A line for each: the value, a space and the name. Reports read thousands, and JSON is slower.
Figures Figures::parse(std::string_view stored) {
  Figures figures;
  while (!stored.empty()) {
    const std::string_view line = stored.substr(0, stored.find('\n'));
    const std::size_t space = line.find(' ');
    const auto value = parse_number<std::int64_t>(line.substr(0, space));
    if (!value || space == std::string_view::npos) {
      throw Error("the stored figure " + in_backticks(line) + " is damaged");
    }
    figures.values_.emplace_hint(figures.values_.end(), line.substr(space + 1), *value);
    stored.remove_prefix(std::min(line.size() + 1, stored.size()));
  }
  return figures;
}

std::string Figures::stored() const {
  std::string text;
  for (const auto& [name, value] : values_) {
    text.append(std::to_string(value)).append(" ").append(name).append("\n");
  }
  return text;
}

std::int64_t Figures::operator[](std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? 0 : found->second;
}

Figures::Values Figures::family(std::string_view start) const {
  Values found;
  for (auto one = values_.lower_bound(start); one != values_.end() && one->first.starts_with(start);
       ++one) {
    found.emplace_hint(found.end(), one->first.substr(start.size()), one->second);
  }
  return found;
}

std::int64_t Figures::total(std::string_view start) const {
  Figures sum;
  for (const auto& [rest, value] : family(start)) {
    sum.add(start, value);
  }
  return sum[start];
}

void Figures::add(std::string_view name, std::int64_t amount) {
  if (amount == 0) {
    return;
  }
  const auto place = values_.lower_bound(name);
  if (place == values_.end() || place->first != name) {
    values_.emplace_hint(place, name, amount);
  } else if (__builtin_add_overflow(place->second, amount, &place->second)) {
    place->second = std::numeric_limits<std::int64_t>::max() * (amount > 0 ? 1 : -1);
  } else if (place->second == 0) {
    values_.erase(place);
  }
}

void Figures::add(std::string_view start, std::string_view rest, std::int64_t amount) {
  add(std::string(start) + printable(rest), amount);
}

void Figures::add(const Figures& other, int sign) {
  for (const auto& [name, value] : other.values_) {
    add(name, sign * value);
  }
}

void Figures::add_to_tally(const Figures& change) {
  std::map<std::string_view, std::size_t> sizes{{figure::blocked, family(figure::blocked).size()},
                                                {figure::system, family(figure::system).size()}};
  for (const auto& [name, value] : change.values_) {
    const auto size = sizes.find(std::string_view(name).substr(0, name.find(':') + 1));
    if (size != sizes.end() && !values_.contains(name) &&
        (value < 0 || ++size->second > most_names_of_a_family)) {
      add(size->first, all_others, value);
    } else if (!name.starts_with('_')) {
      add(name, value);
    }
  }
}

Figures Figures::only_rises() const {
  Figures rises = *this;
  std::erase_if(rises.values_, [](const auto& one) { return one.second < 0; });
  return rises;
}

void Figures::add_sample(std::string_view histogram, Duration sample) {
  const std::int64_t milliseconds = std::max<std::int64_t>(sample.count(), 0);
  add(histogram, std::to_string(rounded_up_to_two_digits(milliseconds)), 1);
  add(histogram, sum_of_samples, milliseconds);
}

std::map<std::int64_t, std::int64_t> Figures::samples(std::string_view histogram) const {
  std::map<std::int64_t, std::int64_t> counts;
  for (const auto& [rest, count] : family(histogram)) {
    if (const auto milliseconds = parse_number<std::int64_t>(rest)) {
      counts[*milliseconds] = count;
    }
  }
  return counts;
}

std::int64_t Figures::sample_count(std::string_view histogram) const {
  return total(histogram) - sample_sum(histogram);
}

std::int64_t Figures::sample_sum(std::string_view histogram) const {
  return (*this)[std::string(histogram).append(sum_of_samples)];
}

std::optional<double> Figures::percentile(std::string_view histogram, int percent) const {
  std::int64_t rank = ((sample_count(histogram) * percent) + 99) / 100;
  for (const auto& [milliseconds, count] : samples(histogram)) {
    rank -= count;
    if (rank <= 0) {
      return static_cast<double>(milliseconds);
    }
  }
  return std::nullopt;
}

std::optional<double> ratio(double numerator, std::int64_t denominator) {
  return denominator > 0 ? std::optional(numerator / static_cast<double>(denominator))
                         : std::nullopt;
}

}  // namespace provost::metrics
