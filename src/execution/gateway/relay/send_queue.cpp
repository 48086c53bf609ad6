#include "execution/gateway/relay/send_queue.h"

#include <utility>

#include "base/units.h"

namespace provost {

void SendQueue::keep_lent() {
  if (lent_.empty()) {
    return;
  }
  // Small pieces share a block, or each byte could cost a string.
  if (blocks_.empty() || blocks_.back().size() >= 4 * kibibyte) {
    blocks_.emplace_back();
  }
  kept_size_ += lent_.size();
  blocks_.back() += std::exchange(lent_, {});
}

void SendQueue::move_to(std::string& outbox, std::size_t count) {
  while (count > 0 && !blocks_.empty()) {
    const std::string_view part = std::string_view(blocks_.front()).substr(taken_, count);
    outbox += part;
    count -= part.size();
    kept_size_ -= part.size();
    taken_ += part.size();
    if (taken_ == blocks_.front().size()) {
      blocks_.pop_front();
      taken_ = 0;
    }
  }
  outbox += lent_.substr(0, count);
  lent_.remove_prefix(count);
}

}  // namespace provost
