// What the verifier may read and run for one operation.
#pragma once

#include "contract/operation.h"
#include "harness/calls/courier.h"
#include "harness/operation_network.h"
#include "harness/screen/page_looks.h"
#include "harness/services.h"
#include "harness/venue.h"
#include "verifier/world.h"

namespace provost {

class CheckWorld : public World {
 public:
  // `action` is how the action was run; the caller's checks have its variables and folder.
  // They also have the devices of `spec`, whose slots the action's environment lends them.
  CheckWorld(Services& services, const Operation& operation, const EnvironmentSpec& spec,
             const Command& action, Interrupts& interrupts, OperationNetwork& network,
             Courier courier, Venue& venue, PageLooks& looks)
      : services_(services),
        operation_(operation),
        spec_(spec),
        action_(action),
        interrupts_(interrupts),
        network_(network),
        courier_(courier),
        venue_(venue),
        looks_(looks) {}

  Descriptor open(const Artifact& artifact) override;
  std::unique_ptr<CheckSite> fresh_site(const CommandCheck& check,
                                        std::size_t check_number) override;
  std::unique_ptr<CheckSite> fresh_browser(const CommandCheck& check,
                                           std::size_t check_number) override;
  ChannelReply ask(const ChannelRequest& request, std::size_t check_number) override {
    return courier_.read(request, {.check = check_number,
                                   .is_cancelled = [this] { return interrupts_.asked_to_end(); }});
  }
  bool has_lasting_browser() const override { return venue_.record().purpose == Purpose::living; }
  PageSight look(const PageCheck& check, std::size_t check_number, bool is_last) override;
  bool pause(Duration time) override { return pause_unless_interrupted(interrupts_, time); }

 private:
  class Site;

  std::unique_ptr<CheckSite> site_in(EnvironmentSpec spec, const CommandCheck& check,
                                     std::size_t check_number);

  Services& services_;
  const Operation& operation_;
  const EnvironmentSpec& spec_;
  const Command& action_;
  Interrupts& interrupts_;
  OperationNetwork& network_;
  Courier courier_;
  Venue& venue_;
  PageLooks& looks_;
};

}  // namespace provost
