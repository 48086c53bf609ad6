// Runs a fuzz target without libFuzzer: on each file of a folder, and then on random changes of
// them. The inputs are the same in every run, so a failure can be repeated under a debugger.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include "base/files.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace provost {
namespace {

constexpr int changed_inputs = 2000;

std::vector<std::string> read_seeds(const std::string& folder) {
  std::vector<std::string> seeds{""};
  if (status_of(folder)) {
    for (const FolderEntry& entry : list_folder(open_folder(folder).get())) {
      seeds.push_back(read_file(path_below(folder, entry.name)));
    }
  }
  std::ranges::sort(seeds);
  return seeds;
}

class Mutator {
 public:
  explicit Mutator(const std::vector<std::string>& seeds) : seeds_(seeds) {}

  std::string next() {
    std::string input = any_seed();
    for (std::size_t changes = 1 + below(4); changes > 0; --changes) {
      const std::size_t at = below(input.size() + 1);
      const std::size_t removed = below(2) * below(4);
      input.replace(at, removed, any_bytes());
    }
    return input;
  }

 private:
  // The standard fixes what the engine gives, and not what a distribution makes of that.
  std::size_t below(std::size_t bound) { return engine_() % bound; }

  const std::string& any_seed() { return seeds_[below(seeds_.size())]; }

  std::string any_bytes() {
    if (below(3) == 0) {
      const std::string& seed = any_seed();
      const std::size_t start = below(seed.size() + 1);
      return seed.substr(start, below(64));
    }
    std::string bytes(below(below(4) == 0 ? 256 : 3), '\0');
    std::ranges::generate(bytes, [&] { return static_cast<char>(below(256)); });
    return bytes;
  }

  const std::vector<std::string>& seeds_;
  std::mt19937 engine_{1};
};

// In memory of the exact size, so that AddressSanitizer sees a read beyond the end.
void run(const std::string& input) {
  const std::vector<std::uint8_t> bytes(input.begin(), input.end());
  constexpr std::uint8_t nothing = 0;
  LLVMFuzzerTestOneInput(bytes.empty() ? &nothing : bytes.data(), bytes.size());
}

}  // namespace
}  // namespace provost

int main(int count, char** arguments) {
  if (count != 2) {
    std::fprintf(stderr, "usage: %s FOLDER-OF-SEEDS\n", arguments[0]);
    return 2;
  }
  const std::vector<std::string> seeds = provost::read_seeds(arguments[1]);
  std::ranges::for_each(seeds, provost::run);
  provost::Mutator mutator(seeds);
  for (int number = 0; number < provost::changed_inputs; ++number) {
    provost::run(mutator.next());
  }
}
