// A process in a sandbox of an E2B host, started through the agent that is in each.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/worker_pool.h"
#include "execution/providers/remote/web_api.h"

namespace provost {

// Runs it as root to its end. Throws what it wrote to standard error unless it succeeds.
void run_at_host(const WebApi& agent, const std::vector<std::string>& argv, Duration patience);

// A socket that carries its standard input and output. Closing that ends the process. Two of the
// workers are busy until then. `on_input` is called whenever input has been sent.
Descriptor start_at_host(const std::shared_ptr<const WebApi>& agent,
                         const std::vector<std::string>& argv, WorkerPool& workers,
                         std::function<void()> on_input);

}  // namespace provost
