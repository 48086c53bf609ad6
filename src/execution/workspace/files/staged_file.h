// A file that gets its name only once it is whole. Dropped before that, it leaves nothing.
#pragma once

#include <sys/stat.h>

#include <string>

#include "base/descriptor.h"

namespace provost {

class StagedFile {
 public:
  // `folder` must stay open. `shown` is the path for messages.
  StagedFile(int folder, std::string name, std::string shown);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  int descriptor() const { return file_.get(); }
  void write(std::string_view bytes);

  // Replaces whatever has the name, unless that is a folder.
  void commit(mode_t mode);

 private:
  int folder_;
  std::string name_;
  std::string shown_;
  Descriptor file_;
  std::string temporary_name_;  // empty while it has none
  off_t size_ = 0;
  off_t written_back_ = 0;
};

// A name that nothing else in a folder has.
std::string temporary_file_name();
bool is_temporary_file_name(std::string_view name);

}  // namespace provost
