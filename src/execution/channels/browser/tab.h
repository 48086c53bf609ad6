// What the driver knows of a tab, its frames and their documents. Events change it during any
// wait, so whoever waits holds a shared pointer.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "contract/screen_report.h"
#include "execution/channels/browser/cdp.h"
#include "execution/channels/browser/references.h"

namespace provost::browser {

// One document, as the driver's isolated world in it.
struct PageDocument {
  std::string frame;
  std::string session;
  std::string world;  // the unique id of the execution context
  std::int64_t world_number = 0;
  std::string origin;  // as Chromium has it; "://" if it is opaque
  std::string object;  // of `document`; empty until the script is known to be there
  bool is_gone = false;

  DocumentReferences references;
  std::int64_t version = -1;
  std::string lines;
  // How much more often its HTML has the mark of a closed shadow root than it has such roots.
  std::int64_t false_closed_roots = 0;
  PendingReply unanswered;  // it is not asked again meanwhile
};
using DocumentPointer = std::shared_ptr<PageDocument>;

struct PageFrame {
  std::string parent;
  std::string origin;
  DocumentPointer document;
  std::string owner_known_to;  // the world that has been told which of its elements holds it
  // Chromium holds back what is sent to a page while its next document is on the way.
  bool is_navigating = false;
  bool is_loading = false;
};

struct FileChooser {
  std::string session;
  std::string frame;
  std::int64_t node = 0;
  bool takes_several = false;
};

struct Tab {
  std::string name;    // "t1"; one of the driver's own starts otherwise
  std::string target;  // also the id of its top frame
  std::string session;
  // The tabs that it has opened since a step last acted in it, and those that they have.
  std::vector<std::weak_ptr<Tab>> followers;
  std::string url = "about:blank";
  std::string title;
  std::map<std::string, PageFrame> frames;
  std::optional<PageDialog> dialog;
  std::string suggested_answer;
  std::optional<FileChooser> chooser;
  bool has_error_page = false;
  bool has_crashed = false;
  bool is_closed = false;
  std::uint64_t navigations = 0;  // of the top frame, also within a document
  Instant navigation_due{};       // until then, one that the page has asked for may yet start

  // The last snapshot, unmasked, and the document that it was of.
  std::string lines;
  std::string lines_world;

  bool is_own() const { return !name.starts_with('t'); }
  PageFrame& top() { return frames[target]; }
};
using TabPointer = std::shared_ptr<Tab>;

// Why a step cannot go on, with the word that a report has for that.
class Obstacle : public Error {
 public:
  Obstacle(std::string word, const std::string& message) : Error(message), word_(std::move(word)) {}
  const std::string& word() const { return word_; }

 private:
  std::string word_;
};

}  // namespace provost::browser
