#include "api/mcp/mcp_door.h"

#include <future>
#include <set>

#include "api/mcp/http_transport.h"
#include "api/mcp/line_transport.h"
#include "api/rest/authentication.h"
#include "api/rest/query.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/http/url.h"
#include "base/log.h"
#include "base/text.h"
#include "contract/json.h"
#include "contract/validation.h"
#include "control/policy/address_classes.h"
#include "control/policy/prohibitions.h"
#include "harness/administration.h"
#include "harness/replicas/whereabouts.h"
#include "harness/services.h"

namespace provost {
namespace {

constexpr std::string_view mcp_path = "/mcp";
constexpr Duration usual_idle_time = std::chrono::minutes(10);
constexpr Duration longest_idle_time = std::chrono::hours(24);
constexpr Duration patience_for_closing = std::chrono::seconds(10);
constexpr std::size_t shortest_key = mcp_key_prefix.size() + 32;

std::string_view path_of(const http::Head& head) {
  return std::string_view(head.target).substr(0, head.target.find('?'));
}

// Empty if it cannot be read.
std::string host_of(const std::string& url) {
  try {
    return lower_case(http::parse_web_url(url).address.host);
  } catch (const Error&) {
    return "";
  }
}

bool is_this_machine(const std::string& host) {
  const std::optional<IpAddress> address = IpAddress::parse(host);
  return address ? is_loopback(*address) : host == "localhost";
}

// A web page must not reach the server, even one whose name has been made to lead here.
void require_no_foreign_page(const http::Request& request, const McpListener& listener) {
  const std::string own = lower_case(listener.host);
  const auto is_own = [&](const std::string& host) {
    return is_this_machine(host) || (!host.empty() && host == own);
  };
  if (const auto origin = request.head.field("Origin"); origin && !is_own(host_of(*origin))) {
    throw http::Problem(403, "a page of " + in_backticks(*origin) + " may not use /mcp");
  }
  const std::string host = request.head.field("Host").value_or("");
  if (!request.peer_uid && !listener.has_tls && is_this_machine(own) &&
      !is_own(host_of("http://" + host))) {
    throw http::Problem(403, "the host " + in_backticks(host) +
                                 " is not this daemon's; a proxy must send `Host: localhost`");
  }
}

Duration idle_time_in(const rest::Query& query) {
  const std::optional<std::string> text = query.text("idle");
  const Duration time = text ? parse_duration(*text) : usual_idle_time;
  if (time < std::chrono::seconds(1) || time > longest_idle_time) {
    refuse_input("`idle` must be from 1s to 24h");
  }
  return time;
}

std::shared_ptr<const mcp::Assignment> assignment_by_name(const Identity& starter,
                                                          const std::optional<std::string>& name,
                                                          EnvironmentKind kind) {
  const std::string hash = sha256(starter.subject());
  const std::string ending = kind == EnvironmentKind::code ? "" : "-" + std::string(name_of(kind));
  mcp::Assignment assignment;
  assignment.ceiling.spec.kind = kind;
  assignment.ceiling.terms.name = name.value_or("mcp-" + hash.substr(hash.size() - 12) + ending);
  validate_name(assignment.name(), "the name");
  assignment.ceiling.terms.validate();
  return std::make_shared<const mcp::Assignment>(std::move(assignment));
}

std::shared_ptr<const mcp::Assignment> assignment_by_flags(McpCeiling ceiling) {
  validate_name(ceiling.terms.name, "the name");
  if (!ceiling.spec.reference.empty() || !ceiling.terms.snapshot_id.empty()) {
    refuse_input("a ceiling states a whole spec, and neither an environment nor a snapshot");
  }
  if (ceiling.terms.labels.contains(mcp_label) || ceiling.terms.labels.contains(mcp::flags_label)) {
    refuse_input("the labels `mcp` and `mcp.flags` are the server's own; choose another");
  }
  if (!ceiling.spec.profile.empty() && !ceiling.checks.empty()) {
    refuse_input(
        "with --profile there is no `verify` tool, so these checks would never run; a policy rule "
        "can require checks of each step");
  }
  ceiling.key.clear();
  return std::make_shared<const mcp::Assignment>(mcp::Assignment::with_flags(std::move(ceiling)));
}

// What would make every call fail is better said when the server starts.
void require_usable(const Identity& agent, const EnvironmentSpec& spec) {
  if (const std::optional<Prohibition> prohibition = prohibit_caller(agent, spec)) {
    throw Error(ErrorKind::forbidden, prohibition->reason);
  }
  if (spec.has_host_workspace() && !real_path(spec.workspace)) {
    refuse_input(SystemError(errno, "use the workspace", printable(spec.workspace)).what());
  }
}

}  // namespace

class McpDoor::Parts {
 public:
  Parts(Services& services, Harness& harness, Records& records, Administration& administration,
        McpListener listener)
      : services_(services),
        administration_(administration),
        listener_(std::move(listener)),
        workplaces_(services, harness, records),
        backend_{services, harness, records, workplaces_},
        http_clients_(backend_) {}

  http::Handler admit(const http::Request& request) {
    require_no_foreign_page(request, listener_);
    if (path_of(request.head) == mcp_bridge_path) {
      identify(request);
      if (request.head.method != "POST" || !request.head.lists("Upgrade", mcp_bridge_protocol)) {
        refuse_input("this route is for `provost mcp` of the daemon's own version; use /mcp");
      }
      return [this](http::Exchange& exchange) { serve_bridge(exchange); };
    }
    return [this, visitor = visitor_of(request)](http::Exchange& exchange) {
      mcp::serve_http(exchange, http_clients_, visitor);
    };
  }

  // A client may be waiting for an image or a probe, which only the harness's own end cuts short.
  void close() {
    std::unique_lock lock(mutex_);
    is_closed_ = true;
    closing_ = std::async(std::launch::async, [this, bridged = bridged_] {
      WorkerPool workers;
      for (const std::shared_ptr<mcp::Client>& client : bridged) {
        workers.start([client] { client->close(); });
      }
      http_clients_.close();
    });
    lock.unlock();
    closing_.wait_for(patience_for_closing);
  }

 private:
  // While it lasts, the client is known, and the key leads to its ceiling.
  class Enrolment {
   public:
    Enrolment(Parts& parts, std::shared_ptr<mcp::Client> client, const mcp::Visitor& offer)
        : parts_(parts), client_(std::move(client)), holder_(offer.holder) {
      const bool is_anothers = !holder_.empty() && parts_.services_.placements.claim(placed_key());
      const std::scoped_lock lock(parts_.mutex_);
      if (parts_.is_closed_) {
        throw Error(ErrorKind::unavailable, "the daemon is stopping");
      }
      if (is_anothers || (!holder_.empty() && !parts_.offers_.emplace(holder_, offer).second)) {
        throw Error(ErrorKind::conflict, "another `provost mcp --http` has this key");
      }
      parts_.bridged_.insert(client_);
    }
    Enrolment(const Enrolment&) = delete;
    Enrolment& operator=(const Enrolment&) = delete;

    ~Enrolment() {
      std::unique_lock lock(parts_.mutex_);
      parts_.offers_.erase(holder_);
      parts_.bridged_.erase(client_);
      lock.unlock();
      parts_.http_clients_.close(holder_);
      try {
        if (!holder_.empty()) {
          parts_.services_.placements.release(placed_key());
        }
      } catch (const std::exception& error) {
        log_line(std::string("cannot free the key of an MCP server: ") + error.what());
      }
    }

   private:
    Placed placed_key() const { return {PlacedKind::mcp_key, "", holder_}; }

    Parts& parts_;
    std::shared_ptr<mcp::Client> client_;
    std::string holder_;
  };

  Identity identify(const http::Request& request) const {
    return rest::authenticate(
        request, [this](std::string_view token) { return administration_.authenticate(token); });
  }

  // A token can be revoked while its connection stays open.
  mcp::Identify identifier(const http::Request& request,
                           std::shared_ptr<const mcp::Assignment> assignment) const {
    return [this, asked = http::Request{request.head, request.peer_uid},
            assignment = std::move(assignment)] {
      return mcp::agent_for(identify(asked), *assignment);
    };
  }

  std::optional<mcp::Visitor> find_offer(const std::string& holder) {
    const std::scoped_lock lock(mutex_);
    const auto found = offers_.find(holder);
    return found == offers_.end() ? std::nullopt : std::optional(found->second);
  }

  mcp::Visitor visitor_by_key(const std::string& holder) {
    const auto offered = [this, holder] {
      std::optional<mcp::Visitor> offer = find_offer(holder);
      if (!offer) {
        require_here(services_.placements.holder_of({PlacedKind::mcp_key, "", holder}),
                     "the `provost mcp --http` of this key");
        throw http::Problem(401, "no `provost mcp --http` is running with this key")
            .with_field("WWW-Authenticate", "Bearer");
      }
      return std::move(*offer);
    };
    mcp::Visitor visitor = offered();
    visitor.identify = [offered] { return offered().identify(); };
    return visitor;
  }

  // One replica has all clients of an environment, with their sessions: the one that has that
  // environment, or would have to.
  void require_clients_here(const Identity& agent, const mcp::Assignment& assignment) const {
    const EnvironmentSpec& spec = assignment.ceiling.spec;
    if (!require_spec_here(services_, agent, {.reference = assignment.name()}) &&
        !require_spec_here(services_, agent, spec) && !uses_host(spec)) {
      require_here(services_.placements.claim({PlacedKind::mcp_client, agent.tenant,
                                               agent.subject() + " " + assignment.name(),
                                               2 * longest_idle_time}),
                   "the MCP server of " + assignment.name());
    }
  }

  mcp::Visitor visitor_of(const http::Request& request) {
    static constexpr auto keys = names("name", "idle", "kind");
    const std::vector<std::string> words =
        split(request.head.field("Authorization").value_or(""), ' ');
    const bool has_key = words.size() == 2 && http::equal_ignoring_case(words[0], "Bearer") &&
                         words[1].starts_with(mcp_key_prefix);
    mcp::Visitor visitor = has_key ? visitor_by_key(sha256(words[1])) : mcp::Visitor();
    const Identity starter = has_key ? Identity() : identify(request);
    const rest::Query query(http::parse_target(request.head.target).query, keys);
    const std::optional<std::string> name = query.text("name");
    const std::optional<EnvironmentKind> kind = query.choice<EnvironmentKind>("kind");
    if (!has_key) {
      visitor.holder = starter.tenant + " " + starter.subject();
      visitor.assignment = assignment_by_name(starter, name, kind.value_or(EnvironmentKind::code));
      visitor.identify = identifier(request, visitor.assignment);
      require_clients_here(visitor.identify(), *visitor.assignment);
    } else if ((name && *name != visitor.assignment->name()) ||
               (kind && *kind != visitor.assignment->ceiling.spec.kind)) {
      refuse_input("this key is for one environment; leave `name` out, and `kind` too");
    }
    visitor.identify();
    visitor.idle_time = idle_time_in(query);
    return visitor;
  }

  void serve_bridge(http::Exchange& exchange) {
    auto ceiling = from_json_text<McpCeiling>(exchange.request().body, "the request", Keys::strict);
    const std::string key = ceiling.key;
    if (!key.empty() &&
        (!key.starts_with(mcp_key_prefix) || key.size() < shortest_key || !is_valid_name(key))) {
      refuse_input("PROVOST_MCP_KEY must be `mcp_` and 32 to 124 random letters or digits");
    }
    const std::shared_ptr<const mcp::Assignment> assignment =
        assignment_by_flags(std::move(ceiling));
    const mcp::Identify identify = identifier(exchange.request(), assignment);
    const Identity agent = identify();
    require_usable(agent, assignment->ceiling.spec);
    require_clients_here(agent, *assignment);
    const std::shared_ptr<mcp::Workplace> workplace = workplaces_.of(agent, assignment->name());
    workplace->require_fit(agent, *assignment);
    {
      const auto client = std::make_shared<mcp::Client>(backend_, assignment, agent);
      const Enrolment enrolment(*this, client,
                                {key.empty() ? "" : sha256(key), assignment, identify});
      mcp::serve_lines(exchange.upgrade(mcp_bridge_protocol), *client, identify);
    }
    // After a stop of the daemon, `provost mcp` comes back.
    if (assignment->ceiling.is_temporary && !is_closed_) {
      workplace->give_up(agent);
    }
  }

  Services& services_;
  Administration& administration_;
  McpListener listener_;
  mcp::Workplaces workplaces_;
  mcp::Backend backend_;
  mcp::HttpClients http_clients_;

  std::mutex mutex_;
  std::atomic<bool> is_closed_ = false;
  std::set<std::shared_ptr<mcp::Client>> bridged_;
  std::map<std::string, mcp::Visitor> offers_;  // by the hash of their key
  std::future<void> closing_;                   // its thread uses the others, so it ends first
};

McpDoor::McpDoor(Services& services, Harness& harness, Records& records,
                 Administration& administration, McpListener listener)
    : parts_(std::make_unique<Parts>(services, harness, records, administration,
                                     std::move(listener))) {}

McpDoor::~McpDoor() = default;

bool McpDoor::claims(const http::Head& head) const {
  return path_of(head) == mcp_path || path_of(head) == mcp_bridge_path;
}

http::Handler McpDoor::admit(const http::Request& request) {
  return parts_->admit(request);
}

void McpDoor::close() {
  parts_->close();
}

}  // namespace provost
