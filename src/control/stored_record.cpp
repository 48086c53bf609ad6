#include "control/stored_record.h"

namespace provost {
namespace {

constexpr int record_version = 1;

}  // namespace

std::string write_record(std::string object) {
  object.insert(object.size() - 1, ",\"record_version\":" + std::to_string(record_version));
  return object;
}

void read_record(std::string_view text, const std::function<void(const Node&)>& read) {
  try {
    const Document document = json_document(text, "a record in the database", Keys::lenient);
    const Node root(document);
    const std::optional<Node> version = root.find("record_version");
    if (!version || version->number() != record_version) {
      root.refuse("this version of Provost cannot read its format");
    }
    read(root);
  } catch (const Error& error) {
    throw Error(ErrorKind::internal, error.what());
  }
}

}  // namespace provost
