// What imports and builds that are under way lay claim to. Safe to use from many threads.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace provost {

class LayerClaims {
 public:
  // Keeps layers from being collected, whether or not they exist yet.
  class Hold {
   public:
    explicit Hold(LayerClaims& claims) : claims_(claims) {}
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();

    void add(const std::vector<std::string>& layers);

   private:
    LayerClaims& claims_;
    std::vector<std::string> layers_;
  };

  // The sole right to make what `key` names. `check` is called while it waits for that.
  class Turn {
   public:
    Turn(LayerClaims& claims, std::string key, const std::function<void()>& check);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    LayerClaims& claims_;
    std::string key_;
  };

  // No hold changes until `work` returns.
  void with_held(const std::function<void(const std::set<std::string>& layers)>& work);

 private:
  std::mutex holds_mutex_;
  std::multiset<std::string> held_;

  std::mutex turns_mutex_;
  std::condition_variable turn_ended_;
  std::set<std::string> turns_;
};

}  // namespace provost
