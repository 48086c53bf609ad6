#include "control/secrets/redaction/secret_patterns.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "contract/secret.h"
#include "control/secrets/redaction/automaton.h"
#include "control/secrets/redaction/gram_filter.h"
#include "control/secrets/redaction/spellings.h"

namespace provost {
namespace {

constexpr std::size_t longest_head = 32;

constexpr std::size_t head_size(std::size_t spelling_size) {
  return std::clamp(spelling_size / 4, shortest_secret, longest_head);
}

// Each spelling goes in the first filter whose window it fills, so a short secret does not shorten
// the stride for the others.
struct FilterShape {
  std::size_t window;
  std::size_t gram_size;
};
constexpr std::array<FilterShape, 3> filter_shapes{{{16, 8}, {8, 5}, {shortest_secret, 3}}};

// From this size on, the first filter's window lies within a spelling's head.
constexpr std::size_t filtered_head_from = 4 * filter_shapes[0].window;
static_assert(head_size(filtered_head_from) == filter_shapes[0].window);

using Filters = std::array<std::optional<GramFilter>, filter_shapes.size()>;

Filters make_filters(std::vector<std::string_view> texts) {
  Filters filters;
  for (std::size_t index = 0; index < filters.size(); ++index) {
    const FilterShape shape = filter_shapes[index];
    const auto fills = [&](std::string_view text) { return text.size() >= shape.window; };
    std::vector<std::string_view> filling;
    std::ranges::copy_if(texts, std::back_inserter(filling), fills);
    std::erase_if(texts, fills);
    if (!filling.empty()) {
      filters[index].emplace(filling, shape.window, shape.gram_size);
    }
  }
  return filters;
}

// The stretches of one text in which a spelling may begin. No filter reads a byte twice.
class Candidates {
 public:
  struct Stretch {
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  Candidates(const Filters& filters, std::string_view text) : filters_(filters), text_(text) {}

  // The first that ends after `from`, which never decreases.
  Stretch next(std::size_t from) {
    Stretch first{text_.size(), text_.size()};
    for (std::size_t index = 0; index < filters_.size(); ++index) {
      const auto& filter = filters_[index];
      if (!filter) {
        continue;
      }
      Stretch& known = known_[index];
      if (known.end <= from) {
        known.begin = filter->skip(text_, from);
        known.end = known.begin + filter->stride();
      }
      if (known.begin < first.begin) {
        first = known;
      }
    }
    return first;
  }

 private:
  const Filters& filters_;
  std::string_view text_;
  std::array<Stretch, filter_shapes.size()> known_{};
};

// The names of the secrets, by spelling.
using Catalog = std::map<std::string, std::set<std::string_view>>;

Catalog catalog_of(const std::vector<NamedValue>& secrets) {
  Catalog catalog;
  for (const NamedValue& secret : secrets) {
    for (std::string& text : spellings_of(secret.value)) {
      catalog[std::move(text)].insert(secret.name);
    }
  }
  return catalog;
}

std::vector<std::string_view> texts_of(const Catalog& catalog) {
  std::vector<std::string_view> texts;
  for (const auto& [text, names] : catalog) {
    texts.emplace_back(text);
  }
  return texts;
}

}  // namespace

class SecretPatterns::Index {
 public:
  explicit Index(const Catalog& catalog)
      : automaton_(texts_of(catalog)),
        filters_(make_filters(texts_of(catalog))),
        spellings_(catalog.size()) {
    Automaton::Pattern pattern = 0;
    for (const auto& [text, names] : catalog) {
      Spelling& spelling = spellings_[pattern];
      spelling.size = text.size();
      spelling.names.assign(names.begin(), names.end());
      if (const auto suffix = automaton_.suffix(pattern)) {
        spelling.suffix = &spellings_[*suffix];
      }
      add_head(text);
      ++pattern;
    }
  }

  SearchState search(SearchState state, std::string_view text, const OnMatch& on_match) const {
    Candidates candidates(filters_, text);
    // The automaton must follow up every start before this one, those in earlier pieces too.
    std::size_t followed_until = 0;
    std::size_t at = 0;
    while (at < text.size()) {
      const std::size_t depth = automaton_.depth(state);
      if (at >= followed_until + depth) {
        const auto stretch = candidates.next(at - depth);
        followed_until = stretch.end;
        if (stretch.begin > at) {
          at = stretch.begin;
          state = Automaton::root;
          continue;
        }
      }
      state = automaton_.step(state, text[at]);
      ++at;
      if (const auto pattern = automaton_.match(state)) {
        on_match(at, spellings_[*pattern]);
      }
    }
    return state;
  }

  // In `text` alone, which `later` follows.
  std::size_t first_undecided(std::string_view text, std::string_view later) const {
    const std::size_t total = text.size() + later.size();
    // Before this only a long spelling can be undecided, and the first filter knows its head.
    const std::size_t near_end = total - std::min(total, filtered_head_from);
    std::size_t at = total - std::min(total, longest_);
    while (at < text.size()) {
      std::size_t until = text.size();
      if (at < near_end) {
        at = std::min(filters_[0]->skip(text, at), near_end);
        until = std::min(at + filters_[0]->stride(), until);
      }
      for (; at < until; ++at) {
        if (is_undecided(text.substr(at), later)) {
          return at;
        }
      }
    }
    return text.size();
  }

 private:
  void add_head(std::string_view text) {
    Automaton::State state = Automaton::root;
    for (const char byte : text.substr(0, head_size(text.size()))) {
      state = automaton_.child(state, byte);
    }
    longest_by_head_[state] = std::max(longest_by_head_[state], text.size());
    longest_ = std::max(longest_, text.size());
  }

  bool is_undecided(std::string_view text, std::string_view later) const {
    const std::size_t remaining = text.size() + later.size();
    Automaton::State state = Automaton::root;
    for (std::size_t at = 0; at < std::min(remaining, longest_head); ++at) {
      state = automaton_.child(state, at < text.size() ? text[at] : later[at - text.size()]);
      if (state == Automaton::root) {
        return false;
      }
      // A shorter head belongs to a spelling for which enough bytes remain.
      if (at + 1 >= head_size(remaining)) {
        const auto head = longest_by_head_.find(state);
        if (head != longest_by_head_.end() && head->second > remaining) {
          return true;
        }
      }
    }
    return remaining <= longest_head && automaton_.has_children(state);
  }

  Automaton automaton_;
  Filters filters_;
  std::vector<Spelling> spellings_;
  std::unordered_map<Automaton::State, std::size_t> longest_by_head_;
  std::size_t longest_ = 0;
};

SecretPatterns::SecretPatterns(const std::vector<NamedValue>& secrets)
    : index_(std::make_unique<const Index>(catalog_of(secrets))) {}

SecretPatterns::~SecretPatterns() = default;

SecretPatterns::SearchState SecretPatterns::search(SearchState state, std::string_view text,
                                                   const OnMatch& on_match) const {
  return index_->search(state, text, on_match);
}

std::size_t SecretPatterns::first_undecided(std::string_view earlier,
                                            std::string_view later) const {
  const std::size_t at = index_->first_undecided(earlier, later);
  return at < earlier.size() ? at : at + index_->first_undecided(later, {});
}

}  // namespace provost
