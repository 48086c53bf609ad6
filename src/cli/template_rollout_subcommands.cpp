// `template rollout`: a new version for a share of the Runs.

#include "base/numbers.h"
#include "base/text.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/exit_code.h"
#include "cli/flag_values.h"
#include "cli/reply.h"
#include "cli/template_rollout_text.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

struct CheckProgressLine {
  std::optional<std::string> progress;

  static void describe(auto& self, auto& field) { field("progress", self.progress); }
};

// A bare number could be a fraction as well.
double parse_percentage(std::string_view text) {
  const std::optional<double> percent =
      text.ends_with('%') ? parse_number<double>(text.substr(0, text.size() - 1)) : std::nullopt;
  if (!percent && text != "0") {
    refuse_input(in_backticks(text) + " is not a percentage like 10% or 0.5%");
  }
  return percent.value_or(0);
}

std::uint32_t parse_small_count(std::string_view text) {
  const std::optional<std::uint32_t> count = parse_number<std::uint32_t>(text);
  if (!count) {
    refuse_input(in_backticks(text) + " is not a number like 3");
  }
  return *count;
}

std::string rollout_path(const Arguments& arguments, std::string_view below = {}) {
  const std::string& name = arguments.operands.front();
  RolloutStart{.template_name = name}.validate();
  return "/v1/template-rollouts/" + http::percent_encode(name) + std::string(below);
}

int show_rollout_effect(const Arguments& arguments, const std::string& reply) {
  show_reply<TemplateRollout>(arguments, reply, format_rollout_effect);
  return 0;
}

int start_template_rollout(const Arguments& arguments) {
  RolloutStart request{.template_name = arguments.operands.front(),
                       .auto_rollback = !arguments.has("no-auto-rollback")};
  const auto parse_version = [&](std::string_view text) {
    text.remove_prefix(text.starts_with(request.template_name + ":") ? text.find(':') + 1 : 0);
    return parse_small_count(text);
  };
  request.candidate = parsed_value(arguments, "candidate", parse_version);
  request.baseline = parsed_value(arguments, "baseline", parse_version);
  request.share_percent =
      parsed_value(arguments, "share", parse_percentage).value_or(request.share_percent);
  request.max_failure_rise_percent = parsed_value(arguments, "max-failure-rise", parse_percentage)
                                         .value_or(request.max_failure_rise_percent);
  request.validate();
  return show_rollout_effect(arguments,
                             Client().post("/v1/template-rollouts", to_json_text(request)));
}

int list_template_rollouts(const Arguments& arguments) {
  show_reply<std::vector<TemplateRollout>>(arguments, Client().get("/v1/template-rollouts"),
                                           format_template_rollouts);
  return 0;
}

int show_template_rollout(const Arguments& arguments) {
  show_reply<TemplateRollout>(arguments, Client().get(rollout_path(arguments)),
                              format_template_rollout);
  return 0;
}

int set_template_share(const Arguments& arguments) {
  const RolloutShare request{parse_percentage(arguments.operands.at(1))};
  request.validate();
  return show_rollout_effect(arguments,
                             Client().patch(rollout_path(arguments), to_json_text(request)));
}

RolloutCheck rollout_check_of(const Arguments& arguments) {
  RolloutCheck check{.accept = arguments.values("accept"),
                     .rollback = !arguments.has("no-rollback")};
  const auto read = [&](std::string_view flag, const auto& parse, auto& setting) {
    setting = parsed_value(arguments, flag, parse).value_or(setting);
  };
  read("sample", parse_small_count, check.sample);
  check.min_runs = std::min(check.min_runs, check.sample);
  read("min-runs", parse_small_count, check.min_runs);
  read("max-slowdown", parse_percentage, check.max_slowdown_percent);
  read("max-cost-rise", parse_percentage, check.max_cost_rise_percent);
  read("max-growth", parse_percentage, check.max_growth_percent);
  read("min-delay", parse_duration, check.min_delay);
  read("time-limit", parse_duration, check.time_limit);
  check.validate();
  return check;
}

int check_template_rollout(const Arguments& arguments) {
  std::string pending;
  std::string report;
  const auto take = [&](std::string_view bytes) {
    pending += bytes;
    for (std::size_t end = pending.find('\n'); end != std::string::npos; end = pending.find('\n')) {
      const std::string line = pending.substr(0, end);
      pending.erase(0, end + 1);
      if (const auto progress = read_reply<CheckProgressLine>(line).progress; !progress) {
        report = line;
      } else if (!arguments.wants_json()) {
        remark(*progress);
      }
    }
  };
  const std::string request = to_json_text(rollout_check_of(arguments));
  Client().post(rollout_path(arguments, "/check?progress=true"), request, take);
  if (report.empty()) {
    throw Error("the daemon did not say how the check ended; see `provost template rollout show`");
  }
  const RolloutVerdict outcome =
      show_reply<RolloutReport>(arguments, report, format_rollout_report).outcome;
  if (outcome == RolloutVerdict::inconclusive) {
    return exit_cannot_tell;
  }
  return outcome == RolloutVerdict::passed ? 0 : exit_check_failed;
}

int promote_template(const Arguments& arguments) {
  const RolloutPromotion request{arguments.has("force")};
  return show_rollout_effect(
      arguments, Client().post(rollout_path(arguments, "/promote"), to_json_text(request)));
}

int roll_template_back(const Arguments& arguments) {
  const RolloutRollback request{arguments.value("reason").value_or("")};
  return show_rollout_effect(
      arguments, Client().post(rollout_path(arguments, "/rollback"), to_json_text(request)));
}

}  // namespace

std::vector<Subcommand> template_rollout_subcommands() {
  return {
      {"template rollout start",
       "NAME",
       "Give a share of the template's new Runs a candidate version. Make that with --hold, or "
       "everybody has it until this starts.",
       "provost template rollout start tools --candidate 4 --share 10%",
       {{"candidate", "VERSION", "The version to try. Default: the newest."},
        {"baseline", "VERSION",
         "What the other Runs get. Default: the newest other version that is not held."},
        {"share", "PERCENT", "Of new Runs; with 0%, only checks try the candidate. Default: 10%."},
        {"max-failure-rise", "PERCENT",
         "By how many points more of the candidate's live Runs may fail. Default: 20%."},
        {"no-auto-rollback", "", "Do not roll back unasked when more of them fail."}},
       start_template_rollout},
      {"template rollout check",
       "NAME",
       "Replay past Runs on both versions, compare, and roll back if the candidate fails. It exits "
       "0 for passed, 121 for failed and 123 for inconclusive.",
       "provost template rollout check tools --accept build:host:packages.example",
       {{"sample", "N", "The most Runs to compare, up to 100. Default: 10."},
        {"min-runs", "N", "The fewest for a pass. Default: 3, or the sample if that is less."},
        {"max-slowdown", "PERCENT", "Of the time to ready, and of a cold start. Default: 50%."},
        {"max-cost-rise", "PERCENT", "Of the cost of a Run. Default: 25%."},
        {"max-growth", "PERCENT", "Of the image's size, beyond 16 MiB. Default: 50%."},
        {"min-delay", "T", "A smaller delay, and what it costs, is no finding. Default: 250ms."},
        {"time-limit", "T", "Begin no further Run after this. Default: 10m."},
        {"accept", "NAME", "A finding that is intended, or a whole aspect.", Repeat::many},
        {"no-rollback", "", "Only report a failure."}},
       check_template_rollout},
      {"template rollout set-share",
       "NAME PERCENT",
       "Change the candidate's share of new Runs.",
       "provost template rollout set-share tools 50%",
       {},
       set_template_share},
      {"template rollout promote",
       "NAME",
       "Give every new Run the candidate.",
       "provost template rollout promote tools",
       {{"force", "", "Even if it has not passed a check."}},
       promote_template},
      {"template rollout rollback",
       "NAME",
       "Give every new Run the baseline, also after a promotion.",
       "provost template rollout rollback tools --reason 'breaks the nightly job'",
       {{"reason", "TEXT", "For the record and the audit log."}},
       roll_template_back},
      {"template rollout show",
       "NAME",
       "Show a template's latest roll-out, its live Runs and its last check.",
       "provost template rollout show tools",
       {},
       show_template_rollout},
      {"template rollout list",
       "",
       "List the roll-outs of all templates.",
       "provost template rollout list",
       {},
       list_template_rollouts},
  };
}

}  // namespace provost::cli
