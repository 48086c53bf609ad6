// E2B's code interpreter. The kernels live in the sandbox, under a keeper (inside/keeper.py). Each
// cell and each request about contexts is an `exec` through the chain, of a small program that
// talks to the keeper. All methods block, and are safe to call from many threads.
//
// They throw Away for a sandbox that is paused or gone, `not_found` for an unknown context, and
// `unsupported` for a language that the sandbox has no kernel for.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "harness/e2b/inside/workplace.h"

namespace provost::e2b {

struct Asker {
  Workplace place;
  Wait wait;  // if it throws, the cell is interrupted
};

struct Cell {
  std::string code;
  std::string context_id;  // empty: the language's default context
  std::string language;    // empty: Python, or that of the context
  std::map<std::string, std::string> env;
};

struct CellOutput {
  // Once, when it is known that the cell will run.
  std::function<void(const std::string& operation_id)> begin;
  // Lines of JSON, as E2B's clients read them, in pieces of any size.
  std::function<void(std::string_view)> write;
};

struct CodeContext {
  std::string id;
  std::string language;
  std::string cwd;

  static void describe(auto& self, auto& field) {
    field("id", self.id);
    field("language", self.language);
    field("cwd", self.cwd);
  }
};

class Interpreter {
 public:
  void run(const Asker& asker, const Cell& cell, const CellOutput& output);

  CodeContext create_context(const Asker& asker, const std::string& language,
                             const std::string& cwd);
  std::vector<CodeContext> list_contexts(const Asker& asker);
  void restart_context(const Asker& asker, const std::string& context_id);
  void remove_context(const Asker& asker, const std::string& context_id);

 private:
  std::string ask_about_contexts(const Asker& asker, std::vector<std::string> words);
  void ask_keeper(const Asker& asker, const ExecAction& action, const CellOutput& output);
  void start_keeper(const Asker& asker);
  bool has_started(const std::string& environment_id);

  std::mutex mutex_;
  std::set<std::string> started_;  // environments whose keeper is likely to run
};

}  // namespace provost::e2b
