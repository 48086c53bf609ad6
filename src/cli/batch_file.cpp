#include "cli/batch_file.h"

#include <array>

#include "base/hash.h"
#include "base/http/server.h"
#include "base/numbers.h"
#include "base/text.h"
#include "cli/proposal_file.h"
#include "contract/json.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

constexpr std::size_t most_complaints = 20;
constexpr std::size_t longest_line = http::largest_request_body;

using ShortHash = std::array<char, 16>;

ShortHash short_hash(std::string_view text) {
  Sha256 hash;
  hash.update(text);
  ShortHash bytes{};
  hash.raw_digest().copy(bytes.data(), bytes.size());
  return bytes;
}

class Ids {
 public:
  void assign(Proposal& proposal, std::uint64_t line_number) {
    if (proposal.operation_id.empty()) {
      const std::string request = request_hash(proposal);
      const std::uint64_t occurrence = ++occurrences_[short_hash(request)];
      proposal.operation_id = "op_" + request.substr(7, 24) + "-" + std::to_string(occurrence);
    }
    const auto [first, is_new] = lines_.emplace(short_hash(proposal.operation_id), line_number);
    if (!is_new) {
      refuse_input("the operation id " + proposal.operation_id + " is also that of line " +
                   std::to_string(first->second));
    }
  }

 private:
  std::map<ShortHash, std::uint64_t> occurrences_;
  std::map<ShortHash, std::uint64_t> lines_;
};

// The parser counts lines within the one that it was given.
std::string without_inner_line(std::string message) {
  constexpr std::string_view inner = "line 1, ";
  const std::size_t at = message.find(inner);
  return at == std::string::npos ? message : message.erase(at, inner.size());
}

}  // namespace

bool looks_like_batch(int file) {
  try {
    TextLines reader(file, longest_line);
    const std::optional<std::string> first = reader.next();
    const std::optional<std::string> second = reader.next();
    return second && second->starts_with('{') && parse_json(first.value(), "").is_object();
  } catch (const Error&) {
    return false;
  }
}

BatchFile::BatchFile(int file, const std::string& name, const std::string& folder,
                     const BatchTerms& terms) {
  TextLines reader(file, longest_line);
  Ids ids;
  std::vector<std::string> complaints;
  std::uint64_t bad_lines = 0;
  while (const std::optional<std::string> line = reader.next()) {
    const std::string number = std::to_string(reader.line_number());
    const std::string place = (name + ":").append(number);
    validate_count(++size_, most_batch_lines, "proposals in one file");
    try {
      Proposal proposal = read_proposal(json_document(*line, place), folder);
      add_terms(proposal, terms);
      ids.assign(proposal, reader.line_number());
      const std::string request = to_json_text(proposal, Emit::set_only);
      validate_count(request.size(), longest_line, "bytes in one proposal");
      write_all(checked_.get(),
                join(std::array{number, proposal.operation_id, request}, " ") + "\n");
    } catch (const SystemError&) {
      throw;
    } catch (const Error& error) {
      if (const std::string message = error.what(); ++bad_lines <= most_complaints) {
        complaints.push_back(message.starts_with(place) ? without_inner_line(message)
                                                        : join(std::array{place, message}, ": "));
      }
    }
  }
  if (bad_lines > 0) {
    refuse_input("nothing was run, because of " + count_of(bad_lines, "bad line") + ":\n" +
                 join(complaints, "\n") + (bad_lines > most_complaints ? "\nand more" : ""));
  }
  if (size_ == 0) {
    refuse_input(name + " holds no proposal");
  }
  reader_.emplace(checked_.get(), 2 * longest_line);
}

std::optional<BatchLine> BatchFile::next() {
  const std::optional<std::string> line = reader_->next();
  if (!line) {
    return std::nullopt;
  }
  const std::size_t first = line->find(' ');
  const std::size_t second = line->find(' ', first + 1);
  return BatchLine{parse_number<std::uint64_t>(line->substr(0, first)).value(),
                   line->substr(first + 1, second - first - 1), line->substr(second + 1)};
}

void add_terms(Proposal& proposal, const BatchTerms& terms) {
  for (const auto& [name, value] : terms.labels) {
    proposal.labels[name] = value;
  }
  if (proposal.run_id.empty()) {
    proposal.run_id = terms.run_id;
  }
  proposal.validate();
}

}  // namespace provost::cli
