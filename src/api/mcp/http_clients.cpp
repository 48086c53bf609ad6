#include "api/mcp/http_clients.h"

#include <algorithm>

#include "base/encoding.h"
#include "base/ids.h"

namespace provost::mcp {
namespace {

constexpr std::size_t most_clients_of_holder = 256;
constexpr std::chrono::hours life_after_leaving(24);
constexpr std::chrono::seconds interval_of_watching(1);

std::string session_key(const Visitor& visitor, const std::string& session_id) {
  return visitor.assignment->name() + " session " + session_id;
}

}  // namespace

HttpClients::HttpClients(const Backend& backend)
    : backend_(backend), watcher_([this](const std::stop_token& stop) { watch(stop); }) {}

std::shared_ptr<Client> HttpClients::make(const Visitor& visitor) const {
  return std::make_shared<Client>(backend_, visitor.assignment, visitor.identify());
}

std::string HttpClients::open_session(const Visitor& visitor, std::shared_ptr<Client> client) {
  std::string id = to_hex(random_bytes(16));
  const std::scoped_lock lock(mutex_);
  add({visitor.holder, session_key(visitor, id)}, {std::move(client), visitor.idle_time});
  return id;
}

std::shared_ptr<Client> HttpClients::in_session(const Visitor& visitor,
                                                const std::string& session_id) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find({visitor.holder, session_key(visitor, session_id)});
  if (found == entries_.end()) {
    throw Error(ErrorKind::not_found,
                "there is no such session; `initialize` starts one, which finds the same files");
  }
  return found->second.client;
}

void HttpClients::end_session(const Visitor& visitor, const std::string& session_id) {
  in_session(visitor, session_id)->close();
  const std::scoped_lock lock(mutex_);
  entries_.erase({visitor.holder, session_key(visitor, session_id)});
}

std::shared_ptr<Client> HttpClients::stateless(const Visitor& visitor) {
  const Assignment& assignment = *visitor.assignment;
  const Key key{visitor.holder,
                assignment.name() + " " + std::string(name_of(assignment.ceiling.spec.kind))};
  std::shared_ptr<Client> fresh = make(visitor);
  const std::scoped_lock lock(mutex_);
  if (!entries_.contains(key)) {
    add(key, {std::move(fresh)});
  }
  Entry& entry = entries_.at(key);
  entry.idle_time = visitor.idle_time;
  return entry.client;
}

void HttpClients::close(const std::optional<std::string>& holder) {
  WorkerPool closing;
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [&](const auto& item) {
    const bool is_chosen = holder.value_or(item.first.first) == item.first.first;
    if (is_chosen) {
      closing.start([client = item.second.client] { client->close(); });
    }
    return is_chosen;
  });
}

// Clients seldom end their sessions, so the one that has been idle for longest makes room.
void HttpClients::add(const Key& key, Entry entry) {
  const auto first = entries_.lower_bound({key.first, ""});
  const auto end = entries_.lower_bound({key.first + '\0', ""});
  if (static_cast<std::size_t>(std::distance(first, end)) >= most_clients_of_holder) {
    const auto oldest = std::ranges::min_element(first, end, {}, [](const auto& item) {
      return item.second.client->idle_since().value_or(Clock::time_point::max());
    });
    if (!oldest->second.client->idle_since()) {
      throw Error(ErrorKind::unavailable, std::to_string(most_clients_of_holder) +
                                              " MCP clients of this token are busy; close one");
    }
    workers_.start([client = oldest->second.client] { client->close(); });
    entries_.erase(oldest);
  }
  entries_.emplace(key, std::move(entry));
  changed_.notify_all();
}

void HttpClients::watch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested() && changed_.wait(lock, stop, [&] { return !entries_.empty(); })) {
    changed_.wait_for(lock, stop, interval_of_watching, [] { return false; });
    for (auto item = entries_.begin(); item != entries_.end();) {
      Entry& entry = item->second;
      const Clock::time_point since = entry.client->idle_since().value_or(Clock::now());
      if (Clock::now() - since > entry.idle_time + life_after_leaving) {
        workers_.start([client = entry.client] { client->close(); });
        item = entries_.erase(item);
        continue;
      }
      if (Clock::now() - since > entry.idle_time && entry.left_at != since) {
        entry.left_at = since;
        workers_.start([client = entry.client, since] { client->leave_if_idle_since(since); });
      }
      ++item;
    }
  }
}

}  // namespace provost::mcp
