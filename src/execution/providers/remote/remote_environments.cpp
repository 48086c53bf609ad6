#include "execution/providers/remote/remote_environments.h"

#include "execution/providers/boundary_check.h"
#include "execution/providers/command_exchange.h"
#include "execution/providers/guest_environment.h"

namespace provost {
namespace {

class RemoteEnvironment final : public Environment {
 public:
  RemoteEnvironment(std::shared_ptr<Outpost> outpost, EnvironmentSpec spec,
                    std::optional<NetworkSetUp> network, bool is_kept)
      : outpost_(std::move(outpost)), spec_(std::move(spec)), network_(std::move(network)) {
    if (!is_kept) {
      guest_ = outpost_->start(spec_, network_);
    }
    note_ = outpost_->note();
  }
  RemoteEnvironment(const RemoteEnvironment&) = delete;
  RemoteEnvironment& operator=(const RemoteEnvironment&) = delete;
  ~RemoteEnvironment() override { outpost_->close_shadow(); }

  const Boundary& boundary() const override { return note_.boundary; }
  WorkspaceLayers layers() const override { return outpost_->shadow().layers(); }

  Ending run(const Command& command, const CommandLinks& links) override {
    if (command.program == Program::collect) {
      return gathered_shadow().run(command, links);
    }
    const Command adjusted = for_remote_guest(command, note_.provider, note_.gateway_folder);
    if (!guest_) {
      outpost_->gather();
      guest_ = outpost_->start(spec_, network_);
    }
    is_gathered_ = false;
    return run_in_guest(adjusted, links);
  }

  bool may_have_changed() override { return gathered_shadow().may_have_changed(); }

 private:
  Ending run_in_guest(const Command& command, const CommandLinks& links) {
    CommandEnd end;
    try {
      end = guest_->run(command, links);
    } catch (const std::exception&) {
      guest_.reset();  // which ends its processes
      throw;
    }
    check_started(end);
    return end.ending;
  }

  Environment& gathered_shadow() {
    if (!guest_) {
      outpost_->gather();
    } else if (!is_gathered_) {
      outpost_->gather(std::bind_front(&RemoteEnvironment::run_in_guest, this));
    }
    if (outpost_->note().has_lost_files) {
      throw Error("the environment's machine has vanished, and its changes with it");
    }
    is_gathered_ = true;
    return outpost_->shadow();
  }

  std::shared_ptr<Outpost> outpost_;
  EnvironmentSpec spec_;
  std::optional<NetworkSetUp> network_;
  OutpostNote note_;
  std::optional<GuestConnection> guest_;
  bool is_gathered_ = true;
};

class RemoteLivingEnvironment final : public GuestEnvironment {
 public:
  RemoteLivingEnvironment(std::shared_ptr<Outpost> outpost, std::shared_ptr<LivingConnection> guest)
      : GuestEnvironment(std::move(guest)), outpost_(std::move(outpost)), note_(outpost_->note()) {}

  const Boundary& boundary() const override { return note_.boundary; }
  WorkspaceLayers layers() const override { return note_.layers; }

  Ending run(const Command& command, const CommandLinks& links) override {
    if (command.program == Program::collect) {
      return outpost_->collect_living(command, links);
    }
    const CommandEnd end =
        guest().run(for_remote_guest(command, note_.provider, note_.gateway_folder), links, {});
    check_started(end);
    return end.ending;
  }

  void check_boundary() override { require_confinement(*this, false, {}); }

 private:
  std::shared_ptr<Outpost> outpost_;
  OutpostNote note_;
};

}  // namespace

std::unique_ptr<Environment> remote_environment(std::shared_ptr<Outpost> outpost,
                                                const EnvironmentSpec& spec,
                                                const std::optional<NetworkSetUp>& network,
                                                bool is_kept) {
  return std::make_unique<RemoteEnvironment>(std::move(outpost), spec, network, is_kept);
}

std::unique_ptr<LivingEnvironment> remote_living_environment(
    std::shared_ptr<Outpost> outpost, std::shared_ptr<LivingConnection> guest) {
  return std::make_unique<RemoteLivingEnvironment>(std::move(outpost), std::move(guest));
}

}  // namespace provost
