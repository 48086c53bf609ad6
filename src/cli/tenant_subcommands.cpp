// `tenant`: stopping and resuming all of a tenant's agents.

#include "base/text.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/reply.h"
#include "contract/tenant.h"

namespace provost::cli {
namespace {

std::string tenant_path(const Arguments& arguments, const char* below) {
  return "/v1/tenants/" + http::percent_encode(arguments.operands.front()) + below;
}

std::string format_tenants(const std::vector<TenantRecord>& tenants) {
  std::vector<Row> rows{{"TENANT", "AGENTS", "SINCE", "BY", "REASON"}};
  for (const TenantRecord& tenant : tenants) {
    rows.push_back(tenant.stopped_at
                       ? Row{tenant.tenant, "stopped", format_to_the_second(*tenant.stopped_at),
                             tenant.stopped_by, tenant.reason}
                       : Row{tenant.tenant, "active", "-", "-", "-"});
  }
  return format_table(rows);
}

int list_tenants(const Arguments& arguments) {
  show_reply<std::vector<TenantRecord>>(arguments, Client().get("/v1/tenants"), format_tenants);
  return 0;
}

std::string format_doubts(const std::vector<std::string>& operation_ids) {
  std::string lines;
  for (const std::string& id : operation_ids) {
    lines += "may have had its effect: provost op show " + printable(id) + "\n";
  }
  return lines;
}

int stop_tenant(const Arguments& arguments) {
  const StopRequest request{arguments.value("reason").value_or("")};
  show_reply<StoppedTenant>(
      arguments, Client().post(tenant_path(arguments, "/stop"), to_json_text(request)),
      [](const StoppedTenant& stopped) {
        return "stopped the agents of " + printable(stopped.record.tenant) + ": " +
               count_of(stopped.ended.operation_ids.size(), "operation") + " ended, " +
               count_of(stopped.ended.environment_ids.size(), "environment") + " stopped, " +
               count_of(stopped.ended.approval_ids.size(), "approval") + " withdrawn\n" +
               format_doubts(stopped.ended.in_doubt);
      });
  return 0;
}

int resume_tenant(const Arguments& arguments) {
  show_reply<TenantRecord>(arguments, Client().post(tenant_path(arguments, "/resume")),
                           [](const TenantRecord& tenant) {
                             return "the agents of " + printable(tenant.tenant) + " may act\n";
                           });
  return 0;
}

}  // namespace

std::vector<Subcommand> tenant_subcommands() {
  return {
      {"tenant list",
       "",
       "List tenants, and whether their agents are stopped.",
       "provost tenant list",
       {},
       list_tenants},
      {"tenant stop",
       "TENANT",
       "Refuse a tenant's agents, cancel their operations and stop their environments.",
       "provost tenant stop web --reason 'runaway loop'",
       {{"reason", "TEXT", "Why, for the list and the audit log. Default: none."}},
       stop_tenant},
      {"tenant resume",
       "TENANT",
       "Let a stopped tenant's agents act again. Nothing restarts by itself.",
       "provost tenant resume web",
       {},
       resume_tenant},
  };
}

}  // namespace provost::cli
