// Secrets in all the spellings that the redactor knows, indexed for a fast search. Immutable.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace provost {

struct NamedValue {
  std::string name;
  std::string value;  // one shorter than `shortest_secret` is left out
};

class SecretPatterns {
 public:
  explicit SecretPatterns(const std::vector<NamedValue>& secrets);
};

using SharedPatterns = std::shared_ptr<const SecretPatterns>;

}  // namespace provost
