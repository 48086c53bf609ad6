// `env` and `snapshot`: the lifecycle of living environments.

#include "base/http/problem.h"
#include "base/ids.h"
#include "base/text.h"
#include "cli/approval_wait.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/environment_text.h"
#include "cli/exit_code.h"
#include "cli/flag_uses.h"
#include "cli/flag_values.h"
#include "cli/image_notice.h"
#include "cli/living_flags.h"
#include "cli/operation_call.h"
#include "cli/reply.h"
#include "contract/environment_json.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

constexpr Flag accept_changes_flag{
    "accept-changes", "",
    "Go on although credentials, policy, the template or a target have changed. Default: refuse, "
    "and name each."};

using Environments = std::vector<EnvironmentRecord>;

std::string target_of(const Arguments& arguments, std::string_view below = {}) {
  return environment_path(arguments.operands.front(), below);
}

// What gives authority goes through policy, and a denial has an exit code of its own.
template <int (*Run)(const Arguments&)>
int under_policy(const Arguments& arguments) {
  try {
    return Run(arguments);
  } catch (const http::Problem& problem) {
    if (problem.status() != 403 || approval_needed_by(problem)) {
      throw;
    }
    remark(problem.what());
    if (arguments.wants_json()) {
      print(problem.json_text() + "\n");
    }
    return exit_denied;
  }
}

int announce_new(const Arguments& arguments, const std::string& reply) {
  const auto made =
      show_reply<EnvironmentRecord>(arguments, reply, [](const EnvironmentRecord& environment) {
        remark_on(environment);
        return printable(environment.environment_id) + "\n";
      });
  if (made.is_gone()) {
    remark(handle_of(made) + " is " + std::string(name_of(made.state)) +
           (made.problem ? ": " + *made.problem : ""));
    return exit_could_not;
  }
  return 0;
}

int announce_state(const Arguments& arguments, const std::string& reply) {
  show_reply<EnvironmentRecord>(arguments, reply, [](const EnvironmentRecord& environment) {
    if (environment.state == EnvironmentState::ready) {
      remark_on(environment);
    }
    return handle_of(environment) + " is " + std::string(name_of(environment.state)) + "\n";
  });
  return 0;
}

std::string send_creation(const EnvironmentRequest& request, bool detach) {
  const ImageNotice notice(request.spec);
  return Client().post(detach ? "/v1/environments?detach=true" : "/v1/environments",
                       to_json_text(request, Emit::set_only));
}

int create(const Arguments& arguments) {
  EnvironmentRequest request = creation_from_flags(arguments, Defaults::of_caller());
  if (request.operation_id.empty()) {
    request.operation_id = new_id("op");
  }
  try {
    return announce_new(arguments, send_creation(request, arguments.has("detach")));
  } catch (const http::ConnectionLost& error) {
    throw Error(ErrorKind::unavailable,
                std::string(error.what()) + "; the same command with --operation-id " +
                    request.operation_id + " gives the environment if it was made");
  }
}

http::Fields label_query(const Arguments& arguments) {
  http::Fields query;
  std::map<std::string, std::string> labels;
  for_each_value(arguments, "label", [&](const std::string& value) {
    add_pair(labels, value);
    query.push_back({"label", value});
  });
  return query;
}

int list_environments(const Arguments& arguments) {
  http::Fields query = label_query(arguments);
  const auto state = parsed_value(arguments, "state", parse_choice<EnvironmentState>);
  if (state) {
    query.push_back({"state", std::string(name_of(*state))});
  }
  if (!arguments.has("all") && !state) {
    query.push_back({"living", "true"});
  }
  const std::uint64_t limit = parsed_value(arguments, "limit", parse_count).value_or(10'000);
  query.push_back({"limit", std::to_string(limit)});
  const auto shown = show_reply<Environments>(
      arguments, Client().get(http::with_query("/v1/environments", query)), format_environments);
  if (shown.size() == limit && !arguments.has("limit")) {
    remark("there may be more; choose with --label or --state");
  }
  return 0;
}

int show_environment(const Arguments& arguments) {
  show_reply<EnvironmentRecord>(arguments, Client().get(target_of(arguments)), format_environment);
  return 0;
}

int update(const Arguments& arguments) {
  const EnvironmentUpdate request = update_from_flags(arguments, Defaults::of_caller());
  show_reply<EnvironmentRecord>(
      arguments, Client().patch(target_of(arguments), to_json_text(request, Emit::set_only)),
      format_environment);
  return 0;
}

int pause_environment(const Arguments& arguments) {
  return announce_state(arguments, Client().post(target_of(arguments, "/pause"), "{}"));
}

int resume(const Arguments& arguments) {
  const ResumeRequest request{.accept_changes = arguments.has("accept-changes")};
  return announce_state(arguments,
                        Client().post(target_of(arguments, "/resume"), to_json_text(request)));
}

int heartbeat(const Arguments& arguments) {
  const std::string reply = Client().post(target_of(arguments, "/heartbeat"), "{}");
  if (arguments.wants_json()) {
    print_reply(reply);
  }
  return 0;
}

int snapshot(const Arguments& arguments) {
  const SnapshotRequest request{.mode = parsed_value(arguments, "mode", parse_choice<SnapshotMode>)
                                            .value_or(SnapshotMode::filesystem)};
  show_reply<SnapshotRecord>(
      arguments, Client().post(target_of(arguments, "/snapshot"), to_json_text(request)),
      [](const SnapshotRecord& made) { return printable(made.snapshot_id) + "\n"; });
  return 0;
}

int fork_environment(const Arguments& arguments) {
  const std::string request = to_json_text(fork_from_flags(arguments), Emit::set_only);
  return announce_new(arguments, Client().post(target_of(arguments, "/fork"), request));
}

std::vector<std::string> chosen_for_destruction(const Arguments& arguments) {
  if (arguments.operands.empty() == !arguments.has("label")) {
    refuse_input("give either ENV or --label; see `provost env destroy --help`");
  }
  std::vector<std::string> chosen = arguments.operands;
  if (chosen.empty()) {
    http::Fields query = label_query(arguments);
    query.insert(query.end(), {{"living", "true"}, {"limit", "10000"}});
    const std::string reply = Client().get(http::with_query("/v1/environments", query));
    for (const EnvironmentRecord& environment : read_reply<Environments>(reply)) {
      chosen.push_back(environment.environment_id);
    }
  }
  if (chosen.empty()) {
    remark("no living environment has these labels");
  }
  return chosen;
}

void tell_of_destruction(const EnvironmentRecord& environment) {
  const std::string id = printable(environment.environment_id);
  print(id + " is " + std::string(name_of(environment.state)) + "\n");
  if (environment.final_snapshot_id) {
    remark("its files are kept as the snapshot " + *environment.final_snapshot_id);
  }
  if (!environment.final_operation_id) {
    return;
  }
  const std::size_t changed = Client().operation(*environment.final_operation_id).changes.size();
  if (changed > 0) {
    remark("its changes to " + count_of(changed, "file") + " are saved: `provost diff " + id +
           "` shows them, and `provost apply " + id + "` takes them");
  }
}

// Adds its record to `records`. False if it is not gone.
bool destroy_one(const Arguments& arguments, const std::string& environment, json::array& records) {
  const std::string reply = Client().remove(
      environment_path(environment, arguments.has("discard") ? "?discard=true" : ""));
  const auto record = read_reply<EnvironmentRecord>(reply);
  if (arguments.wants_json()) {
    records.push_back(parse_json(reply, "the daemon's reply"));
  } else {
    tell_of_destruction(record);
  }
  if (!record.is_gone() && record.problem) {
    remark(*record.problem);
  }
  return record.is_gone();
}

int destroy(const Arguments& arguments) {
  const bool is_single = arguments.operands.size() == 1;
  json::array records;
  bool all_are_gone = true;
  for (const std::string& environment : chosen_for_destruction(arguments)) {
    try {
      all_are_gone = destroy_one(arguments, environment, records) && all_are_gone;
    } catch (const http::Problem& problem) {
      if (is_single) {
        throw;
      }
      remark(environment + ": " + problem.what());
      all_are_gone = false;
    }
  }
  if (arguments.wants_json()) {
    print_json(is_single ? records.front() : json::value(records));
  }
  return all_are_gone ? 0 : exit_could_not;
}

int list_snapshots(const Arguments& arguments) {
  http::Fields query;
  for (const std::string& environment : arguments.operands) {
    query.push_back({"environment", environment});
  }
  show_reply<std::vector<SnapshotRecord>>(
      arguments, Client().get(http::with_query("/v1/snapshots", query)), format_snapshots);
  return 0;
}

int remove_snapshot(const Arguments& arguments) {
  const std::string& id = arguments.operands.front();
  const std::string reply = Client().remove("/v1/snapshots/" + http::percent_encode(id));
  if (arguments.wants_json()) {
    print_reply(reply);
  } else {
    print("removed " + printable(id) + "\n");
  }
  return 0;
}

std::vector<Flag> flags_with(Use use, std::initializer_list<Flag> more) {
  std::vector<Flag> flags = flags_for(use);
  // What only an environment has comes first.
  const auto own = std::ranges::find_first_of(flags, living_settings(), {}, &Flag::name,
                                              [](const Setting& one) { return one.flag.name; });
  std::ranges::rotate(flags, own);
  flags.insert(flags.end(), more);
  return flags;
}

}  // namespace

std::vector<Subcommand> environment_subcommands() {
  return {
      {"env create", "",
       "Make a living environment, and print its id once it is ready. Commands run in it with "
       "`exec`, and it keeps its files and processes between them.",
       "provost env create --name dev --workspace . --start 'npm start' --ready tcp:3000",
       flags_with(Use::create,
                  {accept_changes_flag,
                   {"detach", "", "Print its id at once. Default: wait until it is ready."},
                   call::no_wait_flag}),
       under_policy<create>},
      {"env list",
       "",
       "List living environments, newest first.",
       "provost env list --label team=web",
       {{"all", "", "Also destroyed ones, and those of runs and checks. Default: not those."},
        {"state", "STATE", "Only those in this state. Default: in any."},
        {"label", "K=V", "Only those with this label. Default: with any.", Repeat::many},
        {"limit", "N", "At most this many. Default: 10000."}},
       list_environments},
      {"env show",
       "ENV",
       "Show an environment's record.",
       "provost env show dev --json",
       {},
       show_environment},
      {"env update", "ENV", "Change an environment's grants, ports and lifetimes while it runs.",
       "provost env update dev --allow api.test --revoke old.test --publish 8080",
       flags_with(
           Use::update,
           {{"revoke", "GRANT",
             "Take back a rule of --allow, or a secret or key by its name. Default: none.",
             Repeat::many},
            {"unpublish", "PORT", "Stop publishing this port inside. Default: none.", Repeat::many},
            call::no_wait_flag}),
       under_policy<update>},
      {"env pause",
       "ENV",
       "Freeze an environment's processes. Its files and its memory stay.",
       "provost env pause dev",
       {},
       pause_environment},
      {"env resume",
       "ENV",
       "Let a paused or stopped environment go on. What it relied on is checked again first.",
       "provost env resume dev",
       {accept_changes_flag, call::no_wait_flag},
       under_policy<resume>},
      {"env snapshot",
       "ENV",
       "Save an environment's files, and print the snapshot's id. `env create --snapshot` starts "
       "from it.",
       "provost env snapshot dev",
       {{"mode", "MODE", "filesystem, or memory where the provider can. Default: filesystem."}},
       snapshot},
      {"env fork", "ENV",
       "Make an environment with a copy of another's files, and print its id. It has the same "
       "settings, and none of the processes.",
       "provost env fork dev --name second-try",
       flags_with(Use::fork, {accept_changes_flag, call::no_wait_flag}),
       under_policy<fork_environment>},
      {"env heartbeat",
       "ENV",
       "Start an environment's idle lifetime anew. Its hard lifetime stays.",
       "provost env heartbeat dev",
       {},
       heartbeat},
      {"env destroy",
       "[ENV...]",
       "End environments. What each has changed is saved first, so `diff` and `apply` still work.",
       "provost env destroy --label sweep=7",
       {{"label", "K=V", "All living ones with this label, in place of ENV. Default: none.",
         Repeat::many},
        {"discard", "", "Do not save its changes. Default: save them, or else keep its files."}},
       destroy},
      {"snapshot list",
       "[ENV]",
       "List snapshots, or those of one environment.",
       "provost snapshot list dev",
       {},
       list_snapshots},
      {"snapshot remove",
       "ID",
       "Remove a snapshot. Environments that started from it keep their files.",
       "provost snapshot remove snap_0198c1",
       {},
       remove_snapshot},
  };
}

}  // namespace provost::cli
