#include "harness/templates/builder.h"

#include <filesystem>

#include "base/files.h"
#include "base/hash.h"
#include "base/http/message.h"
#include "base/ids.h"
#include "base/text.h"
#include "contract/json.h"
#include "contract/validation.h"
#include "execution/images/oci_image.h"
#include "harness/templates/build_inputs.h"
#include "harness/templates/step_runner.h"

namespace provost {
namespace {

// Copies are made inside, so that the image's own symlinks and the rules on host paths apply.
constexpr const char* copy_mount = "/tmp/provost-copy";
constexpr const char* copy_script = R"(set -e
if [ -d "$3" ]; then mkdir -p "$1"; exec cp -RPf "$3/." "$1"; fi
case $1 in */) set -- "$1$2" "$2" "$3";; esac
if [ -d "$1" ]; then set -- "$1/$2" "$2" "$3"; fi
mkdir -p "${1%/*}/"; rm -f "$1"; exec cp "$3" "$1")";
constexpr const char* write_script = R"(mkdir -p "${1%/*}/" && exec cat >"$1")";
// Where there is only one user id, the folder is that user's already and chown fails.
constexpr const char* folder_script =
    R"([ -d "$1" ] || { mkdir -p "$1" && { chown "$2" "$1" 2>/dev/null || :; }; })";

std::string title_of(const BuildStep& step) {
  if (step.run) {
    return "run " + std::string(trim(*step.run));
  }
  if (step.copy) {
    return "copy " + (step.copy->content ? "a text" : step.copy->source) + " to " +
           step.copy->target;
  }
  if (step.user || step.workdir) {
    return step.user ? "user " + *step.user : "workdir " + *step.workdir;
  }
  std::string title = "env";
  for (const auto& [name, value] : step.env) {
    title.append(" ").append(name);
  }
  return title;
}

std::string digest_of(SystemImage image) {
  image.digest.clear();
  return sha256(canonical_json(to_json(image, Emit::set_only)));
}

}  // namespace

void refuse_within(std::string_view left_out, const std::string& path) {
  if (is_within(path, left_out)) {
    refuse_input(std::string(left_out) + " is no part of a template; use another folder");
  }
}

LayerWork LayerWork::as_root(const char* script, const std::vector<std::string>& arguments) {
  LayerWork work{.action = {.argv = {"/bin/sh", "-c", script, "sh"}},
                 .spec = {.user = "0", .cwd = "/"}};
  work.action.argv.insert(work.action.argv.end(), arguments.begin(), arguments.end());
  return work;
}

ImageBuild::ImageBuild(const Builder& builder, const Identity& caller, const TemplateBuild& request,
                       TemplateRecord base, const Progress& progress, LayerClaims::Hold& hold)
    : builder_(builder),
      caller_(caller),
      request_(request),
      progress_(progress),
      hold_(hold),
      secrets_(builder.services.secrets.patterns(caller.tenant)),
      record_{.image = std::move(base.image),
              .source = base.version > 0 ? base.versioned_name() : base.source,
              .size = base.size,
              .created_by = caller.subject(),
              .created_at = now()},
      uses_cache_(!request.no_cache) {}

void ImageBuild::take_steps() {
  for (std::size_t index = 0; index < request_.steps.size(); ++index) {
    const BuildStep& step = request_.steps[index];
    take_step("step " + std::to_string(index + 1) + "/" + std::to_string(request_.steps.size()),
              title_of(step), [&] { apply(step); });
  }
}

void ImageBuild::take_step(const std::string& label, const std::string& title,
                           const std::function<void()>& work) {
  label_ = label;
  const std::string shown = abbreviate(printable(redact(secrets_, title)), 200);
  progress_.note(label_ + ": " + shown);
  try {
    work();
  } catch (const http::ConnectionLost&) {
    throw;
  } catch (const Error& error) {
    throw Error(error.kind(), label_ + " (" + abbreviate(shown, 80) + ") failed: " + error.what());
  }
  record_.image.digest = digest_of(record_.image);
}

std::string ImageBuild::publish() const {
  builder_.catalog.add_image(caller_.tenant, record_);
  return record_.image.digest;
}

void ImageBuild::apply(const BuildStep& step) {
  SystemImage& image = record_.image;
  if (step.run) {
    LayerWork work{.action = {.argv = {"/bin/sh", "-c", *step.run}},
                   .spec = {.cwd = working_folder(), .grants = request_.grants}};
    work.spec.grants.network = step.network.value_or(request_.grants.network);
    add_layer(std::move(work));
  } else if (step.copy) {
    add_layer(copying(*step.copy));
  } else if (step.user) {
    image.user = setting(*step.user);
  } else if (step.workdir) {
    const std::string folder = path_inside(setting(*step.workdir));
    if (folder != workspace_mount) {
      refuse_within(workspace_mount, folder);
      add_layer(LayerWork::as_root(folder_script, {folder, image.user.empty() ? "0" : image.user}));
    }
    image.cwd = folder;
  } else {
    std::map<std::string, std::string> env = image.env;
    for (const auto& [name, value] : step.env) {
      env[name] = setting(value);
    }
    validate_variables(env);
    image.env = std::move(env);
  }
}

// Everybody in the tenant can read a template's settings.
std::string ImageBuild::setting(const std::string& text) const {
  std::string value = expand_variables(text, record_.image.env);
  if (redact(secrets_, value) != value) {
    refuse_input("it holds the value of a secret, which must not be stored in a template");
  }
  return value;
}

std::string ImageBuild::path_inside(const std::string& path) const {
  const std::filesystem::path whole = std::filesystem::path("/") / record_.image.cwd / path;
  return "/" + join(split(whole.lexically_normal().string(), '/'), "/");
}

// The workspace covers what the image has there.
std::string ImageBuild::working_folder() const {
  const std::string folder = path_inside(".");
  return is_within(folder, workspace_mount) ? std::string(workspace_mount) : folder;
}

LayerWork ImageBuild::copying(const CopyStep& copy) const {
  const bool is_folder = copy.target.ends_with('/');
  const std::string target = path_inside(setting(copy.target)) + (is_folder ? "/" : "");
  refuse_within("/tmp", target);
  if (copy.content) {
    LayerWork work = LayerWork::as_root(write_script, {target});
    work.action.input = copy.content;
    return work;
  }
  const std::string name = std::filesystem::path(copy.source).filename().string();
  LayerWork work = LayerWork::as_root(copy_script, {target, name, copy_mount});
  work.spec.mounts = {{copy.source, copy_mount}};
  work.copied = copy.source;
  return work;
}

// The host path is read only if policy lets the step see it.
std::string ImageBuild::hash_input(const Task& task, const std::string& copied) const {
  if (copied.empty()) {
    return "";
  }
  const Decision decision =
      builder_.harness.preview(caller_, task.proposal_for(task.steps.front()));
  if (decision.effect == Effect::deny) {
    throw Error(ErrorKind::forbidden, decision.reason);
  }
  return hash_tree(copied, progress_.check);
}

void ImageBuild::note_reach(const LayerWork& work) {
  const Grants& grants = work.spec.grants;
  BuildReach step{.network = grants.network.level(), .secrets = grants.secret_names()};
  for (const std::string& rule : grants.network.allow) {
    step.rules.push_back(redact(secrets_, rule));
  }
  if (!work.copied.empty()) {
    step.host_paths.push_back(printable(redact(secrets_, work.copied)));
  }
  reach_.add(step);
}

void ImageBuild::add_layer(LayerWork work) {
  if (record_.image.layers.size() >= most_layers) {
    throw Error(ErrorKind::too_large, "a template has at most " + count_of(most_layers, "layer"));
  }
  note_reach(work);
  // The operation names the image that it runs on, so that it can be replayed like any other.
  work.spec.template_name = publish();
  work.spec.origin.image = record_.image;
  work.spec.origin.provider = local_provider_name;
  work.spec.budget = request_.budget;
  const Task task{.environment = work.spec,
                  .steps = {{.name = label_, .action = work.action, .timeout = request_.timeout}},
                  .labels = {{"template", request_.name}}};
  const std::string input = hash_input(task, work.copied);
  const std::string step_key =
      key_of(work, input + work.spec.workspace + (tmp_ == TmpFolder::kept ? " with /tmp" : ""));

  const LayerClaims::Turn turn(builder_.claims, caller_.tenant + step_key, progress_.check);
  std::optional<LayerRecord> layer = find_cached(step_key);
  if (layer) {
    progress_.note(label_ + ": cached");
  } else {
    // No two runs share a key, since what a command writes can differ each time.
    layer = {sha256(step_key + random_bytes(16))};
    hold_.add({layer->key});
    layer->size = run_into_layer(builder_.services, builder_.harness, caller_, task, layer->key,
                                 tmp_, progress_);
    if (hash_input(task, work.copied) != input) {
      throw Error(ErrorKind::conflict, "its source changed meanwhile; build again");
    }
    builder_.catalog.add_layer(caller_.tenant, *layer, step_key);
  }
  record_.image.layers.push_back(layer->key);
  record_.size += layer->size;
}

std::string ImageBuild::key_of(const LayerWork& work, const std::string& input) const {
  const SystemImage& image = record_.image;
  return sha256(canonical_json(json::array{
      to_json(image.layers), to_json(image.env), to_json(image.user), to_json(work.spec.user),
      to_json(work.spec.cwd), to_json(sha256(join(work.action.argv, std::string(1, '\0')))),
      to_json(sha256(work.action.input.value_or(input)))}));
}

std::optional<LayerRecord> ImageBuild::find_cached(const std::string& step_key) const {
  const std::optional<LayerRecord> layer =
      uses_cache_ ? builder_.catalog.use_step(caller_.tenant, step_key) : std::nullopt;
  if (!layer) {
    return std::nullopt;
  }
  hold_.add({layer->key});
  return builder_.services.provider.images().has_layer(layer->key) ? layer : std::nullopt;
}

}  // namespace provost
