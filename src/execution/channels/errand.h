// One request that the daemon makes for an operation, without a sandbox. This is all that a channel
// gets: the way out, under the gateway's rules, and the secrets that are for the target.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.h"
#include "base/http/message.h"
#include "base/http/url.h"
#include "base/units.h"
#include "contract/channel.h"
#include "contract/identity.h"
#include "control/secrets/secret.h"

namespace provost {

// Of a reply's output. What is beyond it is cut.
inline constexpr std::size_t largest_channel_output = 16 * mebibyte;

struct HttpMessage {
  std::string method;
  std::string url;
  http::Fields fields;  // all but Host and Content-Length
  std::string body;
  HeaderSecret secret;
  std::function<void()> before_first_byte;  // throws to keep it from being sent
};

struct HttpAnswer {
  bool was_sent = false;           // some of the request may have left
  std::optional<http::Head> head;  // absent unless a reply came whole, or up to the limit
  std::string body;
  bool is_cut = false;
  std::string problem;  // why there is no head
};

// One thread uses it. Whatever throws says why, and has sent nothing.
class Errand {
 public:
  virtual ~Errand() = default;

  virtual const SecretUse& use() const = 0;

  // A channel gives up at the deadline, and within about 50 ms of a cancel.
  virtual std::chrono::steady_clock::time_point deadline() const = 0;
  virtual bool is_cancelled() const = 0;

  // A connected socket that does not block.
  virtual Descriptor dial(const http::HostPort& target) = 0;
  // For a library that connects by itself: the addresses that it may use, at least one.
  virtual std::vector<std::string> addresses_of(const http::HostPort& target) = 0;
  // The operator's extra roots for upstream servers.
  virtual std::vector<std::string> ca_files() const = 0;

  // Throws unless the secret is for this target, and for such a connection.
  virtual Secret secret(const std::string& name, const http::HostPort& target,
                        bool is_encrypted) = 0;

  // A secret is recognised only whole, so what a server says comes here before it is cut or
  // reshaped. The second is for text that could not be had whole: it also drops an end that may be
  // the beginning of a secret.
  virtual std::string masked(std::string_view text) const = 0;
  virtual std::string masked_beginning(std::string_view text) const = 0;

  // Follows no redirect, sends nothing twice, and does not throw.
  virtual HttpAnswer exchange(const HttpMessage& message) = 0;
};

}  // namespace provost
