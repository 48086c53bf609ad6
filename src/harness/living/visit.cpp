#include "harness/living/visit.h"

#include "base/log.h"
#include "harness/living/resident.h"

namespace provost {

Stillness::Stillness(std::shared_ptr<LivingSandbox> sandbox) : sandbox_(std::move(sandbox)) {
  if (sandbox_) {
    sandbox_->hold();
  }
}

Stillness::~Stillness() {
  try {
    if (sandbox_) {
      sandbox_->let_go();
    }
  } catch (const std::exception& error) {
    log_line(std::string("cannot thaw an environment: ") + error.what());
  }
}

Visit::Visit(std::shared_ptr<Resident> resident, std::shared_ptr<LivingSandbox> sandbox)
    : resident_(std::move(resident)), sandbox_(std::move(sandbox)), record_(resident_->record()) {}

Visit::~Visit() {
  if (resident_) {
    resident_->leave();
  }
}

LivingEnvironment& Visit::sandbox() const {
  return sandbox_->environment();
}

EnvironmentNetwork& Visit::network() const {
  return resident_->network();
}

void Visit::close_cookies() const {
  if (!resident_->record()->has_had_cdp_client) {
    resident_->change(Durability::synced,
                      [](EnvironmentRecord& record) { record.has_had_cdp_client = true; });
  }
  resident_->network().set_cookies_closed(true);
}

void Visit::quarantine(const std::string& reason) const {
  if (resident_->record()->end_reason) {
    return;
  }
  resident_->network().close();
  resident_->change(Durability::synced, [&](EnvironmentRecord& record) {
    if (!record.end_reason) {
      record.state = EnvironmentState::quarantined;
      record.problem = reason;
    }
  });
}

}  // namespace provost
