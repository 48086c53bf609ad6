// Secrets in all the spellings that the redactor knows, indexed for a fast search. Immutable.
//
// Filters skip the text in which no spelling begins. An automaton reads the rest, so that the time
// is linear even for a text made to get past the filters.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace provost {

struct NamedValue {
  std::string name;
  std::string value;  // one shorter than `shortest_secret` is left out
};

class SecretPatterns {
 public:
  // Where a search stands between two pieces of a stream. It starts at 0.
  using SearchState = std::uint32_t;

  struct Spelling {
    std::size_t size = 0;
    std::vector<std::string> names;    // sorted; several secrets may share a spelling
    const Spelling* suffix = nullptr;  // the longest other one that this ends with
  };
  using OnMatch = std::function<void(std::size_t end, const Spelling& longest)>;

  explicit SecretPatterns(const std::vector<NamedValue>& secrets);
  ~SecretPatterns();

  // Reports, in order, each position in `text` at which a spelling ends.
  SearchState search(SearchState state, std::string_view text, const OnMatch& on_match) const;

  // The first position in `earlier` followed by `later` at which the head of a spelling begins and
  // too few bytes remain for all of it; their joint size if there is none. A spelling's head is its
  // first quarter, but 4 bytes at least and 32 at most. The end of the text may cut it short.
  std::size_t first_undecided(std::string_view earlier, std::string_view later) const;

 private:
  class Index;
  std::unique_ptr<const Index> index_;
};

using SharedPatterns = std::shared_ptr<const SecretPatterns>;

}  // namespace provost
