/* The thin client: seals the packet of a raw RGB frame to standard output. An app takes the frame from its
 * camera, and the landmarks from its platform's face detector. */
#include <privface.h>
#include <stdio.h>
#include <stdlib.h>

#include "files.h"

int main(int argc, char** argv) {
  if (argc != 16) {
    fputs("usage: client PROFILE PUBLIC_KEY FRAME.rgb WIDTH HEIGHT X1 Y1 ... X5 Y5 > PACKET\n", stderr);
    return 2;
  }
  size_t size;
  privface_profile* profile;
  void* bytes = read_file(argv[1], &size);
  check(privface_profile_load(bytes, size, &profile));
  free(bytes);

  uint8_t key[PRIVFACE_PUBLIC_KEY_BYTES];
  read_public_key(argv[2], key);

  bytes = read_file(argv[3], &size);
  const privface_frame frame = {bytes, size, atoi(argv[4]), atoi(argv[5]), 3 * atoi(argv[4]), PRIVFACE_RGB};
  float landmarks[10];
  for (int i = 0; i < 10; ++i) landmarks[i] = strtof(argv[6 + i], NULL);

  size = privface_sealed_size(profile, 0);
  uint8_t* sealed = malloc(size);
  check(privface_protect(profile, &frame, landmarks, key, NULL, 0, sealed, size));
  const int failed = fwrite(sealed, 1, size, stdout) != size;

  free(sealed);
  free(bytes);
  privface_profile_free(profile);
  return failed;
}
