// The living environment in which a client works. It is made when a tool first needs it, and is
// stopped, with its files, when its last client has left. Safe to use from many threads.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "contract/environment_record.h"
#include "contract/identity.h"
#include "contract/mcp_bridge.h"

namespace provost {
class Harness;
class Records;
struct Services;
}  // namespace provost

namespace provost::mcp {

// On an environment that was made with flags: a hash of those that cannot change.
inline constexpr const char* flags_label = "mcp.flags";

struct Assignment {
  static Assignment with_flags(McpCeiling ceiling);

  McpCeiling ceiling;
  // False for a client with a plain token. Its ceiling is only a name and a kind, and the
  // environment of that name is taken as it is.
  bool has_flags = false;
  std::string digest;  // clients may share an environment if theirs are equal

  const std::string& name() const { return ceiling.terms.name; }
};

// What decides on the tools.
struct Equipment {
  EnvironmentKind kind = EnvironmentKind::code;
  bool has_profile = false;
};

class Workplace {
 public:
  Workplace(Harness& harness, Records& records, std::string name)
      : harness_(harness), records_(records), name_(std::move(name)) {}

  // Throws `conflict` while clients with other flags hold it.
  void hold(const Assignment& assignment);
  void let_go(const Identity& agent);

  // For a holder. Returns the id of the environment, which then has the assignment's grants and no
  // others. `notes` gets what the model should be told.
  std::string prepare(const Identity& agent, const Assignment& assignment,
                      std::vector<std::string>& notes);

  // Changes nothing. Throws `conflict` if the environment exists and cannot be given these flags.
  void require_fit(const Identity& agent, const Assignment& assignment) const;

  // Of the environment that prepare() would give.
  Equipment equipment(const Identity& agent, const Assignment& assignment) const;

  // Saves its changes and destroys it, unless it is held.
  void give_up(const Identity& agent);

 private:
  // The latest of this name, which may be gone.
  std::optional<EnvironmentRecord> find(const Identity& agent) const;
  EnvironmentRecord create(const Identity& agent, const Assignment& assignment);
  EnvironmentRecord take_over(const Identity& agent, const Assignment& assignment,
                              const EnvironmentRecord& record);
  void resume(const Identity& agent, const EnvironmentRecord& record,
              std::vector<std::string>& notes);

  Harness& harness_;
  Records& records_;
  const std::string name_;

  std::mutex mutex_;
  std::condition_variable freed_;
  std::size_t holders_ = 0;
  std::string digest_;          // of the holders' assignment
  std::string environment_id_;  // empty until it has been prepared for them
};

class Workplaces {
 public:
  // Stops the environments whose clients were cut off by the end of an earlier daemon.
  Workplaces(Services& services, Harness& harness, Records& records);

  std::shared_ptr<Workplace> of(const Identity& agent, const std::string& name);

 private:
  Harness& harness_;
  Records& records_;
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<Workplace>> known_;
};

}  // namespace provost::mcp
