#include "execution/channels/browser/chromium.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdlib>

#include <boost/json/serialize.hpp>

#include "base/enum_names.h"
#include "base/error.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/text.h"
#include "execution/channels/browser/members.h"

namespace provost::browser {
namespace {

constexpr std::size_t chromium_log_size = 16 * kibibyte;

// The programs themselves come before the distributions' scripts, which add flags of their own.
constexpr auto chromium_places =
    names("/usr/lib/chromium/chromium", "/usr/lib64/chromium-browser/chromium-browser",
          "/usr/lib/chromium-browser/chromium-browser", "/opt/google/chrome/chrome");
constexpr auto chromium_names =
    names("chromium", "google-chrome", "google-chrome-stable", "chromium-browser");

// Port 1 is one that Chromium never connects to, so these services fail before any look-up.
constexpr auto chromium_flags = names(
    "--headless", "--remote-debugging-pipe", "--no-startup-window", "--no-first-run",
    // The environment is its sandbox, and forbids the namespaces that its own would need.
    "--no-sandbox", "--disable-gpu", "--window-size=1280,720", "--hide-scrollbars", "--mute-audio",
    "--force-color-profile=srgb", "--disable-smooth-scrolling", "--disable-back-forward-cache",
    "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,"
    "availablePointerTypes=4",
    "--disable-background-timer-throttling", "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding", "--disable-hang-monitor", "--disable-popup-blocking",
    "--allow-pre-commit-input", "--deny-permission-prompts", "--no-default-browser-check",
    "--disable-search-engine-choice-screen", "--password-store=basic", "--disable-extensions",
    "--disable-component-extensions-with-background-pages", "--disable-default-apps",
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--disable-domain-reliability", "--disable-client-side-phishing-detection", "--no-pings",
    "--disable-auto-reload", "--disable-breakpad", "--disable-crash-reporter",
    "--disable-field-trial-config", "--metrics-recording-only", "--disable-quic",
    "--no-proxy-server", "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--gaia-url=http://127.0.0.1:1", "--google-base-url=http://127.0.0.1:1",
    "--gcm-checkin-url=http://127.0.0.1:1", "--component-updater=url-source=http://127.0.0.1:1",
    "--log-level=2",
    "--disable-features=AsyncDns,DnsOverHttps,UseDnsHttpsSvcb,NetworkTimeServiceQuerying,"
    "AutofillServerCommunication,OptimizationHints,OptimizationGuideModelDownloading,Translate,"
    "MediaRouter,DialMediaRouteProvider,GlobalMediaControls,HttpsUpgrades,"
    "HttpsFirstBalancedModeAutoEnable,HttpsFirstModeIncognito,PaintHolding,LensOverlay,Prerender2,"
    "PreconnectToSearch,AimEnabled,AimServerEligibilityEnabled,WebUIOmniboxPopup,"
    "WebUIOmniboxAimPopup,PreloadTopChromeWebUI,InitialWebUI,WebUIReloadButton,"
    "SpareRendererForSitePerProcess");

// Ubuntu's `chromium-browser` is a script that starts a snap, which cannot run in a sandbox.
bool starts_snap(const std::string& program) {
  if (real_path(program).value_or("").ends_with("/snap")) {
    return true;
  }
  const Descriptor file(::open(program.c_str(), O_RDONLY | O_CLOEXEC));
  const std::string start = file ? read_at(file.get(), 0, 8 * kibibyte) : "";
  return start.starts_with("#!") && start.find("/snap/bin/") != std::string::npos;
}

// No flag keeps Chromium from starting its crash handler, which would copy the memory of a crashed
// process, cookies and all, to a file that commands can read. To do so it must trace that process.
bool forbid_tracing() {
  // The sandbox's own filter has already refused the calls of other architectures.
  std::array<sock_filter, 4> steps{{
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, SYS_ptrace},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EPERM},
      {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
  }};
  const sock_fprog program{steps.size(), steps.data()};
  return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0;
}

std::string find_chromium() {
  const auto is_program = [](const std::string& path) { return ::access(path.c_str(), X_OK) == 0; };
  if (const char* chosen = std::getenv("PROVOST_CHROMIUM")) {
    if (!is_program(chosen)) {
      throw Error(ErrorKind::unsupported, "PROVOST_CHROMIUM is " + in_backticks(chosen) +
                                              ", which is no program in this environment");
    }
    return chosen;
  }
  std::vector<std::string> candidates(chromium_places.begin(), chromium_places.end());
  const char* search_path = std::getenv("PATH");
  for (const std::string& folder : split(search_path != nullptr ? search_path : "/usr/bin", ':')) {
    for (const std::string_view name : chromium_names) {
      candidates.push_back(path_below(folder, name));
    }
  }
  const auto found = std::ranges::find_if(
      candidates, [&](const std::string& path) { return is_program(path) && !starts_snap(path); });
  if (found == candidates.end()) {
    throw Error(ErrorKind::unsupported,
                "this environment has no Chromium; install Debian's `chromium` or Google Chrome on "
                "the host or in the template, or name one with --env PROVOST_CHROMIUM=PATH. "
                "Ubuntu's package is a snap, which cannot run in a sandbox");
  }
  return *found;
}

// As base64, which is what a PEM file has between its marks.
json::array trusted_authorities() {
  json::array certificates;
  std::string current;
  for (const auto& line : split(read_file_if_present("/run/provost/ca.pem").value_or(""), '\n')) {
    if (line.starts_with("-----END")) {
      certificates.emplace_back(current);
    }
    if (line.starts_with("-----")) {
      current.clear();
    } else {
      current += line;
    }
  }
  return certificates;
}

void write_preferences(const std::string& data_folder) {
  const json::object off{{"enabled", false}};
  json::object preferences;
  // What the policy CACertificates sets: more roots for the ordinary verification.
  preferences["certificates"].emplace_object()["ca_certificates"] = trusted_authorities();
  preferences["ssl"].emplace_object()["error_override_allowed"] = false;
  preferences["credentials_enable_service"] = false;
  preferences["autofill"] = {{"profile_enabled", false}, {"credit_card_enabled", false}};
  preferences["net"].emplace_object()["network_prediction_options"] = 2;
  preferences["webrtc"].emplace_object()["ip_handling_policy"] = "disable_non_proxied_udp";
  preferences["signin"] = {{"allowed", false}, {"allowed_on_next_startup", false}};
  preferences["browser"].emplace_object()["enable_spellchecking"] = false;
  preferences["plugins"].emplace_object()["always_open_pdf_externally"] = true;
  // An off-the-record context would otherwise sign nobody in within another site's frame.
  preferences["profile"].emplace_object()["cookie_controls_mode"] = 0;
  for (const char* feature : {"safebrowsing", "translate", "alternate_error_pages"}) {
    preferences[feature] = off;
  }
  make_folders(data_folder + "/Default");
  write_file(data_folder + "/Default/Preferences", json::serialize(preferences));
  write_file(data_folder + "/Local State", R"({"dns_over_https": {"mode": "off"}})");
}

std::vector<std::string> chromium_variables(const std::string& folder) {
  std::vector<std::string> variables{"HOME=" + folder, "TMPDIR=" + folder,
                                     "DBUS_SESSION_BUS_ADDRESS=disabled:"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const auto passed_on = names("PATH=", "LANG", "LC_", "TZ=", "LD_LIBRARY_PATH=", "FONTCONFIG_");
    if (std::ranges::any_of(passed_on, [&](auto start) { return variable.starts_with(start); })) {
      variables.emplace_back(variable);
    }
  }
  return variables;
}

std::vector<char*> as_argument_list(std::vector<std::string>& words) {
  std::vector<char*> list;
  for (std::string& word : words) {
    list.push_back(word.data());
  }
  list.push_back(nullptr);
  return list;
}

}  // namespace

Chromium::Chromium() : folder_("/dev/shm/" + new_id("browser")) {
  const std::string program = find_chromium();
  write_preferences(folder_ + "/data");
  // It cannot grow, so a Chromium that prints without end fills nothing.
  log_ = Descriptor(check_call(::memfd_create("chromium", MFD_CLOEXEC | MFD_ALLOW_SEALING),
                               "make a log for Chromium"));
  check_call(::ftruncate(log_.get(), chromium_log_size), "size Chromium's log");
  check_call(::fcntl(log_.get(), F_ADD_SEALS, F_SEAL_GROW), "seal Chromium's log");
  start(program);
}

void Chromium::start(const std::string& program) {
  std::vector<std::string> words{program, "--user-data-dir=" + folder_ + "/data"};
  words.insert(words.end(), chromium_flags.begin(), chromium_flags.end());
  std::vector<std::string> variables = chromium_variables(folder_);
  const std::vector<char*> arguments = as_argument_list(words);
  const std::vector<char*> environment = as_argument_list(variables);

  std::array<int, 2> ends{};
  check_call(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()),
             "make a pipe to Chromium");
  socket_ = Descriptor(ends[0]);
  const Descriptor its_end(ends[1]);
  const Descriptor nothing = open_file("/dev/null", O_RDONLY);
  pid_ = check_call(::fork(), "start", program);
  if (pid_ != 0) {
    return;
  }
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A dump would hold the cookies.
  const rlimit no_dumps{};
  ::setrlimit(RLIMIT_CORE, &no_dumps);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  // It reads commands from 3 and answers on 4. Each is first moved clear of those numbers.
  std::array sources{nothing.get(), log_.get(), log_.get(), its_end.get(), its_end.get()};
  for (int& source : sources) {
    source = ::fcntl(source, F_DUPFD_CLOEXEC, 10);
  }
  for (std::size_t number = 0; number < sources.size(); ++number) {
    ::dup2(sources[number], static_cast<int>(number));
  }
  if (::chdir(folder_.c_str()) == 0 && forbid_tracing()) {
    ::execve(program.c_str(), arguments.data(), environment.data());
  }
  ::perror(program.c_str());
  ::_exit(127);
}

Chromium::~Chromium() {
  ::kill(-pid_, SIGKILL);
  ::kill(pid_, SIGKILL);
  retry_interrupted([&] { return ::waitpid(pid_, nullptr, 0); });
  try {
    remove_tree(folder_);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it goes with the environment
  }
}

std::string Chromium::last_words() const {
  const std::string log = read_at(log_.get(), 0, chromium_log_size);
  return printable(utf8_suffix(trim(std::string_view(log).substr(0, log.find('\0'))), 600));
}

}  // namespace provost::browser
