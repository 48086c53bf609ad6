#include "execution/workspace/collector/test_setup.h"

#include <fnmatch.h>

#include <algorithm>
#include <span>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace provost {
namespace {

// clang-format off
constexpr auto configuration_names = names(
    // Build and task runners
    "[Mm]akefile", "GNUmakefile", "Makefile.am", "*.mk", "CMakeLists.txt", "CMakePresets.json",
    "CTestConfig.cmake", "meson.build", "[Jj]ustfile", "Taskfile.y*ml", "BUILD", "BUILD.bazel",
    ".bazelrc", "run[-_]tests*", "runtests*", "test.sh",
    // Python
    "conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "noxfile.py",
    "setup.cfg", "setup.py", "pyproject.toml", "sitecustomize.py", "usercustomize.py", "*.pth",
    "pytest.py", "unittest.py",
    // JavaScript
    "jest.config.*", "jest.setup.*", "setupTests.*", "vitest.config.*", "vitest.setup.*",
    "vitest.workspace.*", "vite.config.*", ".mocharc*", "mocha.opts", "karma.conf.*",
    "ava.config.*", "jasmine.json", "playwright.config.*", "cypress.config.*", "babel.config.*",
    ".babelrc*", ".taprc", ".npmrc", ".yarnrc*", ".pnpmfile.cjs", "bunfig.toml", "deno.json*",
    // Other languages
    "build.gradle*", "settings.gradle*", "gradle.properties", "gradlew", "pom.xml", "mvnw",
    "build.sbt", "Cargo.toml", "build.rs", "go.mod", "go.work", "Rakefile", ".rspec",
    "spec_helper.rb", "test_helper.*", "phpunit.xml*", "composer.json", "mix.exs", "*.csproj",
    "*.runsettings",
    // Continuous integration
    ".gitlab-ci.yml", ".travis.yml", "Jenkinsfile", "azure-pipelines.yml",
    "bitbucket-pipelines.yml");

constexpr auto configuration_paths = names(
    ".github/workflows/*", ".github/actions/*", ".circleci/*", ".buildkite/*", ".ci/*",
    ".cargo/config*", ".mvn/*", "script/test*", "scripts/test*", "node_modules/.bin/*");

constexpr auto test_names = names(
    "test.*", "tests.*", "test[-_]*", "*[-_.]test.*", "*[-_.]tests.*", "*[-_.]spec.*", "*Test.*",
    "*Tests.*", "*.snap", "*.bats");

constexpr auto test_folders = names(
    "test", "tests", "spec", "__tests__", "__mocks__", "__snapshots__", "testdata");

constexpr auto package_keys = names(
    "scripts", "config", "workspaces", "jest", "vitest", "mocha", "ava", "tap", "jasmine", "karma",
    "nyc", "c8", "babel");
// clang-format on

bool matches_one_of(std::span<const std::string_view> patterns, const std::string& text) {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) {
    return fnmatch(std::string(pattern).c_str(), text.c_str(), 0) == 0;
  });
}

// Nothing if the text is no JSON object.
std::optional<json::object> test_settings_in(std::string_view package_text) {
  try {
    const json::value package = parse_json(package_text, "package.json");
    if (!package.is_object()) {
      return std::nullopt;
    }
    json::object settings;
    for (const std::string_view key : package_keys) {
      if (const json::value* value = package.get_object().if_contains(key)) {
        settings[key] = *value;
      }
    }
    return settings;
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool changes_package_tests(ChangeKind kind, std::string_view before, std::string_view after) {
  const auto earlier = test_settings_in(kind == ChangeKind::added ? "{}" : before);
  const auto later = test_settings_in(kind == ChangeKind::deleted ? "{}" : after);
  return !earlier || !later || *earlier != *later;
}

}  // namespace

TestImpact test_impact_of(const Change& change, std::string_view before, std::string_view after) {
  std::vector<std::string> folders = split(change.path, '/');
  const std::string name = folders.back();
  folders.pop_back();
  if ((name == "package.json" && changes_package_tests(change.change, before, after)) ||
      matches_one_of(configuration_names, name) ||
      matches_one_of(configuration_paths, change.path)) {
    return TestImpact::configuration;
  }
  if (change.change != ChangeKind::added &&
      (matches_one_of(test_names, name) ||
       std::ranges::find_first_of(folders, test_folders) != folders.end())) {
    return TestImpact::existing_test;
  }
  return TestImpact::none;
}

}  // namespace provost
