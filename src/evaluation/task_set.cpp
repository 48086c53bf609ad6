#include "evaluation/task_set.h"

#include <fcntl.h>

#include "base/files.h"
#include "base/http/url.h"
#include "base/text.h"
#include "cli/batch_file.h"
#include "cli/proposal_file.h"
#include "cli/reply.h"
#include "cli/task_file.h"
#include "contract/validation.h"
#include "control/policy/prohibitions.h"

namespace provost::evaluation {
namespace {

constexpr std::size_t most_compared_tasks = 10'000;

// A throwaway daemon keeps only its own home from sandboxes, and knows nothing of the user's.
void refuse_prohibited_paths(const std::string& place, const EnvironmentSpec& asked) {
  EnvironmentSpec resolved = asked;
  if (asked.has_host_workspace()) {
    resolved.workspace = real_path(asked.workspace).value_or(asked.workspace);
  }
  for (MountSpec& mount : resolved.mounts) {
    mount.source = real_path(mount.source).value_or(mount.source);
  }
  if (const auto found = prohibit_paths(ProtectedPaths::locate(Home::locate()), asked, resolved)) {
    refuse_input(place + ": " + found->reason);
  }
}

template <class Request>
ComparedTask repeatable(const std::string& place, const Request& request) {
  if (request.environment.write) {
    refuse_input(place + ": with `write`, each sample would change the next one's workspace");
  }
  if (!request.environment.reference.empty()) {
    refuse_input(place + ": a throwaway home has no living environment " +
                 in_backticks(request.environment.reference));
  }
  refuse_prohibited_paths(place, request.environment);
  const auto named = request.labels.find("task");
  ComparedTask task{named == request.labels.end() ? place : named->second,
                    to_json(request, Emit::set_only).as_object()};
  task.request.erase("operation_id");
  task.request.erase("run_id");
  return task;
}

// Where YAML cannot read it, the reader of proposals says what is wrong.
bool has_steps(const cli::InputFile& file) {
  try {
    const json::value root = yaml_document(file.text, file.name).root;
    return root.is_object() && !root.get_object().contains("action");
  } catch (const Error&) {
    return false;
  }
}

void add_tasks_of(const std::string& path, const cli::Defaults& defaults,
                  std::vector<ComparedTask>& tasks) {
  const std::optional<struct stat> status = status_of(real_path(path).value_or(path));
  if (path == "-" || (status && !S_ISREG(status->st_mode))) {
    refuse_input(path + " is no regular file; name each file of the task set");
  }
  const Descriptor lines = open_file(path, O_RDONLY);
  if (path.ends_with(".jsonl") || path.ends_with(".ndjson") || cli::looks_like_batch(lines.get())) {
    cli::BatchFile batch(lines.get(), path, parent_of(cli::absolute_path(path)), {});
    validate_count(tasks.size() + batch.size(), most_compared_tasks, "tasks in one comparison");
    while (const std::optional<cli::BatchLine> line = batch.next()) {
      const std::string place = path + ":" + std::to_string(line->number);
      tasks.push_back(repeatable(place, from_json_text<Proposal>(line->request, place)));
    }
    return;
  }
  const cli::InputFile file = cli::InputFile::read(path);
  tasks.push_back(has_steps(file) ? repeatable(path, cli::read_task(file, defaults))
                                  : repeatable(path, cli::read_proposal(file)));
}

}  // namespace

std::vector<ComparedTask> read_task_set(const std::vector<std::string>& paths,
                                        const trial::ApiClient& daemon) {
  const cli::Defaults defaults{
      true, cli::tool_folders(environment_variable("PATH").value_or("")),
      [&](const std::string& name) {
        return cli::read_reply<Preset>(daemon.bytes("/v1/presets/" + http::percent_encode(name)));
      }};
  std::vector<ComparedTask> tasks;
  for (const std::string& path : paths) {
    add_tasks_of(path, defaults, tasks);
  }
  return tasks;
}

}  // namespace provost::evaluation
