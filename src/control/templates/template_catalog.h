// Each tenant's templates, the images that they name, and the layers of those. An image is there
// under its digest whether or not it has a name. Safe to use from many threads.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "contract/identity.h"
#include "contract/template.h"
#include "control/templates/build_reach.h"

namespace provost {

class AuditLog;
class Database;

struct LayerRecord {
  std::string key;
  std::uint64_t size = 0;
};

struct Swept {
  std::size_t images = 0;
  std::set<std::string> kept_layers;                   // of all tenants
  std::map<std::string, std::uint64_t> dropped_sizes;  // by layer; another tenant may keep it
};

// What a name alone stands for.
struct DefaultVersion {
  std::string digest;
  bool has_rollouts = false;  // the name has, or has had, one
};

class TemplateCatalog {
 public:
  TemplateCatalog(Database& database, AuditLog& audit) : database_(database), audit_(audit) {}

  // Names.

  // With no version, the newest that is not held.
  std::optional<TemplateRecord> find(const std::string& tenant, const std::string& name,
                                     std::optional<std::int64_t> version = {}) const;
  std::optional<DefaultVersion> find_default(const std::string& tenant,
                                             const std::string& name) const;
  // Nothing if it was not recorded.
  std::optional<BuildReach> find_reach(const std::string& tenant,
                                       const TemplateRecord& version) const;
  // A version that names this image, or else the image without a name.
  std::optional<TemplateRecord> find_by_digest(const std::string& tenant,
                                               const std::string& digest) const;
  // By name and version.
  std::vector<TemplateRecord> list(const std::string& tenant) const;
  std::vector<TemplateRecord> versions(const std::string& tenant, const std::string& name) const;

  // Makes the image the newest version of the name, unless it is that already. Audited as `event`.
  // It is held if `image` says so, if the newest is held, or during a roll-out.
  TemplateRecord add_version(const Identity& caller, const std::string& name, TemplateRecord image,
                             const std::string& event, const BuildReach& reach = {});
  // With no version, all. Their numbers are never given out again. Audited. Throws `conflict`
  // for a version of an active roll-out.
  std::vector<TemplateRecord> remove(const Identity& caller, const std::string& name,
                                     std::optional<std::int64_t> version);

  // Images. Finding one counts as using it.

  void add_image(const std::string& tenant, const TemplateRecord& image);
  std::optional<TemplateRecord> use_image(const std::string& tenant, const std::string& digest);

  // What a reference to a registry stood for when it was last looked up.
  void note_reference(const std::string& tenant, const std::string& reference,
                      const std::string& digest);
  std::optional<std::string> find_reference(const std::string& tenant,
                                            const std::string& reference) const;

  // Layers. A tenant has only those whose content it has supplied or built.

  // With `step_key`, it replaces what that build step gave before.
  void add_layer(const std::string& tenant, const LayerRecord& layer,
                 const std::optional<std::string>& step_key = {});
  std::optional<LayerRecord> find_layer(const std::string& tenant, const std::string& key) const;
  std::optional<LayerRecord> use_step(const std::string& tenant, const std::string& step_key);

  // Forgets the images that have no name, are not needed and were last used before `unused_since`,
  // and likewise the layers of no image.
  Swept sweep(Time unused_since, const std::set<std::string>& needed_digests,
              const std::set<std::string>& needed_layers, bool dry_run);

 private:
  Database& database_;
  AuditLog& audit_;
};

}  // namespace provost
