#pragma once

#include <cstddef>
#include <cstring>

namespace privface {

inline void wipe(void* data, size_t size) {
  std::memset(data, 0, size);
  asm volatile("" : : "r"(data) : "memory");  // or the compiler would drop a store that nothing reads
}

}  // namespace privface
