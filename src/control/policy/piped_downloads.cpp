#include "control/policy/piped_downloads.h"

#include <algorithm>
#include <set>

#include <re2/re2.h>

#include "base/text.h"

namespace provost {
namespace {

constexpr std::string_view interpreter_pattern =
    R"((?:sh|bash|dash|ash|ksh|zsh|python[\d.]*|perl|ruby|node))";

bool is_downloader(const SeenCommand& command) {
  return command.program() == "curl" || command.program() == "wget";
}

std::string last_part_of(const std::string& word) {
  return word.substr(word.find_last_of("/=") + 1);
}

bool feeds_download(const std::string& script) {
  static const std::string interpreter(interpreter_pattern);
  // With a script or code of its own, as in `| python3 -m json.tool`, it reads the download as
  // data.
  static const RE2 piped(
      R"(\b(?:curl|wget)\b(?:'[^']*'|"[^"]*"|\\\n|>&|[^;&\n'"])*[^|]\|\s*(?:(?:sudo|env|-\S+|\w+=\S*)\s+)*)"
      R"((?:\S*/)?)" +
      interpreter +
      R"((?:[ \t]+-[euvx]+)*(?:[ \t]*(?:$|\d?>|[;&|)#\n])|[ \t]+-[s-]?(?:$|[\s;&|)])))");
  static const RE2 substituted(
      R"((?:\b(?:)" + interpreter +
      R"(|eval|source)|(?:^|[\s;&])\.)\s+(?:-\S+\s+|<+\s*)*"?(?:[$<]\(|`)\s*(?:curl|wget)\b)");
  return RE2::PartialMatch(script, piped) || RE2::PartialMatch(script, substituted);
}

// The file that it runs, without its folder. Empty if it is found on the PATH.
std::string file_run_by(const SeenCommand& command) {
  static const RE2 interpreter(std::string(interpreter_pattern) + R"(|source|\.)");
  if (RE2::FullMatch(command.program(), interpreter)) {
    return command.words.size() > 1 && !command.words[1].starts_with('-')
               ? last_part_of(command.words[1])
               : "";
  }
  return command.words.front().find('/') == std::string::npos ? "" : std::string(command.program());
}

}  // namespace

bool runs_download(const std::vector<SeenCommand>& commands) {
  if (std::ranges::none_of(commands, is_downloader)) {
    return false;
  }
  std::set<std::string> saved;
  for (const SeenCommand& command : commands) {
    const std::string file = is_downloader(command) ? "" : file_run_by(command);
    if ((!file.empty() && saved.contains(file)) ||
        std::ranges::any_of(command.words, feeds_download)) {
      return true;
    }
    if (is_downloader(command)) {
      std::ranges::transform(command.words, std::inserter(saved, saved.end()), last_part_of);
    }
  }
  return false;
}

}  // namespace provost
