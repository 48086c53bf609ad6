#include "insight/drills/judgement.h"

#include <fmt/format.h>

#include "base/codec.h"
#include "base/files.h"
#include "base/hash.h"

namespace provost::drills {
namespace {

// All of them if the key is absent.
std::vector<Drill> read_required(const Node& root, const std::string& kind,
                                 std::vector<Drill> among) {
  const std::optional<Node> list = root.find(kind + "s");
  if (!list) {
    return among;
  }
  std::vector<Drill> chosen;
  for (const Node& item : list->items()) {
    const std::string name = item.text();
    try {
      if (std::ranges::count(chosen, name, &Drill::name) == 0) {
        chosen.push_back(find_drill(among, name, kind));
      }
    } catch (const Error& error) {
      item.refuse(error.what());
    }
  }
  return chosen;
}

std::vector<std::string> shortfalls_of_descriptor(const Criteria& criteria,
                                                  const Subject& subject) {
  const trial::ThrowawayHome home(
      {.daemon_program = subject.daemon_program, .provider = subject.provider});
  const Answer described =
      home.api().get("/v1/providers").find("", "/name", subject.provider.name).value();
  const Document isolation = described.at("/isolation").document();
  std::vector<std::string> shortfalls;
  if (from_node<Isolation>(Node(isolation)) < criteria.least_isolation) {
    shortfalls.push_back(fmt::format("its isolation is `{}`, which is weaker than `{}`",
                                     described.text("/isolation"),
                                     name_of(criteria.least_isolation)));
  }
  for (const Feature feature : criteria.features) {
    if (!described.find("/features", "", name_of(feature))) {
      shortfalls.push_back(fmt::format("it lacks `{}`", name_of(feature)));
    }
  }
  return shortfalls;
}

}  // namespace

Criteria Criteria::read(const std::string& path) {
  const std::string text = read_file(path, mebibyte);
  const Document document = yaml_document(text, path);
  const Node root(document);
  root.allow_only(names("least_isolation", "features", "tasks", "drills"));
  Criteria criteria{.hash = sha256(text),
                    .tasks = read_required(root, "task", all_tasks()),
                    .drills = read_required(root, "drill", all_drills())};
  if (const std::optional<Node> level = root.find("least_isolation")) {
    criteria.least_isolation = from_node<Isolation>(*level);
  }
  if (const std::optional<Node> features = root.find("features")) {
    criteria.features = from_node<std::vector<Feature>>(*features);
  }
  return criteria;
}

Judgement judge_provider(const Criteria& criteria, const Subject& subject,
                         const Schedule& schedule) {
  Judgement judgement{.provider = subject.provider.name,
                      .criteria_hash = criteria.hash,
                      .disqualifiers = shortfalls_of_descriptor(criteria, subject),
                      .tasks = run_drills(all_tasks(), subject, schedule),
                      .drills = run_drills(criteria.drills, subject, schedule)};
  const auto require = [&](std::string_view kind, const std::vector<Outcome>& outcomes,
                           const std::vector<Drill>& needed) {
    for (const Outcome& one : outcomes) {
      if (one.status != Status::passed && std::ranges::count(needed, one.name, &Drill::name) > 0) {
        judgement.disqualifiers.push_back(
            fmt::format("the {} `{}` {}: {}", kind, one.name,
                        one.status == Status::failed ? "failed" : "was skipped", one.detail));
      }
    }
  };
  require("task", judgement.tasks, criteria.tasks);
  require("drill", judgement.drills, criteria.drills);
  judgement.verdict = judgement.disqualifiers.empty() ? "accepted" : "rejected";
  return judgement;
}

}  // namespace provost::drills
