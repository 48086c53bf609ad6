// Decides where one command may connect and what it may ask there. Pure: it looks nothing up.
//
// A connection is judged by its name before any lookup, then by each address that the name has, and
// then, where a rule has methods or a path, request by request.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "control/policy/edition.h"

namespace provost {

inline constexpr std::string_view default_deny_rule = "default-deny";
inline constexpr std::string_view open_network_rule = "open";

struct NetworkRuling {
  bool allowed = false;
  std::string rule;
  std::string reason;  // of a denial
  std::string hint;    // empty if nothing can allow it
};

struct OwnMachine {
  std::vector<IpAddress> addresses;
  std::uint16_t daemon_port = 0;  // 0: it listens on none
};

struct AskedRequest {
  std::vector<std::string> methods;  // all that a server might take it for, the plain one first
  std::string path;                  // as sent, without the query
};

class DestinationRules {
 public:
  // `flag` is what hints tell the user to type.
  DestinationRules(const NetworkPolicy& granted, std::shared_ptr<const PolicyEdition> edition,
                   std::string flag = "--allow");

  // Policy no longer allows the command at all, so every destination gets this denial.
  void withdraw(NetworkRuling denial) { withdrawal_ = std::move(denial); }

  const PolicyEdition& edition() const { return *edition_; }

  // Those whose registries it may read.
  std::vector<Ecosystem> ecosystems() const;

  NetworkRuling judge_name(const Host& host, std::uint16_t port) const;

  // For a host that judge_name() allows. Nothing if the address may be dialled.
  std::optional<NetworkRuling> object_to_address(const Host& host, std::uint16_t port,
                                                 const IpAddress& address,
                                                 const OwnMachine& machine) const;

  // By the grant's own `deny` alone. With no address known, it may have any.
  std::optional<NetworkRuling> object_to_range(const Host& host, std::uint16_t port,
                                               const std::vector<IpAddress>& addresses) const;

  // Whether only some requests are allowed there, so that nothing may pass unread.
  bool is_for_requests_only(const Host& host, std::uint16_t port) const;
  NetworkRuling judge_request(const Host& host, std::uint16_t port,
                              const AskedRequest& request) const;

  // As in "--allow api.test:8443".
  std::string hint_for(const Host& host, std::uint16_t port, std::string_view method = {},
                       std::string_view path = {}) const;

 private:
  std::optional<NetworkRuling> find_protection(const Host& host, std::uint16_t port) const;
  std::vector<const NetworkRule*> rules_for(const Host& host, std::uint16_t port) const;
  bool is_open_to(const Host& host, std::uint16_t port) const;
  bool is_named(const Host& host, std::uint16_t port, const IpAddress& address) const;

  NetworkLevel level_;
  std::vector<NetworkRule> rules_;
  std::vector<NetworkRule> denied_;
  std::vector<NetworkRule> exceptions_;
  std::shared_ptr<const PolicyEdition> edition_;
  std::string flag_;
  std::optional<NetworkRuling> withdrawal_;
};

// A denial that no rule can lift, as opposed to one for want of a rule.
bool is_protection(std::string_view rule);

}  // namespace provost
