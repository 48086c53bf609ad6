#include "execution/workspace/collector/collect.h"

#include "execution/workspace/collector/bundle.h"
#include "execution/workspace/collector/kept_files.h"
#include "execution/workspace/collector/patch_writer.h"

namespace provost {

void collect(const CollectRequest& request, int output) {
  Answer answer(output, request.show_packed, request.show_binary_files);
  PatchContents patch = request.patch ? collect_patch(request.layers, answer) : PatchContents();
  KeptFiles kept = collect_files(request, answer);
  // Last, because git reads configuration that the action wrote: by now every file has been sent.
  if (request.patch) {
    collect_bundle(request.layers, answer);
  }
  answer.finish(patch.changes, {.test_setup_changes = std::move(patch.test_setup_changes),
                                .irregular_files = std::move(kept.irregular_files),
                                .tests = kept.tests});
}

}  // namespace provost
