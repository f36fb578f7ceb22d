#include "core/lock.h"

#include <algorithm>
#include <vector>

#include "core/envelope.h"
#include "core/error.h"
#include "core/wipe.h"
#include "maths/chacha20.h"
#include "maths/normal.h"

namespace privface {
namespace {

// The width that SSE2, NEON and WebAssembly share. It fixes the order of sums, and so the result's bits.
constexpr size_t kLanes = 4;

struct Lanes {
  typedef float F __attribute__((vector_size(4 * kLanes)));
  typedef int32_t I __attribute__((vector_size(4 * kLanes)));
  typedef uint32_t U __attribute__((vector_size(4 * kLanes)));
  static PRIVFACE_INLINE F to_float(I x) { return __builtin_convertvector(x, F); }
  template <int Bits>
  static PRIVFACE_INLINE U rotate(U x) {
    return (x << Bits) | (x >> (32 - Bits));
  }
};

NoiseKey as_words(const uint8_t* personal_key) {
  NoiseKey key;
  std::memcpy(&key, personal_key, kPersonalKeyBytes);
  return key;
}

// The key's stream of normal numbers. Its nonce is the dimension, so rotations of two sizes are unrelated.
class Normals {
 public:
  Normals(const uint8_t* personal_key, size_t dimension) : key_(as_words(personal_key)), nonce_(dimension) {}
  ~Normals() { wipe(this, sizeof *this); }

  void draw(float* out, size_t count) {
    while (count > 0) {
      if (used_ == kGroup) refill();
      const size_t taken = std::min(count, kGroup - used_);
      std::memcpy(out, group_ + used_, taken * sizeof(float));
      out += taken, count -= taken, used_ += taken;
    }
  }

 private:
  // Numbers 16 w + b and 16 (w + 8) + b of a group come from words w and w + 8 of its block b.
  void refill() {
    for (size_t b = 0; b < 16; b += kLanes, block_ += kLanes) {
      const Lanes::U counter = Lanes::U{0, 1, 2, 3} + block_;
      chacha20<Lanes, 1>(key_, nonce_, &counter, &words_);
      for (size_t w = 0; w < 8; ++w) {
        Lanes::F first, second;
        normal_pair<Lanes>(words_[w], words_[w + 8], first, second);
        std::memcpy(group_ + 16 * w + b, &first, sizeof first);
        std::memcpy(group_ + 16 * (w + 8) + b, &second, sizeof second);
      }
    }
    used_ = 0;
  }

  NoiseKey key_;
  uint64_t nonce_;
  uint32_t block_ = 0;
  size_t used_ = kGroup;
  Lanes::U words_[16];
  float group_[kGroup];
};

float dot(const float* a, const float* b, size_t size) {
  Lanes::F sums{};
  size_t i = 0;
  for (; i + kLanes <= size; i += kLanes) {
    Lanes::F x, y;
    std::memcpy(&x, a + i, sizeof x);
    std::memcpy(&y, b + i, sizeof y);
    sums += x * y;
  }
  float sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  for (; i < size; ++i) sum += a[i] * b[i];
  return sum;
}

void normalise(float* vector, size_t size) {
  const float scale = inverse_sqrt<Scalar>(dot(vector, vector, size));
  for (size_t i = 0; i < size; ++i) vector[i] *= scale;
}

// Applies an orthogonal map that takes the first axis to the direction of `target`, which it overwrites.
// The reflection along target + sign |target| e1 suffers no cancellation, but lands on -sign times that
// direction, so the first value is multiplied by -sign beforehand.
void turn_first_axis(float* target, float* vector, size_t size) {
  const float sign = bits_as<float>((bits_as<uint32_t>(target[0]) & 0x80000000u) | bits_as<uint32_t>(1.0f));
  const float square = dot(target, target, size);
  const float length = square * inverse_sqrt<Scalar>(square);
  target[0] += sign * length;
  vector[0] *= -sign;
  const float root = inverse_sqrt<Scalar>(length * sign * target[0]);  // of half the new target's square
  const float amount = dot(target, vector, size) * root * root;
  for (size_t i = 0; i < size; ++i) vector[i] -= amount * target[i];
}

}  // namespace

// Stewart (1980): a uniform rotation of the last k - 1 values, followed by a map that takes the axis before
// them to a uniform direction, is a uniform rotation of the last k.
void lock(const uint8_t* personal_key, float* vector, size_t dimension) {
  if (dimension == 0 || dimension > kMaxDimension) {
    throw Error(Error::kInput, "A signature has 1 to 65,536 values. Lock what the encoder returns.");
  }
  Normals normals(personal_key, dimension);
  std::vector<float> target(dimension);
  normalise(vector, dimension);  // its length is one more fact about the face
  for (size_t size = 1; size <= dimension; ++size) {
    normals.draw(target.data(), size);
    turn_first_axis(target.data(), vector + dimension - size, size);
  }
  wipe(target.data(), dimension * sizeof(float));
}

// No rotation has the nonce 0.
void signing_seed(const uint8_t* personal_key, uint8_t* seed) {
  NoiseKey key = as_words(personal_key);
  const uint32_t counter = 0;
  uint32_t block[16];
  chacha20<Scalar, 1>(key, 0, &counter, &block);
  std::memcpy(seed, block, kSigningSeedBytes);
  wipe(block, sizeof block);
  wipe(&key, sizeof key);
}

}  // namespace privface
