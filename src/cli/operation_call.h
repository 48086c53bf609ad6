// Sends a proposal or takes up an operation, follows it to its end, and tells the user about it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/stream_client.h"
#include "cli/subcommand.h"
#include "contract/observation.h"

namespace provost::cli::call {

inline constexpr Flag detach_flag{
    "detach", "", "Print the operation's id and return at once. Default: wait for it."};
inline constexpr Flag no_wait_flag{"no-wait", "", "Do not wait for an approval. Default: wait."};
inline constexpr Flag detach_keys_flag{
    "detach-keys", "KEYS", "The keys that leave a terminal, or `none`. Default: ctrl-p,ctrl-q."};

// `settings` and the flags that carry_out() reads for a command.
std::vector<Flag> command_flags(std::vector<Flag> settings);
std::vector<Flag> run_flags();

struct Outcome {
  Observation observation;
  std::string json_text;  // as the daemon wrote it
};

// These two throw what StreamClient::next() throws.
Outcome stream(const Proposal& proposal, StreamEnds ends);
Outcome stream_attached(const std::string& operation_id, StreamEnds ends);

// For a subcommand that does more with the outcome.
struct Sequel {
  bool needs_standard_output = false;  // the operation's then goes to standard error
  // Is called before the observation is reported, and may leave things out of the account.
  std::function<void(Observation&)> take;
};

// Each of these three prints the observation for --json, or else the account, and returns the exit
// code. carry_out() also obeys --detach.
int carry_out(const Arguments& arguments, Proposal proposal, bool with_input,
              const Sequel& sequel = {});
int attach(const Arguments& arguments, const std::string& operation_id);
int report(const Arguments& arguments, const Outcome& outcome);
// For an operation whose connection was lost.
int report_unknown(const Arguments& arguments, const std::string& operation_id,
                   const std::string& run_id, const Error& cause);

// Whether standard output is a terminal, and the operation a step in a browser or on a desktop.
bool would_show_page_on_terminal(const std::string& operation_id);

// Of the kept files, it names those that match a pattern.
void tell_account(StreamClient& stream, Observation observation,
                  const std::vector<std::string>& artifact_patterns);

}  // namespace provost::cli::call
