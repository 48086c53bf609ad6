#include "harness/environment_network.h"

#include <condition_variable>
#include <mutex>

#include "base/codec.h"
#include "base/hash.h"
#include "base/log.h"
#include "contract/living_environment.h"
#include "control/environments/description.h"
#include "control/secrets/redaction/redactor.h"
#include "harness/living/chain_access.h"
#include "harness/operation_network.h"
#include "harness/shared_log.h"
#include "harness/traffic_meter.h"
#include "harness/transfer_count.h"

namespace provost {
namespace {

// Connections that wait for the session to get its credentials. More are dropped.
constexpr std::size_t most_waiting = 256;

// What the environment may do, and who allowed it.
struct Charter {
  CheckedTicket ticket;
  SessionTerms terms;
};

using SharedSession = std::shared_ptr<GatewaySession>;

// Whoever updates or resumes another subject's environment lends no rights to its processes.
void hold_to_own_subject(Services& services, const Authority& authority, SessionTerms& terms) {
  if (terms.use.caller == authority.operation.caller) {
    return;
  }
  terms.decide_again = [for_caller = terms.decide_again,
                        for_subject = decision_on(services.policy, terms.use.caller,
                                                  authority.proposal, authority.resolution)] {
    const Decision decision = for_caller();
    return decision.effect == Effect::allow ? for_subject() : decision;
  };
  // No version of the policy has been asked about that subject yet.
  terms.policy_version.clear();
}

}  // namespace

// The sandbox holds this, and so may outlast the EnvironmentNetwork. By then it is closed, and
// touches no service.
class EnvironmentNetwork::Outlet final : public Egress,
                                         public std::enable_shared_from_this<Outlet> {
 public:
  Outlet(Services& all, std::string own_tenant, std::string own_id)
      : services(all),
        tenant(std::move(own_tenant)),
        environment_id(std::move(own_id)),
        transfer(all.blobs, environment_id),
        log([this] { return services.secrets.patterns(tenant); },
            [this](const NetworkEvent& event) { audit(event); },
            [this](const NetworkEvent& event) { meter(event); },
            [this](const NetworkEvent& outcome) { note_outcome(outcome); }) {}

  bool is_on() const override {
    const std::shared_ptr<const Charter> own = charter();
    return own && own->terms.grants.has_network();
  }

  void carry(const Destination& destination, Descriptor socket) override {
    const auto handed = std::make_shared<Descriptor>(std::move(socket));
    with_session([=](GatewaySession& open) { open.carry(destination, std::move(*handed)); });
  }

  void note_refused(const Destination& destination) override {
    with_session([=](GatewaySession& open) { open.note_refused(destination); });
  }

  void serve_ssh_agent(Descriptor socket) override {
    const auto handed = std::make_shared<Descriptor>(std::move(socket));
    with_session([=](GatewaySession& open) { open.serve_ssh_agent(std::move(*handed)); });
  }

  // The end of one command ends nothing that its neighbours use.
  void revoke() override {}

  std::shared_ptr<const Charter> charter() const {
    const std::scoped_lock lock(mutex_);
    return charter_;
  }

  // Opens a session under `next`, or puts the open one under it. With `replaced`, only if that is
  // still the charter.
  void adopt(Charter next, const Charter* replaced = nullptr) {
    const std::scoped_lock one_at_a_time(opening_);
    if (replaced != nullptr && charter().get() != replaced) {
      return;
    }
    next.terms.is_cancelled = [this] { return is_closing_.load(); };
    next.terms.closes_cookies = closes_cookies_;
    SharedSession open = current();
    if (open) {
      open->renew(next.ticket, in_force(next.terms));
    } else if (!next.terms.grants.secret_names().empty()) {
      open = services.gateway.open(next.ticket, in_force(next.terms), log);
    }
    audit_credentials(services, next.ticket.claims(), next.terms.grants, environment_id);
    const std::scoped_lock lock(mutex_);
    charter_ = std::make_shared<const Charter>(std::move(next));
    session_ = std::move(open);
    revoke_finishing();
  }

  void set_cookies_closed(bool are_closed) {
    const std::scoped_lock one_at_a_time(opening_);
    closes_cookies_ = are_closed;
    const std::shared_ptr<const Charter> own = charter();
    if (!own || own->terms.closes_cookies == are_closed) {
      return;
    }
    Charter next = *own;
    next.terms.closes_cookies = are_closed;
    if (const SharedSession open = current()) {
      open->set_cookies_closed(are_closed);
    }
    const std::scoped_lock lock(mutex_);
    charter_ = std::make_shared<const Charter>(std::move(next));
    revoke_finishing();
  }

  // A session that cannot be put under the new terms is ended, and the next is opened under them.
  void count_install(int change) {
    const std::scoped_lock one_at_a_time(opening_);
    installs_ += change;
    const std::shared_ptr<const Charter> own = charter();
    SharedSession open = current();
    try {
      if (open && own) {
        open->renew(own->ticket, in_force(own->terms));
      }
    } catch (const std::exception& error) {
      log_line("cannot renew the network of " + environment_id + ": " + error.what());
      open->revoke();
      const std::scoped_lock lock(mutex_);
      session_.reset();
    }
    const std::scoped_lock lock(mutex_);
    revoke_finishing();
  }

  // Null while it is closed.
  SharedSession session() {
    if (SharedSession open = current()) {
      return open;
    }
    const std::scoped_lock one_at_a_time(opening_);
    const std::shared_ptr<const Charter> own = charter();
    if (SharedSession open = current(); open || !own) {
      return open;
    }
    SharedSession opened = services.gateway.open(own->ticket, in_force(own->terms), log);
    const std::scoped_lock lock(mutex_);
    return session_ = std::move(opened);
  }

  void finish_session() {
    if (const SharedSession last = take_unneeded_session()) {
      finish(last);
    }
  }

  void finish_session_in_background() {
    if (current()) {
      in_background([this] { finish_session(); });
    }
  }

  void close() {
    is_closing_ = true;
    SharedSession last;
    {
      const std::scoped_lock lock(opening_, mutex_);
      charter_.reset();
      last = std::exchange(session_, nullptr);
      revoke_finishing();
    }
    if (last) {
      last->revoke();
      last->finish();
    }
    std::unique_lock lock(mutex_);
    settled_.wait(lock, [&] { return jobs_ == 0 && finishing_.empty(); });
    is_closing_ = false;
  }

  Services& services;
  const std::string tenant;
  const std::string environment_id;
  TransferCount transfer;
  SharedLog log;
  std::atomic<std::size_t> commands = 0;  // whose operations are running

 private:
  // Call it with `opening_` held.
  SessionTerms in_force(SessionTerms terms) const {
    if (installs_ > 0) {
      terms.grants = terms.grants.for_install();
    }
    return terms;
  }

  SharedSession current() const {
    const std::scoped_lock lock(mutex_);
    return session_;
  }

  // The guest's reader calls this, and must not wait for Vault or a token endpoint.
  void with_session(const std::function<void(GatewaySession&)>& use) {
    const auto use_it = [this, use] {
      try {
        if (const SharedSession open = session()) {
          use(*open);
        }
      } catch (const std::exception& error) {
        log_line("cannot open the network of " + environment_id + ": " + error.what());
      }
    };
    const std::shared_ptr<const Charter> own = charter();
    if (const SharedSession open = current()) {
      use(*open);
    } else if (own && own->terms.grants.secret_names().empty()) {
      use_it();
    } else {
      in_background(use_it);
    }
  }

  void in_background(const std::function<void()>& job) {
    const std::scoped_lock lock(mutex_);
    if (!charter_ || jobs_ >= most_waiting) {
      return;
    }
    try {
      services.gateway.in_background([this, alive = shared_from_this(), job] {
        job();
        const std::scoped_lock again(mutex_);
        --jobs_;
        settled_.notify_all();
      });
      ++jobs_;
    } catch (const std::exception& error) {
      log_line("cannot serve the network of " + environment_id + ": " + error.what());
    }
  }

  // Null if there is none, or an operation has begun that will need it.
  SharedSession take_unneeded_session() {
    const std::scoped_lock lock(opening_, mutex_);
    if (!session_ || commands > 0) {
      return nullptr;
    }
    return finishing_.emplace_back(std::exchange(session_, nullptr));
  }

  void finish(const SharedSession& last) {
    last->finish();
    const std::scoped_lock lock(mutex_);
    std::erase(finishing_, last);
    settled_.notify_all();
  }

  void revoke_finishing() {
    for (const SharedSession& earlier : finishing_) {
      earlier->revoke();
    }
  }

  void meter(NetworkEvent event) {
    if (!event.allowed) {
      event.host = redact(services.secrets.patterns(tenant), event.host);
    }
    if (services.traffic != nullptr) {
      services.traffic->note({tenant, environment_id}, event);
    }
  }

  void note_outcome(const NetworkEvent& outcome) {
    transfer.save();
    if (services.traffic != nullptr) {
      services.traffic->note_bytes({tenant, environment_id},
                                   outcome.bytes_sent + outcome.bytes_received);
    }
  }

  void audit(const NetworkEvent& event) {
    try {
      Transaction transaction = services.database.begin(Durability::deferred);
      services.audit.append(transaction, tenant, "environment.network",
                            {{"environment_id", environment_id},
                             {"network_event", to_json_text(event, Emit::set_only)}});
      transaction.commit();
    } catch (const std::exception& error) {
      log_line("cannot audit a connection of " + environment_id + ": " + error.what());
    }
  }

  std::mutex opening_;           // held while credentials are issued; taken before `mutex_`
  bool closes_cookies_ = false;  // under `opening_`
  int installs_ = 0;             // likewise
  std::atomic<bool> is_closing_ = false;

  mutable std::mutex mutex_;
  std::condition_variable settled_;
  std::shared_ptr<const Charter> charter_;  // null: closed
  std::size_t jobs_ = 0;
  std::vector<SharedSession> finishing_;
  SharedSession session_;
};

SecretUse use_under(Services& services, const Authority& authority) {
  const Identity& caller = authority.operation.caller;
  const std::optional<EnvironmentRecord> record = services.environments.find(
      caller.tenant, std::get<LifecycleAction>(authority.proposal.action).environment_id);
  SecretUse use{!record || record->subject == caller.subject() ? caller : owner_of(*record),
                authority.operation.operation_id};
  require_not_withdrawn(services, caller);
  // A person may start a withdrawn agent's environment to look at it, but without its grants.
  const Grants& grants = authority.resolution.environment.grants;
  if (grants.has_network() || !grants.secret_names().empty()) {
    if (const auto withdrawal = services.standing.find_withdrawal(use.caller)) {
      throw Error(ErrorKind::forbidden,
                  withdrawal->reason +
                      ", so its environment runs only after `provost env update --revoke` has "
                      "taken its network and secrets away");
    }
  }
  return use;
}

EnvironmentNetwork::EnvironmentNetwork(Services& services, std::string tenant,
                                       std::string environment_id)
    : outlet_(std::make_shared<Outlet>(services, std::move(tenant), std::move(environment_id))) {}

EnvironmentNetwork::~EnvironmentNetwork() {
  outlet_->close();
}

NetworkSetUp EnvironmentNetwork::set_up(const Grants& grants) const {
  return outlet_->services.gateway.lasting_set_up(outlet_->tenant, grants);
}

void EnvironmentNetwork::open(const Authority& authority, LivingEnvironment& sandbox) {
  Services& services = outlet_->services;
  const Grants& grants = authority.resolution.environment.grants;
  SessionTerms terms{.tenant = outlet_->tenant,
                     .grants = grants,
                     .secret_ids = authority.resolution.secret_ids,
                     .policy_version = authority.ticket.claims().policy_version,
                     .decide_again = decision_on(services.policy, authority.operation.caller,
                                                 authority.proposal, authority.resolution),
                     .spent_bytes = outlet_->transfer.counter()};
  terms.use = use_under(services, authority);
  terms.kind = authority.resolution.environment.kind;
  hold_to_own_subject(services, authority, terms);
  if (!grants.secrets.empty()) {
    const Secret key = services.secrets.sealing_key().stream_key();
    terms.placeholder_seed = sha256(
        std::string(key.reveal()).append("placeholders of ").append(outlet_->environment_id));
  }
  outlet_->adopt({authority.ticket, std::move(terms)});
  sandbox.set_egress(outlet_);
  if (!sandbox.is_busy()) {
    outlet_->finish_session();
  }
}

void EnvironmentNetwork::set_cookies_closed(bool are_closed) {
  outlet_->set_cookies_closed(are_closed);
}

std::shared_ptr<void> EnvironmentNetwork::narrow_for_install() {
  outlet_->count_install(1);
  return {outlet_.get(), [outlet = outlet_](void*) { outlet->count_install(-1); }};
}

void EnvironmentNetwork::close() {
  outlet_->close();
}

void EnvironmentNetwork::rest() {
  if (outlet_->commands == 0) {
    outlet_->finish_session_in_background();
  }
}

void EnvironmentNetwork::forget() {
  outlet_->close();
  outlet_->transfer.forget();
}

std::map<std::string, std::string> EnvironmentNetwork::variables() {
  std::map<std::string, std::string> all = Gateway::lasting_variables();
  const std::shared_ptr<const Charter> charter = outlet_->charter();
  if (charter &&
      (charter->terms.grants.has_network() || !charter->terms.grants.secret_names().empty())) {
    if (const SharedSession open = outlet_->session()) {
      all.merge(open->variables());
    }
  }
  return all;
}

std::map<std::string, std::string> EnvironmentNetwork::variables(
    const std::map<std::string, std::string>& secret_ids) {
  if (const std::shared_ptr<const Charter> charter = outlet_->charter()) {
    std::map<std::string, std::string> bound = charter->terms.secret_ids;
    for (auto& [name, id] : bound) {
      id = secret_ids.contains(name) ? secret_ids.at(name) : id;
    }
    if (bound != charter->terms.secret_ids) {
      Charter next = *charter;
      next.terms.secret_ids = std::move(bound);
      outlet_->adopt(std::move(next), charter.get());
    }
  }
  return variables();
}

void EnvironmentNetwork::add_log(std::shared_ptr<NetworkLog> log) {
  ++outlet_->commands;
  outlet_->log.add(std::move(log));
}

// What the last process sent gets its moment to arrive, and is still this operation's.
void EnvironmentNetwork::remove_log(const NetworkLog& log, const std::function<bool()>& is_busy) {
  if (--outlet_->commands == 0 && !is_busy()) {
    outlet_->finish_session();
  }
  outlet_->log.remove(log);
}

}  // namespace provost
