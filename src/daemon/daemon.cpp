#include "daemon/daemon.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "api/console/console_door.h"
#include "api/e2b/e2b_door.h"
#include "api/e2b/previews/preview_door.h"
#include "api/mcp/mcp_door.h"
#include "api/metrics/metrics_door.h"
#include "api/rest/rest_server.h"
#include "base/error.h"
#include "base/files.h"
#include "base/http/url.h"
#include "base/log.h"
#include "base/unix_socket.h"
#include "base/version.h"
#include "control/policy/history.h"
#include "control/replicas/stored_commons.h"
#include "control/replicas/stored_shelf.h"
#include "control/stores/store_move.h"
#include "daemon/config.h"
#include "daemon/joining.h"
#include "daemon/provider_settings.h"
#include "daemon/store_settings.h"
#include "execution/gateway/fetching.h"
#include "execution/gateway/gateway.h"
#include "execution/gateway/packages/depot.h"
#include "execution/providers/fleet/provider_fleet.h"
#include "execution/scanning/sandboxed_scanner.h"
#include "harness/administration.h"
#include "harness/e2b/inside/watchers.h"
#include "harness/e2b/interpreter/interpreter.h"
#include "harness/e2b/parts.h"
#include "harness/e2b/previews/previews.h"
#include "harness/e2b/sandboxes.h"
#include "harness/e2b/templates/builds.h"
#include "harness/harness.h"
#include "harness/housekeeping/housekeeping.h"
#include "harness/housekeeping/timestamping.h"
#include "harness/housekeeping/uploads.h"
#include "harness/providers/providers.h"
#include "harness/records.h"
#include "harness/reruns/reruns.h"
#include "harness/services.h"
#include "harness/traffic_meter.h"
#include "insight/metrics/reports.h"
#include "insight/rollout/template_rollouts.h"

namespace provost {
namespace {

constexpr std::chrono::seconds longest_wait_for_predecessor(30);
constexpr rlim_t most_descriptors = 65'536;

sigset_t stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  return signals;
}

void prepare_process() {
  umask(077);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGHUP, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const sigset_t signals = stop_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min(files.rlim_max, most_descriptors));
  setrlimit(RLIMIT_NOFILE, &files);
}

// One daemon to a home. A predecessor that no longer listens is on its way out.
Descriptor lock_home(const Home& home) {
  Descriptor lock = open_file(home.lock_file(), O_RDWR | O_CREAT);
  const auto deadline = std::chrono::steady_clock::now() + longest_wait_for_predecessor;
  while (flock(lock.get(), LOCK_EX | LOCK_NB) < 0) {
    if (errno != EWOULDBLOCK) {
      throw SystemError(errno, "lock", home.lock_file());
    }
    if (connect_to_path(home.socket()) || std::chrono::steady_clock::now() > deadline) {
      throw Error("another daemon is running in " + home.state_folder);
    }
    std::this_thread::sleep_for(Duration(10));
  }
  return lock;
}

// Nothing can be recorded, cancelled or revoked, and another daemon may have taken over. Ending as
// in a crash stops fresh environments and the network of living ones, and the next start recovers.
void end_without_database(const std::string& reason) {
  log_line(reason + "; the daemon ends");
  _exit(EXIT_FAILURE);
}

std::string must_resolve(const std::string& path) {
  std::optional<std::string> real = real_path(path);
  if (!real) {
    throw SystemError(errno, "find", path);
  }
  return std::move(*real);
}

LocalOptions local_options(const Home& home, const ProtectedPaths& paths, ConfigWatcher& watcher,
                           Shelf* shelf) {
  make_folders(home.local_provider_folder());
  return {.folder = must_resolve(home.local_provider_folder()),
          .guest_program = must_resolve(sibling_program("provost-guest")),
          .collector_program = must_resolve("/proc/self/exe"),
          .own_paths = paths.provost_paths,
          .owner_homes = paths.owner_homes,
          .default_limits = [&watcher] { return watcher.limits(); },
          .shelf = shelf};
}

RestOptions rest_options(const Home& home, const Config& config, std::vector<Door*> doors) {
  unlink(home.socket().c_str());
  RestOptions options{.unix_listener = listen_on_path(home.socket()),
                      .tls = config.tls,
                      .request_stop = [] { kill(getpid(), SIGTERM); },
                      .doors = std::move(doors)};
  if (config.listen) {
    const std::string& host = config.listen->host;
    options.listen = (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" +
                     std::to_string(config.listen->port);
  }
  return options;
}

// A daemon whose home was deleted could never be reached or stopped again.
void wait_for_stop(const Home& home) {
  const auto socket_inode = [&] {
    const auto status = status_of(home.socket());
    return status ? status->st_ino : 0;
  };
  const ino_t ours = socket_inode();
  const sigset_t signals = stop_signals();
  const timespec interval{.tv_sec = 5};
  while (sigtimedwait(&signals, nullptr, &interval) < 0 && ours != 0 && socket_inode() == ours) {
  }
}

}  // namespace

StoreMove move_store_of(const Home& home) {
  umask(077);
  std::signal(SIGPIPE, SIG_IGN);
  const StoreSettings settings = Config::read(home.config_file).store;
  if (!settings.postgresql && !settings.s3) {
    throw Error(ErrorKind::invalid,
                home.config_file + " has neither `store.postgresql` nor `store.s3` to move to");
  }
  make_folders(home.state_folder);
  const Descriptor lock = lock_home(home);
  return move_store(home, settings);
}

void serve(const Home& home, const std::function<void()>& on_ready) {
  prepare_process();
  Config config = Config::read(home.config_file);
  set_log_format(config.metrics.log_format);
  config.store.on_loss = end_without_database;
  const Faults faults(environment_variable("PROVOST_FAULTS").value_or(""));
  make_folders(home.state_folder);
  const Descriptor lock = lock_home(home);

  ProtectedPaths paths = ProtectedPaths::locate(home);
  if (config.tls) {
    tls::check_files(*config.tls);
    paths.provost_paths.push_back(must_resolve(config.tls->key));
  }
  for (const std::string& file : credential_files_of(config.store)) {
    paths.provost_paths.push_back(must_resolve(file));
  }
  for (const std::string& file : credential_files_of(config.fleet)) {
    paths.provost_paths.push_back(real_path(file).value_or(file));
  }
  for (const std::string& file :
       {config.metrics.scrape_token_file, config.metrics.traces_headers_file}) {
    if (!file.empty()) {
      paths.provost_paths.push_back(must_resolve(file));
    }
  }
  std::optional<PeerLinkOptions> link;
  if (config.replica) {
    paths.provost_paths.push_back(must_resolve(config.replica->key_file));
    link = join_replicas(home, *config.replica, config.store);
  }
  ControlPlane control(home, {paths, config.rules, config.ticket_ttl}, config.store);
  ConfigWatcher watcher(home.config_file, control.policy, [&](const PolicyEdition& edition) {
    note_policy(control.database, control.audit, edition);
  });
  watcher.refresh();
  // A daemon that goes on alone still needs what its former replicas have stored.
  StoredShelf shelf(control.database, *control.blobs, control.secrets);
  const bool uses_shelf = link || !is_shelf_empty(control.database);
  StoredCommons commons(control.database, control.lease, control.replicas, control.secrets);
  LocalProvider local(local_options(home, paths, watcher, uses_shelf ? &shelf : nullptr));
  SandboxedScanner scanner(local.host(), [&] { return watcher.scan(); });
  ProviderFleet provider(
      local, config.fleet, home.state_folder + "/providers", [&] { return watcher.settings(); },
      link ? &commons : nullptr);
  const auto refresh_policy = [&] {
    watcher.refresh();
    if (control.replicas.is_shared()) {
      control.secrets.catch_up();
    }
  };
  TrafficMeter traffic;
  PackageDepot packages(control.database, home.packages_folder(), scanner);
  Gateway gateway(control.policy, refresh_policy, control.secrets, home.gateway_authority_file());
  gateway.facilities().set_packages(packages);
  control.policy.set_way_out([&](const std::string& url, const std::string& body) {
    return post_json(url, body, gateway.facilities());
  });
  Services services = Services::of(control, provider, gateway, faults, refresh_policy);
  services.fleet = &provider;
  services.scanner = &scanner;
  services.traffic = &traffic;
  services.settings = [&] { return watcher.settings(); };
  control.workload_tokens.take_settings_from([&] { return watcher.settings()->workload_tokens; });
  Harness harness(services, [&] { return watcher.limits(); });
  Records records(services);
  Administration administration(services, &harness);
  Reruns reruns(services, harness);
  Providers providers(services, harness, reruns);
  Housekeeping housekeeping(services, harness, [&] { return watcher.uploads().retention; });
  Uploads uploads(services, home.spool_folder(), [&] { return watcher.uploads(); });
  Timestamping timestamping(services, [&] { return watcher.timestamps(); });
  Reports reports(services, harness, [&] { return watcher.metrics(); });
  TemplateRollouts rollouts(services, harness, [&] { return watcher.prices(); });
  MetricsDoor metrics_door(reports, administration);
  std::vector<Door*> doors;
  e2b::Parts e2b_parts(services, harness, administration, home.passes_key_file());
  e2b::Sandboxes sandboxes(e2b_parts);
  e2b::Watchers watchers;
  e2b_parts.previews = [&] { return watcher.previews(); };
  e2b::Previews previews(e2b_parts, sandboxes);
  e2b::Interpreter interpreter;
  e2b::Builds builds(e2b_parts, uploads);
  e2b::E2bDoor e2b_door({e2b_parts, sandboxes, records, watchers, interpreter, builds, housekeeping,
                         config.tls.has_value()});
  e2b::PreviewDoor preview_door(previews, e2b_door);
  doors.insert(doors.begin(), &preview_door);
  doors.push_back(&e2b_door);
  McpDoor mcp(services, harness, records, administration,
              {config.listen ? config.listen->host : "", config.tls.has_value()});
  doors.push_back(&mcp);
  doors.push_back(&metrics_door);
  ConsoleDoor console;
  doors.push_back(&console);
  RestOptions options = rest_options(home, config, doors);
  if (link) {
    options.forwarding.emplace(
        ForwardingOptions{std::move(*link), control.replicas, config.replica->lease});
  }
  RestServer server({harness, records, administration, harness.templates(), reruns, housekeeping,
                     uploads, timestamping, providers, reports, rollouts},
                    std::move(options));
  if (const std::optional<std::string> url = server.url()) {
    gateway.protect_daemon_port(http::parse_server_url(*url).address.port);
  }

  const std::jthread serving([&] { server.run(); });
  log_line("provostd " + std::string(version()) + " is ready");
  on_ready();
  wait_for_stop(home);

  log_line("stopping");
  server.stop_accepting();
  previews.shut_down();
  mcp.close();
  harness.shut_down();
  reports.shut_down();
  server.stop();
}

}  // namespace provost
