// Layers are made by a helper in a folder of their own, synced, and then renamed into place.
#pragma once

#include <functional>
#include <mutex>

#include "contract/image_store.h"
#include "execution/providers/local/local_host.h"

namespace provost {

class LocalImageStore : public ImageStore {
 public:
  // Removes what an earlier daemon left unfinished.
  explicit LocalImageStore(LocalHost& host);

  // Gets from the Shelf those that are missing here, as each method does that reads a layer.
  void fetch(const std::vector<std::string>& keys);
  // Puts on the Shelf all that it lacks.
  void shelve_all();

  bool has_layer(const std::string& key) override;
  std::uint64_t unpack_layer(const std::string& diff_id, int archive) override;
  std::uint64_t keep_layer(const std::string& key, const std::string& environment_id,
                           TmpFolder tmp) override;
  std::vector<std::string> list_names(const std::vector<std::string>& layers,
                                      const std::string& path) override;
  std::optional<std::string> find_home(const std::vector<std::string>& layers,
                                       const std::string& user) override;
  std::optional<std::string> read_file(const std::vector<std::string>& layers,
                                       const std::string& path, std::size_t longest) override;
  std::vector<std::string> layers() override;
  bool remove_layer(const std::string& key) override;

 private:
  struct Answer;

  Answer run_on_layer(const std::string& mode, const std::string& files, int archive);
  // `make_files` is given the path at which the layer's files must be.
  std::uint64_t add_layer(const std::string& key,
                          const std::function<Answer(const std::string&)>& make_files);
  std::string new_scratch_path() const;
  void shelve(const std::string& key);

  LocalHost& host_;
  std::string scratch_;
  std::mutex fetching_;
};

}  // namespace provost
