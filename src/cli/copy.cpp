#include "cli/copy.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <memory>

#include "base/home.h"
#include "base/text.h"
#include "cli/exit_code.h"
#include "cli/operation_call.h"
#include "cli/terminal.h"
#include "contract/validation.h"
#include "execution/workspace/files/place.h"
#include "execution/workspace/files/tree_packer.h"
#include "execution/workspace/files/tree_unpacker.h"

namespace provost::cli {
namespace {

struct Side {
  std::string environment;  // empty: this machine
  std::string path;
};

// As with scp, a colon after a slash is part of a local name.
Side parse_side(const std::string& operand) {
  const std::size_t colon = operand.find(':');
  if (operand.empty()) {
    refuse_input("a path is empty");
  }
  if (operand == "-") {
    refuse_input("`cp` takes no pipe; use `provost file read` or `provost file write`");
  }
  if (colon == std::string::npos || colon == 0 || operand.find('/') < colon) {
    return {"", operand};
  }
  const std::string path = operand.substr(colon + 1);
  // A folder of that name would reach the host with the next `apply`, where it is risky to remove.
  if (path == "~" || path.starts_with("~/")) {
    refuse_input("`~` is not expanded inside; write out the home's path, or ./~ for that name");
  }
  return {operand.substr(0, colon), path.empty() ? "." : path};
}

Proposal proposal_for(FileVerb verb, const Side& side, const Arguments& arguments) {
  Proposal proposal{.action = FileAction{.verb = verb, .path = side.path},
                    .environment = {.reference = side.environment}};
  if (const std::optional<std::string> timeout = arguments.value("timeout")) {
    proposal.timeout = parse_duration(*timeout);
  }
  proposal.validate();
  return proposal;
}

bool has_succeeded(const Observation& observation) {
  return observation.result && observation.result->ending.succeeded();
}

void pass_on_complaint(std::string_view bytes) {
  write_all(STDERR_FILENO, printable_lines(bytes));
}

call::Outcome send_tree(const Side& destination, const Arguments& arguments,
                        std::function<std::size_t(std::span<char>)> source) {
  return call::stream(proposal_for(FileVerb::unpack, destination, arguments),
                      {.input = std::move(source),
                       .output = [](Stream, std::string_view bytes) { pass_on_complaint(bytes); },
                       .waits_for_approval = !arguments.has(call::no_wait_flag.name)});
}

call::Outcome fetch_tree(const Side& source, const Arguments& arguments,
                         const std::function<void(std::string_view)>& sink) {
  return call::stream(proposal_for(FileVerb::pack, source, arguments),
                      {.output =
                           [&](Stream stream, std::string_view bytes) {
                             stream == Stream::standard_output ? sink(bytes)
                                                               : pass_on_complaint(bytes);
                           },
                       .waits_for_approval = !arguments.has(call::no_wait_flag.name)});
}

int upload(const Side& source, const Side& destination, const Arguments& arguments) {
  // The thread that reads may outlive this function.
  struct Reading {
    explicit Reading(const std::string& path)
        : packer(path, [this](const std::string& why) {
            remark(why);
            is_whole = false;
          }) {}

    std::atomic<bool> is_whole = true;
    TreePacker packer;
    std::string_view unsent;
  };
  const auto reading = std::make_shared<Reading>(source.path);
  const auto read = [reading](std::span<char> buffer) {
    std::string_view& unsent = reading->unsent;
    unsent = unsent.empty() ? reading->packer.next() : unsent;
    const std::size_t count = unsent.copy(buffer.data(), buffer.size());
    unsent.remove_prefix(count);
    return count;
  };
  const int code = call::report(arguments, send_tree(destination, arguments, read));
  return code == 0 && !reading->is_whole ? 1 : code;
}

int download(const Side& source, const Side& destination, const Arguments& arguments) {
  TreeUnpacker unpacker(destination.path, last_part_of(source.path));
  try {
    const call::Outcome outcome =
        fetch_tree(source, arguments, [&](std::string_view bytes) { unpacker.feed(bytes); });
    if (has_succeeded(outcome.observation)) {
      unpacker.finish();
    }
    return call::report(arguments, outcome);
  } catch (const DamagedStream& error) {
    throw Error(
        std::string(error.what()) +
        "; a file that holds a secret's value cannot be copied out, as the value is masked");
  }
}

int copy_across(const Side& source, const Side& destination, const Arguments& arguments) {
  const auto held = std::make_shared<Descriptor>(
      open_file(environment_variable("TMPDIR").value_or("/tmp"), O_TMPFILE | O_RDWR));
  const call::Outcome fetched =
      fetch_tree(source, arguments, [&](std::string_view bytes) { write_all(held->get(), bytes); });
  if (!has_succeeded(fetched.observation)) {
    return call::report(arguments, fetched);
  }
  lseek(held->get(), 0, SEEK_SET);
  const auto read = [held](std::span<char> buffer) { return read_some(held->get(), buffer); };
  return call::report(arguments, send_tree(destination, arguments, read));
}

}  // namespace

int copy(const Arguments& arguments) {
  const Side source = parse_side(arguments.operands.at(0));
  const Side destination = parse_side(arguments.operands.at(1));
  if (source.environment.empty() && destination.environment.empty()) {
    refuse_input("one side must be ENV:PATH, as in `provost cp notes.txt dev:docs/`");
  }
  if (source.environment.empty()) {
    return upload(source, destination, arguments);
  }
  return destination.environment.empty() ? download(source, destination, arguments)
                                         : copy_across(source, destination, arguments);
}

}  // namespace provost::cli
