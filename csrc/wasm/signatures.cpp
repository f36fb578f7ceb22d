// The kernel, pooling, the lock and the envelope for a browser, which runs the encoder and calls libsodium.
#include "core/entropy.h"
#include "core/envelope.h"
#include "core/lock.h"
#include "core/pool.h"
#include "core/signature_rules.h"
#include "cpu/protect.h"
#include "wasm/arrays.h"

namespace privface {
namespace {

// Emscripten's getentropy is crypto.getRandomValues.
val protect(const Mechanism& mechanism, const val& pixels) {
  const std::vector<uint8_t> crops = vector_of<uint8_t>(pixels);
  const size_t faces = crops.size() / kCropBytes;
  std::vector<int8_t> values(faces * mechanism.view().count);
  cpu::protect(mechanism.view(), FreshKey(), crops.data(), faces, 1, values.data());
  return copy_of(values);
}

Mechanism* read_mechanism(const std::string& profile) { return new Mechanism(profile); }

SignatureRules* make_rules(size_t dimension, const val& refusals, const val& cosines, const val& rates) {
  return new SignatureRules(dimension, vector_of<float>(refusals), vector_of<double>(cosines),
                            vector_of<double>(rates));
}

// The mean of those of a visit's signatures that the rules let in, or null.
val pool_visit(const SignatureRules& rules, const val& signatures) {
  const std::vector<float> all = vector_of<float>(signatures);
  const size_t dimension = rules.dimension();
  std::vector<float> chosen, mean(dimension);
  for (const size_t frame : rules.frames_to_pool(all.data(), all.size() / dimension)) {
    const float* vector = all.data() + frame * dimension;
    chosen.insert(chosen.end(), vector, vector + dimension);
  }
  if (chosen.empty()) return val::null();
  const std::vector<Pooled> parts(chosen.size() / dimension);
  const Pooled pooled = pool(chosen.data(), parts.data(), parts.size(), dimension, mean.data());
  val result = val::object();
  result.set("vector", copy_of(mean));
  result.set("frames", pooled.frames);
  result.set("coherence", pooled.coherence);
  return result;
}

// A copy of a personal key's secret, which does not stay in this module's memory.
struct Secret {
  std::vector<uint8_t> bytes;

  explicit Secret(const val& array) : bytes(vector_of<uint8_t>(array)) {
    if (bytes.size() != kPersonalKeyBytes) throw Error(Error::kInput, "A personal key has 32 bytes.");
  }
  ~Secret() { explicit_bzero(bytes.data(), bytes.size()); }
};

val lock_array(const val& secret, const val& plain) {
  std::vector<float> vector = vector_of<float>(plain);
  lock(Secret(secret).bytes.data(), vector.data(), vector.size());
  return copy_of(vector);
}

val seed_array(const val& secret) {
  std::vector<uint8_t> seed(kSigningSeedBytes);
  signing_seed(Secret(secret).bytes.data(), seed.data());
  const val copy = copy_of(seed);
  explicit_bzero(seed.data(), seed.size());
  return copy;
}

// A SignatureEnvelope that owns its bytes.
struct Contents {
  std::string fingerprint, challenge, vector, key_id, proof;
  uint32_t frames;
  float coherence;

  SignatureEnvelope envelope() const {
    return {fingerprint, challenge, vector, {frames, coherence}, key_id, proof};
  }
};

val bytes_to_sign(const Contents& contents, const std::string& matcher_key) {
  return copy_of(contents.envelope().bytes_to_sign(matcher_key));
}

val pack(const Contents& contents) { return copy_of(contents.envelope().pack()); }

}  // namespace

EMSCRIPTEN_BINDINGS(signatures) {
  emscripten::class_<Mechanism>("Mechanism").constructor(read_mechanism).function("protect", protect);
  emscripten::class_<SignatureRules>("SignatureRules").constructor(make_rules).function("pool", pool_visit);
  emscripten::value_object<Contents>("Contents")
      .field("fingerprint", &Contents::fingerprint)
      .field("challenge", &Contents::challenge)
      .field("vector", &Contents::vector)
      .field("keyId", &Contents::key_id)
      .field("proof", &Contents::proof)
      .field("frames", &Contents::frames)
      .field("coherence", &Contents::coherence);
  emscripten::constant("SAYS_TOO_LITTLE_ADVICE", std::string(kSaysTooLittleAdvice));
  emscripten::constant("FINGERPRINT_BYTES", kFingerprintBytes);
  emscripten::function("lock", lock_array);
  emscripten::function("signingSeed", seed_array);
  emscripten::function("bytesToSign", bytes_to_sign);
  emscripten::function("pack", pack);
}

}  // namespace privface
