/* Seals the face in a raw RGB frame to standard output. An app takes the frame from its camera, and the
 * landmarks from its platform's face detector. */
#include <privface.h>
#include <stdio.h>
#include <stdlib.h>

/* The file's bytes and a closing zero. */
static void* read_file(const char* path, size_t* size) {
  FILE* file = fopen(path, "rb");
  long length = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
  void* data = length < 0 ? NULL : calloc((size_t)length + 1, 1);
  if (!data) {
    perror(path);
    exit(2);
  }
  rewind(file);
  *size = fread(data, 1, (size_t)length, file);
  fclose(file);
  return data;
}

static void check(privface_status status) {
  if (status == PRIVFACE_OK) return;
  fprintf(stderr, "%s\n", privface_error());
  exit(2);
}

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
  bytes = read_file(argv[2], &size);
  check(privface_public_key_parse(bytes, key));
  free(bytes);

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
