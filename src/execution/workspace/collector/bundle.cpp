#include "execution/workspace/collector/bundle.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"
#include "execution/workspace/collector/git_command.h"
#include "execution/workspace/collector/git_folders.h"

namespace provost {
namespace {

constexpr std::uint64_t largest_held_bundle = 8 * mebibyte;
constexpr std::uint64_t largest_searched = 4 * gibibyte;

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
  const auto has_git = [](const std::string& layer) {
    return status_of(layer + "/.git").has_value();
  };
  const bool is_untouched = folders && folders->own == layers.merged + "/.git" &&
                            !has_git(layers.changes) &&
                            std::ranges::none_of(layers.earlier_changes, has_git);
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

// The command that prints the bundle's objects unpacked. Throws if they are too much to search.
GitCommand unpacking_of(GitCommand command) {
  const auto output_of = [&](std::vector<std::string> arguments) {
    command.arguments = std::move(arguments);
    std::string output;
    run_or_throw(command, [&](std::string_view block) { output += block; });
    return output;
  };
  command.input =
      output_of({"rev-list", "--objects", "--no-object-names", "--ignore-missing", "--stdin"});
  std::uint64_t total = 0;
  for (const std::string& size :
       split(output_of({"cat-file", "--batch-check=%(objectsize)"}), '\n')) {
    total += std::min(parse_number<std::uint64_t>(size).value_or(0), largest_searched + 1);
  }
  if (total > largest_searched) {
    throw Error("unpacked, they are more than the " + format_size(largest_searched) +
                " that can be searched");
  }
  command.arguments = {"cat-file", "--batch"};
  command.timeout = std::chrono::minutes(10);
  return command;
}

}  // namespace

void collect_bundle(const WorkspaceLayers& layers, Answer& answer) {
  std::optional<Bundle> bundle;
  std::optional<GitCommand> unpacking;
  try {
    bundle = try_bundle(layers);
    if (bundle && answer.shows_packed()) {
      unpacking = unpacking_of(bundle->command);
    }
  } catch (const Error& error) {
    bundle.reset();
    answer.warn(std::string("commits made inside, if any, are not in commits.bundle: ") +
                error.what());
  }
  if (!bundle) {
    return;
  }
  const ByteSink item = answer.begin_item(ArtifactKind::bundle, "commits.bundle");
  if (unpacking) {
    run_or_throw(*unpacking, [&](std::string_view block) { answer.show_packed(block); });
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
