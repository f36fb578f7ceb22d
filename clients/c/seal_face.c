/* Seals the signature of a face to standard output. It reads one photo, or the frames of a video, from binary
 * PPM files. An app takes its frames from the camera instead, and its personal key from the keychain. */
#define _POSIX_C_SOURCE 200809L
#include <privface_capture.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "files.h"

#define FRAMES_A_SECOND 30.0

static void usage(void) {
  fputs(
      "usage: seal_face (-k PERSONAL_KEY | -p) [-c CHALLENGE] [-d DIGEST] [-w CROP.rgb] RELEASE PUBLIC_KEY "
      "FRAME.ppm...\n"
      "  -k  lock the signature with the personal key in this file\n"
      "  -p  send it plain, as a kiosk does\n"
      "  -d  open no release but the one with this digest\n"
      "  -w  also write the last frame's crop, which is not protected\n",
      stderr);
  exit(2);
}

/* The image points into `file`. */
static privface_image parse_ppm(const char* file, size_t size) {
  privface_image image = {0};
  int width, height, header = 0;
  if (sscanf(file, "P6 %7d %7d 255%*c%n", &width, &height, &header) != 2 || !header) {
    fputs("A frame must be a binary PPM of 8 bits, without comments.\n", stderr);
    exit(2);
  }
  image.width = width;
  image.height = height;
  image.format = PRIVFACE_RGB;
  image.planes[0].bytes = (const uint8_t*)file + header;
  image.planes[0].size = size - (size_t)header;
  image.planes[0].stride = 3 * width;
  return image;
}

/* Shows the capture these frames, until it has seen enough. */
static void watch(privface_capture* capture, char** paths, int count) {
  privface_guidance guidance = {0};
  for (int i = 0; i < count && !guidance.ready; ++i) {
    size_t size;
    char* file = read_file(paths[i], &size);
    const privface_image image = parse_ppm(file, size);
    check(count == 1 ? privface_capture_photo(capture, &image, &guidance)
                     : privface_capture_frame(capture, &image, i / FRAMES_A_SECOND, &guidance));
    if (guidance.problem) fprintf(stderr, "%s: %s\n", paths[i], guidance.problem);
    free(file);
  }
}

static void write_crop(const privface_capture* capture, const char* path) {
  static uint8_t crop[PRIVFACE_CROP_BYTES];
  check(privface_capture_crop(capture, crop));
  FILE* file = fopen(path, "wb");
  if (!file || fwrite(crop, sizeof crop, 1, file) != 1 || fclose(file) != 0) {
    perror(path);
    exit(2);
  }
}

/* Locks it, unless `key_path` is NULL. */
static int write_sealed(const privface_signature* signature, const char* key_path, const uint8_t* public_key,
                        const char* challenge) {
  size_t size, capacity = privface_signature_capacity(signature);
  uint8_t* sealed = malloc(capacity);
  if (key_path) {
    privface_personal_key key;
    char* text = read_file(key_path, &size);
    check(privface_personal_key_parse(text, &key));
    free(text);
    check(privface_seal_locked(signature, &key, public_key, challenge, strlen(challenge), sealed, capacity,
                               &size));
  } else {
    check(privface_seal_plain(signature, public_key, challenge, strlen(challenge), sealed, capacity, &size));
  }
  const int failed = fwrite(sealed, 1, size, stdout) != size || fflush(stdout) != 0;
  free(sealed);
  return failed ? 2 : 0;
}

int main(int argc, char** argv) {
  const char *key_path = NULL, *challenge = "", *digest = NULL, *crop_path = NULL;
  int plain = 0;
  for (int option; (option = getopt(argc, argv, "k:pc:d:w:")) != -1;) {
    if (option == 'k') key_path = optarg;
    if (option == 'p') plain = 1;
    if (option == 'c') challenge = optarg;
    if (option == 'd') digest = optarg;
    if (option == 'w') crop_path = optarg;
    if (option == '?') usage();
  }
  if (argc - optind < 3 || plain == (key_path != NULL)) usage();

  privface_release* release;
  privface_capture* capture;
  privface_signature* signature;
  uint8_t public_key[PRIVFACE_PUBLIC_KEY_BYTES];
  read_public_key(argv[optind + 1], public_key);
  check(privface_release_open(argv[optind], digest, 0, &release));
  check(privface_capture_new(release, PRIVFACE_ONLY_FACE, 0, &capture));

  watch(capture, argv + optind + 2, argc - optind - 2);
  if (crop_path) write_crop(capture, crop_path);
  check(privface_capture_signature(capture, &signature));
  const int status = write_sealed(signature, key_path, public_key, challenge);

  privface_signature_free(signature);
  privface_capture_free(capture);
  privface_release_free(release);
  return status;
}
