// Watches of folders: one that its caller reads as it goes, and those that are polled.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "harness/e2b/inside/file_call.h"
#include "harness/living/alarm_clock.h"

namespace provost::e2b {

struct WatchRequest {
  std::string path;
  bool recursive = false;
  bool include_entry = false;

  static void describe(auto& self, auto& field) {
    field("path", self.path);
    field("recursive", self.recursive);
    field("includeEntry", self.include_entry);
  }
};

// It ends when it is dropped, and when its folder is gone. Its methods throw `conflict` where the
// kernel has dropped events.
class FolderWatch {
 public:
  // Returns once no change can be missed.
  FolderWatch(Workplace place, const WatchRequest& request, const Wait& wait);

  const FileCall& call() const { return call_; }
  // Nothing at its end.
  std::optional<DetailedEvent> next(const Wait& wait);
  // Those that are there already, up to a limit.
  std::vector<DetailedEvent> take_events();

 private:
  DetailedEvent event_in(const std::string& line) const;

  bool includes_entries_;
  FileCall call_;
};

// They end with the daemon. Safe to use from many threads.
class Watchers {
 public:
  static constexpr std::size_t most_in_a_sandbox = 64;
  static constexpr Duration longest_neglect = std::chrono::minutes(30);

  Watchers();
  Watchers(const Watchers&) = delete;
  Watchers& operator=(const Watchers&) = delete;
  ~Watchers() { alarms_.stop(); }

  // Returns its id.
  std::string create(const Workplace& place, const WatchRequest& request, const Wait& wait);
  // These two throw `not_found` for one of another sandbox or subject.
  std::vector<DetailedEvent> poll(const Workplace& place, const std::string& id);
  void remove(const Workplace& place, const std::string& id);

 private:
  struct Watcher {
    std::mutex polling;
    std::optional<FolderWatch> watch;
    std::string sandbox_id;
    std::string subject;
  };

  std::shared_ptr<Watcher> find(const Workplace& place, const std::string& id);
  void forget(const std::string& id);

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Watcher>> watchers_;
  AlarmClock alarms_;
};

}  // namespace provost::e2b
