// What the readers of config.yaml's sections share.
#pragma once

#include <string>

#include "base/document.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace provost {

// Runs a parser of plain text, and gives its complaint the place of the value.
auto parse_at(const Node& node, const auto& parse) {
  const std::string text = node.text();
  try {
    return parse(text);
  } catch (const Error& error) {
    node.refuse(printable(error.what()));
  }
}

// A relative path is below `folder`.
inline std::string file_at(const Node& node, const std::string& folder) {
  const std::string path = node.text();
  if (path.empty() || path.find('\0') != std::string::npos) {
    node.refuse("expected the path of a file");
  }
  return path.starts_with('/') ? path : path_below(folder, path);
}

}  // namespace provost
