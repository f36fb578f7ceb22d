#include "files.h"

#include <stdio.h>
#include <stdlib.h>

void* read_file(const char* path, size_t* size) {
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

void check(privface_status status) {
  if (status == PRIVFACE_OK) return;
  fprintf(stderr, "%s\n", privface_error());
  exit(status == PRIVFACE_POOR_PHOTO ? 1 : 2);
}

void read_public_key(const char* path, uint8_t key[PRIVFACE_PUBLIC_KEY_BYTES]) {
  size_t size;
  char* text = read_file(path, &size);
  check(privface_public_key_parse(text, key));
  free(text);
}
