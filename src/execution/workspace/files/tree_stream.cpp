#include "execution/workspace/files/tree_stream.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace provost {

struct Checksum::State {
  XXH3_state_t hash{};
};

Checksum::Checksum() : state_(std::make_unique<State>()) {
  XXH3_128bits_reset(&state_->hash);
}

Checksum::~Checksum() = default;

void Checksum::update(std::string_view bytes) {
  XXH3_128bits_update(&state_->hash, bytes.data(), bytes.size());
}

std::string Checksum::take() {
  XXH128_canonical_t sum;
  XXH128_canonicalFromHash(&sum, XXH3_128bits_digest(&state_->hash));
  XXH3_128bits_reset(&state_->hash);
  return {std::begin(sum.digest), std::end(sum.digest)};
}

}  // namespace provost
