#include "execution/workspace/patch/folder_transaction.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <set>
#include <thread>

#include "base/encoding.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/text.h"
#include "execution/workspace/patch/patch_path.h"

namespace provost {
namespace {

// Beyond this, syncing the whole file system is faster than syncing each file.
constexpr std::size_t most_single_syncs = 100;

Descriptor open_locked(const std::string& path, Duration patience) {
  Descriptor folder = open_folder(path);
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (flock(folder.get(), LOCK_EX | LOCK_NB) < 0) {
    if (errno != EWOULDBLOCK) {
      throw SystemError(errno, "lock", path);
    }
    if (std::chrono::steady_clock::now() >= deadline) {
      throw Error(ErrorKind::conflict,
                  "another apply holds the lock on this folder; try again when it has ended");
    }
    std::this_thread::sleep_for(Duration(10));
  }
  return folder;
}

std::string resolved(const std::string& path) {
  const std::optional<std::string> real = real_path(path);
  if (!real) {
    throw SystemError(errno, "resolve", path);
  }
  return *real;
}

// Puts off Ctrl-C and its like until the folder is whole again.
class HeldSignals {
 public:
  HeldSignals() {
    sigset_t held;
    sigemptyset(&held);
    for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
      sigaddset(&held, number);
    }
    pthread_sigmask(SIG_BLOCK, &held, &earlier_);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() { pthread_sigmask(SIG_SETMASK, &earlier_, nullptr); }

 private:
  sigset_t earlier_{};
};

// The moves that carry out some edits, in an order in which each finds room.
class MoveList {
 public:
  MoveList(int folder, const std::vector<Edit>& edits, bool may_exchange)
      : folder_(folder), slot_prefix_(".provost-" + to_hex(random_bytes(4)) + '-') {
    for (const Edit& edit : edits) {
      if (edit.replaces_folder) {
        replaced_folders_.insert(edit.path);
      }
    }
    for (const Edit& edit : edits) {
      if (!edit.after) {
        add({MoveKind::take_out, edit.path, {}, edit.before}, edit);
      }
    }
    for (const Edit& edit : edits) {
      if (edit.after) {
        add_write(edit, may_exchange);
      }
    }
  }

  const std::vector<FolderMove>& moves() const { return moves_; }
  const Edit& edit_of(std::size_t index) const { return *edits_[index]; }

 private:
  void add_write(const Edit& edit, bool may_exchange) {
    if (edit.before && may_exchange) {
      add({MoveKind::exchange, edit.path, {}, edit.before, edit.after}, edit);
      return;
    }
    if (edit.before) {
      add({MoveKind::take_out, edit.path, {}, edit.before}, edit);
    } else if (edit.replaces_folder) {
      add({MoveKind::take_out_folder, edit.path}, edit);
    }
    const std::size_t existing = lasting_folder_of(edit.path).size();
    for (std::size_t slash = edit.path.find('/', existing + 1); slash != std::string::npos;
         slash = edit.path.find('/', slash + 1)) {
      if (made_folders_.insert(edit.path.substr(0, slash)).second) {
        add({MoveKind::make_folder, edit.path.substr(0, slash)}, edit);
      }
    }
    add({MoveKind::put_in, edit.path, {}, std::nullopt, edit.after}, edit);
  }

  // A slot lies as near to its path as it can, to share its file system and its default group.
  void add(FolderMove move, const Edit& edit) {
    move.slot =
        path_below(lasting_folder_of(edit.path), slot_prefix_ + std::to_string(moves_.size()));
    moves_.push_back(std::move(move));
    edits_.push_back(&edit);
  }

  // The innermost folder of `path` that exists now and that no move takes away.
  const std::string& lasting_folder_of(const std::string& path) {
    const auto [found, is_new] = lasting_folders_.try_emplace(parent_of(path));
    if (is_new) {
      for (const std::string& name : split(found->first, '/')) {
        std::string next = path_below(found->second, name);
        if (replaced_folders_.contains(next) ||
            !open_beneath(folder_, next, O_PATH | O_DIRECTORY)) {
          break;
        }
        found->second = std::move(next);
      }
    }
    return found->second;
  }

  int folder_;
  std::string slot_prefix_;
  std::set<std::string> replaced_folders_;
  std::set<std::string> made_folders_;
  std::map<std::string, std::string> lasting_folders_;
  std::vector<FolderMove> moves_;
  std::vector<const Edit*> edits_;
};

}  // namespace

FolderTransaction::FolderTransaction(const std::string& folder, const std::string& journal_folder,
                                     Duration patience, const Faults& faults)
    : folder_(open_locked(folder, patience)),
      journal_(journal_folder, resolved(folder), folder_.get()),
      faults_(faults) {}

void FolderTransaction::recover() {
  if (!journal_.phase()) {
    return;
  }
  const std::vector<FolderMove> moves = journal_.read_moves();
  if (journal_.phase() == ApplyPhase::moving && !moves.empty()) {
    notes_.emplace_back("an earlier apply was interrupted and has been rolled back");
  }
  settle(moves);
}

void FolderTransaction::apply(const std::vector<Edit>& edits) {
  const HeldSignals held;
  try {
    attempt(edits, true);
  } catch (const ExchangeUnsupported&) {
    attempt(edits, false);
  }
}

void FolderTransaction::attempt(const std::vector<Edit>& edits, bool may_exchange) {
  const MoveList list(folder(), edits, may_exchange);
  const std::vector<FolderMove>& moves = list.moves();
  faults_.reach("apply_journal");
  journal_.begin(moves);
  try {
    for (std::size_t index = 0; index < moves.size(); ++index) {
      reach("apply_stage_", index);
      stage(moves[index], list.edit_of(index));
    }
    sync(moves);
    journal_.enter(ApplyPhase::moving);
    for (std::size_t index = 0; index < moves.size(); ++index) {
      reach("apply_move_", index);
      make_move(folder(), moves[index]);
    }
    sync(moves);
    // A file that was saved after the plan looked at it is in a slot now.
    faults_.reach("apply_verify");
    for (const FolderMove& move : moves) {
      if (!took_what_was_expected(folder(), move)) {
        refuse_concurrent_change(move.path);
      }
    }
    faults_.reach("apply_commit");
    journal_.enter(ApplyPhase::committed);
  } catch (const std::exception& error) {
    try {
      settle(moves);
    } catch (const Error& second) {
      throw Error(std::string(error.what()) + "; rolling back failed too (" + second.what() +
                  "), and the next apply in this folder tries again");
    }
    throw;
  }
  try {
    settle(moves);
  } catch (const Error& error) {
    notes_.push_back(std::string("temporary files are left until the next apply: ") + error.what());
  }
}

void FolderTransaction::stage(const FolderMove& move, const Edit& edit) const {
  if (!move.incoming) {
    return;
  }
  const TreeEntry current(folder(), edit.path);
  try {
    const auto content = [&](const ByteSink& sink) { edit.write(current, sink); };
    create_entry(Place::require(folder(), move.slot), move.incoming->mode, content, current);
  } catch (const SystemError& error) {
    throw SystemError(error.code(), "write", shown_path(edit.path));
  } catch (const Error&) {
    if (current.version() != edit.before) {
      refuse_concurrent_change(edit.path);
    }
    throw;
  }
}

// Brings the folder from any phase to one of its two ends, and drops the journal.
void FolderTransaction::settle(const std::vector<FolderMove>& moves) {
  if (journal_.phase() == ApplyPhase::moving) {
    for (std::size_t index = moves.size(); index-- > 0;) {
      reach("apply_undo_", index);
      if (const std::optional<std::string> kept = undo_move(folder(), moves[index])) {
        notes_.push_back(shown_path(moves[index].path) +
                         " was edited in the meantime and is left " +
                         "as it is; what it held before is in " + shown_path(*kept));
      }
    }
    sync(moves);
    journal_.enter(ApplyPhase::staging);
  }
  for (std::size_t index = 0; index < moves.size(); ++index) {
    reach("apply_clean_", index);
    clear_slot(folder(), moves[index]);
  }
  for (const FolderMove& move : moves) {
    if (journal_.phase() == ApplyPhase::committed && move.kind == MoveKind::take_out) {
      remove_empty_parents(folder(), move.path);
    }
  }
  sync(moves);
  journal_.end();
}

void FolderTransaction::sync(const std::vector<FolderMove>& moves) const {
  if (moves.size() > most_single_syncs) {
    check_call(syncfs(folder()), "sync the folder");
    return;
  }
  std::set<std::string> paths;
  for (const FolderMove& move : moves) {
    paths.insert({parent_of(move.path), parent_of(move.slot)});
    if (move.incoming && journal_.phase() == ApplyPhase::staging) {
      paths.insert(move.slot);
    }
  }
  for (const std::string& path : paths) {
    // What cannot be opened is gone or is a symlink; some file systems cannot sync a folder.
    const Descriptor file = open_beneath(folder(), path, O_RDONLY | O_NONBLOCK);
    if (file && fsync(file.get()) < 0 && errno != EINVAL) {
      const int code = errno;
      throw SystemError(code, "sync", shown_path(path));
    }
  }
}

void FolderTransaction::reach(std::string_view step, std::size_t index) const {
  faults_.reach(std::string(step) + std::to_string(index));
}

}  // namespace provost
