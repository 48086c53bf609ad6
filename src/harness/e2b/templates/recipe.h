// A build as E2B's clients describe it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"

namespace provost::e2b {

struct RecipeStep {
  std::string type;
  std::vector<std::string> args;
  std::optional<std::string> files_hash;
  std::optional<bool> force;  // this step and all later ones run, even if they are cached

  static void describe(auto& self, auto& field) {
    field("type", self.type, required);
    field("args", self.args);
    field("filesHash", self.files_hash);
    field("force", self.force);
  }
};

struct RegistryCredentials {
  std::string type;
  std::string username;
  std::string password;
  std::string service_account;

  static void describe(auto& self, auto& field) {
    field("type", self.type, required);
    field("username", self.username);
    field("password", self.password);
    field("serviceAccountJson", self.service_account);
  }
};

struct Recipe {
  std::string from_image;
  std::string from_template;
  std::optional<RegistryCredentials> credentials;
  std::optional<bool> force;
  std::vector<RecipeStep> steps;
  std::optional<std::string> start_command;
  std::optional<std::string> ready_command;

  static void describe(auto& self, auto& field) {
    field("fromImage", self.from_image);
    field("fromTemplate", self.from_template);
    field("fromImageRegistry", self.credentials);
    field("force", self.force);
    field("steps", self.steps);
    field("startCmd", self.start_command);
    field("readyCmd", self.ready_command);
  }
};

}  // namespace provost::e2b
