#include "control/templates/rollout_book.h"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "base/text.h"
#include "contract/template.h"
#include "contract/validation.h"
#include "control/audit/audit_log.h"
#include "control/stored_record.h"

namespace provost {
namespace {

constexpr std::string_view digest_of_run =
    "SELECT digest FROM rollout_runs "
    "WHERE tenant = $1 AND name = $2 AND run_key = $3 AND is_run_id = $4";

std::optional<TemplateRollout> latest_in(Reader& reader, const std::string& tenant,
                                         const std::string& name) {
  if (!is_valid_name(name)) {
    return std::nullopt;
  }
  return find_record<TemplateRollout>(reader,
                                      "SELECT record FROM template_rollouts WHERE tenant = $1 "
                                      "AND name = $2 ORDER BY number DESC LIMIT 1",
                                      {tenant, name});
}

TemplateRollout existing_in(Reader& reader, const std::string& tenant, const std::string& name) {
  std::optional<TemplateRollout> rollout = latest_in(reader, tenant, name);
  if (!rollout) {
    throw Error(ErrorKind::not_found, "there is no roll-out of a template " + in_backticks(name) +
                                          "; `provost template rollout start` begins one");
  }
  return std::move(*rollout);
}

[[noreturn]] void refuse_ended(const TemplateRollout& rollout) {
  throw Error(ErrorKind::conflict,
              fmt::format("{} has been {}; `provost template rollout start` begins a new roll-out",
                          rollout.title_of(rollout.candidate),
                          rollout.state == RolloutState::promoted ? "promoted" : "rolled back"));
}

TemplateRollout active_in(Reader& reader, const std::string& tenant, const std::string& name) {
  TemplateRollout rollout = existing_in(reader, tenant, name);
  if (rollout.state != RolloutState::active) {
    refuse_ended(rollout);
  }
  return rollout;
}

std::optional<TemplateRollout> still_active(Reader& reader, const std::string& tenant,
                                            const TemplateRollout& earlier) {
  std::optional<TemplateRollout> rollout = latest_in(reader, tenant, earlier.template_name);
  if (!rollout || rollout->number != earlier.number || rollout->state != RolloutState::active) {
    return std::nullopt;
  }
  return rollout;
}

// Newest first.
std::vector<TemplateRecord> versions_in(Reader& reader, const std::string& tenant,
                                        const std::string& name) {
  return list_records<TemplateRecord>(reader,
                                      "SELECT record FROM templates WHERE tenant = $1 AND name = "
                                      "$2 AND digest <> '' ORDER BY version DESC",
                                      {tenant, name});
}

RolloutVersion require_version(const std::vector<TemplateRecord>& versions, const std::string& name,
                               std::uint64_t version) {
  const auto found = std::ranges::find(versions, version, &TemplateRecord::version);
  if (found == versions.end()) {
    throw Error(ErrorKind::not_found,
                fmt::format("there is no template `{}:{}`; `provost template list` shows those "
                            "that there are",
                            name, version));
  }
  return {version, found->image.digest};
}

// Releases this version and holds all later ones.
void make_default(Transaction& transaction, const std::string& tenant, const std::string& name,
                  std::uint64_t version) {
  for (TemplateRecord& record : versions_in(transaction, tenant, name)) {
    const bool held = record.version > version;
    if (record.version >= version && record.held != held) {
      record.held = held;
      transaction.execute(
          "UPDATE templates SET is_held = $4, record = $5 "
          "WHERE tenant = $1 AND name = $2 AND version = $3",
          {tenant, name, static_cast<std::int64_t>(record.version), static_cast<std::int64_t>(held),
           to_record(record)});
    }
  }
}

void choose_versions(const std::vector<TemplateRecord>& versions, const RolloutStart& request,
                     TemplateRollout& rollout) {
  const std::string& name = request.template_name;
  if (versions.empty()) {
    throw Error(ErrorKind::not_found, "there is no template " + in_backticks(name) +
                                          "; `provost template list` shows those that there are");
  }
  rollout.candidate = require_version(
      versions, name, request.candidate ? *request.candidate : versions.front().version);
  const auto usual = std::ranges::find_if(versions, [&](const TemplateRecord& record) {
    return !record.held && record.version != rollout.candidate.version;
  });
  if (!request.baseline && usual == versions.end()) {
    throw Error(ErrorKind::conflict,
                rollout.title_of(rollout.candidate) +
                    " has no other version to be compared with; make the candidate with `provost "
                    "template build --hold` or `import --hold`");
  }
  rollout.baseline =
      require_version(versions, name, request.baseline ? *request.baseline : usual->version);
  if (rollout.baseline.digest == rollout.candidate.digest) {
    throw Error(
        ErrorKind::conflict,
        fmt::format("the candidate {} and the baseline {} are the same image",
                    rollout.title_of(rollout.candidate), rollout.title_of(rollout.baseline)));
  }
}

struct RolloutEvent {
  std::string name;
  std::string subject;
  AuditDetails details;
};

void save_rollout(Transaction& transaction, AuditLog& audit, const std::string& tenant,
                  const TemplateRollout& rollout, RolloutEvent event) {
  transaction.execute(
      "INSERT INTO template_rollouts (tenant, name, number, state, baseline, candidate, record) "
      "VALUES ($1, $2, $3, $4, $5, $6, $7) "
      "ON CONFLICT (tenant, name, number) DO UPDATE SET state = $4, record = $7",
      {tenant, rollout.template_name, static_cast<std::int64_t>(rollout.number),
       name_of(rollout.state), static_cast<std::int64_t>(rollout.baseline.version),
       static_cast<std::int64_t>(rollout.candidate.version), to_record(rollout)});
  event.details.insert({{"subject", event.subject},
                        {"name", rollout.template_name},
                        {"baseline", std::to_string(rollout.baseline.version)},
                        {"candidate", std::to_string(rollout.candidate.version)},
                        {"digest", rollout.candidate.digest},
                        {"share_percent", fmt::format("{}", rollout.share_percent)}});
  audit.append(transaction, tenant, "template.rollout_" + event.name, event.details);
}

void end_rollout(Transaction& transaction, AuditLog& audit, const std::string& tenant,
                 TemplateRollout& rollout, RolloutState state, const std::string& subject,
                 const std::string& reason) {
  rollout.state = state;
  rollout.ended_by = subject;
  rollout.ended_at = now();
  rollout.reason = reason;
  const RolloutVersion& kept =
      state == RolloutState::promoted ? rollout.candidate : rollout.baseline;
  make_default(transaction, tenant, rollout.template_name, kept.version);
  save_rollout(transaction, audit, tenant, rollout,
               {std::string(name_of(state)), subject, {{"reason", reason}}});
}

void require_undoable(Transaction& transaction, const std::string& tenant,
                      const TemplateRollout& rollout) {
  const std::vector<TemplateRecord> versions =
      versions_in(transaction, tenant, rollout.template_name);
  const auto usual = std::ranges::find(versions, false, &TemplateRecord::held);
  if (usual == versions.end() || usual->version != rollout.candidate.version) {
    throw Error(ErrorKind::conflict, "the name has moved on since " +
                                         rollout.title_of(rollout.candidate) + " was promoted");
  }
  require_version(versions, rollout.template_name, rollout.baseline.version);
}

}  // namespace

std::optional<TemplateRollout> RolloutBook::find_latest(const std::string& tenant,
                                                        const std::string& name) const {
  Snapshot snapshot = database_.read();
  return latest_in(snapshot, tenant, name);
}

TemplateRollout RolloutBook::require_latest(const std::string& tenant,
                                            const std::string& name) const {
  Snapshot snapshot = database_.read();
  return existing_in(snapshot, tenant, name);
}

TemplateRollout RolloutBook::require_active(const std::string& tenant,
                                            const std::string& name) const {
  Snapshot snapshot = database_.read();
  return active_in(snapshot, tenant, name);
}

std::optional<RolloutReport> RolloutBook::find_report(const std::string& tenant,
                                                      const TemplateRollout& rollout) const {
  return find_record<RolloutReport>(
      database_.read(),
      "SELECT report FROM template_rollouts "
      "WHERE tenant = $1 AND name = $2 AND number = $3 AND report IS NOT NULL",
      {tenant, rollout.template_name, static_cast<std::int64_t>(rollout.number)});
}

std::vector<TemplateRollout> RolloutBook::list(const std::string& tenant) const {
  return list_records<TemplateRollout>(
      database_.read(),
      "SELECT record FROM template_rollouts WHERE tenant = $1 ORDER BY name, number DESC",
      {tenant});
}

std::vector<std::pair<std::string, TemplateRollout>> RolloutBook::list_active() const {
  std::vector<std::pair<std::string, TemplateRollout>> active;
  database_.glance().for_each("SELECT tenant, record FROM template_rollouts WHERE state = 'active'",
                              Parameters(), [&](const Row& row) {
                                active.emplace_back(row.text(0),
                                                    from_record<TemplateRollout>(row.text(1)));
                              });
  return active;
}

TemplateRollout RolloutBook::start(const Identity& caller, const RolloutStart& request) {
  const std::string& name = request.template_name;
  Transaction transaction = database_.begin();
  const std::optional<TemplateRollout> last = latest_in(transaction, caller.tenant, name);
  if (last && last->state == RolloutState::active) {
    throw Error(ErrorKind::conflict, last->title_of(last->candidate) +
                                         " is being rolled out; promote it or roll it back first");
  }
  TemplateRollout rollout{.template_name = name,
                          .number = last ? last->number + 1 : 1,
                          .share_percent = request.share_percent,
                          .auto_rollback = request.auto_rollback,
                          .max_failure_rise_percent = request.max_failure_rise_percent,
                          .started_by = caller.subject(),
                          .started_at = now()};
  choose_versions(versions_in(transaction, caller.tenant, name), request, rollout);
  make_default(transaction, caller.tenant, name, rollout.baseline.version);
  // The Runs of earlier roll-outs have their version in the ledger.
  transaction.execute("DELETE FROM rollout_runs WHERE tenant = $1 AND name = $2",
                      {caller.tenant, name});
  save_rollout(transaction, audit_, caller.tenant, rollout, {"started", caller.subject()});
  transaction.commit();
  return rollout;
}

TemplateRollout RolloutBook::set_share(const Identity& caller, const std::string& name,
                                       double percent) {
  Transaction transaction = database_.begin();
  TemplateRollout rollout = active_in(transaction, caller.tenant, name);
  rollout.share_percent = percent;
  save_rollout(transaction, audit_, caller.tenant, rollout, {"share_set", caller.subject()});
  transaction.commit();
  return rollout;
}

TemplateRollout RolloutBook::promote(const Identity& caller, const std::string& name, bool force) {
  Transaction transaction = database_.begin();
  TemplateRollout rollout = active_in(transaction, caller.tenant, name);
  const bool has_passed = rollout.last_outcome == RolloutVerdict::passed;
  if (!has_passed && !force) {
    throw Error(
        ErrorKind::conflict,
        fmt::format("{} {}; run `provost template rollout check {}`, or promote it with "
                    "--force",
                    rollout.title_of(rollout.candidate),
                    rollout.last_outcome ? "did not pass its last check" : "has not been checked",
                    name));
  }
  end_rollout(transaction, audit_, caller.tenant, rollout, RolloutState::promoted, caller.subject(),
              has_passed ? "its check had passed" : "forced, without a check that had passed");
  transaction.commit();
  return rollout;
}

TemplateRollout RolloutBook::roll_back(const Identity& caller, const std::string& name,
                                       const std::string& reason) {
  Transaction transaction = database_.begin();
  TemplateRollout rollout = existing_in(transaction, caller.tenant, name);
  if (rollout.state == RolloutState::rolled_back) {
    return rollout;
  }
  if (rollout.state == RolloutState::promoted) {
    require_undoable(transaction, caller.tenant, rollout);
  }
  end_rollout(transaction, audit_, caller.tenant, rollout, RolloutState::rolled_back,
              caller.subject(), reason);
  transaction.commit();
  return rollout;
}

void RolloutBook::record_check(const Identity& caller, const TemplateRollout& checked,
                               RolloutReport& report) {
  Transaction transaction = database_.begin();
  std::optional<TemplateRollout> rollout = still_active(transaction, caller.tenant, checked);
  if (!rollout) {
    report.summary += "; the roll-out had ended meanwhile, so this check changes nothing";
    return;
  }
  rollout->last_outcome = report.outcome;
  report.rolled_back = report.outcome == RolloutVerdict::failed && report.settings.rollback;
  save_rollout(transaction, audit_, caller.tenant, *rollout,
               {"checked",
                caller.subject(),
                {{"outcome", std::string(name_of(report.outcome))},
                 {"summary", report.summary},
                 {"accepted", join(report.settings.accept, " ")}}});
  transaction.execute(
      "UPDATE template_rollouts SET report = $4 WHERE tenant = $1 AND name = $2 AND number = $3",
      {caller.tenant, checked.template_name, static_cast<std::int64_t>(checked.number),
       to_record(report)});
  if (report.rolled_back) {
    end_rollout(transaction, audit_, caller.tenant, *rollout, RolloutState::rolled_back,
                caller.subject(), report.summary);
  }
  transaction.commit();
}

void RolloutBook::give_up(const std::string& tenant, const TemplateRollout& failing,
                          const std::string& reason) {
  Transaction transaction = database_.begin();
  if (std::optional<TemplateRollout> rollout = still_active(transaction, tenant, failing)) {
    end_rollout(transaction, audit_, tenant, *rollout, RolloutState::rolled_back, "", reason);
    transaction.commit();
  }
}

std::optional<std::string> RolloutBook::find_dealt(const std::string& tenant,
                                                   const std::string& name,
                                                   const RunKey& run) const {
  return database_.read().find_text(
      digest_of_run, {tenant, name, run.id, static_cast<std::int64_t>(run.is_run_id)});
}

// The synced commit before the Run's first dispatch covers this one.
std::string RolloutBook::deal(const std::string& tenant, const std::string& name, const RunKey& run,
                              const std::string& digest) {
  const auto is_run_id = static_cast<std::int64_t>(run.is_run_id);
  Transaction transaction = database_.begin(Durability::deferred);
  if (std::optional<std::string> first =
          transaction.find_text(digest_of_run, {tenant, name, run.id, is_run_id})) {
    return std::move(*first);
  }
  transaction.execute(
      "INSERT INTO rollout_runs (tenant, name, run_key, is_run_id, digest, dealt_at) "
      "VALUES ($1, $2, $3, $4, $5, $6)",
      {tenant, name, run.id, is_run_id, digest, format_time(now())});
  transaction.commit();
  return digest;
}

std::vector<RunKey> RolloutBook::runs_dealt(const std::string& tenant, const std::string& name,
                                            const std::string& digest, std::size_t limit) const {
  std::vector<RunKey> runs;
  database_.read().for_each(
      "SELECT run_key, is_run_id FROM rollout_runs WHERE tenant = $1 AND name = $2 AND digest = $3 "
      "ORDER BY dealt_at DESC LIMIT $4",
      {tenant, name, digest, static_cast<std::int64_t>(limit)},
      [&](const Row& row) { runs.push_back({std::string(row.text(0)), row.integer(1) != 0}); });
  return runs;
}

}  // namespace provost
