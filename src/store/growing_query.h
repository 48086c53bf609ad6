// A query that grows by one condition at a time, so that each form of it can have its own index.
#pragma once

#include <string>
#include <vector>

#include "store/connection.h"

namespace provost {

// The values must outlive it.
struct GrowingQuery {
  std::string sql;
  std::vector<Parameter> parameters;

  std::string placeholder(Parameter value) {
    parameters.push_back(value);
    return "$" + std::to_string(parameters.size());
  }
};

}  // namespace provost
