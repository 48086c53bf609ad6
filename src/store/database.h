// The daemon's database. Safe to use from many threads: writers take turns, and share the syncs
// that follow. Readers wait for no turn.
#pragma once

#include <atomic>
#include <condition_variable>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "store/connection.h"
#include "store/log_syncs.h"

namespace provost {

class Database;
using Parameters = std::initializer_list<Parameter>;

// What both kinds of transaction can do.
class Reader {
 public:
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  void for_each(std::string_view sql, std::span<const Parameter> parameters,
                const RowHandler& on_row);
  void for_each(std::string_view sql, Parameters parameters, const RowHandler& on_row);

  // The first column of a query that gives at most one row.
  std::optional<std::string> find_text(std::string_view sql, Parameters parameters = {});
  std::optional<std::int64_t> find_integer(std::string_view sql, Parameters parameters = {});

 protected:
  Reader() = default;
  ~Reader() = default;

  virtual Connection& connection() = 0;
  virtual void after_rows() {}
};

// A consistent view of what was committed. It stays on its thread. Keep it short: the log cannot be
// reused under it.
//
// A query that finds rows returns only when the synced commits that it may have seen are on disk,
// so nobody is told of an outcome that a power cut could take back. It does not wait inside a
// transaction, whose own commit cannot reach the disk before them.
class Snapshot final : public Reader {
 public:
  Snapshot(Database& database, bool waits_for_syncs);
  ~Snapshot();

 private:
  Connection& connection() override { return *connection_; }
  void after_rows() override;

  Database& database_;
  std::unique_ptr<Connection> connection_;
  bool has_waited_;
};

// Rolls back unless committed. It stays on the thread that began it, and no other can begin until
// it ends.
class Transaction final : public Reader {
 public:
  Transaction(Database& database, Durability durability);
  ~Transaction();

  // Returns how many rows changed.
  std::size_t execute(std::string_view sql, Parameters parameters = {});
  void execute_script(const std::string& sql);
  // If its sync fails, this throws, and so does all later use of the database.
  void commit();

 private:
  Connection& connection() override;

  Database& database_;
  Durability durability_;
  std::unique_lock<std::mutex> turn_;
};

class Database {
 public:
  // Runs the migrations that it lacks, each in one transaction. Throws `unsupported` for a database
  // that has had more migrations than these.
  Database(Engine engine, std::span<const std::string_view> migrations);
  // In that file of SQLite, which is created if need be.
  Database(const std::string& path, std::span<const std::string_view> migrations);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  Transaction begin(Durability durability = Durability::synced) { return {*this, durability}; }
  Snapshot read() { return {*this, true}; }
  // Never waits for the disk. For what is safe to act on early, such as that a token is revoked.
  Snapshot glance() { return {*this, false}; }

  // Puts every deferred commit so far on disk.
  void sync();

 private:
  friend class Snapshot;
  friend class Transaction;

  void migrate(std::span<const std::string_view> migrations);
  std::unique_ptr<Connection> take_reader();
  std::unique_ptr<Connection> take_scarce_reader();
  void return_reader(std::unique_ptr<Connection> reader);
  void watch_server(const std::stop_token& stop);
  void request_checkpoint();
  void run_checkpoints(const std::stop_token& stop);

  const Engine engine_;

  std::mutex writer_mutex_;
  std::atomic<std::thread::id> writing_thread_;
  std::unique_ptr<Connection> writer_;
  // Open throughout, so that the kernel reports to it every failure to write the log back.
  std::unique_ptr<Connection> syncer_;
  LogSyncs syncs_{[this] { syncer_->sync(); }};

  std::mutex readers_mutex_;
  std::vector<std::unique_ptr<Connection>> idle_readers_;
  std::condition_variable reader_returned_;
  std::vector<std::thread::id> reading_threads_;  // one entry for each reader in use

  std::mutex checkpoint_mutex_;
  std::condition_variable_any checkpoint_requested_;
  bool checkpoint_due_ = false;
  std::jthread keeper_;  // folds the log in, or watches the server
};

}  // namespace provost
