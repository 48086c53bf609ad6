// `gc`, `volume` and `quota`: what is kept on the disk, and what is in use.

#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/exit_code.h"
#include "cli/flag_values.h"
#include "cli/reply.h"
#include "contract/housekeeping_report.h"
#include "contract/quota.h"
#include "contract/volume.h"

namespace provost::cli {
namespace {

constexpr Flag tenant_flag{"tenant", "NAME", "For the owner: another tenant. Default: your own."};

std::string format_housekeeping(const HousekeepingReport& report) {
  std::vector<std::string> parts;
  const auto add = [&](std::uint64_t count, std::string_view noun) {
    if (count > 0) {
      parts.push_back(count_of(count, noun));
    }
  };
  add(report.operations, "expired operation");
  add(report.environments, "environment record");
  add(report.snapshots, "snapshot");
  add(report.bases, "captured base");
  add(report.blobs, "blob");
  add(report.images, "image");
  add(report.image_layers, "image layer");
  add(report.audit_payloads, "audit payload");
  add(report.leftovers, "leftover");
  if (parts.empty() && report.bytes == 0) {
    return "nothing to remove\n";
  }
  parts.push_back(format_size(report.bytes) + " of files");
  return (report.dry_run ? "would remove " : "removed ") + join(parts, ", ") + "\n";
}

int collect(const Arguments& arguments) {
  http::Fields query{{"dry_run", arguments.has("dry-run") ? "true" : "false"}};
  if (const std::optional<Duration> age = parsed_value(arguments, "erase-audit", parse_duration)) {
    query.push_back({"erase_audit", std::to_string(age->count()) + "ms"});
  }
  const std::string target = http::with_query("/v1/gc", query);
  const auto report =
      show_reply<HousekeepingReport>(arguments, Client().post(target), format_housekeeping);
  for (const std::string& problem : report.problems) {
    remark(problem);
  }
  return report.problems.empty() ? 0 : exit_could_not;
}

http::Fields tenant_query(const Arguments& arguments) {
  http::Fields query;
  if (const std::optional<std::string> tenant = arguments.value("tenant")) {
    query.push_back({"tenant", *tenant});
  }
  return query;
}

std::string format_volumes(const std::vector<Volume>& volumes) {
  std::vector<Row> rows{{"NAME", "KIND", "SUBJECT", "CREATED", "IN USE BY"}};
  for (const Volume& volume : volumes) {
    const std::size_t users = volume.environment_ids.size();
    rows.push_back({volume.name, std::string(name_of(volume.kind)), volume.subject.value_or("-"),
                    format_to_the_second(volume.created_at),
                    users == 1 ? volume.environment_ids.front() : count_of(users, "environment")});
  }
  return format_table(rows);
}

int list_volumes(const Arguments& arguments) {
  show_reply<std::vector<Volume>>(
      arguments, Client().get(http::with_query("/v1/volumes", tenant_query(arguments))),
      format_volumes);
  return 0;
}

int remove_volume(const Arguments& arguments) {
  http::Fields query = tenant_query(arguments);
  query.push_back({"kind", arguments.has("home") ? "home" : "volume"});
  const std::string path = "/v1/volumes/" + http::percent_encode(arguments.operands.front());
  show_reply<Volume>(arguments, Client().remove(http::with_query(path, query)),
                     [](const Volume& volume) {
                       return "removed the " + std::string(name_of(volume.kind)) + " " +
                              printable(volume.name) + "\n";
                     });
  return 0;
}

// As in "3/8", or "3" where there is no limit.
template <class Number>
std::string format_use(const std::optional<Number>& used, const std::optional<Number>& limit,
                       const auto& format) {
  return (used ? format(*used) : "-") + (limit ? "/" + format(*limit) : "");
}

std::string format_quotas(const std::vector<QuotaReport>& reports) {
  const auto plain = [](auto number) { return fmt::format("{}", number); };
  const auto size = [](std::uint64_t megabytes) { return format_size(megabytes * mebibyte); };
  std::vector<Row> rows{
      {"OF", "OPERATIONS", "QUEUED", "PER MINUTE", "ENVIRONMENTS", "MEMORY", "CPU"}};
  for (const QuotaReport& report : reports) {
    const QuotaFigures& used = report.used;
    const QuotaFigures& limits = report.limits;
    rows.push_back({report.subject.value_or(report.tenant ? "tenant " + *report.tenant : "machine"),
                    format_use(used.operations, limits.operations, plain),
                    format_use(used.queued, limits.queued, plain),
                    format_use(used.operations_per_minute, limits.operations_per_minute, plain),
                    format_use(used.environments, limits.environments, plain),
                    format_use(used.memory_mb, limits.memory_mb, size),
                    format_use(used.cpu, limits.cpu, plain)});
  }
  return format_table(rows);
}

int show_quota(const Arguments& arguments) {
  show_reply<std::vector<QuotaReport>>(
      arguments, Client().get(http::with_query("/v1/quota", tenant_query(arguments))),
      format_quotas);
  return 0;
}

}  // namespace

std::vector<Subcommand> housekeeping_subcommands() {
  return {
      {"volume list",
       "",
       "List volumes and lasting homes.",
       "provost volume list",
       {tenant_flag},
       list_volumes},
      {"volume remove",
       "NAME",
       "Remove a volume and all its files, unless an environment has it.",
       "provost volume remove npm-cache",
       {{"home", "", "Remove the lasting home of this name. Default: the volume."}, tenant_flag},
       remove_volume},
      {"gc",
       "",
       "Remove what `retention` in config.yaml no longer keeps. The daemon also does so by itself.",
       "provost gc --dry-run",
       {{"dry-run", "", "Only say what would be removed. Default: remove it."},
        {"erase-audit", "T",
         "Also erase the payloads of audit records older than this. Their chain stays whole. "
         "Default: keep them."}},
       collect},
      {"quota",
       "",
       "Show the quotas of a tenant and its agents, and how much of each is in use.",
       "provost quota --tenant payments",
       {tenant_flag},
       show_quota},
  };
}

}  // namespace provost::cli
