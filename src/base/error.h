// Faults. An Error says what was being done, to what, and where it can, what would fix it.
// A denial or an absence is a value, not an Error.
#pragma once

#include <cerrno>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace provost {

// Whose fault it is. The API turns this into a status code.
enum class ErrorKind : std::uint8_t {
  internal,
  invalid,
  unauthenticated,
  forbidden,
  not_found,
  conflict,
  too_large,
  unsupported,  // well-formed, but this host or this version cannot do it
  unavailable,  // try again later
};

class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message) : Error(ErrorKind::internal, message) {}
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

// A failed system call. Reads "cannot ACTION OBJECT: No such file or directory".
class SystemError : public Error {
 public:
  SystemError(int code, std::string_view action, std::string_view object = {});

  int code() const { return code_; }

 private:
  int code_;
};

// Passes a system call's result through, or throws SystemError if it is negative.
template <class Result>
Result check_call(Result result, std::string_view action, std::string_view object = {}) {
  if (result < 0) {
    throw SystemError(errno, action, object);
  }
  return result;
}

// Repeats a system call that a signal interrupted.
template <class Call>
auto retry_interrupted(const Call& call) {
  while (true) {
    const auto result = call();
    if (result >= 0 || errno != EINTR) {
      return result;
    }
  }
}

}  // namespace provost
