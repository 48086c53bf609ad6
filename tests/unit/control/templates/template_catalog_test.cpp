#include "control/templates/template_catalog.h"

#include <gmock/gmock.h>

#include "support/scratch_control.h"

namespace provost {
namespace {

using testing::ElementsAre;

TEST(TemplateCatalog, SweepsOnlyWhatIsUnnamedUnneededAndUnused) {
  const ScratchControl control;
  TemplateCatalog catalog(control->database, control->audit);
  const auto add = [&](const std::string& tenant, const std::string& digest) {
    TemplateRecord record{.image = {.digest = digest, .layers = {"shared", digest + "-layer"}}};
    for (const std::string& key : record.image.layers) {
      catalog.add_layer(tenant, {key, 5});
    }
    catalog.add_image(tenant, record);
    return record;
  };
  catalog.add_version(Identity::owner(), "app", add("default", "named"), "template.imported");
  add("default", "needed");
  add("other", "unused");
  catalog.note_reference("other", "images.test/app:1", "unused");
  catalog.add_layer("default", {"held", 5});
  catalog.add_layer("default", {"step", 5}, "step-key");
  EXPECT_TRUE(catalog.sweep(now() - std::chrono::hours(1), {}, {}, false).dropped_sizes.empty());

  for (const bool dry_run : {true, false}) {
    const Swept swept = catalog.sweep(now() + std::chrono::hours(1), {"needed"}, {"held"}, dry_run);
    EXPECT_EQ(swept.images, 1);
    EXPECT_THAT(swept.kept_layers, ElementsAre("held", "named-layer", "needed-layer", "shared"));
    EXPECT_EQ(catalog.use_image("other", "unused").has_value(), dry_run);
    EXPECT_EQ(catalog.find_reference("other", "images.test/app:1").has_value(), dry_run);
    EXPECT_EQ(catalog.find_layer("other", "shared").has_value(), dry_run);
    EXPECT_EQ(catalog.use_step("default", "step-key").has_value(), dry_run);
  }
  EXPECT_TRUE(catalog.use_image("default", "needed"));
  EXPECT_FALSE(catalog.use_image("other", "needed"));
}

TEST(TemplateCatalog, GivesATenantTheLastLayerOfItsOwnStep) {
  const ScratchControl control;
  TemplateCatalog catalog(control->database, control->audit);
  catalog.add_layer("default", {"first", 1}, "step-key");
  catalog.add_layer("default", {"second", 2}, "step-key");
  EXPECT_EQ(catalog.use_step("default", "step-key").value().key, "second");
  EXPECT_FALSE(catalog.use_step("other", "step-key"));
}

}  // namespace
}  // namespace provost
