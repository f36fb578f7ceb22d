// From a coefficient and 32 random bits to an output. docs/privacy.md gives the argument, and
// tests/kernels/test_privacy.py counts the outputs of all 2^32 words.
#pragma once

#include "maths/lanes.h"

namespace privface {

// The sampler runs at a rate this much below the budget of one grid step. The slope of the logarithm
// below is within 6e-5 of the truth, so the odds of neighbouring outputs are off by 1.2e-4 at most; the
// rest covers float rounding.
constexpr double kRateMargin = 1.0 / 2048;

// With a = exp(-rate), two-sided geometric noise has P(|n| >= k) = 2 a^k / (1 + a). For u uniform in
// (0, 1) that makes |n| = floor(scale * -log2(u) + shift).
struct Sampler {
  float scale;  // ln(2) / rate
  float shift;  // ln(2 / (1 + a)) / rate
};

// Rounds to the grid and clips to `span` steps, centred on zero. The span rides in the low byte of the
// gain, which moves the gain by under 2^-15 and saves a third stream of parameters.
template <class L>
PRIVFACE_INLINE typename L::I to_grid(typename L::F coefficient, typename L::F gain, typename L::F offset) {
  using I = typename L::I;
  const I span = bits_as<I>(gain) & 0xff;
  return L::truncate(clamp(coefficient * gain + offset, typename L::F{}, L::to_float(span))) - (span >> 1);
}

// Bit 31 of the word is the sign and the rest is u. If the low 16 bits are all zero (which takes in
// u = 0), bits 16 to 23 are the output instead, so that every output is possible for every input.
template <class L>
PRIVFACE_INLINE typename L::I add_noise(typename L::I value, typename L::U word, Sampler sampler) {
  using F = typename L::F;
  using I = typename L::I;
  const I u = bits_as<I>(L::to_float(bits_as<I>(word & 0x7fffffffu)));
  const F f = bits_as<F>((u & 0x7fffff) | 0x3f800000) - 1.0f;
  const F f2 = f * f;  // log2(1 + f), in halves that run side by side
  const F log2_mantissa =
      f * (1.442619898f - f * 0.718624541f) +
      (f2 * f) * ((0.458335807f - f * 0.277679095f) + f2 * (0.120439491f - f * 0.025091561f));
  const F depth = L::to_float((127 + 31) - (u >> 23)) - log2_mantissa;
  const auto magnitude = bits_as<typename L::U>(depth * sampler.scale + sampler.shift);
  const I noise = L::truncate(bits_as<F>(magnitude | (word & 0x80000000u)));
  const I noisy = clamp<I>(value + noise, I{} - 128, I{} + 127);
  return (word & 0xffffu) == 0 ? bits_as<I>(word << 8) >> 24 : noisy;
}

template <class L>
PRIVFACE_INLINE typename L::I perturb(typename L::F coefficient, typename L::F gain, typename L::F offset,
                                      typename L::U word, Sampler sampler) {
  using I = typename L::I;
  const I output = add_noise<L>(to_grid<L>(coefficient, gain, offset), word, sampler);
  return (bits_as<I>(gain) & 0xff) == 0 ? I{} : output;  // no span, no budget: always 0
}

}  // namespace privface
