// Rolling a new version of a template out to a share of the Runs, judging it, and taking it back.
// All of it is for the owner and admins, within their tenant. All methods block, and are safe to
// call from many threads.
#pragma once

#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "contract/identity.h"
#include "contract/template_rollout.h"

namespace provost {

class Harness;
struct PriceList;
struct ReplayWatcher;
struct Services;

class TemplateRollouts {
 public:
  // From now on it watches the live Runs of every active roll-out, and rolls back a candidate that
  // clearly fails more often.
  TemplateRollouts(Services& services, Harness& harness, std::function<PriceList()> prices);

  TemplateRollout start(const Identity& caller, const RolloutStart& request);
  std::vector<TemplateRollout> list(const Identity& caller) const;

  // These are about the name's latest roll-out, and throw `not_found` if it has had none.

  TemplateRollout show(const Identity& caller, const std::string& name) const;
  TemplateRollout set_share(const Identity& caller, const std::string& name,
                            const RolloutShare& request);
  RolloutReport check(const Identity& caller, const std::string& name, const RolloutCheck& request,
                      const ReplayWatcher& watcher);
  TemplateRollout promote(const Identity& caller, const std::string& name,
                          const RolloutPromotion& request);
  TemplateRollout roll_back(const Identity& caller, const std::string& name,
                            const RolloutRollback& request);

 private:
  void watch_live_runs(const std::stop_token& stop);

  Services& services_;
  Harness& harness_;
  std::function<PriceList()> prices_;
  std::jthread watcher_;
};

}  // namespace provost
