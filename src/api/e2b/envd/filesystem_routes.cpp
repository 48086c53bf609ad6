// The service `filesystem.Filesystem`.

#include "api/e2b/envd/connect.h"
#include "api/e2b/envd/entry_json.h"
#include "contract/validation.h"
#include "harness/e2b/inside/watchers.h"

namespace provost::e2b {
namespace {

// What the methods take. Each reads its own part.
struct FileMessage {
  std::string path;
  std::uint32_t depth = 0;
  std::string source;
  std::string destination;
  std::string watcher_id;

  static void describe(auto& self, auto& field) {
    field("path", self.path);
    field("depth", self.depth);
    field("source", self.source);
    field("destination", self.destination);
    field("watcherId", self.watcher_id);
  }
};

// An empty one would stand for the home, which nobody means to remove or replace.
std::string named_path(const std::string& path) {
  if (path.empty()) {
    refuse_input("the path is empty");
  }
  return path.substr(0, std::max<std::size_t>(path.find_last_not_of('/') + 1, 1));
}

void reply_with_entry(const Call& call, FileAction action) {
  FileCall file(workplace_of(call), std::move(action));
  call.reply(json::object{{"entry", entry_json(file.result(wait_of(call)))}});
}

void show_file(Call& call) {
  reply_with_entry(call, {.verb = FileVerb::stat, .path = call.body<FileMessage>().path});
}

void make_folder(Call& call) {
  try {
    reply_with_entry(
        call, {.verb = FileVerb::mkdir, .path = call.body<FileMessage>().path, .details = true});
  } catch (const http::Problem& problem) {
    if (problem.status() == 409) {
      throw http::Problem(409, problem.what()).with_member("code", "already_exists");
    }
    throw;
  }
}

void move_file(Call& call) {
  const auto message = call.body<FileMessage>();
  reply_with_entry(call, {.verb = FileVerb::move,
                          .path = named_path(message.source),
                          .destination = named_path(message.destination),
                          .details = true});
}

void remove_file(Call& call) {
  FileCall file(workplace_of(call), {.verb = FileVerb::remove,
                                     .path = named_path(call.body<FileMessage>().path),
                                     .recursive = true});
  try {
    file.finish(wait_of(call));
  } catch (const http::Problem& problem) {
    if (problem.status() != 404) {
      throw;
    }
  }
  call.reply(json::object());
}

// With the slash, only a folder will do.
void list_files(Call& call) {
  const auto message = call.body<FileMessage>();
  FileCall file(workplace_of(call), {.verb = FileVerb::list,
                                     .path = from_home(message.path) + "/",
                                     .depth = std::max(message.depth, 1U),
                                     .details = true});
  file.finish(wait_of(call));
  call.exchange.begin_body(http::json_type);
  std::string text = R"({"entries":[)";
  std::string_view separator;
  while (const std::optional<std::string> line = file.take_line()) {
    if (const std::string_view listed = entry_on_line(*line); !listed.empty()) {
      const auto entry = from_json_text<DetailedEntry>(listed, "the sandbox's list");
      text.append(std::exchange(separator, ",")).append(json::serialize(entry_json(entry)));
    }
    if (text.size() >= 64 * kibibyte) {
      call.exchange.write(std::exchange(text, {}));
    }
  }
  call.exchange.write(text + "]}");
}

void watch_folder(Call& call) {
  ReplyStream::serve(call, [&](ReplyStream& reply) {
    FolderWatch watch(workplace_of(call), only_message<WatchRequest>(call), reply.wait());
    reply.send(json::object{{"start", json::object()}});
    reply.keep_alive_with(json::object{{"keepalive", json::object()}});
    while (const std::optional<DetailedEvent> event = watch.next(reply.wait())) {
      reply.send(json::object{{"filesystem", event_json(*event)}});
    }
  });
}

void create_watcher(Call& call) {
  const std::string id =
      call.backend.watchers.create(workplace_of(call), call.body<WatchRequest>(), wait_of(call));
  call.reply(json::object{{"watcherId", id}});
}

void poll_watcher(Call& call) {
  json::array events;
  for (const DetailedEvent& event :
       call.backend.watchers.poll(workplace_of(call), call.body<FileMessage>().watcher_id)) {
    events.push_back(event_json(event));
  }
  call.reply(json::object{{"events", std::move(events)}});
}

void remove_watcher(Call& call) {
  call.backend.watchers.remove(workplace_of(call), call.body<FileMessage>().watcher_id);
  call.reply(json::object());
}

}  // namespace

std::vector<Route> filesystem_routes() {
  return {
      connect_route("/filesystem.Filesystem/Stat", show_file),
      connect_route("/filesystem.Filesystem/MakeDir", make_folder),
      connect_route("/filesystem.Filesystem/Move", move_file),
      connect_route("/filesystem.Filesystem/Remove", remove_file),
      connect_route("/filesystem.Filesystem/ListDir", list_files),
      connect_route("/filesystem.Filesystem/WatchDir", watch_folder),
      connect_route("/filesystem.Filesystem/CreateWatcher", create_watcher),
      connect_route("/filesystem.Filesystem/GetWatcherEvents", poll_watcher),
      connect_route("/filesystem.Filesystem/RemoveWatcher", remove_watcher),
  };
}

}  // namespace provost::e2b
