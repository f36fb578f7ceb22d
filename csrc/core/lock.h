// The lock of a personal key: a secret rotation of signatures. docs/formats.md specifies it.
//
// What the matcher learns. Let X hold the signatures that one key locks, as columns, and let Q be uniform
// over the orthogonal group. If Y has the same cosines as X, then Y = RX for some orthogonal R, and QR is as
// uniform as Q. So QY and QX have one distribution: the locked signatures depend on the plain ones only
// through their cosines with each other. One alone is a uniform point on the sphere, whatever the face.
// A shuffle or a change of signs lacks this property, since it keeps the sizes of the values.
//
// Limits. Q is drawn with ChaCha20 and computed in float32, so all this holds against an attacker who cannot
// tell ChaCha20 from chance, and up to rounding. The cosines themselves are not hidden: thousands of them
// show the shape of a person's scatter. And each pair of a locked signature and a plain one that is like it
// gives away one direction of Q, so a key must serve one person. docs/privacy.md says more.
#pragma once

#include <cstddef>
#include <cstdint>

namespace privface {

constexpr size_t kPersonalKeyBytes = 32;
constexpr size_t kSigningSeedBytes = 32;

// Scales `vector` to length 1 and rotates it, in place. No branch or address depends on the key or the
// values, and every platform computes the same bits. The values must be finite and not all 0.
void lock(const uint8_t* personal_key, float* vector, size_t dimension);

// Writes the seed of the key's Ed25519 pair, for crypto_sign_seed_keypair. The caller wipes it.
void signing_seed(const uint8_t* personal_key, uint8_t* seed);

}  // namespace privface
