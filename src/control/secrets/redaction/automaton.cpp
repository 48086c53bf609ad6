#include "control/secrets/redaction/automaton.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "base/error.h"

namespace provost {
namespace {

std::size_t shared_prefix(std::string_view one, std::string_view other) {
  return std::ranges::mismatch(one, other).in1 - one.begin();
}

}  // namespace

Automaton::Automaton(std::span<const std::string_view> patterns) {
  std::size_t count = 1;
  std::size_t longest = 0;
  std::string_view previous;
  for (const std::string_view pattern : patterns) {
    count += pattern.size() - shared_prefix(previous, pattern);
    longest = std::max(longest, pattern.size());
    previous = pattern;
  }
  if (longest >> depth_bits != 0 || count > std::numeric_limits<State>::max()) {
    throw Error(ErrorKind::too_large, "cannot index the secrets for masking: they are too long");
  }
  nodes_.reserve(count);
  std::vector<Edge> edges = add_nodes(patterns);
  index_edges(edges);
  link_fallbacks(std::move(edges));
}

// Returns the edges to all children but the first of each node.
std::vector<Automaton::Edge> Automaton::add_nodes(std::span<const std::string_view> patterns) {
  std::vector<Edge> edges;
  std::vector<State> path{root};
  std::string_view previous;
  nodes_.emplace_back();
  for (const std::string_view pattern : patterns) {
    path.resize(shared_prefix(previous, pattern) + 1);
    for (const unsigned char byte : pattern.substr(path.size() - 1)) {
      const State parent = path.back();
      const auto state = static_cast<State>(nodes_.size());
      if (parent == root) {
        root_children_[byte] = state;
      }
      if (nodes_[parent].has_children) {
        nodes_[parent].branches = true;
        edges.push_back({parent, state});
      }
      nodes_[parent].has_children = true;
      Node& node = nodes_.emplace_back();
      node.byte = byte;
      node.depth = path.size() & ((1U << depth_bits) - 1);
      path.push_back(state);
    }
    nodes_[path.back()].matches = true;
    matches_[path.back()] = static_cast<Pattern>(ends_.size());
    ends_.push_back(path.back());
    previous = pattern;
  }
  return edges;
}

void Automaton::index_edges(std::span<const Edge> edges) {
  edge_table_.resize(std::bit_ceil((edges.size() * 4) + 1));
  for (const Edge& edge : edges) {
    std::size_t slot = slot_of(edge.from, nodes_[edge.to].byte);
    while (edge_table_[slot].to != root) {
      slot = (slot + 1) & (edge_table_.size() - 1);
    }
    edge_table_[slot] = edge;
  }
}

// Level by level, since a node's fallback is found through those of shallower nodes.
void Automaton::link_fallbacks(std::vector<Edge> edges) {
  std::ranges::sort(edges, {}, &Edge::from);
  std::vector<State> level{root};
  std::vector<State> next_level;
  const auto link = [&](State parent, State state) {
    Node& node = nodes_[state];
    node.fallback = parent == root ? root : step(nodes_[parent].fallback, node.byte);
    if (!node.matches && nodes_[node.fallback].matches) {
      node.matches = true;
      matches_.emplace(state, matches_.at(node.fallback));
    }
    next_level.push_back(state);
  };
  while (!level.empty()) {
    for (const State parent : level) {
      if (nodes_[parent].has_children) {
        link(parent, parent + 1);
      }
      if (nodes_[parent].branches) {
        for (const Edge& edge : std::ranges::equal_range(edges, parent, {}, &Edge::from)) {
          link(parent, edge.to);
        }
      }
    }
    level.swap(next_level);
    next_level.clear();
  }
}

std::size_t Automaton::slot_of(State state, unsigned char byte) const {
  const std::uint64_t key = (std::uint64_t{state} << 8) | byte;
  return ((key * 0x9e3779b97f4a7c15) >> 36) & (edge_table_.size() - 1);
}

Automaton::State Automaton::later_child(State state, unsigned char byte) const {
  for (std::size_t slot = slot_of(state, byte);; slot = (slot + 1) & (edge_table_.size() - 1)) {
    const Edge edge = edge_table_[slot];
    if (edge.to == root || (edge.from == state && nodes_[edge.to].byte == byte)) {
      return edge.to;
    }
  }
}

}  // namespace provost
