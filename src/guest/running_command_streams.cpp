// The part of RunningCommand that connects and serves its input, its output and its terminal.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/frame.h"
#include "guest/running_command.h"
#include "guest/terminal.h"

namespace provost {
namespace {

constexpr long fullest_terminal = 128 * kibibyte;
constexpr int large_pipe = mebibyte;

}  // namespace

// Returns the command's ends.
std::array<Descriptor, 3> RunningCommand::connect_streams() {
  if (start_.command.terminal) {
    Terminal terminal = open_terminal(*start_.command.terminal);
    input_.connect(duplicate(terminal.outer.get()));
    output_pipes_[0] = std::move(terminal.outer);
    inner_terminal_ = std::move(terminal.inner);
    const int inner = inner_terminal_.get();
    return {duplicate(inner), duplicate(inner), duplicate(inner)};
  }
  Pipe input = make_pipe();
  Pipe output = make_pipe();
  Pipe errors = make_pipe();
  if (start_.command.program == Program::files) {
    fcntl(input.write_end.get(), F_SETPIPE_SZ, large_pipe);
    fcntl(output.write_end.get(), F_SETPIPE_SZ, large_pipe);
  }
  input_.connect(std::move(input.write_end));
  output_pipes_ = {std::move(output.read_end), std::move(errors.read_end)};
  for (const Descriptor& pipe : output_pipes_) {
    set_nonblocking(pipe.get());
  }
  return {std::move(input.read_end), std::move(output.write_end), std::move(errors.write_end)};
}

void RunningCommand::add_input(std::string_view bytes) {
  input_.add(bytes);
  pass_input();
}

void RunningCommand::end_input() {
  if (start_.command.terminal) {
    add_input("\x04");
  } else {
    input_.end();
  }
}

void RunningCommand::resize(TerminalSize size) {
  if (inner_terminal_) {
    resize_terminal(output_pipes_[0].get(), size);
  } else if (start_.command.terminal) {
    start_.command.terminal = size;
  }
}

void RunningCommand::watch_pipes(std::span<pollfd, pipe_count> pipes, bool wants_output) const {
  const bool reads = wants_output && output_.has_room();
  pipes[0] = {input_.descriptor_to_watch(), POLLOUT};
  pipes[1] = {reads ? output_pipes_[0].get() : -1, POLLIN};
  if (awaits_start_) {
    pipes[1].fd = start_failures_.get();  // which is closed when the program is tried
  }
  pipes[2] = {reads ? output_pipes_[1].get() : -1, POLLIN};
}

void RunningCommand::serve_pipes(std::span<const pollfd, pipe_count> pipes) {
  if (pipes[0].revents != 0) {
    pass_input();
  }
  if (pipes[1].revents != 0 && awaits_start_) {
    note_start((pipes[1].revents & POLLIN) != 0);
  } else if (pipes[1].revents != 0) {
    pass_output(Stream::standard_output);
  }
  if (pipes[2].revents != 0) {
    // A program often complains of a full disk just before it frees the space.
    disk_was_full_ |= !around_.settings.measure_disk && around_.disk.check() != DiskLevel::has_room;
    pass_output(Stream::standard_error);
  }
}

void RunningCommand::pass_input() {
  if (const std::size_t count = input_.pass_on(); count > 0 && output_.channel()) {
    around_.outbox +=
        encode_frame(GuestFrame::input_taken, std::to_string(count), *output_.channel());
  }
}

// Returns how much there was to read.
std::size_t RunningCommand::pass_output(Stream stream) {
  Descriptor& pipe = output_pipes_.at(static_cast<std::size_t>(stream));
  if (!around_.block) {
    around_.block = std::make_unique_for_overwrite<OutputBlock>();
  }
  OutputBlock& block = *around_.block;
  const ssize_t count = pipe ? read(pipe.get(), block.data(), block.size()) : 0;
  if (count <= 0) {
    // A terminal's end is EIO.
    if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
      pipe.close();
    }
    return 0;
  }
  std::string_view bytes(block.data(), count);
  const std::uint64_t limit = start_.command.output_limit;
  if (limit > 0 && bytes.size() > limit - output_bytes_) {
    bytes = bytes.substr(0, limit - output_bytes_);
    stop(EndReason::output_limit);
    // Output is lost even if the main process has already ended.
    stop_reason_ = stop_reason_.value_or(EndReason::output_limit);
  }
  output_bytes_ += bytes.size();
  if (!bytes.empty()) {
    output_.add(stream, bytes);
  }
  return count;
}

// All that the main process wrote is in the pipes, but what lives on may never stop adding to it.
void RunningCommand::pass_last_output() {
  for (const Stream stream : {Stream::standard_output, Stream::standard_error}) {
    Descriptor& pipe = output_pipes_.at(static_cast<std::size_t>(stream));
    const long capacity = pipe ? fcntl(pipe.get(), F_GETPIPE_SZ) : 0;
    for (long left = capacity < 0 ? fullest_terminal : capacity; left > 0;) {
      const auto count = static_cast<long>(pass_output(stream));
      left = count == 0 ? 0 : left - count;
    }
    if (pipe && is_living()) {
      around_.abandoned_pipes.push_back(std::move(pipe));
    }
  }
  constexpr std::string_view remark =
      "provost: the daemon stopped while the command's input was open, so that input ended there\n";
  const std::uint64_t limit = start_.command.output_limit;
  if (input_was_cut_ && (limit == 0 || output_bytes_ + remark.size() <= limit)) {
    output_.add(Stream::standard_error, remark);
  }
}

// In a living environment the DiskWarden watches the disk for all commands.
}  // namespace provost
