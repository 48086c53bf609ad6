#include "execution/gateway/connection.h"

#include <algorithm>
#include <array>

#include "execution/gateway/opening.h"
#include "execution/gateway/pump.h"
#include "execution/gateway/request_guard.h"
#include "execution/gateway/tls/tls_wire.h"
#include "execution/gateway/watched_wire.h"

namespace provost {
namespace {

// How long a client gets to speak before the server is asked whether it speaks first.
constexpr Duration head_start_of_client(250);
// Browsers open connections ahead of need. Off the web's ports, a silent client is more likely
// waiting for a server that speaks first.
constexpr Duration longest_silence = std::chrono::seconds(60);
constexpr Duration longest_silence_elsewhere = std::chrono::seconds(10);

[[noreturn]] void deny_protocol(std::string reason, std::string hint = "") {
  throw Denied({false, "builtin.protocol", std::move(reason), std::move(hint)});
}

class Passage {
 public:
  Passage(Warrant& warrant, Host host, std::uint16_t port, Descriptor socket)
      : warrant_(warrant),
        host_(std::move(host)),
        port_(port),
        leash_(warrant.allowance, [this] { review(); }),
        client_(std::move(socket)) {}

  void serve() {
    try {
      decide();
      if (carry()) {
        client_.close_in_order();
        if (server_) {
          server_->close_in_order();
        }
      }
    } catch (const Denied& denied) {
      warrant_.record(warrant_.event_of({host_.text, port_}, denied.ruling));
      is_denied_ = true;
    } catch (const Ended&) {
      outcome_.reason = why_ended();
    } catch (const std::exception& error) {
      outcome_.reason = error.what();
    }
    record_outcome();
  }

 private:
  // Empty if there is nothing to tell.
  std::string why_ended() const {
    if (warrant_.allowance.is_over()) {
      return warrant_.allowance.is_winding_down() ? "it was cut off after the command had ended, "
                                                    "so not all that was sent may have arrived"
                                                  : "";
    }
    if (is_tls_unread_ && closes_cookies()) {
      return "it was cut off, since the gateway reads all TLS once a CDP client has attached";
    }
    return is_restricted_ && !is_web_port()
               ? "the client sent nothing; a server that speaks first needs " +
                     rules_->hint_for(host_, port_)
               : "";
  }

  // Under another name, the proxy would be a way round every rule.
  std::vector<IpAddress> addresses_of_services() {
    std::vector<IpAddress> addresses;
    for (const auto& [service, port] : rules_->edition().services) {
      if (port == port_ && !is_web_port()) {
        std::ranges::copy(warrant_.facilities.recent_addresses(service, rules_->edition(), leash_),
                          std::back_inserter(addresses));
      }
    }
    return addresses;
  }

  void decide() {
    warrant_.facilities.fresh_edition();
    rules_ = warrant_.rules();
    ruling_ = rules_->judge_name(host_, port_);
    if (!ruling_.allowed || warrant_.log.is_full()) {
      throw Denied(ruling_.allowed ? NetworkRuling{false, "builtin.record-full"} : ruling_);
    }
    const OwnMachine machine = warrant_.facilities.own_machine();
    const std::vector<IpAddress> services = addresses_of_services();
    const auto judge = [&](const IpAddress& address) -> std::optional<NetworkRuling> {
      if (std::ranges::count(services, address.unwrapped()) > 0) {
        return NetworkRuling{false, "protected",
                             "it is the upstream proxy, Vault, OPA or the daemon's database"};
      }
      return rules_->object_to_address(host_, port_, address, machine);
    };
    route_.emplace(host_, port_, rules_->edition(), judge, leash_);
    require_outside_denied_ranges(*rules_);
    guarding_ = find_guarding(*rules_);
    is_restricted_ = guarding_.is_strict || rules_->is_for_requests_only(host_, port_);
    is_inspected_ = is_restricted_ || guarding_.is_on() || warrant_.has_secret_for(host_, port_);
  }

  bool closes_cookies() const { return warrant_.holdings()->terms.closes_cookies; }

  // For a connection through the proxy, which may know a name that the daemon does not.
  void require_outside_denied_ranges(const DestinationRules& rules) const {
    if (auto objection = rules.object_to_range(host_, port_, route_->passed())) {
      throw Denied(std::move(*objection));
    }
  }

  // It has a leash of its own, since the connection's would review it in the middle of a review.
  Guarding find_guarding(const DestinationRules& rules) const {
    Leash leash(warrant_.allowance);
    return guarding_of(host_, port_, route_->passed(), warrant_.holdings()->terms, rules.edition(),
                       warrant_.facilities, leash);
  }

  // A secret may have ended, or the grants or the operator's policy changed, under the open
  // connection.
  void review() {
    for (const std::string& name : secrets_used_) {
      if (warrant_.has_ended(name)) {
        throw Denied(
            {false, "builtin.secret-ended",
             "the secret " + name + " has expired, or has been removed, withdrawn or set anew"});
      }
    }
    // A browser takes this for the end of an idle connection, and opens another.
    if (is_tls_unread_ && closes_cookies()) {
      throw Ended();
    }
    warrant_.facilities.fresh_edition();
    const std::shared_ptr<const DestinationRules> rules = warrant_.rules();
    if (rules == rules_ || !route_) {
      return;
    }
    std::optional<NetworkRuling> objection = rules->judge_name(host_, port_);
    if (objection->allowed && !is_restricted_ && rules->is_for_requests_only(host_, port_)) {
      deny_protocol("only some HTTP requests are allowed there now", rules->hint_for(host_, port_));
    }
    if (objection->allowed) {
      require_outside_denied_ranges(*rules);
    }
    if (objection->allowed && is_tls_unread_ &&
        warrant_.holdings()->headers_for(host_, port_) != nullptr) {
      deny_protocol("headers are added to its requests now, so it must be opened again");
    }
    guarding_ = find_guarding(*rules);
    if (guarding_.is_strict && !is_restricted_) {
      throw Denied({false, std::string(guarded_host_rule), "capabilities act on this host now"});
    }
    if (objection->allowed) {
      objection = route_->dialled() ? rules->object_to_address(host_, port_, *route_->dialled(),
                                                               warrant_.facilities.own_machine())
                                    : std::nullopt;
    }
    if (objection) {
      throw Denied(std::move(*objection));
    }
    rules_ = route_->dialled() || route_->proxy() ? rules : rules_;
  }

  // The record comes before the first packet.
  void record_start() {
    if (!amend_) {
      NetworkEvent event = warrant_.event_of({host_.text, port_}, ruling_);
      event.only_reads = is_restricted_;
      amend_ = warrant_.record(std::move(event));
    }
  }

  void record_outcome() {
    if (is_denied_ && !amend_) {
      return;
    }
    record_start();
    if (server_) {
      outcome_.bytes_sent = server_->traffic().sent;
      outcome_.bytes_received = server_->traffic().received;
    }
    if (route_ && route_->dialled()) {
      outcome_.address = route_->dialled()->text();
    }
    outcome_.only_reads = outcome_.only_reads || outcome_.bytes_sent == 0;
    amend_(outcome_);
  }

  SocketWire& server(bool is_next_hop_enough = false) {
    if (!server_) {
      record_start();
      server_ = is_next_hop_enough ? route_->dial_next_hop(leash_) : route_->dial(leash_);
    }
    return *server_;
  }

  bool is_web_port() const { return port_ == 80 || port_ == 443; }

  Opening await_opening(Wire& client, const std::function<Wire&()>& server_wire) {
    const bool is_http_only = is_restricted_ || port_ == 80;
    const Duration silence = is_web_port() ? longest_silence : longest_silence_elsewhere;
    std::optional<Opening> opening;
    try {
      if (is_http_only || is_inspected_ || is_web_port()) {
        opening = read_opening(client, nullptr, is_http_only || is_web_port(), leash_,
                               instant_in(is_http_only ? silence : head_start_of_client));
      }
      if (!opening && !is_http_only) {
        opening = read_opening(client, &server_wire(), is_web_port(), leash_);
      }
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::invalid) {
        throw;
      }
      deny_protocol(error.what());
    }
    if (!opening && !is_web_port()) {
      require_whole_port();
    }
    if (!opening) {
      throw Ended();
    }
    return std::move(*opening);
  }

  bool carry() {
    const Opening opening = await_opening(client_, [&]() -> Wire& { return server(); });
    switch (opening.protocol) {
      case Protocol::tls:
        return carry_tls(opening.hello);
      case Protocol::http1:
      case Protocol::http2:
        return carry_plain_http(opening.protocol);
      case Protocol::ssh:
      case Protocol::server_first:
      case Protocol::other:
        break;
    }
    require_whole_port();
    // Otherwise a few odd bytes at the start would get a request past the check of its Host.
    if (port_ == 80 || (port_ == 443 && opening.protocol == Protocol::other)) {
      deny_protocol("this port carries only HTTP and TLS, or on 443 SSH");
    }
    const std::shared_ptr<SshAgent> agent = warrant_.holdings()->ssh_agent;
    if (SshAgent::ServerWatcher watcher = agent ? agent->watch(host_, port_) : nullptr) {
      for (std::string& name : warrant_.ssh_keys_for(host_, port_)) {
        secrets_used_.insert(std::move(name));
      }
      WatchedWire watched(server(), std::move(watcher));
      return pump(client_, *make_opaque_relay(), &watched, leash_);
    }
    if (warrant_.patterns_for(host_)) {
      return pump(client_, *masking_relay(), &server(), leash_);
    }
    return tunnel(client_, server(), leash_);
  }

  std::unique_ptr<Relay> masking_relay() {
    return make_opaque_relay([this] { return warrant_.patterns_for(host_); });
  }

  void require_whole_port() const {
    if (guarding_.is_strict) {
      throw Denied({false, std::string(guarded_host_rule),
                    "capabilities act on this host, so nothing but HTTP may reach it; use "
                    "`provost call`"});
    }
    if (is_restricted_) {
      deny_protocol("it is not HTTP, and the rules for it allow only some HTTP requests",
                    rules_->hint_for(host_, port_));
    }
  }

  bool carry_plain_http(Protocol protocol) {
    // Proxies commonly allow CONNECT to port 443 alone.
    const bool is_for_proxy =
        protocol == Protocol::http1 && port_ == 80 && route_->proxy() && !server_;
    RequestGuard guard(warrant_, host_, port_, false, secrets_used_, hold_for(protocol),
                       is_for_proxy ? route_->proxy() : std::nullopt);
    return relay_http(protocol, guard, client_, server_.get(),
                      [&]() -> Wire& { return server(is_for_proxy); });
  }

  bool carry_tls(const ClientHello& hello) {
    if (hello.server_name && (!host_.address || is_inspected_)) {
      if (auto objection = object_to_name(*hello.server_name, host_, "TLS name")) {
        throw Denied(std::move(*objection));
      }
    }
    if (!is_inspected_ && warrant_.holdings()->headers_for(host_, port_) == nullptr &&
        !closes_cookies()) {
      is_tls_unread_ = true;
      return tunnel(client_, server(), leash_);
    }
    outcome_.intercepted = true;
    // The server chooses the protocol, and is known to be itself, before the client is answered.
    const std::unique_ptr<TlsWire> server_tls = secure_server(hello.protocols);
    std::unique_ptr<TlsWire> client_tls;
    try {
      client_tls = TlsWire::accept(client_, warrant_.facilities.authority(), host_,
                                   server_tls->protocol(), leash_);
    } catch (const WireBroken& error) {
      throw Error("the client did not accept the gateway's certificate (" +
                  std::string(error.what()) + "); it must trust $SSL_CERT_FILE");
    }
    client_tls->end_like(*server_tls);
    Protocol inner = server_tls->protocol() == "h2" ? Protocol::http2 : Protocol::http1;
    if (inner == Protocol::http1 && server_tls->protocol() != "http/1.1") {
      inner = await_opening(*client_tls, [&]() -> Wire& { return *server_tls; }).protocol;
    }
    if (inner != Protocol::http1 && inner != Protocol::http2) {
      require_whole_port();
      return pump(*client_tls, *masking_relay(), server_tls.get(), leash_);
    }
    RequestGuard guard(warrant_, host_, port_, true, secrets_used_, hold_for(inner));
    return relay_http(inner, guard, *client_tls, server_tls.get());
  }

  Hold hold_for(Protocol protocol) {
    return {guarding_, leash_, client_.descriptor(), protocol == Protocol::http1};
  }

  std::unique_ptr<TlsWire> secure_server(std::vector<std::string> protocols) {
    if (guarding_.is_on() && std::ranges::count(protocols, "http/1.1") > 0) {
      protocols = {"http/1.1"};
    }
    std::erase_if(protocols, [&](const std::string& protocol) {
      return protocol.empty() || (is_restricted_ && protocol != "h2" && protocol != "http/1.1");
    });
    const auto trust =
        warrant_.facilities.trust().upstream(rules_->edition().rules.network.ca_files);
    SocketWire& socket = server();
    try {
      return TlsWire::connect(socket, *trust, host_, protocols, leash_);
    } catch (const WireBroken& error) {
      throw Error("TLS with the server failed: " + std::string(error.what()));
    }
  }

  bool relay_http(Protocol protocol, RequestGuard& guard, Wire& client, Wire* server_wire,
                  const std::function<Wire&()>& dial = {}) {
    outcome_.only_reads = true;
    const std::unique_ptr<Relay> relay =
        protocol == Protocol::http2 ? make_http2_relay(guard) : make_http1_relay(guard);
    const bool is_in_order = pump(client, *relay, server_wire, leash_, dial);
    outcome_.reason = guard.failure();
    return is_in_order;
  }

  Warrant& warrant_;
  Host host_;
  std::uint16_t port_;
  Leash leash_;
  SocketWire client_;
  std::unique_ptr<SocketWire> server_;

  std::shared_ptr<const DestinationRules> rules_;
  NetworkRuling ruling_;
  std::optional<Route> route_;
  Guarding guarding_;
  bool is_restricted_ = false;  // to some HTTP requests
  bool is_inspected_ = false;
  bool is_tls_unread_ = false;
  std::set<std::string> secrets_used_;

  NetworkRecorder::Amendment amend_;  // of its event in the log
  NetworkEvent outcome_;
  bool is_denied_ = false;
};

}  // namespace

void serve_connection(Warrant& warrant, const Destination& destination, Descriptor socket) {
  if (std::optional<Host> host = Host::parse(destination.host)) {
    Passage(warrant, std::move(*host), destination.port, std::move(socket)).serve();
    return;
  }
  warrant.record(
      warrant.event_of(destination, {false, "builtin.protocol", "that is no name of a host"}));
  const SocketWire reset(std::move(socket));
}

void serve_agent_client(Warrant& warrant, Descriptor socket) {
  try {
    const std::shared_ptr<SshAgent> agent = warrant.holdings()->ssh_agent;
    const auto require_same_keys = [&] {
      if (!agent || agent != warrant.holdings()->ssh_agent) {
        throw Ended();
      }
    };
    Leash leash(warrant.allowance, require_same_keys);
    require_same_keys();
    SocketWire client(std::move(socket));
    const SshAgent::Conversation converse = agent->converse();
    std::array<char, 4 * kibibyte> buffer;
    while (const std::size_t count = client.await_bytes(buffer, leash, Instant::max())) {
      leash.check();
      client.send_all(converse({buffer.data(), count}), leash, Instant::max());
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the agent records what it refuses
  }
}

}  // namespace provost
