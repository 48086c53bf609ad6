// Takes an image through the steps of one build.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "contract/image_store.h"
#include "control/secrets/redaction/redactor.h"
#include "control/templates/template_catalog.h"
#include "harness/harness.h"
#include "harness/services.h"
#include "harness/templates/layer_claims.h"
#include "harness/templates/progress.h"

namespace provost {

struct Builder {
  Services& services;
  Harness& harness;
  TemplateCatalog& catalog;
  LayerClaims& claims;
};

// Throws `invalid` for a path in a folder that no layer keeps.
void refuse_within(std::string_view left_out, const std::string& path);

// A command that makes a layer.
struct LayerWork {
  ExecAction action;
  EnvironmentSpec spec;
  std::string copied;  // the host path that it reads, if any

  static LayerWork as_root(const char* script, const std::vector<std::string>& arguments);
};

class ImageBuild {
 public:
  // The layers that it makes or finds in the cache are added to `hold`.
  ImageBuild(const Builder& builder, const Identity& caller, const TemplateBuild& request,
             TemplateRecord base, const Progress& progress, LayerClaims::Hold& hold);

  // Those of the request.
  void take_steps();
  // Announces a step, and names it in the error if `work` fails.
  void take_step(const std::string& label, const std::string& title,
                 const std::function<void()>& work);

  // For the work of a step.
  void apply(const BuildStep& step);
  void add_layer(LayerWork work);
  void set_folder(const std::string& folder) { record_.image.cwd = folder; }
  // Absolute, from the working folder so far.
  std::string path_inside(const std::string& path) const;
  std::string working_folder() const;

  // Both hold for all later steps.
  void skip_cache() { uses_cache_ = false; }
  void keep_tmp() { tmp_ = TmpFolder::kept; }

  const TemplateRecord& record() const { return record_; }
  // Of its own steps, cached or not.
  const BuildReach& reach() const { return reach_; }
  // Makes the image so far a template without a name, and returns its digest.
  std::string publish() const;

 private:
  std::string setting(const std::string& text) const;
  void note_reach(const LayerWork& work);
  LayerWork copying(const CopyStep& copy) const;
  std::string hash_input(const Task& task, const std::string& copied) const;
  std::string key_of(const LayerWork& work, const std::string& input) const;
  std::optional<LayerRecord> find_cached(const std::string& step_key) const;

  const Builder& builder_;
  const Identity& caller_;
  const TemplateBuild& request_;
  const Progress& progress_;
  LayerClaims::Hold& hold_;
  SharedPatterns secrets_;
  TemplateRecord record_;
  BuildReach reach_;
  std::string label_;
  bool uses_cache_;
  TmpFolder tmp_ = TmpFolder::left_out;
};

}  // namespace provost
