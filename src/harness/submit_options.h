// How an operation is to be run, beyond what its proposal says.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "contract/artifact.h"

namespace provost {

// Whether the caller will stream standard input through LiveOperation::write_input.
enum class Input : std::uint8_t { none, streamed };

// One fresh environment for several operations, which must run one after the other. The first that
// needs it starts it, and it is destroyed when its last holder lets go.
struct EnvironmentSlot;
std::shared_ptr<EnvironmentSlot> new_environment_slot();
// The place under the quotas that those operations share. Null until the first is admitted.
class QuotaPlace;
std::shared_ptr<QuotaPlace>& place_of(EnvironmentSlot& slot);

struct Caught;

struct SubmitOptions {
  Input input = Input::none;
  std::optional<std::string> retry_of;
  std::optional<std::string> replay_of;
  std::shared_ptr<EnvironmentSlot> slot;  // null: an environment of its own
  // Applied when the fresh environment is made, before anything runs there.
  std::optional<Artifact> starting_patch;
  bool is_upkeep = false;  // the daemon's own, which no quota delays or refuses
  std::shared_ptr<Caught> caught;
  // The caller will not stay for an approval, so a command that is parked for one gets no input.
  bool is_input_lost_if_parked = false;
  // The caller will not stay, and it is of no use without them: see Asking::claim().
  bool asks_again = false;
  // It keeps a living environment going, so nobody is asked: see approvals/carrying_over.h.
  bool is_continuation = false;
  bool is_later_step = false;  // of a task that has been let in

  // Whether the operation depends on something that only this daemon's memory holds.
  bool needs_caller() const { return input == Input::streamed || slot || starting_patch || caught; }
};

}  // namespace provost
