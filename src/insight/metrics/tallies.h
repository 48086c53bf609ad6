// Figures in the database, summed ahead by minute, quarter, hour, day and for all time. A window is
// read as the longest spans that fit in it, and only its ragged ends from the entries of single
// sources. So the time that a report takes does not grow with what is stored.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "insight/metrics/figures.h"
#include "store/database.h"

namespace provost::metrics {

// What figures are kept apart by, besides tenant and time. Empty: it has none.
struct Facets {
  std::string task_set;
  std::string risk;

  auto operator<=>(const Facets&) const = default;
};

struct Booking {
  enum class Mode : std::uint8_t {
    replace,  // all that the source has now; it keeps the time and facets of its first booking
    reach,    // all that it has now, of which only what is new counts, at this time
    add,      // more
    first,    // only if it has nothing yet
  };

  std::string source;  // as in "op:ID"
  Mode mode = Mode::replace;
  Time at;
  Facets facets;
  Figures figures;
};

// Books all for one tenant.
void book(Transaction& transaction, const std::string& tenant,
          const std::vector<Booking>& bookings);

// The sum of what the source has booked.
Figures booked_by(Reader& reader, const std::string& tenant, const std::string& source);

struct Selection {
  std::string tenant;
  std::optional<std::string> task_set;
  std::optional<std::string> risk;
};

// From `since` up to but not including `until`.
Figures figures_between(Reader& reader, const Selection& selection, Time since, Time until);

// For counters: a correction takes nothing back from these, except from the figures that say how
// things stand. Task sets after a tenant's first hundred are one.
std::map<Facets, Figures> figures_of_all_time(Reader& reader, const std::string& tenant);

}  // namespace provost::metrics
