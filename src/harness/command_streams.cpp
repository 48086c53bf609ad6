#include "harness/command_streams.h"

#include <thread>

#include "contract/living_environment.h"
#include "harness/saving.h"

namespace provost {
namespace {

// The guest holds the output meanwhile, and in the end the command.
constexpr int most_writes_repeated = 600;
constexpr Duration pause_between_writes(100);
constexpr std::uint64_t longest_movable_output = 16 * mebibyte;

}  // namespace

void CommandStreams::make_lasting(std::function<bool()> is_stopping) {
  is_lasting_ = true;
  log_.make_lasting([this, is_stopping = std::move(is_stopping), repeated = 0]() mutable {
    if (is_stopping()) {
      throw Detached();
    }
    std::this_thread::sleep_for(pause_between_writes);
    return ++repeated < most_writes_repeated && !live_.interrupts().cancelled();
  });
}

void CommandStreams::take_up() {
  is_taken_up_ = true;
  log_.take_up();
  announce_output();
}

CommandLinks CommandStreams::links(const std::string* given, bool is_streamed) {
  CommandLinks links{.interrupts = &live_.interrupts()};
  links.output = [this](Stream stream, std::string_view bytes) {
    if (const BlobWriter* writer = log_.append(stream, bytes)) {
      live_.announce_output(stream, writer->descriptor(), writer->size());
    }
  };
  // How much of a given input an earlier daemon has passed on is not known, so it ends there.
  if (given != nullptr && !is_taken_up_) {
    links.input = input_from_text(*given);
  } else if (given == nullptr && is_streamed) {
    links.input = streamed_input();
  }
  if (is_lasting_) {
    links.kept_output = [this](Stream stream) -> std::uint64_t {
      return is_movable_ && log_.kept(stream) < longest_movable_output ? 0 : log_.kept(stream);
    };
    links.on_start = [this](int pid) { live_.announce_pid(pid); };
  }
  if (is_taken_up_) {
    links.resume_at = {log_.kept(Stream::standard_output), log_.kept(Stream::standard_error)};
  }
  return links;
}

ExecutionResult CommandStreams::finish(const Ending& ending, std::size_t excerpt_size) {
  log_.finish(ending);
  announce_output();
  ExecutionResult result = read_result(ending, log_, excerpt_size);
  if (has_streamed_input_ && !is_taken_up_) {
    result.streamed_input_hash = input_hash_.hash();
  }
  return result;
}

void CommandStreams::save(Operation& operation) {
  log_.finish();
  announce_output();
  save_output(operation, log_);
}

InputSource CommandStreams::streamed_input() {
  return [this](std::size_t at_most) {
    std::optional<std::string> bytes = live_.take_input(at_most);
    if (bytes && !bytes->empty()) {
      input_hash_.update(*bytes);
      has_streamed_input_ = true;
    }
    return bytes;
  };
}

// For what the redactor has held back until the end, or an earlier daemon has written.
void CommandStreams::announce_output() {
  for (const Stream stream : both_streams) {
    if (const BlobWriter* writer = log_.find(stream)) {
      live_.announce_output(stream, writer->descriptor(), writer->size());
    }
  }
}

}  // namespace provost
