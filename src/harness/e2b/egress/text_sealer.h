// Seals the literal text of added headers. An approval is for one exact request, so a subject that
// asks again must get the same sealed text as before. Safe to use from many threads.
#pragma once

#include <map>
#include <mutex>
#include <string>

namespace provost {
class SecretStore;
}

namespace provost::e2b {

class TextSealer {
 public:
  // Only the latest are remembered, and only by this daemon. Others' results tell a subject
  // nothing, even for the same text.
  std::string seal(SecretStore& store, const std::string& subject, const std::string& text,
                   const std::string& context);

 private:
  std::mutex mutex_;
  std::map<std::string, std::string> newer_;  // by the hash of what was asked
  std::map<std::string, std::string> older_;
};

}  // namespace provost::e2b
