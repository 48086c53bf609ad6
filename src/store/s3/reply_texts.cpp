#include "store/s3/reply_texts.h"

#include <algorithm>
#include <memory>
#include <utility>

#include <expat.h>

#include "base/error.h"

namespace provost {
namespace {

// Far more than any that S3 defines.
constexpr std::size_t longest_element_path = 256;

struct XmlWalk {
  XML_Parser parser;
  std::string path;
  std::string text;
  std::vector<std::pair<std::string, std::string>> texts;
};

void enter_element(void* state, const char* name, const char** /*attributes*/) {
  XmlWalk& walk = *static_cast<XmlWalk*>(state);
  walk.path.append("/").append(name);
  walk.text.clear();
  if (walk.path.size() > longest_element_path) {
    XML_StopParser(walk.parser, XML_FALSE);
  }
}

void leave_element(void* state, const char* /*name*/) {
  XmlWalk& walk = *static_cast<XmlWalk*>(state);
  walk.texts.emplace_back(walk.path.substr(1), std::exchange(walk.text, {}));
  walk.path.resize(walk.path.rfind('/'));
}

}  // namespace

ReplyTexts::ReplyTexts(std::string_view xml) {
  const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(
      XML_ParserCreate(nullptr), XML_ParserFree);
  if (!parser) {
    throw Error("cannot read a reply of S3: out of memory");
  }
  XmlWalk walk{parser.get()};
  XML_SetUserData(parser.get(), &walk);
  XML_SetElementHandler(parser.get(), enter_element, leave_element);
  XML_SetCharacterDataHandler(parser.get(), [](void* state, const char* text, int size) {
    static_cast<XmlWalk*>(state)->text.append(text, size);
  });
  XML_SetEntityDeclHandler(parser.get(), [](void* state, auto...) {
    XML_StopParser(static_cast<XmlWalk*>(state)->parser, XML_FALSE);
  });
  // While it joins the parts of an object, S3 sends blanks.
  xml.remove_prefix(std::min(xml.find('<'), xml.size()));
  if (XML_Parse(parser.get(), xml.data(), static_cast<int>(xml.size()), 1) == XML_STATUS_OK) {
    texts_ = std::move(walk.texts);
  }
}

std::vector<std::string> ReplyTexts::all(std::string_view path) const {
  std::vector<std::string> found;
  for (const auto& [place, text] : texts_) {
    if (place == path) {
      found.push_back(text);
    }
  }
  return found;
}

std::string ReplyTexts::first(std::string_view path) const {
  const std::vector<std::string> found = all(path);
  return found.empty() ? "" : found.front();
}

}  // namespace provost
