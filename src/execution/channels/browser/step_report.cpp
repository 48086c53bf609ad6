// What a Step tells of itself: to a program in its report, and to a reader in its account.
#include <algorithm>

#include <fmt/format.h>

#include "base/codec.h"
#include "base/text.h"
#include "execution/channels/browser/snapshot_text.h"
#include "execution/channels/browser/step.h"

namespace provost::browser {
namespace {

constexpr std::uint64_t usual_snapshot_budget = 9000;
constexpr std::size_t most_reported_requests = 12;
constexpr std::size_t longest_reported_url = 160;
constexpr std::size_t most_reported_tabs = 5;

std::string request_line(const PageRequest& request) {
  const std::string outcome = request.status ? std::to_string(*request.status) : request.failure;
  return fmt::format("# request {} {}: {}\n",
                     in_quotes(request.method).substr(1, request.method.size()),
                     in_quotes(request.url), outcome.empty() ? "under way" : outcome);
}

std::string tab_words(const PageTab& tab) {
  return fmt::format("{} {} {}", tab.tab, in_quotes(tab.title),
                     in_quotes(abbreviate(tab.url, 300)));
}

}  // namespace

void Step::report_requests() {
  if (!has_acted_ && action_.verb != BrowserVerb::wait) {
    return;
  }
  std::vector<const RequestLog::Entry*> entries = browser_.requests().news(span_);
  const std::size_t count = browser_.requests().entries(span_).size();
  // Where not all fit, those that tell least go first.
  const auto rank = [](const RequestLog::Entry* entry) {
    const bool went_well = entry->request.status && *entry->request.status < 400;
    return entry->request.method != "GET" ? 0 : 1 + (entry->is_asset ? 2 : 0) + (went_well ? 1 : 0);
  };
  if (entries.size() > most_reported_requests) {
    std::ranges::stable_sort(entries, {}, rank);
    entries.resize(most_reported_requests);
  }
  for (const RequestLog::Entry* entry : entries) {
    PageRequest& request = report_.requests.emplace_back(visit_.describe(*entry));
    request.url = abbreviate(request.url, longest_reported_url);
    report_.settled = report_.settled && (request.status || !request.failure.empty());
  }
  report_.omitted_requests = count - entries.size() + browser_.requests().forgotten(span_);
}

void Step::report_changes() {
  const Masks& masks = visit_.memory.masks;
  // A step that only shows the page has its lines to tell, and no cause of changes.
  if (has_looked_after_ && (has_acted_ || action_.verb == BrowserVerb::wait)) {
    const bool is_same_document = tab().lines_world == world_before_;
    SnapshotChanges changes =
        compare_snapshots(masks.apply_to_lines(is_same_document ? lines_before_ : ""),
                          masks.apply_to_lines(tab().lines));
    report_.changes = std::move(changes.lines);
    report_.omitted_changes = changes.omitted;
    const bool has_scrolled =
        action_.verb == BrowserVerb::scroll && state_before_ &&
        (state_.scrolls != state_before_->scrolls || state_.top != state_before_->top);
    report_.changed = report_.changed || changes.is_any || has_scrolled;
  }
  std::size_t opened = 0;
  for (const TabPointer& other : browser_.tabs()) {
    const bool is_new = std::ranges::find(tabs_before_, other) == tabs_before_.end();
    if (is_new && ++opened <= most_reported_tabs) {
      report_.opened.push_back(visit_.describe(*other));
      report_.opened.back().url = abbreviate(report_.opened.back().url, 300);
    }
    if (other->dialog && other != view_->tab_pointer()) {
      notes_.push_back("tab " + other->name + " has a dialog");
    }
  }
  if (opened > most_reported_tabs) {
    notes_.push_back("opened " + count_of(opened - most_reported_tabs, "more tab") +
                     "; see `tabs`");
  }
  if (tab().dialog) {
    report_.dialog = {tab().dialog->kind, abbreviate(masks.apply(tab().dialog->message), 500)};
  }
  const bool has_led_on = tab().navigations != navigations_before_ || tab().dialog ||
                          tab().chooser || !report_.opened.empty() ||
                          browser_.downloads().begun() != downloads_before_;
  report_.changed = report_.changed || (has_acted_ && has_led_on);

  Downloads::Delivery delivery =
      browser_.downloads().deliver(visit_.client, masks, visit_.artifact_paths);
  report_.downloads = std::move(delivery.paths);
  notes_.insert(notes_.end(), delivery.notes.begin(), delivery.notes.end());
  report_.current = visit_.describe(tab());
  if (element_) {
    report_.element = masks.apply_to_lines(element_->facts.line);
    for (const std::string& id : element_->facts.resources) {
      report_.resources.push_back(masks.apply(id));
    }
  }
}

void Step::take_pictures() {
  const Masks& masks = visit_.memory.masks;
  if (!canvas_before_.empty() && has_looked_after_ && !report_.changed) {
    report_.changed = view_->picture(masks, "jpeg", false) != canvas_before_;
  }
  if (!action_.screenshot && (action_.verb != BrowserVerb::screenshot || report_.refused)) {
    return;
  }
  if (!has_looked_after_ && action_.verb != BrowserVerb::screenshot &&
      (tab().dialog || !report_.settled)) {
    notes_.emplace_back("no screenshot: the page cannot be seen now");
    return;
  }
  const std::string png =
      view_->picture(masks, "png", action_.full_page, part_ ? &*element_ : nullptr);
  const std::string path = free_path("", "screenshot.png", visit_.artifact_paths);
  announce_file(visit_.client, ScreenFileKind::screenshot, path);
  visit_.client.send(ScreenFrame::data, png);
  notes_.push_back("saved " + path);
}

// Each line starts with "# ", so none can be taken for an element.
std::string Step::account() const {
  std::string text = "# tab " + tab_words(report_.current) + "\n";
  if (has_acted_ && !report_.element.empty() && !report_.refused) {
    text += fmt::format("# {} {}\n", name_of(action_.verb), report_.element);
  }
  if (report_.grounding == Grounding::visual) {
    text += "# by sight, because " + in_quotes(report_.reason) + "\n";
  }
  for (const PageRequest& request : report_.requests) {
    text += request_line(request);
  }
  if (report_.omitted_requests > 0) {
    text += fmt::format("# and {}\n", count_of(report_.omitted_requests, "more request"));
  }
  for (const PageTab& opened : report_.opened) {
    text += "# opened tab " + tab_words(opened) + "\n";
  }
  for (const std::string& path : report_.downloads) {
    text += "# downloaded " + in_quotes(path) + "\n";
  }
  if (report_.dialog) {
    text += fmt::format("# {} dialog {}: answer it with `dialog`\n", report_.dialog->kind,
                        in_quotes(report_.dialog->message));
  }
  if (view_->tab().chooser) {
    text += "# a file chooser is open: answer it with `upload`\n";
  }
  for (const std::string& note : notes_) {
    text += "# " + visit_.memory.masks.apply_to_lines(note) + "\n";
  }
  if (!report_.settled) {
    text += "# the page has not come to rest\n";
  } else if (has_acted_ && !report_.changed && !report_.refused) {
    text += "# nothing on the page changed\n";
  }
  return text;
}

void Step::send_report() {
  const Masks& masks = visit_.memory.masks;
  if (has_looked_after_ && action_.verb == BrowserVerb::press && !state_.focus.empty()) {
    notes_.push_back("the focus is on " + state_.focus);
  }
  if (has_looked_after_ && action_.verb == BrowserVerb::scroll) {
    notes_.push_back(fmt::format("the view starts at {} of {} pixels", state_.top, state_.height));
  }
  std::string changes;
  for (const std::string& line : report_.changes) {
    changes += line + "\n";
  }
  if (report_.omitted_changes > 0) {
    changes += fmt::format("# and {}; see `snapshot`\n",
                           count_of(report_.omitted_changes, "more changed line"));
  }
  const std::string head = account();
  std::string body = masks.apply_to_lines(listing_) + changes;
  const bool is_shown =
      action_.snapshot || (action_.verb == BrowserVerb::snapshot && !report_.refused);
  if (has_looked_after_ && is_shown) {
    const std::uint64_t budget = action_.budget.value_or(usual_snapshot_budget);
    SnapshotPart part =
        part_of_snapshot(masks.apply_to_lines(part_ ? *part_ : tab().lines), action_.find,
                         action_.offset, budget - std::min(budget, head.size()));
    report_.next_offset = part.next_offset;
    body = masks.apply_to_lines(listing_) + part.text;
  }
  problem_ = masks.apply_to_lines(problem_);
  visit_.client.send(ScreenFrame::text, head + body);
  visit_.client.send(ScreenFrame::page, to_json_text(report_));
  if (!problem_.empty()) {
    visit_.client.send(ScreenFrame::problem, problem_ + "\n");
  }
  if (std::optional<Recording>& recording = visit_.memory.recording) {
    std::string jpeg;
    try {
      const bool is_wanted = has_looked_after_ && recording->has_room_for_picture();
      jpeg = is_wanted ? view_->picture(masks, "jpeg", false) : "";
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the recording says that it has none
    }
    recording->add(name_of(action_.verb), head + changes + problem_, jpeg);
  }
}

}  // namespace provost::browser
