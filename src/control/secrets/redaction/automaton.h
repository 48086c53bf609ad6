// An Aho-Corasick automaton: it finds all of many patterns in one pass, in time linear in the text
// whatever the text is. It takes eight bytes for each byte of the patterns, less shared prefixes.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace provost {

class Automaton {
 public:
  // Stands for a prefix of a pattern.
  using State = std::uint32_t;
  // An index into the patterns.
  using Pattern = std::uint32_t;

  static constexpr State root = 0;

  // The patterns are sorted, distinct and not empty. Throws `too_large` for one of a mebibyte, or
  // for four gibibytes in all.
  explicit Automaton(std::span<const std::string_view> patterns);

  std::size_t depth(State state) const { return nodes_[state].depth; }
  bool has_children(State state) const { return nodes_[state].has_children; }

  // The prefix that is longer by `byte`, or the root if there is none.
  State child(State state, unsigned char byte) const {
    if (state == root) {
      return root_children_[byte];
    }
    const Node node = nodes_[state];
    if (node.has_children && nodes_[state + 1].byte == byte) {
      return state + 1;
    }
    return node.branches ? later_child(state, byte) : root;
  }

  // The longest prefix that the text ends with, once `byte` has been added to it.
  State step(State state, unsigned char byte) const {
    State next = child(state, byte);
    while (next == root && state != root) {
      state = nodes_[state].fallback;
      next = child(state, byte);
    }
    return next;
  }

  // The longest pattern that the state's prefix ends with.
  std::optional<Pattern> match(State state) const {
    return nodes_[state].matches ? std::optional(matches_.at(state)) : std::nullopt;
  }
  // The longest other pattern that this one ends with.
  std::optional<Pattern> suffix(Pattern pattern) const {
    return match(nodes_[ends_[pattern]].fallback);
  }

 private:
  static constexpr int depth_bits = 20;

  // Nodes are in depth-first order, so a first child follows its parent and needs no edge.
  struct Node {
    State fallback = root;
    std::uint32_t byte : 8 = 0;
    std::uint32_t depth : depth_bits = 0;
    bool has_children : 1 = false;
    bool branches : 1 = false;
    bool matches : 1 = false;
  };
  struct Edge {
    State from = root;
    State to = root;
  };

  std::vector<Edge> add_nodes(std::span<const std::string_view> patterns);
  void index_edges(std::span<const Edge> edges);
  void link_fallbacks(std::vector<Edge> edges);
  std::size_t slot_of(State state, unsigned char byte) const;
  State later_child(State state, unsigned char byte) const;

  std::vector<Node> nodes_;
  std::array<State, 256> root_children_{};
  std::vector<Edge> edge_table_;  // open addressing; an edge to the root is a free slot
  std::vector<State> ends_;
  std::unordered_map<State, Pattern> matches_;
};

}  // namespace provost
