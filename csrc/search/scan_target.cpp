#include <cstring>

#include "search/scan.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace privface::search::PRIVFACE_TARGET {
namespace {

// kWide vectors of rows times kTile queries of sums must fit the registers.
#if defined(__AVX512BW__)
constexpr size_t kLanes = 16, kWide = 4;
#elif defined(__AVX2__)
constexpr size_t kLanes = 8, kWide = 2;
#else
constexpr size_t kLanes = 4, kWide = 2;
#endif
constexpr size_t kPrefetch = 4096;  // bytes ahead

using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
using Floats = float __attribute__((vector_size(4 * kLanes)));

template <class T>
T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// In each lane, `sum` plus the dot product of four unsigned bytes of `rows` and four signed of `query`.
Ints dot(Ints sum, Ints rows, Ints query) {
#if defined(__AVX512BW__)
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(rows), "v"(query));  // index.cpp checks for VNNI
  return sum;
#elif defined(__AVX2__)
  const __m256i pairs = _mm256_maddubs_epi16((__m256i)rows, (__m256i)query);
  return sum + (Ints)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
#else
  using Shorts = int16_t __attribute__((vector_size(4 * kLanes)));
  using Words = uint16_t __attribute__((vector_size(4 * kLanes)));
  using Unsigned = uint32_t __attribute__((vector_size(4 * kLanes)));
  const Shorts even = (Shorts)((Words)rows & 255) * ((Shorts)((Words)query << 8) >> 8);
  const Ints pairs = (Ints)(even + (Shorts)((Words)rows >> 8) * ((Shorts)query >> 8));
  return sum + (pairs >> 16) + ((Ints)((Unsigned)pairs << 16) >> 16);
#endif
}

// A bit for each lane that reaches the floor.
unsigned reaching(Floats bounds, float floor) {
#if defined(__AVX512BW__)
  return _mm512_cmp_ps_mask(bounds, _mm512_set1_ps(floor), _CMP_GE_OQ);
#elif defined(__AVX2__)
  return _mm256_movemask_ps((__m256)(bounds >= floor));
#else
  const Ints bits = (bounds >= floor) & Ints{1, 2, 4, 8};
  return bits[0] | bits[1] | bits[2] | bits[3];
#endif
}

template <size_t kQueries>
void scan_tile(const Codes& codes, const Probe* probes, size_t first, Visit visit, void* context) {
  const Probe* tile = probes + first;
  for (size_t row = 0; row < codes.panels * kPanel; row += kWide * kLanes) {
    const uint8_t* values = codes.values + (row / kPanel * codes.steps * kPanel + row % kPanel) * kStep;
    Ints sums[kQueries][kWide];
    for (size_t q = 0; q < kQueries; ++q)
      for (size_t w = 0; w < kWide; ++w) sums[q][w] = Ints{} + tile[q].start;

    for (size_t step = 0; step < codes.steps; ++step, values += kPanel * kStep) {
      for (size_t w = 0; w < kWide; ++w) {
        if (kQueries == 1 && w * sizeof(Ints) % 64 == 0)
          __builtin_prefetch(values + w * sizeof(Ints) + kPrefetch);
        const Ints rows = load<Ints>(values + w * sizeof(Ints));
        for (size_t q = 0; q < kQueries; ++q)
          sums[q][w] = dot(sums[q][w], rows, Ints{} + load<int32_t>(tile[q].values + step * kStep));
      }
    }

    uint64_t hits[kQueries] = {};
#pragma GCC unroll 4
    for (size_t w = 0; w < kWide; ++w) {
      const Floats scales = load<Floats>(codes.scales + row + w * kLanes);
      const Floats biases = load<Floats>(codes.biases + row + w * kLanes);
#pragma GCC unroll 4
      for (size_t q = 0; q < kQueries; ++q) {
        const Floats bounds = __builtin_convertvector(sums[q][w], Floats) * tile[q].scale * scales + biases;
        hits[q] |= uint64_t{reaching(bounds, tile[q].floor)} << (w * kLanes);
      }
    }
    for (size_t q = 0; q < kQueries; ++q)
      for (uint64_t bits = hits[q]; bits; bits &= bits - 1)
        visit(context, first + q, row + __builtin_ctzll(bits));
  }
}

template <size_t kRows>
void nearest_rows(const float* vectors, size_t dimension, const float* columns, size_t width, float* out) {
  Floats tops[kRows];
  for (Floats& top : tops) top = Floats{} - __builtin_inff();
  for (size_t column = 0; column < width; column += 2 * kLanes) {
    Floats sums[kRows][2] = {};
    for (size_t i = 0; i < dimension; ++i)
      for (size_t w = 0; w < 2; ++w) {
        const Floats values = load<Floats>(columns + i * width + column + w * kLanes);
        for (size_t r = 0; r < kRows; ++r) sums[r][w] += values * vectors[r * dimension + i];
      }
    for (size_t r = 0; r < kRows; ++r)
      for (const Floats& sum : sums[r]) tops[r] = tops[r] > sum ? tops[r] : sum;
  }
  for (size_t r = 0; r < kRows; ++r) {
    out[r] = tops[r][0];
    for (size_t lane = 1; lane < kLanes; ++lane) out[r] = out[r] > tops[r][lane] ? out[r] : tops[r][lane];
  }
}

}  // namespace

void nearest(const float* vectors, size_t count, size_t dimension, const float* columns, size_t width,
             float* out) {
  size_t row = 0;
  for (; row + 4 <= count; row += 4)
    nearest_rows<4>(vectors + row * dimension, dimension, columns, width, out + row);
  for (; row < count; ++row) nearest_rows<1>(vectors + row * dimension, dimension, columns, width, out + row);
}

void scan(const Codes& codes, const Probe* probes, size_t count, Visit visit, void* context) {
  size_t first = 0;
  for (; first + kTile <= count; first += kTile) scan_tile<kTile>(codes, probes, first, visit, context);
  for (; first < count; ++first) scan_tile<1>(codes, probes, first, visit, context);
}

}  // namespace privface::search::PRIVFACE_TARGET
