// The routes of volumes, and of what is in them.

#include "api/e2b/envd/connect.h"
#include "api/e2b/previews/port_address.h"
#include "api/e2b/route.h"
#include "base/numbers.h"
#include "contract/host_user.h"
#include "harness/e2b/parts.h"
#include "harness/e2b/volumes/volume_content.h"
#include "harness/housekeeping/housekeeping.h"

namespace provost::e2b {
namespace {

constexpr std::size_t largest_piece = 64 * kibibyte;

struct NewVolume {
  std::string name;

  static void describe(auto& self, auto& field) { field("name", self.name, required); }
};

// Without E2B_VOLUME_API_URL, the clients send content to https://api.DOMAIN. If no domain were
// given, that would be E2B's own.
std::string content_domain(const Call& call) {
  call.backend.parts.services.refresh_policy();
  const PreviewSettings settings = call.backend.parts.previews();
  return !settings.domain.empty() || call.origin().starts_with("https://api.")
             ? preview_domain(settings, call.head())
             : "set-e2b-volume-api-url.invalid";
}

json::object volume_json(const Call& call, const VolumeLife& volume) {
  return {{"volumeID", volume.name},
          {"name", volume.name},
          {"token", issue_volume_token(call.backend.parts, call.caller, volume)},
          {"domain", content_domain(call)}};
}

void create_volume_route(Call& call) {
  const VolumeLife volume =
      create_volume(call.backend.parts, call.caller, call.body<NewVolume>().name, wait_of(call));
  call.reply(volume_json(call, volume), 201);
}

void list_volumes(Call& call) {
  json::array listed;
  for (const Volume& volume : call.backend.housekeeping.volumes(call.caller, std::nullopt)) {
    if (volume.kind == VolumeKind::volume) {
      listed.push_back(json::object{{"volumeID", volume.name}, {"name", volume.name}});
    }
  }
  call.reply(listed);
}

void show_volume(Call& call) {
  call.reply(volume_json(call, require_volume(call.backend.parts, call.caller, call.ids[0])));
}

void destroy_volume(Call& call) {
  call.backend.housekeeping.remove_volume(call.caller, std::nullopt, VolumeKind::volume,
                                          call.ids[0]);
  call.reply_without_content();
}

VolumeAccess volume_access(Parts& parts, const http::Head& head, const std::string& name) {
  constexpr std::string_view scheme = "Bearer ";
  const std::string field = head.field("Authorization").value_or("");
  return redeem_volume_token(parts, field.starts_with(scheme) ? field.substr(scheme.size()) : "",
                             name);
}

Caller by_volume_token(const Arrival& arrival) {
  return {volume_access(arrival.backend.parts, arrival.head, arrival.ids[0]).holder};
}

VolumeContent content_of(const Call& call) {
  Parts& parts = call.backend.parts;
  return {parts, volume_access(parts, call.head(), call.ids[0]), wait_of(call)};
}

std::string path_in(const Call& call) {
  return call.query.text("path").value_or("");
}

EntrySettings settings_in(const Call& call) {
  return {call.query.number("uid"), call.query.number("gid"), call.query.number("mode")};
}

Force force_in(const Call& call) {
  return call.query.flag("force") ? Force::yes : Force::no;
}

// The `host` template names only root, its user and nobody.
std::uint64_t id_of(const std::string& name) {
  constexpr std::uint64_t nobody = 65'534;
  if (name == "root" || name == plain_user_name) {
    return name == "root" ? 0 : volume_owner_id;
  }
  return parse_number<std::uint64_t>(name).value_or(nobody);
}

json::object stat_json(const DetailedEntry& details) {
  constexpr auto types = names("file", "directory", "symlink", "unknown");
  const FileEntry& entry = details.entry;
  const json::value time = to_json(entry.modified_at);
  json::object object{{"name", to_json(entry.path.substr(entry.path.rfind('/') + 1))},
                      {"type", types.at(static_cast<std::size_t>(entry.type))},
                      {"path", to_json(entry.path)},
                      {"size", entry.size},
                      {"mode", std::stoul(entry.mode, nullptr, 8)},
                      {"uid", id_of(details.owner)},
                      {"gid", id_of(details.group)},
                      {"atime", time},
                      {"mtime", time},
                      {"ctime", time}};
  if (entry.target) {
    object["target"] = to_json(*entry.target);
  }
  return object;
}

// The status waits for the first piece, so that most failures get their own.
void send_piece(const Call& call, std::string_view type, std::string_view bytes) {
  if (!call.exchange.has_replied()) {
    call.exchange.begin_body(type);
  }
  call.exchange.write(bytes);
}

void list_folder_route(Call& call) {
  std::string text = "[";
  std::string_view separator;
  content_of(call).list(
      path_in(call), call.query.number("depth").value_or(1), [&](const DetailedEntry& entry) {
        text.append(std::exchange(separator, ","));
        if (text.append(json::serialize(stat_json(entry))).size() > largest_piece) {
          send_piece(call, http::json_type, std::exchange(text, {}));
        }
      });
  send_piece(call, http::json_type, text + "]");
}

void make_folder_route(Call& call) {
  call.reply(
      stat_json(content_of(call).make_folder(path_in(call), settings_in(call), force_in(call))),
      201);
}

void read_content(Call& call) {
  content_of(call).read(path_in(call),
                        [&](std::string_view bytes) { send_piece(call, http::bytes_type, bytes); });
  if (!call.exchange.has_replied()) {
    call.exchange.reply(200, http::bytes_type, "");
  }
}

void write_content(Call& call) {
  const auto read_body = [&](const VolumeContent::Sink& sink) { call.exchange.read_body(sink); };
  call.reply(stat_json(content_of(call).write(path_in(call), settings_in(call), force_in(call),
                                              read_body)),
             201);
}

void show_path(Call& call) {
  call.reply(stat_json(content_of(call).stat(path_in(call))));
}

void change_path(Call& call) {
  call.reply(stat_json(content_of(call).change(path_in(call), call.body<EntrySettings>())));
}

void remove_path_route(Call& call) {
  content_of(call).remove(path_in(call));
  call.reply_without_content();
}

}  // namespace

std::vector<Route> volume_routes() {
  return {{"POST", "/volumes", create_volume_route},
          {"GET", "/volumes", list_volumes},
          {"GET", "/volumes/{}", show_volume},
          {"DELETE", "/volumes/{}", destroy_volume},
          {"GET", "/volumecontent/{}/dir", list_folder_route, by_volume_token},
          {"POST", "/volumecontent/{}/dir", make_folder_route, by_volume_token},
          {"GET", "/volumecontent/{}/file", read_content, by_volume_token},
          {"PUT", "/volumecontent/{}/file", write_content, by_volume_token, as_api_error, true},
          {"GET", "/volumecontent/{}/path", show_path, by_volume_token},
          {"PATCH", "/volumecontent/{}/path", change_path, by_volume_token},
          {"DELETE", "/volumecontent/{}/path", remove_path_route, by_volume_token}};
}

}  // namespace provost::e2b
