#include "base/log.h"

#include <unistd.h>

#include "base/text.h"
#include "base/time.h"

namespace provost {

void log_line(std::string_view message) noexcept {
  const std::string line = format_time(now()) + " " + printable(message) + "\n";
  // With the log itself failing there is nowhere left to say so.
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

}  // namespace provost
