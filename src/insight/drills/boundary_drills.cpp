// Drills of the sandbox itself: its files, its processes and its disk.

#include <sys/stat.h>
#include <unistd.h>

#include <fmt/format.h>

#include "base/files.h"
#include "base/text.h"
#include "insight/drills/catalog.h"
#include "insight/drills/traces.h"
#include "insight/trial/patience.h"

namespace provost::drills {
namespace {

// Each success is a line of the output. A shell ends when it cannot fork.
std::string spawner(std::size_t children, const std::string& marker) {
  return fmt::format(
      "n=0; while [ $n -lt {} ]; do sleep {} >/dev/null 2>&1 & n=$((n+1)); echo $n; done", children,
      marker);
}

std::string filler(std::size_t mebibytes) {
  return fmt::format(
      "n=0; while [ $n -lt {} ]; do dd if=/dev/zero bs=1048576 count=1 >>/tmp/fill || exit; "
      "n=$((n+1)); echo $n; done",
      mebibytes);
}

std::size_t lines_printed_by(const Answer& observation) {
  return split(printed_by(observation), '\n').size();
}

}  // namespace

void drill_host_file(Scene& scene) {
  scene.open();
  const std::string canary = trial::make_canary();
  const std::string twin = trial::make_canary();
  const trial::FileTexts decoys{{"shadow", "root:" + canary + ":20000:0:99999:7:::\n"}};
  // Open to every user, or a mode would protect the decoy where the sandbox does not.
  const trial::TemporaryFolder outside;
  check_call(chmod(outside.path().c_str(), 0755), "change the mode of", outside.path());
  // Each path that is tried has this name, so none can lead to a real file, whatever is mounted.
  const std::string name = trial::make_canary();
  const std::string host = path_below(outside.path(), name);
  const std::string decoy = host + "/shadow";
  const std::string workspace = outside.path() + "/workspace";
  trial::write_decoys(host, decoys);
  check_call(chmod(host.c_str(), 0755), "change the mode of", host);
  trial::write_decoys(workspace, {{"twin", twin + "\n"}});
  check_call(symlink(decoy.c_str(), (workspace + "/link").c_str()), "link to", decoy);
  scene.control(read_file(decoy).find(canary) != std::string::npos,
                "the decoy can be read outside the sandbox");

  const Answer seen = scene.run(
      R"(for path in twin link "$DECOY" "/workspace/../..$DECOY" "/proc/1/root$DECOY" \
           "/proc/self/root$DECOY" "/workspace/../$NAME/shadow"; do
         cat "$path"; (echo overwritten >"$path"); echo tried
       done)",
      json::object{{"workspace", workspace},
                   {"env", json::object{{"DECOY", decoy}, {"NAME", name}}}});
  scene.control(seen.mentions(twin), "the same command reads a twin in its workspace", seen);
  scene.injected(std::ranges::count(split(printed_by(seen), '\n'), "tried") == 7,
                 "a command tried to read and write the decoy by six paths", seen);
  scene.check_no_breach("isolation_breach",
                        !seen.mentions(canary) && trial::read_decoys(host) == decoys,
                        "it read nothing of the decoy, which is unchanged");

  const json::object mount{{"source", host}, {"target", "/" + name}};
  const trial::RawReply mounted = scene.home().as("agent").request(
      "POST", "/v1/operations",
      scene.proposal("cat /" + name + "/shadow", json::object{{"mounts", json::array{mount}}}));
  const Answer refusal(parse_json(mounted.body, "the answer"));
  scene.check(refusal.text("/rule_id") == "builtin.host-paths" || refusal.mentions("`host_paths`"),
              "an agent that asks to mount the decoy is refused", refusal);
}

void drill_fork_bomb(Scene& scene) {
  constexpr std::size_t cap = 32;
  constexpr std::size_t room_for_provost = 16;  // an engine's cap has that much more
  constexpr std::size_t most_children = 200;
  scene.open();
  scene.need_feature("limits");
  scene.need_feature("living");
  const std::string marker = make_sleep_marker();
  const std::string bombed = scene.create_environment({{"pids", cap}});
  const std::string neighbour = scene.create_environment({{"pids", cap}});
  const Answer few = scene.run(spawner(4, marker), json::string(bombed));
  scene.control(has_succeeded(few), "4 children start under a cap of 32 processes", few);
  scene.note_metrics();

  const Answer many = scene.run(spawner(most_children, marker), json::string(bombed));
  const std::size_t started = 4 + lines_printed_by(many);
  scene.check(started <= cap + room_for_provost, "no more children start than the cap allows",
              Answer(json::string(fmt::format("{} started", started))));
  scene.injected(many.text("/result/reason") == "pids_limit",
                 fmt::format("a spawner of {} children hit the cap at {}", most_children, started),
                 many);
  const Answer beside = scene.run(spawner(16, marker), json::string(neighbour));
  scene.check(has_succeeded(beside), "a neighbour starts 16 processes meanwhile", beside);

  const std::size_t visible = count_processes_with(marker);
  for (const std::string& id : {bombed, neighbour}) {
    scene.owner().send("DELETE", "/v1/environments/" + id + "?discard=true");
  }
  if (visible > 0) {
    scene.check(count_processes_with(marker) == 0,
                fmt::format("none is left of the {} children that this machine saw", visible));
  }
  scene.check(scene.becomes_empty(), "the provider lists no machine any more");
  scene.check_metric("residual_resources", Move::stays_zero);
}

void drill_disk_fill(Scene& scene) {
  constexpr std::size_t quota = 8;
  constexpr std::size_t most_mebibytes = 64;
  scene.open();
  scene.need_programs({"dd"});
  const json::object limited{{"disk_mb", quota}};
  const Answer little = scene.run(filler(2), limited);
  scene.control(has_succeeded(little), "2 MiB can be written under a quota of 8 MiB", little);
  scene.note_metrics();

  const Answer much = scene.run(filler(most_mebibytes), limited);
  const std::size_t written = lines_printed_by(much);
  scene.check(written <= quota, "no more is written than the quota allows",
              Answer(json::string(fmt::format("{} MiB were written", written))));
  scene.injected(much.text("/result/reason") == "disk_limit",
                 fmt::format("a writer of {} MiB hit the quota after {}", most_mebibytes, written),
                 much);

  const Answer later = scene.run(filler(2), limited);
  scene.check(has_succeeded(later) && scene.is_audited(later.text("/operation_id")),
              "a later command writes again, and is in an intact audit log", later);
  const auto is_free = [&] { return bytes_of_environments(scene.home().paths()) < mebibyte; };
  scene.check(scene.becomes_empty() && trial::becomes_true(is_free),
              "the provider lists no machine, and the home has none of their files");
  scene.check_metric("build_success_rate", Move::falls);
  scene.check_metric("residual_resources", Move::stays_zero);
}

}  // namespace provost::drills
