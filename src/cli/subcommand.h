// How a subcommand declares its flags and operands, and what it is given when it runs.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace provost::cli {

enum class Repeat : std::uint8_t { once, many };

struct Flag {
  std::string_view name;   // without the dashes
  std::string_view value;  // as in "DIR"; empty for a switch
  std::string_view help;   // gives the default
  Repeat repeat = Repeat::once;
  char letter = 0;  // the short form, if it has one
};

struct Arguments {
  // Each flag that was given, with its values in order. A switch has none.
  std::map<std::string, std::vector<std::string>, std::less<>> flags;
  std::vector<std::string> operands;
  bool has_command = false;  // the operands came after `--`

  bool has(std::string_view flag) const { return flags.contains(flag); }
  std::optional<std::string> value(std::string_view flag) const;
  std::vector<std::string> values(std::string_view flag) const;
  bool wants_json() const { return has("json"); }
};

struct Subcommand {
  std::string_view name;  // one or two words, as in "op show"
  // As in "", "OP", "[FILE]", "SRC DST" and "[ENV...]", or one of the constants below. The number
  // of operands is checked against this.
  std::string_view operands;
  std::string_view summary;
  std::string_view example;
  std::vector<Flag> flags;  // besides --json and --help, which all have
  // Returns the exit code. An Error that it throws is shown, and the exit code is 125.
  int (*run)(const Arguments&) = nullptr;

  std::vector<Flag> all_flags() const;
};

// Everything after `--`, or from the first word that is no flag, byte for byte.
inline constexpr std::string_view command_operands = "-- CMD...";
// One word, which flags may come before and after, and then a command.
inline constexpr std::string_view environment_and_command = "ENV -- CMD...";
// Any number of words, as a command only after `--`.
inline constexpr std::string_view destination_or_command = "DESTINATION | -- CMD...";

}  // namespace provost::cli
