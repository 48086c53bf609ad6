#include "harness/living/measuring.h"

#include "base/codec.h"
#include "base/text.h"
#include "base/units.h"

namespace provost {

ResourceSample take_sample(const Visit& visit) {
  const Command command{.program = Program::probe,
                        .argv = {std::string(sample_probe)},
                        .cwd = "/",
                        .timeout = std::chrono::minutes(1),
                        .output_limit = 4 * kibibyte};
  std::string said;
  const Ending ending = visit.sandbox().run(
      command, {.output = [&](Stream, std::string_view text) { said += text; }});
  if (!ending.succeeded()) {
    throw Error(ErrorKind::unavailable, "cannot measure the environment: " +
                                            describe_ending(ending) + " " + printable(trim(said)));
  }
  auto sample = from_json_text<ResourceSample>(said, "the guest's sample");
  sample.at = now();
  return sample;
}

}  // namespace provost
