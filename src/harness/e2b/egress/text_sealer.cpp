#include "harness/e2b/egress/text_sealer.h"

#include <utility>

#include "base/hash.h"
#include "control/secrets/secret_store.h"

namespace provost::e2b {

std::string TextSealer::seal(SecretStore& store, const std::string& subject,
                             const std::string& text, const std::string& context) {
  constexpr std::size_t most_in_generation = 2048;
  const std::string key = sha256(subject + '\0' + context + '\0' + text);
  const std::scoped_lock lock(mutex_);
  if (const auto known = newer_.find(key); known != newer_.end()) {
    return known->second;
  }
  const auto old = older_.find(key);
  std::string sealed =
      old == older_.end() ? store.key_for_sealing().seal(text, context) : old->second;
  if (newer_.size() == most_in_generation) {
    older_ = std::exchange(newer_, {});
  }
  newer_.emplace(key, sealed);
  return sealed;
}

}  // namespace provost::e2b
