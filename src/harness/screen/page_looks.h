// How page checks get to see a page.
#pragma once

#include <string>
#include <vector>

#include "harness/screen/screen_session.h"
#include "verifier/world.h"

namespace provost {

// Throws `invalid`, with the fix, if a check needs a browser that the operation does not have.
void require_browser_for(const std::vector<DeclaredCheck>& checks, const Proposal& proposal,
                         const Resolution& resolution);

// A fresh environment's browser ends with its steps, so the looks are asked for along with those,
// and kept until they are judged.
class PageLooks {
 public:
  PageLook plan(const PageCheck& check, std::size_t check_number);
  // All of these that need the action's browser.
  std::vector<PageLook> plan(const std::vector<DeclaredCheck>& checks);
  // Takes their findings and pictures out of the answer.
  void keep(ScreenAnswer& answer, const Operation& operation, const std::string& environment_id);
  // Throws if the browser did not get that far.
  PageSight take(const PageCheck& check);

 private:
  struct Entry {
    std::string check;  // as JSON
    std::string picture;
    std::optional<PageSight> sight;
  };

  std::vector<Entry> entries_;
};

// Has the browser of this environment take one look, with `request` as it is otherwise, and
// with a picture if that has `pictures_unmet`. `links` get
// what is said meanwhile. Throws if there is no finding.
PageSight look_at_page(const ScreenSession& session, const PageCheck& check,
                       std::size_t check_number, ScreenRequest request, const CommandLinks& links,
                       const Operation& operation, const std::string& environment_id);

}  // namespace provost
