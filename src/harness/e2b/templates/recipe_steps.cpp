#include "harness/e2b/templates/recipe_steps.h"

#include <filesystem>

#include <re2/re2.h>

#include "base/text.h"
#include "contract/host_user.h"
#include "contract/validation.h"
#include "harness/e2b/egress_wish.h"
#include "harness/e2b/parts.h"
#include "harness/e2b/template_choice.h"
#include "harness/templates/build_inputs.h"

namespace provost::e2b {
namespace {

// It edits the files itself, since distributions have different tools for this, or none.
constexpr const char* user_script = R"sh(set -e
name=$1 owner= taken=' ' has_group=
mkdir -p /etc /home
for list in passwd group; do
  [ -e /etc/$list ] || : >/etc/$list
  [ -z "$(tail -c 1 /etc/$list 2>/dev/null)" ] || echo >>/etc/$list
done
while IFS=: read -r known _ uid gid _ folder _; do
  taken="$taken$uid "
  if [ "$known" = "$name" ]; then owner=$uid:$gid home=$folder; fi
done </etc/passwd
if [ -z "$owner" ]; then
  while IFS=: read -r known _ gid _; do
    taken="$taken$gid "
    if [ "$known" = "$name" ]; then has_group=$gid; fi
  done </etc/group
  uid=1000 shell=/bin/sh home=/home/$name
  while case $taken in *" $uid "*) ;; *) false;; esac; do uid=$((uid + 1)); done
  owner=$uid:${has_group:-$uid}
  [ ! -x /bin/bash ] || shell=/bin/bash
  echo "$name:x:$owner::$home:$shell" >>/etc/passwd
  [ -n "$has_group" ] || echo "$name:x:$uid:" >>/etc/group
  [ ! -f /etc/shadow ] || echo "$name:!:::::::" >>/etc/shadow
fi
case $home in /home/*) ;; *) exit 0;; esac
if [ ! -d "$home" ]; then
  mkdir -p "$home"
  [ ! -d /etc/skel ] || cp -RP /etc/skel/. "$home"
fi
chown -hR "$owner" "$home")sh";

// The archive is the workspace, and holds only what the source's pattern matched. The files get
// their owner and mode apart from the target, so that nothing else there does.
constexpr const char* upload_script = R"sh(set -e
from=/workspace/$1 target=$3 owner=$4 mode=$5 stage=/tmp/.provost-copy
case $owner in *:*) ;; *) owner=$owner:$(id -g "$owner" 2>/dev/null || echo "$owner");; esac
exists() { [ -e "$1" ] || [ -L "$1" ]; }
is_folder() { [ -d "$1" ] && [ ! -L "$1" ]; }
make_folder() {
  [ -z "$1" ] || [ -d "$1" ] || { make_folder "${1%/*}"; mkdir "$1"; chown "$owner" "$1"; }
}
may_rename=yes
if ! exists "$from"; then from=/workspace/$2; elif is_folder "$from"; then may_rename=; fi
mkdir "$stage"
if is_folder "$from"; then cp -RPp "$from/." "$stage"; else cp -Pp "$from" "$stage/"; fi
chown -hR "$owner" "$stage"
[ -z "$mode" ] || chmod -R "$mode" "$stage"
set --
for item in "$stage"/* "$stage"/.[!.]* "$stage"/..?*; do
  if exists "$item"; then
    if [ $# != 0 ] || is_folder "$item"; then may_rename=; fi
    set -- "$item"
  fi
done
if [ -n "$may_rename" ] && [ $# = 1 ] && [ "${target%/}" = "$target" ] && [ ! -d "$target" ]; then
  make_folder "${target%/*}"
  mv -f "$1" "$target"
else
  make_folder "${target%/}"
  for item in "$stage"/* "$stage"/.[!.]* "$stage"/..?*; do
    there=$target/${item##*/}
    if is_folder "$item" && [ -d "$there" ]; then
      for inner in "$item"/* "$item"/.[!.]* "$item"/..?*; do
        if exists "$inner"; then cp -RPpf "$inner" "$there/"; fi
      done
    elif exists "$item"; then mv -f "$item" "$target/"; fi
  done
fi
rm -rf "$stage")sh";

void require_arguments(const RecipeStep& step, std::size_t least, std::size_t most) {
  if (step.args.size() < least || step.args.size() > most) {
    refuse_input(step.type + " cannot have " + count_of(step.args.size(), "argument"));
  }
}

// Values of variables are left out, as they are in Provost's own builds.
std::string title_of(const RecipeStep& step) {
  const bool is_env = step.type == "ENV";
  const std::size_t shown = is_env ? step.args.size() : 1 + std::size_t{step.type == "COPY"};
  std::string title = step.type;
  for (std::size_t index = 0; index < std::min(shown, step.args.size()); index += is_env ? 2 : 1) {
    title.append(" ").append(trim(step.args[index]));
  }
  return title;
}

// So that the builder, which expands variables too, leaves it as it is.
std::string literally(std::string text) {
  RE2::GlobalReplace(&text, RE2(R"(\$)", RE2::Latin1), "$$");
  return text;
}

// The folder that all that the pattern can match lies in.
std::string folder_of_pattern(const std::string& pattern) {
  const std::size_t slash = pattern.rfind('/', pattern.find_first_of("*?[{\\"));
  return slash == std::string::npos ? "" : pattern.substr(0, slash);
}

// The SDKs' helpers call `ss`, `curl` and `pgrep`, which E2B installs in every template. Provost
// installs nothing, and has probes that need no program.
std::optional<std::string> own_probe_for(const std::string& command) {
  static const RE2 port(R"re(\[ -n "\$\(ss -Htuln sport = :(\d+)\)" \])re");
  static const RE2 url(
      R"re(curl -s -o /dev/null -w "%\{http_code\}" '?http://(?:localhost|127\.0\.0\.1|0\.0\.0\.0))re"
      R"re(:(\d+(?:/[!-&(-~]*)?)'? \| grep -q "200")re");
  static const RE2 process(R"(pgrep ([\w@%+=:,./-]+|'[^']*') > /dev/null)");
  std::string subject;
  if (RE2::FullMatch(command, port, &subject)) {
    return "tcp:" + subject;
  }
  if (RE2::FullMatch(command, url, &subject)) {
    return "http:" + subject;
  }
  if (RE2::FullMatch(command, process, &subject)) {
    return "command:grep -qsE -e " + subject + " /proc/[0-9]*/comm";
  }
  return std::nullopt;
}

// Those of a sandbox that says nothing about its network.
Grants usual_grants(Parts& parts, const Identity& caller, const std::string& digest) {
  EnvironmentRequest request{.spec = {.template_name = digest}};
  grant_egress(parts, caller, {}, {}, request);
  return request.spec.grants;
}

}  // namespace

RecipeSteps::RecipeSteps(Parts& parts, const BuildFiles& files, const Identity& caller,
                         ImageBuild& build, Launch launch)
    : parts_(parts),
      files_(files),
      caller_(caller),
      build_(build),
      launch_(std::move(launch)),
      grants_(usual_grants(parts, caller, build.publish())) {
  // Dockerfiles often copy a file there for the next step.
  build_.keep_tmp();
}

void RecipeSteps::adopt_base() {
  const std::string name(plain_user_name);
  build_.take_step("base", "USER " + name, [&] { set_user(name); });
}

void RecipeSteps::take(const RecipeStep& step, const std::string& label) {
  if (step.force.value_or(false)) {
    build_.skip_cache();
  }
  build_.take_step(label, title_of(step), [&] {
    for (const std::string& argument : step.args) {
      validate_text(argument, longest_command, "an argument");
    }
    if (step.type == "RUN") {
      run(step);
    } else if (step.type == "COPY") {
      copy(step);
    } else if (step.type == "ENV") {
      set_variables(step.args);
    } else if (step.type == "USER") {
      require_arguments(step, 1, 1);
      set_user(expanded(step.args[0]));
    } else if (step.type == "WORKDIR") {
      require_arguments(step, 1, 1);
      build_.apply({.workdir = literally(expanded(step.args[0]))});
      launch_.has_workdir = true;
    } else {
      refuse_input("a step is one of RUN, COPY, ENV, USER and WORKDIR");
    }
  });
}

void RecipeSteps::run(const RecipeStep& step) {
  require_arguments(step, 1, 2);
  build_.add_layer({.action = {.argv = {has_bash() ? "/bin/bash" : "/bin/sh", "-c", step.args[0]}},
                    .spec = {.user = step.args.size() > 1 ? step.args[1] : "",
                             .cwd = build_.working_folder(),
                             .grants = grants_}});
}

void RecipeSteps::copy(const RecipeStep& step) {
  require_arguments(step, 2, 4);
  std::vector<std::string> args = step.args;
  args.resize(4);
  const std::optional<std::string> upload = files_.find(caller_, step.files_hash.value_or(""));
  if (!upload) {
    refuse_input("its files were not sent, or have made room for others; build again");
  }
  std::string source = std::filesystem::path(args[0]).lexically_normal().string();
  source.resize(source.find_last_not_of('/') + 1);
  if (source.empty() || source.starts_with('/') || (source + "/").starts_with("../")) {
    refuse_input("the source must lie in the folder of the build");
  }
  if (args[3].size() > 4 || args[3].find_first_not_of("01234567") != std::string::npos) {
    refuse_input("the mode must be up to four octal digits");
  }
  const std::string wanted = expanded(args[1]);
  const std::string target = build_.path_inside(wanted) + (wanted.ends_with('/') ? "/" : "");
  // The archive lies there, so a copy of it onto itself would pass as a step that changed nothing.
  refuse_within(workspace_mount, target);
  const std::string owner = args[2].empty() ? user() : expanded(args[2]);
  if (owner.starts_with('-')) {
    refuse_input("the owner must be USER or USER:GROUP");
  }
  LayerWork work = LayerWork::as_root(upload_script,
                                      {source, folder_of_pattern(source), target, owner, args[3]});
  work.spec.workspace = *upload;
  build_.add_layer(std::move(work));
}

void RecipeSteps::set_variables(const std::vector<std::string>& pairs) {
  if (pairs.size() % 2 != 0) {
    refuse_input("ENV needs a value for each name");
  }
  BuildStep step;
  for (std::size_t index = 0; index < pairs.size(); index += 2) {
    step.env[pairs[index]] = literally(expanded(pairs[index + 1]));
  }
  build_.apply(step);
}

void RecipeSteps::set_user(const std::string& user) {
  static const RE2 valid(R"(([A-Za-z_][\w.-]{0,31}|\d+)(:\w[\w.-]*)?)");
  std::string name;
  if (!RE2::FullMatch(user, valid, &name)) {
    refuse_input("the user must be USER or USER:GROUP, by name or number");
  }
  const bool is_number = name.find_first_not_of("0123456789") == std::string::npos;
  if (!is_number && name != "root" &&
      !parts_.services.provider.images().find_home(image().layers, name)) {
    build_.add_layer(LayerWork::as_root(user_script, {name}));
  }
  build_.apply({.user = user});
  if (!launch_.has_workdir) {
    build_.set_folder(home_in(parts_, image()));
  }
}

// E2B has a shell expand it, which knows these too.
std::string RecipeSteps::expanded(const std::string& text) const {
  if (text.find('$') == std::string::npos) {
    return text;
  }
  std::map<std::string, std::string> env = image().env;
  env.emplace("HOME", home_in(parts_, image()));
  env.emplace("USER", user().substr(0, user().find(':')));
  env.emplace("PWD", build_.working_folder());
  env.emplace("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
  return expand_variables(text, env);
}

bool RecipeSteps::has_bash() const {
  return parts_.services.provider.images()
      .read_file(image().layers, "/bin/bash", 16 * mebibyte)
      .has_value();
}

Launch RecipeSteps::launch_for(const Recipe& recipe) const {
  Launch launch = launch_;
  launch.folder = build_.working_folder();
  if (!recipe.start_command && !recipe.ready_command) {
    return launch;
  }
  const auto for_shell = [&](const std::string& command) {
    return has_bash() ? "exec /bin/bash -c " + shell_words({&command, 1}) : command;
  };
  if (recipe.start_command) {
    launch.start = for_shell(*recipe.start_command);
  }
  const std::string ready = recipe.ready_command.value_or("");
  launch.probe =
      trim(ready).empty() ? "" : own_probe_for(ready).value_or("command:" + for_shell(ready));
  return launch;
}

}  // namespace provost::e2b
