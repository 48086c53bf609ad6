#include "guest/backlog.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/units.h"

namespace provost {
namespace {

constexpr std::size_t smallest_block = 16 * kibibyte;

}  // namespace

void Backlog::append(std::string_view bytes) {
  if (blocks_.empty() || blocks_.back().size() >= smallest_block) {
    blocks_.emplace_back();
  }
  blocks_.back() += bytes;
  end_ += bytes.size();
}

void Backlog::drop_before(std::uint64_t offset) {
  start_ = std::clamp(offset, start_, end_);
  if (start_ >= memory_start_) {
    file_.close();
  }
  while (!blocks_.empty() && memory_start_ + blocks_.front().size() <= start_) {
    memory_start_ += blocks_.front().size();
    blocks_.pop_front();
  }
}

std::string Backlog::read(std::uint64_t offset, std::size_t at_most) const {
  if (offset < memory_start_) {
    return read_at(file_.get(), offset - file_start_,
                   std::min<std::uint64_t>(at_most, memory_start_ - offset));
  }
  offset -= memory_start_;
  for (const std::string& block : blocks_) {
    if (offset < block.size()) {
      return block.substr(offset, at_most);
    }
    offset -= block.size();
  }
  return "";
}

void Backlog::spill(const std::string& folder) {
  if (!file_ && !blocks_.empty()) {
    file_ = Descriptor(open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
    file_start_ = memory_start_;
  }
  for (; file_ && !blocks_.empty(); blocks_.pop_front()) {
    const std::string& block = blocks_.front();
    const auto position = static_cast<off_t>(memory_start_ - file_start_);
    if (pwrite(file_.get(), block.data(), block.size(), position) != std::ssize(block)) {
      return;
    }
    memory_start_ += block.size();
  }
}

}  // namespace provost
