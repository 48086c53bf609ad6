// What a tool is, and what it answers.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "api/mcp/request.h"
#include "api/openapi/schema.h"
#include "base/codec.h"

namespace provost::mcp {

struct ToolResult {
  std::string text;
  json::value structured;  // null if the tool could not be used at all
  bool is_error = false;
  std::string image;
  std::string image_type;

  json::object as_json() const;
};

struct ToolHints {
  bool is_read_only = false;
  bool is_destructive = false;
  bool is_idempotent = false;
  bool reaches_outside = false;
};

struct Tool {
  std::string name;
  std::string title;
  std::string description;
  json::value input;   // a JSON Schema
  json::value output;  // likewise; null for a tool that gives no structured content
  ToolHints hints;
  // An Error that it throws is shown to the model.
  std::function<ToolResult(Request&, const json::value& arguments)> call;

  json::object as_json() const;
};

// The schema of an object that has these `properties`, given as JSON text, and no others.
json::value input_schema(std::string_view properties,
                         std::span<const std::string_view> needed = {});

// The schema of a described struct, with nothing about the insides of the objects in it. If `only`
// is given, it names just those fields.
json::value outline_of(openapi::Shape shape, std::span<const std::string_view> only = {});

template <class Arguments>
Arguments arguments_of(const json::value& given) {
  return from_json_text<Arguments>(json::serialize(given), "the arguments", Keys::strict);
}

// Sentences for a description, each after a space.
std::string describe_network(const Assignment& assignment, std::string_view about_secrets);

std::vector<Tool> command_tools(const Assignment& assignment);
std::vector<Tool> file_tools();
std::vector<Tool> screen_tools(const Assignment& assignment, const Equipment& equipment);

// Those, and one for each capability that the agent may call. While config.yaml is bad, it throws.
std::vector<Tool> all_tools(const Request& request);
// Throws an RpcError.
Tool find_tool(const Request& request, const std::string& name);

}  // namespace provost::mcp
