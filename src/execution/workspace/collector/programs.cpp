#include "execution/workspace/collector/programs.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <cstdio>

#include "base/codec.h"
#include "base/files.h"
#include "execution/workspace/collector/collect.h"
#include "execution/workspace/collector/git_library.h"
#include "execution/workspace/patch/patch_format.h"

namespace provost {
namespace {

constexpr std::size_t largest_request = 16 * mebibyte;
constexpr int failure_exit_code = 2;

int report(const std::exception& error) {
  const std::string line = std::string(error.what()) + '\n';
  std::fputs(line.c_str(), stderr);
  return failure_exit_code;
}

}  // namespace

int collect_main() {
  try {
    // This process keeps its right to read any file. Git must not inherit it.
    check_call(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0),
               "drop ambient capabilities");
    const std::string text = read_to_end(STDIN_FILENO, largest_request, "the request");
    collect(from_json_text<CollectRequest>(text, "the request"), STDOUT_FILENO);
    return 0;
  } catch (const std::exception& error) {
    return report(error);
  }
}

int merge_main(std::span<char* const> arguments) {
  try {
    if (arguments.size() != 3) {
      throw Error(ErrorKind::invalid, "usage: provostd merge ORIGINAL YOURS THEIRS");
    }
    const auto read_side = [&](std::size_t index) {
      return read_file(arguments[index], largest_text_file);
    };
    const std::optional<std::string> merged =
        merge_texts({read_side(0), read_side(1), read_side(2)});
    if (!merged) {
      return merge_conflict_exit_code;
    }
    write_all(STDOUT_FILENO, *merged);
    return 0;
  } catch (const std::exception& error) {
    return report(error);
  }
}

}  // namespace provost
