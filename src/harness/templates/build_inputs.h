// What a build step takes in besides its own text.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace provost {

// A hash of the names, contents, permissions and link targets in a host file or folder. `check`
// is called often, and throws to stop. Throws `invalid` for what cannot be copied.
std::string hash_tree(const std::string& path, const std::function<void()>& check);

// Replaces $NAME and ${NAME}, by nothing if there is no such variable, and $$ by $.
std::string expand_variables(std::string_view text, const std::map<std::string, std::string>& env);

}  // namespace provost
