#include "harness/living/stopping.h"

#include "base/log.h"
#include "base/units.h"
#include "contract/file_store.h"
#include "harness/living/authority.h"
#include "harness/living/end_reasons.h"
#include "harness/living/living_parts.h"
#include "harness/providers/placing.h"
#include "harness/screen/screen_session.h"

namespace provost {
namespace {

// It stops whether or not its files can be synced, or it could never be stopped.
void stop(LivingParts& parts, const Turn& turn, const std::string& reason,
          const std::function<void(EnvironmentRecord&)>& also) {
  close_network(turn);
  save_profile(parts, turn);
  turn->end_sandbox();
  try {
    parts.services.provider.files().sync(turn->id());
  } catch (const std::exception& error) {
    log_line("cannot sync the files of " + turn->id() + ": " + error.what());
  }
  parts.services.faults.reach("stop");
  std::optional<std::string> problem;
  try {
    gather_files(turn->id(), parts.services);
    problem = describe_loss(turn->id(), parts.services);
  } catch (const Error& error) {
    problem = "its latest files are still only in its machine: " + std::string(error.what());
  }
  turn->change(Durability::synced, [&](EnvironmentRecord& record) {
    if (record.state != EnvironmentState::quarantined &&
        record.state != EnvironmentState::stopped) {
      record.state = EnvironmentState::stopped;
      record.stop_reason = reason;
      also(record);
    }
    if (problem) {
      record.problem = problem;
    }
  });
}

}  // namespace

void save_profile(LivingParts& parts, const Turn& turn) {
  const std::shared_ptr<const EnvironmentRecord> record = turn->record();
  const std::shared_ptr<LivingSandbox> sandbox = turn->sandbox();
  // The first step of a clean-up leaves it frozen.
  if (record->spec.profile.empty() || record->state != EnvironmentState::ready ||
      !record->trace.empty() || !sandbox || !sandbox->environment().is_alive()) {
    return;
  }
  ScreenSession(parts.services, *record, [&](const Command& command, const CommandLinks& links) {
    return sandbox->environment().run(command, links);
  }).save_profile();
}

void pause_environment(LivingParts& parts, const Turn& turn) {
  const std::shared_ptr<LivingSandbox> sandbox = turn->sandbox();
  turn->bar_visits();
  save_profile(parts, turn);
  const Stillness stillness(sandbox);
  gather_files(turn->id(), parts.services);
  parts.services.provider.files().sync(turn->id());
  const Circumstances circumstances = present_circumstances(parts, turn);
  parts.services.faults.reach("pause");
  turn->change(Durability::synced, [&](EnvironmentRecord& record) {
    record.state = EnvironmentState::paused;
    record.circumstances = circumstances;
  });
  sandbox->set_paused(true);
  close_network(turn);
}

void stop_idle(LivingParts& parts, const Turn& turn) {
  const std::shared_ptr<const EnvironmentRecord> before = turn->record();
  Circumstances circumstances = before->circumstances;
  try {
    circumstances = present_circumstances(parts, turn);
  } catch (const Error& error) {
    log_line("cannot note what " + turn->id() + " relies on: " + error.what());
  }
  stop(parts, turn, idle_reason + format_duration(before->terms.idle_ttl.value()),
       [&](EnvironmentRecord& record) { record.circumstances = circumstances; });
}

void halt(LivingParts& parts, const Turn& turn, const std::string& reason,
          const std::optional<std::string>& problem) {
  turn->bar_visits();
  turn->refuse_others();
  close_network(turn);
  parts.chain.cancel_all(turn->record()->tenant, turn->id());
  stop(parts, turn, reason, [&](EnvironmentRecord& record) { record.problem = problem; });
}

// Its operations end by themselves, and may still want its files.
void note_death(LivingParts& parts, const Turn& turn) {
  const std::shared_ptr<LivingSandbox> sandbox = turn->sandbox();
  const EnvironmentState state = turn->record()->state;
  const bool should_have_one = state == EnvironmentState::started ||
                               state == EnvironmentState::ready ||
                               state == EnvironmentState::paused;
  if (sandbox ? !sandbox->environment().is_alive() : should_have_one) {
    stop(parts, turn, "its processes were ended from outside", [](EnvironmentRecord&) {});
  }
}

}  // namespace provost
