#include "control/ledger/list_query.h"

#include <gmock/gmock.h>

#include "store/schema.h"
#include "support/scratch_folder.h"

namespace provost {
namespace {

using testing::ElementsAre;

std::vector<std::string> listed(Database& database, const OperationFilter& filter,
                                const std::optional<std::string>& subject = {},
                                const std::string& prefix = "", int column = 0) {
  const std::string tenant = "one";
  const GrowingQuery query = operation_list_query(tenant, subject, filter);
  std::vector<std::string> found;
  database.read().for_each(prefix + query.sql, query.parameters,
                           [&](const Row& row) { found.emplace_back(row.text(column)); });
  return found;
}

TEST(OperationList, FindsByLabelWhatAnEarlierSchemaHasStored) {
  const ScratchFolder folder;
  const std::string long_start(300, 'x');
  {
    Database database(folder / "db", schema_migrations().first(7));
    Transaction transaction = database.begin();
    for (const std::string id : {"b", "c", "a"}) {
      transaction.execute(
          "INSERT INTO operations VALUES ('one', $1, 'run', 'agent:ci', '', NULL, 'completed', 0, "
          "$1, $1, '', NULL)",
          {id});
      transaction.execute("INSERT INTO operation_labels VALUES ('one', $1, 'set', $2)",
                          {id, long_start + (id == "b" ? "other" : "")});
    }
    transaction.commit();
  }
  Database database(folder / "db", schema_migrations());
  EXPECT_THAT(listed(database, {.labels = {{"set", long_start}}}), ElementsAre("c", "a"));
  EXPECT_THAT(listed(database, {.labels = {{"set", long_start}}, .before = "c"}, "agent:ci"),
              ElementsAre("a"));
}

TEST(OperationList, EachFilterHasItsIndexAndNeedsNoSorting) {
  const ScratchFolder folder;
  Database database(folder / "db", schema_migrations());
  const std::vector<std::pair<OperationFilter, std::string>> cases{
      {{}, "operations_by_subject"},
      {{.state = OperationState::completed, .before = "a"}, "operations_by_subject"},
      {{.run_id = "run"}, "operations_by_run"},
      {{.environment_id = "env"}, "operations_by_environment"},
      {{.state = OperationState::unknown}, "operations_by_state"},
      {{.labels = {{"a", "b"}}, .before = "a"}, "operation_labels_by_value"}};
  for (const auto& [filter, index] : cases) {
    const auto steps = listed(database, filter, "agent:ci", "EXPLAIN QUERY PLAN ", 3);
    EXPECT_THAT(steps.at(0), testing::HasSubstr(index));
    EXPECT_THAT(steps, testing::Each(testing::Not(testing::HasSubstr("TEMP B-TREE"))));
  }
}

}  // namespace
}  // namespace provost
