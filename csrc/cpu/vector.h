// The widest lanes of the instruction set being compiled. For *_target.cpp files only.
#pragma once

#include <utility>

#include "maths/lanes.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

namespace privface::PRIVFACE_TARGET {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

struct Vector {
  typedef float F __attribute__((vector_size(4 * kLanes)));
  typedef int32_t I __attribute__((vector_size(4 * kLanes)));
  typedef uint32_t U __attribute__((vector_size(4 * kLanes)));
  static PRIVFACE_INLINE F to_float(I x) { return __builtin_convertvector(x, F); }
  static PRIVFACE_INLINE I truncate(F x) { return __builtin_convertvector(x, I); }

  template <int Bits>
  static PRIVFACE_INLINE U rotate(U x) {
#if defined(__AVX2__) && !defined(__AVX512F__)
    if (Bits % 8 == 0) {  // one byte shuffle instead of two shifts and an or
      const U order = U{0, 4, 8, 12, 0, 4, 8, 12} * 0x01010101u + Scalar::rotate<Bits>(0x03020100u);
      return U(_mm256_shuffle_epi8(__m256i(x), __m256i(order)));
    }
#endif
    return (x << Bits) | (x >> (32 - Bits));
  }
};

template <class V>
PRIVFACE_INLINE V load(const void* from) {
  V value;
  memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
PRIVFACE_INLINE void store(void* to, V value) {
  memcpy(to, &value, sizeof value);
}

// Stores lanes that already fit in an int8.
PRIVFACE_INLINE void store_bytes(int8_t* to, Vector::I x) {
#if defined(__AVX512F__)
  store(to, _mm512_maskz_cvtepi32_epi8(0xffff, __m512i(x)));
#elif defined(__AVX2__)
  const __m128i halves =
      _mm_packs_epi32(_mm256_castsi256_si128(__m256i(x)), _mm256_extracti128_si256(__m256i(x), 1));
  store(to, _mm_cvtsi128_si64(_mm_packs_epi16(halves, halves)));
#elif defined(__SSE2__)
  const __m128i halves = _mm_packs_epi32(__m128i(x), __m128i(x));
  store(to, _mm_cvtsi128_si32(_mm_packs_epi16(halves, halves)));
#else
  typedef int8_t Bytes __attribute__((vector_size(kLanes)));
  store(to, __builtin_convertvector(x, Bytes));
#endif
}

// The vector whose lane i is lane(i).
template <class Lane, int... Index>
PRIVFACE_INLINE Vector::U from_lanes(Lane lane, std::integer_sequence<int, Index...>) {
  return Vector::U{lane(Index)...};
}

template <class Lane>
PRIVFACE_INLINE Vector::U from_lanes(Lane lane) {
  return from_lanes(lane, std::make_integer_sequence<int, kLanes>{});
}

PRIVFACE_INLINE Vector::U lane_numbers() {
  return from_lanes([](int lane) { return uint32_t(lane); });
}

}  // namespace privface::PRIVFACE_TARGET
