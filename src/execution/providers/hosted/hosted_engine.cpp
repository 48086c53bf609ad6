#include "execution/providers/hosted/hosted_engine.h"

#include <mutex>

#include <fmt/format.h>

#include "base/codec.h"
#include "base/encoding.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/ids.h"
#include "base/text.h"
#include "execution/providers/hosted/host_process.h"
#include "execution/providers/local/local_provider.h"

namespace provost {
namespace {

constexpr std::string_view agent_port = "49983";
constexpr int most_pages = 1000;

class HostedEngine final : public MachineEngine {
 public:
  HostedEngine(const HostedSettings& settings, const EngineSurroundings& around)
      : settings_(settings),
        provider_(around.settings),
        owner_(around.home_id + "-" + provider_.name),
        guest_program_(around.local.host().options.guest_program) {}

  ProviderDescriptor describe() const override {
    ProviderDescriptor descriptor = remote_descriptor({});
    descriptor.shared_with_host = {
        "all that it holds and sends, since the host's operator can read and change it"};
    descriptor.breach_reaches =
        "the host and, as far as the host fails to prevent it, its other customers";
    descriptor.axes.environment_type =
        "a sandbox of the template " + settings_.template_name + " at " + settings_.url;
    descriptor.axes.isolation = "the host's, on its word; commands can stop or kill the guest";
    descriptor.axes.persistence = "none beyond one operation or task";
    descriptor.axes.snapshot = "none";
    descriptor.axes.network =
        "the host is asked to give it none; clients that use a proxy reach the daemon's gateway";
    descriptor.axes.creation_latency = "the host's, and the upload of the guest";
    descriptor.axes.scale = "the host's";
    return descriptor;
  }

  Boundary boundary(const MachineShape& /*shape*/) override {
    return {.hardening = hardening_with({}),
            .limits = {{"cpu", "the template's", "the host"},
                       {"memory", "the template's", "none"},
                       {"pids", "the template's", "none"}},
            .provisioning = Provisioning::new_sandbox,
            .on_hosts_word = {"isolation", "network", "hardening", "limits", "system", "result",
                              "deletion"}};
  }

  void adjust(RemotePlan& plan, const MachineShape& /*shape*/) const override {
    plan.gateway_folder = path_below(remote_storage, "gateway");
    plan.guest.names_cgroup_limits = false;
  }

  void launch(const Machine& machine) override {
    const json::object request{
        {"templateID", settings_.template_name},
        {"timeout", lifetime()},
        {"secure", true},
        {"allow_internet_access", false},
        {"metadata", json::object{{"provost_owner", owner_}, {"provost_machine", machine.name}}}};
    const auto agent =
        agent_of(api().require(api().ask("POST", "/sandboxes", request), "make the sandbox"));
    upload_guest(*agent);
    start_guest(*agent, machine);
  }

  std::optional<FerryLink> connect(const Machine& machine, bool revives) override {
    const std::vector<std::string> ids = sandboxes("provost_machine", machine.name, "/sandboxID");
    if (ids.empty()) {
      return std::nullopt;
    }
    const std::string sandbox = "/sandboxes/" + http::percent_encode(ids.front());
    const json::object term{{"timeout", lifetime()}};
    const auto agent =
        agent_of(api().require(api().ask("POST", sandbox + "/connect", term), "let the daemon in"));
    // A command can have killed it. A second one ends at once.
    if (revives) {
      start_guest(*agent, machine);
    }
    const auto renew = [host = api(), sandbox, term, interval = settings_.lifetime / 4,
                        last = now()]() mutable {
      if (now() > last + interval) {
        last = now();
        host.ask("POST", sandbox + "/timeout", term);
      }
    };
    return FerryLink{
        start_at_host(agent, {std::string(remote_guest_program), "relay"}, workers_, renew)};
  }

  void remove(const std::string& name) override {
    for (const std::string& id : sandboxes("provost_machine", name, "/sandboxID")) {
      if (const WebAnswer answer = api().ask("DELETE", "/sandboxes/" + http::percent_encode(id));
          answer.head.status != 404) {
        api().require(answer, "remove the sandbox");
      }
    }
  }

  Presence look_at(const std::string& name) override {
    return sandboxes("provost_machine", name, "/sandboxID").empty() ? Presence::gone
                                                                    : Presence::running;
  }

  std::vector<std::string> list() override {
    return sandboxes("provost_owner", owner_, "/metadata/provost_machine");
  }

  Finding diagnose() override {
    return {.status = FindingStatus::available,
            .detail = fmt::format("{} has {} of this daemon's", settings_.url,
                                  count_of(list().size(), "machine"))};
  }

 private:
  std::int64_t lifetime() const { return settings_.lifetime / std::chrono::seconds(1); }

  // Made at first use, so that a bad file keeps no other provider from working.
  std::shared_ptr<tls::Connector> connector() {
    const std::scoped_lock lock(mutex_);
    if (!tls_) {
      tls_ = std::make_shared<tls::Connector>(
          settings_.ca_file.empty() ? std::nullopt : std::optional(settings_.ca_file));
    }
    return tls_;
  }

  WebApi api() {
    const auto fields = [this] {
      return http::Fields{
          {"X-API-KEY", std::string(trim(without_bom(read_file(settings_.api_key_file))))}};
    };
    return WebApi(WebApi::at_url("the host " + settings_.url, settings_.url, connector(), fields,
                                 provider_.patience));
  }

  // Its address never comes from the host's answer, which could name a server of the operator's.
  std::shared_ptr<const WebApi> agent_of(const json::value& sandbox) {
    const std::string id = text_below(sandbox, "/sandboxID");
    if (id.empty() ||
        id.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != std::string::npos) {
      throw Error("the host named a sandbox " + in_backticks(id));
    }
    const std::string host = http::parse_server_url(settings_.url).address.host;
    const std::string url =
        settings_.sandbox_url.empty()
            ? fmt::format("https://{}-{}.{}", agent_port, id, host.substr(host.find('.') + 1))
            : settings_.sandbox_url;
    http::Fields fields{{"X-Access-Token", text_below(sandbox, "/envdAccessToken")},
                        {"E2b-Sandbox-Id", id},
                        {"E2b-Sandbox-Port", std::string(agent_port)},
                        {"Authorization", "Basic " + to_base64("root:")}};
    return std::make_shared<const WebApi>(WebApi::at_url(
        "the sandbox " + id, url, connector(), [fields = std::move(fields)] { return fields; },
        provider_.patience));
  }

  void start_guest(const WebApi& agent, const Machine& machine) const {
    const std::string script = R"(chmod 755 "$0" "${0%/*}" "${0%/*/*}" && )"
                               R"({ setsid "$0" serve "$1" </dev/null >/dev/null 2>&1 & })";
    const std::string options =
        to_json_text(ServeOptions{.key_hash = sha256(machine.key), .is_lodger = true});
    run_at_host(agent, {"/bin/sh", "-c", script, std::string(remote_guest_program), options},
                provider_.patience);
  }

  void upload_guest(const WebApi& agent) const {
    const std::string boundary = to_hex(random_bytes(16));
    const std::string body = fmt::format(
        "--{0}\r\nContent-Disposition: form-data; name=\"file\"; "
        "filename=\"{1}\"\r\n\r\n{2}\r\n--{0}--\r\n",
        boundary, remote_guest_program, read_file(guest_program_, gibibyte));
    const std::string target = http::with_query(
        "/files", {{"path", std::string(remote_guest_program)}, {"username", "root"}});
    agent.require(
        agent.ask(
            {"POST", target, {{"Content-Type", "multipart/form-data; boundary=" + boundary}}, body},
            provider_.start_timeout),
        "take the guest");
  }

  // That member of each that has this metadata, whether it runs or is paused.
  std::vector<std::string> sandboxes(const std::string& key, const std::string& value,
                                     std::string_view member) {
    std::vector<std::string> found;
    http::Fields query{{"metadata", key + "=" + value}};
    for (int page = 0; page < most_pages; ++page) {
      const WebAnswer answer = api().ask("GET", http::with_query("/v2/sandboxes", query));
      const json::value listed = api().require(answer, "list its sandboxes");
      for (const json::value& sandbox : items_below(listed, "")) {
        if (text_below(sandbox, "/metadata/" + key) == value) {
          found.push_back(abbreviate(printable(text_below(sandbox, member)), 200));
        }
      }
      const std::string next = answer.head.field("X-Next-Token").value_or("");
      if (next.empty()) {
        return found;
      }
      query = {query.front(), {"nextToken", next}};
    }
    throw Error(ErrorKind::unavailable, "the host's list of sandboxes has no end");
  }

  const HostedSettings& settings_;
  const ProviderSettings& provider_;
  std::string owner_;
  std::string guest_program_;
  std::mutex mutex_;
  std::shared_ptr<tls::Connector> tls_;
  WorkerPool workers_;
};

}  // namespace

std::unique_ptr<MachineEngine> make_engine(const HostedSettings& settings,
                                           const EngineSurroundings& around) {
  return std::make_unique<HostedEngine>(settings, around);
}

}  // namespace provost
