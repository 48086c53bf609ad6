#include "harness/living/starting.h"

#include <algorithm>
#include <thread>

#include "base/ids.h"
#include "base/text.h"
#include "base/units.h"
#include "contract/fleet.h"
#include "control/environments/description.h"
#include "control/environments/transitions.h"
#include "harness/command_plan.h"
#include "harness/living/authority.h"
#include "harness/living/clean_up.h"
#include "harness/living/living_parts.h"
#include "harness/living/stopping.h"
#include "harness/profiles/profiles.h"
#include "harness/screen/screen_session.h"

namespace provost {
namespace {

constexpr Duration default_ready_timeout = std::chrono::minutes(1);
constexpr Duration longest_start_command = std::chrono::days(7);
constexpr Duration shortest_attempt = std::chrono::seconds(1);
constexpr Duration first_interval(5);
constexpr Duration longest_interval(200);
constexpr std::size_t longest_explanation = 600;

std::shared_ptr<LivingSandbox> make_sandbox(LivingParts& parts, const Turn& turn,
                                            const EnvironmentSpec& spec, bool is_bare) {
  const std::shared_ptr<const EnvironmentRecord> record = turn->record();
  Provider& provider = parts.services.provider;
  if (record->state != EnvironmentState::provisioning && !provider.find_files(turn->id())) {
    throw Error(ErrorKind::conflict, "the files of the environment " + record->title() +
                                         " are gone; `provost env destroy` removes its record");
  }
  const std::optional<NetworkSetUp> network = turn->network().set_up(spec.grants);
  Fleet* fleet = parts.services.fleet;
  return std::make_shared<LivingSandbox>(
      is_bare && fleet != nullptr
          ? fleet->open_files(turn->id(), spec, network)
          : provider.create_living(turn->id(), spec, network,
                                   is_bare ? std::nullopt : record->expires_at),
      is_bare);
}

std::string last_words(std::string_view output) {
  const std::string_view text = utf8_suffix(trim(output), longest_explanation);
  return text.empty() ? "" : ": " + printable(text);
}

// Waits for one start, and gives up as soon as somebody else has changed the state.
class Readiness {
 public:
  Readiness(LivingParts& parts, const std::shared_ptr<Resident>& resident)
      : parts_(parts), resident_(resident), sandbox_(resident->sandbox()) {}

  bool is_current() const {
    const std::shared_ptr<const EnvironmentRecord> record = resident_->record();
    return sandbox_ && sandbox_ == resident_->sandbox() && is_running(*record) &&
           record->state == EnvironmentState::started && !resident_->is_detached();
  }

  void await() {
    if (!is_current()) {
      return;
    }
    start_screen();
    launch_start_command();
    const std::shared_ptr<const EnvironmentRecord> record = resident_->record();
    const Duration timeout = record->terms.ready_timeout.value_or(default_ready_timeout);
    const Time deadline = now() + timeout;
    for (Duration interval = first_interval; is_current();
         interval = std::min(interval * 2, longest_interval)) {
      std::optional<std::string> obstacle = check_start_command(*record);
      for (const std::string& probe : record->terms.ready) {
        obstacle = obstacle ? obstacle : try_probe(*record, probe, deadline);
      }
      if (!obstacle) {
        return;
      }
      if (now() >= deadline) {
        throw Error(ErrorKind::unavailable,
                    "it was not ready within " + format_duration(timeout) + ": " + *obstacle);
      }
      std::this_thread::sleep_for(interval);
    }
  }

 private:
  void start_screen() const {
    const std::shared_ptr<const EnvironmentRecord> record = resident_->record();
    if (record->spec.kind == EnvironmentKind::code) {
      return;
    }
    const auto run = [&](Command command, const CommandLinks& links) {
      command.env.merge(resident_->network().variables());
      return sandbox_->environment().run(command, links);
    };
    ScreenSession(parts_.services, *record, run)
        .start_driver(record->terms.ready_timeout.value_or(default_ready_timeout));
  }

  // Its id is stored first, so that a later daemon does not start it twice.
  void launch_start_command() {
    const std::shared_ptr<const EnvironmentRecord> record = resident_->record();
    if (record->terms.start.empty() || record->boundary.provisioning == Provisioning::restored) {
      return;
    }
    const std::string id = record->start_operation_id.value_or(new_id("op"));
    resident_->change(Durability::deferred,
                      [&](EnvironmentRecord& changed) { changed.start_operation_id = id; });
    if (!parts_.services.ledger.find_subject(record->tenant, id)) {
      parts_.chain.launch(owner_of(*record),
                          {.operation_id = id,
                           .action = ExecAction{.argv = {"/bin/sh", "-c", record->terms.start}},
                           .environment = {.reference = record->environment_id},
                           .timeout = longest_start_command,
                           .labels = record->terms.labels});
    }
  }

  // It may run on, or end well.
  std::optional<std::string> check_start_command(const EnvironmentRecord& record) const {
    if (!record.start_operation_id) {
      return std::nullopt;
    }
    const Operation operation =
        parts_.services.ledger.find(record.tenant, *record.start_operation_id).value();
    if (operation.state == OperationState::authorized) {
      return "its start command has not begun";
    }
    if (is_in_flight(operation.state) ||
        (operation.result && operation.result->ending.succeeded())) {
      return std::nullopt;
    }
    const std::string what = "its start command (operation " + operation.operation_id + ") ";
    if (!operation.result) {
      throw Error(ErrorKind::invalid, what + "did not run: " + operation.reason.value_or(""));
    }
    throw Error(ErrorKind::invalid, what + "ended with " +
                                        describe_ending(operation.result->ending) +
                                        last_words(operation.result->standard_error.text));
  }

  std::optional<std::string> try_probe(const EnvironmentRecord& record, const std::string& probe,
                                       Time deadline) const {
    Command command{
        .program = Program::probe,
        .argv = {probe},
        .env = variables_of(record.spec),
        .cwd = record.spec.cwd,
        .timeout = std::max(std::chrono::ceil<Duration>(deadline - now()), shortest_attempt),
        .output_limit = mebibyte};
    command.env.merge(resident_->network().variables());
    std::string output;
    const auto keep = [&](Stream, std::string_view bytes) { output.append(bytes); };
    const Ending ending = sandbox_->environment().run(command, {.output = keep});
    if (ending.succeeded()) {
      return std::nullopt;
    }
    // Masked before it is cut, which could leave a part of a secret.
    output = *redacted(parts_.services, {.tenant = record.tenant, .problem = output}).problem;
    return "the probe " + in_backticks(probe) + " did not pass" + last_words(output);
  }

  LivingParts& parts_;
  std::shared_ptr<Resident> resident_;
  std::shared_ptr<LivingSandbox> sandbox_;
};

}  // namespace

void start_bare(LivingParts& parts, const Turn& turn) {
  // Its work must not be lost with something on the host that has gone since.
  EnvironmentSpec spec = turn->record()->spec;
  spec.mounts.clear();
  spec.devices.clear();
  spec.origin.device_paths.clear();
  spec.grants = {};
  try {
    turn->install(make_sandbox(parts, turn, spec, true));
  } catch (const std::exception&) {
    turn->end_sandbox();
    throw;
  }
}

void start(LivingParts& parts, const Turn& turn, const Authority& authority,
           const Circumstances& circumstances) {
  EnvironmentSpec spec = turn->record()->spec;
  spec.mounts = authority.resolution.environment.mounts;
  spec.grants = authority.resolution.environment.grants;
  try {
    if (!spec.profile.empty()) {
      parts.services.profiles->leases().take(*turn->record());
    }
    parts.services.faults.reach("start");
    const std::shared_ptr<LivingSandbox> sandbox = make_sandbox(parts, turn, spec, false);
    sandbox->environment().check_boundary();
    turn->bar_visits();
    turn->install(sandbox);
    turn->network().set_cookies_closed(false);
    open_network(parts, turn, authority);
    turn->change(Durability::deferred, [&](EnvironmentRecord& record) {
      record.state = EnvironmentState::started;
      record.spec.mounts = spec.mounts;
      record.started_at = authority.operation.created_at;
      record.start_operation_id.reset();
      record.has_had_cdp_client = false;
      record.template_digest = authority.resolution.template_digest;
      note_authority(record, authority, circumstances);
      note_boundary(record, sandbox->environment().boundary());
    });
    // Its processes were frozen for the snapshot, and go on only now that their network is there.
    if (sandbox->environment().boundary().provisioning == Provisioning::restored) {
      sandbox->environment().thaw();
    }
  } catch (const std::exception&) {
    turn->end_sandbox();
    throw;
  }
  turn->touch();
}

void note_authority(EnvironmentRecord& record, const Authority& authority,
                    const Circumstances& circumstances) {
  record.spec.grants = authority.resolution.environment.grants;
  note_caller(record, authority.operation.caller);
  record.circumstances = circumstances;
  record.network_policy_version = circumstances.network_policy_version;
  record.findings.clear();
  record.problem.reset();
  record.stop_reason.reset();
  note_spec(record);
}

void bring_to_readiness(LivingParts& parts, const std::shared_ptr<Resident>& resident) {
  Readiness readiness(parts, resident);
  std::optional<Error> failure;
  try {
    readiness.await();
  } catch (const std::exception& error) {
    const auto* known = dynamic_cast<const Error*>(&error);
    failure.emplace(known != nullptr ? known->kind() : ErrorKind::internal, error.what());
  }
  const Turn turn = resident->take_turn();
  const std::shared_ptr<const EnvironmentRecord> before = turn->record();
  if (!readiness.is_current()) {
    refuse_in_state(*before, "get ready");
  }
  if (!failure) {
    turn->touch();
    turn->change(Durability::deferred,
                 [](EnvironmentRecord& record) { note_ready(record, record.started_at.value()); });
    return;
  }
  if (before->ready_at) {
    halt(parts, turn, "its start failed", failure->what());
  } else {
    clean_up_failed_start(parts, turn, failure->what());
  }
  throw Error(failure->kind(),
              "the environment " + before->title() + " did not start: " + failure->what());
}

}  // namespace provost
