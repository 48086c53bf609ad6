// The check `sql`.

#include <algorithm>

#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"
#include "verifier/settling.h"

namespace provost {
namespace {

constexpr std::size_t largest_rows = 17 * mebibyte;

// As the SQL channel writes them.
struct Rows {
  Rows(std::string json_text, std::string_view source) : text(std::move(json_text)) {
    json::value parsed = parse_json(text, source);
    json::object* members = parsed.if_object();
    if (members == nullptr || !(*members)["rows"].is_array() || !(*members)["columns"].is_array()) {
      throw Error(std::string(source) + " holds no rows");
    }
    rows = std::move((*members)["rows"].get_array());
    columns = std::move((*members)["columns"].get_array());
    is_cut = (*members)["truncated"] == true;
  }

  std::string text;
  json::array columns;
  json::array rows;
  bool is_cut = false;
};

std::string output_of(const Case& action) {
  const OutputExcerpt& output = action.result.standard_output;
  const Artifact* log = action.operation.find_artifact(ArtifactKind::standard_output);
  return log == nullptr ? output.text
                        : read_to_end(action.world.open(*log).get(), largest_rows, "the output");
}

const json::value* cell_of(const json::value& row, std::string_view column) {
  return row.is_object() ? row.get_object().if_contains(column) : nullptr;
}

// A date, or a time in UTC as PostgreSQL, SQLite or RFC 3339 write it.
std::optional<Time> instant_of(std::string text) {
  constexpr std::size_t date_size = 10;
  for (const std::string_view zone : {"+00:00", "+00", "Z"}) {
    text.resize(text.size() - (text.ends_with(zone) ? zone.size() : 0));
  }
  if (text.size() == date_size) {
    text += "T00:00:00";
  } else if (text.size() > date_size && text[date_size] == ' ') {
    text[date_size] = 'T';
  }
  return parse_time(text + "Z");
}

std::optional<std::string> find_out_of_range(const Rows& rows, const TimeRange& range) {
  const std::optional<Time> from = instant_of(range.from);
  const std::optional<Time> to = instant_of(range.to);
  if (!from || !to) {
    throw Error("`from` and `to` must be dates, or times in UTC");
  }
  for (const json::value& row : rows.rows) {
    const json::value* cell = cell_of(row, range.column);
    if (cell == nullptr) {
      return "the rows have no column " + in_backticks(range.column);
    }
    const std::optional<Time> at =
        cell->is_string() ? instant_of(std::string(cell->get_string())) : std::nullopt;
    if (!at || *at < *from || *at >= *to) {
      return ("a row has " + range.column)
          .append(" ")
          .append(exact_json(*cell))
          .append(", which is not from ")
          .append(range.from)
          .append(" up to ")
          .append(range.to);
    }
  }
  return std::nullopt;
}

std::optional<std::string> find_unfiltered(const Rows& rows, const SqlCheck& check) {
  for (const auto& [column, wanted] : check.filters) {
    for (const json::value& row : rows.rows) {
      const json::value* cell = cell_of(row, column);
      if (cell == nullptr) {
        return "the rows have no column " + in_backticks(column);
      }
      if (const std::string found = exact_json(*cell); found != wanted.text) {
        return ("a row has " + column)
            .append(" ")
            .append(found)
            .append(", not ")
            .append(wanted.text);
      }
    }
  }
  return std::nullopt;
}

// Columns count by their place, so that other names for them make no difference.
std::vector<std::string> sorted_values(const Rows& rows) {
  std::vector<std::string> lines;
  for (const json::value& row : rows.rows) {
    json::array values;
    for (const json::value& column : rows.columns) {
      const json::value* cell = column.is_string() ? cell_of(row, column.get_string()) : nullptr;
      values.push_back(cell == nullptr ? json::value() : *cell);
    }
    lines.push_back(exact_json(values));
  }
  std::ranges::sort(lines);
  return lines;
}

std::optional<std::string> find_difference(const Rows& given, const Rows& reference) {
  if (reference.is_cut) {
    throw Error("the check's own rows were cut; raise its `max_rows`");
  }
  const std::vector<std::string> left = sorted_values(given);
  const std::vector<std::string> right = sorted_values(reference);
  const auto [own, other] = std::ranges::mismatch(left, right);
  if (own == left.end() && other == right.end()) {
    return std::nullopt;
  }
  return other == right.end() || (own != left.end() && *own < *other)
             ? "the result has the row " + *own + ", which the check's statement does not give"
             : "the result lacks the row " + *other;
}

std::optional<std::string> find_fault(const Rows& rows, const SqlCheck& check) {
  if (rows.is_cut) {
    return "the rows were cut after " + std::to_string(rows.rows.size()) + ", so some are missing";
  }
  if (check.rows && rows.rows.size() != *check.rows) {
    return count_of(rows.rows.size(), "row") + ", not " + std::to_string(*check.rows);
  }
  // What holds of every row holds of none too, as over a year that has no data.
  if (rows.rows.empty() && !check.rows && !check.equals_result &&
      (check.time_range || !check.filters.empty())) {
    return "there are no rows; `rows: 0` says that this is right";
  }
  std::optional<std::string> fault =
      check.time_range ? find_out_of_range(rows, *check.time_range) : std::nullopt;
  fault = fault ? fault : find_unfiltered(rows, check);
  return fault || check.json.empty() ? fault : find_unmet(check.json, rows.text);
}

Reading read_rows(const SqlCheck& check, std::size_t check_number, const Case& action) {
  std::optional<Rows> own;
  if (!check.database.empty()) {
    ChannelReply reply = action.world.ask(check.call(), check_number);
    if (reply.delivery != Delivery::succeeded) {
      throw Error(reply.problem);
    }
    own.emplace(std::move(reply.output), "the database's reply");
  }
  std::optional<Rows> given;
  if (!own || check.equals_result) {
    given.emplace(output_of(action), "the action's output");
  }
  const Rows& judged = given ? *given : *own;
  std::optional<std::string> fault = find_fault(judged, check);
  if (!fault && check.equals_result) {
    fault = find_difference(*given, *own);
  }
  return {!fault, fault.value_or(count_of(judged.rows.size(), "row")),
          sha256(own ? own->text : judged.text)};
}

}  // namespace

void judge(const SqlCheck& check, std::size_t check_number, const Case& action,
           Judgement& judgement) {
  judge_by_reading([&] { return read_rows(check, check_number, action); }, window_of(check.settle),
                   {}, action.world, judgement);
}

}  // namespace provost
