// Changes many files of a folder so that, in the end, all of the changes are made or none is.
#pragma once

#include <string>
#include <vector>

#include "base/faults.h"
#include "execution/workspace/patch/apply_journal.h"
#include "execution/workspace/patch/apply_plan.h"

namespace provost {

// Fault steps: apply_journal, apply_stage_N, apply_move_N, apply_verify, apply_commit,
// apply_undo_N and apply_clean_N, where N counts the moves from 0.
class FolderTransaction {
 public:
  // Holds the folder's lock for as long as it lives. Throws `conflict` if another process still
  // has it after `patience`.
  FolderTransaction(const std::string& folder, const std::string& journal_folder, Duration patience,
                    const Faults& faults);

  int folder() const { return folder_.get(); }

  // Rolls back an apply that was killed, or finishes it if it had been committed.
  void recover();

  // Rolls back before it throws. A signal to end takes effect afterwards.
  void apply(const std::vector<Edit>& edits);

  // What the user should know about recovery and clean-up.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  void attempt(const std::vector<Edit>& edits, bool may_exchange);
  void stage(const FolderMove& move, const Edit& edit) const;
  void settle(const std::vector<FolderMove>& moves);
  void sync(const std::vector<FolderMove>& moves) const;
  void reach(std::string_view step, std::size_t index) const;

  Descriptor folder_;
  ApplyJournal journal_;
  const Faults& faults_;
  std::vector<std::string> notes_;
};

}  // namespace provost
