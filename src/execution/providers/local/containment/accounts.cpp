#include "execution/providers/local/containment/accounts.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace provost {
namespace {

// Both files start their lines with NAME:PASSWORD:ID.
struct Line {
  std::vector<std::string> fields;
  unsigned id = 0;

  std::string field(std::size_t place) const { return place < fields.size() ? fields[place] : ""; }
};

std::vector<Line> lines_of(std::string_view file) {
  std::vector<Line> lines;
  for (const std::string& text : split(without_bom(file), '\n')) {
    Line line{.fields = {""}};
    for (const char letter : trim(text)) {
      if (letter == ':') {
        line.fields.emplace_back();
      } else {
        line.fields.back() += letter;
      }
    }
    const auto id = parse_number<unsigned>(line.field(2));
    if (id && !line.fields[0].starts_with('#')) {
      line.id = *id;
      lines.push_back(std::move(line));
    }
  }
  return lines;
}

// A number, and root, need not be listed.
Line find_line(const std::vector<Line>& lines, std::string_view wanted, const std::string& noun) {
  const auto number = parse_number<unsigned>(wanted);
  const auto found = std::ranges::find_if(lines, [&](const Line& line) {
    return number ? line.id == *number : line.fields[0] == wanted;
  });
  if (found != lines.end()) {
    return *found;
  }
  if (!number && wanted != "root") {
    throw Error(ErrorKind::invalid, "the image has no " + noun + " " + in_backticks(wanted) +
                                        "; name one that it lists, or give a number");
  }
  return {.id = number.value_or(0)};
}

}  // namespace

Account find_account(std::string_view user, std::string_view passwd, std::string_view group) {
  const std::size_t colon = std::min(user.find(':'), user.size());
  const std::string_view group_name = user.substr(std::min(colon + 1, user.size()));
  const Line line = find_line(lines_of(passwd), colon == 0 ? "0" : user.substr(0, colon), "user");
  Account account{.uid = line.id,
                  .gid = parse_number<unsigned>(line.field(3)).value_or(0),
                  .name = line.fields.empty() && line.id == 0 ? "root" : line.field(0),
                  .home = line.field(5)};
  const std::vector<Line> groups = lines_of(group);
  if (!group_name.empty()) {
    account.gid = find_line(groups, group_name, "group").id;
  } else {
    for (const Line& other : groups) {
      if (other.id < id_count && std::ranges::count(split(other.field(3), ','), account.name) > 0) {
        account.groups.push_back(other.id);
      }
    }
  }
  if (std::max(account.uid, account.gid) >= id_count) {
    throw Error(ErrorKind::invalid, "the user " + in_backticks(user) +
                                        " has an id above 65535, which a sandbox does not have");
  }
  return account;
}

std::map<unsigned, std::string> names_by_id(std::string_view file) {
  std::map<unsigned, std::string> names;
  for (const Line& line : lines_of(file)) {
    names.emplace(line.id, line.field(0));
  }
  return names;
}

}  // namespace provost
