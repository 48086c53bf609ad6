#include "base/json_text_writer.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "contract/json.h"
#include "contract/operation.h"

namespace provost {
namespace {

RC_GTEST_PROP(JsonTextWriter, WritesWhatTheCodecDoes,
              (const std::string& bytes, const std::vector<std::string>& words, bool is_call,
               bool is_living, int number)) {
  Operation operation{.operation_id = bytes, .created_at = now()};
  operation.proposal.action =
      is_call ? Action(CallAction{bytes, {R"({"a":[1,"b"]})"}}) : Action(ExecAction{words});
  operation.proposal.environment.reference = is_living ? "dev" : "";
  operation.proposal.labels = {{bytes, bytes}};
  operation.proposal.timeout = Duration(number);
  operation.proposal.checks = {ExitCodeCheck{3}, MetricCheck{.at_most = number / 7.0}};
  operation.reason = bytes;
  operation.warnings = words;
  operation.result.emplace().ending.exit_code = number;
  operation.call.attempts.resize(words.size());
  RC_ASSERT(JsonTextWriter::text_of(operation) == to_json_text(operation));
}

}  // namespace
}  // namespace provost
