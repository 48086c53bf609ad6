#include "cli/catalog.h"

namespace provost::cli {

std::vector<Subcommand> file_subcommands() {
  return {};
}

}  // namespace provost::cli
