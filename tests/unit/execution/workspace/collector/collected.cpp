#include "execution/workspace/collector/collected.h"

#include <sys/xattr.h>

#include "base/codec.h"
#include "base/files.h"
#include "base/frame.h"
#include "execution/workspace/collector/collect.h"
#include "execution/workspace/collector/git_folders.h"

namespace provost {

std::vector<std::string> Collected::change_list() const {
  std::vector<std::string> lines;
  lines.reserve(changes.size());
  for (const Change& change : changes) {
    lines.push_back(std::string(name_of(change.change)) + ' ' + change.path +
                    (change.conflict ? " conflict" : ""));
  }
  return lines;
}

Collected decode_answer(int file) {
  lseek(file, 0, SEEK_SET);
  FrameDecoder decoder;
  while (decoder.feed_from(file)) {
  }
  Collected collected;
  std::string no_item;
  std::string* content = &no_item;
  auto last = CollectFrame::item;
  while (const std::optional<Frame> frame = decoder.next()) {
    EXPECT_NE(last, CollectFrame::summary);
    last = frame->type_as<CollectFrame>();
    if (last == CollectFrame::item) {
      const auto item = from_json_text<CollectedItem>(frame->payload, "an item");
      const bool is_file = item.kind == ArtifactKind::file;
      EXPECT_FALSE(is_file ? collected.files.contains(item.path)
                           : collected.items.contains(item.kind));
      content = is_file ? &collected.files[item.path] : &collected.items[item.kind];
    } else if (last == CollectFrame::data) {
      *content += frame->payload;
    } else if (last == CollectFrame::changes) {
      const auto more = from_json_text<std::vector<Change>>(frame->payload, "the changes");
      collected.changes.insert(collected.changes.end(), more.begin(), more.end());
    } else {
      collected.summary = from_json_text<CollectSummary>(frame->payload, "the summary");
    }
  }
  EXPECT_EQ(last, CollectFrame::summary);
  EXPECT_EQ(no_item, "");
  return collected;
}

Collected run_collector(const CollectRequest& request) {
  const Descriptor output = file_holding("");
  collect(request, output.get());
  return decode_answer(output.get());
}

TestWorkspace::TestWorkspace() {
  for (const std::string& folder : {base, upper, merged}) {
    make_folders(folder, 0755);
  }
}

void TestWorkspace::write_upper(const FileTree& before, const FileTree& after, bool opaque) const {
  const auto has_folder = [](const FileTree& tree, const std::string& path) {
    const auto below = tree.lower_bound(path + '/');
    return below != tree.end() && is_within(below->first, path);
  };
  for (const auto& [path, file] : after) {
    const std::size_t slash = path.find('/');
    const bool is_covered = opaque && slash != std::string::npos;
    if (is_covered || !before.contains(path) || before.at(path) != file) {
      write_tree(upper, {{path, file}});
    }
    if (is_covered) {
      set_overlay_attribute(path_below(upper, path.substr(0, slash)), "opaque", "y");
    }
  }
  for (const auto& [path, file] : before) {
    // The whiteout stands at the outermost name that is gone.
    std::string gone;
    for (const std::string& name : split(path, '/')) {
      gone = path_below(gone, name);
      if (!has_folder(after, gone)) {
        break;
      }
    }
    const std::string whiteout = path_below(upper, gone);
    if (!after.contains(gone) && !status_of(whiteout) && !(opaque && !parent_of(gone).empty())) {
      make_folders(parent_of(whiteout), 0755);
      check_call(mknod(whiteout.c_str(), S_IFCHR, 0), "make the whiteout", whiteout);
    }
  }
}

CollectRequest TestWorkspace::request() const {
  const GitFolders git = git_folders_of(base).value_or(GitFolders());
  return {.layers = {.merged = merged,
                     .base = base,
                     .changes = upper,
                     .base_git_folder = git.own,
                     .base_git_common_folder = git.own == git.common ? "" : git.common,
                     .mounted_at = now() + std::chrono::hours(1)},
          .patch = true};
}

void set_overlay_attribute(const std::string& path, const std::string& name,
                           std::string_view value) {
  check_call(
      setxattr(path.c_str(), ("user.overlay." + name).c_str(), value.data(), value.size(), 0),
      "set an attribute of", path);
}

}  // namespace provost
