#include "cpu/kernels.h"
#include "cpu/vector.h"

namespace privface::PRIVFACE_TARGET {
namespace {

using F = Vector::F;
using I = Vector::I;
using U = Vector::U;

constexpr Taps kTaps = fold_taps();

// ---- Noise

constexpr int kSets = 16 / kLanes;  // vectors of blocks in a group
constexpr int kSideBySide = 2;      // vectors of blocks computed together

// Hands sink(index, words) the random words of N vectors of blocks, starting from vector `set`.
template <int N, class Sink>
PRIVFACE_INLINE void draw_sets(const NoiseKey& key, uint64_t face, size_t set, const Sink& sink) {
  U counters[N], words[N][16];
  for (int n = 0; n < N; ++n) counters[n] = lane_numbers() + uint32_t((set + n) * kLanes);
  chacha20<Vector, N>(key, face, counters, words);
  for (int n = 0; n < N; ++n) {
    const size_t first = (set + n) / kSets * kGroup + (set + n) % kSets * kLanes;
    for (int w = 0; w < 16; ++w) sink(first + 16 * w, words[n][w]);
  }
}

// The same for the coefficients [first, first + count), which are whole groups.
template <class Sink>
PRIVFACE_INLINE void draw(const NoiseKey& key, uint64_t face, size_t first, size_t count, const Sink& sink) {
  size_t set = first / kGroup * kSets;
  const size_t end = (first + count) / kGroup * kSets;
  for (; set + kSideBySide <= end; set += kSideBySide) draw_sets<kSideBySide>(key, face, set, sink);
  if (kSets % kSideBySide != 0 && set < end) draw_sets<1>(key, face, set, sink);
}

// `coefficients` and `out` start at coefficient `first`.
void perturb_groups(const MechanismView& mechanism, const NoiseKey& key, uint64_t face, size_t first,
                    size_t count, const float* coefficients, int8_t* out) {
  const float *gain = mechanism.gain, *offset = mechanism.offset;
  const Sampler sampler = mechanism.sampler;
  draw(key, face, first, count, [=](size_t i, U word) {
    const I value = perturb<Vector>(load<F>(coefficients + (i - first)), load<F>(gain + i),
                                    load<F>(offset + i), word, sampler);
    store_bytes(out + (i - first), value);
  });
}

// ---- The compact layout: one block a lane

// words[w] takes bytes 4 w to 4 w + 3 of each block's 24, for the blocks that start at `row`.
PRIVFACE_INLINE void split_blocks(const uint8_t* row, U* words) {
  // Each 128 bits of a vector serve four blocks, by 4x4 transposes that every instruction set does well.
  const auto block = [&](int b, int at) {
    return load_quads([&](int quad) { return row + 24 * (4 * quad + b < kBlocks ? 4 * quad + b : 0) + at; });
  };
  U a = block(0, 0), b = block(1, 0), c = block(2, 0), d = block(3, 0);
  U ab = zip<1, 0>(a, b), cd = zip<1, 0>(c, d);
  words[0] = zip<2, 0>(ab, cd), words[1] = zip<2, 1>(ab, cd);
  ab = zip<1, 1>(a, b), cd = zip<1, 1>(c, d);
  words[2] = zip<2, 0>(ab, cd), words[3] = zip<2, 1>(ab, cd);
  ab = zip<1, 1>(block(0, 8), block(1, 8)), cd = zip<1, 1>(block(2, 8), block(3, 8));
  words[4] = zip<2, 0>(ab, cd), words[5] = zip<2, 1>(ab, cd);
}

// Transforms a row of blocks into out[plane * 64 + 8 u + v][block], where bit plane * 8 + v is `wanted`.
void transform_block_row(const uint8_t* pixels, uint32_t wanted, float* out) {
  for (int start = 0; start < kBlocks; start += kLanes) {
    const int first = kLanes < kBlocks && start + kLanes > kBlocks ? kBlocks - kLanes : start;
    F across[24][8];  // plane * 8 + v, y
    for (int y = 0; y < 8; ++y) {
      U words[6];
      const uint8_t* row = pixels + 3 * (y * kSide + 8 * first);
      split_blocks(row, words);
      // The same pixels of the next crop: a large batch is in main memory, and read out of order.
      for (int at = 0; at < 24 * kLanes; at += 64) {
        __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(row) + kCropBytes + at),
                           0, 2);
      }
      F bytes[24];
      PRIVFACE_UNROLL
      for (int i = 0; i < 24; ++i) bytes[i] = Vector::to_float(I(words[i / 4] >> 8 * (i % 4) & 0xffu));
      PRIVFACE_UNROLL
      for (int plane = 0; plane < 3; ++plane) {
        if (!(wanted >> 8 * plane & 0xff)) continue;
        F line[8];
        PRIVFACE_UNROLL
        for (int x = 0; x < 8; ++x) line[x] = ycbcr(plane, bytes[3 * x], bytes[3 * x + 1], bytes[3 * x + 2]);
        dct8(line);
        PRIVFACE_UNROLL
        for (int v = 0; v < 8; ++v) across[8 * plane + v][y] = line[v];
      }
    }
    for (uint32_t rest = wanted; rest; rest &= rest - 1) {
      const int column = __builtin_ctz(rest);
      F line[8];
      PRIVFACE_UNROLL
      for (int y = 0; y < 8; ++y) line[y] = across[column][y];
      dct8(line);
      PRIVFACE_UNROLL
      for (int u = 0; u < 8; ++u) store(out + (column / 8 * 64 + 8 * u + column % 8) * 16 + first, line[u]);
    }
  }
}

void transform_compact(const uint8_t* crop, Scratch& scratch, float* out) {
  for (int row = 0; row < kBlocks; ++row) {
    transform_block_row(crop + row * (kCropBytes / kBlocks), 0xffffff, scratch.pixels);
    for (int channel = 0; channel < kChannels; ++channel) {
      const float* blocks = scratch.pixels + (channel + channel / 63 + 1) * 16;
      memcpy(out + (channel * kBlocks + row) * kBlocks, blocks, kBlocks * sizeof(float));
    }
  }
}

void protect_compact(const MechanismView& mechanism, const NoiseKey& key, uint64_t face, const uint8_t* crop,
                     Scratch& scratch, int8_t* out) {
  const Pick* picks = mechanism.picks;
  for (int row = 0; row < kBlocks; ++row) {
    const size_t begin = mechanism.row_start[row], end = mechanism.row_start[row + 1];
    if (begin == end) continue;
    transform_block_row(crop + row * (kCropBytes / kBlocks), mechanism.wanted[row], scratch.pixels);
#pragma GCC unroll 4
    for (size_t i = begin; i < end; ++i)
      scratch.coefficients[picks[i].target] = scratch.pixels[picks[i].source];
  }
  const size_t count = mechanism.count, padded = whole_groups(count);
  memset(scratch.coefficients + count, 0, (padded - count) * sizeof(float));
  auto* values = reinterpret_cast<int8_t*>(scratch.rows);
  perturb_groups(mechanism, key, face, 0, padded, scratch.coefficients, values);
  memcpy(out, values, count);
}

// ---- The dctdp layout: one column a lane

template <int Plane>
void convert_plane(const uint8_t* __restrict crop, float* __restrict pixels) {
  for (int i = 0; i < kPixels; ++i)
    pixels[i] = ycbcr<float>(Plane, crop[3 * i], crop[3 * i + 1], crop[3 * i + 2]);
}

// Leaves horizontal frequency v of one plane in scratch.rows, between two rows of zeros.
void transform_across(const uint8_t* crop, int plane, int v, Scratch& scratch) {
  float *pixels = scratch.pixels + 16, *rows = scratch.rows + kSide;
  if (scratch.crop != crop || scratch.plane != plane) {
    (plane == 0 ? convert_plane<0> : plane == 1 ? convert_plane<1> : convert_plane<2>)(crop, pixels);
    scratch.crop = crop, scratch.plane = plane;
    pixels[-1] = pixels[kPixels] = 0;
    memset(rows - kSide, 0, kSide * sizeof(float));
    memset(rows + kPixels, 0, kSide * sizeof(float));
  }
  const auto& weight = kTaps.weight[v];
  for (int y = 0; y < kSide; ++y) {
    for (int x = 0; x < kSide; x += kLanes) {
      const float* here = pixels + y * kSide + x;
      store(rows + y * kSide + x,
            apply_taps(load<F>(here - 1), load<F>(here), load<F>(here + 1), load<F>(weight[0] + x),
                       load<F>(weight[1] + x), load<F>(weight[2] + x)));
    }
  }
}

void transform_down(const Scratch& scratch, int u, float* out) {
  for (int y = 0; y < kSide; ++y) {
    const float w0 = kTaps.weight[u][0][y], w1 = kTaps.weight[u][1][y], w2 = kTaps.weight[u][2][y];
    for (int x = 0; x < kSide; x += kLanes) {
      const float* here = scratch.rows + (y + 1) * kSide + x;
      store(out + y * kSide + x,
            apply_taps(load<F>(here - kSide), load<F>(here), load<F>(here + kSide), w0, w1, w2));
    }
  }
}

// Calls each(u, index of the channel's first coefficient) for the channels of one part.
template <class Each>
PRIVFACE_INLINE void each_channel(const uint8_t* crop, int part, Scratch& scratch, const Each& each) {
  const int plane = part / 8, v = part % 8;
  transform_across(crop, plane, v, scratch);
  for (int u = v == 0; u < 8; ++u) each(u, size_t(plane * 63 + 8 * u + v - 1) * kPixels);
}

// ---- Entry points

void transform(Layout layout, const uint8_t* crop, int part, Scratch& scratch, float* out) {
  if (layout == Layout::kCompact) return transform_compact(crop, scratch, out);
  each_channel(crop, part, scratch, [&](int u, size_t first) { transform_down(scratch, u, out + first); });
}

void protect(const MechanismView& mechanism, const NoiseKey& key, uint64_t face, const uint8_t* crop,
             int part, Scratch& scratch, int8_t* out) {
  if (mechanism.layout == Layout::kCompact) return protect_compact(mechanism, key, face, crop, scratch, out);
  static_assert(kPixels % kGroup == 0);
  each_channel(crop, part, scratch, [&](int u, size_t first) {
    transform_down(scratch, u, scratch.coefficients);
    perturb_groups(mechanism, key, face, first, kPixels, scratch.coefficients, out + first);
  });
}

void random_words(const NoiseKey& key, uint64_t face, size_t groups, uint32_t* out) {
  draw(key, face, 0, groups * kGroup, [=](size_t i, U word) { store(out + i, word); });
}

void count_outputs(Sampler sampler, int value, uint32_t top, uint64_t* counts) {
  constexpr int kRun = 2048;
  for (uint32_t low = 0; low < 1 << 24; low += kRun) {
    int32_t outputs[kRun], differ = 0;
    for (uint32_t i = 0; i < kRun; i += kLanes) {
      store(outputs + i, add_noise<Vector>(I{} + value, lane_numbers() + (top << 24 | low | i), sampler));
    }
    for (const int32_t output : outputs) differ |= output ^ outputs[0];
    if (!differ) {  // as in most runs
      counts[outputs[0] + 128] += kRun;
      continue;
    }
    for (const int32_t output : outputs) ++counts[output + 128];
  }
}

}  // namespace

extern const Kernels kernels{transform, protect, random_words, count_outputs};

}  // namespace privface::PRIVFACE_TARGET
