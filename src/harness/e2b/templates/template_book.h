// Each tenant's templates as E2B has them. A version that `provost template` has made counts as a
// build that took the tag `default`. Everybody in the tenant reads them, and admins change them.
// Safe to use from many threads.
#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "contract/identity.h"
#include "harness/e2b/templates/template_entry.h"

namespace provost::e2b {

struct Parts;

// NAME, or NAME:TAG.
struct TaggedName {
  explicit TaggedName(const std::string& text);

  std::string name;
  std::optional<std::string> tag;
};

class TemplateBook {
 public:
  explicit TemplateBook(Parts& parts) : parts_(parts) {}

  // An entry has at least one build, and its tags point at ready ones.
  std::optional<TemplateEntry> find(const Identity& caller, const std::string& name) const;
  // Throws `not_found`.
  TemplateEntry show(const Identity& caller, const std::string& name) const;
  std::vector<std::string> list(const Identity& caller) const;
  // A ready build. In place of a tag there may be a build's id or a version.
  std::optional<BuildRecord> resolve(const Identity& caller, const TaggedName& reference) const;

  // One that waits for its steps.
  BuildRecord add_build(const Identity& caller, const TaggedName& name,
                        std::vector<std::string> tags, const TemplateSize& size);
  // Throws `not_found`, or what `change` throws. One that becomes ready takes its tags.
  BuildRecord change_build(const std::string& tenant, const std::string& name,
                           const std::string& build_id,
                           const std::function<void(BuildRecord&)>& change);

  // Returns the build.
  BuildRecord assign_tags(const Identity& caller, const TaggedName& target,
                          const std::vector<std::string>& tags);
  void remove_tags(const Identity& caller, const std::string& name,
                   const std::vector<std::string>& tags);
  // With all its versions. Whether there was one.
  bool remove(const Identity& caller, const std::string& name);
  // Drops the logs, tags and counts of one whose versions `provost template` has all removed.
  void forget_if_empty(const Identity& caller, const std::string& name);

  void note_use(const std::string& tenant, const std::string& name);
  TemplateUse use_of(const std::string& tenant, const std::string& name) const;

 private:
  TemplateEntry stored(const std::string& tenant, const std::string& name) const;
  void forget(const std::string& tenant, const std::string& name);
  void prune(const Identity& caller, TemplateEntry& entry) const;
  void audit(const Identity& caller, const std::string& event, const std::string& name,
             const std::vector<std::string>& tags, const std::string& build_id) const;

  Parts& parts_;
  std::mutex changing_;
};

}  // namespace provost::e2b
