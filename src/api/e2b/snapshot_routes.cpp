// The routes of snapshots. The route that deletes a template removes one too.

#include "api/e2b/route.h"
#include "api/e2b/sandbox_json.h"
#include "harness/e2b/sandboxes.h"
#include "harness/e2b/snapshots.h"

namespace provost::e2b {
namespace {

struct SnapshotWish {
  std::optional<std::string> name;
  std::optional<bool> memory;

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("memory", self.memory);
  }
};

json::object snapshot_json(const NamedSnapshot& snapshot) {
  json::array all_names;
  if (!snapshot.name.empty()) {
    all_names.emplace_back(snapshot.name);
  }
  return {{"snapshotID", snapshot.snapshot_id}, {"names", std::move(all_names)}};
}

void create_snapshot(Call& call) {
  const auto wish = call.body<SnapshotWish>();
  if (wish.memory.value_or(false)) {
    throw Error(ErrorKind::unsupported,
                "snapshots hold files and no processes; ask for the mode `filesystem`, or pause "
                "the sandbox to keep its processes");
  }
  call.reply(snapshot_json(call.backend.sandboxes.snapshot(
                 call.caller, call.ids[0], wish.name.value_or(""), idempotency_key_of(call))),
             201);
}

void list_snapshots_route(Call& call) {
  const std::optional<std::string> sandbox_id = call.query.text("sandboxID");
  const std::optional<std::string> name = call.query.text("name");
  std::vector<Call::Listed> listed;
  for (const NamedSnapshot& snapshot : list_snapshots(call.backend.parts, call.caller)) {
    const bool has_name = !name || snapshot.snapshot_id == *name || snapshot.name == *name ||
                          snapshot.name.starts_with(*name + ":");
    if (has_name && sandbox_id.value_or(snapshot.sandbox_id) == snapshot.sandbox_id) {
      listed.push_back({snapshot.snapshot_id, snapshot_json(snapshot)});
    }
  }
  call.reply_with_page(std::move(listed), true);
}

}  // namespace

std::vector<Route> snapshot_routes() {
  return {{"POST", "/sandboxes/{}/snapshots", create_snapshot},
          {"GET", "/snapshots", list_snapshots_route}};
}

}  // namespace provost::e2b
