#include "execution/channels/browser/cdp_endpoint/client_worlds.h"

#include <algorithm>
#include <array>

#include "base/numbers.h"
#include "base/text.h"
#include "execution/channels/browser/cdp_endpoint/allowlist.h"

namespace provost::browser {
namespace {

constexpr std::size_t most_client_worlds = 32;

}  // namespace

std::vector<CdpEvent> ClientWorlds::translate(CdpEvent event) {
  if (event.method == "Runtime.executionContextCreated") {
    return note_creation(event);
  }
  if (event.method == "Runtime.executionContextDestroyed") {
    return note_destruction(std::move(event));
  }
  if (event.method == "Runtime.executionContextsCleared") {
    contexts_.clear();
    unique_ids_.clear();
    foreign_.clear();
  }
  const json::value& details = member(event.params, "exceptionDetails");
  if (foreign_.contains(
          integer_in(details.is_null() ? event.params : details, "executionContextId"))) {
    return {};
  }
  return {std::move(event)};
}

std::vector<CdpEvent> ClientWorlds::note_creation(const CdpEvent& event) {
  const json::value description = member(event.params, "context");
  const std::int64_t id = integer_in(description, "id");
  if (!flag_in(member(description, "auxData"), "isDefault")) {
    foreign_.insert(id);
    return {};
  }
  Context& context = contexts_[id] = {description};
  unique_ids_[id] = text_in(description, "uniqueId");
  std::vector<CdpEvent> events{event};
  for (const std::string& name : names_) {
    events.push_back(announce(context, name, event.session));
  }
  return events;
}

std::vector<CdpEvent> ClientWorlds::note_destruction(CdpEvent event) {
  const std::int64_t id = integer_in(event.params, "executionContextId");
  foreign_.erase(id);
  const auto ended = contexts_.extract(id);
  if (!ended) {
    return {};
  }
  unique_ids_.erase(id);
  std::vector<CdpEvent> events{event};
  for (const auto& [name, alias] : ended.mapped().ids_by_world) {
    unique_ids_.erase(alias);
    event.params.get_object()["executionContextId"] = alias;
    events.push_back(event);
  }
  return events;
}

std::vector<CdpEvent> ClientWorlds::add_world(const std::string& name, const std::string& session) {
  if (names_.contains(name)) {
    return {};
  }
  if (names_.size() >= most_client_worlds) {
    throw CdpDenial("a session has at most " + count_of(most_client_worlds, "world"));
  }
  names_.insert(name);
  std::vector<CdpEvent> events;
  events.reserve(contexts_.size());
  for (auto& [id, context] : contexts_) {
    events.push_back(announce(context, name, session));
  }
  return events;
}

CdpEvent ClientWorlds::announce(Context& context, const std::string& name,
                                const std::string& session) {
  const std::int64_t alias = context.ids_by_world[name] = ++last_alias_;
  unique_ids_[alias] = text_in(context.description, "uniqueId");
  json::object description = context.description.get_object();
  description["id"] = alias;
  description["name"] = name;
  json::object& more = description["auxData"].get_object();
  more["isDefault"] = false;
  more["type"] = "isolated";
  json::object params;
  params["context"] = std::move(description);
  return {"Runtime.executionContextCreated", session, std::move(params)};
}

std::int64_t ClientWorlds::id_of(const std::string& frame, const std::string& name) const {
  for (const auto& [id, context] : contexts_) {
    if (text_in(member(context.description, "auxData"), "frameId") == frame) {
      return context.ids_by_world.at(name);
    }
  }
  return 0;
}

// An object's id is ISOLATE.CONTEXT.NUMBER, so that of an error in another world can be guessed.
bool ClientWorlds::is_own_object(const json::value& holder) const {
  return std::ranges::all_of(std::array{"objectId", "promiseObjectId"}, [&](const char* key) {
    const std::vector<std::string> parts = split(text_in(holder, key), '.');
    const int context = parts.size() == 3 ? parse_number<int>(parts[1]).value_or(0) : 0;
    return member(holder, key).is_null() || (context > 0 && !foreign_.contains(context));
  });
}

bool ClientWorlds::aim(json::object& params) const {
  json::value given(std::move(params));
  const auto is_own = [this](const json::value& holder) { return is_own_object(holder); };
  bool is_known = is_own(given) && std::ranges::all_of(list_in(given, "arguments"), is_own);
  for (const char* key : {"contextId", "executionContextId"}) {
    if (!member(given, key).is_null()) {
      const auto found = unique_ids_.find(integer_in(given, key));
      given.get_object()["uniqueContextId"] = found == unique_ids_.end() ? "" : found->second;
    }
    given.get_object().erase(key);
  }
  if (!member(given, "uniqueContextId").is_null()) {
    const std::string wanted = text_in(given, "uniqueContextId");
    const auto is_wanted = [&](const auto& entry) { return entry.second == wanted; };
    is_known = is_known && !wanted.empty() && std::ranges::any_of(unique_ids_, is_wanted);
  }
  params = std::move(given.get_object());
  return is_known;
}

}  // namespace provost::browser
