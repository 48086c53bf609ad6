// Reads the acceptance files of --check-files into a proposal.
#pragma once

#include <string>
#include <vector>

#include "base/units.h"
#include "contract/check.h"
#include "contract/environment_spec.h"

namespace provost::cli {

// Of all together. They travel in the request, which has a limit of its own.
inline constexpr std::size_t most_check_file_bytes = 10 * mebibyte;

struct CheckSource {
  std::string source;       // an absolute path of this machine
  std::string destination;  // in the workspace; empty for its top
};

// Reads SRC:DST, where SRC is a file or a folder. A file goes into a DST that ends in a slash.
CheckSource parse_check_source(const std::string& text, const std::string& base);

// Adds the file, or every file below the folder in the order of their names.
void read_check_files(const CheckSource& from, std::vector<CheckFile>& files);

// Acceptance files that are kept in the workspace would otherwise be there for the action to read.
// Those that lie at their own destination stay, as a part of the project.
void hide_check_source(const CheckSource& from, EnvironmentSpec& environment);

// Tells the user if the action can read acceptance files after all.
void remark_on_readable_sources(const std::vector<CheckSource>& sources,
                                const EnvironmentSpec& environment);

}  // namespace provost::cli
