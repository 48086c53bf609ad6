// What a build has said, line by line. Safe to use from many threads.
#pragma once

#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/fields.h"
#include "base/time.h"

namespace provost::e2b {

struct LogLine {
  Time at;
  std::string level;
  std::string message;
  std::string step;

  static void describe(auto& self, auto& field) {
    field("timestamp", self.at);
    field("level", self.level);
    field("message", self.message);
    field("step", self.step);
  }
};

// By the build's id, once that is over.
struct StoredLog {
  static constexpr std::string_view kind = "build log";

  std::vector<LogLine> lines;

  static void describe(auto& self, auto& field) { field("lines", self.lines); }
};

// As many from `offset` on as one reply takes.
std::vector<LogLine> page_of(const std::vector<LogLine>& lines, std::size_t offset);

class BuildLog {
 public:
  void begin_step(std::string step);
  void note(std::string_view message, const std::string& level = "info");
  // Beyond the log's limits, only the last lines are kept, for last_output().
  void add_output(std::string_view bytes);

  std::string step() const;
  // The last lines that the present step has printed.
  std::vector<LogLine> last_output();
  std::vector<LogLine> page(std::size_t offset) const;
  StoredLog whole() const;

 private:
  void end_line();

  mutable std::mutex mutex_;
  std::string step_ = "base";
  std::vector<LogLine> lines_;
  std::deque<LogLine> last_output_;
  std::string unfinished_;
  std::size_t output_bytes_ = 0;
  bool is_full_ = false;
};

}  // namespace provost::e2b
