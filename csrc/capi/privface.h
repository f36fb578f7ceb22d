/* libprivface: from a camera frame and five landmarks to a sealed packet. See docs/c-api.md.
 * Every function may be called from any thread, also on one profile at once. */
#ifndef PRIVFACE_H
#define PRIVFACE_H

#include <stddef.h>
#include <stdint.h>

#define PRIVFACE_API __attribute__((visibility("default")))
#define PRIVFACE_PUBLIC_KEY_BYTES 32

#ifdef __cplusplus
extern "C" {
#endif

typedef enum privface_status {
  PRIVFACE_OK = 0,
  PRIVFACE_BAD_ARGUMENT = 1,
  PRIVFACE_BAD_FORMAT = 2, /* of a profile, a release or a key */
  PRIVFACE_NO_ENTROPY = 3,
  PRIVFACE_FACE_TOO_SMALL = 4,
  PRIVFACE_NO_MEMORY = 5,
  PRIVFACE_POOR_PHOTO = 6 /* there is no face to match; the person can try again */
} privface_status;

enum privface_pixel_format {
  PRIVFACE_RGB = 0,
  PRIVFACE_BGR = 1,
  PRIVFACE_RGBA = 2,
  PRIVFACE_NV21 = 3, /* `height` rows of luma, then rows of V, U pairs at the same stride */
  PRIVFACE_BGRA = 4,
  PRIVFACE_NV12 = 5, /* as NV21, with U, V pairs */
  PRIVFACE_I420 = 6  /* luma, then U and then V at half its stride */
};

/* Pixels in one buffer. YUV is full range and BT.601. */
typedef struct privface_frame {
  const uint8_t* pixels;
  size_t size; /* bytes at `pixels` */
  int32_t width, height;
  int32_t stride; /* bytes from one row to the next */
  int32_t format; /* a privface_pixel_format */
} privface_frame;

enum privface_image_flags {
  PRIVFACE_VIDEO_RANGE = 1, /* luma runs from 16 to 235, not from 0 to 255 */
  PRIVFACE_BT709 = 2        /* not BT.601 */
};

typedef struct privface_plane {
  const uint8_t* bytes;
  size_t size;    /* at `bytes` */
  int32_t stride; /* bytes from one row to the next */
  int32_t step;   /* for I420's U and V: bytes from one sample to the next, 1 or 2; 0 means 1 */
} privface_plane;

/* Any camera's frame. NV21 and NV12 have two planes, and I420 three. Leave the others zero. The first plane
 * may also hold them all, as a privface_frame does. */
typedef struct privface_image {
  int32_t width, height;
  int32_t format; /* a privface_pixel_format */
  int32_t flags;  /* privface_image_flags */
  privface_plane planes[3];
} privface_image;

typedef struct privface_profile privface_profile;

/* The cause and remedy of this thread's last failure. Valid until its next one. */
PRIVFACE_API const char* privface_error(void);

/* Reads the bytes of a release's capture.profile, which may be freed afterwards. */
PRIVFACE_API privface_status privface_profile_load(const void* data, size_t size, privface_profile** profile);
PRIVFACE_API void privface_profile_free(privface_profile* profile);
PRIVFACE_API double privface_epsilon_total(const privface_profile* profile);

/* Reads the text of a public key file, as `pyprivface keygen` writes it. */
PRIVFACE_API privface_status privface_public_key_parse(const char* text,
                                                       uint8_t key[PRIVFACE_PUBLIC_KEY_BYTES]);

/* The exact size of a sealed packet. */
PRIVFACE_API size_t privface_sealed_size(const privface_profile* profile, size_t challenge_size);

/* Aligns, protects and seals one face, and writes privface_sealed_size() bytes to `sealed`.
 *
 * `landmarks` holds x, y in pixels of: the eye on the left, the eye on the right, the nose tip, the mouth's
 * corner on the left and the one on the right. Left is as seen with the face upright; the frame may be
 * rotated. `challenge` is at most 255 bytes, and may be NULL with size 0. */
PRIVFACE_API privface_status privface_protect(const privface_profile* profile, const privface_frame* frame,
                                              const float landmarks[10],
                                              const uint8_t public_key[PRIVFACE_PUBLIC_KEY_BYTES],
                                              const void* challenge, size_t challenge_size, uint8_t* sealed,
                                              size_t capacity);

/* The same, for separate planes and any range. */
PRIVFACE_API privface_status privface_protect_image(const privface_profile* profile,
                                                    const privface_image* image, const float landmarks[10],
                                                    const uint8_t public_key[PRIVFACE_PUBLIC_KEY_BYTES],
                                                    const void* challenge, size_t challenge_size,
                                                    uint8_t* sealed, size_t capacity);

#ifdef __cplusplus
}
#endif

#endif
