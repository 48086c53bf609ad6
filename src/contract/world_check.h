// The checks that ask another system what is true now. With `settle`, a time such as "30s", one
// that does not hold yet is asked again until that time is over.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/http/url.h"
#include "base/time.h"
#include "contract/channel.h"
#include "contract/json_conditions.h"

namespace provost {

struct HttpCheck {
  static constexpr std::string_view type = "http";
  std::string url;
  std::map<std::string, std::string> headers;
  HeaderSecret secret;
  std::optional<int> status;  // absent: any of 200 to 299
  JsonConditions json;
  std::optional<std::string> contains;
  std::string settle;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("url", self.url, required);
    field("headers", self.headers);
    HeaderSecret::describe(self.secret, field);
    field("status", self.status);
    field("json", self.json);
    field("contains", self.contains);
    field("settle", self.settle);
  }
};

// Dates or times as ISO 8601 has them, in UTC. `from` belongs to the range, and `to` does not.
struct TimeRange {
  std::string column;
  std::string from;
  std::string to;

  static void describe(auto& self, auto& field) {
    field("column", self.column, required);
    field("from", self.from, required);
    field("to", self.to, required);
  }
};

// Judges rows: those of its own read-only `statement`, or the action's if it has none or
// `equals_result` is set. Rows that a limit has cut never pass.
struct SqlCheck {
  static constexpr std::string_view type = "sql";
  std::string database;
  std::string statement;
  std::vector<JsonText> parameters;
  std::optional<std::uint64_t> max_rows;
  std::string secret;
  std::string certificate_authority;

  bool equals_result = false;  // the action's rows must be the statement's, in any order
  std::optional<TimeRange> time_range;
  std::map<std::string, JsonText> filters;  // by column, the value that every row has
  std::optional<std::uint64_t> rows;
  JsonConditions json;
  std::string settle;

  SqlCall call() const {
    return {database, statement, parameters, true, max_rows, secret, certificate_authority};
  }

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("database", self.database);
    field("statement", self.statement);
    field("parameters", self.parameters);
    field("max_rows", self.max_rows);
    field("secret", self.secret);
    field("certificate_authority", self.certificate_authority);
    field("equals_result", self.equals_result);
    field("time_range", self.time_range);
    field("filters", self.filters);
    field("rows", self.rows);
    field("json", self.json);
    field("settle", self.settle);
  }
};

// Every series of a PromQL query must be within the bounds.
struct MetricCheck {
  static constexpr std::string_view type = "metric";
  std::string url;  // of the Prometheus server
  std::string query;
  HeaderSecret secret;
  std::optional<double> at_least;
  std::optional<double> at_most;
  // How long it must hold without a break. Samples from before the action prove nothing, so this
  // should be longer than the interval of scraping.
  std::string lasting;
  std::string settle;

  std::string endpoint() const {
    return url.substr(0, url.find_last_not_of('/') + 1) + "/api/v1/query";
  }

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("url", self.url, required);
    field("query", self.query, required);
    HeaderSecret::describe(self.secret, field);
    field("at_least", self.at_least);
    field("at_most", self.at_most);
    field("for", self.lasting);
    field("settle", self.settle);
  }
};

// Nothing for SQLite. Throws `invalid` for an address that cannot be read.
std::optional<http::HostPort> server_of_database(const std::string& database);

// Of `settle` and `for`. Zero for no text. Throws `invalid` beyond an hour.
Duration window_of(const std::string& text);

}  // namespace provost
