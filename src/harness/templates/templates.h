// Templates: the systems that environments start from. All methods block, and are safe to call
// from many threads.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/time.h"
#include "contract/environment_spec.h"
#include "contract/identity.h"

namespace provost {

class Harness;
struct BuildPlan;
struct Progress;
struct Services;
struct TemplateBuild;
struct TemplateImport;
struct TemplateRecord;

struct RemovedImages {
  std::size_t images = 0;
  std::size_t layers = 0;
  std::uint64_t bytes = 0;
};

// Throws `forbidden`.
void require_right_to_change_templates(const Identity& caller);

class Templates {
 public:
  Templates(Services& services, Harness& harness);
  Templates(const Templates&) = delete;
  Templates& operator=(const Templates&) = delete;
  ~Templates();

  // Fills `spec.origin.image` from the spec's template or image, unless it is set already or the
  // template is `host`. An image's tag is looked up at each call, and what is missing is fetched.
  void resolve(const Identity& caller, EnvironmentSpec& spec);

  // Both give the name's newest version, which is the one that it had if nothing has changed.
  TemplateRecord import(const Identity& caller, const TemplateImport& request,
                        const Progress& progress);
  TemplateRecord build(const Identity& caller, const TemplateBuild& request,
                       const Progress& progress);
  TemplateRecord build(const Identity& caller, const TemplateBuild& request, const BuildPlan& plan,
                       const Progress& progress);

  // `host`, then every version of every name.
  std::vector<TemplateRecord> list(const Identity& caller);
  // Oldest first.
  std::vector<TemplateRecord> versions(const Identity& caller, const std::string& name);
  // `reference` is NAME, NAME:VERSION or a digest. Throws `not_found`.
  TemplateRecord show(const Identity& caller, const std::string& reference);
  // In CycloneDX.
  json::value packages(const Identity& caller, const std::string& reference);
  // Takes the name from one version or from all. Their images stay until they are collected.
  std::vector<TemplateRecord> remove(const Identity& caller, const std::string& reference);

  // Removes the images of all tenants that have no name, are not needed and were last used before
  // `unused_since`, and then the layers that nothing needs. With no time, every image stays.
  RemovedImages collect(std::optional<Time> unused_since,
                        const std::set<std::string>& needed_digests, bool dry_run);

  // Ends the downloads that are under way, and refuses new ones.
  void shut_down();

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace provost
