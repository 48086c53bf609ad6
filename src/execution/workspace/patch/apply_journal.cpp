#include "execution/workspace/patch/apply_journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "base/codec.h"
#include "base/encoding.h"
#include "base/files.h"
#include "base/hash.h"

namespace provost {
namespace {

constexpr int journal_version = 1;

struct JournalRecord {
  int version = journal_version;
  std::string folder;
  std::string folder_identity;
  std::vector<FolderMove> moves;

  static void describe(auto& self, auto& field) {
    field("version", self.version, required);
    field("folder", self.folder);
    field("folder_identity", self.folder_identity);
    field("moves", self.moves);
  }
};

// Inode numbers are reused at once, and device numbers change from one boot to the next.
std::string identity_of(int folder) {
  struct statx status{};
  check_call(statx(folder, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status),
             "look at a folder");
  if ((status.stx_mask & STATX_BTIME) == 0) {
    return std::to_string(status.stx_ino);
  }
  return std::to_string(status.stx_btime.tv_sec) + '.' + std::to_string(status.stx_btime.tv_nsec);
}

}  // namespace

ApplyJournal::ApplyJournal(const std::string& journal_folder, const std::string& real_folder,
                           int folder)
    : folder_(real_folder), folder_identity_(identity_of(folder)) {
  Sha256 name;
  name.update(real_folder);
  stem_ = journal_folder + '/' + to_hex(name.raw_digest());
  for (const ApplyPhase phase : {ApplyPhase::staging, ApplyPhase::moving, ApplyPhase::committed}) {
    if (status_of(file_in(phase))) {
      phase_ = phase;
    }
  }
}

std::vector<FolderMove> ApplyJournal::read_moves() const {
  const std::string file = file_in(phase_.value());
  auto record = from_json_text<JournalRecord>(read_file(file, 4 * gibibyte), file);
  if (record.version != journal_version) {
    throw Error(ErrorKind::unsupported,
                file +
                    " records an unfinished apply by another version of Provost; finish it with "
                    "that version");
  }
  if (record.folder_identity != folder_identity_) {
    record.moves.clear();
  }
  return std::move(record.moves);
}

void ApplyJournal::begin(const std::vector<FolderMove>& moves) {
  const JournalRecord record{journal_version, folder_, folder_identity_, moves};
  make_folders(parent_of(stem_));
  replace_file_durably(file_in(ApplyPhase::staging), to_json_text(record));
  phase_ = ApplyPhase::staging;
}

void ApplyJournal::enter(ApplyPhase phase) {
  const std::string file = file_in(phase_.value());
  const std::string renamed = file_in(phase);
  check_call(std::rename(file.c_str(), renamed.c_str()), "rename", file);
  phase_ = phase;
  sync_folder(parent_of(stem_));
}

void ApplyJournal::end() {
  const std::string file = file_in(phase_.value());
  check_call(unlink(file.c_str()), "remove", file);
  phase_.reset();
}

std::string ApplyJournal::file_in(ApplyPhase phase) const {
  return (stem_ + '.').append(name_of(phase));
}

}  // namespace provost
