// Personal keys, and sealing a signature.
#include "capi/capture/signature.h"

#include <cstring>

#include "capi/boundary.h"
#include "capi/privface_capture.h"
#include "core/entropy.h"
#include "core/envelope.h"

using namespace privface;

namespace {

// Everyone knows a key of zeros, so it would hide nothing.
const uint8_t* secret_of(const privface_personal_key* key) {
  require(key && !sodium_is_zero(key->secret, sizeof key->secret),
          "The personal key is not set. Fill it with privface_personal_key_generate or _parse.");
  return key->secret;
}

// pack() gives the envelope.
template <class Pack>
privface_status seal_into(bool arguments_given, const Pack& pack, const uint8_t* public_key, uint8_t* sealed,
                          size_t capacity, size_t* size) {
  return guarded([&] {
    if (size) *size = 0;
    require(arguments_given && public_key && sealed && size);
    const Wiped<std::string> envelope(pack());
    require(capacity >= crypto_box_SEALBYTES + envelope.size(),
            "The buffer is too small. Allocate privface_signature_capacity() bytes.");
    seal(envelope, public_key, sealed);
    *size = crypto_box_SEALBYTES + envelope.size();
    return PRIVFACE_OK;
  });
}

}  // namespace

privface_status privface_personal_key_generate(privface_personal_key* key) {
  return guarded([&] {
    require(key);
    const FreshKey fresh;
    static_assert(sizeof fresh.words == sizeof key->secret);
    memcpy(key->secret, fresh.words, sizeof key->secret);
    return PRIVFACE_OK;
  });
}

privface_status privface_personal_key_text(const privface_personal_key* key, char* text) {
  return guarded([&] {
    require(text);
    write_key(secret_of(key), "personal", text);
    return PRIVFACE_OK;
  });
}

privface_status privface_personal_key_parse(const char* text, privface_personal_key* key) {
  return guarded([&] {
    require(text && key);
    parse_key(text, "personal", key->secret);
    return PRIVFACE_OK;
  });
}

privface_status privface_personal_key_id(const privface_personal_key* key, uint8_t* id) {
  return guarded([&] {
    require(id);
    start_sodium();
    memcpy(id, Signer(secret_of(key)).id.data(), PRIVFACE_KEY_ID_BYTES);
    return PRIVFACE_OK;
  });
}

void privface_signature_free(privface_signature* signature) { delete signature; }

size_t privface_signature_capacity(const privface_signature* signature) {
  constexpr size_t kAround = crypto_box_SEALBYTES + kEnvelopeHeaderBytes + kMaxChallengeBytes +
                             sizeof(Pooled) + kKeyIdBytes + kProofBytes;
  return signature ? kAround + signature->vector.size() * sizeof(float) : 0;
}

privface_status privface_seal_locked(const privface_signature* signature, const privface_personal_key* key,
                                     const uint8_t* public_key, const void* challenge, size_t challenge_size,
                                     uint8_t* sealed, size_t capacity, size_t* size) {
  const auto pack = [&] {
    return signature->locked(secret_of(key), public_key, text_of(challenge, challenge_size));
  };
  return seal_into(signature && (challenge || !challenge_size), pack, public_key, sealed, capacity, size);
}

privface_status privface_seal_plain(const privface_signature* signature, const uint8_t* public_key,
                                    const void* challenge, size_t challenge_size, uint8_t* sealed,
                                    size_t capacity, size_t* size) {
  const auto pack = [&] { return signature->plain(text_of(challenge, challenge_size)); };
  return seal_into(signature && (challenge || !challenge_size), pack, public_key, sealed, capacity, size);
}
