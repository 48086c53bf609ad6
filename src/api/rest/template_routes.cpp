// The routes for templates. An import or a build ends when its client leaves.

#include "api/rest/call.h"
#include "api/rest/route.h"
#include "base/encoding.h"
#include "base/text.h"
#include "contract/template.h"
#include "harness/templates/progress.h"
#include "harness/templates/templates.h"

namespace provost::rest {
namespace {

using Making = std::function<TemplateRecord(const Progress&)>;

constexpr Duration longest_silence = std::chrono::seconds(10);

// The reply begins with the first event, so that a request that is refused gets its own status.
class EventStream {
 public:
  explicit EventStream(http::Exchange& exchange) : exchange_(exchange) {}

  void send(std::string_view event, const std::string& data) {
    if (!exchange_.has_replied()) {
      exchange_.begin_body("text/event-stream");
    }
    exchange_.write("event: " + std::string(event) + "\ndata: " + data + "\n\n");
    written_at_ = now();
  }

  void keep_alive() {
    exchange_.wait_for(-1, Duration::zero());
    if (exchange_.has_replied() && now() - written_at_ >= longest_silence) {
      exchange_.write(":\n\n");
      written_at_ = now();
    }
  }

 private:
  http::Exchange& exchange_;
  Time written_at_;
};

void reply_with_template(Call& call, const Making& make) {
  EventStream events(call.exchange);
  Progress progress{.check = [&] { events.keep_alive(); }};
  if (!call.query.flag("progress")) {
    call.reply(make(progress), 201);
    return;
  }
  progress.note = [&](const std::string& line) {
    events.send("progress", json::serialize(json::object{{"message", to_utf8(line)}}));
  };
  progress.output = [&](std::string_view bytes) {
    events.send("output", json::serialize(json::object{{"base64", to_base64(bytes)}}));
  };
  try {
    events.send("template", to_json_text(make(progress)));
  } catch (const std::exception& error) {
    if (!call.exchange.has_replied()) {
      throw;
    }
    events.send("problem", std::string(trim(http::Problem::from(error).json_text())));
  }
}

void import_template(Call& call) {
  reply_with_template(call, [&](const Progress& progress) {
    return call.backend.templates.import(call.caller, call.body<TemplateImport>(), progress);
  });
}

void build_template(Call& call) {
  reply_with_template(call, [&](const Progress& progress) {
    return call.backend.templates.build(call.caller, call.body<TemplateBuild>(), progress);
  });
}

void list_templates(Call& call) {
  call.reply(call.backend.templates.list(call.caller));
}

void list_template_packages(Call& call) {
  call.reply_json(call.backend.templates.packages(call.caller, call.id));
}

void show_template(Call& call) {
  call.reply(call.backend.templates.show(call.caller, call.id));
}

void remove_template(Call& call) {
  call.reply(call.backend.templates.remove(call.caller, call.id));
}

}  // namespace

std::vector<Route> template_routes() {
  return {
      {"POST", "/v1/templates", import_template, {"progress"}},
      {"POST", "/v1/template-builds", build_template, {"progress"}},
      {"GET", "/v1/templates", list_templates},
      {"GET", "/v1/templates/{id}", show_template},
      {"GET", "/v1/templates/{id}/packages", list_template_packages},
      {"DELETE", "/v1/templates/{id}", remove_template},
  };
}

}  // namespace provost::rest
