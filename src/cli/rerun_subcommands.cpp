#include "cli/catalog.h"

namespace provost::cli {

std::vector<Subcommand> rerun_subcommands() {
  return {};
}

}  // namespace provost::cli
