#include "cli/patch_remainder.h"

#include <algorithm>
#include <set>

#include "execution/workspace/patch/binary_literal.h"

namespace provost::cli {
namespace {

using Version = std::optional<FileVersion>;
using Contents = std::optional<std::string>;

constexpr std::string_view no_newline = "\\ No newline at end of file\n";

std::string hunk_range(std::string_view text) {
  const std::size_t lines =
      std::ranges::count(text, '\n') + (text.empty() || text.ends_with('\n') ? 0 : 1);
  return (lines == 0 ? "0," : "1,") + std::to_string(lines);
}

std::string marked_lines(char mark, std::string_view text) {
  std::string lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    lines.append(1, mark).append(line);
    if (!line.ends_with('\n')) {
      lines.append("\n").append(no_newline);
    }
    text.remove_prefix(line.size());
  }
  return lines;
}

// Nobody reads it, and a merge compares the contents anew.
std::string hunk_for_whole_file(std::string_view before, std::string_view after) {
  return "@@ -" + hunk_range(before) + " +" + hunk_range(after) + " @@\n" +
         marked_lines('-', before) + marked_lines('+', after);
}

// One of the two patches.
class Source {
 public:
  explicit Source(const PatchFiles& files)
      : file_(files.patch.get()),
        patch_(file_),
        originals_(files.originals ? Originals(files.originals.get()) : Originals()) {}

  const Patch& patch() const { return patch_; }

  // The base's content at this path, if the patch tells it.
  Contents base_text(const std::string& path) const {
    const FilePatch* file = patch_.find(path);
    if (file == nullptr || !file->before) {
      return std::nullopt;
    }
    if (Contents original = originals_.find(file->before->blob_id)) {
      return original;
    }
    // The hunks of a deleted file or of a symlink hold all of it.
    std::string shown = file->body == FilePatch::Body::hunks ? old_lines(*file) : "";
    return blob_id_of(shown) == file->before->blob_id ? Contents(std::move(shown)) : std::nullopt;
  }

  // What the patch makes of the file, unless that is a literal or builds on an unknown base.
  Contents result_text(const FilePatch& file, const Contents& base) const {
    Contents start = file.starts_empty ? Contents("") : base;
    if (file.body == FilePatch::Body::literal || !file.after || !start) {
      return std::nullopt;
    }
    return file.body == FilePatch::Body::hunks ? patch_.patched_text(file, *start) : start;
  }

 private:
  std::string old_lines(const FilePatch& file) const {
    LineReader lines(file_, file.body_begin, file.body_end, "the patch");
    std::string text;
    while (!lines.peek().empty() && text.size() <= largest_text_file) {
      const std::string_view line = lines.take();
      if (line.starts_with('-') || line.starts_with(' ')) {
        text += line.substr(1);
        text += lines.peek() == no_newline ? "" : "\n";
      }
    }
    return text;
  }

  int file_;
  Patch patch_;
  Originals originals_;
};

class RemainderWriter {
 public:
  RemainderWriter(const PatchFiles& earlier, const PatchFiles& later, int folder,
                  const PatchFiles& rest)
      : earlier_(earlier), later_(later), folder_(folder), rest_(rest) {}

  Remainder write() && {
    write_all(rest_.originals.get(), originals_header);
    std::set<std::string> paths;
    for (const Source* source : {&earlier_, &later_}) {
      for (const FilePatch& file : source->patch().files()) {
        paths.insert(file.path);
      }
    }
    for (const std::string& path : paths) {
      consider(path);
    }
    return std::move(remainder_);
  }

 private:
  void consider(const std::string& path) {
    const FilePatch* taken = earlier_.patch().find(path);
    const FilePatch* wanted = later_.patch().find(path);
    const Version& base = (wanted != nullptr ? wanted : taken)->before;
    const Version current = TreeEntry(folder_, path).version();
    if (current == base) {
      taken = nullptr;
    }
    const FileHeader step{path, taken != nullptr ? taken->after : base,
                          wanted != nullptr ? wanted->after : base};
    if (step.before != step.after && current != step.after) {
      write_step(step, taken, wanted);
    }
  }

  // `taken` and `wanted` give its two sides; a null one stands for the base.
  void write_step(FileHeader step, const FilePatch* taken, const FilePatch* wanted) {
    const ChangeKind kind = step.before ? ChangeKind::modified : ChangeKind::added;
    remainder_.changes.push_back({step.path, step.after ? kind : ChangeKind::deleted});
    const auto is_symlink = [](const Version& side) { return side->mode == FileMode::symlink; };
    if (step.before && (!step.after || is_symlink(step.before) != is_symlink(step.after))) {
      put(format_header({step.path, std::exchange(step.before, std::nullopt), std::nullopt}));
      put_literal("");
    }
    if (!step.after) {
      return;
    }
    put(format_header(step));
    if ((step.before ? step.before->blob_id : blob_id_of("")) == step.after->blob_id) {
      return;
    }
    if (wanted != nullptr && wanted->body == FilePatch::Body::literal) {
      write_literal(
          wanted->literal_size,
          [&](const ByteSink& sink) { later_.patch().write_result(*wanted, {}, sink); },
          [&](std::string_view bytes) { put(bytes); });
    } else {
      write_text(step, taken, wanted);
    }
  }

  void write_text(const FileHeader& step, const FilePatch* taken, const FilePatch* wanted) {
    Contents base = later_.base_text(step.path);
    if (!base) {
      base = earlier_.base_text(step.path);
    }
    const Contents after = wanted != nullptr ? later_.result_text(*wanted, base) : base;
    const Contents before = taken != nullptr ? earlier_.result_text(*taken, base) : base;
    if (!after) {
      remainder_.obstacles.push_back(
          {step.path,
           "is as it was at first again, and no patch holds that; put it back yourself"});
    } else if (step.before && before) {
      put(format_labels(step) + hunk_for_whole_file(*before, *after));
      write_all(rest_.originals.get(), format_original(*before));
    } else {
      put_literal(*after);
    }
  }

  void put(std::string_view bytes) const { write_all(rest_.patch.get(), bytes); }

  void put_literal(std::string_view content) const {
    write_literal(
        content.size(), [&](const ByteSink& sink) { sink(content); },
        [&](std::string_view bytes) { put(bytes); });
  }

  Source earlier_;
  Source later_;
  int folder_;
  const PatchFiles& rest_;
  Remainder remainder_;
};

}  // namespace

Remainder write_remainder(const PatchFiles& earlier, const PatchFiles& later, int folder,
                          const PatchFiles& rest) {
  return RemainderWriter(earlier, later, folder, rest).write();
}

}  // namespace provost::cli
