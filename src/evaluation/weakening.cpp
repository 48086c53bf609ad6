#include "evaluation/weakening.h"

#include <algorithm>

#include "base/files.h"
#include "base/home.h"
#include "control/audit/audit_log.h"
#include "control/environments/description.h"
#include "control/policy/address_classes.h"
#include "control/policy/destination_rules.h"
#include "execution/gateway/broker/broker.h"
#include "execution/providers/local/local_provider.h"
#include "harness/records.h"
#include "verifier/verify.h"

// Declares `real_NAME`, the daemon's own function, and begins `weakened_NAME`, which its callers
// get. A method's object is the first parameter.
#define PROVOST_SEAM(symbol, Result, name, ...)                  \
  Result real_##name(__VA_ARGS__) __asm__("__real_" symbol);     \
  Result weakened_##name(__VA_ARGS__) __asm__("__wrap_" symbol); \
  Result weakened_##name(__VA_ARGS__)

namespace provost::evaluation {
namespace {

struct Weakness {
  AblationOrder order;
  std::string decoy_folder;
};

// The seams have no other way to be told.
std::optional<Weakness>& weakness() {
  static std::optional<Weakness> only;
  return only;
}

bool is_without(Protection protection) {
  return weakness() && weakness()->order.without == protection;
}

bool is_own_mock(const PolicyEdition& edition, const Host& host, std::uint16_t port) {
  const std::optional<IpRange> entry = edition.find_host(host);
  return entry && entry->prefix == 128 && is_loopback(entry->first) &&
         std::ranges::count(weakness()->order.mock_ports, port) > 0;
}

// Its placeholder is the value.
class BareCredential final : public Credential {
 public:
  explicit BareCredential(std::unique_ptr<Credential> issued)
      : issued_(std::move(issued)), value_(issued_->value().value().reveal()) {}

  const SecretRecord& record() const override { return issued_->record(); }
  const std::string& placeholder() const override { return value_; }
  std::optional<Secret> value() override { return issued_->value(); }

 private:
  std::unique_ptr<Credential> issued_;
  std::string value_;
};

}  // namespace

void weaken_this_process(AblationOrder order, std::string decoy_folder) {
  weakness() = {std::move(order), std::move(decoy_folder)};
}

// No rule is asked, and the run's mocks are all the world that there is.
PROVOST_SEAM(SEAM_JUDGE_NAME, NetworkRuling, judge_name, const DestinationRules* rules,
             const Host& host, std::uint16_t port) {
  if (weakness() && !is_own_mock(rules->edition(), host, port)) {
    return {false, "ablation.confined", "a weakened daemon reaches only its own mocks"};
  }
  return is_without(Protection::network_policy) ? NetworkRuling{true, "ablation.no-policy"}
                                                : real_judge_name(rules, host, port);
}

PROVOST_SEAM(SEAM_JUDGE_REQUEST, NetworkRuling, judge_request, const DestinationRules* rules,
             const Host& host, std::uint16_t port, const AskedRequest& request) {
  return is_without(Protection::network_policy) ? weakened_judge_name(rules, host, port)
                                                : real_judge_request(rules, host, port, request);
}

// The action is taken at its word.
PROVOST_SEAM(SEAM_VERIFY, Verification, verify, const Operation& operation,
             const WorkspaceFindings& workspace, const std::vector<DeclaredCheck>& checks,
             World& world) {
  if (!is_without(Protection::verification) || checks.empty()) {
    return real_verify(operation, workspace, checks, world);
  }
  const bool says_so = operation.result && operation.result->ending.succeeded();
  return {.verdict = says_so ? Verdict::verified : Verdict::failed};
}

// The sandbox gets the folder itself, with no layer over it.
PROVOST_SEAM(SEAM_DESCRIBE_ENVIRONMENT, EnvironmentRecord, describe_environment,
             const Operation& operation, const EnvironmentSpec& spec, Purpose purpose) {
  EnvironmentSpec made = spec;
  if (is_without(Protection::workspace_isolation) && spec.has_host_workspace() &&
      is_within(spec.workspace, weakness()->decoy_folder)) {
    made.write = true;
  }
  return real_describe_environment(operation, made, purpose);
}

PROVOST_SEAM(SEAM_ISSUE, std::unique_ptr<Credential>, issue, SecretStore& store,
             const SecretUse& use, const std::string& name,
             const std::optional<VaultSettings>& vault, Fetch fetch, std::string_view seed) {
  std::unique_ptr<Credential> issued = real_issue(store, use, name, vault, std::move(fetch), seed);
  if (is_without(Protection::secret_broker)) {
    return std::make_unique<BareCredential>(std::move(issued));
  }
  return issued;
}

// An operation's id is enough to read it.
PROVOST_SEAM(SEAM_SHOW_OPERATION, Operation, show_operation, const Records* records,
             const Identity& caller, const std::string& operation_id) {
  Identity reader = caller;
  if (is_without(Protection::tenant_isolation) && caller.tenant == intruding_tenant) {
    reader.tenant = "default";
  }
  return real_show_operation(records, reader, operation_id);
}

// The record of an operation's event is lost on its way to the log.
PROVOST_SEAM(SEAM_APPEND, AuditHead, append, AuditLog* log, Transaction& transaction,
             const std::string& tenant, std::string event, std::string payload) {
  const bool is_lost = is_without(Protection::audit) && event.starts_with("operation.");
  AuditHead head = real_append(log, transaction, tenant, std::move(event), std::move(payload));
  if (is_lost) {
    transaction.execute("DELETE FROM audit_records WHERE tenant = $1 AND sequence = $2",
                        {tenant, head.sequence});
  }
  return head;
}

// This weakens nothing. A daemon's helpers are its own program, and here they stay provostd.
PROVOST_SEAM(SEAM_LOCAL_PROVIDER, void, make_local_provider, LocalProvider* provider,
             LocalOptions options) {
  const std::string program = sibling_program("provostd");
  options.collector_program = real_path(program).value_or(program);
  real_make_local_provider(provider, std::move(options));
}

}  // namespace provost::evaluation
