// From what a user types or writes in a file to the proposal or task that is sent.

#include <sys/stat.h>
#include <unistd.h>

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "cli/argument_parser.h"
#include "cli/catalog.h"
#include "cli/help.h"
#include "cli/proposal_file.h"
#include "cli/settings.h"
#include "cli/task_file.h"
#include "contract/json.h"
#include "support/command_line.h"
#include "support/scratch_folder.h"

namespace provost::cli {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Proposal proposal_for(Words flags, const Defaults& defaults = {}) {
  flags.insert(flags.begin(), "run");
  flags.insert(flags.end(), {"--", "true"});
  return proposal_from_flags(parse(flags), defaults);
}

Task task_from(const std::string& text, const std::string& folder = "/tasks") {
  return read_task({"task.yaml", folder, text}, {});
}

TEST(Arguments, TheCommandIsTakenByteForByte) {
  const Words tricky{"x", "--json", "--", "", "[a,b]", "--cwd=", "++", "-h", "a=", "{}", "%%", "-"};
  EXPECT_TRUE(rc::check([&](bool with_dashes) {
    const auto word = rc::gen::oneOf(rc::gen::elementOf(tricky),
                                     rc::gen::container<std::string>(rc::gen::nonZero<char>()));
    Words command = *rc::gen::container<Words>(word);
    command.insert(command.begin(), with_dashes ? *word : "program");
    Words words = with_dashes ? Words{"run", "--write", "--"} : Words{"run", "--write"};
    words.insert(words.end(), command.begin(), command.end());
    const Arguments arguments = parse(words);
    RC_ASSERT(arguments.operands == command);
    RC_ASSERT(arguments.flags.size() == 1U);
  }));
}

TEST(Arguments, ValuesAreTakenAsTyped) {
  for (const std::string value : {"[ -f a,b ]", "-x", "{}", "A=", "'q'", "--json", " "}) {
    EXPECT_THAT(parse({"run", "--check", value, "--check=" + value, "x"}).values("check"),
                ElementsAre(value, value));
  }
  const Arguments arguments = parse({"artifact", "get", "art_1", "-o", "file", "--json"});
  EXPECT_THAT(arguments.operands, ElementsAre("art_1"));
  EXPECT_EQ(arguments.value("output"), "file");
  EXPECT_TRUE(arguments.wants_json());
  EXPECT_THAT(parse({"submit", "-"}).operands, ElementsAre("-"));
}

TEST(Arguments, BadUsageNamesTheCause) {
  const std::vector<std::pair<Words, std::string>> cases{
      {{}, "a command is needed"},
      {{"rnu"}, "the nearest is `run`"},
      {{"op", "shwo"}, "the nearest is `op show`"},
      {{"op"}, "op list, op show"},
      {{"op", "show"}, "OP is needed"},
      {{"op", "show", ""}, "OP is needed"},
      {{"op", "show", "a", "b"}, "unexpected word `b`"},
      {{"op", "show", "a", "--jsno"}, "the nearest is --json"},
      {{"run"}, "a command to run is needed"},
      {{"run", "--"}, "a command to run is needed"},
      {{"run", "--memroy", "1G", "--", "x"}, "unknown flag --memroy; the nearest is --memory"},
      {{"run", "--timeout"}, "--timeout"},
      {{"run", "--check", "--", "x"}, "--check needs a value"},
      {{"run", "--workspace=", "x", "y"}, "--workspace needs a value"},
      {{"run", "--workspace", "", "x"}, "--workspace needs a value"},
      {{"run", "--write=false", "x"}, "write"},
      {{"run", "--cpu", "1", "--cpu", "2", "x"}, "--cpu can be given only once"},
      {{"run", "--publish", "80", "--", "x"}, "`provost env create --publish ...`"},
  };
  for (const auto& one : cases) {
    EXPECT_THAT(complaint_of([&] { parse(one.first); }), HasSubstr(one.second));
  }
}

TEST(Help, EverySubcommandHasAnExampleAndEveryFlagIsListed) {
  for (const Subcommand& subcommand : all_subcommands()) {
    const std::string page = manual(subcommand);
    EXPECT_THAT(std::string(subcommand.example),
                HasSubstr("provost " + std::string(subcommand.name)));
    for (const Flag& flag : subcommand.all_flags()) {
      EXPECT_THAT(page, HasSubstr("--" + std::string(flag.name)));
    }
    EXPECT_TRUE(parse_arguments(subcommand, {"--help"}).has("help"));
  }
}

TEST(Settings, FlagsBecomeTheProposal) {
  const Proposal proposal = proposal_for(
      {"--workspace=/w/./x/", "--memory=1.5G", "--cpu=0.5", "--timeout=90s", "--env=A=b=c",
       "--mount=/data:/d", "--check=make test", "--check-setup=make", "--only=src/**",
       "--protect=*.lock", "--label=k=v", "--operation-id=fix-7", "--artifact=*.png"});
  const json::value expected = parse_json(R"({
    "operation_id": "fix-7", "action": {"type": "exec", "argv": ["true"]}, "timeout_ms": 90000,
    "environment": {"workspace": "/w/x", "memory_mb": 1536, "cpu": 0.5, "env": {"A": "b=c"},
                    "mounts": [{"source": "/data", "target": "/d"}]},
    "checks": [{"type": "command", "command": "make test", "setup": ["make"]},
               {"type": "changes", "only": ["src/**"], "protect": ["*.lock"]}],
    "artifacts": ["*.png"], "labels": {"k": "v"}})",
                                          "the expectation");
  EXPECT_EQ(canonical_json(to_json(proposal, Emit::set_only)), canonical_json(expected));
}

TEST(Settings, TheWorkspaceIsTheCurrentFolderOnlyByDefault) {
  const Defaults owner{true, tool_folders("/a:rel::/b:/a")};
  EXPECT_EQ(proposal_for({}, owner).environment.workspace, current_folder());
  EXPECT_THAT(proposal_for({}, owner).environment.tool_path, ElementsAre("/a", "/b"));
  EXPECT_EQ(proposal_for({"--workspace", "none"}, owner).environment.workspace, "");
  EXPECT_EQ(proposal_for({}).environment.workspace, "");
}

TEST(Settings, BadValuesNameTheFlag) {
  const std::vector<std::pair<Words, std::string>> cases{
      {{"--memory", "lots"}, "--memory: `lots` is not a size"},
      {{"--memory", "512"}, "less than 1M"},
      {{"--cpu", "nan"}, "--cpu: "},
      {{"--pids", "-1"}, "--pids: "},
      {{"--timeout", "0"}, "--timeout: "},
      {{"--env", "A"}, "--env: `A` is not NAME=VALUE"},
      {{"--kind", "vm"}, "code, browser, desktop"},
      {{"--mount", "/a:/b:rw"}, "always read-only"},
      {{"--only", "../x"}, "--only: "},
      {{"--workspace", "image:/testbed"}, "needs an image or a template"},
      {{"--check-setup", "make"}, "need a --check"},
      {{"--workspace=/w", "--write", "--check=x"}, "cannot be combined with `write`"},
      {{"--check=x", "--check-files=/missing/folder:tests"}, "/missing/folder"},
      {{"--operation-id", "a/b"}, "the operation id"},
  };
  for (const auto& one : cases) {
    EXPECT_THAT(complaint_of([&] { proposal_for(one.first); }), HasSubstr(one.second));
  }
}

TEST(HostPath, DotDotFollowsSymlinksAsTheKernelDoes) {
  const ScratchFolder folder;
  folder.write("real/inner/file", "");
  ASSERT_EQ(symlink("real/inner", (folder / "link").c_str()), 0);
  EXPECT_EQ(absolute_path("link", folder.path()), folder / "link");
  EXPECT_EQ(absolute_path("link/..", folder.path()), real_path(folder / "real"));
  EXPECT_EQ(absolute_path("/../.."), "/");
}

TEST(CheckFiles, AreReadAndHiddenFromTheAction) {
  const ScratchFolder folder;
  folder.write("secret*/b/run.sh", "\xff", 0755);
  folder.write("secret*/a.txt", "a");
  const auto with = [&](const std::string& files) {
    return proposal_for(
        {"--workspace", folder.path(), "--check=x", "--check-files", folder / files});
  };
  const Proposal proposal = with("secret*:./tests/");
  EXPECT_EQ(
      to_json_text(std::get<CommandCheck>(proposal.checks.at(0)).files, Emit::set_only),
      R"([{"path":"tests/a.txt","content":"a"},)"
      R"({"path":"tests/b/run.sh","content":"�","content_base64":"/w==","executable":true}])");
  EXPECT_THAT(proposal.environment.hide, ElementsAre("/secret\\*"));
  EXPECT_THAT(with("secret*:secret*").environment.hide, IsEmpty());
  const Proposal into_folder = with("secret*/a.txt:/workspace/t/");
  EXPECT_EQ(std::get<CommandCheck>(into_folder.checks.at(0)).files.at(0).path, "t/a.txt");
  EXPECT_THAT(complaint_of([&] { with("secret*:../out"); }), HasSubstr("inside the workspace"));
}

TEST(CheckFiles, HaveLimits) {
  const ScratchFolder folder;
  const auto read = [&](const std::string& name) {
    return complaint_of(
        [&] { proposal_for({"--check=x", "--check-files", folder / name + ":t"}); });
  };
  folder.write("large/one", std::string(most_check_file_bytes, 'x'));
  EXPECT_EQ(read("large"), "it was accepted");
  folder.write("large/two", "x");
  EXPECT_THAT(read("large"), HasSubstr("limit of 10 MiB"));
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_THAT(read("pipe"), HasSubstr("neither a file nor a folder"));
  folder.write("loop/file", "");
  ASSERT_EQ(symlink(".", (folder / "loop/again").c_str()), 0);
  EXPECT_THAT(read("loop"), HasSubstr("symbolic links"));
}

TEST(TaskFile, StepsShareTheEnvironmentAndKeepTheirOwnChecks) {
  const Task task = task_from(
      "\xef\xbb\xbfname: nightly\r\nworkspace: répo\r\nmemory: 512M\r\ntimeout: 1m\r\n"
      "env: {A: 1.10}\r\nsteps:\r\n"
      "  - {name: fix, run: ./fix.sh, only: [src, lib], timeout: 5s}\r\n"
      "  - run: [sleep, 1.10]\r\n    check: make test\r\n"
      "    checks: [{type: exit_code, equals: 3}]\r\n");
  const json::value expected = parse_json(R"({
    "environment": {"workspace": "/tasks/répo", "memory_mb": 512, "env": {"A": "1.10"}},
    "labels": {"task": "nightly"},
    "steps": [
      {"name": "fix", "action": {"type": "exec", "argv": ["sh", "-c", "./fix.sh"]},
       "timeout_ms": 5000, "checks": [{"type": "changes", "only": ["src", "lib"]}]},
      {"name": "step 2", "action": {"type": "exec", "argv": ["sleep", "1.10"]}, "timeout_ms": 60000,
       "checks": [{"type": "exit_code", "equals": 3}, {"type": "command", "command": "make test"}]}
    ]})",
                                          "the expectation");
  EXPECT_EQ(canonical_json(to_json(task, Emit::set_only)), canonical_json(expected));
}

TEST(TaskFile, TheCheckFilesOfALaterStepAreHiddenFromTheFirst) {
  const ScratchFolder folder;
  folder.write("hidden/test.sh", "");
  const Task task =
      task_from("workspace: .\nsteps: [{run: a}, {run: b, check: c, check_files: 'hidden:t'}]",
                folder.path());
  EXPECT_THAT(task.environment.hide, ElementsAre("/hidden"));
}

TEST(TaskFile, ErrorsGiveFileAndLine) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"steps:\n- run: a\n  chekc: b", "task.yaml:3: steps[0].chekc: unknown key `chekc`"},
      {"steps:\n- run: a\n  memory: 1G", "task.yaml:3: steps[0].memory: unknown key"},
      {"steps:\n- run: a\n  check:\n", "steps[0].check: expected text"},
      {"steps: [{run: a}]\nmemory: lots", "task.yaml:2: memory: `lots` is not a size"},
      {"steps: [{run: a}]\nvolume: [x]", "`x` is not NAME:DST"},
      {"steps:\n- name: a", "task.yaml:2: steps[0]: `run` is required"},
      {"steps: [{name: a, run: x}, {name: a, run: y}]", "a name of its own"},
      {"steps: []", "at least one step"},
      {"", "`steps` is required"},
      {"- run: a", "expected keys and values"},
  };
  for (const auto& one : cases) {
    EXPECT_THAT(complaint_of([&] { task_from(one.first); }), HasSubstr(one.second));
  }
}

TEST(ProposalFile, JsonAndYamlMeanTheSameAndPathsStartFromTheFile) {
  const Proposal from_json = read_proposal({"p", "/in", R"({ "action": {"type": "exec",
      "argv": ["1"]}, "environment": {"workspace": "w", "mounts": [{"source": "./m"}]}})"});
  const Proposal from_yaml = read_proposal(
      {"p", "/in",
       "{action: {type: exec, argv: [1]}, environment: {workspace: w, mounts: [source: m]}}"});
  EXPECT_EQ(from_json.environment.workspace, "/in/w");
  EXPECT_EQ(from_json.environment.mounts.at(0).source, "/in/m");
  EXPECT_EQ(request_hash(from_json), request_hash(from_yaml));
  EXPECT_THAT(complaint_of([] { read_proposal({"p.json", "", R"({"actoin": 1})"}); }),
              HasSubstr("the nearest known key is `action`"));
}

}  // namespace
}  // namespace provost::cli
