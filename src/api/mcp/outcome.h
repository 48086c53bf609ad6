// A tool's operation: proposing it, waiting for it, and telling the model how it stands.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "api/mcp/tool.h"
#include "contract/observation.h"
#include "contract/proposal.h"

namespace provost::mcp {

struct Outcome {
  Observation observation;
  std::optional<std::string> output_so_far;  // its end, while the operation runs
  std::optional<std::string> next_step;
  bool has_page_text = false;  // it is a step, a call by steps, or a screen's held request

  static void describe(auto& self, auto& field) {
    Observation::describe(self.observation, field);
    field("output_so_far", self.output_so_far);
    field("next_step", self.next_step);
  }
};

// When a tool must answer, for clients give up after a minute. Throws for too long a wait.
Clock::time_point deadline_after(std::optional<std::uint64_t> wait_seconds);

// The most that the user allows, unless `seconds` is given. Throws if that is more.
Duration timeout_within(const McpCeiling& ceiling, std::optional<std::uint64_t> seconds);

// Rules do not look into checks, so a model's own would be a way round them. Throws unless policy
// allows the proposal, which is what the check would do.
void require_allowed_as_action(const Request& request, const Proposal& proposal,
                               const std::string& check);

// The id of the client's environment, once that can be used.
std::string await_environment(Request& request);

// Submits it with the ceiling's labels.
std::shared_ptr<LiveOperation> propose(Request& request, Proposal proposal);
// The same in the client's environment, where it ends when the client leaves.
std::shared_ptr<LiveOperation> propose_inside(Request& request, Proposal proposal);

// Throws `not_found` unless a client of this environment has proposed it, or the gateway has for a
// request of this environment.
Operation require_own(const Request& request, const std::string& operation_id);

// Whether what it prints and keeps comes from a page or a window.
bool has_page_text(const Request& request, const Operation& operation);

enum class OnAbandon : std::uint8_t {
  cancel,  // it is this request's own. A dropped stream of a session does not count
  go_on,
};
enum class OnApproval : std::uint8_t { answer, wait };

// Until it has ended, or the deadline has passed. A request that the gateway holds for approval
// counts as an approval that the operation waits for.
void await(Request& request, LiveOperation& operation, Clock::time_point deadline,
           OnAbandon on_abandon, OnApproval on_approval = OnApproval::answer);

// Its warnings end with the notes that the client has not been given yet.
Outcome outcome_now(const Request& request, const LiveOperation& operation);
// Without those about the host, which every result would repeat.
std::vector<std::string> own_warnings(const Observation& observation);
std::string warnings_in_words(const std::vector<std::string>& warnings);
bool is_failure(const Observation& observation);
ToolResult outcome_of(Request& request, const LiveOperation& operation);

}  // namespace provost::mcp
