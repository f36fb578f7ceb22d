// ChaCha20 (RFC 8439), one block a lane.
#pragma once

#include "maths/lanes.h"

namespace privface {

struct NoiseKey {
  uint32_t words[8];
};

// A face reads the stream whose nonce is (0, its place in the batch as 64 bits). Its coefficients form
// groups of 256, each served by 16 blocks: coefficient 256 g + 16 w + b takes word w of block 16 g + b.
// Neighbouring coefficients thus come from neighbouring lanes and nothing is transposed.
constexpr int kGroup = 256;

template <class L>
PRIVFACE_INLINE void quarter_round(typename L::U* x, int a, int b, int c, int d) {
  x[a] += x[b], x[d] = L::template rotate<16>(x[d] ^ x[a]);
  x[c] += x[d], x[b] = L::template rotate<12>(x[b] ^ x[c]);
  x[a] += x[b], x[d] = L::template rotate<8>(x[d] ^ x[a]);
  x[c] += x[d], x[b] = L::template rotate<7>(x[b] ^ x[c]);
}

// Computes N sets of blocks side by side, which hides the latency of the rounds.
template <class L, int N>
PRIVFACE_INLINE void chacha20(const NoiseKey& key, uint64_t face, const typename L::U* counter,
                              typename L::U (*out)[16]) {
  using U = typename L::U;
  const uint32_t* k = key.words;
  const uint32_t start[16] = {
      0x61707865, 0x3320646e, 0x79622d32, 0x6b206574, k[0], k[1], k[2],           k[3],
      k[4],       k[5],       k[6],       k[7],       0,    0,    uint32_t(face), uint32_t(face >> 32)};
  U x[N][16];
  PRIVFACE_UNROLL
  for (int i = 0; i < 16 * N; ++i) x[i / 16][i % 16] = (i % 16 == 12 ? counter[i / 16] : U{}) + start[i % 16];
  PRIVFACE_UNROLL
  for (int round = 0; round < 20; ++round) {
    const int skew = round % 2;  // columns, then diagonals
    PRIVFACE_UNROLL
    for (int q = 0; q < 4 * N; ++q) {
      quarter_round<L>(x[q / 4], q % 4, 4 + (q + skew) % 4, 8 + (q + 2 * skew) % 4, 12 + (q + 3 * skew) % 4);
    }
  }
  PRIVFACE_UNROLL
  for (int i = 0; i < 16 * N; ++i) {
    out[i / 16][i % 16] = x[i / 16][i % 16] + ((i % 16 == 12 ? counter[i / 16] : U{}) + start[i % 16]);
  }
}

}  // namespace privface
