// E2B's header transforms and its references to secrets, such as `${e2b.secrets.NAME}`, as grants.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "harness/e2b/egress/prospect.h"
#include "harness/e2b/egress_wish.h"

namespace provost::e2b {

// Shown in place of a header's value.
inline constexpr std::string_view hidden_value = "${e2b.hidden}";

// The most exact host comes first, and literal text is sealed.
std::vector<AddedHeaders> headers_for(Parts& parts, const Prospect& prospect,
                                      const TransformRules& rules, const Audiences& audiences);

// Each reference in a variable becomes its secret's placeholder. Takes out the variables that the
// grant itself sets.
Grants take_secrets_of_variables(Parts& parts, const std::string& tenant,
                                 std::map<std::string, std::string>& variables);

// For the secrets of `grants` that have no hosts of their own. Throws if a secret of either kind
// could never go where it is wanted.
std::vector<SecretRoute> routes_for(Parts& parts, const Prospect& prospect, const Grants& grants);

}  // namespace provost::e2b
