#include "cli/help.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/text.h"

namespace provost::cli {
namespace {

constexpr std::size_t page_width = 100;
constexpr std::size_t text_column = 28;
constexpr std::size_t column_of_steps = 44;

constexpr std::string_view introduction =
    "Provost runs a command in a sandbox, leaves your files untouched, and proves the result.\n\n";

constexpr std::string_view conclusion = R"(
`provost COMMAND --help` gives its flags and their defaults. Every command takes --json.

Example:
  provost run --check 'npm test' --only 'src/**' -- ./fix.sh

Variables:
  PROVOST_HOME              State, keys, the socket and config.yaml. Default: the XDG folders.
  PROVOST_TOKEN             Act as this token's holder. Default: as the owner.
  PROVOST_URL               A server, as in http://127.0.0.1:7420. Default: this home's daemon.

Exit codes of a run:
  the command's own         It ran and no check was declared; 128 + N after signal N.
  0, 121                    Checks were declared: verified, failed.
  120, 122                  Denied; waiting for approval.
  123                       Nobody can tell yet: unknown or inconclusive.
  124                       Timeout.
  125                       Provost could not do it.
)";

constexpr std::string_view about_browser = R"(
`provost browser VERB --help` gives its flags. Every verb takes --json.

Example:
  provost env create --name web --kind browser --allow shop.test
  provost browser navigate web https://shop.test/ --snapshot
  provost browser click web e5 --expect-text 'Thank you'
)";

constexpr std::string_view about_desktop = R"(
`provost desktop VERB --help` gives its flags. Every verb takes --json.

Example:
  provost env create --name gui --kind desktop --start xcalc
  provost desktop screenshot gui -o screen.png
  provost desktop click gui 310,220 --window Calculator
)";

// `line` is what the first line starts with.
std::string wrapped(std::string line, std::string_view text, std::size_t indent) {
  std::string lines;
  for (const std::string& word : split(text, ' ')) {
    const bool is_fresh = line.empty() || line.ends_with(' ');
    if (!is_fresh && line.size() + 1 + word.size() > page_width) {
      lines += std::exchange(line, std::string(indent, ' ')) + "\n";
    } else if (!is_fresh) {
      line += ' ';
    }
    line += word;
  }
  return lines + line + "\n";
}

std::string entry(const std::string& term, std::string_view text,
                  std::size_t column = text_column) {
  std::string start = "  " + term + "  ";
  start.resize(std::max(start.size(), column), ' ');
  return wrapped(start, text, column);
}

std::string with_operand(std::string start, std::string_view operand) {
  return operand.empty() ? start : start.append(" ").append(operand);
}

std::string_view first_sentence(std::string_view text) {
  const std::size_t end = text.find(". ");
  return end == std::string_view::npos ? text : text.substr(0, end + 1);
}

}  // namespace

std::string overview(const std::vector<Subcommand>& catalog, std::string_view group) {
  std::string page(group.empty() ? introduction : "");
  page += "Usage: provost COMMAND [flags], or provost --version\n\nCommands:\n";
  std::string_view previous;
  for (const Subcommand& subcommand : catalog) {
    const std::string_view own = subcommand.name.substr(0, subcommand.name.find(' '));
    const bool is_first = std::exchange(previous, own) != own;
    const bool is_of_steps = own == "browser" || own == "desktop";
    if (group.empty() && is_of_steps) {
      const std::string name(own);
      const std::string summary = fmt::format(
          "Take a step in an environment's {0}; `provost {0} --help` lists the verbs.", name);
      page += is_first ? entry(name + " VERB ENV ...", summary) : "";
    } else if (group.empty() || subcommand.name.starts_with(std::string(group) + " ")) {
      page += entry(with_operand(std::string(subcommand.name), subcommand.operands),
                    first_sentence(subcommand.summary),
                    is_of_steps || group.find(' ') != group.npos ? column_of_steps : text_column);
    }
  }
  if (group == "browser" || group == "desktop") {
    return page.append(group == "browser" ? about_browser : about_desktop);
  }
  return page.append(group.empty() ? conclusion : "");
}

std::string manual(const Subcommand& subcommand) {
  const std::string usage = "Usage: provost " + std::string(subcommand.name) + " [flags]";
  std::string page = with_operand(usage, subcommand.operands) + "\n\n";
  page += wrapped("", subcommand.summary, 0) + "\nFlags:\n";
  for (const Flag& flag : subcommand.all_flags()) {
    const std::string letter = flag.letter != 0 ? std::string{'-', flag.letter, ',', ' '} : "";
    page += entry(with_operand(letter + "--" + std::string(flag.name), flag.value),
                  std::string(flag.help) + (flag.repeat == Repeat::many ? " Repeatable." : ""));
  }
  return page.append("\nExample:\n  ").append(subcommand.example).append("\n");
}

}  // namespace provost::cli
