// Connections from outside to the ports of sandboxes. Each stands on an API key that may enter the
// sandbox, and is cut soon after it would no longer be let in. Safe to use from many threads.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "base/descriptor.h"
#include "base/tls/connector.h"
#include "harness/e2b/sandbox_record.h"
#include "harness/living/alarm_clock.h"

namespace provost::e2b {

struct Parts;
class Sandboxes;

struct PreviewRequest {
  std::string sandbox_id;
  std::uint16_t port = 0;
  std::optional<std::string> traffic_token;
};

// It counts against the limits for as long as somebody holds it.
struct PreviewLink {
  PreviewRequest request;
  std::string tenant;
  std::optional<std::string> masked_host;
  Descriptor socket;  // carries plain bytes, also to a port that speaks TLS
  Wakeup cut;         // its holder must then let go
};

class Previews {
 public:
  // At a time. All together are half of what one of the API's listeners takes.
  static constexpr std::size_t most_to_one_sandbox = 128;
  static constexpr std::size_t most_of_one_tenant = 512;
  static constexpr std::size_t most_links = 1024;

  Previews(Parts& parts, Sandboxes& sandboxes);
  Previews(const Previews&) = delete;
  Previews& operator=(const Previews&) = delete;
  ~Previews() { alarms_.stop(); }

  // Throws `forbidden`; Away, also if nothing listens; and `unavailable` at a limit.
  std::shared_ptr<const PreviewLink> open(const PreviewRequest& request);

  // Cuts every link, and opens no more.
  void shut_down();

 private:
  struct Admitted {
    Identity holder;
    Sandbox sandbox;
  };

  Admitted judge(const PreviewRequest& request) const;
  Identity holder_for(const PreviewRequest& request, const Sandbox& sandbox) const;
  void enlist(const std::shared_ptr<PreviewLink>& link);
  Descriptor connect(const Identity& holder, const Sandbox& sandbox, std::uint16_t port);
  void record_first_use(const Identity& holder, const Sandbox& sandbox,
                        const PreviewRequest& request);
  void review();

  Parts& parts_;
  Sandboxes& sandboxes_;
  std::once_flag tls_is_set_up_;
  std::optional<tls::Connector> tls_;

  std::mutex links_mutex_;
  std::list<std::weak_ptr<const PreviewLink>> links_;
  bool is_shut_down_ = false;

  std::mutex recorded_mutex_;
  std::map<std::string, std::set<std::uint16_t>> recorded_;  // by sandbox

  AlarmClock alarms_;
};

}  // namespace provost::e2b
