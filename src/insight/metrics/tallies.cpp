#include "insight/metrics/tallies.h"

#include <array>

namespace provost::metrics {
namespace {

using Minutes = std::chrono::minutes;
constexpr std::array spans{Minutes(24 * 60), Minutes(60), Minutes(15), Minutes(1)};
constexpr std::int64_t most_task_sets_of_all_time = 100;

Time start_of_span(Time time, Minutes span) {
  return time - (time.time_since_epoch() % span);
}

// Each span has a row for all task sets together, so that their number slows no other report.
std::string stored_set(const std::optional<std::string>& task_set) {
  return task_set ? "=" + *task_set : "";
}

class Bookkeeping {
 public:
  Bookkeeping(Transaction& transaction, const std::string& tenant)
      : transaction_(transaction), tenant_(tenant) {}

  void take(Booking entry) {
    std::optional<Figures> stored;  // at the entry's time
    Figures earlier;
    std::string at = format_time(entry.at);
    const bool has_one_entry =
        entry.mode == Booking::Mode::replace || entry.mode == Booking::Mode::first;
    transaction_.for_each(
        "SELECT counted_at, task_set, risk, figures FROM tally_entries "
        "WHERE tenant = $1 AND source = $2",
        {tenant_, entry.source}, [&](const Row& row) {
          const Figures figures = Figures::parse(row.text(3));
          earlier.add(figures);
          if (has_one_entry || row.text(0) == at) {
            at = row.text(0);
            entry.facets = {std::string(row.text(1)), std::string(row.text(2))};
            stored = figures;
          }
        });
    Figures change = std::move(entry.figures);
    if (entry.mode != Booking::Mode::add) {
      change.add(earlier, -1);
    }
    if (entry.mode == Booking::Mode::reach) {
      change = change.only_rises();
    }
    if (change.empty() || (entry.mode == Booking::Mode::first && stored)) {
      return;
    }
    Figures sum = stored.value_or(Figures());
    sum.add(change);
    transaction_.execute(
        "INSERT INTO tally_entries (tenant, source, counted_at, task_set, risk, figures) "
        "VALUES ($1, $2, $3, $4, $5, $6) "
        "ON CONFLICT (tenant, source, counted_at) DO UPDATE SET figures = $6",
        {tenant_, entry.source, at, entry.facets.task_set, entry.facets.risk, sum.stored()});
    spread(change, parse_time(at).value(), entry.facets);
  }

  void finish() {
    for (const auto& [place, change] : changes_) {
      const auto& [span, task_set, start, risk] = place;
      add_to_row(span, span == 0 ? among_first_sets(task_set) : task_set, format_time(start), risk,
                 change);
    }
  }

 private:
  void spread(const Figures& change, Time at, const Facets& facets) {
    for (const Minutes span : spans) {
      const Time start = start_of_span(at, span);
      changes_[{span.count(), "", start, facets.risk}].add(change);
      if (!facets.task_set.empty()) {
        changes_[{span.count(), stored_set(facets.task_set), start, facets.risk}].add(change);
      }
    }
    Figures& of_all_time = changes_[{0, facets.task_set, Time(), facets.risk}];
    of_all_time.add(change.only_rises());
    for (const std::string_view standing : {figure::unresolved, figure::unconfirmed_stops}) {
      of_all_time.add(standing, std::min<std::int64_t>(change[standing], 0));
    }
  }

  std::string among_first_sets(const std::string& task_set) {
    const bool fits =
        task_set.empty() ||
        transaction_.find_integer(
            "SELECT 1 FROM tallies WHERE tenant = $1 AND span = 0 AND task_set = $2 LIMIT 1",
            {tenant_, task_set}) ||
        transaction_.find_integer(
            "SELECT COUNT(DISTINCT task_set) FROM tallies "
            "WHERE tenant = $1 AND span = 0 AND task_set <> ''",
            {tenant_}) < most_task_sets_of_all_time;
    return fits ? task_set : std::string(all_others);
  }

  void add_to_row(std::int64_t span, const std::string& task_set, const std::string& start,
                  const std::string& risk, const Figures& change) {
    Figures sum =
        Figures::parse(transaction_
                           .find_text("SELECT figures FROM tallies WHERE tenant = $1 AND span = $2 "
                                      "AND task_set = $3 AND starts_at = $4 AND risk = $5",
                                      {tenant_, span, task_set, start, risk})
                           .value_or(""));
    sum.add_to_tally(change);
    transaction_.execute(
        "INSERT INTO tallies (tenant, span, task_set, starts_at, risk, figures) "
        "VALUES ($1, $2, $3, $4, $5, $6) "
        "ON CONFLICT (tenant, span, task_set, starts_at, risk) DO UPDATE SET figures = $6",
        {tenant_, span, task_set, start, risk, sum.stored()});
  }

  Transaction& transaction_;
  const std::string& tenant_;
  std::map<std::tuple<std::int64_t, std::string, Time, std::string>, Figures> changes_;
};

class WindowReader {
 public:
  WindowReader(Reader& reader, const Selection& selection)
      : reader_(reader), selection_(selection) {}

  // What is covered grows outwards from the middle, by ever shorter spans.
  Figures read(Time since, Time until) && {
    std::optional<std::pair<Time, Time>> covered;
    const auto cover = [&](Time first, Time last, const auto& read_part) {
      if (covered) {
        read_part(first, covered->first);
        read_part(covered->second, last);
      } else {
        read_part(first, last);
      }
      covered = {first, last};
    };
    for (const Minutes span : spans) {
      const Time first = start_of_span(since + span - Time::duration(1), span);
      const Time last = start_of_span(until, span);
      if (first < last) {
        cover(first, last, [&](Time from, Time to) { read_spans(span, from, to); });
      }
    }
    cover(since, until, [&](Time from, Time to) { read_entries(from, to); });
    return std::move(sum_);
  }

 private:
  void read_spans(Minutes span, Time from, Time to) {
    if (from < to) {
      reader_.for_each(
          "SELECT figures FROM tallies WHERE tenant = $1 AND span = $2 AND task_set = $3 "
          "AND starts_at >= $4 AND starts_at < $5 AND ($6 IS NULL OR risk = $6)",
          {selection_.tenant, std::int64_t{span.count()}, stored_set(selection_.task_set),
           format_time(from), format_time(to), selection_.risk},
          [&](const Row& row) { sum_.add(Figures::parse(row.text(0))); });
    }
  }

  void read_entries(Time from, Time to) {
    if (from < to) {
      reader_.for_each(
          "SELECT figures FROM tally_entries WHERE tenant = $1 AND counted_at >= $2 "
          "AND counted_at < $3 AND ($4 IS NULL OR task_set = $4) AND ($5 IS NULL OR risk = $5)",
          {selection_.tenant, format_time(from), format_time(to), selection_.task_set,
           selection_.risk},
          [&](const Row& row) { sum_.add(Figures::parse(row.text(0))); });
    }
  }

  Reader& reader_;
  const Selection& selection_;
  Figures sum_;
};

}  // namespace

void book(Transaction& transaction, const std::string& tenant,
          const std::vector<Booking>& bookings) {
  Bookkeeping books(transaction, tenant);
  for (const Booking& booking : bookings) {
    books.take(booking);
  }
  books.finish();
}

Figures booked_by(Reader& reader, const std::string& tenant, const std::string& source) {
  Figures sum;
  reader.for_each("SELECT figures FROM tally_entries WHERE tenant = $1 AND source = $2",
                  {tenant, source}, [&](const Row& row) { sum.add(Figures::parse(row.text(0))); });
  return sum;
}

Figures figures_between(Reader& reader, const Selection& selection, Time since, Time until) {
  return WindowReader(reader, selection).read(since, until);
}

std::map<Facets, Figures> figures_of_all_time(Reader& reader, const std::string& tenant) {
  std::map<Facets, Figures> all;
  reader.for_each("SELECT task_set, risk, figures FROM tallies WHERE tenant = $1 AND span = 0",
                  {tenant}, [&](const Row& row) {
                    all[{std::string(row.text(0)), std::string(row.text(1))}] =
                        Figures::parse(row.text(2));
                  });
  return all;
}

}  // namespace provost::metrics
