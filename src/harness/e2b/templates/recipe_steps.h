// Takes the steps of a recipe with E2B's meaning: there is a user `user`, commands start in the
// user's home and run under bash, and copies belong to the user.
#pragma once

#include <string>

#include "harness/e2b/templates/build_files.h"
#include "harness/e2b/templates/recipe.h"
#include "harness/e2b/templates/template_entry.h"
#include "harness/templates/builder.h"

namespace provost::e2b {

class RecipeSteps {
 public:
  // `launch` is that of the base.
  RecipeSteps(Parts& parts, const BuildFiles& files, const Identity& caller, ImageBuild& build,
              Launch launch);

  // For a base that no recipe has made.
  void adopt_base();
  void take(const RecipeStep& step, const std::string& label);
  Launch launch_for(const Recipe& recipe) const;

  const Grants& grants() const { return grants_; }

 private:
  void run(const RecipeStep& step);
  void copy(const RecipeStep& step);
  void set_variables(const std::vector<std::string>& pairs);
  void set_user(const std::string& user);

  const SystemImage& image() const { return build_.record().image; }
  std::string user() const { return image().user.empty() ? "root" : image().user; }
  std::string expanded(const std::string& text) const;
  bool has_bash() const;

  Parts& parts_;
  const BuildFiles& files_;
  const Identity& caller_;
  ImageBuild& build_;
  Launch launch_;
  Grants grants_;
};

}  // namespace provost::e2b
