#include <span>
#include <string>
#include <vector>

#include "cli/program.h"

int main(int argc, char** argv) {
  const std::span<char*> words = std::span(argv, argc).subspan(argc > 0 ? 1 : 0);
  return provost::cli::run_program(std::vector<std::string>(words.begin(), words.end()));
}
