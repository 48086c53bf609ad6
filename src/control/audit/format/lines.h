// Reads one line of an audit export.
#pragma once

#include <string>
#include <variant>

#include "control/audit/format/chain.h"

namespace provost {

inline constexpr std::string_view audit_record_type = "audit_record";
inline constexpr std::string_view audit_head_type = "audit_head";

using AuditLine = std::variant<AuditRecord, AuditHead>;

// Throws `invalid`, naming `source`. An unknown field is an error, since no hash would cover it.
AuditLine parse_audit_line(std::string_view text, const std::string& source);

}  // namespace provost
