#include "store/table_copy.h"

#include <utility>

#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace provost {
namespace {

constexpr std::size_t most_rows_at_once = 100;
constexpr std::size_t most_bytes_at_once = 4 * mebibyte;

struct CopiedColumn {
  std::string name;
  bool is_number = false;
};

class TableCopy {
 public:
  TableCopy(Reader& source, Transaction& target, std::string table)
      : source_(source), target_(target), table_(std::move(table)) {
    source.for_each("SELECT name, type FROM pragma_table_info($1)", {table_}, [&](const Row& row) {
      columns_.push_back({std::string(row.text(0)), row.text(1) == "BIGINT"});
    });
  }

  std::int64_t run() {
    target_.execute("DELETE FROM " + table_);
    std::vector<std::string> selected;
    for (const CopiedColumn& column : columns_) {
      selected.push_back(fmt::format("{0}, {0} IS NULL", column.name));
    }
    source_.for_each("SELECT " + join(selected, ", ") + " FROM " + table_, {},
                     [&](const Row& row) { add(row); });
    flush();
    const std::string counting = "SELECT COUNT(*) FROM " + table_;
    const std::optional<std::int64_t> count = source_.find_integer(counting);
    if (target_.find_integer(counting) != count) {
      throw Error("the copy of the table " + table_ + " has another number of rows");
    }
    return count.value_or(0);
  }

 private:
  using Cell = std::variant<std::optional<std::string>, std::int64_t>;

  void add(const Row& row) {
    int place = 0;
    for (const CopiedColumn& column : columns_) {
      if (row.integer(place + 1) != 0) {
        cells_.emplace_back(std::optional<std::string>());
      } else if (column.is_number) {
        cells_.emplace_back(row.integer(place));
      } else {
        cells_.emplace_back(std::optional<std::string>(row.text(place)));
        bytes_ += row.text(place).size();
      }
      place += 2;
    }
    if (cells_.size() == most_rows_at_once * columns_.size() || bytes_ >= most_bytes_at_once) {
      flush();
    }
  }

  void flush() {
    if (cells_.empty()) {
      return;
    }
    std::vector<std::string> column_names;
    for (const CopiedColumn& column : columns_) {
      column_names.push_back(column.name);
    }
    std::string sql = fmt::format("INSERT INTO {} ({}) VALUES ", table_, join(column_names, ", "));
    std::vector<Parameter> parameters;
    for (const Cell& cell : cells_) {
      const std::size_t place = parameters.size() % columns_.size();
      sql += parameters.empty() ? "(" : place == 0 ? "), (" : ", ";
      parameters.push_back(std::visit([](const auto& value) { return Parameter(value); }, cell));
      // A parameter that is NULL has the type of text.
      sql += fmt::format(fmt::runtime(columns_[place].is_number ? "CAST(${} AS BIGINT)" : "${}"),
                         parameters.size());
    }
    target_.for_each(sql + ")", parameters, {});
    cells_.clear();
    bytes_ = 0;
  }

  Reader& source_;
  Transaction& target_;
  const std::string table_;
  std::vector<CopiedColumn> columns_;
  std::vector<Cell> cells_;
  std::size_t bytes_ = 0;
};

}  // namespace

std::uint64_t copy_tables(Reader& source, Transaction& target) {
  std::vector<std::string> tables;
  source.for_each(
      "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' "
      "AND name <> 'store_state'",
      {}, [&](const Row& row) { tables.emplace_back(row.text(0)); });
  std::uint64_t rows = 0;
  for (const std::string& table : tables) {
    rows += TableCopy(source, target, table).run();
  }
  return rows;
}

}  // namespace provost
