#include "control/templates/template_catalog.h"

#include <utility>

#include "base/error.h"
#include "control/audit/audit_log.h"
#include "control/stored_record.h"

namespace provost {
namespace {

// Many operations that start together then cost one write.
constexpr Duration grain_of_use = std::chrono::seconds(1);

// A removed version keeps its row, with an empty digest.
constexpr std::string_view versions_of_name =
    "SELECT record FROM templates WHERE tenant = $1 AND name = $2 AND digest <> '' "
    "AND ($3 < 0 OR version = $3) ORDER BY version";
constexpr std::string_view newest_of_name =
    "SELECT record FROM templates WHERE tenant = $1 AND name = $2 AND digest <> '' "
    "ORDER BY version DESC LIMIT 1";
constexpr std::string_view version_or_default =
    "SELECT record FROM templates WHERE tenant = $1 AND name = $2 AND digest <> '' "
    "AND (($3 < 0 AND is_held = 0) OR version = $3) ORDER BY version DESC LIMIT 1";
constexpr std::string_view rollout_using_version =
    "SELECT number FROM template_rollouts WHERE tenant = $1 AND name = $2 AND state = 'active' "
    "AND ($3 < 0 OR baseline = $3 OR candidate = $3)";
constexpr std::int64_t any_version = -1;

AuditDetails details_of(const Identity& caller, const TemplateRecord& record) {
  return {{"subject", caller.subject()},
          {"name", record.name},
          {"version", std::to_string(record.version)},
          {"digest", record.image.digest},
          {"source", record.source},
          {"held", record.held ? "true" : "false"}};
}

std::optional<LayerRecord> read_layer(Reader&& reader, std::string_view sql,
                                      Parameters parameters) {
  std::optional<LayerRecord> layer;
  reader.for_each(sql, parameters, [&](const Row& row) {
    layer = {std::string(row.text(0)), static_cast<std::uint64_t>(row.integer(1))};
  });
  return layer;
}

void store_image(Transaction& transaction, const std::string& tenant, const TemplateRecord& image) {
  transaction.execute(
      "INSERT INTO images (tenant, digest, used_at, record) VALUES ($1, $2, $3, $4) "
      "ON CONFLICT (tenant, digest) DO UPDATE SET used_at = $3",
      {tenant, image.image.digest, format_time(now()), to_record(image)});
}

bool touch_image(Transaction& transaction, const std::string& tenant, const std::string& digest) {
  return transaction.execute("UPDATE images SET used_at = $3 WHERE tenant = $1 AND digest = $2",
                             {tenant, digest, format_time(now())}) > 0;
}

}  // namespace

std::optional<TemplateRecord> TemplateCatalog::find(const std::string& tenant,
                                                    const std::string& name,
                                                    std::optional<std::int64_t> version) const {
  return find_record<TemplateRecord>(database_.read(), version_or_default,
                                     {tenant, name, version.value_or(any_version)});
}

std::optional<DefaultVersion> TemplateCatalog::find_default(const std::string& tenant,
                                                            const std::string& name) const {
  std::optional<DefaultVersion> found;
  database_.read().for_each(
      "SELECT digest, EXISTS (SELECT 1 FROM template_rollouts WHERE tenant = $1 AND name = $2) "
      "FROM templates WHERE tenant = $1 AND name = $2 AND digest <> '' AND is_held = 0 "
      "ORDER BY version DESC LIMIT 1",
      {tenant, name},
      [&](const Row& row) { found = {std::string(row.text(0)), row.integer(1) != 0}; });
  return found;
}

std::optional<BuildReach> TemplateCatalog::find_reach(const std::string& tenant,
                                                      const TemplateRecord& version) const {
  return find_record<BuildReach>(
      database_.read(),
      "SELECT build_reach FROM templates "
      "WHERE tenant = $1 AND name = $2 AND version = $3 AND build_reach IS NOT NULL",
      {tenant, version.name, static_cast<std::int64_t>(version.version)});
}

std::optional<TemplateRecord> TemplateCatalog::find_by_digest(const std::string& tenant,
                                                              const std::string& digest) const {
  if (auto named = find_record<TemplateRecord>(
          database_.read(),
          "SELECT record FROM templates WHERE tenant = $1 AND digest = $2 "
          "ORDER BY name, version DESC LIMIT 1",
          {tenant, digest})) {
    return named;
  }
  return find_record<TemplateRecord>(database_.read(),
                                     "SELECT record FROM images WHERE tenant = $1 AND digest = $2",
                                     {tenant, digest});
}

std::vector<TemplateRecord> TemplateCatalog::list(const std::string& tenant) const {
  return list_records<TemplateRecord>(
      database_.read(),
      "SELECT record FROM templates WHERE tenant = $1 AND digest <> '' ORDER BY name, version",
      {tenant});
}

std::vector<TemplateRecord> TemplateCatalog::versions(const std::string& tenant,
                                                      const std::string& name) const {
  return list_records<TemplateRecord>(database_.read(),
                                      "SELECT record FROM templates WHERE tenant = $1 AND name = "
                                      "$2 AND digest <> '' ORDER BY version",
                                      {tenant, name});
}

TemplateRecord TemplateCatalog::add_version(const Identity& caller, const std::string& name,
                                            TemplateRecord image, const std::string& event,
                                            const BuildReach& reach) {
  Transaction transaction = database_.begin();
  const auto newest =
      find_record<TemplateRecord>(transaction, newest_of_name, {caller.tenant, name});
  if (newest && newest->image.digest == image.image.digest) {
    return *newest;
  }
  const bool is_asked_to_hold = std::exchange(image.held, false);
  // Without a version in use there is nobody to shield from the new one.
  const bool is_held =
      transaction.find_text(version_or_default, {caller.tenant, name, any_version}) &&
      (is_asked_to_hold || (newest && newest->held) ||
       transaction.find_integer(rollout_using_version, {caller.tenant, name, any_version}));
  const std::optional<std::int64_t> last = transaction.find_integer(
      "SELECT COALESCE(MAX(version), 0) FROM templates WHERE tenant = $1 AND name = $2",
      {caller.tenant, name});
  const std::int64_t version = last.value_or(0) + 1;
  store_image(transaction, caller.tenant, image);
  image.held = is_held;
  image.name = name;
  image.version = version;
  image.created_by = caller.subject();
  image.created_at = now();
  transaction.execute(
      "INSERT INTO templates (tenant, name, version, digest, record, is_held, build_reach) "
      "VALUES ($1, $2, $3, $4, $5, $6, $7)",
      {caller.tenant, name, version, image.image.digest, to_record(image),
       static_cast<std::int64_t>(is_held), to_record(reach)});
  audit_.append(transaction, caller.tenant, event, details_of(caller, image));
  transaction.commit();
  return image;
}

std::vector<TemplateRecord> TemplateCatalog::remove(const Identity& caller, const std::string& name,
                                                    std::optional<std::int64_t> version) {
  Transaction transaction = database_.begin();
  if (transaction.find_integer(rollout_using_version,
                               {caller.tenant, name, version.value_or(any_version)})) {
    throw Error(ErrorKind::conflict,
                "the roll-out of " + name + " uses " +
                    (version ? "version " + std::to_string(*version) : "two of its versions") +
                    "; promote it or roll it back first");
  }
  std::vector<TemplateRecord> removed;
  transaction.for_each(
      versions_of_name, {caller.tenant, name, version.value_or(any_version)},
      [&](const Row& row) { removed.push_back(from_record<TemplateRecord>(row.text(0))); });
  for (TemplateRecord& record : removed) {
    record.removed_at = now();
    transaction.execute(
        "UPDATE templates SET digest = '', record = '', build_reach = NULL "
        "WHERE tenant = $1 AND name = $2 AND version = $3",
        {caller.tenant, name, static_cast<std::int64_t>(record.version)});
    audit_.append(transaction, caller.tenant, "template.removed", details_of(caller, record));
  }
  transaction.commit();
  return removed;
}

void TemplateCatalog::add_image(const std::string& tenant, const TemplateRecord& image) {
  Transaction transaction = database_.begin(Durability::deferred);
  store_image(transaction, tenant, image);
  transaction.commit();
}

std::optional<TemplateRecord> TemplateCatalog::use_image(const std::string& tenant,
                                                         const std::string& digest) {
  std::optional<TemplateRecord> image;
  bool is_stale = false;
  database_.read().for_each("SELECT record, used_at FROM images WHERE tenant = $1 AND digest = $2",
                            {tenant, digest}, [&](const Row& row) {
                              image = from_record<TemplateRecord>(row.text(0));
                              is_stale = row.text(1) < format_time(now() - grain_of_use);
                            });
  if (is_stale) {
    Transaction transaction = database_.begin(Durability::deferred);
    if (!touch_image(transaction, tenant, digest)) {
      return std::nullopt;
    }
    transaction.commit();
  }
  return image;
}

void TemplateCatalog::note_reference(const std::string& tenant, const std::string& reference,
                                     const std::string& digest) {
  if (find_reference(tenant, reference) == digest) {
    return;
  }
  Transaction transaction = database_.begin(Durability::deferred);
  transaction.execute(
      "INSERT INTO image_references (tenant, reference, digest) VALUES ($1, $2, $3) "
      "ON CONFLICT (tenant, reference) DO UPDATE SET digest = $3",
      {tenant, reference, digest});
  transaction.commit();
}

std::optional<std::string> TemplateCatalog::find_reference(const std::string& tenant,
                                                           const std::string& reference) const {
  return database_.read().find_text(
      "SELECT digest FROM image_references WHERE tenant = $1 AND reference = $2",
      {tenant, reference});
}

void TemplateCatalog::add_layer(const std::string& tenant, const LayerRecord& layer,
                                const std::optional<std::string>& step_key) {
  Transaction transaction = database_.begin(Durability::deferred);
  transaction.execute("UPDATE image_layers SET step_key = NULL WHERE tenant = $1 AND step_key = $2",
                      {tenant, step_key});
  transaction.execute(
      "INSERT INTO image_layers (tenant, layer_key, step_key, size, used_at) "
      "VALUES ($1, $2, $3, $4, $5) ON CONFLICT (tenant, layer_key) DO UPDATE SET used_at = $5",
      {tenant, layer.key, step_key, static_cast<std::int64_t>(layer.size), format_time(now())});
  transaction.commit();
}

std::optional<LayerRecord> TemplateCatalog::find_layer(const std::string& tenant,
                                                       const std::string& key) const {
  return read_layer(database_.read(),
                    "SELECT layer_key, size FROM image_layers WHERE tenant = $1 AND layer_key = $2",
                    {tenant, key});
}

std::optional<LayerRecord> TemplateCatalog::use_step(const std::string& tenant,
                                                     const std::string& step_key) {
  Transaction transaction = database_.begin(Durability::deferred);
  transaction.execute("UPDATE image_layers SET used_at = $3 WHERE tenant = $1 AND step_key = $2",
                      {tenant, step_key, format_time(now())});
  transaction.commit();
  return read_layer(database_.read(),
                    "SELECT layer_key, size FROM image_layers WHERE tenant = $1 AND step_key = $2",
                    {tenant, step_key});
}

Swept TemplateCatalog::sweep(Time unused_since, const std::set<std::string>& needed_digests,
                             const std::set<std::string>& needed_layers, bool dry_run) {
  using Owned = std::pair<std::string, std::string>;  // a tenant, and a digest or a key
  const std::string since = format_time(unused_since);
  Transaction transaction = database_.begin();
  Swept swept{.kept_layers = needed_layers};

  std::vector<Owned> images;
  std::set<Owned> layers_of_images;
  transaction.for_each(
      "SELECT tenant, digest, record, used_at >= $1 OR EXISTS (SELECT 1 FROM templates "
      "WHERE templates.tenant = images.tenant AND templates.digest = images.digest) FROM images",
      {since}, [&](const Row& row) {
        if (row.integer(3) == 0 && !needed_digests.contains(std::string(row.text(1)))) {
          images.emplace_back(row.text(0), row.text(1));
          return;
        }
        const auto record = from_record<TemplateRecord>(row.text(2));
        for (const std::string& key : record.image.layers) {
          layers_of_images.emplace(row.text(0), key);
          swept.kept_layers.insert(key);
        }
      });
  swept.images = images.size();

  std::vector<Owned> layers;
  transaction.for_each("SELECT tenant, layer_key, size, used_at FROM image_layers", Parameters(),
                       [&](const Row& row) {
                         Owned layer(row.text(0), row.text(1));
                         if (row.text(3) >= since || layers_of_images.contains(layer) ||
                             needed_layers.contains(layer.second)) {
                           swept.kept_layers.insert(layer.second);
                         } else {
                           swept.dropped_sizes[layer.second] = row.integer(2);
                           layers.push_back(std::move(layer));
                         }
                       });
  if (dry_run) {
    return swept;
  }
  for (const auto& [tenant, digest] : images) {
    transaction.execute("DELETE FROM images WHERE tenant = $1 AND digest = $2", {tenant, digest});
    transaction.execute("DELETE FROM image_references WHERE tenant = $1 AND digest = $2",
                        {tenant, digest});
  }
  for (const auto& [tenant, key] : layers) {
    transaction.execute("DELETE FROM image_layers WHERE tenant = $1 AND layer_key = $2",
                        {tenant, key});
  }
  transaction.commit();
  return swept;
}

}  // namespace provost
