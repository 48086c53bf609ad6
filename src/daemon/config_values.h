// What the readers of config.yaml's sections share.
#pragma once

#include <string>

#include "base/document.h"
#include "base/error.h"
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

}  // namespace provost
