// Standard normal numbers from random words, by Box and Muller's method. Logarithm, sine and square root
// are written out, since a library's differ between platforms and branch on their argument. Each is right to
// about 1e-7.
#pragma once

#include "maths/lanes.h"

namespace privface {

// For x > 0: a first guess from the exponent's bits, then Newton's steps.
template <class L>
PRIVFACE_INLINE typename L::F inverse_sqrt(typename L::F x) {
  using F = typename L::F;
  F y = bits_as<F>(0x5f375a86u - (bits_as<typename L::U>(x) >> 1));
  for (int step = 0; step < 3; ++step) y += y * (0.5f - 0.5f * x * y * y);
  return y;
}

// For x > 0, as 2^exponent (1 + f) with 1 + f between the roots of 1/2 and 2. The polynomial is Cephes's.
template <class L>
PRIVFACE_INLINE typename L::F natural_log(typename L::F x) {
  using F = typename L::F;
  using I = typename L::I;
  constexpr int32_t kRootOfHalf = 0x3f3504f3;
  const I shifted = bits_as<I>(x) - kRootOfHalf;
  const F exponent = L::to_float(shifted >> 23);
  const F f = bits_as<F>((shifted & 0x7fffff) + kRootOfHalf) - 1.0f;
  const F f2 = f * f, f3 = f2 * f;
  const F low = 3.3333331174e-1f + f * -2.4999993993e-1f + f2 * 2.0000714765e-1f;
  const F middle = -1.6668057665e-1f + f * 1.4249322787e-1f + f2 * -1.2420140846e-1f;
  const F high = 1.1676998740e-1f + f * -1.1514610310e-1f + f2 * 7.0376836292e-2f;
  return (f3 * (low + f3 * (middle + f3 * high)) - 0.5f * f2 + f) + exponent * 0.693147181f;
}

// sin(t pi / 2) for t in [0, 1], by Taylor's series.
template <class F>
PRIVFACE_INLINE F quarter_sine(F t) {
  const F t2 = t * t, t4 = t2 * t2;
  return t * ((1.570796327f - t2 * 0.645964098f) + t4 * ((7.969262625e-2f - t2 * 4.681754135e-3f) +
                                                         t4 * (1.604411848e-4f - t2 * 3.598843235e-6f)));
}

// The word's low 23 bits as the middle of one of 2^23 equal parts of (0, 1).
template <class L>
PRIVFACE_INLINE typename L::F open_unit(typename L::U word) {
  return L::to_float(bits_as<typename L::I>((word & 0x7fffffu) << 1 | 1u)) * 0x1p-24f;
}

// Two independent numbers, never 0. Bits 31 and 30 of the angle's word are their signs.
template <class L>
PRIVFACE_INLINE void normal_pair(typename L::U radius_word, typename L::U angle_word, typename L::F& first,
                                 typename L::F& second) {
  using F = typename L::F;
  using U = typename L::U;
  const F square = -2.0f * natural_log<L>(open_unit<L>(radius_word));
  const F radius = square * inverse_sqrt<L>(square);
  const F turn = open_unit<L>(angle_word);
  first = bits_as<F>(bits_as<U>(radius * quarter_sine(1.0f - turn)) | (angle_word & 0x80000000u));
  second = bits_as<F>(bits_as<U>(radius * quarter_sine(turn)) | (angle_word << 1 & 0x80000000u));
}

}  // namespace privface
