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

constexpr float kByteBias = 1 << 23;  // from here on, a float's low bits count whole numbers

// kByteBias plus one byte of each word, which takes no conversion.
PRIVFACE_INLINE Vector::F biased_byte(Vector::U words, int byte) {
  const Vector::U bias = Vector::U{} + bits_as<uint32_t>(kByteBias);
#if defined(__AVX512F__)
  const Vector::U order = Vector::U{0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12, 0, 4, 8, 12} + uint32_t(byte);
  return Vector::F(
      _mm512_mask_shuffle_epi8(__m512i(bias), 0x1111111111111111, __m512i(words), __m512i(order)));
#else
#if defined(__AVX2__)
  if (byte == 1 || byte == 2) {  // one shuffle instead of a shift and a mask
    const Vector::U order = Vector::U{0, 4, 8, 12, 0, 4, 8, 12} + (0x80808000u + byte);
    return Vector::F(Vector::U(_mm256_shuffle_epi8(__m256i(words), __m256i(order))) | bias);
  }
#endif
  return Vector::F((words >> 8 * byte & 0xffu) | bias);
#endif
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

// The vector whose quad q, lanes 4 q to 4 q + 3, is the 16 bytes at address(q).
template <class Address>
PRIVFACE_INLINE Vector::U load_quads(Address address) {
#if defined(__AVX512F__)
  __m512i x = _mm512_zextsi128_si512(load<__m128i>(address(0)));
  x = _mm512_mask_broadcast_i32x4(x, 0x00f0, load<__m128i>(address(1)));
  x = _mm512_mask_broadcast_i32x4(x, 0x0f00, load<__m128i>(address(2)));
  return Vector::U(_mm512_mask_broadcast_i32x4(x, 0xf000, load<__m128i>(address(3))));
#elif defined(__AVX2__)
  return Vector::U(_mm256_set_m128i(load<__m128i>(address(1)), load<__m128i>(address(0))));
#else
  return load<Vector::U>(address(0));
#endif
}

template <int Run, int Half, int... Lane>
PRIVFACE_INLINE Vector::U zip(Vector::U a, Vector::U b, std::integer_sequence<int, Lane...>) {
  constexpr auto source = [](int i) {
    return i / Run % 2 * kLanes + i / 4 * 4 + 2 * Half + (Run == 1 ? i % 4 / 2 : i % 2);
  };
#ifdef __clang__
  return __builtin_shufflevector(a, b, source(Lane)...);
#else
  return __builtin_shuffle(a, b, Vector::I{source(Lane)...});
#endif
}

// Within each quad, interleaves the low or high half of a with that of b, `Run` lanes at a time.
template <int Run, int Half>
PRIVFACE_INLINE Vector::U zip(Vector::U a, Vector::U b) {
  return zip<Run, Half>(a, b, std::make_integer_sequence<int, kLanes>{});
}

PRIVFACE_INLINE Vector::U lane_numbers() {
  constexpr uint32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load<Vector::U>(numbers);
}

}  // namespace privface::PRIVFACE_TARGET
