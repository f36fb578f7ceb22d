// The calls to libsodium, and the text of keys.
#pragma once

#include <sodium.h>

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "core/pool.h"

namespace privface {

// Before any other call. libsodium aborts without entropy, and this throws instead.
void start_sodium();

using Digest = std::array<uint8_t, crypto_hash_sha256_BYTES>;
Digest sha256(std::string_view data);
std::string hex_of(const uint8_t* bytes, size_t size);

// `kind` is "public" or "personal". Either key has 32 bytes.
void parse_key(const char* text, const std::string& kind, uint8_t* key);
void write_key(const uint8_t* key, const std::string& kind, char* text);

// Writes crypto_box_SEALBYTES more than the envelope has.
void seal(std::string_view envelope, const uint8_t* public_key, uint8_t* sealed);

// Wipes its bytes when it ends.
template <class Container>
struct Wiped : Container {
  using Container::Container;
  explicit Wiped(Container&& contents) : Container(std::move(contents)) {}
  ~Wiped() { sodium_memzero(this->data(), this->size() * sizeof *this->data()); }
};

// The Ed25519 pair of a personal key.
struct Signer {
  explicit Signer(const uint8_t* personal_key);

  std::array<uint8_t, crypto_sign_PUBLICKEYBYTES> id;
  Wiped<std::array<uint8_t, crypto_sign_SECRETKEYBYTES>> secret;
};

struct Signature {
  std::string fingerprint;
  Wiped<std::vector<float>> vector;
  Pooled pooled;

  // The envelopes to seal.
  std::string plain(std::string_view challenge) const;
  std::string locked(const uint8_t* personal_key, const uint8_t* public_key,
                     std::string_view challenge) const;
};

}  // namespace privface
