// `template`: the systems that environments start from.

#include <unistd.h>

#include "base/descriptor.h"
#include "base/encoding.h"
#include "base/http/problem.h"
#include "base/text.h"
#include "cli/catalog.h"
#include "cli/client.h"
#include "cli/flag_values.h"
#include "cli/host_path.h"
#include "cli/package_table.h"
#include "cli/reply.h"
#include "contract/template.h"
#include "contract/validation.h"

namespace provost::cli {
namespace {

constexpr Flag hold_flag{"hold", "",
                         "Keep Runs on the present version, for a roll-out of this one."};

// Shows the events of an import or a build on standard error.
class ProgressDisplay {
 public:
  void feed(std::string_view bytes) {
    pending_ += bytes;
    for (std::size_t end = pending_.find('\n'); end != std::string::npos;
         end = pending_.find('\n')) {
      const std::string line = pending_.substr(0, end);
      pending_.erase(0, end + 1);
      if (line.starts_with("event: ")) {
        event_ = line.substr(line.find(' ') + 1);
      } else if (line.starts_with("data: ")) {
        show(line.substr(line.find(' ') + 1));
      }
    }
  }

  // The template, as JSON.
  const std::string& result() const {
    if (result_.empty()) {
      throw Error("the daemon did not say how it ended; see `provost template list`");
    }
    return result_;
  }

 private:
  void show(const std::string& data) {
    const Document document = json_document(data, "the daemon's reply", Keys::lenient);
    const Node root(document);
    if (event_ == "output") {
      show_output(from_base64(root.at("base64").text()).value_or(""));
      return;
    }
    show_output(output_.empty() ? "" : "\n");
    if (event_ == "progress") {
      remark(root.at("message").text());
    } else if (event_ == "template") {
      result_ = data;
    } else if (event_ == "problem") {
      throw http::Problem::parse(static_cast<int>(root.at("status").integer(0, 999)), data);
    }
  }

  // By lines, so that no character is cut in two. A step cannot steer the terminal.
  void show_output(std::string_view bytes) {
    for (const char letter : bytes) {
      if (letter != '\n' && letter != '\r') {
        output_ += letter;
      } else if (!output_.empty()) {
        output_ += '\n';
      }
      if (output_.ends_with('\n') || output_.size() >= 64 * kibibyte) {
        write_all(STDERR_FILENO, printable_lines(std::exchange(output_, {})));
      }
    }
  }

  std::string pending_;
  std::string event_;
  std::string output_;
  std::string result_;
};

int make_template(const Arguments& arguments, const std::string& path, const std::string& request) {
  if (arguments.wants_json()) {
    print_reply(Client().post(path, request));
    return 0;
  }
  ProgressDisplay display;
  Client().post(path + "?progress=true", request,
                [&](std::string_view bytes) { display.feed(bytes); });
  const auto record = read_reply<TemplateRecord>(display.result());
  print(printable(record.versioned_name() + " " + record.image.digest) + "\n");
  if (record.held) {
    remark(
        "it is held: Runs that name no version do not get it until `provost template rollout "
        "start " +
        record.name + "`");
  } else if (arguments.has("hold")) {
    remark("it is not held, since it is the version in use");
  }
  return 0;
}

int import_template(const Arguments& arguments) {
  const TemplateImport request{arguments.operands.at(0), absolute_image(arguments.operands.at(1)),
                               arguments.has("hold")};
  request.validate();
  return make_template(arguments, "/v1/templates", to_json_text(request));
}

TemplateBuild read_build_file(const std::string& path) {
  const InputFile file = InputFile::read(path);
  const Document document = yaml_document(file.text, file.name);
  auto build = from_node<TemplateBuild>(Node(document));
  build.from = absolute_image(build.from, file.folder);
  for (BuildStep& step : build.steps) {
    if (step.copy && !step.copy->content) {
      step.copy->source = absolute_path(step.copy->source, file.folder);
    }
  }
  return build;
}

void apply_flags(const Arguments& arguments, TemplateBuild& build) {
  if (const std::optional<std::string> from = arguments.value("from")) {
    build.from = absolute_image(*from);
  }
  for_each_value(arguments, "env",
                 [&](const std::string& pair) { add_pair(build.steps.emplace_back().env, pair); });
  for (const std::string& command : arguments.values("run")) {
    build.steps.push_back({.run = command});
  }
  Grants& grants = build.grants;
  std::ranges::move(arguments.values("allow"), std::back_inserter(grants.network.allow));
  std::ranges::move(arguments.values("secret"), std::back_inserter(grants.secrets));
  if (const auto level = parsed_value(arguments, "network", parse_choice<NetworkLevel>)) {
    grants.network.stated_level = level;
  }
  if (const std::optional<Duration> timeout = parsed_value(arguments, "timeout", parse_duration)) {
    build.timeout = timeout;
  }
  build.no_cache = build.no_cache || arguments.has("no-cache");
  build.hold = build.hold || arguments.has("hold");
}

int build_template(const Arguments& arguments) {
  const std::vector<std::string>& operands = arguments.operands;
  TemplateBuild build = operands.size() > 1 ? read_build_file(operands[1]) : TemplateBuild();
  build.name = operands.front();
  apply_flags(arguments, build);
  build.require_whole();
  return make_template(arguments, "/v1/template-builds", to_json_text(build));
}

std::string format_templates(const std::vector<TemplateRecord>& records) {
  std::vector<Row> rows{{"NAME", "VERSION", "DIGEST", "SIZE", "CREATED", "SOURCE"}};
  for (const TemplateRecord& record : records) {
    const bool is_host = !record.created_at;
    rows.push_back({record.name,
                    is_host ? "-" : std::to_string(record.version) + (record.held ? " (held)" : ""),
                    record.image.digest, is_host ? "-" : format_size(record.size),
                    is_host ? "-" : format_to_the_second(*record.created_at), record.source});
  }
  return format_table(rows);
}

int list_templates(const Arguments& arguments) {
  show_reply<std::vector<TemplateRecord>>(arguments, Client().get("/v1/templates"),
                                          format_templates);
  return 0;
}

std::string template_path(const Arguments& arguments) {
  return "/v1/templates/" + http::percent_encode(arguments.operands.front());
}

std::string format_template(const TemplateRecord& record) {
  const SystemImage& image = record.image;
  const bool is_host = !record.created_at;
  std::vector<Row> rows{{"template", record.version > 0 ? record.versioned_name() : record.name},
                        {"digest", image.digest},
                        {"image", image.image_digest},
                        {"source", record.source},
                        {"size", is_host ? "" : format_size(record.size)},
                        {"created", is_host ? "" : format_to_the_second(*record.created_at)},
                        {"by", record.created_by},
                        {"held", record.held ? "yes" : ""},
                        {"user", image.user},
                        {"folder", image.cwd}};
  std::erase_if(rows, [](const Row& row) { return row.back().empty(); });
  for (const auto& [name, value] : image.env) {
    rows.push_back({"env", std::string(name).append("=").append(value)});
  }
  for (const std::string& layer : image.layers) {
    rows.push_back({"layer", layer});
  }
  return format_table(rows);
}

int show_template(const Arguments& arguments) {
  show_reply<TemplateRecord>(arguments, Client().get(template_path(arguments)), format_template);
  return 0;
}

int list_template_packages(const Arguments& arguments) {
  show_packages(arguments, Client().get(template_path(arguments) + "/packages"));
  return 0;
}

std::string format_removed(const std::vector<TemplateRecord>& records) {
  std::string text;
  for (const TemplateRecord& record : records) {
    text += "removed " + printable(record.versioned_name()) + "\n";
  }
  return text;
}

int remove_template(const Arguments& arguments) {
  show_reply<std::vector<TemplateRecord>>(arguments, Client().remove(template_path(arguments)),
                                          format_removed);
  return 0;
}

}  // namespace

std::vector<Subcommand> template_subcommands() {
  return {
      {"template import",
       "NAME SOURCE",
       "Make a template of an image in a registry, an OCI layout folder or a `docker save` file.",
       "provost template import debian registry.example/library/debian:12",
       {hold_flag},
       import_template},
      {"template build",
       "NAME [FILE]",
       "Make a template from a base and steps. Those of flags come after the file's.",
       "provost template build tools --from debian --run 'mkdir /data'",
       {{"from", "BASE", "The template or the image to start from. Default: the file's."},
        {"env", "K=V", "A step that sets a variable, before any --run.", Repeat::many},
        {"run", "CMD", "A step that runs a shell command.", Repeat::many},
        {"network", "LEVEL", "none, allowlist or open, for the steps. Default: none."},
        {"allow", "RULE", "A destination that the steps may reach.", Repeat::many},
        {"secret", "NAME", "A secret that the steps may use by its placeholder.", Repeat::many},
        {"timeout", "T", "For each step. Default: 1h."},
        {"no-cache", "", "Run every step, even one that has run before."},
        hold_flag},
       build_template},
      {"template list",
       "",
       "List every version of every template.",
       "provost template list",
       {},
       list_templates},
      {"template show",
       "TEMPLATE",
       "Show a template, given as NAME, NAME:VERSION or a digest.",
       "provost template show debian:2",
       {},
       show_template},
      {"template packages",
       "TEMPLATE",
       "List the packages that a template holds, with their known vulnerabilities. With --json, as "
       "CycloneDX.",
       "provost template packages debian:2",
       {},
       list_template_packages},
      {"template remove",
       "TEMPLATE",
       "Remove NAME, or only NAME:VERSION. Its digest works until the image is collected.",
       "provost template remove debian:1",
       {},
       remove_template},
  };
}

}  // namespace provost::cli
