// One file action in a sandbox, with the paths and the errors that E2B's clients expect.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "contract/file_listing.h"
#include "harness/e2b/inside/workplace.h"

namespace provost::e2b {

// The extended attributes that are a file's metadata start with this.
inline constexpr std::string_view metadata_prefix = "e2b.";

// Dropping it cancels one that only looks, and a write whose input has not ended.
class FileCall {
 public:
  // A `write` without `content` gets it through add_input().
  FileCall(Workplace place, FileAction action, std::optional<Duration> timeout = {});
  FileCall(const FileCall&) = delete;
  FileCall& operator=(const FileCall&) = delete;
  ~FileCall();

  const Workplace& place() const { return place_; }
  const std::string& operation_id() const { return operation_->operation_id(); }

  void add_input(std::string_view bytes, const Wait& wait);
  // Ends its input. These four throw if it has failed: `not_found` only for a missing path.
  void finish(const Wait& wait);
  // The next of what it prints. Empty at the end.
  std::string read(const Wait& wait);
  // The next whole line, if that is there already.
  std::optional<std::string> take_line();
  // Nothing at the end.
  std::optional<std::string> read_line(const Wait& wait);

  // For an action that prints one entry.
  DetailedEntry result(const Wait& wait);
  bool is_over() const { return operation_->progress().finished; }

 private:
  std::string read_present();
  void await_output(const Wait& wait);
  void require_success() const;

  Workplace place_;
  bool needs_caller_;
  std::shared_ptr<LiveOperation> operation_;
  std::uint64_t offset_ = 0;
  std::string lines_;  // that were read
  std::size_t taken_of_lines_ = 0;
};

// A file on its way in. It gets its name only through finish().
class Upload {
 public:
  Upload(Workplace place, const std::string& path,
         const std::map<std::string, std::string>& metadata, Wait wait);
  // `action` has the path, and whatever else a `write` is to have.
  Upload(Workplace place, FileAction action, Wait wait);

  void add(std::string_view bytes);
  DetailedEntry finish();

 private:
  Workplace place_;
  FileAction action_;
  Wait wait_;
  std::optional<FileCall> call_;  // once it is too long to be part of its proposal
};

}  // namespace provost::e2b
