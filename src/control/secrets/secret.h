// A secret's value. It cannot be printed or serialised by accident, and is wiped when dropped.
#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <utility>

namespace provost {

class Secret {
 public:
  explicit Secret(std::string value) : value_(std::move(value)) {}
  Secret(const Secret&) = default;
  Secret(Secret&&) = default;
  Secret& operator=(const Secret&) = default;
  Secret& operator=(Secret&&) = default;
  ~Secret() { explicit_bzero(value_.data(), value_.size()); }

  std::string_view reveal() const { return value_; }

 private:
  std::string value_;
};

}  // namespace provost
