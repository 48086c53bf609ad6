// One session with a database engine. Everything that differs between engines is behind this.
//
// Statements are plain SQL with parameters written $1, $2 and so on.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

namespace provost {

enum class Durability : std::uint8_t {
  synced,    // on disk when commit returns
  deferred,  // survives the process at once, and a power cut after the next synced commit
};

// A statement's parameter. It borrows text, which must outlive the call.
struct Parameter {
  Parameter(std::int64_t number) : value(number) {}
  Parameter(std::string_view text) : value(text) {}
  Parameter(const std::string& text) : value(std::string_view(text)) {}
  Parameter(const std::optional<std::string>& text) {
    if (text) {
      value = std::string_view(*text);
    }
  }

  std::variant<std::monostate, std::int64_t, std::string_view> value;
};

// Valid only during the call that it is passed to. NULL reads as "" or 0.
class Row {
 public:
  virtual ~Row() = default;

  virtual std::string_view text(int column) const = 0;
  virtual std::int64_t integer(int column) const = 0;
};

// Must not run statements itself.
using RowHandler = std::function<void(const Row&)>;

// One thread uses it at a time.
class Connection {
 public:
  virtual ~Connection() = default;

  // Runs one statement, which stays prepared. Returns how many rows it changed.
  virtual std::size_t run(std::string_view sql, std::span<const Parameter> parameters,
                          const RowHandler& on_row) = 0;
  virtual void run_script(const std::string& sql) = 0;

  virtual void begin_reading() = 0;
  virtual void begin_writing() = 0;
  // False if it has left nothing for sync() to do.
  virtual bool commit() = 0;
  // Puts on disk what any connection has committed by now.
  virtual void sync() = 0;
  // Does nothing outside a transaction.
  virtual void roll_back() noexcept = 0;

  // Whether this connection's last commit left the write-ahead log long enough to fold it in.
  virtual bool wants_checkpoint() const = 0;
  virtual void checkpoint() = 0;
};

// A database has one connection for writing, and opens it first.
enum class ConnectionUse : std::uint8_t { writing, reading };

// Where a database is.
struct Engine {
  std::string name;  // for messages
  std::function<std::unique_ptr<Connection>(ConnectionUse)> open;
  std::size_t most_idle_readers = 0;
  // Its connections are scarce, and the writer must notice soon that it has lost its own. A reader
  // connects only when it is first used.
  bool is_server = false;
};

}  // namespace provost
