// The things that a proposal can ask for.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "contract/browser_action.h"
#include "contract/desktop_action.h"
#include "contract/environment_spec.h"
#include "contract/living_terms.h"
#include "contract/terminal_size.h"

namespace provost {

// Goes straight to execve: there is no shell unless argv names one.
struct ExecAction {
  static constexpr std::string_view type = "exec";
  std::vector<std::string> argv;
  std::optional<std::string> input;
  std::optional<TerminalSize> terminal;

  // For this command alone, on top of what its environment has.
  std::map<std::string, std::string> env;
  std::string cwd;
  std::string user;
  ResourceBudget limits;
  bool install = false;  // it gets no secret, and reaches only package registries

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("argv", self.argv, required);
    field("stdin", self.input);
    field("terminal", self.terminal);
    field("env", self.env);
    field("cwd", self.cwd);
    field("user", self.user);
    field("limits", self.limits);
    field("install", self.install);
  }
};

enum class FileVerb : std::uint8_t {
  read,
  write,
  edit,
  list,
  move,
  remove,
  watch,
  pack,
  unpack,
  stat,
  mkdir
};
constexpr auto names_of(FileVerb) {
  return names("read", "write", "edit", "list", "move", "remove", "watch", "pack", "unpack", "stat",
               "mkdir");
}

// Done with the rights of the environment's commands. What it reads is its standard output.
struct FileAction {
  static constexpr std::string_view type = "file";
  FileVerb verb = FileVerb::read;
  std::string path;                    // absolute, or relative to the workspace or to `~`
  std::optional<std::string> content;  // write; absent: standard input
  std::string content_hash;            // write: what must arrive; edit: what must be there
  std::optional<std::uint64_t> size;   // write: what must arrive; read: the most to read
  std::uint64_t offset = 0;            // read
  std::string mode;                    // write, in octal
  std::string old_text;                // edit
  std::string new_text;                // edit
  bool all = false;                    // edit: every occurrence, not the only one
  std::string destination;             // move
  bool recursive = false;              // list, remove, watch
  std::uint32_t depth = 0;             // list: how many levels; 0: as `recursive` says
  bool details = false;                // list, watch, write, move, mkdir: see file_listing.h
  std::map<std::string, std::string> attributes;  // write: extended ones, without `user.`
  std::string user;                               // in an image; empty: the environment's own

  bool only_looks() const;
  void validate() const;
  static void describe(auto& self, auto& field) {
    field("verb", self.verb, required);
    field("path", self.path, required);
    field("content", self.content);
    field("content_hash", self.content_hash);
    field("size", self.size);
    field("offset", self.offset);
    field("mode", self.mode);
    field("old_text", self.old_text);
    field("new_text", self.new_text);
    field("all", self.all);
    field("destination", self.destination);
    field("recursive", self.recursive);
    field("depth", self.depth);
    field("details", self.details);
    field("attributes", self.attributes);
    field("user", self.user);
  }
};

// Runs nothing in a living environment. Saves all that it has changed, and judges that.
struct VerifyAction {
  static constexpr std::string_view type = "verify";

  static void describe(auto&, auto&) {}
};

enum class LifecycleVerb : std::uint8_t { create, update, resume, fork, build };
constexpr auto names_of(LifecycleVerb) {
  return names("create", "update", "resume", "fork", "build");
}

// Gives a living environment the authority that the proposal's spec states. The daemon proposes it
// on behalf of whoever calls the routes of environments.
struct LifecycleAction {
  static constexpr std::string_view type = "environment";
  LifecycleVerb verb = LifecycleVerb::create;
  std::string environment_id;
  LivingTerms terms;
  std::string forked_from;

  static void describe(auto& self, auto& field) {
    field("verb", self.verb, required);
    field("environment_id", self.environment_id);
    field("terms", self.terms);
    field("forked_from", self.forked_from);
  }
};

// An HTTP request of a sandbox that the gateway has caught, before any secret was put in.
struct CaughtRequest {
  std::string method;
  std::string url;
  std::vector<std::string> headers;  // "Name: value", with a hash in place of a credential
  std::string body;
  std::string sent_by;  // the operation whose grants it used
  // Whether it is just what the capability's route would send for the call's arguments.
  bool is_exact = false;
  std::string own_id;               // what an exact one has where the route has {operation_id}
  std::vector<std::string> routes;  // those of the capability that it may amount to

  static void describe(auto& self, auto& field) {
    field("method", self.method, required);
    field("url", self.url, required);
    field("headers", self.headers);
    field("body", self.body);
    field("sent_by", self.sent_by);
    field("exact", self.is_exact);
    field("own_id", self.own_id);
    field("routes", self.routes);
  }
};

// Carries out a capability that config.yaml declares. Only the gateway proposes one with a
// `request`, and then without a capability if the request matches none.
struct CallAction {
  static constexpr std::string_view type = "call";
  std::string capability;
  JsonText arguments;  // an object
  std::optional<CaughtRequest> request;
  std::string compensates;  // the operation that it undoes; only the daemon sets it

  void validate() const;
  static void describe(auto& self, auto& field) {
    field("capability", self.capability);
    field("arguments", self.arguments);
    field("request", self.request);
    field("compensates", self.compensates);
  }
};

using Action = std::variant<ExecAction, FileAction, VerifyAction, LifecycleAction, CallAction,
                            BrowserAction, DesktopAction>;

std::string_view type_of(const Action& action);

// For lists, rules and receipts: a command's argv, or else words such as `file write a.txt`.
std::vector<std::string> words_of(const Action& action);

// Whether it lasts while a person sees a screen; while that, or a CDP client is attached.
bool attaches_viewer(const Action& action);
bool attaches_client(const Action& action);

void validate_action(const Action& action);

}  // namespace provost
