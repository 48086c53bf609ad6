// How an import or a build tells its caller what it is doing. Each function may throw to stop it.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace provost {

struct Progress {
  std::function<void(const std::string& line)> note = [](const std::string&) {};
  // What build steps print. Without it, the error of a failed step quotes that.
  std::function<void(std::string_view bytes)> output;
  // Called about once a second while nothing else happens.
  std::function<void()> check = [] {};
};

}  // namespace provost
