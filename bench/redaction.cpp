// The redactor's speed, beside memcpy and an RE2 alternation of the same literals.
//
//   cmake --build build --target redaction_bench && build/bin/redaction_bench
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <re2/re2.h>

#include "base/text.h"
#include "base/units.h"
#include "control/secrets/redaction/redactor.h"
#include "control/secrets/redaction/spellings.h"

namespace provost {
namespace {

using Secrets = std::vector<NamedValue>;
using Random = std::mt19937_64;

constexpr std::size_t input_size = 32 * mebibyte;
constexpr std::size_t usual_write = 64 * kibibyte;

std::string random_word(Random& random, std::size_t size) {
  constexpr std::string_view letters =
      "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  std::string word;
  while (word.size() < size) {
    word += letters[random() % letters.size()];
  }
  return word;
}

Secrets make_secrets(Random& random, std::size_t count, const std::string& prefix = "") {
  Secrets secrets;
  while (secrets.size() < count) {
    secrets.push_back(
        {fmt::format("S{}", secrets.size()), prefix + random_word(random, 32 - prefix.size())});
  }
  return secrets;
}

Secrets with(Secrets secrets, const std::string& value) {
  secrets.push_back({"EXTRA", value});
  return secrets;
}

std::string filled(std::size_t size, const std::function<std::string()>& next) {
  std::string text;
  while (text.size() < size) {
    text += next();
  }
  return text;
}

std::string log_line(Random& random) {
  static const auto words = split(
      "the a of to in building compiling linking warning: error: test passed failed src/main.cpp "
      "GET /api/v1/items HTTP/1.1 200 request connection token expected value function returned",
      ' ');
  std::string line = fmt::format("[{:6}] {:x}", random() % 1'000'000, random());
  while (line.size() < 80) {
    line += ' ' + words[random() % words.size()];
  }
  return line + '\n';
}

// Processor time, so that other work on the machine matters less.
double seconds_for(const std::function<void()>& work) {
  const std::clock_t start = std::clock();
  work();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

// In GB/s, the median of five passes.
double speed(std::string_view input, std::size_t write_size,
             const std::function<void(std::string_view)>& write) {
  std::vector<double> times(5);
  for (double& time : times) {
    time = seconds_for([&] {
      for (std::size_t at = 0; at < input.size(); at += write_size) {
        write(input.substr(at, write_size));
      }
    });
  }
  std::ranges::sort(times);
  return static_cast<double>(input.size()) / times[2] / 1e9;
}

// RE2 has less to do: it only finds matches, and only those within one write.
double re2_speed(const Secrets& secrets, std::string_view input, std::size_t write_size) {
  std::vector<std::string> literals;
  for (const NamedValue& secret : secrets) {
    for (const std::string& spelling : spellings_of(secret.value)) {
      literals.push_back(RE2::QuoteMeta(spelling));
    }
  }
  std::ranges::sort(literals);
  RE2::Options options(RE2::Latin1);
  options.set_max_mem(gibibyte);
  const RE2 alternation(join(literals, "|"), options);
  return speed(input.substr(0, 4 * mebibyte), write_size, [&](std::string_view bytes) {
    re2::StringPiece rest(bytes.data(), bytes.size());
    while (RE2::FindAndConsume(&rest, alternation)) {
    }
  });
}

void compare(std::string_view name, const Secrets& secrets, std::string_view input,
             std::size_t write_size = usual_write) {
  SharedPatterns patterns;
  const double indexing =
      seconds_for([&] { patterns = std::make_shared<const SecretPatterns>(secrets); });
  Redactor redactor(patterns);
  const Redactor::Sink discard = [](std::string_view /*piece*/) {};
  std::string copy(write_size, '\0');
  const double redacting =
      speed(input, write_size, [&](std::string_view bytes) { redactor.feed(bytes, discard); });
  const double copying = speed(input, write_size, [&](std::string_view bytes) {
    std::memcpy(copy.data(), bytes.data(), bytes.size());
  });
  fmt::print("{:<52}{:>9.3f}{:>9.3f}{:>9.3f}{:>10.1f}\n", name, redacting,
             re2_speed(secrets, input, write_size), copying, indexing * 1000);
}

void run() {
  Random random(1);  // NOLINT(bugprone-random-generator-seed): every run gets the same input
  const Secrets hundred = make_secrets(random, 100);
  const Secrets prefixed = make_secrets(random, 100, "ghp_");
  const std::string text = filled(input_size, [&] { return log_line(random); });
  const std::string noise =
      filled(input_size, [&] { return std::string(1, static_cast<char>(random())); });
  const std::string near_misses = filled(
      4 * mebibyte, [&] { return prefixed[random() % prefixed.size()].value.substr(0, 31) + ' '; });
  const std::string run_of_a(4 * mebibyte, 'a');

  fmt::print("{:<52}{:>9}{:>9}{:>9}{:>10}\n", "GB/s with 100 secrets of 32 bytes, 64 KiB writes",
             "redactor", "RE2", "memcpy", "index ms");
  compare("log text", hundred, text);
  compare("random bytes", hundred, noise);
  compare("log text, 4 KiB writes", hundred, text, 4 * kibibyte);
  compare("log text, and a secret of 4 bytes", with(hundred, random_word(random, 4)), text);
  compare("log text, and a secret of 10 bytes", with(hundred, random_word(random, 10)), text);
  compare("log text, and a secret of 4 KiB", with(hundred, random_word(random, 4096)), text);
  compare("log text, 3000 secrets", make_secrets(random, 3000), text);
  compare("near misses of secrets that begin with ghp_", prefixed, near_misses);
  compare("a run of one letter, and a secret that begins so",
          with(hundred, std::string(255, 'a') + 'b'), run_of_a);
  compare("log text, one-byte writes", hundred, std::string_view(text).substr(0, mebibyte), 1);
}

}  // namespace
}  // namespace provost

int main() {
  try {
    provost::run();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
