// `mcp`: an MCP server whose flags are all that its model gets.

#include <algorithm>
#include <csignal>

#include "base/encoding.h"
#include "base/files.h"
#include "base/home.h"
#include "base/ids.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/flag_uses.h"
#include "cli/mcp_bridge.h"
#include "cli/terminal.h"
#include "contract/identity.h"
#include "contract/json.h"
#include "contract/mcp_bridge.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

McpCeiling ceiling_from_flags(const Arguments& arguments) {
  const Defaults defaults = Defaults::of_caller();
  Draft draft;
  // The flags are judged as those of any command would be.
  draft.proposal.action = ExecAction{.argv = {"true"}};
  apply_flags(arguments, Use::mcp, defaults, draft);
  const Proposal proposal = draft.finish(defaults);
  McpCeiling ceiling{.spec = proposal.environment,
                     .terms = draft.terms,
                     .is_temporary = draft.terms.name.empty(),
                     .timeout = proposal.timeout,
                     .checks = proposal.checks,
                     .artifacts = proposal.artifacts,
                     .capabilities = arguments.values("capability")};
  validate_capability_patterns(ceiling.capabilities);
  ceiling.terms.labels = proposal.labels;
  if (ceiling.is_temporary) {
    ceiling.terms.name = "mcp-" + to_hex(random_bytes(6));
  }
  ceiling.terms.validate();
  remark_on_readable_sources(draft.check_sources, ceiling.spec);
  defaults.send_workspace(ceiling.spec);
  return ceiling;
}

std::string mcp_url() {
  std::string url = environment_variable("PROVOST_URL").value_or("");
  if (url.empty()) {
    const Document status = json_document(Client().get("/v1/daemon"), "the daemon's reply");
    const std::optional<Node> stated = Node(status).find("url");
    if (!stated) {
      refuse_input(
          "--http needs a daemon that listens; put `listen: 127.0.0.1:7420` in config.yaml, and "
          "run `provost daemon stop`");
    }
    url = stated->text();
  }
  return url.substr(0, url.find_last_not_of('/') + 1) + "/mcp";
}

[[noreturn]] void offer_over_http(McpCeiling ceiling) {
  const std::string url = mcp_url();
  ceiling.key = environment_variable("PROVOST_MCP_KEY")
                    .value_or(std::string(mcp_key_prefix) + to_hex(random_bytes(20)));
  const http::Tunnel tunnel = open_mcp_bridge(to_json_text(ceiling, Emit::set_only));
  json::object entry{{"type", "http"}, {"url", url}};
  entry["headers"].emplace_object()["Authorization"] = "Bearer " + ceiling.key;
  print(json::serialize(entry) + "\n");
  remark("serving until this command ends; `provost apply " + ceiling.terms.name +
         "` takes the changes");
  read_blocks(tunnel.socket.get(), [](std::string_view) {});
  throw Error(ErrorKind::unavailable, "the daemon has gone away; the files are kept");
}

int serve_mcp(const Arguments& arguments) {
  std::signal(SIGPIPE, SIG_IGN);
  const McpCeiling ceiling = ceiling_from_flags(arguments);
  if (arguments.has("http")) {
    offer_over_http(ceiling);
  }
  if (ceiling.is_temporary) {
    remark("`provost apply " + ceiling.terms.name + "` takes what the model changes");
  }
  pass_mcp_lines(to_json_text(ceiling, Emit::set_only));
  return 0;
}

std::vector<Flag> mcp_flags() {
  std::vector<Flag> flags = flags_for(Use::mcp);
  std::ranges::stable_partition(flags, [](const Flag& flag) { return flag.name == "name"; });
  flags.push_back({"capability", "GLOB",
                   "Offer only such capabilities as tools. Default: all that policy allows.",
                   Repeat::many});
  flags.push_back({"http", "",
                   "Serve at the daemon's /mcp until this command ends, and print a client's entry "
                   "with its key, which is PROVOST_MCP_KEY or else a new one. Default: on stdio."});
  return flags;
}

}  // namespace

std::vector<Subcommand> mcp_subcommands() {
  return {{"mcp", "",
           "Serve MCP on standard input and output. The model works as an agent in one sandbox "
           "with a copy of the folder, and gets no more than these flags give. `provost apply "
           "NAME` takes its changes.",
           "provost mcp --name dev --check 'npm test' --protect 'test/**'", mcp_flags(),
           serve_mcp}};
}

}  // namespace provost::cli
