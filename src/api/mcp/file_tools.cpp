// The tools that read, write, edit and list files, and that read artifacts.

#include "api/mcp/outcome.h"
#include "api/mcp/slice.h"
#include "api/mcp/untrusted_text.h"
#include "base/encoding.h"
#include "base/text.h"
#include "contract/file_listing.h"
#include "harness/records.h"

namespace provost::mcp {
namespace {

constexpr std::size_t most_entries = 200;
constexpr std::size_t most_bytes_of_paths = 12 * kibibyte;
constexpr std::size_t block_of_listing = 256 * kibibyte;
constexpr std::size_t room_for_masks = mebibyte;
constexpr std::string_view start_of_mask = "[secret:";

struct ReadArguments {
  std::string path;
  Range range;

  void validate() const { range.validate(); }
  static void describe(auto& self, auto& field) {
    field("path", self.path, required);
    Range::describe(self.range, field);
  }
};

struct WriteArguments {
  std::string path;
  std::string content;
  std::string mode;

  static void describe(auto& self, auto& field) {
    field("path", self.path, required);
    field("content", self.content, required);
    field("mode", self.mode);
  }
};

struct EditArguments {
  std::string path;
  std::string old_text;
  std::string new_text;
  bool all = false;

  static void describe(auto& self, auto& field) {
    field("path", self.path, required);
    field("old_text", self.old_text, required);
    field("new_text", self.new_text, required);
    field("all", self.all);
  }
};

struct ListArguments {
  std::string path = ".";
  bool recursive = false;
  std::uint64_t offset = 0;

  static void describe(auto& self, auto& field) {
    field("path", self.path);
    field("recursive", self.recursive);
    field("offset", self.offset);
  }
};

struct ArtifactArguments {
  std::string artifact_id;
  Range range;

  void validate() const { range.validate(); }
  static void describe(auto& self, auto& field) {
    field("artifact_id", self.artifact_id, required);
    Range::describe(self.range, field);
  }
};

// What is worth knowing of the observation of a file action.
struct FileOutcome {
  std::string operation_id;
  OperationState state = OperationState::denied;
  std::string summary;
  std::optional<std::string> approval_id;
  std::optional<std::string> next_step;
  std::vector<std::string> warnings;

  static void describe(auto& self, auto& field) {
    field("operation_id", self.operation_id);
    field("state", self.state);
    field("summary", self.summary);
    field("approval_id", self.approval_id);
    field("next_step", self.next_step);
    field("warnings", self.warnings);
  }
};

struct FileRead {
  FileOutcome outcome;
  Slice slice;

  static void describe(auto& self, auto& field) {
    FileOutcome::describe(self.outcome, field);
    Slice::describe(self.slice, field);
  }
};

struct ListedFile {
  std::string path;
  FileType type = FileType::file;
  std::uint64_t size = 0;

  static void describe(auto& self, auto& field) {
    field("path", self.path);
    field("type", self.type);
    field("size", self.size);
  }
};

struct FilesListed {
  FileOutcome outcome;
  std::vector<ListedFile> entries;
  std::optional<std::uint64_t> next_offset;

  static void describe(auto& self, auto& field) {
    FileOutcome::describe(self.outcome, field);
    field("entries", self.entries);
    field("next_offset", self.next_offset);
  }
};

struct ArtifactRead {
  std::string path;
  std::uint64_t size = 0;
  Slice slice;

  static void describe(auto& self, auto& field) {
    field("path", self.path);
    field("size", self.size);
    Slice::describe(self.slice, field);
  }
};

// Fills in the outcome and the result's text. Returns the operation if it has done its work.
std::shared_ptr<LiveOperation> act(Request& request, FileAction action, FileOutcome& outcome,
                                   ToolResult& result) {
  const Clock::time_point deadline = deadline_after(std::nullopt);
  const std::string done = std::string(name_of(action.verb)) + " " + in_backticks(action.path, 300);
  std::shared_ptr<LiveOperation> operation =
      propose_inside(request, {.action = std::move(action), .timeout = request.ceiling().timeout});
  await(request, *operation, deadline, OnAbandon::cancel);
  const Outcome whole = outcome_now(request, *operation);
  const Observation& observation = whole.observation;
  outcome = {observation.operation_id, observation.state, observation.summary,
             observation.approval_id,  whole.next_step,   own_warnings(observation)};
  result.is_error = is_failure(observation);
  const bool has_succeeded = observation.state == OperationState::completed && !result.is_error;
  if (has_succeeded) {
    outcome.summary = done + ": done";
  } else if (observation.result && !observation.result->standard_error.text.empty()) {
    outcome.summary = trim(observation.result->standard_error.text);
  }
  result.text = outcome.summary + (outcome.next_step ? "\nnext: " + *outcome.next_step : "");
  return has_succeeded ? operation : nullptr;
}

ToolResult change_file(Request& request, FileAction action) {
  ToolResult result;
  FileOutcome outcome;
  act(request, std::move(action), outcome, result);
  result.text += warnings_in_words(outcome.warnings);
  result.structured = to_json(outcome);
  return result;
}

ToolResult write_file(Request& request, const json::value& given) {
  auto arguments = arguments_of<WriteArguments>(given);
  return change_file(request, {.verb = FileVerb::write,
                               .path = std::move(arguments.path),
                               .content = std::move(arguments.content),
                               .mode = std::move(arguments.mode)});
}

ToolResult edit_file(Request& request, const json::value& given) {
  auto arguments = arguments_of<EditArguments>(given);
  return change_file(request, {.verb = FileVerb::edit,
                               .path = std::move(arguments.path),
                               .old_text = std::move(arguments.old_text),
                               .new_text = std::move(arguments.new_text),
                               .all = arguments.all});
}

std::string printed_by(const LiveOperation& operation, std::uint64_t offset, std::size_t size) {
  const bool has_more = offset < operation.progress().output_bytes.front();
  return has_more ? operation.read_output(Stream::standard_output, offset, size) : "";
}

// Masks have changed the length, so it tells neither where this part ends nor whether the file
// does.
Slice make_masked_slice(Request& request, FileAction read, const std::string& bytes,
                        ToolResult& result) {
  const std::uint64_t end = read.offset + read.size.value();
  Slice slice = make_slice(bytes, {.size = bytes.size()}, result);
  read.offset = end;
  read.size = 1;
  FileOutcome outcome;
  ToolResult unused;
  const std::shared_ptr<LiveOperation> rest = act(request, std::move(read), outcome, unused);
  if (!rest || !printed_by(*rest, 0, 1).empty()) {
    slice.next_offset = end;
    result.text += "\n" + remark_on_more(end);
  }
  return slice;
}

ToolResult read_file(Request& request, const json::value& given) {
  const auto arguments = arguments_of<ReadArguments>(given);
  const std::size_t size = arguments.range.bytes_needed(arguments.path);
  const FileAction action{.verb = FileVerb::read,
                          .path = arguments.path,
                          .size = size,
                          .offset = arguments.range.offset};
  ToolResult result;
  FileRead read;
  if (const std::shared_ptr<LiveOperation> operation = act(request, action, read.outcome, result)) {
    const std::string bytes = printed_by(*operation, 0, size + room_for_masks);
    if (size <= room_for_masks && bytes.find(start_of_mask) != std::string::npos) {
      read.slice = make_masked_slice(request, action, bytes, result);
      read.outcome.warnings.emplace_back(
          "[secret:NAME] hides a value that the file holds; to write that text back destroys it");
    } else {
      read.slice = make_slice(bytes, arguments.range, result);
    }
  }
  result.text += warnings_in_words(read.outcome.warnings);
  result.structured = to_json(read);
  return result;
}

// The listing is a JSON array with one entry on each line.
void take_entries(const LiveOperation& operation, std::uint64_t first, FilesListed& listed) {
  std::uint64_t index = 0;
  std::size_t bytes = 0;
  for (std::uint64_t offset = 0;;) {
    const std::string block = printed_by(operation, offset, block_of_listing);
    const std::size_t end = block.size() < block_of_listing ? block.size() : block.rfind('\n') + 1;
    if (end == 0) {
      return;
    }
    offset += end;
    for (const std::string& line : split(std::string_view(block).substr(0, end), '\n')) {
      const std::string_view text = entry_on_line(line);
      if (text.empty() || index++ < first) {
        continue;
      }
      if (listed.entries.size() == most_entries || bytes > most_bytes_of_paths) {
        listed.next_offset = index - 1;
        return;
      }
      const auto entry = from_json_text<FileEntry>(text, "the listing");
      bytes += entry.path.size();
      listed.entries.push_back({entry.path, entry.type, entry.size});
    }
  }
}

ToolResult list_files(Request& request, const json::value& given) {
  const auto arguments = arguments_of<ListArguments>(given);
  const FileAction action{
      .verb = FileVerb::list, .path = arguments.path, .recursive = arguments.recursive};
  ToolResult result;
  FilesListed listed;
  if (const auto operation = act(request, action, listed.outcome, result)) {
    take_entries(*operation, arguments.offset, listed);
    result.text = listed.entries.empty() ? "[nothing is there]" : "";
    for (const ListedFile& entry : listed.entries) {
      result.text += printable(entry.path) + (entry.type == FileType::folder ? "/\n" : "\n");
    }
    if (listed.next_offset) {
      result.text += remark_on_more(*listed.next_offset);
    }
  }
  result.text += warnings_in_words(listed.outcome.warnings);
  result.structured = to_json(listed);
  return result;
}

ToolResult read_artifact(Request& request, const json::value& given) {
  const auto arguments = arguments_of<ArtifactArguments>(given);
  const Records& records = request.backend().records;
  const Artifact artifact = records.artifact(request.agent(), arguments.artifact_id);
  bool is_of_page = false;
  try {
    is_of_page = has_page_text(request, require_own(request, artifact.operation_id));
  } catch (const Error& error) {
    throw Error(error.kind(), "there is no artifact " + in_backticks(arguments.artifact_id, 140));
  }
  const OpenArtifact opened = records.open_artifact(request.agent(), arguments.artifact_id);
  const Range& range = arguments.range;
  const std::string bytes =
      read_at(opened.content.get(), range.offset, range.bytes_needed(artifact.path));
  ToolResult result;
  ArtifactRead read{artifact.path, artifact.size, make_slice(bytes, range, result)};
  if (is_of_page) {
    read.path = name_of(artifact.kind);  // a page names its downloads
  }
  if (is_of_page && read.slice.text) {
    result.text = *(read.slice.text = fence(*read.slice.text));
    result.text += read.slice.next_offset ? "\n" + remark_on_more(*read.slice.next_offset) : "";
  }
  result.structured = to_json(read);
  return result;
}

}  // namespace

std::vector<Tool> file_tools() {
  const std::string path = R"("path": {"type": "string",
      "description": "Relative to the project's folder, or absolute in the sandbox."})";
  const std::string range = R"(
      "offset": {"type": "integer", "minimum": 0, "description": "The first byte. Default 0."},
      "size": {"type": "integer", "minimum": 1, "maximum": 65536,
          "description": "Bytes. Default 16384."})";
  static const std::vector<Tool> tools{
      {"read_file",
       "Read a file",
       "Read a file of the sandbox. If there is more, `next_offset` says where to go on. A PNG, "
       "JPEG, GIF or WebP file of up to 3 MiB comes as an image.",
       input_schema("{" + path + "," + range + "}", names("path")),
       outline_of(openapi::shape_of<FileRead>),
       {.is_read_only = true},
       read_file},
      {"write_file",
       "Write a file",
       "Create or replace a file of the sandbox, all at once. Missing folders are made.",
       input_schema("{" + path + R"(, "content": {"type": "string"},
           "mode": {"type": "string", "description": "In octal, as in 755."}})",
                    names("path", "content")),
       outline_of(openapi::shape_of<FileOutcome>),
       {.is_destructive = true, .is_idempotent = true},
       write_file},
      {"edit_file",
       "Edit a file",
       "Replace `old_text` in a file of the sandbox. It must be there exactly once, unless `all` "
       "is true.",
       input_schema("{" + path + R"(, "old_text": {"type": "string"},
           "new_text": {"type": "string"}, "all": {"type": "boolean"}})",
                    names("path", "old_text", "new_text")),
       outline_of(openapi::shape_of<FileOutcome>),
       {.is_destructive = true},
       edit_file},
      {"list_files",
       "List files",
       "List a folder of the sandbox, by default the project's, up to 200 entries at a time.",
       input_schema("{" + path + R"(, "recursive": {"type": "boolean"},
           "offset": {"type": "integer", "minimum": 0, "description": "Entries to skip."}})"),
       outline_of(openapi::shape_of<FilesListed>),
       {.is_read_only = true},
       list_files},
      {"read_artifact",
       "Read an artifact",
       "Read a part of what an operation has stored: its whole output, a check's log, the patch or "
       "a kept file. An image comes as an image.",
       input_schema(R"({"artifact_id": {"type": "string"},)" + range + "}", names("artifact_id")),
       outline_of(openapi::shape_of<ArtifactRead>),
       {.is_read_only = true},
       read_artifact},
  };
  return tools;
}

}  // namespace provost::mcp
