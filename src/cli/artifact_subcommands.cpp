// `diff` and `artifact`: what an operation left behind.

#include <unistd.h>

#include "base/text.h"
#include "cli/apply_command.h"
#include "cli/artifact_file.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/reply.h"
#include "cli/saved_changes.h"
#include "cli/terminal.h"

namespace provost::cli {
namespace {

constexpr std::size_t largest_json_content = 64 * mebibyte;

struct ShownChanges {
  std::string operation_id;
  std::vector<Change> changes;
  std::string patch;

  static void describe(auto& self, auto& field) {
    field("operation_id", self.operation_id);
    field("changes", self.changes);
    field("patch", self.patch);
  }
};

struct ArtifactWithContent {
  Artifact artifact;
  std::string content;

  static void describe(auto& self, auto& field) {
    Artifact::describe(self.artifact, field);
    field("content", self.content);
  }
};

std::string content_for_json(Client& client, const Artifact& artifact) {
  if (artifact.size > largest_json_content) {
    throw Error(ErrorKind::too_large,
                artifact.path + " is over the limit of " + format_size(largest_json_content) +
                    " for --json; use `provost artifact get " + artifact.artifact_id + " -o FILE`");
  }
  std::string content;
  client.fetch(artifact, [&](std::string_view bytes) { content += bytes; });
  return content;
}

// A patch is read in order to judge it, so it must not be able to hide lines from a terminal.
void print_for_review(Client& client, const Artifact& patch) {
  std::string pending;
  client.fetch(patch, [&](std::string_view bytes) {
    const std::size_t whole_lines = bytes.rfind('\n') + 1;
    if (whole_lines > 0) {
      print(printable_lines(pending.append(bytes.substr(0, whole_lines))));
      pending.clear();
    }
    pending += bytes.substr(whole_lines);
  });
  print(printable_lines(pending));
}

int diff(const Arguments& arguments) {
  Client client;
  const Operation operation = operation_with_changes_of(client, arguments.operands.front());
  const Artifact* patch = operation.find_artifact(ArtifactKind::patch);
  if (const std::optional<std::string> reason = why_changes_are_unknown(operation)) {
    throw Error(ErrorKind::conflict,
                "cannot show what " + printable(operation.operation_id) + " changed: " + *reason);
  }
  if (arguments.wants_json()) {
    print_json(to_json(ShownChanges{operation.operation_id, operation.changes,
                                    patch != nullptr ? content_for_json(client, *patch) : ""}));
  } else if (patch != nullptr && isatty(STDOUT_FILENO) != 0) {
    print_for_review(client, *patch);
  } else if (patch != nullptr) {
    client.fetch(*patch, print);
  }
  if (const auto warning = patch != nullptr ? describe_token_shapes(*patch) : std::nullopt) {
    remark(*warning);
  }
  return 0;
}

std::string format_artifacts(const std::vector<Artifact>& artifacts) {
  std::vector<Row> rows{{"ARTIFACT", "OPERATION", "SIZE", "SCAN", "PATH"}};
  for (const Artifact& artifact : artifacts) {
    rows.push_back({artifact.artifact_id, artifact.operation_id, format_size(artifact.size),
                    std::string(name_of(artifact.scan_status)), artifact.path});
  }
  return format_table(rows);
}

int list_artifacts(const Arguments& arguments) {
  http::Fields query;
  for (const auto& ids : {arguments.operands, arguments.values("operation-id")}) {
    for (const std::string& id : ids) {
      query.push_back({"operation_id", id});
    }
  }
  if (const std::optional<std::string> run_id = arguments.value("run-id")) {
    query.push_back({"run_id", *run_id});
  }
  show_reply<std::vector<Artifact>>(
      arguments, Client().get(http::with_query("/v1/artifacts", query)), format_artifacts);
  return 0;
}

int get(const Arguments& arguments) {
  Client client;
  const std::string reply = client.get(artifact_path(arguments.operands.front()));
  const auto artifact = read_reply<Artifact>(reply);
  if (const std::string path = arguments.value("output").value_or("-"); path != "-") {
    save_artifact(client, artifact, path);
    if (arguments.wants_json()) {
      print_reply(reply);
    }
  } else if (arguments.wants_json()) {
    print_json(to_json(ArtifactWithContent{artifact, content_for_json(client, artifact)}));
  } else {
    client.fetch(artifact, print);
  }
  return 0;
}

int release(const Arguments& arguments) {
  show_reply<Artifact>(
      arguments, Client().post(artifact_path(arguments.operands.front(), "/release")),
      [](const Artifact& artifact) {
        return printable("released " + artifact.artifact_id + " (" + artifact.path + ")") + "\n";
      });
  return 0;
}

}  // namespace

std::vector<Subcommand> artifact_subcommands() {
  return {
      {"diff",
       "OP|ENV",
       "Show all that an operation or an environment changed, as a patch for `git apply`. On a "
       "terminal, "
       "control characters are shown as \\xNN.",
       "provost diff fix-7 | git apply --stat",
       {},
       diff},
      {"artifact list",
       "[OP]",
       "List the artifacts of an operation, of a Run, or of the latest operations.",
       "provost artifact list fix-7",
       {{"operation-id", "ID", "The same as OP. Default: the latest operations."},
        {"run-id", "ID", "Those of this Run. Default: of any."}},
       list_artifacts},
      {"artifact get",
       "ID",
       "Write an artifact's bytes, and check them against its hash. With --json, give its record "
       "and, unless it goes to a file, its `content`.",
       "provost artifact get art_0198c1 -o report.html",
       {{"output", "FILE", "Where to write it. Default: standard output.", Repeat::once, 'o'}},
       get},
      {"artifact release",
       "ID",
       "Let an artifact that its scan has withheld be read as it is, with any secret that it "
       "holds, "
       "by everybody who can see its operation. For the owner and admins.",
       "provost artifact release art_0198c1",
       {},
       release},
  };
}

}  // namespace provost::cli
