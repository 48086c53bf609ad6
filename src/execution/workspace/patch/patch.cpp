#include "execution/workspace/patch/patch.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "contract/collection.h"
#include "execution/workspace/patch/binary_literal.h"
#include "execution/workspace/patch/hunks.h"
#include "execution/workspace/patch/patch_path.h"

namespace provost {
namespace {

constexpr std::string_view patch_name = "the patch";

FilePatch read_file_patch(LineReader& lines) {
  FilePatch file{read_header(lines)};
  file.starts_empty = !file.before;
  if (const std::optional<std::uint64_t> size = open_literal(lines)) {
    file.body = FilePatch::Body::literal;
    file.literal_size = *size;
    file.body_begin = lines.offset();
    skip_literal(lines);
  } else if (lines.peek().starts_with("--- ")) {
    for (const std::string& label : split(format_labels(file), '\n')) {
      if (lines.take() != label) {
        lines.refuse("the hunks of " + shown_path(file.path) + " name another file");
      }
    }
    file.body = FilePatch::Body::hunks;
    file.body_begin = lines.offset();
    skip_hunks(lines);
  } else {
    const std::string empty = blob_id_of("");
    if ((file.before ? file.before->blob_id : empty) !=
        (file.after ? file.after->blob_id : empty)) {
      lines.refuse("the content of " + shown_path(file.path) + " is missing");
    }
  }
  file.body_end = lines.offset();
  return file;
}

void expect_result(const FilePatch& file, const std::string& blob_id) {
  if (!file.after || file.after->blob_id != blob_id) {
    throw Error(ErrorKind::invalid, "the patch does not give " + shown_path(file.path) +
                                        " the content that its header names");
  }
}

}  // namespace

Patch::Patch(int file) : file_(file) {
  struct stat status{};
  check_call(fstat(file, &status), "look at", patch_name);
  if (!S_ISREG(status.st_mode)) {
    throw Error("the patch must be given as a regular file");
  }
  LineReader lines(file, 0, status.st_size, patch_name);
  std::uint64_t literal_bytes = 0;
  while (!lines.peek().empty()) {
    add(read_file_patch(lines));
    literal_bytes += files_.back().literal_size;
    if (files_.size() > most_changes || literal_bytes > most_literal_bytes) {
      lines.refuse("it holds more than " + std::to_string(most_changes) + " files or " +
                   format_size(most_literal_bytes));
    }
  }
  std::ranges::sort(files_, {}, &FilePatch::path);
  check_paths(lines);
}

void Patch::add(FilePatch file) {
  if (!files_.empty() && files_.back().path == file.path && !files_.back().after && !file.before) {
    file.before = files_.back().before;
    files_.pop_back();
  }
  files_.push_back(std::move(file));
}

void Patch::check_paths(const LineReader& lines) const {
  for (auto file = files_.begin(); file != files_.end(); ++file) {
    if (file != files_.begin() && std::prev(file)->path == file->path) {
      lines.refuse("it names " + shown_path(file->path) + " twice");
    }
    const std::string inside = file->path + '/';
    for (auto below = std::ranges::lower_bound(files_, inside, {}, &FilePatch::path);
         below != files_.end() && below->path.starts_with(inside); ++below) {
      if ((file->before && below->before) || (file->after && below->after)) {
        lines.refuse("it has " + shown_path(file->path) + " as both a file and a folder");
      }
    }
  }
}

const FilePatch* Patch::find(std::string_view path) const {
  const auto found = std::ranges::lower_bound(files_, path, std::less<>(), &FilePatch::path);
  return found != files_.end() && found->path == path ? &*found : nullptr;
}

void Patch::write_result(const FilePatch& file, const TreeEntry& original,
                         const ByteSink& sink) const {
  const TreeEntry nothing;
  const TreeEntry& start = file.starts_empty ? nothing : original;
  if (file.body == FilePatch::Body::hunks) {
    if (start.size() > largest_text_file) {
      throw Error(ErrorKind::invalid, "the patch has hunks for " + shown_path(file.path) +
                                          ", which is too large to be a text file");
    }
    sink(patched_text(file, start.bytes()));
    return;
  }
  const bool is_literal = file.body == FilePatch::Body::literal;
  const ByteSource content = [&](const ByteSink& hasher) {
    const ByteSink both = [&](std::string_view block) {
      hasher(block);
      sink(block);
    };
    if (is_literal) {
      LineReader lines(file_, file.body_begin, file.body_end, patch_name);
      read_literal(lines, file.literal_size, both);
    } else {
      start.read(both);
    }
  };
  expect_result(file, blob_id_of(is_literal ? file.literal_size : start.size(), content));
}

std::string Patch::patched_text(const FilePatch& file, std::string_view original) const {
  LineReader lines(file_, file.body_begin, file.body_end, patch_name);
  std::string text = apply_hunks(lines, original);
  expect_result(file, blob_id_of(text));
  return text;
}

}  // namespace provost
