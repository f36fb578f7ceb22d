// Colour conversion and the blockwise DCT of both layouts.
#pragma once

#include "maths/lanes.h"

namespace privface {

constexpr int kSide = 112;  // pixels along a crop
constexpr int kPixels = kSide * kSide;
constexpr int kCropBytes = 3 * kPixels;
constexpr int kBlocks = kSide / 8;  // along a crop, in the compact layout
constexpr int kChannels = 189;      // plane * 63 + 8 u + v - 1

enum class Layout : uint32_t { kCompact = 0, kDctdp = 1 };

PRIVFACE_INLINE constexpr int blocks_along(Layout layout) {
  return layout == Layout::kCompact ? kBlocks : kSide;
}

PRIVFACE_INLINE constexpr size_t coefficient_count(Layout layout) {
  return kChannels * blocks_along(layout) * blocks_along(layout);
}

// One plane of full-range JPEG YCbCr, less 128. Working from differences keeps grey's chroma exactly 0.
// r, g and b may share a bias, as long as they are still exact; it changes no bit.
template <class F>
PRIVFACE_INLINE F ycbcr(int plane, F r, F g, F b, float bias = 0) {
  const float red = plane == 0 ? 0.299f : plane == 1 ? -0.168735892f : 0.5f;
  const float blue = plane == 0 ? 0.114f : plane == 1 ? 0.5f : -0.081312411f;
  const F colour = (r - g) * red + (b - g) * blue;
  return plane == 0 ? (g - (bias + 128)) + colour : colour;
}

PRIVFACE_INLINE constexpr double cos_sixteenth(int k) {  // cos(k pi / 16)
  constexpr double quadrant[9] = {1.0,
                                  0.98078528040323044913,
                                  0.92387953251128675613,
                                  0.83146961230254523708,
                                  0.70710678118654752440,
                                  0.55557023301960222474,
                                  0.38268343236508977173,
                                  0.19509032201612826785,
                                  0.0};
  k = k % 32 > 16 ? 32 - k % 32 : k % 32;
  return k > 8 ? -quadrant[16 - k] : quadrant[k];
}

// The orthonormal 8-point DCT-II in place, by the Arai-Agui-Nakajima factorisation.
template <class F>
PRIVFACE_INLINE void dct8(F* x) {
  constexpr double c1 = cos_sixteenth(1), c2 = cos_sixteenth(2), c3 = cos_sixteenth(3), c4 = cos_sixteenth(4),
                   c5 = cos_sixteenth(5), c6 = cos_sixteenth(6), c7 = cos_sixteenth(7);
  const F s0 = x[0] + x[7], s1 = x[1] + x[6], s2 = x[2] + x[5], s3 = x[3] + x[4];
  const F d0 = x[0] - x[7], d1 = x[1] - x[6], d2 = x[2] - x[5], d3 = x[3] - x[4];

  const F outer = s0 + s3, inner = s1 + s2, slope = s0 - s3;
  const F turned = ((s1 - s2) + slope) * float(c4);
  x[0] = (outer + inner) * float(c4 / 2);
  x[4] = (outer - inner) * float(c4 / 2);
  x[2] = (slope + turned) * float(0.25 / c2);
  x[6] = (slope - turned) * float(0.25 / c6);

  const F near = d3 + d2, middle = (d2 + d1) * float(c4), far = d1 + d0;
  const F shared = (near - far) * float(c6);
  const F low = far * float(c2 + c6) + shared, high = near * float(c2 - c6) + shared;
  const F sum = d0 + middle, difference = d0 - middle;
  x[1] = (sum + low) * float(0.25 / c1);
  x[7] = (sum - low) * float(0.25 / c7);
  x[5] = (difference + high) * float(0.25 / c5);
  x[3] = (difference - high) * float(0.25 / c3);
}

// In the dctdp layout, upsampling and DCT along one axis fold into three taps: frequency k of block b is
// the sum over j of weight[k][j][b] * pixel[b + j - 1]. Taps that fall outside the crop are zero.
struct Taps {
  float weight[8][3][kSide];
};

constexpr Taps fold_taps() {
  Taps taps{};
  for (int k = 0; k < 8; ++k) {
    for (int b = 0; b < kSide; ++b) {
      double sum[4] = {};
      for (int i = 0; i < 8; ++i) {
        const int position = (8 * b + i) * (kSide - 1), unit = 8 * kSide - 1;  // corners aligned
        const double basis = 0.5 * cos_sixteenth(k == 0 ? 4 : (2 * i + 1) * k);
        const double fraction = double(position % unit) / unit;
        sum[position / unit - b + 1] += basis * (1 - fraction);
        sum[position / unit - b + 2] += basis * fraction;
      }
      // A block without a kink has no even frequencies: make those exactly zero.
      for (int j = 0; j < 3; ++j) taps.weight[k][j][b] = sum[j] * sum[j] < 1e-24 ? 0.0f : float(sum[j]);
    }
  }
  return taps;
}

template <class F, class Weight>
PRIVFACE_INLINE F apply_taps(F before, F here, F after, Weight w0, Weight w1, Weight w2) {
  return (before * w0 + here * w1) + after * w2;
}

}  // namespace privface
