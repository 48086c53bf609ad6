#include "cli/catalog.h"

namespace provost::cli {

std::vector<Subcommand> housekeeping_subcommands() {
  return {};
}

}  // namespace provost::cli
