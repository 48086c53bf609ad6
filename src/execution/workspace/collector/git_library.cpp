#include "execution/workspace/collector/git_library.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <exception>
#include <memory>

#include <git2.h>

#include "base/descriptor.h"
#include "base/error.h"
#include "execution/workspace/patch/patch_format.h"

namespace provost {
namespace {

// The diff takes about 100 bytes of memory for each line.
constexpr std::ptrdiff_t most_text_lines = 250'000;

void check_git(int result, std::string_view action) {
  if (result < 0) {
    const git_error* error = git_error_last();
    throw Error("cannot " + std::string(action) + ": " +
                (error != nullptr ? error->message : "libgit2 gives no reason"));
  }
}

void start_library() {
  [[maybe_unused]] static const bool is_started = [] {
    check_git(git_libgit2_init(), "start libgit2");
    for (const git_config_level_t level : {GIT_CONFIG_LEVEL_PROGRAMDATA, GIT_CONFIG_LEVEL_SYSTEM,
                                           GIT_CONFIG_LEVEL_XDG, GIT_CONFIG_LEVEL_GLOBAL}) {
      check_git(git_libgit2_opts(GIT_OPT_SET_SEARCH_PATH, level, ""), "set up libgit2");
    }
    check_git(git_libgit2_opts(GIT_OPT_SET_OWNER_VALIDATION, 0), "set up libgit2");
    return true;
  }();
}

// An exception must not pass through libgit2's C code.
struct HunkOutput {
  const ByteSink& sink;
  std::exception_ptr failure;

  int write(std::string_view prefix, std::string_view text) noexcept {
    try {
      sink(prefix);
      sink(text);
      return 0;
    } catch (...) {
      failure = std::current_exception();
      return GIT_EUSER;
    }
  }
};

int on_hunk(const git_diff_delta*, const git_diff_hunk* hunk, void* output) {
  // The ranges are followed by the start of an earlier line. That could end within a secret, which
  // no scan would then find.
  const std::string_view header(hunk->header, hunk->header_len);
  return static_cast<HunkOutput*>(output)->write(header.substr(0, header.find(" @@")), " @@\n");
}

int on_line(const git_diff_delta*, const git_diff_hunk*, const git_diff_line* line, void* output) {
  // For the other origins, the content is the whole note about a missing newline.
  const bool has_prefix = line->origin == GIT_DIFF_LINE_CONTEXT ||
                          line->origin == GIT_DIFF_LINE_ADDITION ||
                          line->origin == GIT_DIFF_LINE_DELETION;
  return static_cast<HunkOutput*>(output)->write({&line->origin, has_prefix ? 1U : 0U},
                                                 {line->content, line->content_len});
}

git_merge_file_input merge_side(std::string_view text) {
  return {.version = GIT_MERGE_FILE_INPUT_VERSION, .ptr = text.data(), .size = text.size()};
}

}  // namespace

bool is_text(std::string_view content) {
  return content.size() <= largest_text_file && content.find('\0') == std::string_view::npos &&
         std::ranges::count(content, '\n') <= most_text_lines;
}

void write_hunks(std::string_view before, std::string_view after, const ByteSink& patch) {
  start_library();
  git_diff_options options = GIT_DIFF_OPTIONS_INIT;
  options.flags = GIT_DIFF_FORCE_TEXT | GIT_DIFF_INDENT_HEURISTIC;
  HunkOutput output{patch};
  const int result =
      git_diff_buffers(before.data(), before.size(), nullptr, after.data(), after.size(), nullptr,
                       &options, nullptr, nullptr, on_hunk, on_line, &output);
  if (output.failure) {
    std::rethrow_exception(output.failure);
  }
  check_git(result, "compare two texts");
}

std::optional<std::string> merge_texts(const MergeInput& input) {
  if (!is_text(input.original) || !is_text(input.yours) || !is_text(input.theirs)) {
    return std::nullopt;
  }
  start_library();
  const git_merge_file_input original = merge_side(input.original);
  const git_merge_file_input yours = merge_side(input.yours);
  const git_merge_file_input theirs = merge_side(input.theirs);
  git_merge_file_result result{};
  check_git(git_merge_file(&result, &original, &yours, &theirs, nullptr), "merge");
  const std::unique_ptr<git_merge_file_result, decltype(&git_merge_file_result_free)> owner(
      &result, git_merge_file_result_free);
  if (result.automergeable == 0) {
    return std::nullopt;
  }
  return std::string(std::string_view(result.ptr, result.len));
}

std::optional<std::vector<std::string>> paths_in_index(const std::string& index_file) {
  start_library();
  const Descriptor file(open(index_file.c_str(), O_PATH | O_CLOEXEC));
  if (!file) {
    return errno == ENOENT ? std::optional(std::vector<std::string>()) : std::nullopt;
  }
  // libgit2 takes a file that access(2) cannot reach for an empty index, and access(2) ignores the
  // capability by which the collector reaches the base.
  const std::string reachable = "/proc/self/fd/" + std::to_string(file.get());
  git_index* index = nullptr;
  if (git_index_open(&index, reachable.c_str()) < 0) {
    return std::nullopt;
  }
  const std::unique_ptr<git_index, decltype(&git_index_free)> owner(index, git_index_free);
  std::vector<std::string> paths(git_index_entrycount(index));
  for (std::size_t position = 0; position < paths.size(); ++position) {
    paths[position] = git_index_get_byindex(index, position)->path;
  }
  return paths;
}

}  // namespace provost
