#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>

#include <gmock/gmock.h>
#include <sqlite3.h>

#include "base/units.h"
#include "store/database.h"
#include "support/error_from.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

// SQLite's own file system, with the writes and syncs of write-ahead logs watched.
class WatchedLog {
 public:
  WatchedLog() : shim_(*system_) {
    current = this;
    shim_.zName = "watched";
    shim_.xOpen = open;
    sqlite3_vfs_register(&shim_, 1);
  }
  WatchedLog(const WatchedLog&) = delete;
  WatchedLog& operator=(const WatchedLog&) = delete;
  ~WatchedLog() {
    sqlite3_vfs_unregister(&shim_);
    sqlite3_vfs_register(system_, 1);
  }

  // Whether a sync has ended that began after this thread's last write.
  bool has_own_writes_on_disk() {
    const std::scoped_lock lock(mutex_);
    return own_last_write <= writes_on_disk_;
  }

  void hold_syncs(bool hold) {
    const std::scoped_lock lock(mutex_);
    is_holding_ = hold;
    changed_.notify_all();
  }

  void await_syncs(int count) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return syncs >= count; });
  }

  std::atomic<int> syncs = 0;  // that have begun
  std::atomic<int> restarts = 0;
  std::atomic<bool> fails = false;

 private:
  static int open(sqlite3_vfs*, const char* name, sqlite3_file* file, int flags, int* granted) {
    const int result = current->system_->xOpen(current->system_, name, file, flags, granted);
    if (result == SQLITE_OK && (flags & SQLITE_OPEN_WAL) != 0) {
      std::call_once(current->has_methods_, [&] {
        current->real_ = current->watching_ = *file->pMethods;
        current->watching_.xWrite = write;
        current->watching_.xSync = sync;
      });
      file->pMethods = &current->watching_;
    }
    return result;
  }

  static int write(sqlite3_file* file, const void* bytes, int size, sqlite3_int64 offset) {
    const int result = current->real_.xWrite(file, bytes, size, offset);
    const std::scoped_lock lock(current->mutex_);
    own_last_write = ++current->writes_;
    current->restarts += offset == 0 ? 1 : 0;
    return result;
  }

  static int sync(sqlite3_file* file, int flags) {
    std::unique_lock lock(current->mutex_);
    const std::uint64_t covered = current->writes_;
    ++current->syncs;
    current->changed_.notify_all();
    current->changed_.wait(lock, [] { return !current->is_holding_; });
    lock.unlock();
    const int result = current->fails ? SQLITE_IOERR_FSYNC : current->real_.xSync(file, flags);
    lock.lock();
    if (result == SQLITE_OK) {
      current->writes_on_disk_ = std::max(current->writes_on_disk_, covered);
    }
    return result;
  }

  static inline WatchedLog* current = nullptr;
  static inline thread_local std::uint64_t own_last_write = 0;

  sqlite3_vfs* system_ = sqlite3_vfs_find(nullptr);
  sqlite3_vfs shim_;
  std::once_flag has_methods_;
  sqlite3_io_methods real_{};
  sqlite3_io_methods watching_{};

  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t writes_ = 0;
  std::uint64_t writes_on_disk_ = 0;
  bool is_holding_ = false;
};

class GroupCommit : public testing::Test {
 protected:
  void SetUp() override { log_.syncs = 0; }

  // Whether it was on disk when its commit returned.
  bool add(Durability durability = Durability::synced, const std::string& body = "") {
    Transaction transaction = database_.begin(durability);
    transaction.execute("INSERT INTO rows VALUES ($1)", {body});
    transaction.commit();
    return log_.has_own_writes_on_disk();
  }

  std::future<bool> add_aside() {
    return std::async(std::launch::async, [this] { return add(); });
  }

  static std::optional<std::int64_t> count_rows(Reader&& reader) {
    return reader.find_integer("SELECT COUNT(*) FROM rows");
  }

  static bool is_pending(const auto& future) {
    return future.wait_for(Duration(20)) == std::future_status::timeout;
  }

  static constexpr std::array<std::string_view, 1> table{"CREATE TABLE rows (body TEXT)"};
  WatchedLog log_;
  ScratchFolder folder_;
  Database database_{folder_ / "db", table};
};

TEST_F(GroupCommit, ALoneCommitMakesOneSyncAndOnlyIfAsked) {
  EXPECT_TRUE(add());
  EXPECT_EQ(log_.syncs, 1);
  database_.begin().commit();
  database_.sync();
  EXPECT_FALSE(add(Durability::deferred));
  EXPECT_EQ(count_rows(database_.read()), 2);
  EXPECT_EQ(log_.syncs, 1);
  database_.sync();
  EXPECT_TRUE(log_.has_own_writes_on_disk());
  EXPECT_EQ(log_.syncs, 2);
}

TEST_F(GroupCommit, CommitsDuringASyncShareTheNextAndNobodyLearnsOfThemBefore) {
  log_.hold_syncs(true);
  std::vector<std::future<bool>> commits;
  commits.push_back(add_aside());
  log_.await_syncs(1);
  while (commits.size() < 8) {
    commits.push_back(add_aside());
  }
  while (count_rows(database_.begin(Durability::deferred)) < 8) {
    std::this_thread::yield();
  }
  auto reading = std::async(std::launch::async, [&] { return count_rows(database_.read()); });
  std::promise<void> has_turn;
  auto unchanging = std::async(std::launch::async, [&] {
    Transaction transaction = database_.begin();
    has_turn.set_value();
    transaction.commit();
  });
  has_turn.get_future().wait();
  EXPECT_EQ(count_rows(database_.begin(Durability::deferred)), 8);
  EXPECT_TRUE(is_pending(reading));
  EXPECT_TRUE(is_pending(unchanging));
  EXPECT_TRUE(std::ranges::all_of(commits, is_pending<std::future<bool>>));

  log_.hold_syncs(false);
  for (std::future<bool>& commit : commits) {
    EXPECT_TRUE(commit.get());
  }
  EXPECT_EQ(reading.get(), 8);
  EXPECT_EQ(log_.syncs, 2);
}

TEST_F(GroupCommit, EachCommitIsOnDiskWhenItReturnsAlsoAcrossRestartsOfTheLog) {
  std::atomic<int> rows = 0;
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      while (log_.restarts < 4 && ++rows < 20'000) {
        EXPECT_TRUE(add(Durability::synced, std::string(32 * kibibyte, 'x')));
      }
    });
  }
  threads.clear();
  EXPECT_GE(log_.restarts, 4);
  EXPECT_EQ(count_rows(database_.read()), rows);
}

TEST_F(GroupCommit, AFailedSyncFailsAllWhoWaitAndAllWhoFollow) {
  log_.hold_syncs(true);
  std::future<bool> leader = add_aside();
  log_.await_syncs(1);
  std::future<bool> follower = add_aside();
  log_.fails = true;
  log_.hold_syncs(false);
  EXPECT_THROW(leader.get(), Error);
  EXPECT_THROW(follower.get(), Error);

  log_.fails = false;
  EXPECT_THAT(error_from([&] { add(Durability::deferred); }, ErrorKind::internal),
              testing::HasSubstr("restart the daemon"));
  EXPECT_THROW(count_rows(database_.read()), Error);
  EXPECT_THROW(database_.sync(), Error);
}

}  // namespace
}  // namespace provost
