#include "cli/cancel_matching.h"

#include <algorithm>

#include "cli/client.h"
#include "cli/exit_code.h"
#include "cli/flag_values.h"
#include "cli/reply.h"
#include "contract/rerun.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

std::string format_outcomes(const std::vector<Observation>& outcomes) {
  std::vector<Row> rows;
  for (const Observation& outcome : outcomes) {
    rows.push_back({outcome.operation_id, outcome.summary});
  }
  return format_table(rows);
}

}  // namespace

int cancel_matching(const Arguments& arguments) {
  Cancellation which{.run_id = arguments.value("run-id")};
  for_each_value(arguments, "label",
                 [&](const std::string& pair) { add_pair(which.labels, pair); });
  if (arguments.operands.empty() == (!which.run_id && which.labels.empty())) {
    refuse_input("`op cancel` takes either OP, or --run-id and --label");
  }
  const auto outcomes = show_reply<std::vector<Observation>>(
      arguments, Client().post("/v1/cancellations", to_json_text(which)), format_outcomes);
  if (outcomes.empty()) {
    remark("no live operation matches");
  }
  const auto may_go_on = [](const Observation& outcome) {
    return is_in_flight(outcome.state) || outcome.state == OperationState::unknown;
  };
  return std::ranges::any_of(outcomes, may_go_on) ? exit_cannot_tell : 0;
}

}  // namespace provost::cli
