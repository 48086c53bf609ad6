// One tab through the script that runs in each of its documents: snapshots, elements, pictures.
// Nothing here has an effect on a page. All may throw Obstacle.
#pragma once

#include <string>
#include <vector>

#include "contract/screen_protocol.h"
#include "execution/channels/browser/browser.h"
#include "execution/channels/browser/masks.h"

namespace provost::browser {

struct FoundElement {
  DocumentPointer document;
  PageFinding::Element facts;
  bool is_file_input = false;
  bool is_canvas = false;
};

// What a snapshot tells besides its lines.
struct PageState {
  std::string focus;  // as in "[ref=e5]"
  std::int64_t scrolls = 0;
  std::int64_t top = 0;
  std::int64_t height = 0;
};

class PageView {
 public:
  enum class Freshness : std::uint8_t { anew, unless_unchanged };
  struct Search {
    std::size_t most = 5;
    int slot = 0;  // where the document keeps the first, for later calls
    bool has_hidden_files = false;
  };
  struct Matches {
    std::vector<FoundElement> elements;
    std::uint64_t count = 0;
  };

  PageView(Browser& browser, TabPointer tab, ReferenceCounter& counter)
      : browser_(browser), tab_(std::move(tab)), counter_(counter) {}

  Tab& tab() const { return *tab_; }
  const TabPointer& tab_pointer() const { return tab_; }

  // Into the tab's `lines`. The rest reaches only the frames that the last of these has shown.
  PageState take_snapshot(Freshness freshness);
  const std::vector<DocumentPointer>& documents() const { return documents_; }
  bool is_whole() const { return is_whole_; }

  std::string shown_text();
  Matches find(const Locator& locator, const Search& search);
  // {"x", "y"} or {"focused"}, followed into frames.
  std::optional<FoundElement> find_at(json::object query);
  // The least time for which any of its documents has been still.
  Duration quiet_time();
  // With dots in place of the text that `masks` would hide. `format` is "png" or "jpeg".
  std::string picture(const Masks& masks, std::string_view format, bool is_full_page,
                      const FoundElement* only = nullptr);
  // The lines of an element and of all that it holds.
  std::string lines_of(const FoundElement& element);
  // The document that holds this one's frame.
  DocumentPointer outer_document(const PageDocument& inner) const;

  // Calls a function of inside/start.js. Its refusal is thrown as an Obstacle.
  PendingReply ask(const PageDocument& document, std::string_view name, json::array arguments = {});
  json::value answer(PageDocument& document, const PendingReply& pending);
  json::value call(PageDocument& document, std::string_view name, json::array arguments = {});
  // The id of the object that `find` left in slot 0.
  std::string chosen_object(PageDocument& document);

 private:
  struct Reading {
    DocumentPointer document;
    PendingReply outline;
    PendingReply html;
  };

  DocumentPointer top_document();
  CdpReply await(PageDocument& document, const PendingReply& pending);
  json::value command(PageDocument& document, std::string_view method, json::object params);
  void enter(PageDocument& document);
  void introduce_frames();
  void adopt(PageDocument& document, json::array arguments, const std::vector<std::int64_t>& nodes);
  std::int64_t adopt_closed_roots(PageDocument& document);
  Reading begin_reading(const DocumentPointer& document, Freshness freshness);
  json::value finish_reading(const Reading& reading);
  PageState read_documents(Freshness freshness);
  void assemble(std::string_view own_lines, const std::string& indent,
                const std::vector<DocumentPointer>& read, std::string& lines);
  Matches find_in(const std::vector<DocumentPointer>& documents, const json::object& query,
                  const Search& search);

  Browser& browser_;
  TabPointer tab_;
  ReferenceCounter& counter_;
  std::vector<DocumentPointer> documents_;  // the top one first
  bool is_whole_ = true;                    // every frame that is shown has answered
};

}  // namespace provost::browser
