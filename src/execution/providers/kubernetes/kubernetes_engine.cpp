#include "execution/providers/kubernetes/kubernetes_engine.h"

#include <mutex>
#include <thread>

#include <fmt/format.h>

#include "base/hash.h"
#include "base/text.h"
#include "contract/operator_settings.h"
#include "execution/images/image_reference.h"
#include "execution/providers/kubernetes/cluster_access.h"
#include "execution/providers/kubernetes/exec_socket.h"
#include "execution/providers/kubernetes/pod.h"
#include "execution/providers/remote/web_api.h"

namespace provost {
namespace {

constexpr Duration pod_look_interval(100);

class KubernetesEngine final : public MachineEngine {
 public:
  KubernetesEngine(const KubernetesSettings& settings, const EngineSurroundings& around)
      : settings_(settings),
        provider_(around.settings),
        owner_(around.home_id + "-" + provider_.name),
        operators_(around.operators) {}

  ProviderDescriptor describe() const override {
    using enum Feature;
    ProviderDescriptor descriptor = remote_descriptor({images, living, limits, warm_pools});
    for (const auto& [kind, resource] : settings_.devices) {
      descriptor.device_kinds.push_back(kind);
    }
    if (!settings_.devices.empty()) {
      descriptor.features.push_back(devices);
    }
    drop_what_runtime_lacks(settings_.runtime_class, descriptor);
    const bool shares_kernel = provider_.isolation == Isolation::container;
    descriptor.shared_with_host = {
        shares_kernel ? "kernel, as far as the runtime passes calls on" : "hypervisor",
        "processors and memory", "the node's disk", "user ids"};
    descriptor.breach_reaches =
        "the node, its other pods, and what its kubelet may read in the cluster";
    descriptor.axes.environment_type = "a pod";
    descriptor.axes.isolation =
        (settings_.runtime_class.empty() ? "the cluster's usual runtime"
                                         : "the runtime class " + settings_.runtime_class) +
        ", with the Restricted standard for the workload";
    descriptor.axes.creation_latency = "seconds, and the pull of a new image";
    descriptor.axes.scale = "the cluster";
    return descriptor;
  }

  Boundary boundary(const MachineShape& shape) override {
    Boundary boundary{.hardening = hardening_with(
                          {"mount_namespace", "pid_namespace", "network_namespace", "ipc_namespace",
                           "not_root_on_host", "read_only_system", "restricted_workload"}),
                      .limits = limits_of(shape, "the container's cgroup", "the container's cgroup",
                                          "RLIMIT_NPROC"),
                      .provisioning = Provisioning::new_container};
    if (!settings_.runtime_class.empty()) {
      boundary.hardening.push_back("runtime:" + settings_.runtime_class);
    }
    return boundary;
  }

  void adjust(RemotePlan& plan, const MachineShape& shape) const override {
    plan.guest.process_limit = shape.pids;
  }

  void launch(const Machine& machine) override {
    const MachineShape& shape = machine.shape;
    const ImageReference image = ImageReference::parse(shape.image, operators_()->default_registry);
    const std::string pinned = fmt::format("{}/{}@{}", image.registry, image.repository,
                                           shape.system.value().image_digest);
    api().require(api().ask("POST", pods(), pod_for(machine, settings_, pinned, owner_)),
                  "make the pod");
    await_running(machine.name, provider_.start_timeout, true);
  }

  std::optional<FerryLink> connect(const Machine& machine, bool revives) override {
    const std::optional<PodState> state = state_of(machine.name);
    if (!state || state->has_ended || (!state->is_running && !revives)) {
      return std::nullopt;
    }
    if (!state->is_running) {
      await_running(machine.name, provider_.patience, false);
    }
    const std::string target =
        http::with_query(pod(machine.name) + "/exec", {{"container", "relay"},
                                                       {"command", "provost-guest"},
                                                       {"command", "relay"},
                                                       {"stdin", "true"},
                                                       {"stdout", "true"},
                                                       {"stderr", "true"}});
    http::Tunnel tunnel = api().upgrade({"GET", target, exec_handshake()}, "start the relay");
    return FerryLink{std::move(tunnel.socket), {}, exec_wrapping(), std::move(tunnel.received)};
  }

  // Never at once, which would drop the record of a pod that still runs.
  void remove(const std::string& name) override {
    if (const WebAnswer answer = api().ask("DELETE", pod(name)); answer.head.status != 404) {
      api().require(answer, "delete the pod");
    }
  }

  Presence look_at(const std::string& name) override {
    const std::optional<PodState> state = state_of(name);
    if (!state) {
      return Presence::gone;
    }
    return state->has_ended ? Presence::halted : Presence::running;
  }

  std::vector<std::string> list() override {
    const std::string target = http::with_query(
        pods(), {{"labelSelector", fmt::format("{}={}", pod_owner_label, owner_)}});
    const json::value found = api().require(
        api().ask(
            {"GET",
             target,
             {{"Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}}}),
        "list the pods");
    std::vector<std::string> names;
    for (const json::value& item : items_below(found, "/items")) {
      names.push_back(text_below(item, "/metadata/name"));
    }
    return names;
  }

  Finding diagnose() override {
    const std::size_t count = list().size();
    const std::string version =
        text_below(api().require(api().ask("GET", "/version"), "tell its version"), "/gitVersion");
    return {.status = FindingStatus::available,
            .detail = fmt::format("Kubernetes {}; {} in {}", printable(version),
                                  count_of(count, "pod"), namespace_)};
  }

 private:
  // Made at first use, so that a bad kubeconfig keeps no other provider from working.
  const WebApi& api() {
    const std::scoped_lock lock(mutex_);
    if (!api_) {
      const ClusterAccess access = ClusterAccess::read(settings_);
      namespace_ =
          settings_.pod_namespace.empty() ? access.default_namespace : settings_.pod_namespace;
      const auto fields = [access] {
        const std::string token = access.present_token();
        return token.empty() ? http::Fields() : http::Fields{{"Authorization", "Bearer " + token}};
      };
      api_.emplace(WebApi::at_url("the API server " + access.server, access.server,
                                  std::make_shared<tls::Connector>(access.tls), fields,
                                  provider_.patience));
    }
    return *api_;
  }

  std::string pods() {
    api();
    return "/api/v1/namespaces/" + http::percent_encode(namespace_) + "/pods";
  }
  std::string pod(const std::string& name) { return pods() + "/" + http::percent_encode(name); }

  std::optional<PodState> state_of(const std::string& name) {
    const WebAnswer answer = api().ask("GET", pod(name));
    if (answer.head.status == 404) {
      return std::nullopt;
    }
    return state_of_pod(api().require(answer, "describe the pod"));
  }

  void await_running(const std::string& name, Duration longest, bool is_first_start) {
    const auto deadline = std::chrono::steady_clock::now() + longest;
    for (Duration pause = pod_look_interval;;
         pause = std::min(pause + Duration(10), 10 * pod_look_interval)) {
      std::this_thread::sleep_for(pause);
      const PodState state = state_of(name).value_or(
          PodState{.has_ended = true, .failure = "the pod has been deleted"});
      if (state.is_running) {
        return;
      }
      if (state.has_ended || (is_first_start && !state.failure.empty())) {
        throw Error(state.failure);
      }
      if (std::chrono::steady_clock::now() > deadline) {
        throw Error(ErrorKind::unavailable, fmt::format("the pod does not run after {}: {}",
                                                        format_duration(longest), state.obstacle));
      }
    }
  }

  const KubernetesSettings& settings_;
  const ProviderSettings& provider_;
  std::string owner_;
  std::function<std::shared_ptr<const OperatorSettings>()> operators_;
  std::mutex mutex_;
  std::optional<WebApi> api_;
  std::string namespace_;
};

}  // namespace

std::unique_ptr<MachineEngine> make_engine(const KubernetesSettings& settings,
                                           const EngineSurroundings& around) {
  return std::make_unique<KubernetesEngine>(settings, around);
}

}  // namespace provost
