#include "contract/capability.h"

#include "base/document.h"
#include "base/error.h"
#include "base/text.h"
#include "contract/validation.h"

namespace provost {

JsonText typed_argument(const JsonText& schema, const std::string& name, const std::string& text) {
  if (!is_utf8(text)) {
    refuse_input("the argument " + in_backticks(name) + " is not UTF-8");
  }
  JsonText as_text{canonical_json(json::string(text))};
  try {
    const Document rules = json_document(schema.text, "the schema");
    const std::string type =
        canonical_json(Node(rules).at("properties").at(name).at("type").value());
    if (type.find("string") != std::string::npos) {
      return as_text;
    }
    const Document value = json_document(text, name);
    return {exact_json(Node(value).typed_value())};
  } catch (const Error&) {
    return as_text;
  }
}

}  // namespace provost
