// What must be true after an action for it to count as verified. Checks are part of the proposal,
// so the ticket binds them before anything runs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/fields.h"
#include "base/time.h"
#include "contract/grants.h"
#include "contract/page_conditions.h"
#include "contract/world_check.h"

namespace provost {

enum class Stream : std::uint8_t { standard_output, standard_error };
constexpr auto names_of(Stream) {
  return names("stdout", "stderr");
}

// Conditions on some bytes. All that are given must hold.
struct ContentConditions {
  std::optional<std::string> contains;
  std::optional<std::string> not_contains;
  std::optional<std::string> matches;  // an RE2 pattern that some line must contain
  std::optional<std::string> content_hash;

  bool empty() const { return !contains && !not_contains && !matches && !content_hash; }
  void validate() const;
  static void describe(auto& self, auto& field) {
    field("contains", self.contains);
    field("not_contains", self.not_contains);
    field("matches", self.matches);
    field("content_hash", self.content_hash);
  }
};

struct ExitCodeCheck {
  static constexpr std::string_view type = "exit_code";
  std::uint8_t equals = 0;

  static void describe(auto& self, auto& field) { field("equals", self.equals); }
};

struct OutputCheck {
  static constexpr std::string_view type = "output";
  Stream stream = Stream::standard_output;
  ContentConditions content;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("stream", self.stream);
    ContentConditions::describe(self.content, field);
  }
};

// A regular file of the workspace, as the action left it.
struct FileCheck {
  static constexpr std::string_view type = "file";
  std::string path;
  std::optional<bool> exists;  // default true
  ContentConditions content;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("path", self.path, required);
    field("exists", self.exists);
    ContentConditions::describe(self.content, field);
  }
};

struct ChangesCheck {
  static constexpr std::string_view type = "changes";
  std::vector<std::string> only;  // compiled with Glob::PlainName::at_top
  std::vector<std::string> protect;
  std::optional<bool> empty;  // whether the patch must be empty, or must not be

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("only", self.only);
    field("protect", self.protect);
    field("empty", self.empty);
  }
};

// An acceptance file that only a command check sees.
struct CheckFile {
  std::string path;
  std::string content;
  bool executable = false;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("path", self.path, required);
    field("content", self.content);
    field("executable", self.executable);
  }
};

// Runs under `sh -c` in a fresh environment that holds the base plus the patch.
struct CommandCheck {
  static constexpr std::string_view type = "command";
  std::string command;
  std::vector<std::string> setup;  // run there first
  std::vector<CheckFile> files;
  std::optional<Duration> timeout;     // for each of its commands; default: the action's
  std::vector<std::string> artifacts;  // patterns of files to keep from there
  std::vector<std::string> junit;      // patterns of JUnit XML reports to count
  // Its own. With no network stated here, the set-up of a caller's check has the action's.
  Grants grants;

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("command", self.command, required);
    field("setup", self.setup);
    field("files", self.files);
    field("timeout_ms", self.timeout);
    field("artifacts", self.artifacts);
    field("junit", self.junit);
    Grants::describe(self.grants, field);
  }
};

// Looks at a page in the browser of the action's environment. With `serve`, that command runs in a
// fresh environment that holds the base plus the patch, and a new browser there does the `visit`.
struct PageCheck {
  static constexpr std::string_view type = "page";
  PageConditions page;
  CommandCheck site;
  std::string settle;

  void validate() const;
  static void describe(auto& self, auto& field) {
    PageConditions::describe(self.page, field);
    field("serve", self.site.command);
    field("setup", self.site.setup);
    field("timeout_ms", self.site.timeout);
    Grants::describe(self.site.grants, field);
    field("settle", self.settle);
  }
};

using Check = std::variant<ExitCodeCheck, OutputCheck, FileCheck, ChangesCheck, CommandCheck,
                           HttpCheck, SqlCheck, MetricCheck, PageCheck>;

// What the check runs in a fresh environment. Null if it needs none.
const CommandCheck* site_of(const Check& check);
CommandCheck* site_of(Check& check);

std::string_view type_of(const Check& check);
void validate_check(const Check& check);

// Whether the check compares with the base, which an action that writes in place does not leave.
bool needs_base(const Check& check);

// Whether it reads a workspace, which the call of a capability does not have.
bool needs_workspace(const Check& check);

// What an `http`, `sql` or `metric` check asks of the network. Nothing for the other checks, and
// for one that asks no server.
std::optional<Grants> reach_of(const Check& check);

// A check with who asked for it: "caller", "policy:RULE_ID", "capability:NAME", or "default" for
// the exit code check that goes with any other.
struct DeclaredCheck {
  Check check;
  std::string declared_by;

  static void describe(auto& self, auto& field) {
    field("check", self.check, required);
    field("declared_by", self.declared_by);
  }
};

}  // namespace provost
