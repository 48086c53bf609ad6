#include "evaluation/runner.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/codec.h"
#include "base/files.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/exit_code.h"
#include "cli/flag_values.h"
#include "cli/host_path.h"
#include "cli/terminal.h"
#include "contract/validation.h"
#include "daemon/config.h"
#include "evaluation/task_set.h"
#include "insight/evaluation/findings/figures.h"
#include "insight/evaluation/findings/page.h"
#include "insight/trial/patience.h"

namespace provost::evaluation {
namespace {

constexpr std::uint64_t usual_repeat = 5;
constexpr std::uint64_t most_repeat = 1000;
constexpr std::size_t most_values = 12;

std::uint64_t read_repeat(const std::string& text) {
  const std::uint64_t repeat = cli::parse_count(text);
  if (repeat < 1 || repeat > most_repeat) {
    refuse_input("expected from 1 to " + std::to_string(most_repeat));
  }
  return repeat;
}

std::vector<std::string> read_values(const std::string& text, const std::vector<Design>& designs) {
  if (designs.size() != 1 || !designs.front().check_value) {
    refuse_input("name exactly one sweep, as in `provost eval memory --values 64M,1G`");
  }
  std::vector<std::string> values = split(text, ',');
  if (values.empty() || values.size() > most_values) {
    refuse_input("expected from 1 to " + std::to_string(most_values) + " values");
  }
  for (std::string& value : values) {
    value = std::string(trim(value));
    try {
      designs.front().check_value(value);
    } catch (const Error& error) {
      refuse_input(in_backticks(value) + ": " + error.what());
    }
  }
  return values;
}

void refuse_flags(const cli::Arguments& arguments, std::initializer_list<const char*> flags,
                  const std::string& reason) {
  for (const char* flag : flags) {
    if (arguments.has(flag)) {
      refuse_input(std::string("--") + flag + " is " + reason);
    }
  }
}

std::string config_file_of(const cli::Arguments& arguments, const std::string& flag) {
  const std::optional<std::string> file = arguments.value(flag);
  if (!file) {
    refuse_input("`compare` needs --" + flag + " CONFIG; an empty file has every default");
  }
  std::string path = cli::absolute_path(*file);
  open_file(path, O_RDONLY);
  return path;
}

std::string currency_of(const std::string& config_file) {
  return Config::read(config_file).metrics.prices.currency;
}

std::string text_of_experiment(const Experiment& experiment, const std::string& currency) {
  std::string text = experiment.name + ": " + cli::text_of(experiment.status) + ". " +
                     printable(experiment.finding) + "\n";
  if (!experiment.arms.empty()) {
    text += cli::format_table(arm_table(experiment, currency));
  }
  if (!experiment.tasks.empty()) {
    text += "\n" + cli::format_table(task_table(experiment)) + "\n";
    for (const Contrast& contrast : experiment.differences) {
      text += "B less A: " + contrast_text(contrast) + "\n";
    }
  }
  for (const Arm& arm : experiment.arms) {
    for (const auto& [remark, count] : arm.remarks) {
      text += printable(arm.name + ", " + count_of(count, "sample") + ": " + remark) + "\n";
    }
  }
  return text + "\n";
}

Experiment run_comparison(const cli::Arguments& arguments, Conditions& conditions) {
  refuse_flags(arguments, {"values", "provider"}, "for a sweep, and not for `compare`");
  const std::vector paths(arguments.operands.begin() + 1, arguments.operands.end());
  if (paths.empty()) {
    refuse_input("`compare` needs the files of a task set; see `provost eval --help`");
  }
  const std::array configs{config_file_of(arguments, "a"), config_file_of(arguments, "b")};
  const std::array currencies{currency_of(configs[0]), currency_of(configs[1])};
  if (currencies[0] != currencies[1]) {
    refuse_input("--a has its prices in " + currencies[0] + " and --b in " + currencies[1] +
                 "; give both one `prices.currency`");
  }
  return compare_configs(configs, std::bind_front(read_task_set, paths), conditions);
}

std::vector<Design> plan_designs(const cli::Arguments& arguments, Conditions& conditions) {
  refuse_flags(arguments, {"a", "b"}, "for `provost eval compare`");
  std::vector<Design> designs = choose_designs(arguments.operands);
  cli::for_each_value(arguments, "values", [&](const std::string& text) {
    conditions.values = read_values(text, designs);
  });
  if (std::ranges::count(designs, "warm-pool", &Design::name) == 0) {
    refuse_flags(arguments, {"provider"}, "for the sweep `warm-pool`; all else runs on `local`");
  } else if (const std::optional<std::string> name = arguments.value("provider")) {
    conditions.provider = trial::BorrowedProvider::from_config(Home::locate().config_file, *name);
  }
  return designs;
}

// An hour of experiments must not end at a path that cannot be written.
void require_writable(const std::string& path) {
  const bool is_new = !status_of(path);
  open_file(path, O_WRONLY | O_CREAT, 0666);
  if (is_new) {
    unlink(path.c_str());
  }
}

// A skip is no pass. Only a sweep, which has nothing to pass, may be skipped beside others.
int exit_code_of_experiments(const std::vector<Experiment>& experiments) {
  const auto is_skipped = [](const Experiment& one) { return one.status == Standing::skipped; };
  const auto is_unshown = [&](const Experiment& one) {
    return is_skipped(one) && one.kind != ExperimentKind::sweep;
  };
  if (std::ranges::count(experiments, Standing::failed, &Experiment::status) > 0) {
    return cli::exit_check_failed;
  }
  return std::ranges::all_of(experiments, is_skipped) ||
                 std::ranges::any_of(experiments, is_unshown)
             ? cli::exit_cannot_tell
             : 0;
}

}  // namespace

int run_evaluation(const cli::Arguments& arguments) {
  Conditions conditions{
      .daemon_program = sibling_program("provostd"),
      .weakened_program = real_path("/proc/self/exe").value(),
      .repeat = cli::parsed_value(arguments, "repeat", read_repeat).value_or(usual_repeat)};
  const std::optional<std::string> page_file = arguments.value("output");
  if (page_file) {
    require_writable(*page_file);
  }
  const trial::DeferredSignals signals;
  Findings findings{.version = std::string(version()), .started_at = now()};
  const auto add = [&](Experiment experiment) {
    if (!arguments.wants_json()) {
      cli::print(text_of_experiment(experiment, conditions.currency));
    }
    findings.experiments.push_back(std::move(experiment));
  };
  if (!arguments.operands.empty() && arguments.operands.front() == "compare") {
    add(run_comparison(arguments, conditions));
  } else {
    for (const Design& design : plan_designs(arguments, conditions)) {
      add(conduct(design, conditions));
    }
  }
  findings.ended_at = now();
  findings.currency = conditions.currency;
  if (arguments.wants_json()) {
    cli::print_json(to_json(findings));
  }
  if (page_file) {
    write_file(*page_file, page_of(findings), 0666);
  }
  return exit_code_of_experiments(findings.experiments);
}

}  // namespace provost::evaluation
