#include "execution/providers/local/layer_copy.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "base/codec.h"
#include "base/files.h"
#include "execution/providers/local/helper_sandbox.h"
#include "execution/providers/local/tree_copy.h"

namespace provost {
namespace {

constexpr std::array written_parts{"changes", "git", "home", "system", "tmp"};
constexpr std::size_t largest_index = 16 * gibibyte;

struct Request {
  LayerCopy copy;

  static void describe(auto& self, auto& field) {
    field("files", self.copy.files);
    field("layer", self.copy.layer);
    field("latest", self.copy.latest);
    field("merged", self.copy.merged);
  }
};

bool has_part(const TreeIndex& index, std::string_view part) {
  for (std::size_t at = 0; at < index.size(); at = index[at].end) {
    if (index[at].name == part) {
      return true;
    }
  }
  return false;
}

// A part that has always been empty is left out, so that a fork needs no overlay for it.
std::vector<TreeSource> parts_in(const std::string& folder, const TreeIndex& earlier) {
  std::vector<TreeSource> parts;
  for (const char* part : written_parts) {
    const std::string path = path_below(folder, part);
    if (status_of(path) &&
        (has_part(earlier, part) || !list_folder(open_folder(path).get()).empty())) {
      parts.push_back({part, path});
    }
  }
  return parts;
}

}  // namespace

TreeIndex read_index_of(const std::string& layer) {
  return layer.empty() ? TreeIndex() : parse_index(read_file(layer + "/index", largest_index));
}

void write_index_of(const std::string& layer, const TreeIndex& index) {
  replace_file_durably(layer + "/index", format_index(index));
}

CopiedLayer copy_layer(const LayerCopy& copy) {
  LayerWriter writer(copy.layer);
  for (const std::string& layer : copy.merged | std::views::reverse) {
    copy_trees(parts_in(layer + "/tree", {}), TreeKind::layer, {}, writer);
  }
  const std::uint64_t merged_bytes = writer.size().bytes;
  const TreeIndex earlier = read_index_of(copy.latest);
  const TreeIndex index =
      copy_trees(parts_in(copy.files, earlier), TreeKind::layer, earlier, writer);
  CopiedLayer copied{writer.finish()};
  if (copied.size.entries > 0) {
    write_index_of(copy.layer, index);
  }
  copied.source.copied_bytes = copied.size.bytes - merged_bytes;
  for (const IndexEntry& entry : index) {
    if (S_ISREG(entry.state.mode) || S_ISLNK(entry.state.mode)) {
      ++copied.source.files;
      copied.source.bytes =
          std::min<std::uint64_t>(copied.source.bytes + entry.state.size, codec::largest_integer);
    }
  }
  return copied;
}

CopiedLayer copy_layer_in_helper(LocalHost& host, const LayerCopy& copy) {
  HelperJob job{.arguments = {"snapshot"}};
  const auto place = [&](const std::string& folder, bool writable = false) {
    job.folders.push_back({folder, "/folder-" + std::to_string(job.folders.size()), writable});
    return job.folders.back().target;
  };
  make_helper_folder(host, copy.layer);
  LayerCopy inside{place(copy.files), place(copy.layer, true),
                   copy.latest.empty() ? "" : place(copy.latest)};
  for (const std::string& layer : copy.merged) {
    inside.merged.push_back(place(layer));
  }
  job.input = to_json_text(Request{inside});
  return from_json_text<CopiedLayer>(run_helper(host, job), "the answer of the snapshot helper");
}

int snapshot_main() {
  const std::string input = read_to_end(STDIN_FILENO, mebibyte, "the request");
  const CopiedLayer copied = copy_layer(from_json_text<Request>(input, "the request").copy);
  write_all(STDOUT_FILENO, to_json_text(copied));
  return 0;
}

}  // namespace provost
