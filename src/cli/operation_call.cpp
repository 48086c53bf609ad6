#include "cli/operation_call.h"

#include <unistd.h>

#include <algorithm>

#include "base/encoding.h"
#include "base/glob.h"
#include "base/ids.h"
#include "cli/account.h"
#include "cli/approval_wait.h"
#include "cli/client.h"
#include "cli/exit_code.h"
#include "cli/image_notice.h"
#include "cli/reply.h"
#include "cli/settings.h"
#include "contract/approval.h"

namespace provost::cli::call {
namespace {

constexpr Flag interactive_flag{
    "interactive", "",
    "With --detach, leave standard input open for `op attach`. Default: only a terminal's is.",
    Repeat::once, 'i'};

// It is printed as the daemon wrote it, because indenting could take it over its size limit.
void print_observation(std::string_view json_text) {
  print(json_for_output(json_text) + (json_text.ends_with('\n') ? "" : "\n"));
}

// An upload goes as base64 alone: as text beside it, a binary file would take six times its size.
std::string request_text(const Proposal& proposal) {
  json::value request = to_json(proposal, Emit::set_only);
  if (const auto* step = std::get_if<BrowserAction>(&proposal.action)) {
    for (std::size_t index = 0; index < step->files.size(); ++index) {
      json::object& file = request.at("action").at("files").at(index).as_object();
      file.erase("content");
      file["content_base64"] = to_base64(step->files[index].content);
    }
  }
  return json::serialize(request);
}

int start_detached(const Arguments& arguments, const Proposal& proposal) {
  const ImageNotice notice(proposal.environment);
  const std::string target = "/v1/operations?detach=true";
  const std::string reply =
      Client().post(arguments.has(interactive_flag.name) ? target + "&input=true" : target,
                    request_text(proposal));
  const auto observation = read_reply<Observation>(reply);
  const bool was_refused = observation.state == OperationState::denied ||
                           observation.state == OperationState::not_executed;
  if (arguments.wants_json()) {
    print_observation(reply);
  } else if (was_refused) {
    remark(account_of(observation));
  } else {
    print(observation.operation_id + "\n");
    if (observation.state == OperationState::awaiting_approval) {
      remark_on_approval(observation.approval_id.value_or(""));
    }
  }
  return was_refused ? exit_code_for(observation) : 0;
}

StreamEnds ends_for(const Arguments& arguments, bool with_input) {
  const auto parse_keys = [](const std::string& text) { return DetachKeys(text); };
  return {.passes_input = with_input,
          .wants_output = !arguments.wants_json(),
          .waits_for_approval = !arguments.has(no_wait_flag.name),
          .detach_keys =
              parsed_value(arguments, detach_keys_flag.name, parse_keys).value_or(DetachKeys())};
}

http::Tunnel send(const Proposal& proposal, const StreamEnds& ends) {
  const ImageNotice notice(proposal.environment);
  return Client().upgrade(
      "/v1/operations" + ends.query() + (ends.waits_for_approval ? "" : "&wait_for_approval=false"),
      request_text(proposal), stream_protocol);
}

Outcome await_outcome(StreamClient& stream) {
  const Frame frame = stream.next();
  return {read_reply<Observation>(frame.payload), std::string(frame.payload)};
}

// The account has the warning too, unless an identical request came first.
void warn_of_lost_input(const Arguments& arguments, const Observation& observation) {
  if (observation.state == OperationState::awaiting_approval &&
      (arguments.wants_json() ||
       std::ranges::count(observation.warnings, lost_input_warning) == 0)) {
    remark("warning: " + std::string(lost_input_warning));
  }
}

int follow(const Arguments& arguments, StreamClient& stream, const std::string& operation_id,
           const std::vector<std::string>& artifact_patterns, bool has_input = false,
           const Sequel& sequel = {}) {
  try {
    Outcome outcome = await_outcome(stream);
    if (sequel.take) {
      sequel.take(outcome.observation);
    }
    if (has_input) {
      warn_of_lost_input(arguments, outcome.observation);
    }
    if (arguments.wants_json()) {
      print_observation(outcome.json_text);
    } else {
      tell_account(stream, outcome.observation, artifact_patterns);
    }
    return exit_code_for(outcome.observation);
  } catch (const Detached& detached) {
    // Otherwise nobody is left to read it.
    if (detached.exit_code() == 0) {
      stream.remark_after_output("detached; to return: provost op attach " + operation_id);
      if (arguments.wants_json()) {
        print_observation(Client().get(operation_path(operation_id, "/observation")));
      }
    }
    return detached.exit_code();
  }
}

}  // namespace

// Nothing is sent again: the first attempt may have had its effect.
int report_unknown(const Arguments& arguments, const std::string& operation_id,
                   const std::string& run_id, const Error& cause) {
  const Observation lost{.operation_id = operation_id,
                         .run_id = run_id,
                         .state = OperationState::unknown,
                         .summary = "the outcome is unknown: " + std::string(cause.what()),
                         .reason = cause.what()};
  remark(lost.summary + "\nnothing was sent again; `provost op show " + lost.operation_id +
         "` tells what was recorded");
  if (arguments.wants_json()) {
    print(to_json_text(lost) + "\n");
  }
  return exit_cannot_tell;
}

std::vector<Flag> command_flags(std::vector<Flag> settings) {
  settings.insert(settings.end(), {detach_flag, interactive_flag, detach_keys_flag, no_wait_flag});
  return settings;
}

std::vector<Flag> run_flags() {
  return command_flags(proposal_flags());
}

Outcome stream(const Proposal& proposal, StreamEnds ends) {
  http::Tunnel tunnel = send(proposal, ends);
  StreamClient client(std::move(tunnel), std::move(ends));
  return await_outcome(client);
}

Outcome stream_attached(const std::string& operation_id, StreamEnds ends) {
  http::Tunnel tunnel = attach_to(operation_id, ends, Offsets{});
  StreamClient client(std::move(tunnel), std::move(ends));
  return await_outcome(client);
}

int carry_out(const Arguments& arguments, Proposal proposal, bool with_input,
              const Sequel& sequel) {
  // With an id of our own making, even a reply that is lost leaves something to ask about.
  if (proposal.operation_id.empty()) {
    proposal.operation_id = new_id("op");
  }
  // A terminal is told of the end of an empty input too.
  StreamEnds ends = ends_for(arguments, with_input || arguments.has("tty"));
  if (sequel.needs_standard_output) {
    ends.output = [](Stream, std::string_view bytes) {
      write_all(STDERR_FILENO, printable_lines(bytes));
    };
  }
  try {
    if (arguments.has("detach")) {
      return start_detached(arguments, proposal);
    }
    StreamClient client(send(proposal, ends), ends);
    client.take_output_as_text(proposal.is_on_screen());
    return follow(arguments, client, proposal.operation_id, proposal.artifacts,
                  with_input && !arguments.has("tty"), sequel);
  } catch (const http::ConnectionLost& error) {
    return report_unknown(arguments, proposal.operation_id, proposal.run_id, error);
  }
}

bool would_show_page_on_terminal(const std::string& operation_id) {
  return isatty(STDOUT_FILENO) != 0 && Client().operation(operation_id).proposal.is_on_screen();
}

int attach(const Arguments& arguments, const std::string& operation_id) {
  StreamEnds ends = ends_for(arguments, may_have_input());
  ends.is_onlooker = true;
  const std::optional<Offsets> offsets = parsed_value(arguments, "offset", parse_offsets);
  try {
    StreamClient client(attach_to(operation_id, ends, offsets), ends);
    client.take_output_as_text(would_show_page_on_terminal(operation_id));
    return follow(arguments, client, operation_id, {"**"});
  } catch (const http::ConnectionLost& error) {
    return report_unknown(arguments, operation_id, "", error);
  }
}

int report(const Arguments& arguments, const Outcome& outcome) {
  if (arguments.wants_json()) {
    print_observation(outcome.json_text);
  } else if (const std::string account = account_of(outcome.observation); !account.empty()) {
    remark(account);
  }
  return exit_code_for(outcome.observation);
}

void tell_account(StreamClient& stream, Observation observation,
                  const std::vector<std::string>& artifact_patterns) {
  // The other files were kept as the evidence of checks.
  const std::vector<Glob> wanted = compile_globs(artifact_patterns);
  std::erase_if(observation.artifacts, [&](const ArtifactRef& artifact) {
    return artifact.kind == ArtifactKind::file && !matches_any(wanted, artifact.path);
  });
  if (const std::string account = account_of(observation); !account.empty()) {
    stream.remark_after_output(account);
  }
}

}  // namespace provost::cli::call
