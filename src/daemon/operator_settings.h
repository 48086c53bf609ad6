// The keys of config.yaml about environments, presets, devices, registries and retention.
#pragma once

#include "base/document.h"
#include "contract/operator_settings.h"

namespace provost {

OperatorSettings read_operator_settings(const Node& root);

}  // namespace provost
