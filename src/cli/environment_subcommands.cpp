#include "cli/catalog.h"

namespace provost::cli {

std::vector<Subcommand> environment_subcommands() {
  return {};
}

}  // namespace provost::cli
