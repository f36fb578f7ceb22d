#pragma once

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>
#include <vector>

namespace privface {

// Calls work(item, worker) for each item, on up to `threads` threads of which the caller is worker 0.
// `work` must not throw. The threads last for one call, so a fork finds no pool to inherit; starting one
// costs tens of microseconds, so ask for no more than the job repays.
template <class Work>
void parallel_for(size_t items, size_t threads, const Work& work) {
  std::atomic<size_t> next{0};
  const auto drain = [&](size_t worker) {
    for (size_t item; (item = next.fetch_add(1, std::memory_order_relaxed)) < items;) work(item, worker);
  };
  std::vector<std::thread> others;
  if (threads > 1) others.reserve(threads);
  try {
    for (size_t worker = 1; worker < std::min(threads, items); ++worker) others.emplace_back(drain, worker);
  } catch (const std::system_error&) {
    // At the process's thread limit, the threads that did start share the items.
  }
  drain(0);
  for (std::thread& other : others) other.join();
}

}  // namespace privface
