#include "execution/scanning/helper/yara_rules.h"

#include <yara.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <optional>

#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr std::size_t largest_rule_file = 64 * mebibyte;

void check_yara(int result, std::string_view action) {
  if (result != ERROR_SUCCESS) {
    throw Error("cannot " + std::string(action) + ": YARA's error " + std::to_string(result));
  }
}

void start_yara() {
  static const int result = yr_initialize();
  check_yara(result, "start YARA");
}

class RuleCompiler {
 public:
  RuleCompiler() {
    start_yara();
    YR_COMPILER* created = nullptr;
    check_yara(yr_compiler_create(&created), "compile rules");
    compiler_.reset(created);
    yr_compiler_set_callback(created, note_complaint, this);
    yr_compiler_set_include_callback(created, include, [](const char*, void*) {}, this);
  }

  void add(const std::string& file) {
    current_ = file;
    const std::string space = "file" + std::to_string(files_.size());
    if (yr_compiler_add_string(compiler_.get(), read(file), space.c_str()) > 0) {
      throw Error(ErrorKind::invalid, printable(error_.value_or(file + " cannot be compiled")));
    }
  }

  CompiledRules finish() {
    YR_RULES* created = nullptr;
    check_yara(yr_compiler_get_rules(compiler_.get(), &created), "compile rules");
    const std::unique_ptr<YR_RULES, int (*)(YR_RULES*)> rules(created, yr_rules_destroy);
    CompiledRules compiled{.files = files_};
    YR_STREAM stream{.user_data = &compiled.bytes, .write = append};
    check_yara(yr_rules_save_stream(created, &stream), "save the compiled rules");
    std::string hashes = YR_VERSION;
    for (const std::string& text : texts_) {
      hashes += sha256(text);
    }
    compiled.source_hash = sha256(hashes);
    return compiled;
  }

 private:
  const char* read(const std::string& file) {
    const std::string& text = texts_.emplace_back(read_file(file, largest_rule_file));
    // YARA would take it for the end, and drop the rules after it.
    if (text.find('\0') != std::string::npos) {
      throw Error(ErrorKind::invalid, file + " holds a zero byte; give rules as text in UTF-8");
    }
    files_.push_back(file);
    return text.c_str();
  }

  // YARA knows an included file by the name that it was asked for, and the first one by none.
  std::string path_of(const char* name) const {
    if (name == nullptr) {
      return current_;
    }
    const auto known = std::ranges::find(included_.rbegin(), included_.rend(), name,
                                         &std::pair<std::string, std::string>::first);
    return known == included_.rend() ? name : known->second;
  }

  static const char* include(const char* name, const char* caller, const char*, void* data) {
    auto& self = *static_cast<RuleCompiler*>(data);
    try {
      const std::string path =
          *name == '/' ? name : path_below(parent_of(self.path_of(caller)), name);
      const char* text = self.read(path);
      self.included_.emplace_back(name, path);
      return text;
    } catch (const std::exception&) {
      return nullptr;
    }
  }

  static void note_complaint(int level, const char* name, int line, const YR_RULE*,
                             const char* message, void* data) {
    auto& self = *static_cast<RuleCompiler*>(data);
    if (level == YARA_ERROR_LEVEL_ERROR && !self.error_) {
      self.error_ = self.path_of(name) + ":" + std::to_string(line) + ": " + message;
    }
  }

  static std::size_t append(const void* bytes, std::size_t size, std::size_t count, void* data) {
    static_cast<std::string*>(data)->append(static_cast<const char*>(bytes), size * count);
    return count;
  }

  std::unique_ptr<YR_COMPILER, void (*)(YR_COMPILER*)> compiler_{nullptr, yr_compiler_destroy};
  std::string current_;
  std::vector<std::string> files_;
  std::deque<std::string> texts_;
  std::vector<std::pair<std::string, std::string>> included_;  // each name, and its path
  std::optional<std::string> error_;
};

std::size_t take_compiled(void* bytes, std::size_t size, std::size_t count, void* data) {
  auto& rest = *static_cast<std::string_view*>(data);
  const std::size_t taken = size == 0 ? count : std::min(count, rest.size() / size);
  rest.remove_prefix(rest.copy(static_cast<char*>(bytes), taken * size));
  return taken;
}

int note_match(YR_SCAN_CONTEXT*, int message, void* rule, void* names) {
  if (message == CALLBACK_MSG_RULE_MATCHING) {
    static_cast<std::vector<std::string>*>(names)->emplace_back(
        static_cast<YR_RULE*>(rule)->identifier);
  }
  return CALLBACK_CONTINUE;
}

}  // namespace

CompiledRules compile_yara(const std::vector<std::string>& files) {
  if (files.empty()) {
    return {};
  }
  RuleCompiler compiler;
  for (const std::string& file : files) {
    compiler.add(file);
  }
  return compiler.finish();
}

YaraMatcher::YaraMatcher(std::string_view compiled)
    : rules_(nullptr, yr_rules_destroy), scanner_(nullptr, yr_scanner_destroy) {
  start_yara();
  YR_STREAM stream{.user_data = &compiled, .read = take_compiled};
  YR_RULES* rules = nullptr;
  check_yara(yr_rules_load_stream(&stream, &rules), "load the rules");
  rules_.reset(rules);
  YR_SCANNER* scanner = nullptr;
  check_yara(yr_scanner_create(rules, &scanner), "load the rules");
  scanner_.reset(scanner);
  yr_scanner_set_flags(
      scanner, SCAN_FLAGS_FAST_MODE | SCAN_FLAGS_NO_TRYCATCH | SCAN_FLAGS_REPORT_RULES_MATCHING);
}

std::vector<std::string> YaraMatcher::match(std::string_view bytes) {
  std::vector<std::string> names;
  yr_scanner_set_callback(scanner_.get(), note_match, &names);
  const auto* start = reinterpret_cast<const std::uint8_t*>(bytes.empty() ? "" : bytes.data());
  check_yara(yr_scanner_scan_mem(scanner_.get(), start, bytes.size()), "match the rules");
  return names;
}

}  // namespace provost
