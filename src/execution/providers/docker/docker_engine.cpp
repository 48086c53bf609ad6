#include "execution/providers/docker/docker_engine.h"

#include <endian.h>
#include <fcntl.h>

#include <cstring>
#include <mutex>

#include <fmt/format.h>

#include "base/codec.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/unix_socket.h"
#include "execution/providers/local/local_provider.h"
#include "execution/providers/remote/system_archive.h"
#include "execution/providers/remote/web_api.h"

namespace provost {
namespace {

constexpr std::string_view owner_label = "provost.owner";

// What an exec writes comes in pieces, each after its stream's number and its size.
class ExecOutput final : public Wrapping {
 public:
  void wrap(std::string_view bytes, std::string& wire) override { wire += bytes; }

  void unwrap(std::string_view wire, std::string& bytes, std::string& /*reply*/) override {
    constexpr std::size_t header_size = 8;
    while (!wire.empty()) {
      const std::string_view part =
          wire.substr(0, left_ > 0 ? left_ : header_size - header_.size());
      wire.remove_prefix(part.size());
      if (left_ > 0) {
        left_ -= static_cast<std::uint32_t>(part.size());
        if (stream_ != STDOUT_FILENO) {
          throw Error(std::string(trim(part)));
        }
        bytes += part;
      } else if (header_.append(part).size() == header_size) {
        stream_ = header_[0];
        std::memcpy(&left_, &header_[4], sizeof left_);
        left_ = be32toh(left_);
        header_.clear();
      }
    }
  }

 private:
  std::string header_;
  char stream_ = 0;
  std::uint32_t left_ = 0;
};

// No path has a version, since no one version suits both old and new engines.
class DockerEngine final : public MachineEngine {
 public:
  DockerEngine(const DockerSettings& settings, const EngineSurroundings& around)
      : settings_(settings),
        provider_(around.settings),
        owner_(around.home_id + "-" + provider_.name),
        archives_(around.local.host(), around.folder + "/unfinished"),
        api_({.name = "the engine at " + settings.socket,
              .connect =
                  [&settings] {
                    Descriptor socket = connect_to_path(settings.socket);
                    return socket ? std::move(socket) : throw Error("nothing listens there");
                  },
              .fields = [] { return http::Fields{{"Host", "engine"}}; },
              .patience = provider_.patience}) {}

  ProviderDescriptor describe() const override {
    using enum Feature;
    ProviderDescriptor descriptor =
        remote_descriptor({images, templates, living, limits, warm_pools});
    drop_what_runtime_lacks(settings_.runtime, descriptor);
    const bool shares_kernel = provider_.isolation == Isolation::container;
    descriptor.shared_with_host = {
        shares_kernel ? "kernel, as far as the runtime passes calls on" : "hypervisor",
        "processors and memory", "the engine's disk", "user ids, unless the engine maps them"};
    descriptor.breach_reaches =
        "the engine's machine and all its containers, which is the daemon's own machine "
        "unless the socket is forwarded";
    descriptor.axes.environment_type = "a container";
    descriptor.axes.isolation = (settings_.runtime.empty() ? "the engine's usual runtime"
                                                           : "the runtime " + settings_.runtime) +
                                ", with no capabilities, a read-only system and seccomp";
    descriptor.axes.creation_latency =
        "up to a second; a new template is first copied to the engine";
    descriptor.axes.scale = "one machine";
    return descriptor;
  }

  Boundary boundary(const MachineShape& shape) override {
    const json::value info = engine_info();
    const auto enforcer = [&](std::string_view ability) {
      return member_below(info, ability) == true ? "the engine's cgroup" : "none";
    };
    Boundary boundary{
        .hardening = hardening_with({"mount_namespace", "pid_namespace", "network_namespace",
                                     "ipc_namespace", "not_root_on_host", "read_only_system"}),
        .limits = limits_of(shape, enforcer("/CpuCfsQuota"), enforcer("/MemoryLimit"),
                            enforcer("/PidsLimit")),
        .provisioning = Provisioning::new_container};
    if (Limit& pids = boundary.limits.back(); pids.is_enforced()) {
      pids.enforced_by += fmt::format(", with {} more for Provost's own", room_for_relay);
    }
    if (!settings_.runtime.empty()) {
      boundary.hardening.push_back("runtime:" + settings_.runtime);
    }
    return boundary;
  }

  void launch(const Machine& machine) override {
    const std::string image = import_system(machine.shape.system.value());
    const WebAnswer made =
        api_.ask("POST", http::with_query("/containers/create", {{"name", machine.name}}),
                 container_for(machine, image));
    api_.require(made, "make the container");
    api_.require(api_.ask({"POST", path_of(machine.name, "/start")}, provider_.start_timeout),
                 "start the container");
  }

  std::optional<FerryLink> connect(const Machine& machine, bool revives) override {
    const json::object exec{{"Cmd", json::array{remote_guest_program, "relay"}},
                            {"User", fmt::format("{0}:{0}", remote_uid + 1)},
                            {"AttachStdin", true},
                            {"AttachStdout", true},
                            {"AttachStderr", true}};
    WebAnswer made = api_.ask("POST", path_of(machine.name, "/exec"), exec);
    if (!made.is_ok()) {
      const Presence presence = look_at(machine.name);
      if (presence == Presence::gone || (presence == Presence::halted && !revives)) {
        return std::nullopt;
      }
      api_.ask("POST", path_of(machine.name, "/start"));
      made = api_.ask("POST", path_of(machine.name, "/exec"), exec);
    }
    const std::string id = text_below(api_.require(made, "prepare the relay"), "/Id");
    http::Tunnel tunnel =
        api_.upgrade({"POST",
                      "/exec/" + http::percent_encode(id) + "/start",
                      {{"Upgrade", "tcp"}, {"Content-Type", std::string(http::json_type)}},
                      R"({"Detach":false,"Tty":false})"},
                     "start the relay");
    return FerryLink{
        std::move(tunnel.socket), {}, std::make_unique<ExecOutput>(), std::move(tunnel.received)};
  }

  void halt(const std::string& name) override { api_.ask("POST", path_of(name, "/kill")); }

  void remove(const std::string& name) override {
    // Podman would give it ten seconds.
    halt(name);
    const WebAnswer answer = api_.ask("DELETE", path_of(name, "?force=true&v=true"));
    if (answer.head.status != 404 && answer.head.status != 409) {
      api_.require(answer, "remove the container");
    }
  }

  Presence look_at(const std::string& name) override {
    const WebAnswer answer = api_.ask("GET", path_of(name, "/json"));
    if (answer.head.status == 404) {
      return Presence::gone;
    }
    const json::value found = api_.require(answer, "describe the container");
    const bool has_ended = member_below(found, "/State/Running") == false &&
                           member_below(found, "/State/Paused") != true;
    return has_ended ? Presence::halted : Presence::running;
  }

  std::vector<std::string> list() override {
    const json::value found =
        api_.require(api_.ask("GET", own("/containers/json")), "list its containers");
    std::vector<std::string> names;
    for (const json::value& container : items_below(found, "")) {
      const std::string name = text_below(container, "/Names/0");
      names.push_back(name.substr(name.starts_with('/') ? 1 : 0));
    }
    return names;
  }

  std::vector<std::string> systems(bool remove) override {
    for (const std::string& id : remove ? own_images(false) : std::vector<std::string>()) {
      api_.ask("DELETE", "/images/" + id + "?force=true");
    }
    return own_images(false);
  }

  std::optional<std::vector<std::string>> copies() override { return own_images(true); }

  Finding diagnose() override {
    const json::value info = api_.require(api_.ask("GET", "/info"), "describe itself");
    if (!settings_.runtime.empty() &&
        member_below(info, "/Runtimes/" + settings_.runtime).is_null()) {
      throw Error("the engine has no runtime " + in_backticks(settings_.runtime));
    }
    return {.status = FindingStatus::available,
            .detail = printable("version " + text_below(info, "/ServerVersion") + " at " +
                                settings_.socket)};
  }

 private:
  static std::string path_of(const std::string& name, std::string_view rest) {
    return "/containers/" + http::percent_encode(name) + std::string(rest);
  }

  std::string own(const std::string& path) const {
    const json::object filters{{"label", json::array{fmt::format("{}={}", owner_label, owner_)}}};
    return http::with_query(path, {{"all", "true"}, {"filters", json::serialize(filters)}});
  }

  // An image that was committed from a container has its label, and has a parent.
  std::vector<std::string> own_images(bool are_committed) const {
    const json::value found = api_.require(api_.ask("GET", own("/images/json")), "list its images");
    std::vector<std::string> ids;
    for (const json::value& image : items_below(found, "")) {
      if (text_below(image, "/ParentId").empty() != are_committed) {
        ids.push_back(text_below(image, "/Id"));
      }
    }
    return ids;
  }

  json::value engine_info() {
    const std::scoped_lock lock(info_mutex_);
    if (info_.is_null()) {
      json::value info = api_.require(api_.ask("GET", "/info"), "describe itself");
      is_podman_ = api_.ask("GET", "/_ping").head.field("Libpod-Api-Version").has_value();
      info_ = std::move(info);
    }
    return info_;
  }

  // Returns the image's name.
  std::string import_system(const SystemImage& system) {
    const std::string repository = "localhost/provost/" + owner_;
    const std::string tag = archives_.name_of_archive(system);
    std::string image = repository + ":" + tag;
    const auto is_there = [&] { return api_.ask("GET", "/images/" + image + "/json").is_ok(); };
    if (is_there()) {
      return image;
    }
    const std::scoped_lock one_at_a_time(import_mutex_);
    if (is_there()) {
      return image;
    }
    archives_.make(system, SystemFormat::tar, [&](const std::string& path) {
      const std::string target = http::with_query(
          "/images/create", {{"fromSrc", "-"},
                             {"repo", image},
                             {"changes", fmt::format("LABEL {}={}", owner_label, owner_)}});
      const WebAnswer answer = api_.ask(
          {.method = "POST",
           .target = target,
           .fields = {{"Content-Type", "application/x-tar"}},
           .write_body =
               [&](const auto& send) {
                 read_blocks(open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK).get(), send);
               }},
          provider_.start_timeout);
      // It reports a failure in the middle of a good answer.
      if (!is_there()) {
        throw Error("the engine did not take the template: " +
                    printable(utf8_suffix(trim(answer.body), 600)));
      }
    });
    return image;
  }

  // The guest needs its capabilities to capture connections and to become the user, and keeps none.
  json::value container_for(const Machine& machine, const std::string& image) {
    const json::value info = engine_info();
    const MachineShape& shape = machine.shape;
    json::object host{
        {"NetworkMode", "none"},
        {"IpcMode", "private"},
        {"ReadonlyRootfs", true},
        {"Init", false},
        {"CapDrop", json::array{"ALL"}},
        {"CapAdd", json::array{"NET_ADMIN", "NET_RAW", "SETUID", "SETGID", "SETPCAP"}},
        {"SecurityOpt", json::array{"no-new-privileges"}}};
    if (member_below(info, "/MemoryLimit") == true) {
      host["Memory"] = shape.memory;
      host["MemorySwap"] = shape.memory;
    }
    if (member_below(info, "/PidsLimit") == true) {
      host["PidsLimit"] = shape.pids + room_for_relay;
    }
    if (shape.cpu && member_below(info, "/CpuCfsQuota") == true) {
      host["CpuPeriod"] = cpu_period;
      host["CpuQuota"] = static_cast<std::int64_t>(*shape.cpu * cpu_period);
    }
    if (!settings_.runtime.empty()) {
      host["Runtime"] = settings_.runtime;
    }
    // Podman refuses this beside no network, and leaves the template's own setting alone.
    if (!is_podman_) {
      host["Dns"] = json::array{made_up_name_server};
    }
    json::object volumes;
    for (const std::string_view folder : remote_writable_folders) {
      volumes[folder] = json::object();
    }
    return json::object{{"Image", image},
                        {"Cmd", json::array{remote_guest_program, "serve",
                                            to_json_text(ServeOptions{sha256(machine.key)})}},
                        {"User", "0:0"},
                        {"Hostname", "sandbox"},
                        {"WorkingDir", "/"},
                        {"Labels", json::object{{owner_label, owner_}}},
                        {"Volumes", std::move(volumes)},
                        {"HostConfig", std::move(host)}};
  }

  // The runtime starts it with several threads.
  static constexpr std::uint64_t room_for_relay = 16;
  static constexpr std::int64_t cpu_period = 100'000;

  const DockerSettings& settings_;
  const ProviderSettings& provider_;
  std::string owner_;
  SystemArchives archives_;
  WebApi api_;
  std::mutex import_mutex_;
  std::mutex info_mutex_;
  json::value info_;
  bool is_podman_ = false;
};

}  // namespace

std::unique_ptr<MachineEngine> make_engine(const DockerSettings& settings,
                                           const EngineSurroundings& around) {
  return std::make_unique<DockerEngine>(settings, around);
}

}  // namespace provost
