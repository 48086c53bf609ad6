#include "insight/evaluation/shell_image.h"

#include <sys/utsname.h>

#include <set>
#include <sstream>

#include "base/files.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/program_output.h"
#include "execution/providers/remote/archive_writer.h"

namespace provost::evaluation {
namespace {

std::string layer_of(trial::FileTexts files, const std::string& scratch_file) {
  files["bin/sh"] = read_file("/bin/sh");
  std::istringstream libraries(output_of({"ldd", "/bin/sh"}).text);
  for (std::string word; libraries >> word;) {
    if (word.starts_with('/')) {
      files[word.substr(1)] = read_file(word);
    }
  }
  std::set<std::string> folders;
  for (const auto& [path, content] : files) {
    for (std::size_t end = 0; (end = path.find('/', end + 1)) != std::string::npos;) {
      folders.insert(path.substr(0, end));
    }
  }
  ArchiveWriter archive(scratch_file, ArchiveWriter::Format::tar, 0);
  for (const std::string& folder : folders) {
    archive.add_folder(folder);
  }
  for (const auto& [path, content] : files) {
    archive.add_file(path, content, 0755);
  }
  archive.finish();
  return read_file(scratch_file, 64 * mebibyte);
}

}  // namespace

void write_shell_image(const std::string& folder, const trial::FileTexts& files) {
  make_folders(folder + "/blobs/sha256");
  const auto add_blob = [&](const std::string& type, const std::string& bytes) {
    const std::string digest = sha256(bytes);
    write_file(folder + "/blobs/sha256/" + digest.substr(7), bytes);
    return json::value{{"mediaType", "application/vnd.oci.image." + type},
                       {"digest", digest},
                       {"size", bytes.size()}};
  };
  const json::value layer = add_blob("layer.v1.tar", layer_of(files, folder + "/layer.tar"));
  utsname machine{};
  uname(&machine);
  const json::object config{
      {"os", "linux"},
      {"architecture", std::string_view(machine.machine) == "aarch64" ? "arm64" : "amd64"},
      {"config", {{"Env", json::array(1, "PATH=/bin")}}},
      {"rootfs", {{"type", "layers"}, {"diff_ids", json::array(1, layer.at("digest"))}}}};
  const json::object manifest{{"schemaVersion", 2},
                              {"config", add_blob("config.v1+json", json::serialize(config))},
                              {"layers", json::array(1, layer)}};
  const json::object index{
      {"schemaVersion", 2},
      {"manifests", json::array(1, add_blob("manifest.v1+json", json::serialize(manifest)))}};
  write_file(folder + "/index.json", json::serialize(index));
  write_file(folder + "/oci-layout", R"({"imageLayoutVersion":"1.0.0"})");
}

}  // namespace provost::evaluation
