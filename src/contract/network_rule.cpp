#include "contract/network_rule.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "contract/package.h"
#include "contract/validation.h"

namespace provost {
namespace {

constexpr std::size_t longest_rule = 1024;
constexpr std::string_view digits = "0123456789";
constexpr std::size_t none = std::string_view::npos;

// A last label that is a number would make resolvers read the name as an address, as in 0x7f.1.
bool is_name(std::string_view name) {
  const std::vector<std::string> labels = split(name, '.');
  return !labels.empty() && name.size() <= 253 && join(labels, ".") == name &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == none &&
         std::ranges::all_of(labels, [](const std::string& label) { return label.size() <= 63; }) &&
         labels.back().find_first_not_of(digits) != none && !labels.back().starts_with("0x");
}

// Where the host ends, in HOST[:PORT][/PATH]. After an address, /NUMBER is a prefix length.
std::size_t end_of_host(std::string_view text) {
  if (IpRange::parse(text)) {
    return text.size();
  }
  const bool is_bracketed = text.starts_with('[');
  std::size_t end = std::min(text.find_first_of(is_bracketed ? "]" : ":/"), text.size());
  end += is_bracketed && end < text.size() ? 1 : 0;
  if (text.substr(end).starts_with('/') &&
      (is_bracketed || IpAddress::parse(text.substr(0, end)))) {
    const std::size_t next = std::min(text.find_first_of(":/", end + 1), text.size());
    const std::string_view bits = text.substr(end + 1, next - end - 1);
    end = !bits.empty() && bits.find_first_not_of(digits) == none ? next : end;
  }
  return end;
}

}  // namespace

std::optional<Host> Host::parse(std::string_view text) {
  const bool is_bracketed = text.starts_with('[') && text.ends_with(']');
  if (const auto address =
          IpAddress::parse(is_bracketed ? text.substr(1, text.size() - 2) : text)) {
    return Host{address->text(), address};
  }
  text.remove_suffix(text.ends_with('.') ? 1 : 0);
  std::string name = lower_case(text);
  return is_name(name) ? std::optional(Host{std::move(name)}) : std::nullopt;
}

std::string Host::with_port(std::uint16_t port) const {
  const std::string host = address && !address->is_v4() ? "[" + text + "]" : text;
  return port == 0 ? host : host + ":" + std::to_string(port);
}

NetworkRule::NetworkRule(std::string_view text, DefaultPorts default_ports) : text_(trim(text)) {
  std::string_view rest = text_;
  if (is_group()) {
    if (default_ports != DefaultPorts::web || !ecosystem_of_group(rest)) {
      refuse_input(in_backticks(rest) +
                   " is no host; only `allow` takes groups, and they are @npm, @pip, @apt, @cargo, "
                   "@go and @maven");
    }
    name_ = text_;
    return;
  }
  try {
    validate_text(rest, longest_rule, "it");
    if (rest.find("://") < rest.find('/')) {
      refuse_input("leave out the scheme, as in `git.test/acme/**`");
    }
    if (const std::size_t space = rest.rfind(' '); space != none) {
      read_methods(rest.substr(0, space));
      rest.remove_prefix(space + 1);
    }
    const std::size_t host_end = end_of_host(rest);
    const std::size_t path_start = std::min(rest.find('/', host_end), rest.size());
    read_host(rest.substr(0, host_end));
    if (host_end < path_start) {
      read_ports(rest.substr(host_end, path_start - host_end));
    } else {
      ports_ = default_ports == DefaultPorts::web ? std::vector<Ports>{{80, 80}, {443, 443}}
                                                  : std::vector<Ports>{{1, 65535}};
    }
    if (path_start < rest.size()) {
      path_text_ = rest.substr(path_start);
      path_.emplace(path_text_);
    }
  } catch (const Error& error) {
    refuse_input(in_backticks(text) + " is not [METHODS ]HOST[:PORT][/PATH]: " + error.what());
  }
}

void NetworkRule::read_methods(std::string_view list) {
  for (const std::string& method : split(list, ',')) {
    methods_.emplace_back(trim(method));
    if (methods_.back().empty() ||
        methods_.back().find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ-") != none) {
      refuse_input(
          "write methods in capitals with commas between, as in GET,HEAD, and a space in "
          "a path as %20");
    }
  }
  if (methods_.empty()) {
    refuse_input("there is no method before the space");
  }
}

void NetworkRule::read_host(std::string_view host) {
  std::string unbracketed(host);
  if (const std::size_t close = host.find(']'); host.starts_with('[') && close != none) {
    unbracketed.erase(close, 1).erase(0, 1);
  }
  range_ = IpRange::parse(unbracketed);
  host_text_ = unbracketed;
  if (range_) {
    if (host_text_.find(':') != none) {
      host_text_.insert(std::min(host_text_.find('/'), host_text_.size()), "]").insert(0, "[");
    }
    return;
  }
  const bool is_wild = host.starts_with("*.");
  const std::optional<Host> named = Host::parse(host.substr(is_wild ? 2 : 0));
  if (host == "*") {
    refuse_input("for every host, use the network level `open`");
  }
  if (!named || named->address) {
    refuse_input(in_backticks(host) + " is no name, *.name, address or range; write a name in " +
                 "another script in its xn-- form");
  }
  name_ = (is_wild ? "." : "") + named->text;
}

void NetworkRule::read_ports(std::string_view ports) {
  const std::string_view numbers = ports == ":*" ? "1-65535" : ports.substr(1);
  const std::size_t dash = numbers.find('-');
  const auto first = parse_number<std::uint16_t>(numbers.substr(0, dash));
  const auto last = dash == none ? first : parse_number<std::uint16_t>(numbers.substr(dash + 1));
  if (!ports.starts_with(':') || !first || !last || *first == 0 || *last < *first) {
    refuse_input("the port must be from 1 to 65535, a range such as 8000-8099, or *");
  }
  ports_ = {{*first, *last}};
}

bool NetworkRule::matches(const Host& host) const {
  if (host.address || range_) {
    return host.address && range_ && range_->contains(*host.address);
  }
  return is_wildcard() ? host.text.ends_with(name_) : host.text == name_;
}

bool NetworkRule::matches(const Host& host, std::uint16_t port) const {
  return matches(host) && has_port(port);
}

bool NetworkRule::has_port(std::uint16_t port) const {
  return std::ranges::any_of(
      ports_, [&](const Ports& ports) { return ports.first <= port && port <= ports.last; });
}

// READ is a GET that opens no WebSocket.
bool NetworkRule::permits_method(std::string_view method) const {
  const auto has = [&](std::string_view name) { return std::ranges::count(methods_, name) > 0; };
  return methods_.empty() || has(method) || (method == "GET" && has("READ")) ||
         ((method == "READ" || method == "WEBSOCKET") && has("GET"));
}

bool NetworkRule::permits_path(const RequestPath& path) const {
  return !path_ || path_->matches(path);
}

std::vector<http::HostPort> NetworkRule::single_servers() const {
  const std::optional<Host> host =
      Host::parse(range_ && range_->prefix == 128 ? range_->first.text() : name_);
  std::vector<http::HostPort> servers;
  for (const Ports& ports : host && !is_wildcard() ? ports_ : std::vector<Ports>()) {
    servers.push_back({host->text, ports.first});
  }
  return servers;
}

bool NetworkRule::covers(const NetworkRule& other) const {
  const bool covers_ports = std::ranges::all_of(other.ports_, [&](const Ports& wanted) {
    return std::ranges::any_of(ports_, [&](const Ports& own) {
      return own.first <= wanted.first && wanted.last <= own.last;
    });
  });
  const bool covers_methods =
      methods_.empty() ||
      (!other.methods_.empty() && std::ranges::all_of(other.methods_, [&](const auto& method) {
        return permits_method(method) && (method != "GET" || permits_method("WEBSOCKET"));
      }));
  return covers_host(other) && covers_ports && covers_methods &&
         (!path_ || (other.path_ && path_->covers(*other.path_)));
}

bool NetworkRule::covers_host(const NetworkRule& other) const {
  return other.range_ ? range_ && range_->contains(*other.range_) : matches(Host{other.name_});
}

std::optional<std::string> NetworkRule::common_methods(const NetworkRule& other) const {
  std::set<std::string> common;
  for (const auto* methods : {&methods_, &other.methods_}) {
    for (const std::string& method : *methods) {
      const std::string_view widest = method == "GET" ? "WEBSOCKET" : std::string_view(method);
      if (permits_method(method) && other.permits_method(method) && permits_method(widest) &&
          other.permits_method(widest)) {
        common.insert(method);
      }
    }
  }
  if (common.empty()) {
    return methods_.empty() && other.methods_.empty() ? std::optional<std::string>("")
                                                      : std::nullopt;
  }
  return join(std::vector(common.begin(), common.end()), ",") + " ";
}

std::vector<std::string> NetworkRule::common_with(const NetworkRule& other) const {
  const bool is_other_host = covers_host(other);
  if (!is_other_host && !other.covers_host(*this)) {
    return {};
  }
  if (other.covers(*this)) {
    return {text_};
  }
  const bool is_other_path = !path_ || (other.path_ && path_->covers(*other.path_));
  const bool is_own_path = !other.path_ || (path_ && other.path_->covers(*path_));
  const std::optional<std::string> methods = common_methods(other);
  if (!methods || (!is_other_path && !is_own_path)) {
    return {};
  }
  const std::string& host = (is_other_host ? other : *this).host_text_;
  const std::string& path = (is_other_path ? other : *this).path_text_;
  std::vector<std::string> common;
  for (const Ports& own : ports_) {
    for (const Ports& others : other.ports_) {
      const std::uint16_t first = std::max(own.first, others.first);
      const std::uint16_t last = std::min(own.last, others.last);
      if (first <= last) {
        const std::string ports =
            std::to_string(first) + (first < last ? "-" + std::to_string(last) : "");
        common.push_back((*methods + host).append(":").append(ports).append(path));
      }
    }
  }
  return common;
}

std::string rule_for(const Host& host, std::uint16_t port, std::string_view method,
                     std::string_view path) {
  std::string rule = std::string(method) + (method.empty() ? "" : " ");
  rule += host.with_port(port);
  for (const char letter : path) {
    rule += letter == '*' ? "%2A" : std::string(1, letter);
  }
  return rule;
}

std::vector<NetworkRule> parse_network_rules(const std::vector<std::string>& texts,
                                             DefaultPorts default_ports) {
  std::vector<NetworkRule> rules;
  rules.reserve(texts.size());
  for (const std::string& text : texts) {
    rules.emplace_back(text, default_ports);
  }
  return rules;
}

}  // namespace provost
