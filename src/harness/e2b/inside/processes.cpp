#include "harness/e2b/inside/processes.h"

#include <algorithm>
#include <csignal>

#include "base/text.h"
#include "harness/e2b/parts.h"
#include "harness/harness.h"
#include "harness/records.h"

namespace provost::e2b {
namespace {

constexpr const char* tag_label = "e2b.tag";

std::optional<int> await_pid(LiveOperation& operation, const Wait& wait) {
  return await_progress(
             operation, wait,
             [](const LiveOperation::Progress& progress) { return progress.pid.has_value(); })
      .pid;
}

// Without a folder, a command starts in that of its template, or else at its user's home.
std::string folder_for(const std::string& asked, const Workplace& place) {
  if (!asked.empty()) {
    return from_home(asked);
  }
  const EnvironmentSpec& spec = place.sandbox().environment->spec;
  const std::string of_image = spec.origin.image ? spec.origin.image->cwd : "";
  // Where the image has none, that of the spec is the home of the sandbox's own user.
  const bool has_own =
      (!of_image.empty() && of_image != "/") || (!spec.cwd.empty() && place.user().empty());
  return has_own ? "" : "~";
}

std::optional<Process> as_process(const Workplace& place, const std::string& operation_id,
                                  const Wait& wait) {
  Parts& parts = place.parts();
  std::optional<Operation> operation =
      parts.services.ledger.find(place.caller().tenant, operation_id);
  // One that is not dispatched yet has not been told to anybody.
  if (!operation || !may_see(place.caller(), *operation) || !operation->started_at ||
      operation->proposal.exec() == nullptr || !operation->proposal.labels.contains(tag_label)) {
    return std::nullopt;
  }
  std::shared_ptr<LiveOperation> live = parts.harness.attach(place.caller(), operation_id);
  const std::optional<int> pid = await_pid(*live, wait);
  if (!pid || live->progress().finished) {
    return std::nullopt;
  }
  return Process{*pid, operation->proposal.labels.at(tag_label), *operation->proposal.exec(),
                 std::move(live)};
}

// With a pid, only those that may have it.
std::vector<Process> gather(const Workplace& place, std::optional<int> pid, const Wait& wait) {
  std::vector<Process> processes;
  for (const std::shared_ptr<const LiveOperation>& live : place.parts().harness.in_flight_in(
           place.caller().tenant, place.sandbox().record->environment_id)) {
    if (pid && live->progress().pid.value_or(*pid) != *pid) {
      continue;
    }
    if (std::optional<Process> process = as_process(place, live->operation_id(), wait)) {
      processes.push_back(std::move(*process));
    }
  }
  std::ranges::sort(processes, {}, &Process::pid);
  return processes;
}

}  // namespace

Process start_process(const Workplace& place, ProcessRequest request, const Wait& wait) {
  ExecAction& action = request.action;
  action.user = place.user();
  action.cwd = folder_for(action.cwd, place);
  const Input input = request.takes_input || action.terminal ? Input::streamed : Input::none;
  Proposal proposal{.action = action, .labels = {{tag_label, request.tag}}};
  if (request.timeout || !action.terminal) {
    proposal.timeout = std::min(request.timeout.value_or(longest_work), longest_work);
  }
  std::shared_ptr<LiveOperation> operation = place.submit(std::move(proposal), input);
  try {
    if (const std::optional<int> pid = await_pid(*operation, wait)) {
      return {*pid, std::move(request.tag), std::move(action), std::move(operation)};
    }
  } catch (const Error&) {
    operation->interrupts().cancel();  // nobody has learnt of it
    throw;
  }
  place.require_result(*operation->wait());
  throw Error(ErrorKind::conflict, "the command was stopped before it had started");
}

std::vector<Process> list_processes(const Workplace& place, const Wait& wait) {
  return gather(place, std::nullopt, wait);
}

Process find_process(const Workplace& place, const ProcessSelector& selector, const Wait& wait) {
  for (Process& process : gather(place, selector.pid, wait)) {
    if (selector.pid ? process.pid == *selector.pid
                     : !selector.tag.empty() && process.tag == selector.tag) {
      return std::move(process);
    }
  }
  throw Error(ErrorKind::not_found,
              "no running command has the " + (selector.pid ? "pid " + std::to_string(*selector.pid)
                                                            : "tag " + in_backticks(selector.tag)));
}

void signal_process(const Process& process, int number, const Wait& wait) {
  process.operation->interrupts().signal(number);
  if (number == SIGKILL) {
    await_outcome(*process.operation, wait);
  }
}

void send_input(const Process& process, std::string_view bytes, const Wait& wait) {
  if (!feed(*process.operation, bytes, wait)) {
    throw Error(ErrorKind::conflict, "the command with the pid " + std::to_string(process.pid) +
                                         " takes no input: it has ended, its stdin is closed, or "
                                         "it was started without `stdin`");
  }
}

}  // namespace provost::e2b
