// What a living environment leaves to its guest, on any provider.
#pragma once

#include <memory>

#include "contract/living_environment.h"
#include "execution/providers/living_connection.h"

namespace provost {

class GuestEnvironment : public LivingEnvironment {
 public:
  explicit GuestEnvironment(std::shared_ptr<LivingConnection> guest) : guest_(std::move(guest)) {}
  GuestEnvironment(const GuestEnvironment&) = delete;
  GuestEnvironment& operator=(const GuestEnvironment&) = delete;
  ~GuestEnvironment() override { guest_->close(); }

  bool may_have_changed() override { return true; }
  void set_egress(std::shared_ptr<Egress> egress) override {
    guest_->set_egress(std::move(egress));
  }
  bool is_busy() const override { return guest_->is_busy(); }
  bool is_alive() const override { return guest_->is_alive(); }
  void on_change(std::function<void()> listener) override {
    guest_->on_change(std::move(listener));
  }
  void forget(const std::string& command_id) override { guest_->forget(command_id); }
  void freeze() override { guest_->freeze(); }
  void thaw() override { guest_->thaw(); }
  Descriptor connect(std::uint16_t port) override { return guest_->connect(port); }
  void set_expiry(std::optional<Time> expires_at) override { guest_->set_expiry(expires_at); }
  void detach() override { guest_->close(); }

 protected:
  LivingConnection& guest() const { return *guest_; }

 private:
  std::shared_ptr<LivingConnection> guest_;
};

}  // namespace provost
