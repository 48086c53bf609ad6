// The documents of an OCI or Docker image: indexes, manifests and configurations.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "base/units.h"
#include "contract/origin.h"

namespace provost {

inline constexpr std::size_t largest_image_document = 8 * mebibyte;
inline constexpr std::uint64_t largest_layer = 32 * gibibyte;
inline constexpr std::size_t most_layers = 127;

// What OCI calls a descriptor.
struct BlobLink {
  std::string digest;  // empty in the old form of `docker save`, which has a path
  std::uint64_t size = 0;
  std::string path;
};

struct OciImage {
  SystemImage system;           // its layers are the hashes of the plain archives
  std::vector<BlobLink> blobs;  // one for each of those
};

// Follows bytes as they come. Both methods throw `invalid` once they cannot be the link's.
class BlobCheck {
 public:
  explicit BlobCheck(BlobLink link) : link_(std::move(link)) {}

  void add(std::string_view bytes);
  void finish() const;
  std::uint64_t size() const { return size_; }

 private:
  BlobLink link_;
  Sha256 hash_;
  std::uint64_t size_ = 0;
};

enum class DocumentKind : std::uint8_t { manifest, config };
// Need not check what it returns.
using DocumentReader = std::function<std::string(const BlobLink&, DocumentKind)>;

// From a manifest, or from an index by way of this machine's platform. Checks every digest.
OciImage read_image(std::string manifest_or_index, const DocumentReader& read);

// From a layout's index.json. An empty tag means the only image, or else `latest`.
OciImage read_layout_image(std::string_view index, const std::string& tag,
                           const DocumentReader& read);

// From the manifest.json of `docker save`. It has no OCI manifest, so its configuration's digest
// is the image's.
OciImage read_saved_image(std::string_view manifest, const std::string& tag,
                          const std::function<std::string(const std::string& path)>& read);

// As OCI names this machine's, for example "amd64".
std::string_view own_architecture();

}  // namespace provost
