#include "control/policy/shell_script.h"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <utility>

#include "base/enum_names.h"
#include "base/text.h"

namespace provost {
namespace {

constexpr auto leading_keywords = names("if", "then", "elif", "else", "fi", "while", "until", "do",
                                        "done", "esac", "!", "{", "}");

// What all levels of one script share.
struct Scan {
  std::string_view rest;
  std::vector<Words> commands;
  bool too_deep = false;
  bool skips_here_documents = true;
};

// Reads the script's top level, or one substitution.
class ListReader {
 public:
  ListReader(Scan& scan, int depth) : scan_(scan), depth_(depth) {}

  // `closer` is `)`, a backquote, or NUL for the end of the script.
  void read_until(char closer) {
    while (!scan_.rest.empty()) {
      const char letter = take();
      if (letter == closer && (closer != ')' || open_parentheses_ == 0)) {
        break;
      }
      read(letter);
    }
    end_command();
  }

 private:
  enum class NextWord : std::uint8_t { argument, redirected_file, here_document_end };

  char take() {
    const char letter = scan_.rest.front();
    scan_.rest.remove_prefix(1);
    return letter;
  }

  bool take_if(std::string_view text) {
    const bool found = scan_.rest.starts_with(text);
    scan_.rest.remove_prefix(found ? text.size() : 0);
    return found;
  }

  // Leaves `end` in place.
  std::string_view take_before(char end) {
    const std::string_view taken = scan_.rest.substr(0, scan_.rest.find(end));
    scan_.rest.remove_prefix(taken.size());
    return taken;
  }

  void add(std::string_view text) {
    word_ += text;
    in_word_ = true;
  }

  void read(char letter) {
    if (letter == ' ' || letter == '\t') {
      end_word();
    } else if (letter == '<' || letter == '>' || (letter == '&' && take_if(">"))) {
      read_redirection(letter);
    } else if (std::string_view(";&|()\n").find(letter) != std::string_view::npos) {
      read_separator(letter);
    } else if (letter == '#' && !in_word_) {
      take_before('\n');
    } else if (letter == '\'') {
      add(take_before('\''));
      take_if("'");
    } else if (letter == '"') {
      add("");
      while (!scan_.rest.empty() && !take_if("\"")) {
        read_word_part(take());
      }
    } else {
      read_word_part(letter);
    }
  }

  void read_word_part(char letter) {
    if (letter == '`') {
      read_substitution('`');
    } else if (letter == '$' && take_if("(")) {
      read_substitution(')');
    } else if (letter != '\\') {
      add({&letter, 1});
    } else if (!scan_.rest.empty() && !take_if("\n")) {
      add(std::string(1, take()));
    }
  }

  void read_substitution(char closer) {
    if (depth_ == deepest_command) {
      scan_.too_deep = true;
      scan_.rest = {};
      return;
    }
    ListReader(scan_, depth_ + 1).read_until(closer);
    add("$()");
  }

  void read_separator(char letter) {
    end_command();
    if (letter == '(') {
      ++open_parentheses_;
    } else if (letter == ')' && open_parentheses_ > 0) {
      --open_parentheses_;
    } else if (letter == '\n') {
      for (const std::string& last_line : std::exchange(here_document_ends_, {})) {
        skip_here_document(last_line);
      }
    }
  }

  void read_redirection(char letter) {
    const bool is_descriptor_number =
        !word_.empty() && word_.find_first_not_of("0123456789") == std::string::npos;
    if (is_descriptor_number) {
      word_.clear();
      in_word_ = false;
    }
    end_word();
    next_word_ = NextWord::redirected_file;
    if (letter == '<' && !take_if("<<") && take_if("<")) {
      take_if("-");
      next_word_ = NextWord::here_document_end;
    } else if (!take_if("&")) {
      take_if("|");
    }
  }

  // Its lines are data. One that never ends was probably a shift, as in $((1 << 2)).
  void skip_here_document(const std::string& last_line) {
    const std::string_view start = scan_.rest;
    while (scan_.skips_here_documents && !scan_.rest.empty()) {
      const std::string_view line = take_before('\n');
      take_if("\n");
      if (trim(line) == last_line) {
        return;
      }
    }
    scan_.rest = start;
    // Searching to the end again for each further one would take quadratic time.
    scan_.skips_here_documents = false;
  }

  void end_word() {
    if (!std::exchange(in_word_, false)) {
      return;
    }
    std::string word = std::exchange(word_, {});
    const NextWord role = std::exchange(next_word_, NextWord::argument);
    const bool is_preamble =
        words_.empty() && (is_assignment(word) || std::ranges::count(leading_keywords, word) > 0);
    if (role == NextWord::here_document_end) {
      here_document_ends_.push_back(std::move(word));
    } else if (role == NextWord::argument && !is_preamble) {
      words_.push_back(std::move(word));
    }
  }

  void end_command() {
    end_word();
    next_word_ = NextWord::argument;
    if (!words_.empty()) {
      scan_.commands.push_back(std::exchange(words_, {}));
    }
  }

  Scan& scan_;
  int depth_;
  std::size_t open_parentheses_ = 0;
  Words words_;
  std::string word_;
  bool in_word_ = false;
  NextWord next_word_ = NextWord::argument;
  std::vector<std::string> here_document_ends_;
};

}  // namespace

std::optional<std::vector<Words>> split_script(std::string_view script) {
  Scan scan{.rest = script};
  ListReader(scan, 0).read_until('\0');
  if (scan.too_deep) {
    return std::nullopt;
  }
  return std::move(scan.commands);
}

bool is_assignment(std::string_view word) {
  const std::string_view name = word.substr(0, word.find('='));
  return !name.empty() && name.size() < word.size() &&
         std::ranges::all_of(
             name, [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; });
}

}  // namespace provost
