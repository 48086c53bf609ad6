// Sandboxes on this machine's own kernel, from namespaces, cgroups, overlayfs and seccomp.
#pragma once

#include "contract/provider.h"
#include "execution/providers/local/local_file_store.h"
#include "execution/providers/local/local_host.h"
#include "execution/providers/local/local_image_store.h"
#include "execution/providers/local/spare_sandbox.h"
#include "execution/providers/stream_watcher.h"

namespace provost {

class LocalEnvironment;

class LocalProvider : public Provider {
 public:
  explicit LocalProvider(LocalOptions options);

  std::string name() const override { return "local"; }
  std::string template_digest(const EnvironmentSpec& spec) override;
  std::unique_ptr<Environment> create(const std::string& environment_id,
                                      const EnvironmentSpec& spec,
                                      const std::optional<NetworkSetUp>& network) override;
  std::unique_ptr<LivingEnvironment> create_living(const std::string& environment_id,
                                                   const EnvironmentSpec& spec,
                                                   const std::optional<NetworkSetUp>& network,
                                                   std::optional<Time> expires_at) override;
  std::unique_ptr<LivingEnvironment> attach(const std::string& environment_id,
                                            const EnvironmentSpec& spec) override;
  FileStore& files() override { return files_; }
  ImageStore& images() override { return images_; }
  void stop(const std::string& environment_id) override;
  std::optional<std::string> find_files(const std::string& environment_id) override;
  void destroy(const std::string& environment_id) override;
  std::vector<std::string> list() override;
  std::vector<Finding> diagnose() override;

  // For other providers, which do their work on files here.
  LocalHost& host() { return host_; }
  void fetch_system(const EnvironmentSpec& spec);
  bool has_snapshot(const std::string& snapshot_id) const;

 private:
  std::unique_ptr<LocalEnvironment> start(const std::string& environment_id,
                                          const EnvironmentSpec& spec,
                                          const std::optional<NetworkSetUp>& network,
                                          const HostCapacity& capacity);

  LocalHost host_;
  LocalFileStore files_{host_};
  LocalImageStore images_{host_};
  SpareSandbox spare_;
  StreamWatcher living_streams_;
};

}  // namespace provost
