#include "harness/e2b/inside/watchers.h"

#include <algorithm>
#include <utility>

#include "base/codec.h"
#include "base/text.h"
#include "harness/e2b/parts.h"
#include "harness/harness.h"
#include "harness/living/environments.h"

namespace provost::e2b {

// With the slash, only a folder will do.
FolderWatch::FolderWatch(Workplace place, const WatchRequest& request, const Wait& wait)
    : includes_entries_(request.include_entry),
      call_(std::move(place),
            {.verb = FileVerb::watch,
             .path = from_home(request.path) + "/",
             .recursive = request.recursive,
             .details = true},
            longest_work) {
  call_.read_line(wait);
}

std::optional<DetailedEvent> FolderWatch::next(const Wait& wait) {
  const std::optional<std::string> line = call_.read_line(wait);
  return line ? std::optional(event_in(*line)) : std::nullopt;
}

std::vector<DetailedEvent> FolderWatch::take_events() {
  constexpr std::size_t most_events = 10'000;
  std::vector<DetailedEvent> events;
  while (events.size() < most_events) {
    const std::optional<std::string> line = call_.take_line();
    if (!line) {
      break;
    }
    events.push_back(event_in(*line));
  }
  return events;
}

DetailedEvent FolderWatch::event_in(const std::string& line) const {
  auto event = from_json_text<DetailedEvent>(line, "the sandbox's event");
  if (event.change.event == FileEventKind::overflow) {
    throw Error(
        ErrorKind::conflict,
        "files changed faster than they could be reported, so events are lost; list the folder");
  }
  if (!includes_entries_) {
    event.entry.reset();
  }
  return event;
}

Watchers::Watchers() {
  alarms_.start([this](const std::string& id) { forget(id); });
}

std::string Watchers::create(const Workplace& place, const WatchRequest& request,
                             const Wait& wait) {
  const auto watcher = std::make_shared<Watcher>();
  watcher->sandbox_id = place.sandbox().id();
  watcher->subject = place.caller().subject();
  std::string id = watcher->watch.emplace(place, request, wait).call().operation_id();
  const std::scoped_lock lock(mutex_);
  const auto is_neighbour = [&](const auto& other) {
    return other.second->sandbox_id == watcher->sandbox_id;
  };
  // One that has ended still holds its output, for a last poll.
  const bool is_full =
      std::cmp_greater_equal(std::ranges::count_if(watchers_, is_neighbour), most_in_a_sandbox);
  std::erase_if(watchers_, [&](const auto& other) {
    const FileCall& call = other.second->watch->call();
    return call.is_over() &&
           ((is_full && is_neighbour(other)) || !place.parts().harness.environments().peek(
                                                    call.place().sandbox().record->environment_id));
  });
  const std::size_t count = std::ranges::count_if(watchers_, is_neighbour);
  if (count >= most_in_a_sandbox) {
    throw Error(ErrorKind::conflict,
                "the sandbox has " + count_of(count, "watcher") + ", which is its limit; stop one");
  }
  watchers_.emplace(id, watcher);
  alarms_.set(id, now() + longest_neglect);
  return id;
}

std::vector<DetailedEvent> Watchers::poll(const Workplace& place, const std::string& id) {
  const std::shared_ptr<Watcher> watcher = find(place, id);
  const std::scoped_lock lock(watcher->polling);
  alarms_.cancel(id);
  alarms_.set(id, now() + longest_neglect);
  return watcher->watch.value().take_events();
}

void Watchers::remove(const Workplace& place, const std::string& id) {
  find(place, id);
  alarms_.cancel(id);
  forget(id);
}

std::shared_ptr<Watchers::Watcher> Watchers::find(const Workplace& place, const std::string& id) {
  const std::scoped_lock lock(mutex_);
  const auto found = watchers_.find(id);
  if (found == watchers_.end() || found->second->sandbox_id != place.sandbox().id() ||
      found->second->subject != place.caller().subject()) {
    throw Error(ErrorKind::not_found, "there is no watcher " + in_backticks(id) +
                                          "; one ends when the daemon restarts, or after " +
                                          format_duration(longest_neglect) + " without a poll");
  }
  return found->second;
}

void Watchers::forget(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  watchers_.erase(id);
}

}  // namespace provost::e2b
