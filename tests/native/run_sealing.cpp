// run_sealing PERSONAL_KEY PUBLIC_KEY CHALLENGE FINGERPRINT VECTORS FRAMES, of which the fourth and fifth are
// files. Pools the vectors, and writes libprivface's plain envelope and then its locked one.
#include "capi/sealing.h"
#include "files.h"

using namespace privface;

int main(int argc, char** argv) {
  if (argc != 7) return 2;
  start_sodium();
  uint8_t personal_key[32], public_key[32];
  parse_key(argv[1], "personal", personal_key);
  parse_key(argv[2], "public", public_key);
  const std::string bytes = read_file(argv[5]);
  std::vector<float> vectors(bytes.size() / sizeof(float));
  memcpy(vectors.data(), bytes.data(), bytes.size());
  const std::vector<Pooled> frames(atoi(argv[6]));

  Signature mean{read_file(argv[4]), Wiped<std::vector<float>>(vectors.size() / frames.size()), {}};
  mean.pooled = pool(vectors.data(), frames.data(), frames.size(), mean.vector.size(), mean.vector.data());
  const std::string envelopes = mean.plain(argv[3]) + mean.locked(personal_key, public_key, argv[3]);
  write_out(std::vector(envelopes.begin(), envelopes.end()));
}
