// The checks `sql` and `metric`.

#include <deque>

#include <gmock/gmock.h>

#include "base/hash.h"
#include "base/json.h"
#include "verifier/verify.h"

namespace provost {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

// Gives its replies in turn, and the last one from then on. It pauses for no time.
class AnsweringWorld : public World {
 public:
  std::deque<ChannelReply> replies;
  std::vector<ChannelRequest> requests;
  std::size_t interrupted_after = SIZE_MAX;  // requests

  Descriptor open(const Artifact&) override { throw Error("it has no artifacts"); }
  std::unique_ptr<CheckSite> fresh_site(const CommandCheck&, std::size_t) override {
    throw Error("it has no sandboxes");
  }

  ChannelReply ask(const ChannelRequest& request, std::size_t) override {
    requests.push_back(request);
    ChannelReply reply = replies.front();
    if (replies.size() > 1) {
      replies.pop_front();
    }
    return reply;
  }

  bool pause(Duration) override { return requests.size() < interrupted_after; }
};

class WorldCheck : public testing::Test {
 protected:
  // As in "failed: 2 rows, not 3".
  std::string judged(const Check& check, const std::deque<ChannelReply>& replies = {}) {
    world_.replies = replies;
    world_.requests.clear();
    last_ = verify(operation_, {}, {{check, "caller"}}, world_);
    const CheckResult& result = last_.checks.at(0);
    return std::string(name_of(result.status)) + ": " + result.detail;
  }

  static ChannelReply table(const std::string& rows, const std::string& columns = R"("day", "n")",
                            const std::string& is_cut = "false") {
    return {.delivery = Delivery::succeeded,
            .output = R"({"columns": [)" + columns + R"(], "rows": [)" + rows +
                      R"(], "truncated": )" + is_cut + "}"};
  }

  void action_gives(const ChannelReply& reply) {
    operation_.result->standard_output.text = reply.output;
  }

  static ChannelReply answer(const std::string& type, const std::string& result) {
    return {.delivery = Delivery::succeeded,
            .status = 200,
            .output = R"({"status": "success", "data": {"resultType": ")" + type +
                      R"(", "result": )" + result + "}}"};
  }

  static ChannelReply series(const std::vector<std::string>& values) {
    json::array result;
    for (const std::string& value : values) {
      result.push_back(
          json::object{{"metric", json::object{{"pod", std::to_string(result.size())}}},
                       {"value", json::array{1, value}}});
    }
    return answer("vector", canonical_json(result));
  }

  AnsweringWorld world_;
  Verification last_;
  Operation operation_{.result = ExecutionResult{.ending = {.exit_code = 0}}, .ended_at = now()};
  SqlCheck own_query_{.database = "sqlite:/shop.db", .statement = "SELECT day, n FROM sales"};
  MetricCheck metric_{.url = "http://metrics.test/", .query = "a+b", .at_least = 1, .at_most = 2};
};

TEST_F(WorldCheck, ATimeRangeHasItsStartAndNotItsEnd) {
  const SqlCheck february{.time_range = TimeRange{"day", "2026-02-01", "2026-03-01"}};
  const auto with_day = [&](const std::string& day) {
    action_gives(table(R"({"day": "2026-02-10"}, {"day": )" + day + "}"));
    return judged(february);
  };
  for (const char* inside : {R"("2026-02-01")", R"("2026-02-28T23:59:59.999Z")",
                             R"("2026-02-01 00:00:00")", R"("2026-02-01 00:00:00+00")"}) {
    EXPECT_EQ(with_day(inside), "passed: 2 rows");
  }
  for (const std::string outside : {R"("2026-03-01")", R"("2026-01-31T23:59:59Z")",
                                    R"("2026-02-01T00:30:00+01:00")", "null", "20260210"}) {
    EXPECT_THAT(with_day(outside), StartsWith("failed: a row has day " + outside));
  }
  EXPECT_EQ(judged(SqlCheck{.time_range = TimeRange{"at", "2026-02-01", "2026-03-01"}}),
            "failed: the rows have no column `at`");
  EXPECT_THAT(judged(SqlCheck{.time_range = TimeRange{"day", "February", "2026-03-01"}}),
              StartsWith("inconclusive: "));
}

TEST_F(WorldCheck, EveryRowMustHaveTheValueOfEveryFilter) {
  const SqlCheck check{.filters = {{"n", {"1"}}, {"region", {R"("eu")"}}}};
  const auto with_row = [&](const std::string& row) {
    action_gives(table(R"({"n": 1, "region": "eu"}, )" + row));
    return judged(check);
  };
  EXPECT_EQ(with_row(R"({"n": 1, "region": "eu"})"), "passed: 2 rows");
  EXPECT_EQ(with_row(R"({"n": 1, "region": "us"})"), R"(failed: a row has region "us", not "eu")");
  EXPECT_EQ(with_row(R"({"n": 1})"), "failed: the rows have no column `region`");
  action_gives(table(""));
  EXPECT_EQ(judged(check), "failed: there are no rows; `rows: 0` says that this is right");
  EXPECT_EQ(judged(SqlCheck{.filters = check.filters, .rows = 0}), "passed: 0 rows");
}

TEST_F(WorldCheck, RowsMustBeAsManyAsStatedAndNotCut) {
  const std::string two = R"({"n": 1}, {"n": 2})";
  action_gives(table(two));
  EXPECT_EQ(judged(SqlCheck{.rows = 2}), "passed: 2 rows");
  EXPECT_EQ(judged(SqlCheck{.rows = 1}), "failed: 2 rows, not 1");
  EXPECT_EQ(judged(SqlCheck{.rows = 3}), "failed: 2 rows, not 3");
  action_gives(table(two, R"("n")", "true"));
  EXPECT_THAT(judged(SqlCheck{.rows = 2}), StartsWith("failed: the rows were cut after 2"));
}

TEST_F(WorldCheck, ItsOwnStatementOnlyReadsAndIsJudgedInPlaceOfTheAction) {
  const ChannelReply claimed = table(R"({"n": 1})");
  action_gives(claimed);
  own_query_.json = {{"/rows/0/n", {"1"}}};
  EXPECT_THAT(judged(own_query_, {table(R"({"n": 0})")}), StartsWith("failed: /rows/0/n is 0"));
  EXPECT_EQ(judged(own_query_, {claimed}), "passed: 1 row");
  EXPECT_EQ(std::get<SqlCall>(world_.requests.at(0)).read_only, true);
  EXPECT_EQ(last_.evidence.at(1).content_hash, sha256(claimed.output));
}

TEST_F(WorldCheck, EqualRowsMayDifferInOrderAndInTheNamesOfColumns) {
  own_query_.equals_result = true;
  const auto against_one_and_two = [&](const std::string& rows) {
    action_gives(table(rows, R"("total")"));
    return judged(own_query_, {table(R"({"n": 1}, {"n": 2})", R"("n")")});
  };
  EXPECT_EQ(against_one_and_two(R"({"total": 2}, {"total": 1})"), "passed: 2 rows");
  EXPECT_EQ(against_one_and_two(R"({"total": 2})"), "failed: the result lacks the row [1]");
  EXPECT_EQ(against_one_and_two(""), "failed: the result lacks the row [1]");
  EXPECT_THAT(against_one_and_two(R"({"total": 1}, {"total": 2}, {"total": 2})"),
              StartsWith("failed: the result has the row [2]"));
}

TEST_F(WorldCheck, RowsThatCannotBeReadNeitherPassNorFail) {
  own_query_.equals_result = true;
  action_gives(table(""));
  EXPECT_EQ(judged(own_query_, {table("")}), "passed: 0 rows");
  EXPECT_EQ(judged(own_query_, {ChannelReply{.problem = "no route"}}), "inconclusive: no route");
  EXPECT_THAT(judged(own_query_, {table("", "", "true")}), HasSubstr("raise its `max_rows`"));
  EXPECT_EQ(last_.verdict, Verdict::inconclusive);
  action_gives({.output = "{}"});
  EXPECT_EQ(judged(own_query_, {table("")}), "inconclusive: the action's output holds no rows");
}

TEST_F(WorldCheck, EverySeriesMustBeWithinBothBounds) {
  EXPECT_THAT(judged(metric_, {series({"1", "2"})}), StartsWith("passed: "));
  EXPECT_EQ(std::get<HttpCall>(world_.requests.at(0)).url,
            "http://metrics.test/api/v1/query?query=a%2Bb");
  for (const auto& [value, breach] : {std::pair{"0.999", "below 1"},
                                      {"2.001", "above 2"},
                                      {"-Inf", "below 1"},
                                      {"+Inf", "above 2"}}) {
    EXPECT_EQ(judged(metric_, {series({"1", value, "2"})}),
              std::string("failed: it is ") + value + R"( for {"pod":"1"}, )" + breach);
  }
  EXPECT_EQ(judged(metric_, {answer("scalar", R"([1, "2"])")}), "passed: it is 2");
  EXPECT_EQ(judged(metric_, {answer("scalar", R"([1, "3"])")}), "failed: it is 3, above 2");
}

TEST_F(WorldCheck, AMetricThatCannotBeReadNeitherPassesNorFails) {
  ChannelReply cut = series({"1"});
  cut.is_cut = true;
  const std::vector<std::pair<ChannelReply, std::string>> cases{
      {series({}), "no series"},
      {series({"NaN", "1"}), "it is NaN"},
      {answer("matrix", "[]"), "resultType"},
      {cut, "too large"},
      {{.problem = "connection refused"}, "connection refused"},
      {{.status = 400, .output = R"({"status": "error", "error": "bad"})"}, "the query: bad"},
      {{.status = 502, .output = "Bad gateway"}, "Prometheus's reply"}};
  for (const auto& [reply, cause] : cases) {
    EXPECT_THAT(judged(metric_, {reply}), HasSubstr(cause));
    EXPECT_EQ(last_.verdict, Verdict::inconclusive) << cause;
  }
  EXPECT_THAT(judged(metric_, {series({"NaN", "3"})}), StartsWith("failed: it is 3"));
}

TEST_F(WorldCheck, OnlyWithSettleIsItAskedAgainUntilItHolds) {
  const std::deque<ChannelReply> recovering{series({"3"}), series({}), series({"2"})};
  EXPECT_THAT(judged(metric_, recovering), StartsWith("failed: "));
  EXPECT_EQ(world_.requests.size(), 1U);
  metric_.settle = "1h";
  EXPECT_THAT(judged(metric_, recovering), StartsWith("passed: "));
  EXPECT_EQ(world_.requests.size(), 3U);
  metric_.settle = "5ms";
  EXPECT_THAT(judged(metric_, {series({"3"})}), StartsWith("failed: "));
}

TEST_F(WorldCheck, WithForOneGoodReadingIsNotEnough) {
  metric_.lasting = "5ms";
  EXPECT_THAT(judged(metric_, {series({"2"})}), StartsWith("passed: "));
  EXPECT_GT(world_.requests.size(), 1U);
  metric_.lasting = "1h";
  EXPECT_THAT(judged(metric_, {series({"2"}), series({"2"}), series({"3"}), series({"2"})}),
              StartsWith("failed: it is 3"));
  world_.interrupted_after = 3;
  EXPECT_THAT(judged(metric_, {series({"2"})}), HasSubstr("interrupted"));
  EXPECT_EQ(last_.verdict, Verdict::inconclusive);
}

}  // namespace
}  // namespace provost
