// Templates as callers ask for them and see them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "contract/environment_spec.h"

namespace provost {

inline constexpr std::string_view host_template_name = "host";

// One version of a name. Its image never changes.
struct TemplateRecord {
  std::string name;
  std::uint64_t version = 0;  // 0 for `host`, and for an image that has no name
  SystemImage image;
  std::string source;      // the image that was imported, or what was built on
  std::uint64_t size = 0;  // of its layers, unpacked
  std::string created_by;
  std::optional<Time> created_at;
  std::optional<Time> removed_at;
  bool held = false;  // the name alone does not stand for it

  // As in "python:3".
  std::string versioned_name() const { return name + ":" + std::to_string(version); }

  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("version", self.version);
    SystemImage::describe(self.image, field);
    field("source", self.source);
    field("size", self.size);
    field("created_by", self.created_by);
    field("created_at", self.created_at);
    field("removed_at", self.removed_at);
    field("held", self.held);
  }
};

struct TemplateImport {
  std::string name;
  std::string source;
  bool hold = false;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("name", self.name, required);
    field("source", self.source, required);
    field("hold", self.hold);
  }
};

// Puts a host file, what a host folder holds, or a text at `target`.
struct CopyStep {
  std::string source;
  std::optional<std::string> content;
  std::string target;  // absolute, or relative to the working folder

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("source", self.source);
    field("content", self.content);
    field("target", self.target, required);
  }
};

// Does exactly one thing.
struct BuildStep {
  std::optional<std::string> run;  // under /bin/sh -c
  std::optional<CopyStep> copy;
  std::map<std::string, std::string> env;
  std::optional<std::string> user;
  std::optional<std::string> workdir;

  std::optional<NetworkPolicy> network;  // for `run`, in place of the build's

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("run", self.run);
    field("copy", self.copy);
    field("env", self.env);
    field("user", self.user);
    field("workdir", self.workdir);
    field("network", self.network);
  }
};

struct TemplateBuild {
  std::string name;
  std::string from;  // a template, or else an image
  std::vector<BuildStep> steps;
  bool no_cache = false;
  bool hold = false;

  // For each `run` step.
  Grants grants;
  ResourceBudget budget;
  std::optional<Duration> timeout;

  // A build file leaves the name and perhaps more to the command line, so reading one does not
  // check this.
  void require_whole() const;
  static void describe(auto& self, auto& field) {
    field("name", self.name);
    field("from", self.from);
    field("steps", self.steps);
    field("no_cache", self.no_cache);
    field("hold", self.hold);
    Grants::describe(self.grants, field);
    ResourceBudget::describe(self.budget, field);
    field("timeout_ms", self.timeout);
  }
};

// "sha256:" and 64 hex digits in lower case.
bool is_digest(std::string_view text);

// The path in an image reference, with any tag after it. Nothing for an image in a registry.
std::optional<std::string> path_in_image(std::string_view image);

// The reference with its path made absolute, if it has one. A path without a prefix such as `oci:`
// or `./` counts only if a layout folder or a tar file lies there. An empty `base_folder` is the
// current one.
std::string absolute_image(const std::string& image, const std::string& base_folder = {});

}  // namespace provost
