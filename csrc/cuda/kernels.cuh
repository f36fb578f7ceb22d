// One launch takes crops to packet values, with nothing in between in device memory. In both kernels a
// thread computes one ChaCha20 block and spends its 16 words, so half a warp writes 16 neighbouring values.
#pragma once

#include <cuda_runtime.h>

#include "cuda/plan.h"

namespace privface::cuda {

struct Job {
  NoiseKey key;
  Sampler sampler;
  uint32_t count;       // values in a packet
  uint32_t slices;      // of a compact packet
  uint64_t first_face;  // place in the key's stream of the launch's first face
  const uint8_t* crops;
  const float *gain, *offset;
  const Tile* tiles;      // compact
  const uint16_t* slots;  // compact
  const Taps* taps;       // dctdp
  const bool* sent;       // dctdp: for each channel
  int8_t* values;
};

// Perturbs coefficients first + 16 w, for w below 16, where `first` is one of a group's first 16.
template <class Coefficient>
__device__ __forceinline__ void perturb_block(const Job& job, size_t face, uint32_t first, uint32_t count,
                                              const Coefficient& coefficient) {
  const uint32_t counter = first / kGroup * 16 + first % 16;
  uint32_t words[1][16];
  chacha20<Scalar, 1>(job.key, job.first_face + face, &counter, words);
  const float* __restrict__ gain = job.gain + first, * __restrict__ offset = job.offset + first;
  int8_t* __restrict__ values = job.values + face * job.count + first;
  PRIVFACE_UNROLL
  for (int w = 0; w < 16; ++w) {
    const int value = perturb<Scalar>(coefficient(w), gain[16 * w], offset[16 * w], words[0][w], job.sampler);
    if (first + 16 * w < count) values[16 * w] = int8_t(value);
  }
}

// A byte plus kByteBias, exactly, at four times the throughput of the conversion instruction.
constexpr float kByteBias = 8388608.0f;
__device__ __forceinline__ float biased_byte(uint32_t word, int index) {
  return bits_as<float>(__byte_perm(word, 0x4b000000u, 0x7440 + index));
}

// Leaves a tile's kept coefficients in their slots. The tile stays in registers.
template <bool Luma>
__device__ __forceinline__ void transform_tile(const uint8_t* crop, const Tile& tile, float* slots) {
  const int plane = Luma ? 0 : tile.plane == 1 ? 1 : 2;  // so that the compiler knows which steps it needs
  const auto* pixels = reinterpret_cast<const uint2*>(crop + tile.first_byte);
  float across[8][8];  // y, v
  PRIVFACE_UNROLL
  for (int y = 0; y < 8; ++y) {
    const uint2* row = pixels + y * (3 * kSide / 8);
    const uint2 a = row[0], b = row[1], c = row[2];
    const uint32_t words[6] = {a.x, a.y, b.x, b.y, c.x, c.y};
    const auto byte = [&](int i) { return biased_byte(words[i / 4], i % 4); };
    PRIVFACE_UNROLL
    for (int x = 0; x < 8; ++x)
      across[y][x] = ycbcr(plane, byte(3 * x), byte(3 * x + 1), byte(3 * x + 2), kByteBias);
    dct8(across[y]);
  }
  float* slot = slots + tile.first_slot;
  PRIVFACE_UNROLL
  for (int v = 0; v < 8; ++v) {
    const uint32_t kept = tile.kept >> 8 * v & 0xff;
    if (kept == 0) continue;
    float column[8];
    PRIVFACE_UNROLL
    for (int y = 0; y < 8; ++y) column[y] = across[y][v];
    dct8(column);
    PRIVFACE_UNROLL
    for (int u = 0; u < 8; ++u) {
      if (kept >> u & 1) *slot++ = column[u];
    }
  }
}

constexpr int kCompactThreads = 256;

// A thread block takes one slice of one face. Each thread transforms whole 8x8 tiles and leaves their kept
// coefficients in shared memory.
__global__ void __launch_bounds__(kCompactThreads) protect_compact(Job job) {
  __shared__ float kept[kSlice];
  const size_t face = blockIdx.x / job.slices;
  const uint32_t slice = blockIdx.x % job.slices;
  const uint8_t* crop = job.crops + face * kCropBytes;

  for (int t = threadIdx.x; t < kTiles; t += kCompactThreads) {
    const Tile tile = job.tiles[slice * kTiles + t];
    if (tile.kept == 0) break;
    tile.plane == 0 ? transform_tile<true>(crop, tile, kept) : transform_tile<false>(crop, tile, kept);
  }
  __syncthreads();

  for (int block = threadIdx.x; block < kSlice / 16; block += kCompactThreads) {
    const uint32_t first = slice * kSlice + block / 16 * kGroup + block % 16;
    if (first >= job.count) break;
    const uint16_t* __restrict__ slots = job.slots + first;
    perturb_block(job, face, first, job.count, [&](int w) { return kept[slots[16 * w]]; });
  }
}

constexpr int kBandRows = 16, kBands = kSide / kBandRows;  // a band is seven whole groups
constexpr int kDctdpThreads = 2 * kSide;
constexpr int kDctdpBlocks = 3 * 8 * kBands;  // for each face

// A thread block takes one band of rows at one plane and horizontal frequency, and all vertical frequencies.
__global__ void __launch_bounds__(kDctdpThreads) protect_dctdp(Job job) {
  const Taps* taps = job.taps;
  __shared__ float pixels[kBandRows + 2][kSide + 2];  // with a border, zero outside the crop
  __shared__ float rows[(kBandRows + 2) * kSide];
  __shared__ float down[8][3][kBandRows];
  const size_t face = blockIdx.x / kDctdpBlocks;
  const int top = blockIdx.x % kBands * kBandRows, v = blockIdx.x / kBands % 8,
            plane = blockIdx.x / kBands / 8 % 3;
  const int x = threadIdx.x % kSide, half = threadIdx.x / kSide;

  // A learned budget leaves most channels out. Which ones is public, so skipping them tells nothing.
  const auto channel = [&](int u) { return plane * 63 + 8 * u + v - 1; };
  uint32_t sent = 0;  // bit u
  PRIVFACE_UNROLL
  for (int u = 0; u < 8; ++u) {
    if (u + v == 0) continue;
    auto* band = reinterpret_cast<uint2*>(job.values + face * job.count + channel(u) * kPixels + top * kSide);
    if (job.sent[channel(u)]) {
      sent |= 1 << u;
    } else {
      band[threadIdx.x] = uint2{};
    }
  }
  if (sent == 0) return;

  for (int row = half; row < kBandRows + 2; row += 2) {
    const int y = top + row - 1;
    float value = 0;
    if (y >= 0 && y < kSide) {
      const uint8_t* rgb = job.crops + face * kCropBytes + 3 * (y * kSide + x);
      value = ycbcr(plane, biased_byte(rgb[0], 0), biased_byte(rgb[1], 0), biased_byte(rgb[2], 0), kByteBias);
    }
    pixels[row][x + 1] = value;
    if (x < 2) pixels[row][x * (kSide + 1)] = 0;
  }
  for (int i = threadIdx.x; i < 24 * kBandRows; i += kDctdpThreads) {
    const int u = i / kBandRows / 3, j = i / kBandRows % 3, row = i % kBandRows;
    down[u][j][row] = taps->weight[u][j][top + row];
  }
  const float w0 = taps->weight[v][0][x], w1 = taps->weight[v][1][x], w2 = taps->weight[v][2][x];
  __syncthreads();
  for (int row = half; row < kBandRows + 2; row += 2) {
    rows[row * kSide + x] = apply_taps(pixels[row][x], pixels[row][x + 1], pixels[row][x + 2], w0, w1, w2);
  }
  __syncthreads();

  const int start = x / 16 * kGroup + x % 16;  // within the band
  const auto without_lowest = [](uint32_t bits) { return bits & (bits - 1); };
  // The two halves of the block take the channels in turn.
  for (uint32_t left = half ? without_lowest(sent) : sent; left;
       left = without_lowest(without_lowest(left))) {
    const int u = __ffs(left) - 1;
    const uint32_t first = channel(u) * kPixels + top * kSide + start;
    perturb_block(job, face, first, UINT32_MAX, [&](int w) {
      const int i = start + 16 * w, row = i / kSide;
      return apply_taps(rows[i], rows[i + kSide], rows[i + 2 * kSide], down[u][0][row], down[u][1][row],
                        down[u][2][row]);
    });
  }
}

}  // namespace privface::cuda
