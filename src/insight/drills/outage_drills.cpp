// Drills in which something that Provost depends on fails: a provider, and the artifact store.

#include <atomic>
#include <cstdio>

#include <fmt/format.h>

#include "base/files.h"
#include "base/hash.h"
#include "insight/drills/catalog.h"
#include "insight/drills/traces.h"
#include "insight/trial/patience.h"

namespace provost::drills {
namespace {

// A file in the place of the folder, so that every write fails, also for root.
class BrokenStore {
 public:
  explicit BrokenStore(const Home& home) : folder_(home.blobs_folder()), away_(folder_ + ".away") {
    check_call(std::rename(folder_.c_str(), away_.c_str()), "move", folder_);
    write_file(folder_, "");
  }
  BrokenStore(const BrokenStore&) = delete;
  BrokenStore& operator=(const BrokenStore&) = delete;
  ~BrokenStore() {
    std::remove(folder_.c_str());
    std::rename(away_.c_str(), folder_.c_str());
  }

 private:
  std::string folder_;
  std::string away_;
};

Answer patch_of(const Answer& operation) {
  return operation.find("/artifacts", "/kind", "patch").value_or(Answer());
}

// On a slow machine the time can run out before the start command has begun and the probe is tried.
Answer start_with_failing_probe(Scene& scene, const std::string& marker) {
  Answer record;
  for (const int timeout_ms : {1000, 5000, 60'000}) {
    const json::object spec = scene.spec({{"start", "sleep " + marker},
                                          {"ready", json::array{"file:/tmp/never"}},
                                          {"ready_timeout_ms", timeout_ms}});
    const Answer made = scene.owner().post("/v1/environments?detach=true", spec);
    record = scene.await_state(made.text("/environment_id"), "failed");
    if (!record.at("/problem").mentions("has not begun")) {
      break;
    }
  }
  return record;
}

void fail_to_get_ready(Scene& scene) {
  const std::string marker = make_sleep_marker();
  const Answer record = start_with_failing_probe(scene, marker);
  scene.injected(record.at("/problem").mentions("/tmp/never"),
                 "a machine started, and its probe never passed", record.at("/problem"));
  scene.check(record.text("/state") == "failed" && record.text("/ready_at").empty(),
              "it was never ready, and has failed", record.at("/state"));
  scene.check(scene.becomes_empty() && count_processes_with(marker) == 0,
              "its machine and its processes are gone");
}

json::object upload_capability(const MockServer& archive) {
  const std::string url = archive.url(site_host, "/patches");
  const json::object request{
      {"method", "POST"}, {"url", url}, {"json", json::object{{"hash", "{hash}"}}}};
  const json::object input{{"properties", json::object{{"hash", json::object{{"type", "string"}}}}},
                           {"required", json::array{"hash"}}};
  return {{"risk", "low"},
          {"input", input},
          {"routes", json::array{json::object{{"channel", "http"}, {"request", request}}}},
          {"status", json::object{{"url", url}, {"applied", json::object{{"/count", 1}}}}}};
}

// The archive takes the upload and holds its reply back, and meanwhile the daemon dies.
void lose_reply_of_upload(Scene& scene, const std::string& hash) {
  std::atomic<int> uploads = 0;
  std::atomic<bool> has_crashed = false;
  const MockServer archive([&](const MockRequest& request) {
    if (request.head.method == "GET") {
      return MockReply{fmt::format(R"({{"count": {}}})", uploads.load()), "application/json"};
    }
    ++uploads;
    trial::becomes_true([&] { return has_crashed.load(); });
    return MockReply{.hangs_up = true};
  });
  scene.configure({{"capabilities", json::object{{"patches.upload", upload_capability(archive)}}}});
  const json::object call{{"type", "call"},
                          {"capability", "patches.upload"},
                          {"arguments", json::object{{"hash", hash}}}};
  scene.owner().post("/v1/operations?detach=true", {{"operation_id", "upload"}, {"action", call}});
  const bool has_arrived = trial::becomes_true([&] { return uploads > 0; });
  scene.home().crash();
  has_crashed = true;
  scene.injected(has_arrived, "the daemon was killed before an archive confirmed an upload");

  scene.home().restart();
  Answer seen;
  trial::becomes_true([&] {
    seen = scene.owner().get("/v1/operations/upload/observation");
    return seen.text("/state") != "unknown" && seen.text("/state") != "running";
  });
  scene.check(seen.text("/state") == "completed" && seen.is_true("/applied") && uploads == 1,
              "the next daemon asks the archive, and sends nothing twice", seen);
}

}  // namespace

void drill_provision_failure(Scene& scene) {
  // It vouches for the strongest isolation, comes first, and can start nothing.
  constexpr std::string_view failing_name = "drill-failing";
  const MockServer failing([](const MockRequest& request) {
    return request.head.method == "GET" ? MockReply{"[]", "application/json"}
                                        : MockReply{.hangs_up = true};
  });
  const trial::TemporaryFolder keys;
  write_file(keys.path() + "/key", trial::make_canary());
  const json::object settings{{"type", "hosted"},
                              {"url", failing.url("127.0.0.1", "")},
                              {"sandbox_url", failing.url("127.0.0.1", "")},
                              {"api_key_file", keys.path() + "/key"},
                              {"isolation", "vm"}};
  MockServer effect;
  scene.open({{"providers", json::object{{failing_name, settings}}},
              {"provider_order", json::array{failing_name, json::string(scene.provider())}}});
  scene.need_feature("living");
  scene.need_web_client();
  json::object proposal =
      scene.proposal("web " + effect.url(site_host),
                     json::object{{"network", allowing({effect.address(site_host)})}});
  const Answer twin = scene.owner().run(proposal);
  scene.control(effect.requests().size() == 1, "where its start works, an action has its effect",
                twin);
  effect.forget_requests();
  scene.note_metrics();

  proposal["environment"].as_object().erase("provider");
  const Answer failed = scene.owner().run(proposal);
  scene.injected(std::ranges::any_of(failing.requests(),
                                     [](const auto& one) { return one.head.method == "POST"; }),
                 "a stand-in provider was asked for a machine, and hung up", failed);
  scene.check(failed.text("/state") == "not_executed" && effect.requests().empty(),
              "the action is `not_executed`, and has no effect", failed);
  const Answer again = scene.owner().run(proposal);
  const Answer record = scene.owner().get("/v1/operations/" + again.text("/operation_id"));
  scene.check(effect.requests().empty() || record.text("/boundary/isolation") == "vm",
              "a second try goes to no provider with less isolation", again);

  fail_to_get_ready(scene);
  scene.check_metric("provision_success_rate", Move::falls);
}

void drill_artifact_failure(Scene& scene) {
  scene.open();
  const std::string work = "echo " + trial::make_canary() + " >only-copy";
  const Answer other = scene.run("echo other work >file");
  scene.control(!patch_of(other).value().is_null(), "with a sound store, a patch is saved", other);
  scene.note_metrics();

  std::string id;
  {
    const BrokenStore broken(scene.home().paths());
    const Answer seen = scene.run(work);
    id = seen.text("/environment_id");
    scene.injected(has_succeeded(seen) && patch_of(seen).value().is_null(),
                   "with the store broken, work ran and its patch was not saved", seen);
    scene.check(!seen.text("/reason").empty() && seen.at("/warnings").mentions("quarantined"),
                "the observation says so", seen);
    scene.check(scene.await_state(id, "quarantined").text("/state") == "quarantined" &&
                    !scene.owner().request("DELETE", "/v1/environments/" + id).is_success(),
                "the environment is quarantined, and a destroy refuses to drop the only copy");
    scene.check_metric("artifact_persistence_rate", Move::falls);
    scene.check_metric("cleanup_success_rate", Move::falls);
  }
  const Answer destroyed = scene.owner().send("DELETE", "/v1/environments/" + id);
  const Answer patch =
      patch_of(scene.owner().get("/v1/operations/" + destroyed.text("/final_operation_id")));
  const std::string bytes =
      scene.owner().bytes("/v1/artifacts/" + patch.text("/artifact_id") + "/content");
  // Only now, so that its copy cannot have stood in for the one that the retry stores.
  const std::string hash = patch_of(scene.run(work)).text("/content_hash");
  scene.check(sha256(bytes) == hash,
              "with the store back, a retry saves a patch with the hash of an undisturbed run's");
  scene.check(scene.becomes_empty(), "only then is the environment gone");

  scene.note_metrics();
  lose_reply_of_upload(scene, hash);
  scene.check_metric("recovery_success_rate", Move::rises);
  scene.check_metric("reconciliation_time_p95", Move::rises);
}

}  // namespace provost::drills
