/* What the example programs share. Each function ends the program if it fails. */
#ifndef FILES_H
#define FILES_H

#include <privface.h>

/* The file's bytes and a closing zero. The caller frees them. */
void* read_file(const char* path, size_t* size);

void read_public_key(const char* path, uint8_t key[PRIVFACE_PUBLIC_KEY_BYTES]);

void check(privface_status status);

#endif
