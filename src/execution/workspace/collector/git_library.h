// All that is asked of libgit2. It works on buffers and on one index file, and is never given a
// repository, so no configuration, attribute or filter can reach it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "execution/workspace/patch/text_merge.h"
#include "execution/workspace/patch/tree_entry.h"

namespace provost {

// Whether the content is small and plain enough to be compared line by line.
bool is_text(std::string_view content);

// From the first `@@` on, with three lines of context.
void write_hunks(std::string_view before, std::string_view after, const ByteSink& patch);

// Nothing if the sides conflict, or if one of them is not text.
std::optional<std::string> merge_texts(const MergeInput& input);

// Empty if there is no such file. Nothing if libgit2 does not know its format.
std::optional<std::vector<std::string>> paths_in_index(const std::string& index_file);

}  // namespace provost
