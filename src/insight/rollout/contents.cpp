#include "insight/rollout/contents.h"

#include <algorithm>
#include <array>
#include <set>

#include <re2/re2.h>

#include "base/hash.h"
#include "base/text.h"

namespace provost::rollout {
namespace {

using Lines = std::vector<std::string>;

// Those that each of `contents` has, in the order of the first.
Lines lines_in_all(const std::vector<Content>& contents) {
  Lines common = split(contents.front().text.value_or(""), '\n');
  for (const Content& content : contents) {
    const Lines listed = split(content.text.value_or(""), '\n');
    const std::set<std::string> own(listed.begin(), listed.end());
    std::erase_if(common, [&](const std::string& line) { return !own.contains(line); });
  }
  return common;
}

Lines lines_in_none(Lines lines, const std::vector<Content>& contents) {
  for (const Content& content : contents) {
    const Lines listed = split(content.text.value_or(""), '\n');
    const std::set<std::string> own(listed.begin(), listed.end());
    std::erase_if(lines, [&](const std::string& line) { return own.contains(line); });
  }
  return lines;
}

std::string first_of(const Lines& lines) {
  return in_backticks(lines.front(), 120) +
         (lines.size() > 1 ? " and " + count_of(lines.size() - 1, "more line") : "");
}

std::string describe_lines(const Lines& gone, const Lines& came) {
  if (gone.empty()) {
    return came.empty() ? "has the same lines in another order or number"
                        : "gains " + first_of(came);
  }
  return came.empty() ? "loses " + first_of(gone)
                      : "has " + first_of(came) + " in place of " + first_of(gone);
}

bool are_alike(const std::vector<Content>& contents) {
  return std::ranges::all_of(contents,
                             [&](const Content& one) { return one.hash == contents.front().hash; });
}

bool are_texts(const std::vector<Content>& contents) {
  return std::ranges::all_of(contents, [](const Content& one) { return one.text.has_value(); });
}

bool are_absent(const std::vector<Content>& contents) {
  return std::ranges::all_of(contents, &std::string::empty, &Content::hash);
}

bool are_present(const std::vector<Content>& contents) {
  return std::ranges::none_of(contents, &std::string::empty, &Content::hash);
}

struct Complaint {
  const char* kind;
  RE2 form;
};

}  // namespace

Content Content::of(std::string text) {
  return {sha256(text), std::move(text)};
}

ContentChange compare_contents(const std::vector<Content>& baseline,
                               const std::vector<Content>& candidate) {
  using enum ContentChange::Kind;
  const bool is_steady = are_alike(baseline);
  if (std::ranges::find_first_of(baseline, candidate, {}, &Content::hash, &Content::hash) !=
      baseline.end()) {
    return {is_steady && are_alike(candidate) ? same : varies};
  }
  if (are_absent(candidate) || are_absent(baseline)) {
    return {differs, are_present(baseline) ? "is missing" : "is new"};
  }
  if (!are_texts(baseline) || !are_texts(candidate)) {
    return {is_steady ? differs : varies,
            "has other bytes: " + candidate.front().hash + " in place of " + baseline.front().hash};
  }
  const Lines steady = lines_in_all(baseline);
  const Lines gone = lines_in_none(steady, candidate);
  const Lines came = lines_in_none(lines_in_all(candidate), baseline);
  // A clock that is read may happen to stand still for the candidate's replays alone.
  const std::size_t varying =
      split(baseline.front().text.value_or(""), '\n').size() - steady.size();
  if (!is_steady && gone.empty() && came.size() <= varying) {
    return {varies};
  }
  return {differs, describe_lines(gone, came)};
}

std::string without_times_and_ids(std::string text) {
  static const RE2 id(R"(\b(?:op|run|env|art)[_-][0-9a-f]{20,}\b)");
  static const RE2 time(R"((?:\d{4}-\d\d-\d\d[T ]|\b)\d\d:\d\d:\d\d(?:[.,]\d+)?Z?)");
  static const RE2 duration(R"(\b(?:\d+m ?)?\d+(?:\.\d+)? ?(?:[nuµm]?s|secs?|seconds?)\b)");
  RE2::GlobalReplace(&text, id, "<id>");
  RE2::GlobalReplace(&text, time, "<time>");
  RE2::GlobalReplace(&text, duration, "<duration>");
  return text;
}

std::vector<std::string> rules_of_comparison() {
  return {"in what commands print, times of day, durations and Provost's ids are masked",
          "files are compared byte for byte, unless they are named here for varying by themselves",
          "the logs of checks, commit bundles, screenshots and recordings are not compared"};
}

std::map<std::string, std::string> split_patch(const std::string& patch) {
  static const RE2 heading(R"re(diff --git "?a/(.*?)"? "?b/.*)re", RE2::Latin1);
  std::map<std::string, std::string> parts;
  std::string path;
  for (const std::string& line : split(patch, '\n')) {
    // The line with blob ids only repeats that the content differs.
    if (!RE2::FullMatch(line, heading, &path) && !line.starts_with("index ")) {
      parts[path].append(line).append("\n");
    }
  }
  return parts;
}

std::map<std::string, std::string> missing_in(const std::string& text) {
  static const std::array<Complaint, 8> complaints{{
      {"library", {R"(([^\s:]+): cannot open shared object file)"}},
      {"library", {R"(Error loading shared library ([^\s:]+))"}},
      {"program", {R"((?:^|: )([^\s:]+): (?:command )?not found\s*$)"}},
      {"program", {R"((?:^env: |/env: |can't execute )['‘]?([^\s:'’]+)['’]?: No such file)"}},
      {"module", {R"((?:No module named|Cannot find (?:module|package)) '?([^\s']+))"}},
      {"module", {R"(cannot load such file -- (\S+))"}},
      {"module", {R"(Can't locate (\S+) in @INC)"}},
      {"header", {R"(fatal error: '?([^\s:']+)'?(?:: No such file| file not found))"}},
  }};
  std::map<std::string, std::string> missing;
  for (const std::string& line : split(text, '\n')) {
    for (const Complaint& complaint : complaints) {
      if (std::string name; RE2::PartialMatch(line, complaint.form, &name)) {
        missing.emplace(complaint.kind + (":" + name), line);
        break;
      }
    }
  }
  return missing;
}

}  // namespace provost::rollout
