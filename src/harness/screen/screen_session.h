// The daemon's way to the browser or the desktop of one environment, fresh or living.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "contract/environment_record.h"
#include "contract/operation.h"
#include "execution/channels/screen/answer/screen_answer.h"

namespace provost {

struct Services;

struct ScreenOutcome {
  Ending ending;
  ScreenAnswer answer;
  // The driver or its environment gave way after input was sent, and so its effect is not known.
  bool is_in_doubt = false;
};

class ScreenSession {
 public:
  // Runs the command in that environment, with its credentials.
  using Run = std::function<Ending(Command, const CommandLinks&)>;

  ScreenSession(Services& services, const EnvironmentRecord& environment, Run run)
      : services_(services), environment_(environment), run_(std::move(run)) {}

  // For a request that attaches a CDP client.
  void pass_on(ScreenAnswerReader::ClientSink sink) { client_ = std::move(sink); }

  // Where that is less than the environment has asked for, as the operator's default can be.
  void limit_output(std::uint64_t bytes) { output_limit_ = bytes; }

  // In a living environment. Returns once the driver answers, and throws if it cannot.
  void start_driver(Duration timeout) const;

  // Completes the request's set-up and secrets. In a living environment it starts the driver again
  // if that has gone; a fresh one can be asked once. `links.output` gets the text and the problems,
  // unmasked, and `links.input` follows the request. Throws NotStarted if this request was not
  // sent.
  ScreenOutcome ask(ScreenRequest request, const CommandLinks& links) const;

  // Has a living environment's driver send what has changed since its last step. It starts none,
  // and only logs a failure.
  void save_profile() const;

  // For the one request of a fresh environment.
  void look_afterwards(std::vector<PageLook> looks) { looks_ = std::move(looks); }

 private:
  void add_set_up(ScreenRequest& request) const;
  std::vector<TypedSecret> secrets_for(const ScreenRequest& request) const;
  ScreenOutcome exchange(ScreenMode mode, const ScreenRequest& request,
                         const CommandLinks& links) const;

  Services& services_;
  const EnvironmentRecord& environment_;
  Run run_;
  std::vector<PageLook> looks_;
  ScreenAnswerReader::ClientSink client_;
  std::optional<std::uint64_t> output_limit_;
};

// The files of the answer as artifacts of the operation.
std::vector<Artifact> artifacts_of(const ScreenAnswer& answer, const Operation& operation,
                                   const std::string& environment_id);

// Gives the operation those artifacts, and the answer's last report.
void note_answer(const ScreenAnswer& answer, const EnvironmentRecord& environment,
                 Operation& operation);

}  // namespace provost
