#include "capi/sealing.h"

#include <cstring>

#include "capi/boundary.h"
#include "core/entropy.h"
#include "core/envelope.h"
#include "core/lock.h"

namespace privface {
namespace {

constexpr size_t kKeyBytes = 32;

// A key and its big-endian CRC-32.
using CheckedKey = Wiped<std::array<uint8_t, kKeyBytes + 4>>;

CheckedKey with_checksum(const uint8_t* key) {
  uint32_t crc = ~0u;
  for (size_t bit = 0; bit < 8 * kKeyBytes; ++bit) {
    crc = crc >> 1 ^ ((crc ^ key[bit / 8] >> bit % 8) & 1) * 0xedb88320;
  }
  crc = __builtin_bswap32(~crc);
  CheckedKey checked;
  memcpy(checked.data(), key, kKeyBytes);
  memcpy(checked.data() + kKeyBytes, &crc, sizeof crc);
  return checked;
}

std::string prefix_of(const std::string& kind) { return "pyprivface-" + kind + "-key-v1:"; }

std::string_view text_of_vector(const std::vector<float>& vector) {
  return text_of(vector.data(), vector.size() * sizeof(float));
}

}  // namespace

void start_sodium() {
  const FreshKey probe;
  if (sodium_init() < 0) throw Error(Error::kEntropy, "libsodium could not start.");
}

Digest sha256(std::string_view data) {
  Digest digest;
  crypto_hash_sha256(digest.data(), bytes_of(data), data.size());
  return digest;
}

std::string hex_of(const uint8_t* bytes, size_t size) {
  std::string hex(2 * size, 0);
  sodium_bin2hex(hex.data(), hex.size() + 1, bytes, size);
  return hex;
}

void parse_key(const char* text, const std::string& kind, uint8_t* key) {
  const std::string prefix = prefix_of(kind);
  const char* hex = strstr(text, prefix.c_str());
  if (!hex) {
    const char* remedy = kind == "public" ? "Give clients the public file, never the secret one."
                                          : "Give the text that was saved for this person.";
    throw Error(Error::kFormat, "This is not a " + kind + " key. " + remedy);
  }
  hex += prefix.size();
  CheckedKey raw;
  size_t size = 0;
  const bool read = sodium_hex2bin(raw.data(), raw.size(), hex, strlen(hex), " \t\r\n", &size, nullptr) == 0;
  if (!read || size != raw.size() || sodium_memcmp(with_checksum(raw.data()).data(), raw.data(), size) != 0) {
    throw Error(Error::kFormat, "The " + kind + " key is damaged or incomplete. Copy it again.");
  }
  memcpy(key, raw.data(), kKeyBytes);
}

void write_key(const uint8_t* key, const std::string& kind, char* text) {
  const std::string prefix = prefix_of(kind);
  const CheckedKey raw = with_checksum(key);
  sodium_bin2hex(text + prefix.copy(text, prefix.size()), 2 * raw.size() + 1, raw.data(), raw.size());
}

void seal(std::string_view envelope, const uint8_t* public_key, uint8_t* sealed) {
  if (crypto_box_seal(sealed, bytes_of(envelope), envelope.size(), public_key) != 0) {
    throw Error(Error::kFormat, "This public key is not a usable one. Copy it again from the matcher.");
  }
}

Signer::Signer(const uint8_t* personal_key) {
  Wiped<std::array<uint8_t, kSigningSeedBytes>> seed;
  signing_seed(personal_key, seed.data());
  crypto_sign_seed_keypair(id.data(), secret.data(), seed.data());
}

std::string Signature::plain(std::string_view challenge) const {
  return SignatureEnvelope{fingerprint, challenge, text_of_vector(vector), pooled}.pack();
}

std::string Signature::locked(const uint8_t* personal_key, const uint8_t* public_key,
                              std::string_view challenge) const {
  std::vector<float> rotated = vector;
  lock(personal_key, rotated.data(), rotated.size());
  const Signer signer(personal_key);
  SignatureEnvelope envelope{fingerprint, challenge, text_of_vector(rotated), pooled,
                             text_of(signer.id.data(), signer.id.size())};
  const std::string message = envelope.bytes_to_sign(text_of(public_key, kMatcherKeyBytes));
  uint8_t proof[kProofBytes];
  crypto_sign_detached(proof, nullptr, bytes_of(message), message.size(), signer.secret.data());
  envelope.proof = text_of(proof, sizeof proof);
  return envelope.pack();
}

}  // namespace privface
