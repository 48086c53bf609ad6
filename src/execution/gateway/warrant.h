// What one session's connections may do, and where they are recorded. Safe for many threads.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "execution/gateway/broker/broker.h"
#include "execution/gateway/facilities.h"
#include "execution/gateway/gateway.h"
#include "execution/gateway/header_setting.h"
#include "execution/gateway/leash.h"
#include "execution/gateway/ssh/ssh_agent.h"

namespace provost {

// One that has several routes is bound once for each.
struct BoundCredential {
  std::shared_ptr<Credential> credential;
  SecretBinding binding;
  std::vector<NetworkRule> hosts;
  std::string placeholder;        // empty if it is only in added headers
  bool is_for_passwords = false;  // it names no place, and a browser has it

  bool goes_in_bodies() const {
    return !placeholder.empty() && (is_for_passwords || !binding.fields.empty());
  }
};

// A secret, or the text of added headers, that replies from some hosts must not show.
struct Confidence {
  std::vector<NetworkRule> hosts;
  std::string name;
  std::vector<NamedValue> texts;  // none for a secret
};
using Confidences = std::vector<Confidence>;

// A session's terms, and what was issued under them.
struct Holdings {
  SessionTerms terms;
  std::vector<BoundCredential> credentials;
  std::vector<std::shared_ptr<Credential>> exposed;
  std::shared_ptr<SshAgent> ssh_agent;           // null without SSH keys
  std::map<std::string, std::string> variables;  // placeholders, and the values of exposed secrets
  std::map<std::string, SecretRecord> issued;
  std::vector<OpenHeaders> headers;
  // Replies are masked for them for as long as anybody holds on to this, also under later terms.
  std::shared_ptr<const Confidences> confidences;

  // Null if none are added there.
  const OpenHeaders* headers_for(const Host& host, std::uint16_t port) const;
};

class Warrant {
 public:
  // Issues the credentials, and throws if one cannot be had.
  Warrant(Facilities& shared, SessionTerms terms, NetworkRecorder& events);

  // The same, but credentials that are still good are kept. One thread calls it at a time.
  void renew(SessionTerms terms);
  // Not beside renew().
  void set_cookies_closed(bool are_closed);
  std::shared_ptr<const Holdings> holdings() const;

  // Under the terms and the policy as they are now. The same object until either changes.
  std::shared_ptr<const DestinationRules> rules();

  // Added headers count as one.
  bool has_secret_for(const Host& host, std::uint16_t port) const;
  // What to mask in the host's replies: the secrets that are for it, on whatever port. Or null.
  SharedPatterns patterns_for(const Host& host);
  // Has another spelling of a secret masked too. Throws `invalid` beyond a few.
  void mask_also(NamedValue spelling);
  // Whether the secret has expired, or been removed, set anew or withdrawn.
  bool has_ended(const std::string& name) const;
  std::vector<std::string> ssh_keys_for(const Host& host, std::uint16_t port) const;

  // Filled in as far as a ruling goes.
  NetworkEvent event_of(const Destination& destination, NetworkRuling ruling) const;
  std::uint64_t denials() const { return denials_; }
  NetworkRecorder::Amendment record(NetworkEvent event);

  void revoke();

  Facilities& facilities;
  NetworkRecorder& log;
  Allowance allowance;

 private:
  std::unique_ptr<Credential> issue(const SessionTerms& terms, const std::string& name);
  bool is_still_good(const SessionTerms& terms, const std::string& name) const;
  void issue_placeholders(Holdings& next);
  void issue_values(Holdings& next);
  void issue_ssh_keys(Holdings& next);
  void note_signing(const SshSigning& signing);

  Allowance errands_{{}};  // the daemon's own requests, which no limit of the command's counts
  std::atomic<std::uint64_t> denials_ = 0;

  mutable std::mutex holdings_mutex_;
  std::shared_ptr<const Holdings> holdings_ = std::make_shared<const Holdings>();

  std::mutex masks_mutex_;
  std::vector<std::weak_ptr<const Confidences>> confidences_;
  SharedPatterns masks_source_;  // the tenant's patterns when `masks_` were made
  std::map<std::set<std::string>, SharedPatterns> masks_;
  std::vector<NamedValue> spellings_;

  std::mutex mutex_;
  std::shared_ptr<const DestinationRules> rules_;
};

}  // namespace provost
