// The maths in this folder is written once over a "lanes" type, which says what one value is: a scalar in
// a CUDA thread, a compiler vector on a CPU. It uses only integer operations and IEEE 754 additions,
// multiplications and conversions, in a fixed order, so every target computes the same bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

// Forced inlining also keeps the linker from sharing a copy between instruction sets.
#ifdef __CUDACC__
#define PRIVFACE_INLINE __host__ __device__ __forceinline__
#else
#define PRIVFACE_INLINE inline __attribute__((always_inline))
#endif

#if defined(__CUDA_ARCH__)
#define PRIVFACE_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define PRIVFACE_UNROLL
#else
#define PRIVFACE_UNROLL _Pragma("GCC unroll 32")
#endif

namespace privface {

struct Scalar {
  using F = float;
  using I = int32_t;
  using U = uint32_t;
  static PRIVFACE_INLINE F to_float(I x) { return static_cast<F>(x); }
  static PRIVFACE_INLINE I truncate(F x) { return static_cast<I>(x); }
  template <int Bits>
  static PRIVFACE_INLINE U rotate(U x) {
    return (x << Bits) | (x >> (32 - Bits));
  }
};

template <class To, class From>
PRIVFACE_INLINE To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Compiles to min and max instructions, not to branches.
template <class T>
PRIVFACE_INLINE T clamp(T x, T low, T high) {
  x = x > low ? x : low;
  return x < high ? x : high;
}

}  // namespace privface
