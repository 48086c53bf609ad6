// `cp` and `file`: the files of a living environment.

#include <unistd.h>

#include <algorithm>

#include "base/codec.h"
#include "base/numbers.h"
#include "base/text.h"
#include "cli/catalog.h"
#include "cli/copy.h"
#include "cli/operation_call.h"
#include "cli/terminal.h"
#include "contract/file_listing.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

constexpr Flag timeout_flag{"timeout", "T", "Give up after this long. Default: 1h."};
constexpr Flag id_flag{"operation-id", "ID",
                       "Sent again, it gives the first outcome. Default: a new id."};

constexpr Flag file_user_flag{
    "user", "USER", "Act as this user, whose home `~` then is. Default: the environment's own."};

Proposal proposal_for(const Arguments& arguments, FileAction action) {
  action.path = arguments.operands.size() > 1 ? arguments.operands[1] : ".";
  action.recursive = arguments.has("recursive");
  action.user = arguments.value("user").value_or("");
  action.content_hash = arguments.value("hash").value_or("");
  Proposal proposal{.operation_id = arguments.value("operation-id").value_or(""),
                    .action = std::move(action),
                    .environment = {.reference = arguments.operands.front()}};
  if (proposal.environment.reference.empty()) {
    refuse_input("the environment's name is empty");
  }
  if (const std::optional<std::string> timeout = arguments.value("timeout")) {
    proposal.timeout = parse_duration(*timeout);
  }
  proposal.validate();
  return proposal;
}

int act(const Arguments& arguments, FileAction action) {
  const bool with_input = action.verb == FileVerb::write;
  return call::carry_out(arguments, proposal_for(arguments, std::move(action)), with_input);
}

// For the actions that print JSON of their own, which --json then passes on as it is.
int act_by_line(const Arguments& arguments, FileAction action,
                std::string (*format_line)(std::string_view)) {
  std::string pending;
  const auto take = [&](Stream stream, std::string_view bytes) {
    if (stream == Stream::standard_error) {
      write_all(STDERR_FILENO, printable_lines(bytes));
    } else if (arguments.wants_json()) {
      print(bytes);
    } else {
      pending += bytes;
      const std::size_t whole = pending.rfind('\n') + 1;
      std::string text;
      for (const std::string& line : split(std::string_view(pending).substr(0, whole), '\n')) {
        text += format_line(line);
      }
      pending.erase(0, whole);
      print(text);
    }
  };
  const call::Outcome outcome =
      call::stream(proposal_for(arguments, std::move(action)), {.output = take});
  return call::report({}, outcome);
}

std::string format_entry(std::string_view line) {
  const std::string_view listed = entry_on_line(line);
  if (listed.empty()) {
    return "";
  }
  const auto entry = from_json_text<FileEntry>(listed, "the listing");
  const std::string size = entry.type == FileType::file ? std::to_string(entry.size) : "-";
  constexpr std::size_t size_width = 12;
  return printable(entry.mode) +
         std::string(size_width - std::min(size.size(), size_width - 1), ' ') + size + "  " +
         format_to_the_second(entry.modified_at) + "  " + printable(entry.path) +
         (entry.type == FileType::folder ? "/" : "") +
         (entry.target ? " -> " + printable(*entry.target) : "") + "\n";
}

std::string format_details(std::string_view line) {
  const auto details = from_json_text<DetailedEntry>(line, "the entry");
  return printable(details.owner + ":" + details.group) + "  " + format_entry(line);
}

std::string format_event(std::string_view line) {
  const auto event = from_json_text<FileEvent>(line, "the event");
  return std::string(name_of(event.event)) + " " + printable(event.path) + "\n";
}

int read_bytes(const Arguments& arguments) {
  FileAction action{.verb = FileVerb::read,
                    .offset = parse_size(arguments.value("offset").value_or("0"))};
  if (const std::optional<std::string> size = arguments.value("size")) {
    action.size = parse_size(*size);
  }
  return act(arguments, std::move(action));
}

int write_bytes(const Arguments& arguments) {
  return act(arguments, {.verb = FileVerb::write, .mode = arguments.value("mode").value_or("")});
}

int edit(const Arguments& arguments) {
  if (!arguments.has("old") || !arguments.has("new")) {
    refuse_input("`file edit` needs both --old and --new; --new '' deletes the text");
  }
  return act(arguments, {.verb = FileVerb::edit,
                         .old_text = arguments.value("old").value_or(""),
                         .new_text = arguments.value("new").value_or(""),
                         .all = arguments.has("all")});
}

int list_files(const Arguments& arguments) {
  const std::optional<std::string> levels = arguments.value("depth");
  const std::uint32_t depth = parse_number<std::uint32_t>(levels.value_or("")).value_or(0);
  if (levels && depth == 0) {
    refuse_input("--depth must be a number from 1 on");
  }
  return act_by_line(arguments, {.verb = FileVerb::list, .depth = depth}, format_entry);
}

int show_status(const Arguments& arguments) {
  return act_by_line(arguments, {.verb = FileVerb::stat}, format_details);
}

int make_new_folder(const Arguments& arguments) {
  return act(arguments, {.verb = FileVerb::mkdir});
}

int move(const Arguments& arguments) {
  return act(arguments, {.verb = FileVerb::move, .destination = arguments.operands.at(2)});
}

int remove(const Arguments& arguments) {
  return act(arguments, {.verb = FileVerb::remove});
}

int watch(const Arguments& arguments) {
  return act_by_line(arguments, {.verb = FileVerb::watch}, format_event);
}

Flag recursive_flag(std::string_view help) {
  return {"recursive", "", help, Repeat::once, 'r'};
}

}  // namespace

std::vector<Subcommand> file_subcommands() {
  return {
      {"cp",
       "SRC DST",
       "Copy a file, a symlink or a folder, with its modes. Either side may be ENV:PATH. It goes "
       "into DST if that is a folder; SRC/. copies what is in a folder.",
       "provost cp ./data dev:inputs/",
       {timeout_flag, call::no_wait_flag},
       copy},
      {"file read",
       "ENV PATH",
       "Print a file of a living environment. A relative path starts at the workspace.",
       "provost file read dev src/app.py",
       {{"offset", "SIZE", "Start at this byte. Default: 0."},
        {"size", "SIZE", "Print no more than this. Default: all."},
        file_user_flag,
        timeout_flag},
       read_bytes},
      {"file write",
       "ENV PATH",
       "Replace a file with standard input, at once or not at all. Missing folders are made.",
       "provost file write dev run.sh --mode 755 < run.sh",
       {{"mode", "OCTAL", "Its mode. Default: as it was, or 644."},
        {"hash", "sha256:HEX", "Write nothing unless the input has this hash. Default: any."},
        timeout_flag,
        file_user_flag,
        id_flag},
       write_bytes},
      {"file edit",
       "ENV PATH",
       "Replace a text in a file. The file's line endings are kept.",
       "provost file edit dev app.py --old 'debug = True' --new 'debug = False'",
       {{"old", "TEXT", "The text to replace. Required."},
        {"new", "TEXT", "What takes its place. Required."},
        {"all", "", "Replace it everywhere. Default: it must be there exactly once."},
        {"hash", "sha256:HEX", "Change nothing unless the file has this hash. Default: any."},
        file_user_flag,
        id_flag},
       edit},
      {"file list",
       "ENV [PATH]",
       "List a folder, by default the workspace.",
       "provost file list dev src -r",
       {recursive_flag("List the folders in it too. Default: only this one."),
        {"depth", "N", "List this many levels. Default: 1, or with -r all."},
        file_user_flag},
       list_files},
      {"file stat",
       "ENV PATH",
       "Print a file's owner, mode, size, time and absolute path.",
       "provost file stat dev src/app.py",
       {file_user_flag},
       show_status},
      {"file mkdir",
       "ENV PATH",
       "Make a folder, and those on the way to it. Exits with 5 if it is there already.",
       "provost file mkdir dev build/logs",
       {file_user_flag, id_flag},
       make_new_folder},
      {"file move",
       "ENV PATH NEW-PATH",
       "Give a file or a folder a new path. It replaces a file that is there.",
       "provost file move dev draft.md docs/guide.md",
       {file_user_flag, id_flag},
       move},
      {"file remove",
       "ENV PATH",
       "Remove a file or a folder.",
       "provost file remove dev build -r",
       {recursive_flag("Remove all that is in it too. Default: a folder must be empty."),
        file_user_flag, id_flag},
       remove},
      {"file watch",
       "ENV [PATH]",
       "Print each change to a file or in a folder; with --json, as JSON Lines.",
       "provost file watch dev src -r",
       {recursive_flag("Watch the folders in it too. Default: only this one."), file_user_flag,
        timeout_flag},
       watch}};
}

}  // namespace provost::cli
