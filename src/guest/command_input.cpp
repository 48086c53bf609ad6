#include "guest/command_input.h"

#include <unistd.h>

#include <cerrno>

namespace provost {

void CommandInput::connect(Descriptor target) {
  target_ = std::move(target);
  set_nonblocking(target_.get());
  if (has_ended_) {
    end();
  }
}

void CommandInput::add(std::string_view bytes) {
  if (!has_ended_ && !bytes.empty()) {
    blocks_.emplace_back(bytes);
    total_ += bytes.size();
  }
}

void CommandInput::end() {
  has_ended_ = true;
  if (blocks_.empty()) {
    target_.close();
  }
}

void CommandInput::close() {
  blocks_.clear();
  end();
}

std::size_t CommandInput::pass_on() {
  std::size_t passed = 0;
  while (target_ && !blocks_.empty()) {
    const std::string_view rest = std::string_view(blocks_.front()).substr(offset_);
    const ssize_t count = write(target_.get(), rest.data(), rest.size());
    if (count <= 0) {
      if (count < 0 && errno != EAGAIN && errno != EINTR) {
        close();
      }
      break;
    }
    passed += count;
    offset_ += count;
    if (offset_ == blocks_.front().size()) {
      blocks_.pop_front();
      offset_ = 0;
    }
  }
  if (has_ended_) {
    end();
  }
  return passed;
}

}  // namespace provost
