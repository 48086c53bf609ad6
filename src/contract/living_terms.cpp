#include "contract/living_terms.h"

#include "contract/validation.h"

namespace provost {

void LivingTerms::validate() const {
  if (!name.empty()) {
    validate_name(name, "the environment's name");
  }
}

}  // namespace provost
