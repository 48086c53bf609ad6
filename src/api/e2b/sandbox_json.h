// Sandboxes as E2B's API takes and shows them.
#pragma once

#include <cstdint>
#include <optional>

#include "api/e2b/call.h"
#include "harness/e2b/sandboxes.h"

namespace provost::e2b {

// The clients choose by this which features they use.
inline constexpr std::string_view envd_version = "0.6.4";

// Throws `invalid`, or `unsupported` for a wish that cannot be met.
SandboxRequest read_sandbox_request(const Call& call);

Duration timeout_of(std::optional<std::uint32_t> seconds);
// Throws `invalid` for less than an hour.
Duration retention_of(std::uint32_t seconds);
std::string idempotency_key_of(const Call& call);

// With what the caller needs to work inside.
json::object connection_json(const Call& call, const Sandbox& sandbox);
json::object summary_json(const Sandbox& sandbox);
json::object detail_json(const Call& call, const Sandbox& sandbox);
json::object metrics_json(const Sandbox& sandbox, const ResourceSample& sample);

}  // namespace provost::e2b
