// All that the verifier can read or run. It knows no store and no provider.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/error.h"
#include "contract/artifact.h"
#include "contract/capability.h"
#include "contract/check.h"
#include "contract/result.h"
#include "contract/screen_protocol.h"
#include "contract/verdict.h"

namespace provost {

struct PageSight {
  PageFinding finding;  // with secrets masked
  std::string environment_id;
  std::vector<Artifact> artifacts;  // already stored
};

// The environment of one command check. Dropping it ends it. Every artifact that it returns is
// already stored, and is marked restricted if the check has acceptance files. A method throws only
// for a fault of the platform, which makes the check inconclusive.
class CheckSite {
 public:
  struct Ran {
    ExecutionResult result;
    // One `check_log` for each stream that printed something, named by the `artifact_id` of that
    // stream's excerpt in `result`.
    std::vector<Artifact> logs;
  };

  struct Kept {
    std::vector<Artifact> artifacts;
    std::optional<TestCounts> tests;
    std::vector<std::string> warnings;
  };

  virtual ~CheckSite() = default;

  virtual std::string environment_id() const = 0;

  // Writes the files over whatever is at their paths.
  virtual void put_files(const std::vector<CheckFile>& files) = 0;

  // Runs `sh -c shell_command` under the check's timeout. `log_name` is "setup-N" or "command".
  virtual Ran run(const std::string& shell_command, const std::string& log_name) = 0;

  // Starts the check's server and a browser, which looks until it holds or `settle` is over.
  virtual PageSight serve(const PageCheck& /*check*/) { throw Error("there is no browser here"); }

  // Not called when there are no patterns.
  virtual Kept collect(const std::vector<std::string>& artifact_patterns,
                       const std::vector<std::string>& junit_patterns) = 0;
};

class World {
 public:
  virtual ~World() = default;

  // The artifact's stored bytes, as a regular file. Throws if they cannot be read.
  virtual Descriptor open(const Artifact& artifact) = 0;

  // A new environment that holds the base plus exactly the patch. Throws if that cannot be made.
  // `check_number` is the check's place in the results, counted from 1.
  virtual std::unique_ptr<CheckSite> fresh_site(const CommandCheck& check,
                                                std::size_t check_number) = 0;

  // The same, for a page check with `serve`.
  virtual std::unique_ptr<CheckSite> fresh_browser(const CommandCheck& check,
                                                   std::size_t check_number) {
    return fresh_site(check, check_number);
  }

  // If not, the action's browser has looked before it ended, and has seen to `settle` itself.
  virtual bool has_lasting_browser() const { return false; }
  // In the action's browser. The last look has a screenshot if the conditions do not hold.
  virtual PageSight look(const PageCheck& /*check*/, std::size_t /*check_number*/,
                         bool /*is_last*/) {
    throw Error("there is no browser here");
  }

  // Sends a request of that check, which only reads. Secrets in the reply are masked.
  virtual ChannelReply ask(const ChannelRequest& /*request*/, std::size_t /*check_number*/) {
    throw Error("no other system can be asked from here");
  }
  // False if the operation was interrupted meanwhile.
  virtual bool pause(Duration /*time*/) { return false; }
};

}  // namespace provost
