#include "execution/gateway/relay/header_fields.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace provost {
namespace {

auto is_named(std::string_view name) {
  return [name](const http::Field& field) { return http::equal_ignoring_case(field.name, name); };
}

std::vector<std::string> items_of(std::string_view list) {
  std::vector<std::string> items;
  for (const std::string& part : split(list, ',')) {
    if (const std::string_view item = trim(part); !item.empty()) {
      items.emplace_back(item);
    }
  }
  return items;
}

}  // namespace

std::optional<std::string> field_value(const http::Fields& fields, std::string_view name) {
  std::optional<std::string> joined;
  for (const http::Field& field : fields) {
    if (!is_named(name)(field)) {
      continue;
    }
    if (joined) {
      joined->append(", ").append(field.value);
    } else {
      joined = field.value;
    }
  }
  return joined;
}

std::vector<std::string> field_items(const http::Fields& fields, std::string_view name) {
  return items_of(lower_case(field_value(fields, name).value_or("")));
}

void remove_field(http::Fields& fields, std::string_view name) {
  std::erase_if(fields, is_named(name));
}

void set_field(http::Fields& fields, std::string_view name, std::string_view value) {
  const auto first = std::ranges::find_if(fields, is_named(name));
  if (first == fields.end()) {
    fields.push_back({std::string(name), std::string(value)});
    return;
  }
  first->value = value;
  fields.erase(std::remove_if(first + 1, fields.end(), is_named(name)), fields.end());
}

void remove_field_items(http::Fields& fields, std::string_view name,
                        const std::function<bool(std::string_view)>& is_unwanted) {
  http::Fields kept;
  for (http::Field& field : fields) {
    if (is_named(name)(field)) {
      std::vector<std::string> items = items_of(field.value);
      const std::size_t removed = std::erase_if(
          items, [&](const std::string& item) { return is_unwanted(lower_case(item)); });
      if (removed > 0 && items.empty()) {
        continue;
      }
      if (removed > 0) {
        field.value = join(items, ", ");
      }
    }
    kept.push_back(std::move(field));
  }
  fields = std::move(kept);
}

}  // namespace provost
