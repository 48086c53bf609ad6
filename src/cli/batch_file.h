// Many proposals in one file of JSON Lines.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "cli/text_lines.h"
#include "contract/proposal.h"

namespace provost::cli {

inline constexpr std::uint64_t most_batch_lines = 1'000'000;

// What the flags add to each proposal.
struct BatchTerms {
  std::map<std::string, std::string> labels;  // these replace a line's own of the same name
  std::string run_id;                         // for lines that have none
};

// Throws `invalid` unless the result is a valid proposal.
void add_terms(Proposal& proposal, const BatchTerms& terms);

struct BatchLine {
  std::uint64_t number = 0;
  std::string operation_id;
  std::string request;  // the proposal as JSON
};

// Whether its first line is a whole JSON object, and another line follows.
bool looks_like_batch(int file);

// It keeps the checked proposals in a scratch file, and in memory only the hashes of their ids.
//
// A line without an id gets one made of its request and of how many equal lines came before it. So
// lines may be added, removed and reordered, and the others keep their ids.
class BatchFile {
 public:
  // Reads and checks all of it. Throws `invalid`, naming the lines.
  BatchFile(int file, const std::string& name, const std::string& folder, const BatchTerms& terms);

  std::uint64_t size() const { return size_; }
  std::optional<BatchLine> next();

 private:
  Descriptor checked_ = make_scratch_file();
  std::optional<TextLines> reader_;
  std::uint64_t size_ = 0;
};

}  // namespace provost::cli
