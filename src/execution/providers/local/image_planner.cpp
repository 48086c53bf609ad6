#include "execution/providers/local/image_planner.h"

#include <algorithm>
#include <set>
#include <span>

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "execution/providers/local/image_folder.h"
#include "execution/providers/local/image_workspace.h"
#include "execution/providers/local/stored_layout.h"

namespace provost {
namespace {

// Their names must fit into the one page that a mount's options have.
constexpr std::size_t most_image_layers = 160;

ImageView hold_and_view(LocalHost& host, const SystemImage& image, const std::string& holder) {
  if (image.layers.size() > most_image_layers) {
    throw Error(ErrorKind::unsupported,
                fmt::format("the image has {} layers, and at most {} can be mounted",
                            image.layers.size(), most_image_layers));
  }
  const ImageFolder folder(host);
  folder.hold(image.layers, holder);
  return ImageView(folder.layers(image.layers));
}

bool is_folder(ImageView& view, std::string_view path) {
  const auto status = view.status(view.resolve(path));
  return status && S_ISDIR(status->st_mode);
}

}  // namespace

bool has_home(ImageView& view, const std::string& home) {
  return !home.empty() && home != "/" && is_folder(view, home);
}

ImagePlanner::ImagePlanner(LocalHost& host, const EnvironmentSpec& spec,
                           const std::string& environment_folder, Layout& layout,
                           PlannedWorkspace& planned)
    : host_(host),
      spec_(spec),
      image_(spec.origin.image.value()),
      layout_(layout),
      planned_(planned),
      view_(hold_and_view(host, image_, environment_folder)),
      user_name_(spec.user.empty() ? image_.user : spec.user),
      account_(find_account(user_name_,
                            view_.read("/etc/passwd", longest_account_file).value_or(""),
                            view_.read("/etc/group", longest_account_file).value_or(""))) {
  uses_sandbox_home_ =
      !spec.home.empty() || spec.origin.has_own_home_and_tmp || !has_home(view_, account_.home);
  check_writable_folders();
  if (!spec.origin.image_workspace.empty()) {
    choose_workspace();
  }
}

// Only root can mount a folder with other owners. With one id, every user is the owner anyway.
bool ImagePlanner::needs_handover() const {
  return host_.ids.scope_for(spec_) == IdScope::all_users && account_.uid != 0 &&
         account_.uid != sandbox_uid;
}

void ImagePlanner::check_writable_folders() const {
  if (spec_.write && host_.ids.scope_for(spec_) == IdScope::all_users && user() != Ids{}) {
    throw Error(ErrorKind::unsupported,
                "with --write, the image's user would leave files in your folder that are not "
                "yours; add --user 1000:1000, or leave out --write");
  }
  if (needs_handover() && (!spec_.home.empty() || !spec_.volumes.empty())) {
    throw Error(ErrorKind::unsupported,
                "unless the daemon is root, only root and uid 1000 of an image can write to a "
                "lasting home or a volume; choose one of them with --user");
  }
}

void ImagePlanner::choose_workspace() {
  const std::string named = in_backticks(spec_.origin.image_workspace);
  const ImageWorkspace found = find_image_workspace(host_, view_, spec_.origin.image_workspace);
  if (!found.path.starts_with('/')) {
    throw Error(ErrorKind::invalid, "the image has no folder " + named);
  }
  workspace_ = found.path;
  workspace_owner_ = found.owner;
  planned_.image_has_git = found.has_git;
  const auto overlaps = [&](std::string_view path) {
    return is_within(path, workspace_) || is_within(workspace_, path);
  };
  if (overlaps("/proc") || overlaps("/sys") || overlaps("/dev") || overlaps(gateway_folder) ||
      overlaps(private_folder) || (uses_sandbox_home_ && overlaps(sandbox_home))) {
    throw Error(ErrorKind::invalid,
                "the image's " + named + " cannot be the workspace; choose a project's folder");
  }
}

std::string ImagePlanner::working_folder() const {
  // Programs that are installed in the image know that folder by its own path.
  if (!workspace_.empty()) {
    return is_within(workspace_, workspace_mount) ? std::string(workspace_mount) : workspace_;
  }
  // The workspace covers what the image has there.
  if (!spec_.workspace.empty() || image_.cwd.empty() || is_within(image_.cwd, workspace_mount)) {
    return std::string(workspace_mount);
  }
  return image_.cwd.starts_with('/') ? image_.cwd : "/" + image_.cwd;
}

void ImagePlanner::lay_out_root(const std::optional<NetworkSetUp>& network) {
  GeneratedLayer generated(view_, host_.ids, layout_);
  for (const std::string& folder : view_.misstated_folders()) {
    generated.add_folder(folder);
  }
  add_mount_points(generated);
  add_settings(generated);
  if (network) {
    add_gateway_files(generated, *network);
  }
  mount_root(generated.path());

  const std::string cwd = working_folder();
  planned_.plan.guest.image =
      ImageSettings{.root = std::string(image_root),
                    .user = user_name_,
                    .cwd = cwd,
                    .workspace = workspace_.empty() ? std::string(workspace_mount) : cwd,
                    .has_one_id = !host_.ids.has_many_ids()};
  if (host_.ids.has_range()) {
    layout_.set_image_user(user());
    layout_.add_folder(private_path("files/home"));
  }
  first_shared_ = layout_.placements().size();
}

// Made in the root's writable layer, they would count as changes.
void ImagePlanner::add_mount_points(GeneratedLayer& generated) {
  generated.add_folder("/tmp", 01777);
  for (const std::string_view folder : std::initializer_list<std::string_view>{
           "/proc", "/sys", "/dev", workspace_mount, gateway_folder}) {
    if (!generated.add_folder(folder)) {
      throw Error(ErrorKind::invalid,
                  fmt::format("the image has a file where the folder {} must be", folder));
    }
  }
  if (uses_sandbox_home_) {
    generated.add_folder(sandbox_home);
  }
  generated.add_folder(working_folder(), 0755, user());
}

void ImagePlanner::add_settings(GeneratedLayer& generated) {
  for (const auto& [name, content] : network_files) {
    generated.add_file(path_below("/etc", name), std::string(content));
  }
  // The image's own settings come later, and so win.
  generated.add_file("/etc/gitconfig", std::string(git_settings) +
                                           view_.read("/etc/gitconfig", mebibyte).value_or(""));
  if (!view_.status(view_.resolve("/etc") + "/mtab")) {
    generated.add_symlink("/etc/mtab", "/proc/self/mounts");
  }
  // The /etc/profile of most distributions gives a login shell a PATH of its own, which goes last.
  const auto& stated = spec_.env.contains("PATH") ? spec_.env : image_.env;
  if (stated.contains("PATH") && is_folder(view_, "/etc/profile.d")) {
    constexpr const char* add_rest = R"(
while [ -n "$provost_rest" ]; do
  provost_one=${provost_rest%%:*} provost_rest=${provost_rest#*:}
  case :$PATH: in *:"$provost_one":*) ;; *) PATH=$PATH${provost_one:+:$provost_one} ;; esac
done
unset provost_one provost_rest
)";
    generated.add_file(
        "/etc/profile.d/00-provost-path.sh",
        "provost_rest=$PATH:\nexport PATH=" + shell_words({&stated.at("PATH"), 1}) + add_rest);
  }
  // apt checks that it has become its own user, which a faked call does not achieve.
  if (!host_.ids.has_many_ids() && is_folder(view_, "/etc/apt/apt.conf.d")) {
    generated.add_file("/etc/apt/apt.conf.d/00provost-user", "APT::Sandbox::User \"root\";\n");
  }
}

// As symlinks, so that installing certificates replaces them and copies nothing of the gateway's.
void ImagePlanner::add_gateway_files(GeneratedLayer& generated, const NetworkSetUp& network) {
  generated.add_file("/etc/ssh/ssh_config.d/provost.conf", ssh_settings());
  for (const GatewayFile& file : network.files) {
    const std::string path = path_below(gateway_folder, file.name);
    const bool is_bundle = file.name.ends_with(".pem") && !file.replaces.empty();
    for (const std::string& replaced : file.replaces) {
      if (const std::string real = view_.resolve(replaced); view_.status(real)) {
        generated.add_symlink(real, path);
      } else if (is_bundle) {
        generated.add_symlink(replaced, path);
      }
    }
    // apt reads no variable for this.
    if (is_bundle && is_folder(view_, "/etc/apt/apt.conf.d")) {
      generated.add_file("/etc/apt/apt.conf.d/00provost-certificates",
                         "Acquire::https::CAInfo \"" + path + "\";\n");
    }
  }
}

void ImagePlanner::mount_root(const std::string& generated) {
  std::vector<std::string> lower =
      lay_out_earlier_layers(host_, spec_, layout_, std::string(system_part));
  lower.push_back(generated);
  // One mount serves all layers, and goes once the overlays have what they need of it.
  const std::string all_layers = private_path("layers");
  layout_.add({PlacementKind::host_path, all_layers, ImageFolder(host_).path()});
  for (const std::string& layer : view_.layers()) {
    lower.push_back(private_path(fmt::format("l/{}", lower.size())));
    layout_.add({PlacementKind::symlink, lower.back(),
                 "../layers" + layer.substr(layer.rfind('/')) + "/files"});
  }
  const std::string view = private_path("image");
  layout_.add_read_only_overlay(view, lower);
  planned_.plan.guest.lower_views["/"] = view;
  if (!workspace_.empty()) {
    layout_.add({PlacementKind::inner_path, private_path("image-workspace"), view + workspace_});
  }
  if (host_.ids.has_many_ids()) {
    layout_.add({.kind = PlacementKind::folder,
                 .target = private_path(path_below("files", system_part)),
                 .owner = Ids{0, 0}});
  }
  layout_.add_writable_overlay(std::string(image_root), lower, std::string(system_part));
  layout_.add({PlacementKind::unmounting, all_layers});
}

void ImagePlanner::move_into_image() {
  const std::string workspace(workspace_mount);
  // Such as the git folder of a linked worktree, and devices.
  std::set<std::string> shared{workspace};
  for (const Placement& placement : std::span(layout_.placements()).subspan(first_shared_)) {
    const std::string& target = placement.target;
    if (!is_within(target, private_folder) && !is_within(target, workspace) &&
        !is_within(target, "/dev") && target != "/tmp" && target != sandbox_home) {
      shared.insert(target);
    }
  }
  if (uses_sandbox_home_) {
    shared.emplace(sandbox_home);
  }
  if (spec_.origin.has_own_home_and_tmp) {
    shared.emplace("/tmp");
  }
  if (!workspace_.empty() && host_.ids.has_many_ids() && account_.uid != 0) {
    hand_over(workspace, workspace_owner_);
  }
  if (needs_handover()) {
    hand_over(workspace, sandbox_uid);
    hand_over(std::string(sandbox_home), sandbox_uid);
  }
  layout_.add_folder(std::string(gateway_folder));

  layout_.move_into_image();
  layout_.add({PlacementKind::inner_path, "/proc", "/proc", "", true});
  // Some of these settings belong to whoever is root in the sandbox.
  layout_.add({PlacementKind::inner_path, "/proc/sys", "/proc/sys"});
  layout_.add(
      {.kind = PlacementKind::inner_path, .target = "/sys", .source = "/sys", .optional = true});
  layout_.add({PlacementKind::inner_folder, "/dev", "/dev"});
  layout_.add(
      {PlacementKind::inner_path, std::string(gateway_folder), std::string(gateway_folder)});
  for (const std::string& path : shared) {
    layout_.add({PlacementKind::inner_path, path, path, "", true});
  }
  if (!workspace_.empty() && working_folder() != workspace) {
    layout_.add({PlacementKind::inner_path, workspace_, workspace, "", true});
    GuestSettings& guest = planned_.plan.guest;
    guest.lower_views[workspace_] = guest.base_folder;
  }
}

void ImagePlanner::hand_over(const std::string& path, unsigned from) {
  if (from != account_.uid) {
    layout_.add({.kind = PlacementKind::handover,
                 .target = path,
                 .source = std::to_string(from),
                 .owner = user()});
  }
}

std::map<std::string, std::string> ImagePlanner::variables() const {
  std::map<std::string, std::string> variables = image_.env;
  if (!spec_.home.empty() || spec_.origin.has_own_home_and_tmp) {
    variables["HOME"] = sandbox_home;
  } else if (uses_sandbox_home_) {
    variables.emplace("HOME", sandbox_home);
  }
  return variables;
}

}  // namespace provost
