#include "cpu/kernels.h"
#include "cpu/vector.h"

namespace privface::PRIVFACE_TARGET {
namespace {

using F = Vector::F;
using I = Vector::I;
using U = Vector::U;

constexpr Taps kTaps = fold_taps();

// The address may lie beyond the array.
PRIVFACE_INLINE void prefetch(const void* from, size_t bytes_ahead) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(from) + bytes_ahead), 0, 2);
}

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
    // dctdp has 19 MB of gains and offsets, which no core's own cache holds.
    prefetch(gain + i, 4096), prefetch(offset + i, 4096);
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

// Stores the first `Count` frequencies of eight values, `stride` floats apart. The compiler drops the
// steps that only the others need.
template <int Count>
PRIVFACE_INLINE void store_dct(F* values, float* out, int stride) {
  dct8(values);
  PRIVFACE_UNROLL
  for (int k = 0; k < Count; ++k) store(out + k * stride, values[k]);
}

constexpr int kFew = 2;  // frequencies along each axis; learned profiles seldom keep more of the chroma

// The horizontal DCT of kLanes blocks, into across[column][y].
template <int ChromaCount>
void transform_rows(const uint8_t* blocks, F (*across)[8]) {
  for (int y = 0; y < 8; ++y) {
    U words[6];
    const uint8_t* row = blocks + 3 * y * kSide;
    split_blocks(row, words);
    // The same pixels of the next crop: a large batch is in main memory, and read out of order.
    for (int at = 0; at < 24 * kLanes; at += 64) prefetch(row, kCropBytes + at);
    const auto byte = [&](int i) { return biased_byte(words[i / 4], i % 4); };
    F planes[3][8];
    PRIVFACE_UNROLL
    for (int x = 0; x < 8; ++x) {
      const F r = byte(3 * x), g = byte(3 * x + 1), b = byte(3 * x + 2);
      PRIVFACE_UNROLL
      for (int plane = 0; plane < 3; ++plane) planes[plane][x] = ycbcr(plane, r, g, b, kByteBias);
    }
    store_dct<8>(planes[0], reinterpret_cast<float*>(&across[0][y]), 8 * kLanes);
    store_dct<ChromaCount>(planes[1], reinterpret_cast<float*>(&across[8][y]), 8 * kLanes);
    store_dct<ChromaCount>(planes[2], reinterpret_cast<float*>(&across[16][y]), 8 * kLanes);
  }
}

// Writes heights[column] lines for each column of a row of blocks, and returns their end. It may write on
// for up to seven lines.
float* transform_block_row(const uint8_t* pixels, const uint8_t* heights, float* lines) {
  uint32_t wanted = 0;
  for (int column = 0; column < kColumns; ++column) wanted |= uint32_t(heights[column] > 0) << column;
  constexpr uint32_t kFineChroma = (0xffu << kFew & 0xffu) * 0x010100;
  float* out = lines;
  for (int start = 0; wanted && start < kBlocks; start += kLanes) {
    const int first = kLanes < kBlocks && start + kLanes > kBlocks ? kBlocks - kLanes : start;
    F across[kColumns][8];
    (wanted & kFineChroma ? transform_rows<8> : transform_rows<kFew>)(pixels + 24 * first, across);
    out = lines;
    for (uint32_t rest = wanted; rest; rest &= rest - 1) {
      const int column = __builtin_ctz(rest);
      F down[8];
      PRIVFACE_UNROLL
      for (int y = 0; y < 8; ++y) down[y] = across[column][y];
      if (heights[column] <= kFew) {
        store_dct<kFew>(down, out + first, kLine);
      } else {
        store_dct<8>(down, out + first, kLine);
      }
      out += heights[column] * kLine;
    }
  }
  return out;
}

void transform_compact(const uint8_t* crop, Scratch& scratch, float* out) {
  uint8_t heights[kColumns];
  memset(heights, 8, sizeof heights);
  for (int row = 0; row < kBlocks; ++row) {
    transform_block_row(crop + row * (kCropBytes / kBlocks), heights, scratch.lines);
    for (int channel = 0; channel < kChannels; ++channel) {
      const int first = (channel * kBlocks + row) * kBlocks;
      const Position at(first);
      memcpy(out + first, scratch.lines + (8 * at.column + at.u) * kLine, kBlocks * sizeof(float));
    }
  }
}

void protect_compact(const MechanismView& mechanism, const NoiseKey& key, uint64_t face, const uint8_t* crop,
                     Scratch& scratch, int8_t* out) {
  float* lines = scratch.lines;
  for (int row = 0; row < kBlocks; ++row)
    lines = transform_block_row(crop + row * (kCropBytes / kBlocks), mechanism.heights[row], lines);
  // Each run is copied as a whole line, and the next one overwrites the excess.
  for (const Run *run = mechanism.runs, *end = run + mechanism.run_count; run < end; ++run) {
    float* target = scratch.coefficients + run->target;
    const float* source = scratch.lines + run->source;
    PRIVFACE_UNROLL
    for (int i = 0; i < kLine; i += kLanes) store(target + i, load<F>(source + i));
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
PRIVFACE_INLINE void each_channel(int part, const Each& each) {
  const int plane = part / 8, v = part % 8;
  for (int u = v == 0; u < 8; ++u) each(u, size_t(plane * 63 + 8 * u + v - 1) * kPixels);
}

// ---- Entry points

void transform(Layout layout, const uint8_t* crop, int part, Scratch& scratch, float* out) {
  if (layout == Layout::kCompact) return transform_compact(crop, scratch, out);
  transform_across(crop, part / 8, part % 8, scratch);
  each_channel(part, [&](int u, size_t first) { transform_down(scratch, u, out + first); });
}

void protect(const MechanismView& mechanism, const NoiseKey& key, uint64_t face, const uint8_t* crop,
             int part, Scratch& scratch, int8_t* out) {
  if (mechanism.layout == Layout::kCompact) return protect_compact(mechanism, key, face, crop, scratch, out);
  static_assert(kPixels % kGroup == 0);
  bool transformed = false;
  each_channel(part, [&](int u, size_t first) {
    // A learned budget leaves most channels out. Which ones is public, so skipping them tells nothing.
    if (!mechanism.sent[first / kPixels]) return void(memset(out + first, 0, kPixels));
    if (!std::exchange(transformed, true)) transform_across(crop, part / 8, part % 8, scratch);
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
