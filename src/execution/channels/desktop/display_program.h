// A program that a desktop consists of. It ends with its owner, and with the driver.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"

namespace provost::desktop {

std::optional<std::string> find_on_path(const std::string& name);

class DisplayProgram {
 public:
  // `passed` becomes its descriptor 3.
  explicit DisplayProgram(std::vector<std::string> command, int passed = -1);
  DisplayProgram(const DisplayProgram&) = delete;
  DisplayProgram& operator=(const DisplayProgram&) = delete;
  ~DisplayProgram();

  bool has_ended() const;
  // One is readable when it has ended or printed something.
  std::vector<int> watched() const;
  // The end of what it has printed, as one line.
  std::string last_words();

 private:
  pid_t pid_ = -1;
  Descriptor process_;
  Descriptor output_;
  std::string printed_;
};

}  // namespace provost::desktop
