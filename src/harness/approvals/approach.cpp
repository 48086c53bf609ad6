// The way of a proposal toward its approval, once policy has said `ask`.

#include <utility>

#include "contract/file_store.h"
#include "control/approvals/approval_store.h"
#include "control/approvals/voting.h"
#include "harness/admission.h"
#include "harness/approvals/approved_files.h"
#include "harness/approvals/carrying_over.h"

namespace provost {
namespace {

bool has_live_folder(const EnvironmentSpec& spec) {
  return spec.reference.empty() && spec.has_host_workspace() && spec.origin.base_digest.empty();
}

}  // namespace

// The ruling still asks if the operation is to be parked.
Ruling Gate::ask(const Identity& caller, Proposal& proposal, Resolution& resolution,
                 Decision asking, SubmitOptions& options) {
  if (options.is_continuation) {
    resolution.approval = carry_over(services_, caller, proposal, resolution);
    return without_asking(decide(caller, proposal, resolution));
  }
  if (std::holds_alternative<LifecycleAction>(proposal.action)) {
    take_approved_copy(caller, proposal, resolution);
  }
  pin_workspace(caller, proposal, resolution, options.slot != nullptr);
  if (options.asks_again || std::holds_alternative<LifecycleAction>(proposal.action) ||
      (std::holds_alternative<FileAction>(proposal.action) &&
       asking_.expects_claim(caller, binding_of(proposal, resolution)))) {
    return decide_with_claim(caller, proposal, resolution, std::move(asking));
  }
  if (options.is_input_lost_if_parked) {
    options.is_input_lost_if_parked = std::exchange(options.input, Input::none) == Input::streamed;
  }
  return {std::move(asking)};
}

// Whoever asks again after the yes gets the copy that it was for, however the folder has changed.
void Gate::take_approved_copy(const Identity& caller, Proposal& proposal, Resolution& resolution) {
  if (!has_live_folder(resolution.environment) || resolution.environment.write) {
    return;
  }
  std::vector<Approval> open;
  {
    Snapshot snapshot = services_.database.read();
    open = open_approvals(snapshot);
  }
  for (const Approval& approval : open) {
    if (approval.caller != caller || approval.state != ApprovalState::approved ||
        approval.sequel != Sequel::is_claimed || approval.origin.base_digest.empty()) {
      continue;
    }
    Proposal pinned = proposal;
    pinned.environment.origin.base_digest = approval.origin.base_digest;
    Resolution resolved = resolve_again(caller, pinned, resolution);
    if (binding_of(pinned, resolved) == approval.binding) {
      proposal = std::move(pinned);
      resolution = std::move(resolved);
      return;
    }
  }
}

// What is approved must not change while people look at it. Where it is too late for a copy, or a
// copy will not do, a change can at least be found.
void Gate::pin_workspace(const Identity& caller, Proposal& proposal, Resolution& resolution,
                         bool has_sandbox) {
  const EnvironmentSpec& spec = resolution.environment;
  if (!has_live_folder(spec)) {
    return;
  }
  if (spec.write || has_sandbox) {
    resolution.folder_digest = services_.provider.files().digest_in_place(spec);
    return;
  }
  proposal.environment.origin.base_digest = services_.provider.files().capture(spec);
  resolution = resolve_again(caller, proposal, resolution);
}

void Gate::capture_if_asked(const Identity& caller, const std::vector<Proposal>& proposals,
                            EnvironmentSpec& spec) {
  if (!has_live_folder(spec) || spec.write) {
    return;
  }
  for (const Proposal& proposal : proposals) {
    Resolution resolution;
    try {
      resolution = understand(caller, proposal);
    } catch (const Error&) {
      // It is reported when that proposal's turn comes.
      return;
    }
    if (decide_without_ticket(caller, proposal, resolution).effect == Effect::ask) {
      spec.origin.base_digest = services_.provider.files().capture(resolution.environment);
      // The path of a captured base is not resolved again, and rules are about the real one.
      spec.workspace = resolution.environment.workspace;
      return;
    }
  }
}

}  // namespace provost
