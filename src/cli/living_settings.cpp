// The flags that make up the terms of a living environment.

#include <algorithm>
#include <array>

#include "cli/flag_values.h"
#include "cli/settings.h"
#include "cli/workspace_patterns.h"

namespace provost::cli {
namespace {

using Text = const std::string&;

// Judges each value alone, so that a complaint can name its flag.
template <auto Term>
void set_text(Draft& draft, Text value) {
  LivingTerms alone;
  alone.*Term = value;
  alone.validate();
  draft.terms.*Term = value;
}

template <auto Term>
void set_duration(Draft& draft, Text value) {
  LivingTerms alone;
  alone.*Term = parse_duration(value);
  alone.validate();
  draft.terms.*Term = alone.*Term;
}

template <auto Term>
void add_text(Draft& draft, Text value) {
  LivingTerms alone;
  alone.*Term = {value};
  alone.validate();
  if (std::ranges::count(draft.terms.*Term, value) == 0) {
    (draft.terms.*Term).push_back(value);
  }
}

constexpr auto settings = std::to_array<Setting>({
    {{"name", "NAME", "Serves wherever its id does. Default: none."},
     Scope::living,
     set_text<&LivingTerms::name>},
    {{"idle-ttl", "T",
      "It stops after this long without work or a heartbeat. Default: 1h, or as in config.yaml."},
     Scope::living,
     set_duration<&LivingTerms::idle_ttl>},
    {{"hard-ttl", "T",
      "It is destroyed this long after its creation, busy or not; its patch is saved. Default: 7d, "
      "or as in config.yaml."},
     Scope::living,
     set_duration<&LivingTerms::hard_ttl>},
    {{"persistence", "MODE",
      "When idle: `workspace` stops it and keeps its files; `ephemeral` saves its patch and "
      "destroys it; `snapshot` is `workspace` with a snapshot before it is destroyed. Default: "
      "workspace."},
     Scope::living,
     [](Draft& draft, Text value) { draft.terms.persistence = parse_choice<Persistence>(value); }},
    {{"start", "CMD", "A shell command to start whenever it starts, as a server. Default: none."},
     Scope::living,
     set_text<&LivingTerms::start>},
    {{"ready", "PROBE",
      "Must pass before it is ready: tcp:PORT, http:PORT[/PATH], cdp:PORT, process:NAME, file:PATH "
      "or command:CMD. Default: none.",
      Repeat::many},
     Scope::living,
     add_text<&LivingTerms::ready>},
    {{"ready-timeout", "T", "How long the probes may take to pass. Default: 1m."},
     Scope::living,
     set_duration<&LivingTerms::ready_timeout>},
    {{"publish", "[HOST-PORT:]PORT",
      "Make a port inside reachable on this machine's loopback. Default HOST-PORT: a free one.",
      Repeat::many},
     Scope::living,
     add_text<&LivingTerms::publish>},
    {{"target", "URL",
      "A resource that the work relies on. A resume or a fork says if it has changed. Default: "
      "none.",
      Repeat::many},
     Scope::living,
     add_text<&LivingTerms::targets>},
    {{"artifact-scope", "GLOB", "Its commands may keep only such files. Default: any.",
      Repeat::many},
     Scope::living,
     [](Draft& draft, Text value) {
       validate_pattern(value);
       draft.terms.artifact_scope.push_back(value);
     }},
    {{"snapshot", "ID", "Start from this snapshot, with its files and settings. Default: afresh."},
     Scope::living,
     set_text<&LivingTerms::snapshot_id>},
});

}  // namespace

std::span<const Setting> living_settings() {
  return settings;
}

}  // namespace provost::cli
