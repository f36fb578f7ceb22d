#include "capture/pixels.h"
#include "cpu/vector.h"

namespace privface::PRIVFACE_TARGET {
namespace {

constexpr int kSamples = kLanes / 2;  // in a vector
typedef uint64_t Words __attribute__((vector_size(8 * kSamples)));
typedef uint16_t Shorts __attribute__((vector_size(8 * kSamples)));
constexpr uint16_t kSampleOfField[] = {0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3,
                                       4, 4, 4, 4, 5, 5, 5, 5, 6, 6, 6, 6, 7, 7, 7, 7};

// As blend in resample.cpp.
PRIVFACE_INLINE Shorts blend(Shorts first, Shorts second, Shorts weight) {
  return ((first << 6) + (second - first) * weight + 8) >> 4;
}

// The fraction of each sample's position, in all four of its fields. It wraps around as the position moves.
PRIVFACE_INLINE Shorts fractions(int32_t start, int32_t step) {
  return load<Shorts>(kSampleOfField) * uint16_t(step) + uint16_t(start);
}

// Eight bytes for each sample.
PRIVFACE_INLINE Words gather(const uint8_t* pixel, const int32_t* offsets) {
  Words words = Words{} + load<uint64_t>(pixel + offsets[0]);
  PRIVFACE_UNROLL
  for (int sample = 1; sample < kSamples; ++sample) {
#if defined(__AVX512F__)
    words = Words(
        _mm512_mask_broadcastq_epi64(__m512i(words), 1 << sample, _mm_loadu_si64(pixel + offsets[sample])));
#else
    words[sample] = load<uint64_t>(pixel + offsets[sample]);
#endif
  }
  return words;
}

// Blends the two pixels that each word starts with.
PRIVFACE_INLINE Shorts blend_pairs(Words pairs, int pixel_bytes, Shorts weight) {
#if defined(__AVX2__)
  // Each field takes a channel of both pixels, and one instruction multiplies and adds them.
  const Words second_word = Words(load<Shorts>(kSampleOfField) % 2 * 0x0808);
  const Words order = second_word + 0x0303010102020000 + pixel_bytes * (kOnes << 8);
  const Shorts weights = weight << 8 | (64 - weight);
#if defined(__AVX512F__)
  const auto sums =
      _mm512_maddubs_epi16(_mm512_shuffle_epi8(__m512i(pairs), __m512i(order)), __m512i(weights));
#else
  const auto sums =
      _mm256_maddubs_epi16(_mm256_shuffle_epi8(__m256i(pairs), __m256i(order)), __m256i(weights));
#endif
  return (Shorts(sums) + 8) >> 4;
#else
  return blend(Shorts(spread(pairs)), Shorts(spread(pairs >> 8 * pixel_bytes)), weight);
#endif
}

void add_line(const Line& given, Fields* sums) {
  const Line line = given;
  alignas(64) int32_t offsets[Line::kMaxCount];
  const auto lanes = Vector::I(lane_numbers());
  for (int i = 0; i < line.count; i += kLanes) {
    const Vector::I x = line.x + (lanes + i) * line.dx, y = line.y + (lanes + i) * line.dy;
    const Vector::I within = lanes + i < line.count;
    store(offsets + i, ((y & within) >> 16) * line.stride + ((x & within) >> 16) * line.pixel_bytes);
  }
  Shorts x = fractions(line.x, line.dx), y = fractions(line.y, line.dy);
  for (int i = 0; i < line.count; i += kSamples) {
    const Shorts upper = blend_pairs(gather(line.pixel, offsets + i), line.pixel_bytes, x >> 10);
    const Shorts lower = blend_pairs(gather(line.below, offsets + i), line.pixel_bytes, x >> 10);
    store(sums + i, load<Words>(sums + i) + Words(blend(upper, lower, y >> 10)));
    x += uint16_t(kSamples * line.dx);
    y += uint16_t(kSamples * line.dy);
  }
}

// colour(first, second, third) gives red, green and blue in the three lowest bytes.
template <class Colour>
PRIVFACE_INLINE void store_as(const Fields* sums, int count, uint32_t unit, uint8_t* rgb, Colour colour) {
  constexpr int kRun = 128;
  for (int start = 0; start < count; start += kRun) {
    const int size = clamp(count - start, 0, kRun);
    uint32_t pixels[kRun];
    for (int i = 0; i < size; ++i) {
      const auto low = uint32_t(sums[start + i]), high = uint32_t(sums[start + i] >> 32);
      pixels[i] = colour((low & 0xffff) * unit, (high & 0xffff) * unit, (low >> 16) * unit);
    }
    // Each pixel's fourth byte is overwritten by the next.
    for (int i = 0; i < size - 1; ++i) store(rgb + 3 * (start + i), pixels[i]);
    memcpy(rgb + 3 * (start + size - 1), pixels + size - 1, 3);
  }
}

void store_rgb(const Fields* sums, int count, uint32_t unit, bool reversed, uint8_t* rgb) {
  const int first_shift = reversed ? 16 : 0, third_shift = 16 - first_shift;
  store_as(sums, count, unit, rgb, [=](uint32_t first, uint32_t second, uint32_t third) {
    const auto rounded = [](uint32_t value) { return (value + (1 << 19)) >> 20; };
    return rounded(first) << first_shift | rounded(second) << 8 | rounded(third) << third_shift;
  });
}

void store_yuv(const Fields* sums, int count, uint32_t unit, YuvToRgb to, uint8_t* rgb) {
  store_as(sums, count, unit, rgb, [=](int32_t first, int32_t second, int32_t third) {
    constexpr float kLevel = 1.0f / (1 << 20);
    const float y = (float(first) * kLevel - to.black) * to.luma_gain;
    const float u = float(second) * kLevel - 128, v = float(third) * kLevel - 128;
    const auto rounded = [](float value) { return uint32_t(clamp(int(value + 0.5f), 0, 255)); };
    return rounded(y + to.red_v * v) | rounded(y - to.green_u * u - to.green_v * v) << 8 |
           rounded(y + to.blue_u * u) << 16;
  });
}

template <int Step>
PRIVFACE_INLINE void pack_as(const uint8_t* y, const uint8_t* u, const uint8_t* v, int pairs,
                             uint32_t* __restrict out) {
  for (int i = 0; i < pairs; ++i) {
    const uint32_t chroma = u[Step * i] << 8 | v[Step * i] << 16;
    out[2 * i] = y[2 * i] | chroma;
    out[2 * i + 1] = y[2 * i + 1] | chroma;
  }
}

void pack_yuv(const uint8_t* y, const uint8_t* u, const uint8_t* v, int step, int pairs, uint32_t* out) {
  step == 1 ? pack_as<1>(y, u, v, pairs, out) : pack_as<2>(y, u, v, pairs, out);
}

void greys(const uint8_t* rgb, size_t count, uint8_t* __restrict out) {
  for (size_t i = 0; i < count; ++i)
    out[i] = uint8_t((77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2] + 128) >> 8);
}

void level(Levelling levelled, uint8_t* values, size_t count) {
  for (size_t i = 0; i < count; ++i) values[i] = levelled(values[i]);
}

}  // namespace

extern const PixelLoops loops = {add_line, store_rgb, store_yuv, pack_yuv, greys, level};

}  // namespace privface::PRIVFACE_TARGET
