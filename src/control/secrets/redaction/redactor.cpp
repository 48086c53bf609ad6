#include "control/secrets/redaction/redactor.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

namespace provost {
namespace {

constexpr std::size_t most_passed_early = 3;

}  // namespace

void Redactor::use(SharedPatterns patterns) {
  if (patterns == patterns_) {
    return;
  }
  patterns_ = std::move(patterns);
  noted_.clear();
  state_ = 0;
  // What the old patterns matched stays masked.
  const auto old_masks = std::exchange(masks_, {});
  search(held(), held_from_);
  std::vector<Mask> all;
  std::ranges::merge(old_masks, masks_, std::back_inserter(all), {}, &Mask::end, &Mask::end);
  masks_.clear();
  for (const Mask& mask : all) {
    add_mask(mask.begin, mask.end, mask.name);
  }
}

void Redactor::feed(std::string_view bytes, const Sink& sink) {
  search(bytes, held_from_ + held().size());
  const std::size_t size = held().size() + bytes.size();
  const std::size_t decided = patterns_ ? patterns_->first_undecided(held(), bytes) : size;
  const bool passes_all = style_ == MaskStyle::same_length && size - decided <= most_passed_early;
  pass_on(held_from_ + (passes_all ? size : decided), bytes, sink);
  hold(decided, bytes);
}

void Redactor::finish(const Sink& sink) {
  pass_on(held_from_ + held().size(), {}, sink);
  hold(held().size(), {});
  state_ = 0;
}

void Redactor::search(std::string_view bytes, std::uint64_t position) {
  if (!patterns_) {
    return;
  }
  const auto on_match = [&](std::size_t end, const SecretPatterns::Spelling& spelling) {
    note_found(spelling);
    add_mask(position + end - spelling.size, position + end, spelling.names.front());
  };
  state_ = patterns_->search(state_, bytes, on_match);
}

void Redactor::note_found(const SecretPatterns::Spelling& longest) {
  const auto* spelling = &longest;
  for (; spelling != nullptr && noted_.insert(spelling).second; spelling = spelling->suffix) {
    found_.insert(spelling->names.begin(), spelling->names.end());
  }
}

// No mask so far ends after `end`.
void Redactor::add_mask(std::uint64_t begin, std::uint64_t end, const std::string& name) {
  while (!masks_.empty() && masks_.back().begin >= begin) {
    masks_.pop_back();
  }
  if (!masks_.empty() && masks_.back().end > begin) {
    masks_.back().end = end;
  } else {
    masks_.push_back({begin, end, name});
  }
}

// `bytes` follow what is held.
void Redactor::pass_on(std::uint64_t until, std::string_view bytes, const Sink& sink) {
  while (passed_until_ < until) {
    if (masks_.empty() || masks_.front().begin > passed_until_) {
      pass_on_plain(masks_.empty() ? until : std::min(until, masks_.front().begin), bytes, sink);
      continue;
    }
    const Mask& mask = masks_.front();
    const std::uint64_t end = std::min(until, mask.end);
    if (style_ == MaskStyle::label) {
      if (mask.begin == passed_until_) {
        sink("[secret:" + mask.name + "]");
      }
    } else if (end > passed_until_) {
      sink(std::string(end - passed_until_, '*'));
    }
    passed_until_ = std::max(passed_until_, end);
    if (mask.end == end) {
      masks_.pop_front();
    }
  }
}

void Redactor::pass_on_plain(std::uint64_t until, std::string_view bytes, const Sink& sink) {
  const std::uint64_t bytes_from = held_from_ + held().size();
  const std::string_view source = passed_until_ < bytes_from
                                      ? held().substr(passed_until_ - held_from_)
                                      : bytes.substr(passed_until_ - bytes_from);
  const std::string_view piece = source.substr(0, until - passed_until_);
  sink(piece);
  passed_until_ += piece.size();
}

// Keeps what is held and `bytes`, but for the first `decided` of them all.
void Redactor::hold(std::size_t decided, std::string_view bytes) {
  const std::size_t dropped = std::min(decided, held().size());
  buffer_start_ += dropped;
  // Moving the rest down each time would take quadratic time for one-byte writes.
  if (buffer_start_ >= held().size()) {
    buffer_.erase(0, std::exchange(buffer_start_, 0));
  }
  buffer_.append(bytes.substr(decided - dropped));
  held_from_ += decided;
}

std::string redact(const SharedPatterns& patterns, std::string_view text, MaskStyle style) {
  std::string result;
  result.reserve(text.size());
  const Redactor::Sink sink = [&](std::string_view piece) { result += piece; };
  Redactor redactor(patterns, style);
  redactor.feed(text, sink);
  redactor.finish(sink);
  return result;
}

}  // namespace provost
