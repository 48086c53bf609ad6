// The roll-outs of each tenant's templates, and the Runs that they have dealt. A template has at
// most one that is active: its latest. Every change is audited. Safe to use from many threads.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "contract/identity.h"
#include "contract/template_rollout.h"

namespace provost {

class AuditLog;
class Database;

// A Run by its id, or by its only operation's if the caller gave it none.
struct RunKey {
  std::string id;
  bool is_run_id = false;
};

class RolloutBook {
 public:
  RolloutBook(Database& database, AuditLog& audit) : database_(database), audit_(audit) {}

  std::optional<TemplateRollout> find_latest(const std::string& tenant,
                                             const std::string& name) const;
  // These two throw `not_found`, and the second `conflict` if it has ended.
  TemplateRollout require_latest(const std::string& tenant, const std::string& name) const;
  TemplateRollout require_active(const std::string& tenant, const std::string& name) const;
  std::optional<RolloutReport> find_report(const std::string& tenant,
                                           const TemplateRollout& rollout) const;
  // By name, and newest first.
  std::vector<TemplateRollout> list(const std::string& tenant) const;
  // Each with its tenant.
  std::vector<std::pair<std::string, TemplateRollout>> list_active() const;

  // The name then stands for the baseline.
  TemplateRollout start(const Identity& caller, const RolloutStart& request);
  TemplateRollout set_share(const Identity& caller, const std::string& name, double percent);
  // The name then stands for the candidate.
  TemplateRollout promote(const Identity& caller, const std::string& name, bool force);
  // Also undoes a promotion.
  TemplateRollout roll_back(const Identity& caller, const std::string& name,
                            const std::string& reason);

  // These two do nothing to a roll-out that has ended meanwhile.

  // Keeps the report, and rolls back in the same commit if it is of a failed check that asks for
  // that. Sets its `rolled_back`.
  void record_check(const Identity& caller, const TemplateRollout& checked, RolloutReport& report);
  void give_up(const std::string& tenant, const TemplateRollout& failing,
               const std::string& reason);

  // The digest that the Run has been dealt.
  std::optional<std::string> find_dealt(const std::string& tenant, const std::string& name,
                                        const RunKey& run) const;
  // Returns `digest`, or the one that another caller has dealt the Run first.
  std::string deal(const std::string& tenant, const std::string& name, const RunKey& run,
                   const std::string& digest);
  // Of the name's latest roll-out, newest first.
  std::vector<RunKey> runs_dealt(const std::string& tenant, const std::string& name,
                                 const std::string& digest, std::size_t limit) const;

 private:
  Database& database_;
  AuditLog& audit_;
};

}  // namespace provost
