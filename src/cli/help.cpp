#include "cli/help.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace provost::cli {
namespace {

constexpr std::size_t page_width = 100;
constexpr std::size_t text_column = 28;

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

std::string entry(const std::string& term, std::string_view text) {
  std::string start = "  " + term + "  ";
  start.resize(std::max(start.size(), text_column), ' ');
  return wrapped(start, text, text_column);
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
  for (const Subcommand& subcommand : catalog) {
    if (group.empty() || subcommand.name.substr(0, subcommand.name.find(' ')) == group) {
      page += entry(with_operand(std::string(subcommand.name), subcommand.operands),
                    first_sentence(subcommand.summary));
    }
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
