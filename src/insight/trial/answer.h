// What the API answered, read by JSON pointers such as "/result/stdout/text".
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/document.h"

namespace provost::trial {

// What is absent, or of another type, reads as null, as empty or as nothing.
class Answer {
 public:
  Answer() = default;
  explicit Answer(json::value value) : value_(std::move(value)) {}

  const json::value& value() const { return value_; }
  Answer at(std::string_view pointer) const;
  std::string text(std::string_view pointer = "") const;
  std::optional<double> number(std::string_view pointer = "") const;
  bool is_true(std::string_view pointer = "") const;
  std::vector<Answer> items(std::string_view pointer = "") const;
  // The first item whose `key`, a pointer, has this text.
  std::optional<Answer> find(std::string_view pointer, std::string_view key,
                             std::string_view wanted) const;
  // Whether the text is anywhere in its JSON form.
  bool mentions(std::string_view wanted) const;

  // For typed results: `from_node<Observation>(Node(answer.document()))`, with contract/json.h.
  Document document() const { return {value_, "the daemon's answer", Keys::lenient}; }

 private:
  const json::value& below(std::string_view pointer) const;

  json::value value_;
};

}  // namespace provost::trial
