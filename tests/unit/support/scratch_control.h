#pragma once

#include <memory>
#include <string>

#include "base/hash.h"
#include "control/control_plane.h"
#include "support/scratch_folder.h"

namespace provost {

// A control plane in a home that goes with the test.
class ScratchControl {
 public:
  ScratchControl() { start(); }

  const Home& home() const { return home_; }
  ControlPlane& operator*() const { return *control_; }
  ControlPlane* operator->() const { return control_.get(); }

  void stop() { control_.reset(); }
  void start() { control_ = std::make_unique<ControlPlane>(home_, PolicySettings()); }
  void restart() {
    stop();
    start();
  }

  // Commits what `change` does to a transaction.
  void write(const auto& change) const {
    Transaction transaction = control_->database.begin(Durability::deferred);
    change(transaction);
    transaction.commit();
  }

  Admission admit(const Operation& operation) const {
    Admission admission;
    write([&](Transaction& transaction) {
      admission = control_->ledger.admit(transaction, operation);
    });
    return admission;
  }

  void advance(Operation& operation, OperationState to) const {
    Operation moved = operation;
    moved.state = to;
    write([&](Transaction& transaction) {
      control_->ledger.advance(transaction, operation.state, moved);
    });
    operation = moved;
  }

  std::string audit_export(const std::string& tenant = "default") const {
    std::string text;
    control_->audit.export_to(tenant, [&](std::string_view bytes) { text += bytes; });
    return text;
  }

 private:
  ScratchFolder folder_;
  Home home_{folder_ / "état", folder_ / "config.yaml"};
  std::unique_ptr<ControlPlane> control_;
};

inline Operation authorized_operation(const std::string& operation_id,
                                      const Identity& caller = Identity::owner()) {
  Operation operation{.operation_id = operation_id,
                      .run_id = "run-1",
                      .caller = caller,
                      .state = OperationState::authorized};
  operation.proposal.action = ExecAction{.argv = {"make", "all tests"}};
  operation.request_hash = sha256(operation_id);
  operation.decision = {Effect::allow, "builtin.default", "no rule objects"};
  operation.ticket_nonce = "nonce-" + caller.tenant + "-" + operation_id;
  operation.created_at = now();
  return operation;
}

}  // namespace provost
