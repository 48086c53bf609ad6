// `daemon`, `store` and `doctor`: the state of the daemon and of its host.

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/files.h"
#include "base/ip_address.h"
#include "base/text.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/daemon_start.h"
#include "cli/exit_code.h"
#include "cli/reply.h"
#include "contract/diagnosis.h"
#include "contract/replica.h"
#include "contract/store_move.h"

namespace provost::cli {
namespace {

// Stopping includes cancelling what runs, and saving what that left.
constexpr Duration stop_patience = std::chrono::minutes(2);
constexpr Duration exit_patience = std::chrono::seconds(2);
constexpr Duration lock_check_interval = std::chrono::milliseconds(2);

struct DaemonStatus {
  pid_t pid = 0;
  std::string version;
  std::optional<std::string> url;
  std::optional<std::uint64_t> operations_in_flight;
  std::string replica_id;
  std::vector<Replica> replicas;

  static void describe(auto& self, auto& field) {
    field("pid", self.pid);
    field("version", self.version);
    field("url", self.url);
    field("operations_in_flight", self.operations_in_flight);
    field("replica_id", self.replica_id);
    field("replicas", self.replicas);
  }
};

std::string format_status(const DaemonStatus& status) {
  std::string lines =
      "running: true\npid: " + std::to_string(status.pid) + "\nversion: " + status.version + "\n";
  if (status.url) {
    lines += "url: " + *status.url + "\n";
  }
  if (status.operations_in_flight) {
    lines += "operations in flight: " + std::to_string(*status.operations_in_flight) + "\n";
  }
  for (const Replica& replica : status.replicas) {
    lines += "replica: " + replica.replica_id + " at " + replica.address + ", " +
             (replica.replica_id == status.replica_id ? "this one" : text_of(replica.state)) + "\n";
  }
  return printable_lines(lines);
}

void print_not_running(const Arguments& arguments) {
  if (arguments.wants_json()) {
    print_json(json::object{{"running", false}});
  } else {
    print("running: false\n");
  }
}

// A daemon that was killed a moment ago can drop two connections: one that it had accepted, and one
// that waits when its listener closes.
std::string ask_or_start_daemon() {
  Client client;
  for (int retries = client.is_remote() ? 0 : 2;; --retries) {
    try {
      return client.get("/v1/daemon");
    } catch (const http::ConnectionLost&) {
      if (retries == 0) {
        throw;
      }
    }
  }
}

int start(const Arguments& arguments) {
  show_reply<DaemonStatus>(arguments, ask_or_start_daemon(), format_status);
  return 0;
}

// Nothing if no daemon listens, or if it goes away before it answers.
template <class Request>
std::optional<std::string> ask_running_daemon(const Request& request) {
  Client client;
  try {
    return client.reach_running_daemon() ? std::optional(request(client)) : std::nullopt;
  } catch (const http::ConnectionLost&) {
    return std::nullopt;
  }
}

int status(const Arguments& arguments) {
  const auto reply = ask_running_daemon([](Client& client) { return client.get("/v1/daemon"); });
  if (!reply) {
    print_not_running(arguments);
    return exit_no;
  }
  show_reply<DaemonStatus>(arguments, *reply, format_status);
  return 0;
}

int forget(const Arguments& arguments) {
  const std::string path = "/v1/replicas/" + http::percent_encode(arguments.operands.front());
  show_reply<Replica>(arguments, Client().remove(path), [](const Replica& replica) {
    return printable(replica.replica_id) + " is forgotten\n";
  });
  return 0;
}

// A descriptor that is readable once the daemon has exited. Empty if none was reached.
Descriptor request_stop() {
  const auto reply =
      ask_running_daemon([](Client& client) { return client.post("/v1/daemon/stop"); });
  const pid_t pid = reply ? read_reply<DaemonStatus>(*reply).pid : 0;
  return Descriptor(pid > 0 ? static_cast<int>(syscall(SYS_pidfd_open, pid, 0)) : -1);
}

void stop_local_daemon(const Home& home) {
  // While we hold this, no other CLI starts a successor whose lock we would wait for.
  const Descriptor start_lock = take_start_lock(home);
  const auto deadline = std::chrono::steady_clock::now() + stop_patience;
  Descriptor process = request_stop();
  while (is_daemon_lock_held(home)) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw Error("the daemon has not stopped after " + format_duration(stop_patience) + "; see " +
                  home.log_file());
    }
    std::this_thread::sleep_for(lock_check_interval);
    if (!process) {
      process = request_stop();  // it may have been starting
    }
  }
  if (process) {
    wait_readable(process.get(), exit_patience);
  }
}

int stop(const Arguments& arguments) {
  if (Client().is_remote()) {
    throw Error(ErrorKind::forbidden,
                "a daemon can be stopped only on its own machine; unset PROVOST_URL");
  }
  if (const Home home = Home::locate(); status_of(home.lock_file())) {
    stop_local_daemon(home);
  }
  if (arguments.wants_json()) {
    print_not_running(arguments);
  }
  return 0;
}

std::string format_move(const StoreMove& move) {
  std::string lines;
  if (move.old_database) {
    lines = "moved " + count_of(move.rows, "row") + " to PostgreSQL; nothing reads " +
            printable(*move.old_database) + " any more, so remove it once the daemon runs\n";
  }
  if (move.blobs > 0) {
    lines += "moved " + count_of(move.blobs, "blob") + " of " + format_size(move.blob_bytes) +
             " to S3\n";
  }
  return lines.empty() ? "there was nothing to move\n" : lines;
}

int move_store(const Arguments& arguments) {
  if (Client().is_remote()) {
    throw Error(ErrorKind::forbidden,
                "a store can be moved only on its own machine; unset PROVOST_URL");
  }
  const Home home = Home::locate();
  make_folders(home.state_folder);
  // A command that wants the daemon meanwhile waits for this.
  const Descriptor start_lock = take_start_lock(home);
  if (is_daemon_lock_held(home)) {
    throw Error(ErrorKind::conflict, "the daemon is running; run `provost daemon stop` first");
  }
  const std::string report = split(run_daemon_program({"move-store"}), '\n').back();
  show_reply<StoreMove>(arguments, report, format_move);
  return 0;
}

std::string format_findings(const std::vector<Finding>& findings) {
  std::vector<Row> rows;
  for (const Finding& finding : findings) {
    rows.push_back({finding.name, std::string(name_of(finding.status)), finding.detail});
    std::string label = "fix:";
    for (const std::string& line : split(finding.fix, '\n')) {
      rows.push_back({"", std::exchange(label, ""), line});
    }
  }
  return format_table(rows);
}

bool is_open_to_the_network(const http::ServerUrl& url) {
  const std::optional<IpAddress> address = IpAddress::parse(url.address.host);
  const bool is_loopback = address ? IpRange::parse("127.0.0.0/8")->contains(*address) ||
                                         address == IpAddress::parse("::1")
                                   : lower_case(url.address.host) == "localhost";
  return !url.is_https && !is_loopback;
}

std::string examine_daemon(Client& client) {
  std::string reply = client.get("/v1/doctor");
  const std::optional<std::string> url = read_reply<DaemonStatus>(client.get("/v1/daemon")).url;
  if (!url || !is_open_to_the_network(http::parse_server_url(*url))) {
    return reply;
  }
  auto findings = read_reply<std::vector<Finding>>(reply);
  findings.push_back({"tls", FindingStatus::unavailable,
                      "tokens and files cross the network in the clear, to " + *url,
                      "set `tls: {certificate: FILE, key: FILE}` in config.yaml, and restart"});
  return to_json_text(findings);
}

std::string ask_for_findings() {
  Client client;
  try {
    return examine_daemon(client);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::internal) {
      throw;
    }
    const Finding finding{"daemon", FindingStatus::failed, error.what(),
                          client.is_remote()
                              ? "check PROVOST_URL, and that the server is running"
                              : "remove that cause, then run `provost doctor` again"};
    return to_json_text(std::vector{finding});
  }
}

int doctor(const Arguments& arguments) {
  const auto findings =
      show_reply<std::vector<Finding>>(arguments, ask_for_findings(), format_findings);
  const bool can_run = std::ranges::count(findings, FindingStatus::failed, &Finding::status) == 0;
  return can_run ? 0 : exit_could_not;
}

}  // namespace

std::vector<Subcommand> daemon_subcommands() {
  return {
      {"doctor",
       "",
       "Try each feature of this host that sandboxes rely on, and give the fix for what is "
       "missing. Exits 125 if commands cannot run.",
       "provost doctor",
       {},
       doctor},
      {"daemon start",
       "",
       "Start the daemon if it is not running. Any command that needs it does so too.",
       "provost daemon start --json",
       {},
       start},
      {"daemon stop",
       "",
       "Cancel what runs, stop the daemon, and wait until it has gone. Living environments and "
       "their commands go on, without network.",
       "provost daemon stop",
       {},
       stop},
      {"daemon status",
       "",
       "Show the daemon's pid and URL. Starts nothing, and exits 1 if it is not running.",
       "provost daemon status --json",
       {},
       status},
      {"daemon forget",
       "REPLICA",
       "Give up the environments and volumes that wait for a replica which is away. Their files "
       "are lost, also if it comes back.",
       "provost daemon forget rep_5f0c1b7e9a3d2c48",
       {},
       forget},
      {"store move",
       "",
       "Move this home's records to PostgreSQL and its blobs to S3, as far as `store` in "
       "config.yaml names them. Stop the daemon first. After a failure, run it again.",
       "provost store move",
       {},
       move_store},
  };
}

}  // namespace provost::cli
