#include "harness/screen/screen_session.h"

#include <algorithm>

#include "base/codec.h"
#include "base/log.h"
#include "base/text.h"
#include "control/artifacts/artifacts.h"
#include "harness/command_plan.h"
#include "harness/profiles/profiles.h"
#include "harness/saving.h"
#include "harness/services.h"

namespace provost {
namespace {

constexpr Duration longest_driver_start = std::chrono::minutes(1);
// After its timeout, for a driver to say what it knows.
constexpr Duration time_to_report = std::chrono::seconds(5);
constexpr Duration time_to_save_profile = std::chrono::seconds(5);
constexpr std::uint64_t largest_screen_answer = 4 * gibibyte;
constexpr std::size_t longest_quoted_problem = 2 * kibibyte;

// It takes whole pieces, so that no secret is cut before it is masked.
OutputSink collect_into(std::string& said) {
  return [&said](Stream, std::string_view bytes) {
    if (said.size() < mebibyte) {
      said.append(bytes);
    }
  };
}

std::string quote_problem(Services& services, const EnvironmentRecord& environment,
                          const std::string& said) {
  const SharedPatterns secrets = services.secrets.patterns(environment.tenant);
  const std::string masked = secrets ? redact(secrets, said) : said;
  return abbreviate(printable(trim(masked)), longest_quoted_problem);
}

// A limit that was asked for holds for a step as for a command. A profile's state is no output.
std::uint64_t answer_limit_of(const EnvironmentSpec& spec, std::optional<std::uint64_t> bound) {
  const std::uint64_t usual_mb = largest_screen_answer / mebibyte;
  const std::uint64_t asked_mb =
      spec.budget.output_mb.value_or(spec.budget.disk_mb.value_or(usual_mb));
  return std::min(std::min(asked_mb, usual_mb) * mebibyte, bound.value_or(largest_screen_answer)) +
         (spec.profile.empty() ? 0 : largest_profile_state);
}

InputSource one_after_another(InputSource first, InputSource second) {
  return [first = std::move(first), second = std::move(second)](std::size_t at_most) {
    const std::optional<std::string> bytes = first(at_most);
    return bytes || !second ? bytes : second(at_most);
  };
}

void prepare_for_step(const std::function<void()>& prepare) {
  try {
    prepare();
  } catch (const Error& error) {
    throw NotStarted(error.what());
  }
}

Duration time_around_steps(const ScreenRequest& request) {
  Duration time = request.set_up.start_timeout;
  for (const PageLook& look : request.looks) {
    time += look.settle + (look.settle > Duration() ? 2 : 1) * time_for_one_look;
  }
  return request.last_picture.empty() ? time : time + time_for_one_look;
}

ArtifactKind artifact_kind_of(ScreenFileKind kind) {
  return kind == ScreenFileKind::screenshot ? ArtifactKind::screenshot
         : kind == ScreenFileKind::download ? ArtifactKind::download
                                            : ArtifactKind::recording;
}

}  // namespace

void ScreenSession::start_driver(Duration timeout) const {
  ScreenRequest request{.timeout = timeout};
  add_set_up(request);
  std::string said;
  const Ending ending = exchange(ScreenMode::serve, request, {.output = collect_into(said)}).ending;
  if (!ending.succeeded()) {
    throw Error(
        ErrorKind::unsupported,
        "its " + std::string(name_of(environment_.spec.kind)) + " did not start" +
            (ending.reason == EndReason::exited ? "" : " (" + describe_ending(ending) + ")") +
            (said.empty() ? "" : ": " + quote_problem(services_, environment_, said)));
  }
}

ScreenOutcome ScreenSession::ask(ScreenRequest request, const CommandLinks& links) const {
  request.secrets = secrets_for(request);
  request.closes_cookies = environment_.has_had_cdp_client;
  if (!environment_.spec.profile.empty()) {
    request.profile_revision = services_.profiles->leases().saved_revision(environment_);
  }
  if (environment_.purpose != Purpose::living) {
    prepare_for_step([&] { add_set_up(request); });
    std::ranges::copy(looks_, std::back_inserter(request.looks));
    return exchange(ScreenMode::once, request, links);
  }
  ScreenOutcome outcome = exchange(ScreenMode::ask, request, links);
  if (outcome.ending.exit_code != screen_no_driver) {
    return outcome;
  }
  prepare_for_step([&] { start_driver(longest_driver_start); });
  links.output(Stream::standard_error, "the " + std::string(name_of(environment_.spec.kind)) +
                                           " was not running, and has been started anew\n");
  return exchange(ScreenMode::ask, request, links);
}

void ScreenSession::save_profile() const {
  try {
    const ScreenRequest request{
        .timeout = time_to_save_profile,
        .profile_revision = services_.profiles->leases().saved_revision(environment_)};
    if (!request.profile_revision) {
      return;
    }
    std::string said;
    const Ending ending = exchange(ScreenMode::ask, request, {.output = collect_into(said)}).ending;
    if (!said.empty() || (!ending.succeeded() && ending.exit_code != screen_no_driver)) {
      throw Error(said.empty() ? describe_ending(ending)
                               : quote_problem(services_, environment_, said));
    }
  } catch (const std::exception& error) {
    log_line("cannot save the profile of " + environment_.environment_id + ": " + error.what());
  }
}

void ScreenSession::add_set_up(ScreenRequest& request) const {
  const EnvironmentSpec& spec = environment_.spec;
  // A check's environment has the kind of the action's, and may still be asked about a page.
  request.set_up.kind = spec.kind == EnvironmentKind::desktop && !request.look
                            ? EnvironmentKind::desktop
                            : EnvironmentKind::browser;
  request.set_up.has_profile = !spec.profile.empty();
  if (request.set_up.has_profile) {
    request.set_up.state = services_.profiles->leases().load(environment_);
  }
}

std::vector<TypedSecret> ScreenSession::secrets_for(const ScreenRequest& request) const {
  const std::vector<std::string> handed = environment_.spec.grants.handed_secrets();
  std::vector<TypedSecret> typed;
  for (const BrowserAction& step : request.browser) {
    if (step.secret.empty()) {
      continue;
    }
    const std::optional<SecretRecord> secret =
        std::ranges::count(handed, step.secret) > 0
            ? services_.secrets.find(environment_.tenant, step.secret)
            : std::nullopt;
    if (!secret) {
      throw NotStarted("the environment does not have the secret " + in_backticks(step.secret));
    }
    typed.push_back(
        {step.secret, "", secret->binding.hosts, secret->binding.plain_http,
         std::ranges::count(environment_.spec.grants.exposed_secrets, step.secret) > 0});
  }
  return typed;
}

ScreenOutcome ScreenSession::exchange(ScreenMode mode, const ScreenRequest& request,
                                      const CommandLinks& links) const {
  const auto keep_state = [&](std::string_view state) {
    try {
      services_.profiles->leases().keep(environment_, state);
    } catch (const Error& error) {
      links.output(Stream::standard_error,
                   std::string("the profile was not saved: ") + error.what() + "\n");
    }
  };
  ScreenAnswerReader reader(services_.blobs, services_.secrets, services_.scanner,
                            services_.secrets.patterns(environment_.tenant), links.output,
                            keep_state);
  reader.pass_on(client_);
  const auto take = [&](Stream stream, std::string_view bytes) {
    stream == Stream::standard_output ? reader.feed(bytes) : links.output(stream, bytes);
  };
  const Duration beyond = mode == ScreenMode::serve ? Duration()
                          : mode == ScreenMode::ask ? time_to_report
                                                    : time_to_report + longest_driver_start;
  const CommandLinks own{
      .input = one_after_another(input_from_text(to_json_text(request, Emit::set_only) + "\n"),
                                 links.input),
      .output = take,
      .interrupts = links.interrupts};
  ScreenOutcome outcome{run_({.program = Program::screen,
                              .argv = {std::string(name_of(mode))},
                              .env = variables_of(environment_.spec),
                              .cwd = environment_.spec.cwd,
                              .timeout = request.timeout + beyond + time_around_steps(request),
                              .output_limit = answer_limit_of(environment_.spec, output_limit_)},
                             own)};
  Ending& ending = outcome.ending;
  const bool is_lost = ending.exit_code == screen_driver_lost;
  const bool is_whole = ending.reason == EndReason::exited && !is_lost;
  outcome.answer = reader.finish(is_whole);
  outcome.is_in_doubt =
      outcome.answer.has_acted && !is_whole && ending.reason != EndReason::cancelled;
  if (is_lost) {
    links.output(Stream::standard_error, "the " + std::string(name_of(environment_.spec.kind)) +
                                             " ended during the step\n");
    ending.exit_code = screen_not_done;
  } else if (ending.exit_code == screen_timed_out) {
    ending.reason = EndReason::timeout;
  }
  return outcome;
}

std::vector<Artifact> artifacts_of(const ScreenAnswer& answer, const Operation& operation,
                                   const std::string& environment_id) {
  std::vector<Artifact> artifacts;
  artifacts.reserve(answer.files.size());
  for (const auto& [file, blob] : answer.files) {
    artifacts.push_back(
        make_artifact(blob, operation, environment_id, artifact_kind_of(file.kind), file.path));
  }
  return artifacts;
}

void note_answer(const ScreenAnswer& answer, const EnvironmentRecord& environment,
                 Operation& operation) {
  if (!answer.pages.empty()) {
    PageReport& page = operation.screen.page.emplace(answer.pages.back());
    page.untrusted = true;
    page.profile = environment.spec.profile;
  }
  if (!answer.desktops.empty()) {
    operation.screen.desktop.emplace(answer.desktops.back()).untrusted = true;
  }
  const std::size_t first = operation.artifacts.size();
  std::ranges::move(artifacts_of(answer, operation, environment.environment_id),
                    std::back_inserter(operation.artifacts));
  warn_of_withheld(operation, first);
}

}  // namespace provost
