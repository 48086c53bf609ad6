// The files of an image on this machine, in a folder or in a tar file. Nothing is extracted.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/descriptor.h"
#include "execution/images/image_source.h"
#include "store/blobs.h"

namespace provost {

class ImageFiles {
 public:
  // A compressed tar file is expanded into the spool, for as long as this lives. `check` is called
  // meanwhile, and throws to stop that.
  ImageFiles(const std::string& path, BlobStore& spool, const std::function<void()>& check);

  bool has(const std::string& name) const { return find(name).has_value(); }

  // Both throw `invalid` if there is no such regular file.
  void read(const std::string& name, const ByteSink& sink) const;
  std::string read_document(const std::string& name) const;

 private:
  struct Member {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    std::string link;  // the member that this one stands for
  };
  struct Extent {
    Descriptor file;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };

  void expand(BlobStore& spool, const std::function<void()>& check);
  void list_members();
  std::optional<Extent> find(const std::string& name) const;

  Descriptor file_;
  bool is_folder_ = false;
  std::unique_ptr<BlobWriter> expanded_;
  std::map<std::string, Member> members_;
};

}  // namespace provost
