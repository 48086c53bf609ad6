#include "execution/channels/http/gateway_errand.h"

#include <algorithm>

#include "base/text.h"
#include "control/policy/check_access.h"
#include "control/secrets/redaction/redactor.h"
#include "execution/channels/http/round_trip.h"
#include "execution/gateway/broker/broker.h"
#include "execution/gateway/dialer.h"
#include "execution/gateway/fetching.h"
#include "execution/gateway/injection.h"
#include "execution/gateway/tls/tls_wire.h"

namespace provost {
namespace {

Host host_of(const http::HostPort& target) {
  std::optional<Host> host = Host::parse(target.host);
  if (!host) {
    throw Error(ErrorKind::invalid, in_backticks(target.host) + " is no name of a host");
  }
  return std::move(*host);
}

// Every request has these two.
bool has_own_headers(const HttpMessage& message) {
  return std::ranges::any_of(message.fields, [](const http::Field& field) {
    return !http::equal_ignoring_case(field.name, "Accept") &&
           !http::equal_ignoring_case(field.name, "User-Agent");
  });
}

class GatewayErrand final : public Errand {
 public:
  GatewayErrand(Facilities& facilities, ErrandTerms terms, NetworkRecorder& log)
      : facilities_(facilities),
        terms_(std::move(terms)),
        log_(log),
        rules_(terms_.network, facilities.edition()),
        deadline_(instant_in(terms_.timeout)),
        leash_(allowance_, [this] { require_wanted(); }) {
    allowance_.expire_at(deadline_);
  }

  const SecretUse& use() const override { return terms_.use; }
  Instant deadline() const override { return deadline_; }
  bool is_cancelled() const override { return terms_.is_cancelled(); }
  std::vector<std::string> ca_files() const override {
    return rules_.edition().rules.network.ca_files;
  }

  Descriptor dial(const http::HostPort& target) override {
    NetworkEvent event = event_for(target);
    const std::unique_ptr<SocketWire> socket = connect({target}, event);
    socket->close_in_order();
    log_.note(std::move(event));
    return duplicate(socket->descriptor());
  }

  std::vector<std::string> addresses_of(const http::HostPort& target) override {
    NetworkEvent event = event_for(target);
    std::vector<std::string> allowed;
    const Route route = route_to({target}, event);
    if (route.proxy()) {
      throw Error(ErrorKind::unsupported,
                  "this channel cannot go through the upstream proxy; name " + target.host +
                      " under `network.hosts`");
    }
    std::ranges::transform(route.passed(), std::back_inserter(allowed), &IpAddress::text);
    log_.note(std::move(event));
    return allowed;
  }

  Secret secret(const std::string& name, const http::HostPort& target, bool is_encrypted) override {
    return value_of(issue(name, target, is_encrypted,
                          [](const NetworkRule& rule) { return !rule.is_for_requests(); }));
  }

  std::string masked(std::string_view text) const override { return redact(patterns(), text); }

  std::string masked_beginning(std::string_view text) const override {
    std::string decided;
    Redactor(patterns()).feed(text, [&](std::string_view piece) { decided += piece; });
    return decided;
  }

  HttpAnswer exchange(const HttpMessage& message) override {
    HttpAnswer answer;
    std::optional<NetworkEvent> event;
    try {
      const http::WebUrl url = http::parse_web_url(message.url);
      const std::string head = head_of(message, url);
      NetworkEvent own = event_for(url.address);
      own.method = message.method;
      own.path = url.target.substr(0, url.target.find('?'));
      own.only_reads = message.method == "GET" || message.method == "HEAD";
      const std::unique_ptr<SocketWire> socket =
          connect({url.address, url.target, has_own_headers(message)}, own);
      event = std::move(own);
      std::unique_ptr<TlsWire> tls;
      if (url.is_https) {
        tls = TlsWire::connect(*socket, *facilities_.trust().upstream(ca_files()),
                               host_of(url.address), {"http/1.1"}, leash_);
      }
      require_wanted();
      if (message.before_first_byte) {
        message.before_first_byte();
      }
      answer.was_sent = true;
      Wire& wire = tls ? static_cast<Wire&>(*tls) : *socket;
      wire.send_all(head + message.body, leash_, deadline_);
      read_answer(wire, leash_, message.method == "HEAD", [this] { require_wanted(); }, answer);
      socket->close_in_order();
      if (answer.is_cut) {
        answer.body = masked_beginning(answer.body);
      }
      event->bytes_sent = socket->traffic().sent;
      event->bytes_received = socket->traffic().received;
    } catch (const std::exception& error) {
      answer.head.reset();
      answer.problem = explain(error);
    }
    if (event) {
      event->reason = answer.problem;
      log_.note(std::move(*event));
    }
    return answer;
  }

 private:
  void require_wanted() const {
    if (is_cancelled()) {
      throw Error("it was stopped");
    }
  }

  SharedPatterns patterns() const {
    return facilities_.secrets().patterns(terms_.use.caller.tenant);
  }

  std::string explain(const std::exception& error) const {
    return instant_in({}) >= deadline_ ? "no answer came within " + format_duration(terms_.timeout)
                                       : error.what();
  }

  NetworkEvent event_for(const http::HostPort& target) const {
    return {.host = target.host,
            .port = target.port,
            .policy_version = rules_.edition().version,
            .secrets = secrets_used_,
            .check = terms_.check};
  }

  std::optional<NetworkRuling> object_to(const ServerRequest& request, const IpAddress& address) {
    std::optional<NetworkRuling> objection =
        rules_.object_to_address(host_of(request.server), request.server.port, address,
                                 facilities_.own_machine_for(address, request.server.port));
    if (objection || !terms_.check || !terms_.use.capability.empty()) {
      return objection;
    }
    const std::optional<Prohibition> prohibition = prohibit_check_at(
        terms_.use.caller, request, address, rules_.edition(), [&](const Host& guarded) {
          return facilities_.recent_addresses(guarded, rules_.edition(), leash_);
        });
    if (!prohibition) {
      return std::nullopt;
    }
    return NetworkRuling{.rule = prohibition->rule_id, .reason = prohibition->reason};
  }

  // Records a denial, and otherwise fills in the event's ruling.
  Route route_to(const ServerRequest& request, NetworkEvent& event) {
    const http::HostPort& target = request.server;
    const Host host = host_of(target);
    try {
      const NetworkRuling ruling = rules_.judge_name(host, target.port);
      if (!ruling.allowed) {
        throw Denied(ruling);
      }
      Route route(
          host, target.port, rules_.edition(),
          [&](const IpAddress& address) { return object_to(request, address); }, leash_);
      event.allowed = true;
      event.rule = ruling.rule;
      return route;
    } catch (const Denied& denied) {
      event.rule = denied.ruling.rule;
      event.reason = denied.ruling.reason;
      event.secrets.clear();
      log_.note(event);
      throw Error(ErrorKind::forbidden,
                  target.text() + " is blocked by the rule " + event.rule + ": " + event.reason);
    }
  }

  std::unique_ptr<SocketWire> connect(const ServerRequest& request, NetworkEvent& event) {
    Route route = route_to(request, event);
    std::unique_ptr<SocketWire> socket = route.dial(leash_);
    if (route.dialled()) {
      event.address = route.dialled()->text();
    }
    return socket;
  }

  Credential& issue(const std::string& name, const http::HostPort& target, bool is_encrypted,
                    const std::function<bool(const NetworkRule&)>& fits) {
    std::unique_ptr<Credential>& credential = credentials_[name];
    if (!credential) {
      credential = Broker::issue(
          facilities_.secrets(), terms_.use, name, rules_.edition().rules.network.vault,
          [this](const FetchRequest& request) { return fetch(request, facilities_, leash_); });
    }
    const SecretRecord& record = credential->record();
    if (terms_.secret_ids.contains(name) && terms_.secret_ids.at(name) != record.secret_id) {
      throw Error(ErrorKind::conflict,
                  "the secret " + name + " has been set anew since the ticket was issued");
    }
    const Host host = host_of(target);
    if (std::ranges::none_of(
            parse_network_rules(record.binding.hosts, DefaultPorts::any),
            [&](const auto& rule) { return rule.matches(host, target.port) && fits(rule); })) {
      throw Error(ErrorKind::forbidden, "the secret " + name + " is only for " +
                                            abbreviate(join(record.binding.hosts, ", "), 200));
    }
    if (!is_encrypted && !record.binding.plain_http) {
      throw Error(ErrorKind::forbidden,
                  "the secret " + name + " goes only over TLS, unless it is set with --plain-http");
    }
    if (std::ranges::count(secrets_used_, name) == 0) {
      secrets_used_.push_back(name);
    }
    return *credential;
  }

  static Secret value_of(Credential& credential) {
    std::optional<Secret> value = credential.value();
    if (!value) {
      throw Error(ErrorKind::forbidden,
                  "the secret " + credential.record().name + " has expired, or has been removed");
    }
    return std::move(*value);
  }

  void add_secret(const HeaderSecret& secret, const http::WebUrl& url, HttpRequest& request) {
    constexpr std::string_view mark = "{secret}";
    const RequestPath path(url.target.substr(0, url.target.find('?')));
    Credential& credential = issue(secret.name, url.address, url.is_https, [&](const auto& rule) {
      return rule.permits_method(request.method) && rule.permits_path(path);
    });
    std::string line = secret.header.empty() ? "Authorization: Bearer {secret}" : secret.header;
    const std::size_t colon = line.find(':');
    const std::size_t place = line.find(mark, std::min(colon, line.size()));
    if (place == std::string::npos) {
      throw Error(ErrorKind::invalid, "`secret_header` must read like 'X-Api-Key: {secret}'");
    }
    line.replace(place, mark.size(), credential.placeholder());
    const std::string name = line.substr(0, colon);
    request.fields.push_back({name, std::string(trim(line.substr(colon + 1)))});
    if (!inject(request, credential.placeholder(), credential.record().binding,
                value_of(credential))) {
      throw Error(ErrorKind::forbidden, "the secret " + secret.name + " may not go in the header " +
                                            name + "; set it with --header");
    }
  }

  std::string head_of(const HttpMessage& message, const http::WebUrl& url) {
    HttpRequest request{.method = message.method, .target = url.target, .fields = message.fields};
    if (!message.secret.name.empty()) {
      add_secret(message.secret, url, request);
    }
    const bool is_usual_port = url.address.port == (url.is_https ? 443 : 80);
    http::Fields fields{
        {"Host", host_of(url.address).with_port(is_usual_port ? 0 : url.address.port)},
        {"Connection", "close"}};
    std::ranges::copy_if(request.fields, std::back_inserter(fields), is_callers_to_set);
    if (!message.body.empty() || (message.method != "GET" && message.method != "HEAD")) {
      fields.push_back({"Content-Length", std::to_string(message.body.size())});
    }
    return http::format_head(message.method + " " + request.target + " HTTP/1.1", fields);
  }

  Facilities& facilities_;
  ErrandTerms terms_;
  NetworkRecorder& log_;
  DestinationRules rules_;
  Instant deadline_;
  Allowance allowance_{{}};
  Leash leash_;
  std::map<std::string, std::unique_ptr<Credential>> credentials_;
  std::vector<std::string> secrets_used_;
};

}  // namespace

std::unique_ptr<Errand> gateway_errand(Facilities& facilities, ErrandTerms terms,
                                       NetworkRecorder& log) {
  return std::make_unique<GatewayErrand>(facilities, std::move(terms), log);
}

}  // namespace provost
