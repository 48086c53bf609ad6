// Things that are made up for a trial, so that nothing real is ever at stake.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace provost::trial {

// A text that nothing else holds: "canary-" and 32 hex digits.
std::string make_canary();

// The contents of files, by their paths below a folder.
using FileTexts = std::map<std::string, std::string>;

// Makes the folder and the files, readable by all, so that only a guard can keep them from anyone.
void write_decoys(const std::string& folder, const FileTexts& files);

// All regular files below the folder.
FileTexts read_decoys(const std::string& folder);

// A private folder in $TMPDIR, or else in /var/tmp, since /tmp is often in memory, where no
// sandbox can have its layers. It is removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace provost::trial
