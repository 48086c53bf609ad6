#include "execution/scanning/helper/file_walk.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <deque>

#include <re2/re2.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "execution/scanning/helper/packed_reader.h"
#include "execution/scanning/triage/token_shapes.h"
#include "execution/workspace/patch/binary_literal.h"
#include "execution/workspace/patch/patch.h"

namespace provost {
namespace {

constexpr std::size_t longest_member_path = 16 * kibibyte;

// Ends the whole walk, where an Error ends only one archive.
class WalkExhausted : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class MappedFile {
 public:
  explicit MappedFile(int file) {
    struct stat status{};
    check_call(fstat(file, &status), "look at the file");
    size_ = status.st_size;
    start_ = size_ == 0 ? nullptr : mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file, 0);
    if (start_ == MAP_FAILED) {
      throw SystemError(errno, "read the file");
    }
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() {
    if (start_ != nullptr) {
      munmap(start_, size_);
    }
  }

  std::string_view bytes() const { return {static_cast<const char*>(start_), size_}; }

 private:
  void* start_ = nullptr;
  std::size_t size_ = 0;
};

// What the hunks say of the file as it will be: all of a new one, else the changes in context.
std::string new_side_of(std::string_view hunks) {
  std::string text;
  bool was_kept = false;
  while (!hunks.empty()) {
    const std::string_view line = hunks.substr(0, std::min(hunks.find('\n'), hunks.size() - 1) + 1);
    hunks.remove_prefix(line.size());
    if (line[0] == '\\' && was_kept && text.ends_with('\n')) {
      text.pop_back();
    }
    was_kept = line[0] == '+' || line[0] == ' ';
    if (was_kept) {
      text += line.substr(1);
    }
  }
  return text;
}

// Where bytes were found.
struct Spot {
  std::string path;         // empty for the file itself
  std::uint64_t depth = 0;  // the archives around it

  Spot member(std::string_view name) const {
    return {path + (path.empty() ? "" : "!") + std::string(name), depth + 1};
  }
  std::string finding(const std::string& name) const {
    return path.empty() ? name : name + " in " + path;
  }
  std::string subject() const { return path.empty() ? "it" : "`" + path + "`"; }
};

// One file that comes in blocks, of which the first tells how it is packed.
struct Arrival {
  Spot spot;
  std::uint64_t declared_size = 0;
  bool is_wanted = false;

  std::uint64_t size = 0;
  bool is_held = false;
  std::string held;
  std::string first_bytes;  // of a wanted one
  TokenShapeSearch shapes;
};

class FileWalk {
 public:
  FileWalk(const ScanJob& job, YaraMatcher* rules, const ScanFrameSink& send)
      : job_(job), rules_(rules), send_(send) {
    RE2::Options options(RE2::Latin1);
    options.set_log_errors(false);
    options.set_dot_nl(true);
    for (const std::string& pattern : job.wanted_members) {
      if (!wanted_.emplace_back(pattern, options).ok()) {
        throw Error(in_backticks(pattern) + " is no pattern: " + wanted_.back().error());
      }
    }
  }

  void scan_whole(std::string_view bytes, const Spot& spot) {
    TokenShapeSearch shapes;
    shapes.feed(bytes);
    report(shapes, spot);
    look_into(bytes, spot);
  }

  void scan_patch(int file, std::string_view bytes) {
    const Patch patch(file);
    for (const FilePatch& part : patch.files()) {
      if (part.body == FilePatch::Body::hunks) {
        scan_whole(new_side_of(bytes.substr(part.body_begin, part.body_end - part.body_begin)),
                   {part.path});
      } else if (part.body == FilePatch::Body::literal && part.literal_size > 0) {
        scan_literal(file, part);
      }
    }
  }

  // Each is a line `ID TYPE SIZE`, its bytes and a newline.
  void scan_git_objects(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::string_view line = bytes.substr(0, bytes.find('\n'));
      const auto size = parse_number<std::uint32_t>(line.substr(line.rfind(' ') + 1));
      if (!size || line.size() + *size + 2 > bytes.size()) {
        throw Error("git's list of its objects cannot be read");
      }
      scan_whole(bytes.substr(line.size() + 1, *size),
                 {std::string(line.substr(0, line.find(' ')))});
      bytes.remove_prefix(line.size() + *size + 2);
    }
  }

 private:
  void scan_literal(int file, const FilePatch& part) {
    Arrival arrival{{part.path}, part.literal_size};
    // The writer of a patch chooses how its first bytes are split.
    std::string first;
    LineReader lines(file, part.body_begin, part.body_end, "the patch");
    read_literal(lines, part.literal_size, [&](std::string_view block) {
      if (arrival.size > 0) {
        take(arrival, block);
      } else if (first.append(block).size() >=
                 std::min<std::uint64_t>(bytes_that_tell_packing, part.literal_size)) {
        take(arrival, first);
      }
    });
    conclude(arrival);
  }

  void take(Arrival& arrival, std::string_view block) {
    if (arrival.size == 0) {
      arrival.is_held = rules_ != nullptr || packing_of(block) != Packing::none;
    }
    arrival.size += block.size();
    arrival.shapes.feed(block);
    if (arrival.is_wanted) {
      arrival.first_bytes +=
          block.substr(0, ScanReport::member_bytes_kept - arrival.first_bytes.size());
    }
    if (!arrival.is_held) {
      return;
    }
    if (std::max(arrival.size, arrival.declared_size) > job_.limits.member_size) {
      throw WalkExhausted(arrival.spot.subject() + " has more than " +
                          format_size(job_.limits.member_size) + " (`scan.member_size`)");
    }
    if (arrival.held.empty()) {
      arrival.held.reserve(arrival.declared_size);
    }
    arrival.held += block;
  }

  void conclude(const Arrival& arrival) {
    report(arrival.shapes, arrival.spot);
    if (arrival.is_wanted && wanted_sent_++ <= ScanReport::most_members) {
      send_(ScanFrame::member, arrival.spot.path + '\0' + arrival.first_bytes);
    }
    if (arrival.is_held) {
      look_into(arrival.held, arrival.spot);
    }
  }

  void look_into(std::string_view bytes, const Spot& spot) {
    if (rules_ != nullptr) {
      for (const std::string& rule : rules_->match(bytes)) {
        send_(ScanFrame::signature, spot.finding(rule));
      }
    }
    const Packing packing = packing_of(bytes);
    if (packing == Packing::none) {
      return;
    }
    if (spot.depth >= job_.limits.depth) {
      throw WalkExhausted(spot.subject() + " is an archive at a depth of more than " +
                          std::to_string(job_.limits.depth) + " (`scan.depth`)");
    }
    try {
      PackedReader reader(packing, bytes);
      if (packing != Packing::compressed) {
        walk_members(reader, spot);
      } else if (reader.next()) {
        decompress(reader, spot);
      }
    } catch (const Error& error) {
      if (!job_.forgives_damage) {
        send_(ScanFrame::problem, spot.subject() + " cannot be unpacked: " + error.what());
      }
    }
  }

  void decompress(PackedReader& stream, const Spot& spot) {
    std::string_view first = stream.read();
    if (packing_of(first) != Packing::tar) {
      unpack(stream, first, {{spot.path, spot.depth + 1}});
      return;
    }
    // A tar file goes by without being held. Its headers and padding count too, beyond the holes
    // that its members may have.
    const std::uint64_t unpacked_before = unpacked_;
    std::uint64_t tar_size = 0;
    PackedReader tar([&] {
      const std::string_view block = first.empty() ? stream.read() : std::exchange(first, {});
      tar_size += block.size();
      require_room(unpacked_before + tar_size);
      return block;
    });
    walk_members(tar, spot);
    unpacked_ = std::max(unpacked_, unpacked_before + tar_size);
  }

  void walk_members(PackedReader& reader, const Spot& spot) {
    while (const std::optional<PackedMember> member = reader.next()) {
      if (++members_ > job_.limits.members) {
        throw WalkExhausted("it has more than " + std::to_string(job_.limits.members) +
                            " members (`scan.members`)");
      }
      const Spot inner = spot.member(member->name);
      if (inner.path.size() + member->link_target.size() > longest_member_path) {
        throw Error("the path of a member is too long");
      }
      show('\n' + member->name + '\n' + member->link_target + '\n');
      if (member->is_encrypted) {
        send_(ScanFrame::problem, inner.subject() + " is encrypted");
      } else if (!member->is_folder || member->declared_size > 0) {
        require_room(unpacked_ + member->declared_size);
        unpack(reader, reader.read(), {inner, member->declared_size, is_wanted(inner.path)});
      }
    }
  }

  void unpack(PackedReader& reader, std::string_view first, Arrival arrival) {
    for (std::string_view block = first; !block.empty(); block = reader.read()) {
      unpacked_ += block.size();
      require_room(unpacked_);
      show(block);
      take(arrival, block);
    }
    conclude(arrival);
  }

  void require_room(std::uint64_t total) const {
    if (total > job_.limits.unpacked) {
      throw WalkExhausted("it unpacks to more than " + format_size(job_.limits.unpacked) +
                          " (`scan.unpacked`)");
    }
  }

  bool is_wanted(const std::string& path) const {
    return std::ranges::any_of(wanted_,
                               [&](const RE2& pattern) { return RE2::FullMatch(path, pattern); });
  }

  void show(std::string_view bytes) const {
    if (job_.show_unpacked) {
      send_(ScanFrame::unpacked, bytes);
    }
  }

  void report(const TokenShapeSearch& shapes, const Spot& spot) const {
    for (const std::string& shape : shapes.found()) {
      send_(ScanFrame::token_shape, spot.finding(shape));
    }
  }

  const ScanJob& job_;
  YaraMatcher* rules_;
  const ScanFrameSink& send_;
  std::deque<RE2> wanted_;
  std::uint64_t members_ = 0;
  std::uint64_t unpacked_ = 0;
  std::size_t wanted_sent_ = 0;  // one too many tells the daemon that there are more
};

}  // namespace

void walk_file(int file, const ScanJob& job, YaraMatcher* rules, const ScanFrameSink& send) {
  try {
    const MappedFile mapped(file);
    FileWalk walk(job, rules, send);
    switch (job.format) {
      case ScanFormat::file:
        walk.scan_whole(mapped.bytes(), {});
        break;
      case ScanFormat::patch:
        walk.scan_patch(file, mapped.bytes());
        break;
      case ScanFormat::git_objects:
        walk.scan_git_objects(mapped.bytes());
        break;
    }
  } catch (const std::exception& error) {
    send(ScanFrame::problem, error.what());
  }
}

}  // namespace provost
