#include "execution/workspace/collector/patch_writer.h"

#include "base/error.h"
#include "base/files.h"
#include "execution/workspace/collector/base_conflicts.h"
#include "execution/workspace/collector/git_library.h"
#include "execution/workspace/collector/overlay_walk.h"
#include "execution/workspace/collector/test_setup.h"
#include "execution/workspace/patch/binary_literal.h"
#include "execution/workspace/patch/originals.h"
#include "execution/workspace/patch/patch_format.h"
#include "execution/workspace/patch/patch_path.h"

namespace provost {
namespace {

// One side of a change. Text is read once, so its blob id and its hunks agree even on a live base.
struct Side {
  const TreeEntry* entry = nullptr;
  std::optional<FileVersion> version;
  std::optional<std::string> text = "";  // absent if the content is binary or large

  static Side of(const TreeEntry& entry) {
    Side side{&entry};
    if (entry.size() > largest_text_file) {
      side.version = entry.version();
      side.text.reset();
    } else if (entry.has_content()) {
      std::string bytes = entry.bytes();
      side.version = FileVersion{entry.mode(), blob_id_of(bytes)};
      side.text = is_text(bytes) ? std::optional(std::move(bytes)) : std::nullopt;
    }
    return side;
  }

  std::string_view text_or_nothing() const { return text ? std::string_view(*text) : ""; }
};

[[noreturn]] void refuse_size(const std::string& complaint) {
  throw Error(ErrorKind::too_large,
              "cannot make the patch: " + complaint +
                  "; have the command delete what is not needed, or add it to .gitignore first");
}

ChangeKind kind_of(const Side& before, const Side& after) {
  if (!before.version) {
    return ChangeKind::added;
  }
  return after.version ? ChangeKind::modified : ChangeKind::deleted;
}

class PatchWriter {
 public:
  PatchWriter(int base, const WorkspaceLayers& layers, Answer& answer)
      : base_(base), conflicts_(layers, answer), answer_(answer) {}

  void add(const std::string& path, const TreeEntry& base_entry, const TreeEntry& upper_entry) {
    // A file of another size need not be read to be found too large; it may be all holes.
    const bool is_too_large = upper_entry.size() > largest_patched_file;
    if (is_too_large && upper_entry.size() != base_entry.size()) {
      refuse_file(path);
    }
    const Side before = Side::of(base_entry);
    const Side after = Side::of(upper_entry);
    if (before.version == after.version) {
      return;
    }
    if (is_too_large) {
      refuse_file(path);
    }
    record(path, before, after);
    if (before.version && after.version && base_entry.kind() != upper_entry.kind()) {
      write_file(path, before, Side());
      write_file(path, Side(), after);
    } else {
      write_file(path, before, after);
    }
  }

  PatchContents finish() && {
    write_originals();
    contents_.test_setup_changes.insert(contents_.test_setup_changes.end(), changed_tests_.begin(),
                                        changed_tests_.end());
    return std::move(contents_);
  }

 private:
  [[noreturn]] static void refuse_file(const std::string& path) {
    refuse_size(shown_path(path) + " is larger than the limit of " +
                format_size(largest_patched_file));
  }

  void record(const std::string& path, const Side& before, const Side& after) {
    if (contents_.changes.size() == most_changes) {
      refuse_size("more than the limit of " + std::to_string(most_changes) + " files changed");
    }
    const bool conflict = conflicts_.has_conflict(path, *before.entry, *after.entry);
    contents_.changes.push_back({path, kind_of(before, after), conflict});

    const TestImpact impact =
        test_impact_of(contents_.changes.back(), before.text_or_nothing(), after.text_or_nothing());
    auto& list =
        impact == TestImpact::configuration ? contents_.test_setup_changes : changed_tests_;
    if (impact != TestImpact::none && list.size() < most_test_setup_changes) {
      list.push_back(path);
    }
  }

  void write_file(const std::string& path, const Side& before, const Side& after) {
    if (!patch_) {
      patch_ = answer_.begin_item(ArtifactKind::patch, "patch.diff");
    }
    const FileHeader header{path, before.version, after.version};
    patch_(format_header(header));
    const bool is_modified = before.version && after.version;
    if (is_modified && before.version->blob_id == after.version->blob_id) {
      return;
    }
    if (!before.text || !after.text) {
      write_binary(after.version ? after.entry : nullptr);
    } else if (*before.text != *after.text) {
      patch_(format_labels(header));
      write_hunks(*before.text, *after.text, patch_);
      if (is_modified && before.version->mode != FileMode::symlink) {
        originals_.emplace(before.version->blob_id, path);
      }
    }
  }

  void write_binary(const TreeEntry* entry) {
    const TreeEntry nothing;
    const TreeEntry& content = entry != nullptr ? *entry : nothing;
    literal_bytes_ += content.size();
    if (literal_bytes_ > most_literal_bytes) {
      refuse_size("its binary and large files take more than the limit of " +
                  format_size(most_literal_bytes));
    }
    const auto read = [&](const ByteSink& sink) {
      content.read([&](std::string_view bytes) {
        answer_.show_packed(bytes);
        sink(bytes);
      });
    };
    write_literal(content.size(), read, patch_);
  }

  void write_originals() {
    if (originals_.empty()) {
      return;
    }
    const ByteSink item = answer_.begin_item(ArtifactKind::originals, "patch.originals");
    item(originals_header);
    for (const auto& [blob_id, path] : originals_) {
      // A file that has been saved since is no longer the original, and cannot be merged.
      const TreeEntry entry(base_, path);
      const Side original = Side::of(entry);
      if (original.text && original.version && original.version->blob_id == blob_id) {
        item(format_original(*original.text));
      }
    }
  }

  int base_;
  BaseConflicts conflicts_;
  Answer& answer_;
  ByteSink patch_;
  PatchContents contents_;
  std::vector<std::string> changed_tests_;
  std::map<std::string, std::string> originals_;  // a path for each blob id
  std::uint64_t literal_bytes_ = 0;
};

}  // namespace

PatchContents collect_patch(const WorkspaceLayers& layers, Answer& answer) {
  if (layers.base.empty() || layers.changes.empty()) {
    throw Error(ErrorKind::invalid, "a workspace that is written in place has no patch");
  }
  const Descriptor base = open_folder(layers.base);
  std::vector<Descriptor> uppers;
  OpenLayers open{base.get(), {uppers.emplace_back(open_folder(layers.changes)).get()}};
  for (const std::string& earlier : layers.earlier_changes) {
    open.uppers.insert(open.uppers.begin() + 1, uppers.emplace_back(open_folder(earlier)).get());
  }
  PatchWriter writer(base.get(), layers, answer);
  walk_overlay(open, IgnoreRules(layers, base.get(), answer), answer,
               [&](const std::string& path, const TreeEntry& before, const TreeEntry& after) {
                 writer.add(path, before, after);
               });
  return std::move(writer).finish();
}

}  // namespace provost
