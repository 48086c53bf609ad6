#include "execution/providers/local/image_workspace.h"

#include <unistd.h>

#include <vector>

#include "base/codec.h"
#include "execution/providers/local/helper_sandbox.h"

namespace provost {
namespace {

struct Question {
  std::vector<std::string> layers;  // lowest first
  std::string path;

  static void describe(auto& self, auto& field) {
    field("layers", self.layers);
    field("path", self.path);
  }
};

ImageWorkspace look_for(ImageView& image, const std::string& path, const auto& owner_of) {
  const std::string real = image.resolve(path);
  const auto folder = image.status(real);
  if (!folder || !S_ISDIR(folder->st_mode)) {
    return {};
  }
  const auto git = image.status(real + "/.git");
  return {real, git && S_ISDIR(git->st_mode), owner_of(*folder)};
}

}  // namespace

ImageWorkspace find_image_workspace(LocalHost& host, ImageView& image, const std::string& path) {
  if (!image.is_closed(image.resolve(path) + "/.git")) {
    return look_for(image, path,
                    [&](const struct stat& folder) { return host.ids.inside_ids_of(folder).uid; });
  }
  HelperJob job{.arguments = {"image-workspace"}};
  Question question{.path = path};
  for (const std::string& layer : image.layers()) {
    job.folders.push_back({layer, "/layers/" + std::to_string(job.folders.size())});
    question.layers.insert(question.layers.begin(), job.folders.back().target);
  }
  job.input = to_json_text(question);
  return from_json_text<ImageWorkspace>(run_helper(host, job), "a helper's answer");
}

int image_workspace_main() {
  const auto question =
      from_json_text<Question>(read_to_end(STDIN_FILENO, mebibyte, "the question"), "the question");
  ImageView image(question.layers);
  const auto owner_of = [](const struct stat& folder) { return folder.st_uid; };
  write_all(STDOUT_FILENO, to_json_text(look_for(image, question.path, owner_of)));
  return 0;
}

}  // namespace provost
