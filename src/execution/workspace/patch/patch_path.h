// Which paths a patch may name, and how it writes them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace provost {

// Whether some file system takes this name for `.git`: in any case, with the characters that HFS+
// ignores, or with the endings, streams, short name and backslashes of NTFS.
bool is_git_name(std::string_view name);

// Relative, shorter than PATH_MAX, and without an empty part, `.`, `..` or a git name.
bool is_patchable_path(std::string_view path);

// As git does: in double quotes with C escapes, if it has any unusual byte.
std::string quote_path(std::string_view path);
std::optional<std::string> unquote_path(std::string_view text);

// A path as a message shows it: short, and unable to steer a terminal.
std::string shown_path(std::string_view path);

}  // namespace provost
