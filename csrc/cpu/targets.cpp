#include "cpu/targets.h"

#include <atomic>
#include <iterator>

#include "core/error.h"

namespace privface {
namespace {

#define PRIVFACE_NAME(name) #name,
constexpr const char* kNames[] = {PRIVFACE_EACH_TARGET(PRIVFACE_NAME)};

int fastest() {
  int target = target_count() - 1;
  while (!target_runs(target)) --target;
  return target;
}

std::atomic<int> active{fastest()};

}  // namespace

int target_count() { return int(std::size(kNames)); }

const char* target_name(int target) { return kNames[target]; }

bool target_runs(int target) {
#ifdef __x86_64__
  __builtin_cpu_init();
#endif
#define PRIVFACE_AND_HAS(feature) &&__builtin_cpu_supports(feature)
#define PRIVFACE_IGNORE(flag)
#define PRIVFACE_RUNS(name) true PRIVFACE_FLAGS_##name(PRIVFACE_AND_HAS, PRIVFACE_IGNORE),
  const bool runs[] = {PRIVFACE_EACH_TARGET(PRIVFACE_RUNS)};
  return runs[target];
}

int active_target() { return active.load(std::memory_order_relaxed); }

void force_target(const char* name) {
  std::string usable;
  for (int target = 0; target < target_count(); ++target) {
    if (!target_runs(target)) continue;
    if (std::string(name) == kNames[target]) return active.store(target);
    usable += std::string(usable.empty() ? "" : ", ") + kNames[target];
  }
  throw Error(Error::kDevice,
              std::string("The target '") + name + "' does not run here. Choose from: " + usable + ".");
}

}  // namespace privface
