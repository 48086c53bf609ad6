// Which sandboxes a list is to have.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "api/rest/query.h"
#include "harness/e2b/sandbox_record.h"

namespace provost::e2b {

class SandboxFilter {
 public:
  // Throws `invalid`.
  explicit SandboxFilter(const rest::Query& query);

  bool passes(const Sandbox& sandbox) const;

 private:
  std::map<std::string, std::string> metadata_;
  std::vector<std::string> states_;
  std::optional<std::string> template_id_;
  std::optional<Time> started_after_;
};

}  // namespace provost::e2b
