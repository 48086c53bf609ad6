#include "cli/catalog.h"

namespace provost::cli {

std::vector<Subcommand> exec_subcommands() {
  return {};
}

}  // namespace provost::cli
