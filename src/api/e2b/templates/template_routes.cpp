// The routes that show, tag and delete templates.

#include "api/e2b/route.h"
#include "api/e2b/sandbox_json.h"
#include "base/text.h"
#include "base/units.h"
#include "harness/e2b/parts.h"
#include "harness/e2b/snapshots.h"
#include "harness/e2b/template_choice.h"
#include "harness/e2b/templates/builds.h"

namespace provost::e2b {
namespace {

struct TagsWish {
  std::string target;  // when they are assigned
  std::string name;    // when they are removed
  std::vector<std::string> tags;

  static void describe(auto& self, auto& field) {
    field("target", self.target);
    field("name", self.name);
    field("tags", self.tags, required);
  }
};

json::object build_json(const BuildRecord& build) {
  json::object object = to_json(build.size, Emit::set_only).as_object();
  object["buildID"] = build.build_id;
  object["status"] = name_of(build.status);
  object["createdAt"] = to_json(build.created_at);
  object["updatedAt"] = to_json(build.updated_at);
  object["cpuCount"] = build.size.cpu_count.value_or(0);
  object["memoryMB"] = build.size.memory_mb.value_or(0);
  object["diskSizeMB"] = (build.bytes + mebibyte - 1) / mebibyte;
  object["envdVersion"] = envd_version;
  if (build.is_over()) {
    object["finishedAt"] = to_json(build.updated_at);
  }
  return object;
}

// It has the members of both a list's item and a template's detail.
json::object template_json(const Call& call, const TemplateEntry& entry) {
  const BuildRecord* usual = entry.find_tagged(default_tag);
  const BuildRecord& shown = usual != nullptr ? *usual : entry.builds.back();
  const TemplateUse use = call.backend.parts.templates.use_of(entry.tenant, entry.name);
  json::object object = build_json(shown);
  object["templateID"] = entry.name;
  object["names"] = object["aliases"] = to_json(std::vector{entry.name});
  object["public"] = false;
  object["isDefault"] = false;
  object["buildStatus"] = name_of(shown.status);
  object["buildCount"] = entry.builds.size();
  object["createdAt"] = to_json(entry.builds.front().created_at);
  object["updatedAt"] = to_json(entry.builds.back().updated_at);
  object["createdBy"] = nullptr;
  object["spawnCount"] = use.sandboxes;
  object["lastSpawnedAt"] = to_json(use.last_at);
  if (usual != nullptr) {
    object["defaultBuild"] = build_json(*usual);
  }
  return object;
}

TemplateEntry named_in(const Call& call) {
  return call.backend.parts.templates.show(call.caller, call.ids[0]);
}

void list_templates(Call& call) {
  const TemplateBook& book = call.backend.parts.templates;
  std::vector<Call::Listed> listed;
  for (const std::string& name : book.list(call.caller)) {
    if (const std::optional<TemplateEntry> entry = book.find(call.caller, name)) {
      listed.push_back({name, template_json(call, *entry)});
    }
  }
  call.reply_with_page(std::move(listed), false);
}

void show_template(Call& call) {
  call.reply(template_json(call, named_in(call)));
}

// It exists if a sandbox can start from it.
void show_alias(Call& call) {
  start_from(call.backend.parts, call.caller, call.ids[0]);
  call.reply({{"templateID", TaggedName(call.ids[0]).name}, {"public", false}});
}

void list_builds(Call& call) {
  const TemplateEntry entry = named_in(call);
  const std::vector<std::string> statuses = split(join(call.query.texts("statuses"), ","), ',');
  const std::vector<std::string> wanted_tags = split(join(call.query.texts("tags"), ","), ',');
  std::map<std::string, std::vector<std::string>> tags_of;
  for (const auto& [tag, assigned] : entry.tags) {
    tags_of[assigned.build_id].push_back(tag);
  }
  std::vector<Call::Listed> listed;
  for (const BuildRecord& build : entry.builds) {
    const std::vector<std::string>& tags = tags_of[build.build_id];
    if ((statuses.empty() || std::ranges::count(statuses, name_of(build.status)) > 0) &&
        (wanted_tags.empty() || std::ranges::find_first_of(tags, wanted_tags) != tags.end())) {
      json::object object = build_json(build);
      object["tags"] = to_json(tags);
      listed.push_back({format_time(build.created_at) + build.build_id, std::move(object)});
    }
  }
  call.reply_with_page(std::move(listed), true);
}

void list_tags(Call& call) {
  const TemplateEntry entry = named_in(call);
  json::array listed;
  for (const auto& [tag, assigned] : entry.tags) {
    listed.push_back(json::object{{"tag", tag},
                                  {"buildID", assigned.build_id},
                                  {"createdAt", to_json(assigned.assigned_at)}});
  }
  call.reply(listed);
}

void assign_tags(Call& call) {
  const auto wish = call.body<TagsWish>();
  const BuildRecord build =
      call.backend.parts.templates.assign_tags(call.caller, TaggedName(wish.target), wish.tags);
  call.reply({{"tags", to_json(wish.tags)}, {"buildID", build.build_id}}, 201);
}

void remove_tags(Call& call) {
  const auto wish = call.body<TagsWish>();
  call.backend.parts.templates.remove_tags(call.caller, wish.name, wish.tags);
  call.reply_without_content();
}

// E2B removes a snapshot as it does a template.
void delete_template(Call& call) {
  if (!remove_snapshot(call.backend.parts, call.caller, call.ids[0]) &&
      !call.backend.builds.remove_template(call.caller, call.ids[0])) {
    throw Error(ErrorKind::not_found,
                "there is no template or snapshot " + in_backticks(call.ids[0]));
  }
  call.reply_without_content();
}

}  // namespace

std::vector<Route> template_routes() {
  return {
      {"GET", "/v2/templates", list_templates},     {"GET", "/v2/templates/{}", show_template},
      {"GET", "/templates/aliases/{}", show_alias}, {"GET", "/templates/{}/builds", list_builds},
      {"GET", "/templates/{}/tags", list_tags},     {"POST", "/templates/tags", assign_tags},
      {"DELETE", "/templates/tags", remove_tags},   {"DELETE", "/templates/{}", delete_template}};
}

}  // namespace provost::e2b
