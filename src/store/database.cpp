#include "store/database.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "store/sqlite.h"

namespace provost {
namespace {

// Each takes several syncs and holds up the writers, so under load the log grows instead.
constexpr std::chrono::milliseconds pause_between_checkpoints(200);
constexpr std::chrono::seconds pause_between_looks_at_server(2);
// The readers may all be waiting for the one who waits, so after this there may be twice as many.
constexpr std::chrono::seconds longest_wait_for_reader(20);

}  // namespace

void Reader::for_each(std::string_view sql, std::span<const Parameter> parameters,
                      const RowHandler& on_row) {
  bool has_rows = false;
  connection().run(sql, parameters, [&](const Row& row) {
    has_rows = true;
    on_row(row);
  });
  if (has_rows) {
    after_rows();
  }
}

void Reader::for_each(std::string_view sql, Parameters parameters, const RowHandler& on_row) {
  for_each(sql, std::span(parameters.begin(), parameters.size()), on_row);
}

std::optional<std::string> Reader::find_text(std::string_view sql, Parameters parameters) {
  std::optional<std::string> found;
  for_each(sql, parameters, [&](const Row& row) { found = row.text(0); });
  return found;
}

std::optional<std::int64_t> Reader::find_integer(std::string_view sql, Parameters parameters) {
  std::optional<std::int64_t> found;
  for_each(sql, parameters, [&](const Row& row) { found = row.integer(0); });
  return found;
}

// A server shows a commit only once it is on disk.
Snapshot::Snapshot(Database& database, bool waits_for_syncs)
    : database_(database),
      connection_(database.take_reader()),
      has_waited_(!waits_for_syncs || database.engine_.is_server) {
  try {
    connection_->begin_reading();
  } catch (const std::exception&) {
    database_.return_reader(std::move(connection_));
    throw;
  }
}

Snapshot::~Snapshot() {
  connection_->roll_back();
  database_.return_reader(std::move(connection_));
}

void Snapshot::after_rows() {
  if (!has_waited_ && database_.writing_thread_ != std::this_thread::get_id()) {
    database_.syncs_.wait_for_promised();
    has_waited_ = true;
  }
}

Transaction::Transaction(Database& database, Durability durability)
    : database_(database), durability_(durability) {
  if (database_.writing_thread_ == std::this_thread::get_id()) {
    throw Error("cannot begin a transaction inside another");
  }
  turn_ = std::unique_lock(database_.writer_mutex_);
  database_.syncs_.require_sound();
  database_.writer_->begin_writing();
  database_.writing_thread_ = std::this_thread::get_id();
}

Transaction::~Transaction() {
  if (turn_) {
    database_.writer_->roll_back();
    database_.writing_thread_ = std::thread::id();
  }
}

std::size_t Transaction::execute(std::string_view sql, Parameters parameters) {
  return connection().run(sql, parameters, {});
}

void Transaction::execute_script(const std::string& sql) {
  connection().run_script(sql);
}

void Transaction::commit() {
  Connection& writer = connection();
  LogSyncs& syncs = database_.syncs_;
  // Readers can see it before the statement has returned.
  if (durability_ == Durability::synced) {
    syncs.promise_next();
  }
  std::uint64_t number = 0;
  try {
    number = syncs.count_commit(writer.commit());
  } catch (const std::exception&) {
    syncs.count_commit(true);
    throw;
  }
  const bool wants_checkpoint = writer.wants_checkpoint();
  database_.writing_thread_ = std::thread::id();
  turn_.unlock();
  if (wants_checkpoint) {
    database_.request_checkpoint();
  }
  if (durability_ == Durability::synced) {
    syncs.wait_for(number);
  }
}

Connection& Transaction::connection() {
  if (!turn_) {
    throw Error("cannot use a transaction after its commit");
  }
  return *database_.writer_;
}

Database::Database(const std::string& path, std::span<const std::string_view> migrations)
    : Database(sqlite_engine(path), migrations) {}

Database::Database(Engine engine, std::span<const std::string_view> migrations)
    : engine_(std::move(engine)),
      writer_(engine_.open(ConnectionUse::writing)),
      syncer_(engine_.open(ConnectionUse::reading)) {
  idle_readers_.reserve(engine_.most_idle_readers);
  migrate(migrations);
  keeper_ = std::jthread([this](const std::stop_token& stop) {
    engine_.is_server ? watch_server(stop) : run_checkpoints(stop);
  });
}

Database::~Database() = default;

void Database::sync() {
  syncs_.wait_for_written();
}

void Database::migrate(std::span<const std::string_view> migrations) {
  const auto known = static_cast<std::int64_t>(migrations.size());
  while (true) {
    Transaction transaction = begin();
    transaction.execute_script(
        "CREATE TABLE IF NOT EXISTS store_state (version BIGINT NOT NULL, syncs BIGINT NOT NULL);"
        "INSERT INTO store_state SELECT 0, 0 WHERE NOT EXISTS (SELECT 1 FROM store_state)");
    const std::int64_t version =
        transaction.find_integer("SELECT version FROM store_state").value_or(0);
    if (version == known) {
      return;
    }
    if (version < 0 || version > known) {
      throw Error(ErrorKind::unsupported,
                  engine_.name + " was written by a newer Provost (its schema is version " +
                      std::to_string(version) + ", and this program knows " +
                      std::to_string(known) + "); upgrade Provost or use another PROVOST_HOME");
    }
    transaction.execute_script(std::string(migrations[version]));
    transaction.execute("UPDATE store_state SET version = $1", {version + 1});
    transaction.commit();
  }
}

std::unique_ptr<Connection> Database::take_reader() {
  if (engine_.is_server) {
    return take_scarce_reader();
  }
  {
    const std::scoped_lock lock(readers_mutex_);
    if (!idle_readers_.empty()) {
      std::unique_ptr<Connection> reader = std::move(idle_readers_.back());
      idle_readers_.pop_back();
      return reader;
    }
  }
  return engine_.open(ConnectionUse::reading);
}

std::unique_ptr<Connection> Database::take_scarce_reader() {
  const std::thread::id own = std::this_thread::get_id();
  std::unique_lock lock(readers_mutex_);
  if (writing_thread_ != own && std::ranges::count(reading_threads_, own) == 0) {
    reader_returned_.wait_for(lock, longest_wait_for_reader,
                              [&] { return reading_threads_.size() < engine_.most_idle_readers; });
    if (reading_threads_.size() >= 2 * engine_.most_idle_readers) {
      throw Error(ErrorKind::unavailable,
                  "no session with the database " + engine_.name + " is free");
    }
  }
  if (idle_readers_.empty()) {
    idle_readers_.push_back(engine_.open(ConnectionUse::reading));
  }
  reading_threads_.push_back(own);
  std::unique_ptr<Connection> reader = std::move(idle_readers_.back());
  idle_readers_.pop_back();
  return reader;
}

void Database::return_reader(std::unique_ptr<Connection> reader) {
  const std::scoped_lock lock(readers_mutex_);
  const auto entry = std::ranges::find(reading_threads_, std::this_thread::get_id());
  if (entry != reading_threads_.end()) {
    reading_threads_.erase(entry);
    reader_returned_.notify_one();
  }
  if (idle_readers_.size() < engine_.most_idle_readers) {
    idle_readers_.push_back(std::move(reader));
  }
}

void Database::watch_server(const std::stop_token& stop) {
  std::unique_lock lock(checkpoint_mutex_);
  while (!checkpoint_requested_.wait_for(lock, stop, pause_between_looks_at_server,
                                         [&] { return stop.stop_requested(); })) {
    try {
      begin();
    } catch (const std::exception& error) {
      log_line(error.what());
    }
  }
}

void Database::request_checkpoint() {
  const std::scoped_lock lock(checkpoint_mutex_);
  if (!std::exchange(checkpoint_due_, true)) {
    checkpoint_requested_.notify_one();
  }
}

void Database::run_checkpoints(const std::stop_token& stop) {
  std::unique_lock lock(checkpoint_mutex_);
  while (checkpoint_requested_.wait(lock, stop, [&] { return checkpoint_due_; })) {
    checkpoint_due_ = false;
    lock.unlock();
    try {
      std::unique_ptr<Connection> connection = take_reader();
      connection->checkpoint();
      // The log starts over only when all of it is folded in, which steady writing would prevent
      // for ever. So writers wait for the little that they added during the first pass.
      const std::scoped_lock turn(writer_mutex_);
      connection->checkpoint();
      return_reader(std::move(connection));
    } catch (const std::exception& error) {
      log_line(error.what());
    }
    lock.lock();
    // Commits asked again while it ran.
    checkpoint_due_ = false;
    checkpoint_requested_.wait_for(lock, stop, pause_between_checkpoints, [] { return false; });
  }
}

}  // namespace provost
