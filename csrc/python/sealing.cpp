// The envelope, the lock and pooling. pyprivface.sealing makes the calls to libsodium.
#include <pybind11/stl.h>

#include "core/envelope.h"
#include "core/lock.h"
#include "core/pool.h"
#include "python/arrays.h"

namespace privface {
namespace {

using Floats = py::array_t<float, py::array::c_style>;

const uint8_t* personal_key(std::string_view bytes) {
  if (bytes.size() != kPersonalKeyBytes) throw Error(Error::kInput, "A personal key has 32 bytes.");
  return reinterpret_cast<const uint8_t*>(bytes.data());
}

py::array_t<float> lock_rows(std::string_view secret, const Floats& vectors) {
  if (vectors.ndim() != 2) throw Error(Error::kInput, "Vectors must have the shape (N, dimension).");
  const uint8_t* key = personal_key(secret);
  const py::ssize_t count = vectors.shape(0), dimension = vectors.shape(1);
  return filled<float>({count, dimension}, [&](float* out) {
    std::copy_n(vectors.data(), count * dimension, out);
    for (py::ssize_t row = 0; row < count; ++row) lock(key, out + row * dimension, dimension);
  });
}

using Frames = std::pair<uint32_t, float>;  // their count and coherence

py::tuple pool_rows(const Floats& vectors, const std::vector<Frames>& frames) {
  if (vectors.ndim() != 2 || frames.size() != size_t(vectors.shape(0))) {
    throw Error(Error::kInput, "Vectors must have the shape (N, dimension), and each a count.");
  }
  std::vector<Pooled> parts;
  for (const auto& [count, coherence] : frames) parts.push_back({count, coherence});
  py::array_t<float> mean(vectors.shape(1));
  const Pooled all = pool(vectors.data(), parts.data(), parts.size(), mean.size(), mean.mutable_data());
  return py::make_tuple(mean, Frames(all.frames, all.coherence));
}

void bind_envelopes(py::module_& module) {
  using View = std::string_view;
  module.def("pack_envelope", [](uint8_t kind, View fingerprint, View challenge, View payload) {
    return py::bytes(Envelope{Envelope::Kind(kind), fingerprint, challenge, payload}.pack());
  });
  module.def("unpack_envelope", [](View data) {
    const Envelope found = Envelope::unpack(data);
    return py::make_tuple(int(found.kind), py::bytes(found.fingerprint), py::bytes(found.challenge),
                          py::bytes(found.payload));
  });
  module.def("pack_signature",
             [](View fingerprint, View challenge, View vector, Frames pooled, View key_id, View proof) {
               return py::bytes(SignatureEnvelope{
                   fingerprint, challenge, vector, {pooled.first, pooled.second}, key_id, proof}
                                    .pack());
             });
  module.def("unpack_signature", [](View data) {
    const SignatureEnvelope found = SignatureEnvelope::unpack(data);
    return py::make_tuple(py::bytes(found.vector), Frames(found.pooled.frames, found.pooled.coherence),
                          py::bytes(found.key_id), py::bytes(found.proof));
  });
  module.def("bytes_to_sign", [](View fingerprint, View challenge, View vector, Frames pooled, View key_id,
                                 View matcher_key) {
    return py::bytes(SignatureEnvelope{fingerprint, challenge, vector, {pooled.first, pooled.second}, key_id}
                         .bytes_to_sign(matcher_key));
  });
}

}  // namespace

void bind_sealing(py::module_& module) {
  bind_envelopes(module);
  module.def("lock", lock_rows);
  module.def("pool", pool_rows);
  module.def("signing_seed", [](std::string_view secret) {
    uint8_t seed[kSigningSeedBytes];
    signing_seed(personal_key(secret), seed);
    return py::bytes(reinterpret_cast<const char*>(seed), sizeof seed);
  });
  module.attr("MAX_POOLED") = kMaxPooled;
}

}  // namespace privface
