// What the providers of a replica share with those of the others. A lone daemon has neither of
// these. All methods block, and are safe to call from many threads.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.h"
#include "base/enum_names.h"

namespace provost {

enum class ShelfKind : std::uint8_t { base, snapshot, image_layer };
constexpr auto names_of(ShelfKind) {
  return names("base", "snapshot", "image_layer");
}

struct ShelfItem {
  ShelfKind kind = ShelfKind::base;
  std::string id;
};

// Copies of stored files, for a replica whose disk lacks them. An item is a record and some parts.
// Parts of one name are the same, also in different items, and are kept once.
class Shelf {
 public:
  using Pack = std::function<Descriptor(const std::string& part)>;

  virtual ~Shelf() = default;

  // False if it is not there. Otherwise it counts as new again.
  virtual bool renew(const ShelfItem& item) = 0;
  // `pack` gives the file of each part that is not there yet.
  virtual void put(const ShelfItem& item, const std::string& record,
                   const std::vector<std::string>& parts, const Pack& pack) = 0;
  virtual std::optional<std::string> find(const ShelfItem& item) = 0;
  virtual std::set<std::string> list(ShelfKind kind) = 0;
  virtual void write_part(const std::string& part, int file) = 0;
  virtual void remove(const ShelfItem& item) = 0;
};

enum class NoteKind : std::uint8_t { fleet, provider_state, outpost };
constexpr auto names_of(NoteKind) {
  return names("fleet", "provider_state", "outpost");
}

class FleetCommons {
 public:
  virtual ~FleetCommons() = default;

  // Hex digits for the names of this replica's machines, and those of the others that are present.
  virtual std::string own_tag() const = 0;
  virtual std::set<std::string> other_tags() = 0;
  // Before a machine is touched, since it may have become another replica's. Does not return then.
  virtual void confirm_lease() = 0;
  // Those that are not destroyed, each with whether it is this replica's.
  virtual std::map<std::string, bool> standing_environments() = 0;

  virtual void put_note(NoteKind kind, const std::string& name, const std::string& text) = 0;
  // Returns the text that came first.
  virtual std::string put_first_note(NoteKind kind, const std::string& name,
                                     const std::string& text) = 0;
  virtual void drop_note(NoteKind kind, const std::string& name) = 0;
  // By name.
  virtual std::map<std::string, std::string> notes(NoteKind kind) = 0;
};

}  // namespace provost
