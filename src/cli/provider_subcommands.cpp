// `provider`: where environments run.

#include <fcntl.h>

#include <fmt/format.h>

#include "base/files.h"
#include "base/text.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/exit_code.h"
#include "cli/reply.h"
#include "contract/provider_descriptor.h"
#include "contract/provider_exit.h"

namespace provost::cli {
namespace {

std::string provider_path(const Arguments& arguments, std::string_view below = {}) {
  return "/v1/providers/" + http::percent_encode(arguments.operands.front()) + std::string(below);
}

std::string features_of(const ProviderDescriptor& provider) {
  std::vector<std::string> words;
  words.reserve(provider.features.size());
  for (const Feature feature : provider.features) {
    words.push_back(text_of(feature));
  }
  return words.empty() ? "-" : join(words, " ");
}

std::string format_providers(const std::vector<ProviderDescriptor>& providers) {
  std::vector<Row> rows{{"NAME", "TYPE", "STATE", "ISOLATION", "FEATURES"}};
  for (const ProviderDescriptor& provider : providers) {
    rows.push_back({provider.name, provider.type, text_of(provider.state),
                    text_of(provider.isolation), features_of(provider)});
  }
  return format_table(rows);
}

std::string format_provider(const ProviderDescriptor& provider) {
  const ProviderAxes& axes = provider.axes;
  std::vector<Row> rows{{"provider", provider.name},
                        {"type", provider.type},
                        {"state", text_of(provider.state)},
                        {"features", features_of(provider)},
                        {"devices", join(provider.device_kinds, ", ")},
                        {"environment", axes.environment_type},
                        {"isolation", text_of(provider.isolation) + ": " + axes.isolation},
                        {"shares", join(provider.shared_with_host, "; ")},
                        {"a breach reaches", provider.breach_reaches},
                        {"persistence", axes.persistence},
                        {"snapshots", axes.snapshot},
                        {"network", axes.network},
                        {"secrets", axes.identity_and_secrets},
                        {"screens", axes.browser_and_computer},
                        {"artifacts", axes.artifacts},
                        {"start", axes.creation_latency},
                        {"scale", axes.scale}};
  for (const WarmPoolStatus& pool : provider.warm_pools) {
    rows.push_back(
        {"warm", fmt::format("{}: {} of {} ready; {} claimed, {} missed, {} spent waiting",
                             pool.system, pool.ready, pool.size, pool.claims, pool.misses,
                             format_duration(pool.idle_time))});
  }
  rows.push_back({"environments", join(provider.environments, ", ")});
  rows.push_back({"residue", join(provider.residue, ", ")});
  rows.push_back({"problem", provider.problem.value_or("")});
  std::erase_if(rows, [](const Row& row) { return row.back().empty(); });
  return format_table(rows);
}

std::string format_exit(const ExitReport& report) {
  const ExitInventory& inventory = report.inventory;
  std::vector<Row> rows;
  rows.reserve(inventory.steps.size());
  for (const ExitStep& step : inventory.steps) {
    rows.push_back({step.name, step.is_done ? "done" : "NOT DONE", step.detail});
  }
  for (const ExportedEnvironment& entry : inventory.exports) {
    rows.push_back({entry.environment_id, entry.problem ? "NOT DONE" : "exported",
                    entry.problem.value_or(entry.snapshot_id)});
  }
  for (const ExitReplay& replay : inventory.replays) {
    rows.push_back({replay.of, replay.outcome, replay.summary});
  }
  for (const DeletedClass& kind : inventory.deletions) {
    if (!kind.left.empty()) {
      rows.push_back({kind.name, "LEFT", join(kind.left, ", ")});
    }
  }
  return format_table(rows) + printable(inventory.provider) +
         (inventory.verdict == ExitVerdict::replaceable
              ? " is replaceable, and has been left\n"
              : " is not shown to be replaceable; rely on it only for the short term\n");
}

int list_providers(const Arguments& arguments) {
  show_reply<std::vector<ProviderDescriptor>>(arguments, Client().get("/v1/providers"),
                                              format_providers);
  return 0;
}

int show_provider(const Arguments& arguments) {
  show_reply<ProviderDescriptor>(arguments, Client().get(provider_path(arguments)),
                                 format_provider);
  return 0;
}

int change_provider(const Arguments& arguments, std::string_view verb) {
  show_reply<ProviderDescriptor>(arguments, Client().post(provider_path(arguments, verb)),
                                 [](const ProviderDescriptor& provider) {
                                   return printable(provider.name) + " is " +
                                          text_of(provider.state) + "\n";
                                 });
  return 0;
}

int leave_provider(const Arguments& arguments) {
  const ExitRequest request{arguments.value("to").value_or(std::string(local_provider_name)),
                            arguments.values("replay")};
  // Before anything is deleted, so that a bad path costs no proof.
  const std::optional<std::string> path = arguments.value("output");
  const Descriptor file = path ? open_file(*path, O_WRONLY | O_CREAT, 0644) : Descriptor();
  const auto report = show_reply<ExitReport>(
      arguments, Client().post(provider_path(arguments, "/leave"), to_json_text(request)),
      format_exit);
  if (path) {
    write_file(*path, report.envelope + "\n");
  }
  return report.inventory.verdict == ExitVerdict::replaceable ? 0 : exit_check_failed;
}

}  // namespace

std::vector<Subcommand> provider_subcommands() {
  return {
      {"provider list",
       "",
       "List the providers and what each can do.",
       "provost provider list",
       {},
       list_providers},
      {"provider show",
       "NAME",
       "Describe a provider, with its environments and its residue by a fresh look.",
       "provost provider show docker",
       {},
       show_provider},
      {"provider drain",
       "NAME",
       "Start nothing new on a provider, and empty its warm pools. What runs there goes on.",
       "provost provider drain docker",
       {},
       [](const Arguments& arguments) { return change_provider(arguments, "/drain"); }},
      {"provider activate",
       "NAME",
       "Use a provider again that was drained or left.",
       "provost provider activate docker",
       {},
       [](const Arguments& arguments) { return change_provider(arguments, "/activate"); }},
      {"provider leave",
       "NAME",
       "Drain a provider, stop and export its environments, replay work elsewhere, and sign what "
       "was deleted. Exits 121 if a "
       "step could not be finished.",
       "provost provider leave vendor --to docker --replay nightly-7 -o exit.json",
       {{"to", "NAME", "The provider that takes its place. Default: local."},
        {"replay", "ID",
         "A Run, operation or environment to repeat there. Default: none, which fails that step.",
         Repeat::many},
        {"output", "FILE", "Where to write the signed inventory. Default: nowhere.", Repeat::once,
         'o'}},
       leave_provider},
  };
}

}  // namespace provost::cli
