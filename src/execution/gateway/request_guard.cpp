#include "execution/gateway/request_guard.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/numbers.h"
#include "base/text.h"
#include "execution/gateway/holding.h"
#include "execution/gateway/injection.h"
#include "execution/gateway/relay/cookie_closing.h"

namespace provost {
namespace {

NetworkRuling mismatch(std::string reason) {
  return {false, "builtin.name-mismatch", std::move(reason)};
}

std::string path_of(std::string_view target) {
  return std::string(target.substr(0, target.find('?')));
}

// Turns an absolute target into the usual form, and returns the authority that it had.
std::optional<std::string> take_authority(std::string& target) {
  const std::size_t scheme_end = target.find("://");
  if (target.starts_with('/') || scheme_end == std::string::npos) {
    return std::nullopt;
  }
  const std::size_t start = scheme_end + 3;
  const std::size_t end = std::min(target.find_first_of("/?", start), target.size());
  std::string authority = target.substr(start, end - start);
  target.replace(0, end, target.substr(end).starts_with('/') ? "" : "/");
  return authority;
}

bool offers_upgrade(const http::Field& field) {
  return http::equal_ignoring_case(field.name, "Upgrade");
}

bool offers_websocket(const http::Field& field) {
  return offers_upgrade(field) && lower_case(field.value).find("websocket") != std::string::npos;
}

// Frameworks let a header or `_method` stand for another method, and a body is an upload whatever
// the method.
std::vector<std::string> methods_of(const HttpRequest& request) {
  std::vector<std::string> methods{request.method};
  if (request.has_body && (request.method == "GET" || request.method == "HEAD")) {
    methods.emplace_back("POST");
  }
  for (const http::Field& field : request.fields) {
    if (overrides_method(plain_header_name(field.name))) {
      methods.push_back(field.value);
    }
  }
  if (request.method == "GET" && std::ranges::any_of(request.fields, offers_websocket)) {
    methods.emplace_back("WEBSOCKET");
  }
  constexpr std::string_view key = "_method=";
  const std::size_t query = std::min(request.target.find('?'), request.target.size() - 1) + 1;
  for (const std::string& member : split(std::string_view(request.target).substr(query), '&')) {
    if (const std::string decoded = percent_decoded(member); decoded.starts_with(key)) {
      methods.push_back(decoded.substr(key.size()));
    }
  }
  for (std::string& method : std::span(methods).subspan(1)) {
    std::ranges::transform(method, method.begin(),
                           [](unsigned char letter) { return std::toupper(letter); });
  }
  return methods;
}

bool only_reads(const HttpRequest& request) {
  return std::ranges::none_of(request.fields, offers_upgrade) &&
         std::ranges::all_of(methods_of(request), [](const std::string& method) {
           return method == "GET" || method == "HEAD";
         });
}

bool overrides_path(const HttpRequest& request) {
  return std::ranges::any_of(request.fields, [](const http::Field& field) {
    return overrides_target(plain_header_name(field.name));
  });
}

HttpRefusal refusal_of(const NetworkEvent& event) {
  return {403, "Provost blocked this request by the rule " + event.rule + ": " +
                   printable(event.reason) +
                   (event.hint.empty() ? "" : "\nTo allow it: " + printable(event.hint)) + "\n"};
}

}  // namespace

std::optional<NetworkRuling> object_to_name(std::string_view name, const Host& host,
                                            std::string_view source) {
  const std::optional<Host> named = Host::parse(name);
  if (named && named->text == host.text) {
    return std::nullopt;
  }
  return mismatch("its " + std::string(source) + " is " + in_backticks(name) + ", not " +
                  host.text);
}

RequestGuard::RequestGuard(Warrant& warrant, Host host, std::uint16_t port, bool is_tls,
                           std::set<std::string>& used, Hold hold,
                           std::optional<UpstreamProxy> proxy)
    : warrant_(warrant),
      host_(std::move(host)),
      port_(port),
      is_tls_(is_tls),
      used_(used),
      hold_(hold),
      proxy_(std::move(proxy)) {
  // A proxy's error page may quote the request.
  if (proxy_ && !proxy_->authorization.empty()) {
    const NamedValue password{"proxy",
                              proxy_->authorization.substr(proxy_->authorization.find(' ') + 1)};
    warrant_.mask_also(password);
    proxy_password_ = std::make_shared<const SecretPatterns>(std::vector{password});
  }
}

std::optional<HttpRefusal> RequestGuard::admit(HttpRequest& request) {
  NetworkEvent event = event_for(request, judge_guarded(request, judge(request)));
  if (request.is_held) {
    return std::nullopt;
  }
  event.only_reads = event.allowed && only_reads(request);
  if (event.allowed) {
    put_credentials(*warrant_.holdings(), request, event);
  }
  std::optional<HttpRefusal> refusal =
      event.allowed ? std::nullopt : std::optional(refusal_of(event));
  warrant_.record(std::move(event));
  if (proxy_) {
    request.target.insert(0, "http://" + host_.with_port(port_ == 80 ? 0 : port_));
    if (!proxy_->authorization.empty()) {
      request.fields.push_back({"Proxy-Authorization", proxy_->authorization});
    }
  }
  return refusal;
}

HttpRefusal RequestGuard::answer(HttpRequest& request, const std::string& body) {
  const std::shared_ptr<const Holdings> held = warrant_.holdings();
  const SeenRequest seen{.servers = hold_.guarding.servers,
                         .methods = methods_of(request),
                         .target = request.target,
                         .body = body};
  // Policy and approvers learn of added headers, but of no secret or sealed text in them.
  HttpRequest shown = request;
  for (const OpenHeader& header : added_headers(*held)) {
    remove_header(shown.fields, header.name);
    shown.fields.push_back({header.name, header.stand_in});
  }
  Catch caught{
      held->terms.use, held->terms.grants.network,
      action_for(shown, seen, url_of(request), *warrant_.facilities.edition(), held->terms)};
  caught.is_from_page = held->terms.kind != EnvironmentKind::code;
  caught.is_to_own_server = hold_.guarding.is_own;
  request.has_whole_body = wants_body(request.fields);
  request.body = request.has_whole_body ? body : "";
  NetworkEvent event = event_for(request, {true});
  put_credentials(*held, request, event);
  if (!event.allowed) {
    warrant_.record(event);
    return refusal_of(event);
  }
  caught.fields = request.fields;
  caught.url = url_of(request);
  caught.body = request.has_whole_body ? request.body : body;
  caught.is_client_there = [this] { return is_client_there(); };
  caught.wait_for = [this](int descriptor) {
    std::array watched{pollfd{descriptor, POLLIN}, pollfd{hold_.client, POLLRDHUP}};
    while (watched[0].revents == 0) {
      hold_.leash.wait(watched);
      if (!is_client_there()) {
        throw Ended();
      }
    }
  };
  std::optional<CatchOutcome> own =
      held->terms.own_catcher ? held->terms.own_catcher(caught) : std::nullopt;
  CatchOutcome outcome = own ? std::move(*own) : warrant_.facilities.catcher(caught);
  event.allowed = outcome.ruling.allowed;
  event.rule = std::move(outcome.ruling.rule);
  event.reason = event.allowed ? event.reason : outcome.ruling.reason;
  if (!event.allowed) {
    event.secrets.clear();
  }
  warrant_.record(std::move(event));
  // After either of these, a browser sends the request again by itself.
  if (int& status = outcome.reply.status; caught.is_from_page && (status == 408 || status == 421)) {
    status = 502;
  }
  return std::move(outcome.reply);
}

bool RequestGuard::is_client_there() const {
  pollfd client{hold_.client, POLLRDHUP};
  return poll(&client, 1, 0) == 0 && !warrant_.allowance.is_over() &&
         !warrant_.allowance.is_winding_down();
}

std::string RequestGuard::url_of(const HttpRequest& request) const {
  const bool is_usual_port = port_ == (is_tls_ ? 443 : 80);
  return (is_tls_ ? "https://" : "http://") + host_.with_port(is_usual_port ? 0 : port_) +
         request.target;
}

NetworkEvent RequestGuard::event_for(const HttpRequest& request, NetworkRuling ruling) const {
  NetworkEvent event = warrant_.event_of({host_.text, port_}, std::move(ruling));
  event.method = request.method;
  event.path = path_of(request.target);
  event.intercepted = is_tls_;
  return event;
}

// A grant only lets a request come this far. What it amounts to is for policy to decide.
NetworkRuling RequestGuard::judge_guarded(HttpRequest& request, NetworkRuling ruling) const {
  const Guarding& guarding = hold_.guarding;
  if (!ruling.allowed || !guarding.is_on() ||
      !is_to_be_held(guarding, *warrant_.facilities.edition(), warrant_.holdings()->terms.tenant,
                     {guarding.servers, methods_of(request), request.target})) {
    return ruling;
  }
  if (!hold_.is_possible || std::ranges::any_of(request.fields, offers_websocket)) {
    return {
        false, std::string(guarded_host_rule),
        "capabilities act on this host, and only a plain HTTP/1.1 request can be held for them"};
  }
  request.is_held = true;
  request.needs_receipt = warrant_.holdings()->terms.kind != EnvironmentKind::code;
  return ruling;
}

SharedPatterns RequestGuard::secrets() {
  const SharedPatterns own = warrant_.patterns_for(host_);
  return own ? own : proxy_password_;
}

void RequestGuard::adapt_reply(http::Fields& fields) {
  if (warrant_.holdings()->terms.closes_cookies) {
    close_cookies(fields);
  }
}

void RequestGuard::note_bad_request(const std::string& reason) {
  warrant_.record(warrant_.event_of({host_.text, port_}, {false, "builtin.protocol", reason}));
}

bool RequestGuard::allows_other_protocols() const {
  return !hold_.guarding.is_strict && !warrant_.rules()->is_for_requests_only(host_, port_);
}

NetworkRuling RequestGuard::judge(HttpRequest& request) {
  std::vector<std::string> authorities;
  for (const http::Field& field : request.fields) {
    if (http::equal_ignoring_case(field.name, "Host")) {
      authorities.push_back(field.value);
    }
  }
  if (authorities.empty() && !request.authority) {
    request.fields.push_back({"Host", host_.with_port(port_)});
  }
  for (const auto& other : {request.authority, take_authority(request.target)}) {
    if (other) {
      authorities.push_back(*other);
    }
  }
  const std::shared_ptr<const DestinationRules> rules = warrant_.rules();
  const bool is_restricted = hold_.guarding.is_on() || rules->is_for_requests_only(host_, port_);
  // A rule for a whole address grants every name that is served there.
  const bool may_differ =
      host_.address && !is_restricted && !warrant_.has_secret_for(host_, port_) && !proxy_;
  for (const std::string& authority : authorities) {
    if (std::optional<NetworkRuling> objection = object_to_authority(authority);
        objection && !may_differ) {
      return std::move(*objection);
    }
  }
  if (!request.target.starts_with('/') && (request.target != "*" || proxy_)) {
    return {false, "builtin.protocol", "its target is no path"};
  }
  if (is_restricted && overrides_path(request)) {
    return {false, "builtin.protocol", "a header of it names another path"};
  }
  return rules->judge_request(host_, port_, {methods_of(request), path_of(request.target)});
}

std::optional<NetworkRuling> RequestGuard::object_to_authority(std::string_view authority) const {
  const std::size_t colon = authority.rfind(':');
  const bool has_port = colon != std::string::npos && !authority.ends_with(']');
  if (has_port && parse_number<std::uint16_t>(authority.substr(colon + 1)) != port_) {
    return mismatch("its Host header is " + in_backticks(authority) + ", not " +
                    host_.with_port(port_));
  }
  return object_to_name(authority.substr(0, has_port ? colon : std::string::npos), host_,
                        "Host header");
}

void RequestGuard::put_credentials(const Holdings& held, HttpRequest& request,
                                   NetworkEvent& event) {
  try {
    swap_placeholders(held, request, event);
    set_headers(held, request, event);
  } catch (const Error& error) {
    event.allowed = false;
    event.rule = error.kind() == ErrorKind::forbidden ? "builtin.secret-ended" : "builtin.secret";
    event.reason = error.what();
    event.secrets.clear();
    return;
  }
  used_.insert(event.secrets.begin(), event.secrets.end());
  if (!event.secrets.empty() || !added_headers(held).empty()) {
    confidences_.insert(held.confidences);
  }
  if (event.secrets.empty() && event.reason.empty() && has_any_placeholder(request)) {
    event.reason =
        "a request had the placeholder of another command, which is worthless; use the "
        "variable each time";
  }
}

std::string RequestGuard::object_to_sending(const BoundCredential& bound,
                                            const HttpRequest& request) const {
  const RequestPath path(path_of(request.target));
  const std::vector<std::string> methods = methods_of(request);
  const auto is_for_this = [&](const NetworkRule& own) {
    return own.matches(host_, port_) && own.permits_path(path) &&
           !(own.has_path() && overrides_path(request)) &&
           std::ranges::all_of(methods, [&](const auto& one) { return own.permits_method(one); });
  };
  if (bound.hosts.empty()) {
    return "it has no hosts of its own, and was given no `send_secrets`";
  }
  if (std::ranges::none_of(bound.hosts, is_for_this)) {
    return "it is for " + abbreviate(join(bound.binding.hosts, ", "), 200);
  }
  return is_tls_ || bound.binding.plain_http
             ? ""
             : "it goes only over TLS, unless it is set with --plain-http";
}

}  // namespace provost
