// Remembers which operation of a living environment was last applied to the current folder.
#pragma once

#include <optional>
#include <string>

namespace provost::cli {

class AppliedNote {
 public:
  explicit AppliedNote(const std::string& environment_id);

  std::optional<std::string> operation_id() const;
  // Also removes the notes that are older than a year.
  void write(const std::string& operation_id) const;

 private:
  std::string path_;
};

}  // namespace provost::cli
