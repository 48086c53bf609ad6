// The durable record of an apply in progress. A folder has at most one, kept outside of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "execution/workspace/patch/folder_move.h"

namespace provost {

enum class ApplyPhase : std::uint8_t {
  staging,    // no move is in effect, and the slots hold nothing of the user's
  moving,     // any of the moves may be in effect
  committed,  // all of them are, and only the slots are left to clear
};
constexpr auto names_of(ApplyPhase) {
  return names("staging", "moving", "committed");
}

// The phase is the ending of the file's name, so that a full disk cannot stop it from changing.
class ApplyJournal {
 public:
  // `real_folder` is the resolved path of the open `folder`, which the caller has locked.
  ApplyJournal(const std::string& journal_folder, const std::string& real_folder, int folder);

  // Nothing if no apply is in progress.
  std::optional<ApplyPhase> phase() const { return phase_; }

  // Empty if the journal was for another folder that once had this path.
  std::vector<FolderMove> read_moves() const;

  void begin(const std::vector<FolderMove>& moves);
  void enter(ApplyPhase phase);
  void end();

 private:
  std::string file_in(ApplyPhase phase) const;

  std::string stem_;
  std::string folder_;
  std::string folder_identity_;
  std::optional<ApplyPhase> phase_;
};

}  // namespace provost
