// Patches between two trees, made without the collector.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "execution/workspace/file_tree.h"
#include "execution/workspace/patch/binary_literal.h"
#include "execution/workspace/patch/patch_format.h"

namespace provost {

// Whole lines get one hunk that replaces them all, and any other content a literal.
inline std::string file_patch(const std::string& path, const std::optional<TreeFile>& before,
                              const std::optional<TreeFile>& after) {
  const auto version = [](const std::optional<TreeFile>& file) {
    return file ? std::optional(FileVersion{file->mode, blob_id_of(file->content)}) : std::nullopt;
  };
  const FileHeader header{path, version(before), version(after)};
  const std::string from = before.value_or(TreeFile()).content;
  const std::string to = after.value_or(TreeFile()).content;
  std::string text = format_header(header);
  if (from == to) {
    return text;
  }
  if (!from.ends_with('\n') || !to.ends_with('\n')) {
    write_literal(
        to.size(), [&](const ByteSink& sink) { sink(to); },
        [&](std::string_view block) { text += block; });
    return text;
  }
  text += format_labels(header) + "@@ -1," + std::to_string(split(from, '\n').size()) + " +1," +
          std::to_string(split(to, '\n').size()) + " @@\n";
  for (const auto& [sign, content] : {std::pair('-', from), std::pair('+', to)}) {
    for (const std::string& line : split(content, '\n')) {
      text += sign + line + '\n';
    }
  }
  return text;
}

inline std::string patch_between(const FileTree& before, const FileTree& after) {
  std::set<std::string> paths;
  for (const FileTree* tree : {&before, &after}) {
    for (const auto& [path, file] : *tree) {
      paths.insert(path);
    }
  }
  std::string text;
  for (const std::string& path : paths) {
    const auto find = [&](const FileTree& tree) {
      return tree.contains(path) ? std::optional(tree.at(path)) : std::nullopt;
    };
    const std::optional<TreeFile> from = find(before);
    const std::optional<TreeFile> to = find(after);
    if (from && to && (from->mode == FileMode::symlink) != (to->mode == FileMode::symlink)) {
      text += file_patch(path, from, std::nullopt) + file_patch(path, std::nullopt, to);
    } else if (from != to) {
      text += file_patch(path, from, to);
    }
  }
  return text;
}

// Between these two lies every kind of change.
inline FileTree sample_before() {
  return {{"edited", {"one\ntwo\n"}}, {"gone/deep/file", {"bye"}},
          {"kept", {"same\n"}},       {"script", {"run\n"}},
          {"to_folder", {"file"}},    {"to_file/inner/x", {"x"}},
          {"to_link", {"plain"}},     {"link", {"kept", FileMode::symlink}}};
}

inline FileTree sample_after() {
  return {{"edited", {"one\n2\n"}},
          {"kept", {"same\n"}},
          {"script", {"run\n", FileMode::executable}},
          {"to_folder/inner", {"inner"}},
          {"to_file", {"file"}},
          {"to_link", {"../outside", FileMode::symlink}},
          {"link", {"edited", FileMode::symlink}},
          {"new/deep/caf\xe9 \"x\"", {std::string("\0\1\2", 3)}},
          {"new/empty", {""}}};
}

}  // namespace provost
