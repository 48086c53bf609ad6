#include "execution/gateway/gateway.h"

#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <condition_variable>

#include "base/log.h"
#include "base/worker_pool.h"
#include "execution/gateway/connection.h"
#include "execution/gateway/explanation.h"
#include "execution/gateway/packages/serving.h"

namespace provost {
namespace {

constexpr std::chrono::seconds longest_wind_down(2);

// A tunnel holds six descriptors, and the rest of the daemon must never run out.
std::size_t connections_that_fit() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return std::min<std::size_t>(files.rlim_cur, 1 << 20) / 8;
}

bool needs_own_roots(const std::string& tenant, const Grants& grants,
                     const PolicyEdition& edition) {
  return grants.has_network() &&
         (!grants.secrets.empty() || !grants.headers.empty() || grants.has_groups() ||
          !edition.rules.network.ca_files.empty() || !edition.guarded_hosts(tenant).empty() ||
          std::ranges::any_of(parse_network_rules(grants.network.allow),
                              &NetworkRule::is_for_requests));
}

std::vector<GatewayFile> root_files(Facilities& facilities, const PolicyEdition& edition) {
  return facilities.trust().cached_sandbox_files(edition.rules.network.ca_files,
                                                 facilities.authority().certificate_pem());
}

void add_known_hosts(const SecretStore& secrets, const std::string& tenant,
                     const std::vector<const Grants*>& grants, NetworkSetUp& set_up) {
  std::string known_hosts;
  for (const Grants* one : grants) {
    for (const std::string& name : one->ssh_keys) {
      const std::optional<SecretRecord> key = secrets.find(tenant, name);
      known_hosts.append(key ? key->binding.known_hosts : "").append("\n");
    }
  }
  if (!known_hosts.empty()) {
    const std::string_view name = ssh_known_hosts_file.substr(gateway_folder.size() + 1);
    set_up.files.push_back({std::string(name), std::move(known_hosts)});
  }
}

void add_files_once(std::vector<GatewayFile> files, NetworkSetUp& set_up) {
  for (GatewayFile& file : files) {
    if (std::ranges::count(set_up.files, file.name, &GatewayFile::name) == 0) {
      set_up.files.push_back(std::move(file));
    }
  }
}

struct Carriers {
  const std::size_t capacity = connections_that_fit();
  std::atomic<std::size_t> busy = 0;
  WorkerPool threads;
};

class Session final : public GatewaySession {
 public:
  Session(Facilities& facilities, Carriers& carriers, SessionTerms terms, NetworkRecorder& log)
      : warrant_(facilities, std::move(terms), log), carriers_(carriers) {}

  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() override { close(); }

  bool is_on() const override { return warrant_.holdings()->terms.grants.has_network(); }

  void carry(const Destination& destination, Descriptor socket) override {
    const bool is_started = start(socket, [this, destination](Descriptor own) {
      if (!serve_installer(warrant_, mirror_, destination, own)) {
        serve_connection(warrant_, destination, std::move(own));
      }
    });
    if (!is_started) {
      refuse(destination,
             warrant_.allowance.is_over()
                 ? NetworkRuling{false, "builtin.revoked", "the command is being stopped"}
                 : NetworkRuling{false, "builtin.connection-limit",
                                 "too many connections are open at once"});
      const linger at_once{.l_onoff = 1, .l_linger = 0};
      setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    }
  }

  void note_refused(const Destination& destination) override {
    const std::optional<Host> host = Host::parse(destination.host);
    NetworkRuling ruling =
        host ? warrant_.rules()->judge_name(*host, destination.port) : NetworkRuling{};
    if (!host || ruling.allowed) {
      ruling = {false, "builtin.protocol", "the sandbox could not pass it on"};
    }
    refuse(destination, std::move(ruling));
  }

  void serve_ssh_agent(Descriptor socket) override {
    if (warrant_.holdings()->ssh_agent) {
      start(socket, [this](Descriptor own) { serve_agent_client(warrant_, std::move(own)); });
    }
  }

  void revoke() override { warrant_.revoke(); }

  std::map<std::string, std::string> variables() const override {
    const std::shared_ptr<const Holdings> held = warrant_.holdings();
    std::map<std::string, std::string> all = held->variables;
    if (needs_own_roots(held->terms.tenant, held->terms.grants, *warrant_.facilities.edition())) {
      all.merge(Trust::sandbox_variables());
    }
    all.merge(installer_settings_of(warrant_.facilities, held->terms.tenant, held->terms.grants)
                  .variables);
    return all;
  }

  void renew(const CheckedTicket& /*ticket*/, SessionTerms terms) override {
    warrant_.renew(std::move(terms));
  }

  void set_cookies_closed(bool are_closed) override { warrant_.set_cookies_closed(are_closed); }

  void expire_in(Duration timeout) override { warrant_.allowance.expire_at(instant_in(timeout)); }

  void finish() override {
    if (std::unique_lock lock(mutex_); open_ > 0 && !warrant_.allowance.is_over()) {
      warrant_.allowance.wind_down();
      closed_.wait_for(lock, longest_wind_down, [&] { return open_ == 0; });
    }
    close();
  }

  std::uint64_t denials() const override { return warrant_.denials(); }

 private:
  void refuse(const Destination& destination, NetworkRuling ruling) {
    warrant_.record(warrant_.event_of(destination, std::move(ruling)));
  }

  // Takes the socket only if it returns true.
  bool start(Descriptor& socket, std::function<void(Descriptor)> serve) {
    const std::scoped_lock lock(mutex_);
    // The last quarter is kept for commands that have few.
    const std::size_t room = open_ < 16 ? carriers_.capacity : carriers_.capacity / 4 * 3;
    if (warrant_.allowance.is_over() || open_ >= most_connections || carriers_.busy >= room) {
      return false;
    }
    const auto handed = std::make_shared<Descriptor>(std::move(socket));
    try {
      carriers_.threads.start([this, handed, serve = std::move(serve)] {
        try {
          serve(std::move(*handed));
        } catch (const std::exception& error) {
          log_line(std::string("a connection failed: ") + error.what());
        }
        note_closed();
      });
    } catch (const std::exception&) {
      socket = std::move(*handed);
      return false;
    }
    ++open_;
    ++carriers_.busy;
    return true;
  }

  void note_closed() {
    const std::scoped_lock lock(mutex_);
    --carriers_.busy;
    --open_;
    closed_.notify_all();
  }

  void close() {
    warrant_.revoke();
    std::unique_lock lock(mutex_);
    closed_.wait(lock, [&] { return open_ == 0; });
  }

  Warrant warrant_;
  PackageMirror mirror_{warrant_};
  Carriers& carriers_;
  std::mutex mutex_;
  std::condition_variable closed_;
  std::size_t open_ = 0;
};

}  // namespace

class Gateway::Parts {
 public:
  Parts(const Policy& policy, std::function<void()> refresh_policy, SecretStore& secrets,
        std::string authority_file)
      : facilities(policy, std::move(refresh_policy), secrets, std::move(authority_file)) {}

  Facilities facilities;
  Carriers carriers;
};

Gateway::Gateway(const Policy& policy, std::function<void()> refresh_policy, SecretStore& secrets,
                 std::string authority_file)
    : parts_(std::make_unique<Parts>(policy, std::move(refresh_policy), secrets,
                                     std::move(authority_file))) {}

Gateway::~Gateway() = default;

Facilities& Gateway::facilities() {
  return parts_->facilities;
}

void Gateway::protect_daemon_port(std::uint16_t port) {
  parts_->facilities.set_daemon_port(port);
}

std::optional<NetworkSetUp> Gateway::set_up_for(const std::string& tenant,
                                                const std::vector<const Grants*>& grants) {
  if (std::ranges::none_of(grants, &Grants::has_network)) {
    return std::nullopt;
  }
  Facilities& facilities = parts_->facilities;
  const std::shared_ptr<const PolicyEdition> edition = facilities.edition();
  NetworkSetUp set_up;
  if (std::ranges::any_of(
          grants, [&](const Grants* one) { return needs_own_roots(tenant, *one, *edition); })) {
    set_up.files = root_files(facilities, *edition);
  }
  add_known_hosts(facilities.secrets(), tenant, grants, set_up);
  for (const Grants* one : grants) {
    add_files_once(installer_settings_of(facilities, tenant, *one).files, set_up);
  }
  return set_up;
}

NetworkSetUp Gateway::lasting_set_up(const std::string& tenant, const Grants& grants) {
  Facilities& facilities = parts_->facilities;
  NetworkSetUp set_up{root_files(facilities, *facilities.edition())};
  add_known_hosts(facilities.secrets(), tenant, {&grants}, set_up);
  add_files_once(installer_settings_of(facilities, tenant, grants).files, set_up);
  add_files_once(configured_installer_files(*facilities.edition(), tenant), set_up);
  return set_up;
}

std::map<std::string, std::string> Gateway::lasting_variables() {
  std::map<std::string, std::string> variables = Trust::sandbox_variables();
  // Java announces this one at every start, and its usual store is replaced anyway.
  variables.erase("JAVA_TOOL_OPTIONS");
  variables.emplace("SSH_AUTH_SOCK", ssh_agent_socket);
  return variables;
}

void Gateway::in_background(std::function<void()> job) {
  parts_->carriers.threads.start(std::move(job));
}

std::unique_ptr<GatewaySession> Gateway::open(const CheckedTicket& /*ticket*/, SessionTerms terms,
                                              NetworkRecorder& log) {
  return std::make_unique<Session>(parts_->facilities, parts_->carriers, std::move(terms), log);
}

DestinationAnswer Gateway::explain(const std::string& tenant, const Grants& grants,
                                   const std::string& destination) {
  return explain_destination(parts_->facilities, tenant, grants, destination);
}

}  // namespace provost
