// What the CLI makes of the words that a user types.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/error.h"
#include "cli/argument_parser.h"
#include "cli/catalog.h"

namespace provost::cli {

using Words = std::vector<std::string>;

inline Arguments parse(Words words) {
  const std::vector<Subcommand> catalog = all_subcommands();
  const Subcommand& subcommand = take_subcommand(catalog, words);
  return parse_arguments(subcommand, words);
}

inline std::string complaint_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "it was accepted";
}

}  // namespace provost::cli
