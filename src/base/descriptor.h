// The one owner of a file descriptor, and blocking reads and writes on descriptors.
// Everything opened here is close-on-exec.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/time.h"

namespace provost {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(); }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }
  void close();

 private:
  int number_ = -1;
};

struct Pipe {
  Descriptor read_end;
  Descriptor write_end;
};

Pipe make_pipe();
Descriptor duplicate(int descriptor);
void set_nonblocking(int descriptor);

// Returns 0 only at the end of the input.
std::size_t read_some(int descriptor, std::span<char> buffer);

// Up to `size` bytes from `offset`; fewer only at the end of the file.
std::string read_at(int descriptor, std::uint64_t offset, std::size_t size);

// Hands the rest of the input to `consume`, a block at a time.
void read_blocks(int descriptor, const std::function<void(std::string_view)>& consume);

// The rest of the input. Throws `too_large`, naming `what`, beyond `limit` bytes.
std::string read_to_end(int descriptor, std::size_t limit, std::string_view what);

// Waits for room if the descriptor is non-blocking. The program must ignore SIGPIPE.
void write_all(int descriptor, std::string_view bytes);

// False if `timeout` passed first.
bool wait_readable(int descriptor, Duration timeout);

// Lets one thread wake another that is in poll().
class Wakeup {
 public:
  Wakeup();

  int descriptor() const { return event_.get(); }
  void wake() const;
  void clear() const;

 private:
  Descriptor event_;
};

}  // namespace provost
