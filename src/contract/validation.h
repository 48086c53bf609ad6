// The rules that several kinds of input share. Each throws `invalid` and names `what`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "base/units.h"

namespace provost {

// Of a command that is given as one line for a shell.
constexpr std::size_t longest_command = 64 * kibibyte;

[[noreturn]] void refuse_input(const std::string& complaint);

// An id or a name chosen by the caller: 1 to 128 of A-Z a-z 0-9 . _ : -, starting with a letter or
// a digit. Such a name is safe in a URL and in a file name.
bool is_valid_name(std::string_view name);
void validate_name(std::string_view name, std::string_view what);

// Text that goes to a system call: no NUL byte, at most `longest` bytes.
void validate_text(std::string_view text, std::size_t longest, std::string_view what);

// A path inside the workspace: relative, without `.` or `..` parts.
void validate_workspace_path(std::string_view path, std::string_view what);
void validate_absolute_path(std::string_view path, std::string_view what);

void validate_count(std::size_t count, std::size_t most, std::string_view what);
void validate_globs(const std::vector<std::string>& patterns, std::string_view what);
void validate_timeout(Duration timeout);

}  // namespace provost
