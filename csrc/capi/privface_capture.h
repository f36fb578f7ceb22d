/* libprivface, built with PRIVFACE_ONNXRUNTIME: from a camera's frames to a sealed signature, all on the
 * device. See docs/c-api.md. Threads may share a release or a signature, but each needs its own capture. */
#ifndef PRIVFACE_CAPTURE_H
#define PRIVFACE_CAPTURE_H

#include "privface.h"

#define PRIVFACE_CROP_BYTES (112 * 112 * 3)
#define PRIVFACE_KEY_ID_BYTES 32
#define PRIVFACE_PERSONAL_KEY_TEXT_BYTES 100 /* with the closing zero */

#ifdef __cplusplus
extern "C" {
#endif

typedef struct privface_release privface_release;
typedef struct privface_capture privface_capture;
typedef struct privface_signature privface_signature;

/* Checks and loads the folder that `pyprivface export` wrote. With the `digest` that export printed, no other
 * release opens; NULL takes any. `threads` is for the networks, and 0 means up to four. */
PRIVFACE_API privface_status privface_release_open(const char* folder, const char* digest, int32_t threads,
                                                   privface_release** release);
/* Its captures go on working. */
PRIVFACE_API void privface_release_free(privface_release* release);
/* For privface_protect. It lives as long as the release. */
PRIVFACE_API const privface_profile* privface_release_profile(const privface_release* release);

enum privface_choice { PRIVFACE_ONLY_FACE = 0, PRIVFACE_LARGEST_FACE = 1, PRIVFACE_CENTRAL_FACE = 2 };

/* What a frame shows, and what the person should change. Positions are in the frame's pixels. */
typedef struct privface_guidance {
  const char* problem; /* NULL if the face can be matched; else a word for programs, such as "dark" */
  const char* advice;  /* the same for people. Both strings last for ever. */
  int32_t ready;       /* whether it is time to call privface_capture_signature */
  int32_t faces;       /* with none, all that follows is 0; with several, it is of the widest */
  uint32_t track;      /* in video: the same for as long as one face stays in view */
  float x, y, width, height;
  float landmarks[10];
  float yaw, pitch, roll; /* rough, in degrees */
  float quality;          /* up to 1; 0 for a face that is refused */
} privface_guidance;

/* For one camera. `choice` is a privface_choice. A signature pools up to `frames`, at most 16; 0 means 3. */
PRIVFACE_API privface_status privface_capture_new(const privface_release* release, int32_t choice,
                                                  int32_t frames, privface_capture** capture);
PRIVFACE_API void privface_capture_free(privface_capture* capture);

/* Follows the face into the next frame of a video, and keeps the best frames of whoever is in view. `seconds`
 * is the frame's time on any steady clock. A frame with a problem is no failure: read the guidance. */
PRIVFACE_API privface_status privface_capture_frame(privface_capture* capture, const privface_image* image,
                                                    double seconds, privface_guidance* guidance);
/* Searches one still photo, and keeps its face in place of all before it. */
PRIVFACE_API privface_status privface_capture_photo(privface_capture* capture, const privface_image* image,
                                                    privface_guidance* guidance);
/* The last frame's aligned and levelled face, in RGB. It is not protected. */
PRIVFACE_API privface_status privface_capture_crop(const privface_capture* capture,
                                                   uint8_t crop[PRIVFACE_CROP_BYTES]);

/* Protects, encodes and pools the frames that were kept, and forgets them. Without any that say enough, it
 * returns PRIVFACE_POOR_PHOTO. */
PRIVFACE_API privface_status privface_capture_signature(privface_capture* capture,
                                                        privface_signature** signature);
PRIVFACE_API void privface_signature_free(privface_signature* signature);

/* For one person at one service. It stays on their device. */
typedef struct privface_personal_key {
  uint8_t secret[32];
} privface_personal_key;

PRIVFACE_API privface_status privface_personal_key_generate(privface_personal_key* key);
/* The secret as a line of text, for a keychain, and back. */
PRIVFACE_API privface_status privface_personal_key_text(const privface_personal_key* key,
                                                        char text[PRIVFACE_PERSONAL_KEY_TEXT_BYTES]);
PRIVFACE_API privface_status privface_personal_key_parse(const char* text, privface_personal_key* key);
/* Its public name in a gallery. */
PRIVFACE_API privface_status privface_personal_key_id(const privface_personal_key* key,
                                                      uint8_t id[PRIVFACE_KEY_ID_BYTES]);

/* Room for this signature when it is sealed, locked or plain, with any challenge. */
PRIVFACE_API size_t privface_signature_capacity(const privface_signature* signature);

/* Locks, signs and seals. The matcher can neither draw the face nor link it to another service's. It writes
 * `*size` bytes to `sealed`. `challenge` is at most 255 bytes, and may be NULL with size 0. */
PRIVFACE_API privface_status privface_seal_locked(const privface_signature* signature,
                                                  const privface_personal_key* key,
                                                  const uint8_t public_key[PRIVFACE_PUBLIC_KEY_BYTES],
                                                  const void* challenge, size_t challenge_size,
                                                  uint8_t* sealed, size_t capacity, size_t* size);
/* Seals without a lock, for a kiosk that identifies. The matcher can link the face, and draw a look-alike. */
PRIVFACE_API privface_status privface_seal_plain(const privface_signature* signature,
                                                 const uint8_t public_key[PRIVFACE_PUBLIC_KEY_BYTES],
                                                 const void* challenge, size_t challenge_size,
                                                 uint8_t* sealed, size_t capacity, size_t* size);

#ifdef __cplusplus
}
#endif

#endif
