// The execution contexts of one session of a client, which gets only each frame's main world.
//
// No script can be made to run first in every context of an isolated world, so cookie_shield.js
// would not hold there. Each world that a client asks for is therefore the main one under another
// id. The driver's own world is neither shown nor reached.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "execution/channels/browser/cdp.h"

namespace provost::browser {

class ClientWorlds {
 public:
  // These two return the events that the client gets.
  std::vector<CdpEvent> translate(CdpEvent event);
  std::vector<CdpEvent> add_world(const std::string& name, const std::string& session);

  // 0 if the frame has no context yet.
  std::int64_t id_of(const std::string& frame, const std::string& name) const;

  // Makes a command name its context by the id that no other process has. False if it names a
  // context or an object that the client does not have.
  bool aim(json::object& params) const;

 private:
  struct Context {
    json::value description;  // as Chromium gave it
    std::map<std::string, std::int64_t> ids_by_world;
  };

  CdpEvent announce(Context& context, const std::string& name, const std::string& session);
  std::vector<CdpEvent> note_creation(const CdpEvent& event);
  std::vector<CdpEvent> note_destruction(CdpEvent event);
  bool is_own_object(const json::value& holder) const;

  std::set<std::string> names_;
  std::map<std::int64_t, Context> contexts_;
  std::map<std::int64_t, std::string> unique_ids_;  // by any id that the client has
  std::set<std::int64_t> foreign_;
  std::int64_t last_alias_ = std::int64_t{1} << 30;
};

}  // namespace provost::browser
