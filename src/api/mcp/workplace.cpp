#include "api/mcp/workplace.h"

#include <algorithm>
#include <set>

#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "contract/json.h"
#include "control/environments/description.h"
#include "execution/channels/mcp/members.h"
#include "harness/harness.h"
#include "harness/living/environments.h"
#include "harness/living/resuming.h"
#include "harness/records.h"
#include "harness/services.h"

namespace provost::mcp {
namespace {

// A client that restarts can be back before its predecessor's end has been noticed.
constexpr std::chrono::seconds patience_for_predecessor(5);

// A pause is a person's word, and stands: a stopped environment would be resumed by the next call.
bool must_be_stopped(const EnvironmentRecord& record) {
  return record.state < EnvironmentState::paused;
}

// A command that waits for an approval would otherwise run, later, for nobody.
void put_away(Harness& harness, Records& records, const Identity& agent,
              const EnvironmentRecord& record, const std::string& reason) {
  const OperationFilter parked{.state = OperationState::awaiting_approval,
                               .labels = {{mcp_label, record.terms.name}},
                               .limit = 1024};
  if (record.state != EnvironmentState::paused) {
    harness.environments().withdraw(record.tenant, record.environment_id, reason);
  }
  for (const OperationSummary& operation : records.operations(agent, parked)) {
    if (operation.target == "environment:" + record.environment_id) {
      harness.cancel(agent, operation.operation_id);
    }
  }
}

std::string fate_of(const EnvironmentRecord& gone) {
  return " is gone, because " + gone.end_reason.value_or("it was destroyed") +
         (gone.final_operation_id
              ? ". The user gets its changes with `provost apply " + gone.environment_id + "`"
              : "");
}

// Without what can differ between two starts with the same flags.
EnvironmentSpec as_chosen(EnvironmentSpec spec) {
  spec.tool_path.clear();
  // An upload's name changes with each edit of the folder.
  if (spec.has_uploaded_workspace()) {
    spec.workspace = upload_workspace_prefix;
  }
  return spec;
}

// All that only the making of an environment can set.
json::object fixed_parts(const EnvironmentSpec& given, const LivingTerms& terms) {
  EnvironmentSpec spec = as_chosen(given);
  spec.grants = {};
  json::object parts = to_json(spec, Emit::set_only).as_object();
  parts["persistence"] = to_json(terms.persistence);
  parts["start"] = to_json(terms.start);
  parts["ready"] = to_json(terms.ready);
  parts["publish"] = to_json(terms.publish);
  parts["artifact_scope"] = to_json(terms.artifact_scope);
  return parts;
}

std::string hash_of_fixed_parts(const McpCeiling& ceiling) {
  return sha256(canonical_json(fixed_parts(ceiling.spec, ceiling.terms)));
}

std::set<std::string> differences(const Operation& creation, const EnvironmentRecord& record,
                                  const McpCeiling& ceiling) {
  // An environment can outlive the record of its making, and then only the hash is left.
  const auto label = record.terms.labels.find(flags_label);
  if (label != record.terms.labels.end() && label->second == hash_of_fixed_parts(ceiling)) {
    return {};
  }
  if (creation.expired_at) {
    return {"see `provost env show " + record.terms.name + "`"};
  }
  const json::value before = fixed_parts(creation.proposal.environment, record.terms);
  const json::value asked = fixed_parts(ceiling.spec, ceiling.terms);
  std::set<std::string> keys;
  for (const json::value* side : {&before, &asked}) {
    for (const json::key_value_pair& part : side->get_object()) {
      if (member_at(before, part.key()) != member_at(asked, part.key())) {
        keys.emplace(part.key());
      }
    }
  }
  return keys;
}

std::optional<EnvironmentUpdate> update_toward(const McpCeiling& ceiling,
                                               const EnvironmentRecord& record) {
  const auto spelled = [](Grants grants) {
    grants.network.stated_level = grants.network.level();
    for (auto* list :
         {&grants.network.allow, &grants.secrets, &grants.ssh_keys, &grants.exposed_secrets}) {
      std::ranges::sort(*list);
    }
    return to_json(grants);
  };
  const auto if_new = [](std::optional<Duration> asked, std::optional<Duration> present) {
    return asked == present ? std::nullopt : asked;
  };
  EnvironmentUpdate update{.grant = ceiling.spec.grants,
                           .idle_ttl = if_new(ceiling.terms.idle_ttl, record.terms.idle_ttl),
                           .hard_ttl = if_new(ceiling.terms.hard_ttl, record.terms.hard_ttl),
                           .replace_grants = true};
  if (!update.idle_ttl && !update.hard_ttl &&
      spelled(ceiling.spec.grants) == spelled(record.spec.grants)) {
    return std::nullopt;
  }
  return update;
}

}  // namespace

Assignment Assignment::with_flags(McpCeiling ceiling) {
  McpCeiling chosen = ceiling;
  chosen.spec = as_chosen(std::move(chosen.spec));
  chosen.is_temporary = false;
  return {std::move(ceiling), true, sha256(to_json_text(chosen))};
}

void Workplace::hold(const Assignment& assignment) {
  std::unique_lock lock(mutex_);
  const auto is_free = [&] { return holders_ == 0 || digest_ == assignment.digest; };
  if (!freed_.wait_for(lock, patience_for_predecessor, is_free)) {
    throw Error(ErrorKind::conflict,
                "the environment " + name_ +
                    " is in use by an MCP client that has other flags; the user can close that "
                    "one, or give this one another name");
  }
  digest_ = assignment.digest;
  ++holders_;
}

void Workplace::let_go(const Identity& agent) {
  const std::scoped_lock lock(mutex_);
  if (--holders_ > 0) {
    return;
  }
  freed_.notify_all();
  const std::string id = std::exchange(environment_id_, {});
  if (!id.empty()) {
    put_away(harness_, records_, agent, harness_.environments().show(agent, id),
             "its MCP client has left");
  }
}

std::string Workplace::prepare(const Identity& agent, const Assignment& assignment,
                               std::vector<std::string>& notes) {
  const std::scoped_lock lock(mutex_);
  EnvironmentRecord record;
  if (environment_id_.empty()) {
    const std::optional<EnvironmentRecord> found = find(agent);
    const bool is_there = found && !found->is_gone();
    record = is_there ? take_over(agent, assignment, *found) : create(agent, assignment);
    if (found && !is_there && found->final_operation_id) {
      notes.push_back(
          "this environment starts afresh, without earlier changes: the last one called " + name_ +
          fate_of(*found));
    }
    environment_id_ = record.environment_id;
  } else {
    record = harness_.environments().show(agent, environment_id_);
    // Clients with plain tokens share it, whatever kind each has asked for.
    if (!assignment.has_flags && assignment.ceiling.spec.kind != EnvironmentKind::code) {
      require_fit(agent, assignment);
    }
  }
  if (record.is_gone()) {
    environment_id_.clear();
    throw Error(ErrorKind::conflict,
                "the environment " + name_ + fate_of(record) +
                    ". Nothing was done; the next call starts afresh, without those changes");
  }
  if (record.state == EnvironmentState::stopped) {
    resume(agent, record, notes);
  }
  return environment_id_;
}

void Workplace::require_fit(const Identity& agent, const Assignment& assignment) const {
  const std::optional<EnvironmentRecord> record = find(agent);
  if (!record || record->is_gone()) {
    return;
  }
  if (!assignment.has_flags) {
    if (record->terms.labels.contains(flags_label)) {
      throw Error(ErrorKind::conflict, "the environment " + name_ +
                                           " was made by `provost mcp`, whose checks a plain token "
                                           "would drop; serve it with `provost mcp --http`");
    }
    const EnvironmentKind asked = assignment.ceiling.spec.kind;
    if (asked != EnvironmentKind::code && asked != record->spec.kind) {
      throw Error(ErrorKind::conflict, "the environment " + name_ + " is of the kind " +
                                           std::string(name_of(record->spec.kind)) +
                                           "; give another `name`, or leave `kind` out");
    }
    return;
  }
  const std::set<std::string> keys =
      differences(records_.operation(agent, record->operation_id), *record, assignment.ceiling);
  // Its changes are not for the folder that this client is in.
  if (keys.contains("workspace") && record->spec.has_host_workspace()) {
    throw Error(ErrorKind::conflict,
                "the environment " + name_ + " has a copy of another folder, " +
                    printable(record->spec.workspace) + "; give each project a --name of its own");
  }
  if (!keys.empty()) {
    throw Error(ErrorKind::conflict,
                "the environment " + name_ + " was made with other settings (" +
                    join(std::vector(keys.begin(), keys.end()), ", ") +
                    "), which cannot change. Give the earlier flags or another --name, or take its "
                    "changes with `provost apply " +
                    name_ + "` and then `provost env destroy " + name_ + "`");
  }
}

Equipment Workplace::equipment(const Identity& agent, const Assignment& assignment) const {
  const std::optional<EnvironmentRecord> record = assignment.has_flags ? std::nullopt : find(agent);
  const EnvironmentSpec& spec =
      record && !record->is_gone() ? record->spec : assignment.ceiling.spec;
  return {spec.kind, !spec.profile.empty()};
}

void Workplace::give_up(const Identity& agent) {
  const std::scoped_lock lock(mutex_);
  if (const std::optional<EnvironmentRecord> record = find(agent);
      record && !record->is_gone() && holders_ == 0) {
    harness_.environments().destroy(agent, record->environment_id);
  }
}

std::optional<EnvironmentRecord> Workplace::find(const Identity& agent) const {
  try {
    return harness_.environments().show(agent, name_);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) {
      throw;
    }
    return std::nullopt;
  }
}

EnvironmentRecord Workplace::create(const Identity& agent, const Assignment& assignment) {
  EnvironmentRequest request{.spec = assignment.ceiling.spec, .terms = assignment.ceiling.terms};
  request.terms.labels[mcp_label] = name_;
  if (assignment.has_flags) {
    request.terms.labels[flags_label] = hash_of_fixed_parts(assignment.ceiling);
  }
  return harness_.environments().create(agent, std::move(request));
}

EnvironmentRecord Workplace::take_over(const Identity& agent, const Assignment& assignment,
                                       const EnvironmentRecord& record) {
  require_fit(agent, assignment);
  if (!assignment.has_flags) {
    return record;
  }
  Environments& environments = harness_.environments();
  // What runs there was started under other flags.
  if (must_be_stopped(record)) {
    environments.withdraw(record.tenant, record.environment_id, "an MCP client has taken it over");
  }
  if (const std::optional<EnvironmentUpdate> update = update_toward(assignment.ceiling, record)) {
    return environments.update(agent, record.environment_id, *update);
  }
  return environments.show(agent, record.environment_id);
}

// Policy decides on the resume as it would on a new environment with these grants, which the client
// could have as well. Only a changed target says something about the work itself.
void Workplace::resume(const Identity& agent, const EnvironmentRecord& record,
                       std::vector<std::string>& notes) {
  Environments& environments = harness_.environments();
  const std::string& id = record.environment_id;
  try {
    environments.resume(agent, id, {});
  } catch (const BlockedRestore&) {
    if (!record.terms.targets.empty()) {
      throw;
    }
    const std::vector<RestoreFinding> findings = environments.show(agent, id).findings;
    environments.resume(agent, id, {.accept_changes = true});
    for (const RestoreFinding& finding : findings) {
      notes.push_back("while the environment was stopped, this changed: " +
                      std::string(name_of(finding.changed)) + " " + printable(finding.name));
    }
  }
  notes.emplace_back("the environment was resumed with its files; its earlier processes are gone");
}

Workplaces::Workplaces(Services& services, Harness& harness, Records& records)
    : harness_(harness), records_(records) {
  for (const EnvironmentRecord& record : services.environments.not_destroyed()) {
    if (record.purpose != Purpose::living || record.state > EnvironmentState::paused ||
        record.forked_from || !record.terms.labels.contains(mcp_label) ||
        record.terms.labels.at(mcp_label) != record.terms.name) {
      continue;
    }
    try {
      put_away(harness, records, owner_of(record), record, "the daemon lost its MCP client");
    } catch (const std::exception& error) {
      log_line("cannot stop " + record.environment_id + ": " + error.what());
    }
  }
}

std::shared_ptr<Workplace> Workplaces::of(const Identity& agent, const std::string& name) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Workplace>& entry = known_[agent.tenant + " " + agent.subject() + " " + name];
  std::shared_ptr<Workplace> workplace = entry.lock();
  if (!workplace) {
    workplace = std::make_shared<Workplace>(harness_, records_, name);
    entry = workplace;
  }
  return workplace;
}

}  // namespace provost::mcp
