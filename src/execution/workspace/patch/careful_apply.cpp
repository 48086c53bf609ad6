#include "execution/workspace/patch/careful_apply.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "execution/workspace/patch/folder_transaction.h"
#include "execution/workspace/patch/patch_path.h"

namespace provost {
namespace {

void refuse_git_folder(const std::string& folder) {
  if (std::ranges::any_of(split(real_path(folder).value_or(folder), '/'), is_git_name)) {
    throw Error(ErrorKind::invalid,
                "this folder is inside .git, where no patch is applied; change to the work tree");
  }
}

ApplyOutcome apply_locked(const Patch& patch, const ApplyRequest& request,
                          FolderTransaction& transaction) {
  transaction.recover();
  ApplyPlan plan = plan_apply(patch, transaction.folder(), request.three_way);
  if (!plan.obstacles.empty()) {
    return {.status = ApplyStatus::refused, .obstacles = std::move(plan.obstacles)};
  }
  if (plan.edits.empty()) {
    return {.status = ApplyStatus::already_applied};
  }
  transaction.apply(plan.edits);
  ApplyOutcome outcome{.status = ApplyStatus::applied};
  for (const Edit& edit : plan.edits) {
    if (edit.is_merged) {
      outcome.merged.push_back(edit.path);
    }
  }
  return outcome;
}

}  // namespace

ApplyOutcome apply_carefully(const ApplyRequest& request) {
  const Patch patch(request.patch_file);
  refuse_git_folder(request.folder);
  FolderTransaction transaction(request.folder, request.journal_folder, request.patience,
                                request.faults);
  try {
    ApplyOutcome outcome = apply_locked(patch, request, transaction);
    outcome.notes = transaction.notes();
    return outcome;
  } catch (const Error& error) {
    std::vector<std::string> parts = transaction.notes();
    parts.insert(parts.begin(), error.what());
    throw Error(error.kind(), join(parts, "; "));
  }
}

}  // namespace provost
