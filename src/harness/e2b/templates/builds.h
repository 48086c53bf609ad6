// Builds of E2B templates. They go on in the background, and their clients ask how far they are.
// All methods are for admins, and are safe to call from many threads.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "harness/e2b/templates/build_files.h"
#include "harness/e2b/templates/build_log.h"
#include "harness/e2b/templates/recipe.h"
#include "harness/e2b/templates/template_entry.h"

namespace provost::e2b {

struct BuildReport {
  BuildRecord build;
  std::vector<LogLine> lines;
};

class Builds {
 public:
  // Ends the builds that an earlier daemon left, as errors.
  Builds(Parts& parts, Uploads& uploads);
  Builds(const Builds&) = delete;
  Builds& operator=(const Builds&) = delete;
  // Stops those that run.
  ~Builds();

  BuildFiles& files() { return files_; }

  // Throws `conflict` unless the build waits. A fault of the recipe is an error of the build.
  void start(const Identity& caller, const std::string& name, const std::string& build_id,
             Recipe recipe);
  // The log of a build that is over is complete.
  BuildReport report(const Identity& caller, const std::string& name, const std::string& build_id,
                     std::size_t log_offset) const;
  // Removes the template, and stops its builds. Whether there was one.
  bool remove_template(const Identity& caller, const std::string& name);

 private:
  class Job;

  Parts& parts_;
  BuildFiles files_;
  mutable std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Job>> jobs_;  // by build; some may have ended
};

}  // namespace provost::e2b
