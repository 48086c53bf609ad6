// Works out the root that commands get from an image.
//
// The sandbox's own tree is laid out as for the `host` template, since the guest and the collector
// live there. The image is mounted in its private folder, and what commands need of that tree is
// then mounted in the image too.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "execution/providers/local/containment/accounts.h"
#include "execution/providers/local/generated_layer.h"
#include "execution/providers/local/workspace_layout.h"

namespace provost {

// The storage's folder that is the root's writable layer.
inline constexpr std::string_view system_part = "system";

// Whether an account's home is a folder of its own in the image.
bool has_home(ImageView& view, const std::string& home);

class ImagePlanner {
 public:
  // Holds the layers for the environment in that folder. Throws `invalid` for a user that the image
  // lacks, and `unsupported` for what this host cannot give that user.
  ImagePlanner(LocalHost& host, const EnvironmentSpec& spec, const std::string& environment_folder,
               Layout& layout, PlannedWorkspace& planned);

  // Before the workspace is laid out.
  void lay_out_root(const std::optional<NetworkSetUp>& network);

  // Shows in the image all that has been laid out since. What follows is laid out there alone.
  void move_into_image();

  // The image's own, and those that Provost must set.
  std::map<std::string, std::string> variables() const;

 private:
  Ids user() const { return {account_.uid, account_.gid}; }
  bool needs_handover() const;
  void check_writable_folders() const;
  void choose_workspace();
  std::string working_folder() const;
  void add_mount_points(GeneratedLayer& generated);
  void add_settings(GeneratedLayer& generated);
  void add_gateway_files(GeneratedLayer& generated, const NetworkSetUp& network);
  void mount_root(const std::string& generated);
  void hand_over(const std::string& path, unsigned from);

  LocalHost& host_;
  const EnvironmentSpec& spec_;
  const SystemImage& image_;
  Layout& layout_;
  PlannedWorkspace& planned_;
  ImageView view_;
  std::string user_name_;
  Account account_;
  bool uses_sandbox_home_ = false;
  std::string workspace_;  // the real path of the image's folder that is the workspace, if one is
  unsigned workspace_owner_ = 0;
  std::size_t first_shared_ = 0;  // among the layout's placements
};

}  // namespace provost
