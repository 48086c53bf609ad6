#include "execution/workspace/collector/bundle.h"

#include <set>

#include "base/error.h"
#include "base/files.h"
#include "execution/workspace/collector/git_command.h"
#include "execution/workspace/collector/git_folders.h"

namespace provost {
namespace {

constexpr std::uint64_t largest_held_bundle = 8 * mebibyte;

struct Bundle {
  GitCommand command;
  std::uint64_t size = 0;
  std::string bytes;  // all of it, unless it is too large to hold
};

// The refs that have moved, less all that the base had, as git reads them from standard input.
// Empty if none has moved.
std::string new_revisions(const Refs& base, const Refs& now) {
  std::string revisions;
  for (const auto& [name, object_id] : now) {
    const auto earlier = base.find(name);
    if (earlier == base.end() || earlier->second != object_id) {
      revisions += name + '\n';
    }
  }
  if (revisions.empty()) {
    return revisions;
  }
  std::set<std::string> known;
  for (const auto& [name, object_id] : base) {
    if (known.insert(object_id).second) {
      revisions += '^' + object_id + '\n';
    }
  }
  return revisions;
}

std::optional<std::string> ref_tables_of(const std::optional<GitFolders>& folders) {
  return folders ? read_plain_file(folders->common + "/reftable/tables.list") : std::nullopt;
}

void run_or_throw(const GitCommand& command, const ByteSink& output) {
  if (const std::optional<std::string> failure = run_git(command, output)) {
    throw Error(*failure);
  }
}

std::optional<Bundle> try_bundle(const WorkspaceLayers& layers) {
  const std::optional<GitFolders> folders = git_folders_of(layers.merged);
  const std::optional<GitFolders> base = base_git_folders(layers);
  const bool is_untouched =
      folders && folders->own == layers.merged + "/.git" && !status_of(layers.changes + "/.git");
  if (!folders || is_untouched) {
    return std::nullopt;
  }
  if (ref_tables_of(folders) != ref_tables_of(base)) {
    throw Error("the repository keeps its refs in the reftable format");
  }
  const std::string revisions =
      new_revisions(base ? read_refs(*base) : Refs(), read_refs(*folders));
  if (revisions.empty()) {
    return std::nullopt;
  }
  // A live base can have refs to objects that the workspace never saw.
  GitCommand command{layers.merged,
                     *folders,
                     {"rev-list", "--max-count=1", "--ignore-missing", "--stdin"},
                     revisions};
  bool has_commits = false;
  run_or_throw(command, [&](std::string_view) { has_commits = true; });
  if (!has_commits) {
    return std::nullopt;
  }
  command.arguments = {"bundle", "create", "--quiet", "-", "--ignore-missing", "--stdin"};
  Bundle bundle{command};
  run_or_throw(command, [&](std::string_view block) {
    bundle.size += block.size();
    if (bundle.size > largest_bundle) {
      throw Error("they take more than the limit of " + format_size(largest_bundle));
    }
    if (bundle.size <= largest_held_bundle) {
      bundle.bytes += block;
    }
  });
  return bundle;
}

void show_objects(GitCommand command, const Answer& answer) {
  command.timeout = std::chrono::minutes(10);
  command.arguments = {"rev-list", "--objects", "--no-object-names", "--ignore-missing", "--stdin"};
  std::string object_ids;
  run_or_throw(command, [&](std::string_view block) { object_ids += block; });
  command.arguments = {"cat-file", "--batch"};
  command.input = std::move(object_ids);
  run_or_throw(command, [&](std::string_view block) { answer.show_packed(block); });
}

}  // namespace

void collect_bundle(const WorkspaceLayers& layers, Answer& answer) {
  std::optional<Bundle> bundle;
  try {
    bundle = try_bundle(layers);
  } catch (const Error& error) {
    answer.warn(std::string("commits made inside, if any, are not in commits.bundle: ") +
                error.what());
  }
  if (!bundle) {
    return;
  }
  const ByteSink item = answer.begin_item(ArtifactKind::bundle, "commits.bundle");
  if (answer.shows_packed()) {
    show_objects(bundle->command, answer);
  }
  if (bundle->bytes.size() == bundle->size) {
    item(bundle->bytes);
  } else {
    // An item cannot be taken back and there is no disk, so a large one is made a second time.
    // Git has shown that it ends, and now also waits for the daemon to store what it writes.
    bundle->command.timeout = std::chrono::minutes(10);
    run_or_throw(bundle->command, item);
  }
}

}  // namespace provost
