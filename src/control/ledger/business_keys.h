// A capability's business key names one effect, under whatever operation id it is asked for. The
// key belongs to the first operation, until that is known to have had no effect or is compensated.
#pragma once

#include <optional>
#include <string>

#include "contract/operation.h"
#include "store/database.h"

namespace provost {

struct KeyHolder {
  Operation operation;
  bool has_same_arguments = false;
};

// Takes the key for the operation, or else says who has it.
std::optional<KeyHolder> claim_business_key(Transaction& transaction, const Operation& operation,
                                            const Resolution& resolution);

// Whether it is certain that the operation has left nothing behind, and never will.
bool is_without_effect(const Operation& operation);

}  // namespace provost
