#include "insight/drills/program.h"

#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>

#include "base/codec.h"
#include "base/files.h"
#include "base/http/problem.h"
#include "base/text.h"
#include "insight/drills/judgement.h"
#include "insight/trial/patience.h"

namespace provost::drills {
namespace {

constexpr int exit_some_failed = 121;
constexpr int exit_some_skipped = 123;
constexpr int exit_bad_request = 125;
constexpr unsigned most_jobs = 16;

struct DrillRequest {
  std::vector<Drill> named;
  std::string provider = "local";
  std::string daemon_program = sibling_program("provostd");
  std::optional<std::string> criteria_file;
  unsigned jobs = 4;
  bool lists = false;
  bool wants_json = false;
};

unsigned parse_jobs(const std::string& text) {
  for (unsigned jobs = 1; jobs <= most_jobs; ++jobs) {
    if (text == std::to_string(jobs)) {
      return jobs;
    }
  }
  throw Error(ErrorKind::invalid,
              fmt::format("--jobs: expected 1 to {}, not {}", most_jobs, in_backticks(text)));
}

// The daemon starts in `/`.
std::string find_daemon(const std::string& path) {
  std::optional<std::string> found = real_path(path);
  if (!found || access(found->c_str(), X_OK) < 0) {
    throw Error(ErrorKind::invalid, "--daemon: " + in_backticks(path, 200) + " is no program");
  }
  return std::move(*found);
}

DrillRequest parse_request(std::span<const std::string> words) {
  DrillRequest request;
  for (const std::string& word : words) {
    const std::string value = word.substr(word.find('=') + 1);
    if (word == "--list") {
      request.lists = true;
    } else if (word == "--json") {
      request.wants_json = true;
    } else if (word.starts_with("--provider=")) {
      request.provider = value;
    } else if (word.starts_with("--judge=")) {
      request.criteria_file = value;
    } else if (word.starts_with("--daemon=")) {
      request.daemon_program = find_daemon(value);
    } else if (word.starts_with("--jobs=")) {
      request.jobs = parse_jobs(value);
    } else if (std::ranges::count(request.named, word, &Drill::name) == 0) {
      request.named.push_back(find_drill(all_drills(), word, "drill"));
    }
  }
  if (request.criteria_file && (request.lists || !request.named.empty())) {
    throw Error(ErrorKind::invalid,
                "--judge takes its drills from the file, and goes with "
                "neither names nor --list");
  }
  return request;
}

// A reader that has gone is no reason to leave a home behind.
void say(int descriptor, const std::string& text) noexcept {
  try {
    write_all(descriptor, text);
  } catch (const std::exception&) {
    return;
  }
}

std::string format_outcome(const Outcome& outcome, bool in_full) {
  std::string text = fmt::format("{:<8} {:<18} {}\n", name_of(outcome.status), outcome.name,
                                 printable(outcome.detail));
  if (!in_full && outcome.status != Status::failed) {
    return text;
  }
  for (const Moment& moment : outcome.timeline) {
    text += fmt::format("         {:<10} {}{}\n", name_of(moment.phase),
                        moment.holds ? "" : "NOT SO: ", printable(moment.claim));
  }
  const auto figure = [](std::optional<double> value) {
    return value ? fmt::format("{:.4g}", *value) : "none";
  };
  for (const MetricMove& metric : outcome.metrics) {
    text += fmt::format("         {:<10} {}: {} -> {}\n", "metric", metric.name,
                        figure(metric.before), figure(metric.after));
  }
  return text;
}

void print_result(const DrillRequest& request, const json::value& value, const std::string& text) {
  say(STDOUT_FILENO, request.wants_json ? pretty_json(value) + "\n" : text);
}

int list_drills(const DrillRequest& request, std::span<const Drill> drills) {
  json::array items;
  std::string text;
  for (const Drill& drill : drills) {
    items.push_back(json::object{{"name", drill.name}, {"shows", drill.shows}});
    text += fmt::format("{:<18} {}\n", drill.name, drill.shows);
  }
  print_result(request, items, text);
  return 0;
}

int report_judgement(const DrillRequest& request, const Judgement& judgement) {
  std::string text = fmt::format("`{}` is {} under the criteria {}\n", judgement.provider,
                                 judgement.verdict, judgement.criteria_hash);
  for (const std::string& disqualifier : judgement.disqualifiers) {
    text += "  " + printable(disqualifier) + "\n";
  }
  print_result(request, to_json(judgement), text);
  return judgement.disqualifiers.empty() ? 0 : exit_some_failed;
}

int report_outcomes(const DrillRequest& request, const std::vector<Outcome>& outcomes) {
  const auto count = [&](Status status) {
    return std::ranges::count(outcomes, status, &Outcome::status);
  };
  print_result(request, to_json(outcomes),
               fmt::format("on `{}`: {} passed, {} failed, {} skipped{}\n", request.provider,
                           count(Status::passed), count(Status::failed), count(Status::skipped),
                           count(Status::skipped) > 0 ? "; a skip is not a pass" : ""));
  if (count(Status::failed) > 0) {
    return exit_some_failed;
  }
  return count(Status::skipped) > 0 ? exit_some_skipped : 0;
}

int carry_out(const DrillRequest& request) {
  const std::vector<Drill> drills = request.named.empty() ? all_drills() : request.named;
  if (request.lists) {
    return list_drills(request, drills);
  }
  Subject subject{request.daemon_program};
  if (request.provider != subject.provider.name) {
    subject.provider =
        trial::BorrowedProvider::from_config(Home::locate().config_file, request.provider);
  }
  Schedule schedule{request.jobs};
  if (!request.wants_json) {
    schedule.on_end = [&](const Outcome& outcome) {
      say(STDOUT_FILENO, format_outcome(outcome, drills.size() == 1));
    };
  }
  const std::optional<Criteria> criteria =
      request.criteria_file ? std::optional(Criteria::read(*request.criteria_file)) : std::nullopt;
  const trial::DeferredSignals deferred;
  return criteria ? report_judgement(request, judge_provider(*criteria, subject, schedule))
                  : report_outcomes(request, run_drills(drills, subject, schedule));
}

}  // namespace

int drill_main(std::span<const std::string> words) {
  try {
    return carry_out(parse_request(words));
  } catch (const std::exception& error) {
    say(STDERR_FILENO, "provost: " + printable(error.what()) + "\n");
    if (std::ranges::count(words, "--json") > 0) {
      say(STDOUT_FILENO, http::Problem::from(error).json_text() + "\n");
    }
    return exit_bad_request;
  }
}

}  // namespace provost::drills
