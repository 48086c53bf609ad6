// A hidden, empty page of one origin, through which that origin's storage is read and written. The
// driver answers its requests itself, past any service worker, so no site sees it or runs in it.
// It is no tab, and nothing here waits.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "contract/profile_state.h"
#include "execution/channels/browser/cdp.h"

namespace provost::browser {

class OriginPage {
 public:
  // `cdp` must outlive it.
  OriginPage(Cdp& cdp, const std::string& context, std::string origin);
  OriginPage(const OriginPage&) = delete;
  OriginPage& operator=(const OriginPage&) = delete;
  ~OriginPage();

  // Whether it is still opening, reading or writing.
  bool is_busy() const;
  bool has_failed() const;

  // Both need a page that is neither busy nor failed.
  void write(const StoredOrigin& stored);
  void read(std::string_view saved_databases);

  // Whether the last read has found a change that update() has not taken.
  bool has_news() const;
  // Brings in what the last read has found, once. Returns why databases were left as they were.
  std::vector<std::string> update(StoredOrigin& stored);

 private:
  struct Parts;
  std::shared_ptr<Parts> parts_;
};

}  // namespace provost::browser
