#include "cli/catalog.h"

namespace provost::cli {

std::vector<Subcommand> template_subcommands() {
  return {};
}

}  // namespace provost::cli
