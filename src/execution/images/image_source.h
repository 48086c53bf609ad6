// A place that holds an OCI image. Nothing that it says is trusted until its digest has been
// checked.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "execution/images/oci_image.h"

namespace provost {

using ByteSink = std::function<void(std::string_view)>;

// One thread uses it at a time.
class ImageSource {
 public:
  virtual ~ImageSource() = default;

  // As people name it, with nothing left to defaults.
  virtual std::string name() const = 0;

  // A text that is another whenever the image is, if that is cheaper to get than describe().
  virtual std::optional<std::string> identify() = 0;

  // The image for this machine.
  virtual OciImage describe() = 0;

  // The bytes as they are stored, unchecked.
  virtual void read_layer(const BlobLink& layer, const ByteSink& sink) = 0;
};

}  // namespace provost
