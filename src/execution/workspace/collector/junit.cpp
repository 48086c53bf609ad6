#include "execution/workspace/collector/junit.h"

#include <memory>

#include <expat.h>

#include "base/error.h"
#include "base/units.h"

namespace provost {
namespace {

constexpr std::uint64_t largest_report = 64 * mebibyte;
constexpr std::size_t deepest_element = 64;

struct Counter {
  XML_Parser parser = nullptr;
  TestCounts counts;
  std::size_t depth = 0;
  std::size_t case_depth = 0;  // of the open test case; 0 outside of one
  bool has_failed = false;
  bool is_skipped = false;

  void open(std::string_view name) {
    ++depth;
    if (depth > deepest_element || (depth == 1 && name != "testsuite" && name != "testsuites")) {
      XML_StopParser(parser, XML_FALSE);
    } else if (case_depth == 0 && name == "testcase") {
      case_depth = depth;
    } else if (case_depth != 0) {
      has_failed = has_failed || name == "failure" || name == "error";
      is_skipped = is_skipped || name == "skipped";
    }
  }

  void close() {
    if (depth-- == case_depth) {
      ++counts.total;
      counts.failed += has_failed ? 1 : 0;
      counts.skipped += is_skipped && !has_failed ? 1 : 0;
      case_depth = 0;
      has_failed = false;
      is_skipped = false;
    }
  }
};

}  // namespace

std::optional<TestCounts> count_tests(const TreeEntry& report) {
  if (report.size() > largest_report) {
    return std::nullopt;
  }
  const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(
      XML_ParserCreate(nullptr), XML_ParserFree);
  if (!parser) {
    throw Error("cannot read a JUnit report: out of memory");
  }
  Counter counter{parser.get()};
  XML_SetUserData(parser.get(), &counter);
  XML_SetElementHandler(
      parser.get(),
      [](void* self, const char* name, const char**) { static_cast<Counter*>(self)->open(name); },
      [](void* self, const char*) { static_cast<Counter*>(self)->close(); });
  XML_SetEntityDeclHandler(parser.get(), [](void* self, auto...) {
    XML_StopParser(static_cast<Counter*>(self)->parser, XML_FALSE);
  });

  bool is_good = true;
  const auto parse = [&](std::string_view block, bool is_last) {
    is_good = is_good && XML_Parse(parser.get(), block.data(), static_cast<int>(block.size()),
                                   is_last ? 1 : 0) == XML_STATUS_OK;
  };
  report.read([&](std::string_view block) { parse(block, false); });
  parse("", true);
  return is_good ? std::optional(counter.counts) : std::nullopt;
}

}  // namespace provost
