// A statement's result as JSON, the same for every database:
//
//   {"columns":["n"],"rows":[{"n":3}],"row_count":1,"truncated":false,"affected_rows":0}
//
// `row_count` counts the rows that are there. `truncated` says that the statement had more.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace provost {

// Each gives one value as JSON. What a JSON reader would not get back unchanged becomes a string.
std::string text_cell(std::string_view text);
std::string decimal_cell(std::string_view digits);  // as in "-12.50"
std::string float_cell(double number);
std::string json_cell(std::string_view text);

class Rows {
 public:
  // A name that is taken gets a suffix: id, id_2.
  Rows(const std::vector<std::string>& columns, std::uint64_t max_rows);

  // One cell for each column. A row beyond `max_rows` or `largest_channel_output` cuts the result.
  void add(const std::vector<std::string>& cells);
  void cut() { is_cut_ = true; }
  bool is_cut() const { return is_cut_; }

  std::string finish(std::uint64_t affected_rows) &&;

 private:
  std::vector<std::string> keys_;  // as JSON
  std::uint64_t max_rows_;
  std::uint64_t count_ = 0;
  std::string text_;
  bool is_cut_ = false;
};

}  // namespace provost
