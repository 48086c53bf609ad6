#include "harness/screen/screen_summary.h"

#include <algorithm>

#include "base/codec.h"
#include "base/text.h"
#include "harness/reruns/repetition.h"

namespace provost {
namespace {

// Returns how many it has dropped from the end.
template <class Item>
std::size_t keep_within(std::vector<Item>& items, std::size_t room) {
  const auto first_over = std::ranges::find_if(items, [&](const Item& item) {
    const std::size_t size = to_json_text(item).size() + 1;
    return size > std::exchange(room, room - std::min(room, size));
  });
  const auto dropped = static_cast<std::size_t>(items.end() - first_over);
  items.erase(first_over, items.end());
  return dropped;
}

void shorten_texts(std::initializer_list<std::string*> texts, std::size_t size) {
  for (std::string* text : texts) {
    *text = abbreviate(*text, std::max<std::size_t>(size, 32));
  }
}

void fit_report(PageReport& page, std::size_t room) {
  const std::size_t text_room = room / 8;
  shorten_texts(
      {&page.current.tab, &page.current.url, &page.current.title, &page.reason, &page.element},
      text_room);
  if (page.dialog) {
    shorten_texts({&page.dialog->kind, &page.dialog->message}, text_room);
  }
  for (PageRequest& request : page.requests) {
    shorten_texts({&request.url}, text_room);
  }
  for (PageTab& tab : page.opened) {
    shorten_texts({&tab.url, &tab.title}, text_room / 2);
  }
  page.omitted_changes += keep_within(page.changes, room / 2);
  page.omitted_requests += keep_within(page.requests, room / 2);
  keep_within(page.resources, room / 8);
  keep_within(page.opened, room / 4);
  keep_within(page.downloads, room / 4);
}

void fit_report(DesktopReport& desktop, std::size_t room) {
  shorten_texts({&desktop.screen_id}, 128);
  for (DesktopWindow& window : desktop.windows) {
    shorten_texts({&window.title, &window.program}, room / 8);
  }
  keep_within(desktop.changes, room / 2);
  desktop.omitted_windows += keep_within(desktop.windows, room);
}

template <class Report>
void fit_if_present(std::optional<Report>& report, std::size_t room) {
  if (!report) {
    return;
  }
  if (report->refused) {
    shorten_texts({&*report->refused}, 0);
  }
  fit_report(*report, room);
}

}  // namespace

std::string describe_step(const Operation& operation) {
  const auto& [page, desktop, held] = operation.screen;
  const Ending& ending = operation.result.value().ending;
  const std::optional<std::string> refused = page      ? page->refused
                                             : desktop ? desktop->refused
                                                       : std::nullopt;
  if (refused) {
    return "was refused (" + abbreviate(printable(*refused), 32) + ")";
  }
  if (!ending.succeeded()) {
    return ending.reason == EndReason::exited ? "failed" : "ended with " + describe_ending(ending);
  }
  if (only_looks(operation.proposal.action) || attaches_client(operation.proposal.action)) {
    return "done";
  }
  if (page && page->dialog) {
    return "was sent, and a dialog is open";
  }
  if (page ? !page->settled : desktop && !desktop->settled) {
    return "was sent, and has not come to rest";
  }
  return (page ? page->changed : desktop && desktop->changed) ? "done"
                                                              : "was sent, and nothing changed";
}

ScreenRecord fit_screen_record(ScreenRecord record, std::size_t room) {
  fit_if_present(record.page, room);
  fit_if_present(record.desktop, room);
  keep_within(record.held, std::max(room, 2 * kibibyte));
  return record;
}

}  // namespace provost
