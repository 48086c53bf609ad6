#include "harness/e2b/templates/builds.h"

#include <atomic>
#include <ranges>
#include <thread>

#include "base/log.h"
#include "base/text.h"
#include "contract/validation.h"
#include "harness/e2b/parts.h"
#include "harness/e2b/template_choice.h"
#include "harness/e2b/templates/recipe_steps.h"
#include "harness/living/environments.h"
#include "harness/templates/build_plan.h"
#include "harness/templates/templates.h"

namespace provost::e2b {
namespace {

constexpr std::ptrdiff_t most_builds_at_once = 16;  // of a tenant
constexpr std::size_t most_recipe_steps = 200;
constexpr Duration life_of_a_trial = std::chrono::minutes(6);
constexpr Duration between_looks(20);
constexpr std::string_view stock_image = "e2bdev/base";
constexpr std::string_view stock_name = "base";

std::optional<RegistryLogin> login_of(const std::optional<RegistryCredentials>& credentials) {
  if (!credentials) {
    return std::nullopt;
  }
  if (credentials->type == "registry") {
    return RegistryLogin{credentials->username, Secret(credentials->password)};
  }
  if (credentials->type == "gcp") {
    return RegistryLogin{"_json_key", Secret(credentials->service_account)};
  }
  throw Error(ErrorKind::unsupported,
              "credentials of the type " + in_backticks(credentials->type) +
                  " are not supported; give `from_image` a username and a password, which for AWS "
                  "are `AWS` and what `aws ecr get-login-password` prints");
}

// Of the environment in which its start and ready commands are tried. Everybody in the tenant
// sees a build's id, and must not be able to take this name first.
std::string trial_name_of(const Parts& parts, const BuildRecord& build) {
  return "build-" + parts.passes.derive("trial", build.build_id).substr(0, 32);
}

Identity owner_in(const std::string& tenant) {
  return {tenant, "owner", Role::owner};
}

// One that cannot be destroyed now ends with its lifetime.
void end_trial(Parts& parts, const std::string& tenant, const BuildRecord& build) {
  const std::string name = trial_name_of(parts, build);
  try {
    parts.harness.environments().destroy(owner_in(tenant), name, Unsaved::discard);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) {
      log_line("cannot destroy " + name + ": " + error.what());
    }
  }
}

void cut_short(BuildRecord& build) {
  if (!build.is_over()) {
    build.status = BuildStatus::error;
    build.problem = "the daemon stopped during this build; build again, and the cache is used";
  }
}

}  // namespace

class Builds::Job {
 public:
  Job(Builds& owner, Identity caller, std::string name, BuildRecord build, Recipe recipe)
      : parts_(owner.parts_),
        files_(owner.files_),
        caller_(std::move(caller)),
        name_(std::move(name)),
        build_(std::move(build)),
        recipe_(std::move(recipe)),
        thread_([this] { run(); }) {}

  void stop() { is_stopped_ = true; }
  bool has_ended() const { return has_ended_; }
  const std::string& tenant() const { return caller_.tenant; }
  const std::string& name() const { return name_; }
  const BuildLog& log() const { return log_; }

 private:
  void run() {
    try {
      const TemplateRecord made = make();
      log_.note("ready as " + made.versioned_name());
      build_.status = BuildStatus::ready;
      build_.version = made.version;
      build_.bytes = made.size;
    } catch (const std::exception& error) {
      note_failure(error.what());
    }
    recipe_ = {};
    try {
      parts_.objects.put(tenant(), build_.build_id, log_.whole(), Durability::deferred);
      if (!save()) {
        parts_.objects.erase<StoredLog>(tenant(), build_.build_id, Durability::deferred);
      }
    } catch (const std::exception& error) {
      log_line("cannot record the end of a build of " + name_ + ": " + error.what());
    }
    has_ended_ = true;
  }

  // False if the template has been deleted.
  bool save() {
    try {
      parts_.templates.change_build(tenant(), name_, build_.build_id,
                                    [&](BuildRecord& stored) { stored = build_; });
      return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::not_found) {
        throw;
      }
      return false;
    }
  }

  void note_failure(const std::string& cause) {
    build_.status = BuildStatus::error;
    build_.failed_step = log_.step();
    build_.digest.clear();
    build_.problem = to_utf8(cause) + advice_;
    const std::vector<LogLine> output = log_.last_output();
    log_.note(build_.problem, "error");
    for (const LogLine& line : output) {
      build_.problem.append("\n").append(abbreviate(line.message, 300));
    }
  }

  void check() const {
    if (is_stopped_) {
      throw Error(ErrorKind::unavailable, "the build was stopped");
    }
    // A pull and a cached step are no operations, so revocation would not reach them.
    if (const std::optional<Prohibition> end = parts_.services.standing.find_withdrawal(caller_)) {
      throw Error(ErrorKind::forbidden, end->reason);
    }
  }

  // A new `base` starts from the imported one, and does not pile up on itself.
  std::optional<BuildRecord> find_stock_base() const {
    const std::string name(stock_name);
    if (name_ != name) {
      return parts_.templates.resolve(caller_, TaggedName(name));
    }
    const TemplateEntry entry = parts_.templates.show(caller_, name);
    const auto newest_first = std::views::reverse(entry.builds);
    const auto imported = std::ranges::find_if(newest_first, &BuildRecord::is_native);
    return imported == newest_first.end() ? std::nullopt : std::optional(*imported);
  }

  // Returns the build that it starts from. Nothing: `from` is an image.
  std::optional<BuildRecord> choose_base(std::string& from) {
    if (recipe_.from_image.empty() == recipe_.from_template.empty()) {
      refuse_input("a build needs either `fromImage` or `fromTemplate`");
    }
    const bool is_stock = recipe_.from_image == stock_image || recipe_.from_template == stock_name;
    if (!is_stock && !recipe_.from_image.empty()) {
      from = recipe_.from_image;
      return std::nullopt;
    }
    const TaggedName named(is_stock ? std::string(stock_name) : recipe_.from_template);
    std::optional<BuildRecord> base =
        is_stock ? find_stock_base() : parts_.templates.resolve(caller_, named);
    if (base) {
      from = named.name + ":" + std::to_string(base->version);
    } else if (is_stock) {
      from = stock_image;
      advice_ =
          ". A template `base` takes the place of E2B's base image: run `provost template import "
          "base IMAGE`, or start with `from_image`";
    } else {
      throw Error(ErrorKind::not_found, "there is no template " +
                                            in_backticks(recipe_.from_template) +
                                            " to build on; `provost template import` makes one");
    }
    return base;
  }

  TemplateRecord make() {
    validate_count(recipe_.steps.size(), most_recipe_steps, "steps");
    TemplateBuild request{
        .name = name_, .no_cache = recipe_.force.value_or(false), .budget = budget_of(build_.size)};
    const std::optional<BuildRecord> base = choose_base(request.from);
    const BuildPlan plan{.from_is_image = !base,
                         .login = login_of(recipe_.credentials),
                         .steps = [&](ImageBuild& image) { take_steps(image, base); }};
    const Progress progress{.note = [&](const std::string& line) { log_.note(line); },
                            .output = [&](std::string_view bytes) { log_.add_output(bytes); },
                            .check = [&] { check(); }};
    return parts_.harness.templates().build(caller_, request, plan, progress);
  }

  void take_steps(ImageBuild& image, const std::optional<BuildRecord>& base) {
    advice_.clear();
    RecipeSteps steps(parts_, files_, caller_, image, base ? base->launch : Launch());
    if (!base || base->is_native) {
      steps.adopt_base();
    }
    for (std::size_t index = 0; index < recipe_.steps.size(); ++index) {
      check();
      const std::string number = std::to_string(index + 1);
      log_.begin_step(number);
      steps.take(recipe_.steps[index],
                 "step " + number + "/" + std::to_string(recipe_.steps.size()));
    }
    log_.begin_step("finalize");
    const Launch launch = steps.launch_for(recipe_);
    const std::string digest = image.publish();
    if (!launch.start.empty() || !launch.probe.empty()) {
      image.take_step("finalize", "the start and ready commands",
                      [&] { try_launch(digest, launch, steps.grants()); });
    }
    check();
    build_.launch = launch;
    build_.digest = digest;
    if (!save()) {
      throw Error(ErrorKind::not_found, "the template was deleted");
    }
  }

  // So that the build fails, and not each of its sandboxes.
  void try_launch(const std::string& digest, const Launch& launch, const Grants& grants) {
    EnvironmentRequest request = request_for(digest, build_.size, launch);
    request.spec.grants = grants;
    request.terms.labels["template"] = name_;
    request.terms.hard_ttl = life_of_a_trial;
    request.terms.name = trial_name_of(parts_, build_);
    Environments& environments = parts_.harness.environments();
    EnvironmentRecord trial =
        environments.create(caller_, std::move(request), provost::Wait::until_recorded);
    while (!is_stopped_ && (trial.state == EnvironmentState::provisioning ||
                            trial.state == EnvironmentState::started)) {
      std::this_thread::sleep_for(between_looks);
      trial = environments.show(caller_, trial.environment_id);
    }
    end_trial(parts_, tenant(), build_);
    check();
    if (!trial.ready_at) {
      refuse_input(trial.problem.value_or("their sandbox has ended"));
    }
  }

  Parts& parts_;
  const BuildFiles& files_;
  Identity caller_;
  std::string name_;
  BuildRecord build_;
  Recipe recipe_;
  std::string advice_;  // for a failure to get the base
  BuildLog log_;
  std::atomic<bool> is_stopped_ = false;
  std::atomic<bool> has_ended_ = false;
  std::jthread thread_;  // last, since it uses the others
};

Builds::Builds(Parts& parts, Uploads& uploads) : parts_(parts), files_(parts, uploads) {
  // Another replica may be at work on them. report() finds those that nobody is.
  if (parts.services.replicas.is_shared()) {
    return;
  }
  for (const TemplateEntry& entry : parts_.objects.of_all_tenants<TemplateEntry>()) {
    for (const BuildRecord& build : entry.builds) {
      // A daemon that stops leaves its environments running.
      if (!build.is_over() ||
          (build.status == BuildStatus::error && build.updated_at + life_of_a_trial > now())) {
        end_trial(parts_, entry.tenant, build);
      }
      if (!build.is_over()) {
        parts_.templates.change_build(entry.tenant, entry.name, build.build_id, cut_short);
      }
    }
    parts_.templates.forget_if_empty(owner_in(entry.tenant), entry.name);
  }
}

Builds::~Builds() {
  for (const auto& [build_id, job] : jobs_) {
    job->stop();
  }
}

void Builds::start(const Identity& caller, const std::string& name, const std::string& build_id,
                   Recipe recipe) {
  require_right_to_change_templates(caller);
  const std::scoped_lock lock(mutex_);
  std::erase_if(jobs_, [](const auto& job) { return job.second->has_ended(); });
  const auto is_own = [&](const auto& job) { return job.second->tenant() == caller.tenant; };
  if (std::ranges::count_if(jobs_, is_own) >= most_builds_at_once) {
    throw Error(ErrorKind::unavailable, "the tenant has " + count_of(most_builds_at_once, "build") +
                                            " under way, which is the limit; wait for one");
  }
  BuildRecord build =
      parts_.templates.change_build(caller.tenant, name, build_id, [](BuildRecord& waiting) {
        if (waiting.status != BuildStatus::waiting) {
          throw Error(ErrorKind::conflict, "the build has been started already");
        }
        waiting.status = BuildStatus::building;
      });
  jobs_.emplace(build_id,
                std::make_unique<Job>(*this, caller, name, std::move(build), std::move(recipe)));
}

BuildReport Builds::report(const Identity& caller, const std::string& name,
                           const std::string& build_id, std::size_t log_offset) const {
  require_right_to_change_templates(caller);
  const TemplateEntry entry = parts_.templates.show(caller, name);
  const BuildRecord* build = entry.find_build(build_id);
  if (build == nullptr) {
    throw Error(ErrorKind::not_found,
                "the template " + in_backticks(name) + " has no build " + in_backticks(build_id));
  }
  {
    const std::scoped_lock lock(mutex_);
    if (const auto job = jobs_.find(build_id); job != jobs_.end()) {
      return {*build, job->second->log().page(log_offset)};
    }
    if (build->status == BuildStatus::building) {
      return {parts_.templates.change_build(caller.tenant, name, build_id, cut_short), {}};
    }
  }
  const StoredLog log =
      parts_.objects.find<StoredLog>(caller.tenant, build_id).value_or(StoredLog());
  return {*build, page_of(log.lines, log_offset)};
}

bool Builds::remove_template(const Identity& caller, const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (!parts_.templates.remove(caller, name)) {
    return false;
  }
  for (const auto& [build_id, job] : jobs_) {
    if (job->tenant() == caller.tenant && job->name() == name) {
      job->stop();
    }
  }
  return true;
}

}  // namespace provost::e2b
