// The local provider, and those of the config beside it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "contract/fleet.h"
#include "contract/operator_settings.h"
#include "execution/providers/local/local_provider.h"
#include "execution/providers/remote/settings.h"

namespace provost {

class Outpost;
class Station;
struct OutpostNote;

class ProviderFleet final : public Provider, public Fleet {
 public:
  using Settings = std::function<std::shared_ptr<const OperatorSettings>()>;

  // `folder` is its own. It contacts no provider before it returns. A lone daemon has no `commons`.
  ProviderFleet(LocalProvider& local, FleetSettings settings, const std::string& folder,
                Settings operators, FleetCommons* commons = nullptr);
  ProviderFleet(const ProviderFleet&) = delete;
  ProviderFleet& operator=(const ProviderFleet&) = delete;
  ~ProviderFleet() override;

  std::string name() const override { return local_.name(); }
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
  FileStore& files() override { return local_.files(); }
  ImageStore& images() override { return local_.images(); }
  void stop(const std::string& environment_id) override;
  std::optional<std::string> find_files(const std::string& environment_id) override;
  void destroy(const std::string& environment_id) override;
  std::vector<std::string> list() override;
  std::vector<Finding> diagnose() override;

  void place(EnvironmentSpec& spec, Isolation least, bool is_living) override;
  std::string default_image(const std::string& provider) const override;
  void require_fit(const EnvironmentSpec& spec) const override;
  void place_check(EnvironmentSpec& spec) const override;
  void gather_files(const std::string& environment_id) override;
  std::unique_ptr<LivingEnvironment> open_files(
      const std::string& environment_id, const EnvironmentSpec& spec,
      const std::optional<NetworkSetUp>& network) override;
  std::optional<Time> files_lost_after(const std::string& environment_id) override;
  void keep_memory(const std::string& environment_id, const std::string& snapshot_id) override;
  std::set<std::string> within_reach(const std::set<std::string>& environment_ids) override;
  void adopt(const std::set<std::string>& environment_ids) override;
  void sweep() override;
  void follow_states() override;
  std::vector<ProviderDescriptor> descriptors() const override;
  ProviderDescriptor descriptor(const std::string& provider) const override;
  ProviderDescriptor inspect(const std::string& provider) override;
  void set_state(const std::string& provider, ProviderState state) override;
  std::optional<std::pair<FilesDigest, FilesDigest>> export_digests(
      const std::string& environment_id) override;
  ProviderHoldings holdings_of(const std::string& provider, bool drops_systems) override;

 private:
  Station* find_station(const std::string& provider) const;
  Station& station(const std::string& provider) const;
  std::vector<std::string> unmet_by(const std::string& provider, const EnvironmentSpec& spec,
                                    Isolation least) const;

  void read_notes();
  std::shared_ptr<Outpost> restore_outpost(const std::string& environment_id, OutpostNote note);
  // With `commons_`, at the start.
  void join_replicas();
  std::shared_ptr<Outpost> find_outpost(const std::string& environment_id);
  std::shared_ptr<Outpost> add_outpost(const std::string& environment_id,
                                       const EnvironmentSpec& spec, bool is_living);
  std::optional<OutpostNote> memory_of(const std::string& snapshot_id) const;
  void drop_stale_memories() const;

  LocalProvider& local_;
  FleetSettings settings_;
  std::string outposts_folder_;
  std::string memories_folder_;
  Settings operators_;
  FleetCommons* commons_;
  std::mutex setting_state_;
  std::unique_ptr<StreamWatcher> watcher_ = std::make_unique<StreamWatcher>();
  std::map<std::string, std::unique_ptr<Station>> stations_;

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Outpost>> outposts_;
};

}  // namespace provost
