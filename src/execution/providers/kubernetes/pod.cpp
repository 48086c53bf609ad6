#include "execution/providers/kubernetes/pod.h"

#include <cmath>
#include <random>

#include <fmt/format.h>

#include "base/codec.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/text.h"
#include "execution/providers/remote/web_api.h"

namespace provost {
namespace {

unsigned random_between(unsigned least, unsigned most) {
  std::random_device source;
  return std::uniform_int_distribution(least, most)(source);
}

json::object security_of(unsigned uid) {
  return {{"runAsUser", uid},
          {"runAsGroup", uid},
          {"runAsNonRoot", uid != 0},
          {"allowPrivilegeEscalation", false},
          {"readOnlyRootFilesystem", true},
          {"seccompProfile", json::object{{"type", "RuntimeDefault"}}},
          {"capabilities", json::object{{"drop", json::array{"ALL"}}}}};
}

json::object own_container(std::string_view name, const KubernetesSettings& settings,
                           json::array command, unsigned uid) {
  return {{"name", name},
          {"image", settings.guest_image},
          {"imagePullPolicy", "IfNotPresent"},
          {"command", std::move(command)},
          {"terminationMessagePolicy", "FallbackToLogsOnError"},
          {"securityContext", security_of(uid)},
          {"resources", json::object{{"requests", json::object{{"cpu", "10m"}, {"memory", "16Mi"}}},
                                     {"limits", json::object{{"cpu", "1"}, {"memory", "320Mi"}}}}}};
}

json::object workload_limits(const MachineShape& shape, const KubernetesSettings& settings) {
  json::object limits{{"memory", std::to_string(shape.memory)}};
  if (shape.cpu) {
    limits["cpu"] = fmt::format("{}m", std::lround(*shape.cpu * 1000));
  }
  std::map<std::string, int> devices;
  for (const std::string& kind : shape.devices) {
    ++devices[settings.devices.at(kind)];
  }
  for (const auto& [resource, count] : devices) {
    limits[resource] = std::to_string(count);
  }
  return limits;
}

bool is_hopeless(const std::string& reason) {
  return reason.starts_with("Err") || reason.ends_with("Error") || reason.ends_with("BackOff") ||
         reason == "InvalidImageName";
}

std::string told(const json::value& part, const std::string& pointer) {
  return abbreviate(printable(trim(text_below(part, pointer + "/reason") + " " +
                                   text_below(part, pointer + "/message"))),
                    600);
}

}  // namespace

json::value pod_for(const Machine& machine, const KubernetesSettings& settings,
                    const std::string& image, const std::string& owner) {
  // A node counts each user's processes together, so pods should not share one.
  const unsigned uid = 2 * random_between(5000, 30'000);
  const auto port = static_cast<std::uint16_t>(random_between(32'768, 49'150));
  const std::string programs = parent_of(remote_guest_program);

  json::object fence =
      own_container("fence", settings, {"provost-guest", "fence", std::to_string(port)}, 0);
  fence["securityContext"].at("capabilities").as_object()["add"] = json::array{"NET_ADMIN"};
  fence["volumeMounts"] = json::array{json::object{{"name", "programs"}, {"mountPath", programs}}};

  json::array mounts{
      json::object{{"name", "programs"}, {"mountPath", programs}, {"readOnly", true}}};
  json::array volumes{json::object{{"name", "programs"}, {"emptyDir", json::object()}}};
  for (const std::string_view folder : remote_writable_folders) {
    const std::string name = "files-" + std::to_string(volumes.size());
    mounts.push_back(json::object{{"name", name}, {"mountPath", folder}});
    volumes.push_back(json::object{{"name", name}, {"emptyDir", json::object()}});
  }
  const json::object workload{
      {"name", "workload"},
      {"image", image},
      {"imagePullPolicy", "IfNotPresent"},
      {"command", json::array{remote_guest_program, "serve",
                              to_json_text(ServeOptions{sha256(machine.key), port})}},
      {"workingDir", "/"},
      {"terminationMessagePolicy", "FallbackToLogsOnError"},
      {"securityContext", security_of(uid)},
      {"resources", json::object{{"limits", workload_limits(machine.shape, settings)}}},
      {"volumeMounts", std::move(mounts)}};

  json::array pull_secrets;
  for (const std::string& name : settings.pull_secrets) {
    pull_secrets.push_back(json::object{{"name", name}});
  }
  // A guest that is killed comes back, so that the files can be gathered.
  json::object spec{
      {"restartPolicy", "OnFailure"},
      {"terminationGracePeriodSeconds", 2},
      {"automountServiceAccountToken", false},
      {"enableServiceLinks", false},
      {"hostname", "sandbox"},
      {"dnsPolicy", "None"},
      {"dnsConfig", json::object{{"nameservers", json::array{made_up_name_server}}}},
      {"nodeSelector", to_json(settings.node_selector)},
      {"imagePullSecrets", std::move(pull_secrets)},
      {"initContainers", json::array{std::move(fence)}},
      {"containers", json::array{workload, own_container("relay", settings,
                                                         {"provost-guest", "stand-by"}, uid + 1)}},
      {"volumes", std::move(volumes)}};
  if (!settings.runtime_class.empty()) {
    spec["runtimeClassName"] = settings.runtime_class;
  }
  return json::object{
      {"apiVersion", "v1"},
      {"kind", "Pod"},
      {"metadata",
       json::object{{"name", machine.name}, {"labels", json::object{{pod_owner_label, owner}}}}},
      {"spec", std::move(spec)}};
}

PodState state_of_pod(const json::value& pod) {
  const std::string phase = text_below(pod, "/status/phase");
  PodState state{.has_ended = phase == "Failed" || phase == "Succeeded"};
  if (state.has_ended) {
    state.failure = "the pod has ended: " + told(pod, "/status");
  }
  for (const json::value& condition : items_below(pod, "/status/conditions")) {
    if (state.obstacle.empty() && text_below(condition, "/status") == "False") {
      state.obstacle = told(condition, "");
    }
  }
  int running = 0;
  for (const char* list : {"/status/initContainerStatuses", "/status/containerStatuses"}) {
    for (const json::value& container : items_below(pod, list)) {
      const json::value& code = member_below(container, "/state/terminated/exitCode");
      const std::string own = text_below(container, "/name");
      const std::string name = "its container " + in_backticks(own);
      const bool is_needed = own == "workload" || own == "relay";
      running += is_needed && !member_below(container, "/state/running").is_null() ? 1 : 0;
      if (!code.is_null() && code != 0) {
        state.failure = name + " failed: " + told(container, "/state/terminated");
      } else if (is_hopeless(text_below(container, "/state/waiting/reason"))) {
        state.failure =
            fmt::format("{} does not start: {} {}", name, told(container, "/state/waiting"),
                        told(container, "/lastState/terminated"));
      }
    }
  }
  state.is_running = running == 2;
  return state;
}

}  // namespace provost
