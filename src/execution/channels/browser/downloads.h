// Files that pages download. Each waits in memory until a step hands it on as an artifact.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "execution/channels/browser/cdp.h"
#include "execution/channels/browser/masks.h"
#include "execution/channels/screen/driver.h"

namespace provost::browser {

class Downloads {
 public:
  struct Delivery {
    std::vector<std::string> paths;
    std::vector<std::string> notes;  // on those that failed or go on
  };

  Downloads(Cdp& cdp, std::string context, std::string folder);

  void note(const CdpEvent& event);
  bool is_busy() const;
  std::uint64_t begun() const { return begun_; }
  // Sends those that are complete. No path is among `taken`, to which they are added.
  Delivery deliver(ScreenClient& client, const Masks& masks, std::set<std::string>& taken);

 private:
  struct Download {
    std::string id;
    std::string name;
    std::uint64_t size = 0;
    bool is_complete = false;
    std::string failure;
  };

  void cancel(const std::string& id);

  Cdp& cdp_;
  std::string context_;
  std::string folder_;
  std::vector<Download> waiting_;
  std::uint64_t begun_ = 0;
  std::uint64_t turned_away_ = 0;
};

// `FOLDER/NAME`, with a number in it if that is among `taken`, to which it is added.
std::string free_path(const std::string& folder, const std::string& name,
                      std::set<std::string>& taken);
void announce_file(ScreenClient& client, ScreenFileKind kind, const std::string& path);

}  // namespace provost::browser
