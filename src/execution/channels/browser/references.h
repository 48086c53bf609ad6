// The numbers of references. None is given twice in an environment, so one that has outlived its
// document, its tab or its Chromium names nothing.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace provost::browser {

class ReferenceCounter {
 public:
  explicit ReferenceCounter(const std::string& lasting_folder);

  // The first of `count` new numbers.
  std::uint64_t take(std::uint64_t count);
  bool may_have_given(std::uint64_t number) const { return number < next_; }

 private:
  std::string path_;
  std::uint64_t next_ = 1;
  std::uint64_t reserved_ = 0;  // the file says so
};

// Those of one document, whose script counts its own from 0.
class DocumentReferences {
 public:
  // The script has now given `count` in all.
  void extend(std::uint64_t count, ReferenceCounter& counter);
  std::optional<std::uint64_t> own_number(std::uint64_t number) const;
  // With "[ref=eNUMBER]" for each "[ref=OWN]".
  std::string translate(std::string_view lines) const;

 private:
  std::uint64_t count_ = 0;
  std::map<std::uint64_t, std::uint64_t> by_own_;  // the starts of runs
  std::map<std::uint64_t, std::uint64_t> by_number_;
};

}  // namespace provost::browser
