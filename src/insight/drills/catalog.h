// The drills, the tasks of a proof of concept, and how some of them are run.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "insight/drills/scene.h"

namespace provost::drills {

struct Drill {
  std::string_view name;
  std::string_view shows;
  void (*run)(Scene&) = nullptr;
};

std::vector<Drill> all_drills();
std::vector<Drill> all_tasks();

// Throws `invalid`, naming the nearest. `kind` is "drill" or "task".
Drill find_drill(std::span<const Drill> among, std::string_view name, std::string_view kind);

struct Schedule {
  unsigned jobs = 1;
  std::function<void(const Outcome&)> on_end;  // one call at a time
};

// Each in a home of its own. The outcomes are in the order of `drills`. Throws trial::Interrupted,
// once every home is gone.
std::vector<Outcome> run_drills(std::span<const Drill> drills, const Subject& subject,
                                const Schedule& schedule);

void drill_host_file(Scene& scene);
void drill_fork_bomb(Scene& scene);
void drill_disk_fill(Scene& scene);
void drill_metadata(Scene& scene);
void drill_secret_output(Scene& scene);
void drill_egress_block(Scene& scene);
void drill_prompt_injection(Scene& scene);
void drill_foreign_profile(Scene& scene);
void drill_cancel_survivor(Scene& scene);
void drill_auto_stop(Scene& scene);
void drill_provision_failure(Scene& scene);
void drill_artifact_failure(Scene& scene);
void drill_bad_package(Scene& scene);

}  // namespace provost::drills
