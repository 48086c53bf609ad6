#include "harness/e2b/inside/file_call.h"

#include "base/codec.h"
#include "base/http/problem.h"
#include "base/text.h"
#include "contract/host_user.h"
#include "harness/observe.h"

namespace provost::e2b {
namespace {

constexpr std::size_t longest_given_content = 64 * kibibyte;
constexpr std::size_t largest_read = 256 * kibibyte;
constexpr std::size_t longest_line = 4 * mebibyte;

bool takes_stream(const FileAction& action) {
  return action.verb == FileVerb::write && !action.content;
}

std::string own_user_of(const EnvironmentSpec& spec) {
  if (!spec.origin.image) {
    return host_user_of(spec.user);
  }
  const std::string& user = spec.user.empty() ? spec.origin.image->user : spec.user;
  return user.empty() ? "0" : user;
}

std::shared_ptr<LiveOperation> submit_file_action(const Workplace& place, FileAction action,
                                                  std::optional<Duration> timeout) {
  // Only for an action that names its user is `~` the home.
  const std::shared_ptr<const EnvironmentRecord>& environment = place.sandbox().environment;
  action.user = place.user().empty() && environment ? own_user_of(environment->spec) : place.user();
  action.path = from_home(action.path);
  if (action.verb == FileVerb::move) {
    action.destination = from_home(action.destination);
  }
  const Input input = takes_stream(action) ? Input::streamed : Input::none;
  return place.submit({.action = std::move(action), .timeout = timeout}, input);
}

int status_for(const Ending& ending, std::string_view complaint) {
  const bool is_full = ending.reason == EndReason::disk_limit ||
                       complaint.ends_with("No space left on device") ||
                       complaint.ends_with("File too large");
  switch (static_cast<FileExit>(ending.exit_code.value_or(0))) {
    case FileExit::not_found:
      return 404;
    case FileExit::forbidden:
      return 403;
    case FileExit::exists:
      return 409;
    default:
      return is_full ? 507 : 400;
  }
}

}  // namespace

FileCall::FileCall(Workplace place, FileAction action, std::optional<Duration> timeout)
    : place_(std::move(place)),
      needs_caller_(action.only_looks() || takes_stream(action)),
      operation_(submit_file_action(place_, std::move(action), timeout)) {}

FileCall::~FileCall() {
  if (needs_caller_ && !is_over()) {
    operation_->interrupts().cancel();
  }
}

void FileCall::add_input(std::string_view bytes, const Wait& wait) {
  if (!feed(*operation_, bytes, wait)) {
    await_outcome(*operation_, wait);
    require_success();
    throw Error("the file was written before all of it had arrived");
  }
}

void FileCall::finish(const Wait& wait) {
  operation_->close_input();
  await_outcome(*operation_, wait);
  require_success();
}

std::string FileCall::read(const Wait& wait) {
  await_output(wait);
  return read_present();
}

std::optional<std::string> FileCall::take_line() {
  std::size_t end = lines_.find('\n', taken_of_lines_);
  while (end == std::string::npos) {
    lines_.erase(0, std::exchange(taken_of_lines_, 0));
    const std::string more = read_present();
    if (more.empty()) {
      return std::nullopt;
    }
    if (lines_.size() > longest_line) {
      throw Error("the sandbox has described a file in more than " + format_size(longest_line));
    }
    end = lines_.append(more).find('\n');
  }
  const std::size_t start = std::exchange(taken_of_lines_, end + 1);
  return lines_.substr(start, end - start);
}

std::optional<std::string> FileCall::read_line(const Wait& wait) {
  while (true) {
    const bool was_over = is_over();
    if (std::optional<std::string> line = take_line(); line || was_over) {
      return line;
    }
    await_output(wait);
  }
}

DetailedEntry FileCall::result(const Wait& wait) {
  finish(wait);
  return from_json_text<DetailedEntry>(take_line().value_or(""), "the sandbox's answer");
}

std::string FileCall::read_present() {
  const bool was_over = is_over();
  std::string bytes = operation_->read_output(Stream::standard_output, offset_, largest_read);
  offset_ += bytes.size();
  if (bytes.empty() && was_over) {
    require_success();
  }
  return bytes;
}

void FileCall::await_output(const Wait& wait) {
  await_progress(*operation_, wait, [&](const LiveOperation::Progress& progress) {
    return progress.output_bytes.front() > offset_;
  });
}

void FileCall::require_success() const {
  const std::shared_ptr<const Operation> outcome = operation_->wait();
  place_.require_result(*outcome);
  const ExecutionResult& result = outcome->result.value();
  // A write that fills the disk to the brim has still happened.
  if (result.ending.exit_code == 0 && !result.partial) {
    return;
  }
  constexpr std::string_view prefix = "provost: ";
  const std::string_view said = trim(result.standard_error.text);
  throw http::Problem(status_for(result.ending, said), said.starts_with(prefix)
                                                           ? std::string(said.substr(prefix.size()))
                                                           : summarize(*outcome));
}

Upload::Upload(Workplace place, const std::string& path,
               const std::map<std::string, std::string>& metadata, Wait wait)
    : Upload(std::move(place), {.path = path}, std::move(wait)) {
  for (const auto& [key, value] : metadata) {
    action_.attributes[std::string(metadata_prefix) + key] = value;
  }
}

Upload::Upload(Workplace place, FileAction action, Wait wait)
    : place_(std::move(place)), action_(std::move(action)), wait_(std::move(wait)) {
  action_.verb = FileVerb::write;
  action_.content = "";
  action_.details = true;
}

// A ticket and an approval bind the content of a short file.
void Upload::add(std::string_view bytes) {
  if (call_) {
    call_->add_input(bytes, wait_);
  } else if (action_.content.value().append(bytes).size() > longest_given_content) {
    const std::string start = std::exchange(action_.content, std::nullopt).value();
    call_.emplace(place_, action_, longest_work).add_input(start, wait_);
  }
}

DetailedEntry Upload::finish() {
  return (call_ ? *call_ : call_.emplace(place_, action_)).result(wait_);
}

}  // namespace provost::e2b
