#include "execution/providers/boundary_check.h"

#include "base/text.h"
#include "contract/guest_protocol.h"

namespace provost {

void require_confinement(Environment& environment, bool is_in_image,
                         const std::vector<std::string>& forbidden) {
  Command check{.program = Program::probe,
                .argv = {std::string(boundary_probe), is_in_image ? "image" : "host"},
                .cwd = "/",
                .timeout = std::chrono::minutes(1),
                .output_limit = 4 * kibibyte};
  check.argv.insert(check.argv.end(), forbidden.begin(), forbidden.end());
  std::string said;
  const Ending ending =
      environment.run(check, {.output = [&](Stream, std::string_view text) { said += text; }});
  if (!ending.succeeded()) {
    throw Error("the environment's boundary failed its check: " +
                (said.empty() ? describe_ending(ending) : printable(trim(said))));
  }
}

}  // namespace provost
