/* Where NVRTC libraries are looked for. */
#ifndef CUDA_NVRTC_PLACES_H
#define CUDA_NVRTC_PLACES_H

#include <tftrun/support.h>

/* Below the home directory. The commands that tftrun suggests install here, each version in a directory. */
#define NVRTC_OWN_PLACE ".local/share/tftrun"

/* Lists paths and bare names, the latest major version first. TFTRUN_NVRTC, when set, is all that is looked at. */
tft_error *nvrtc_candidates(tft_arena *arena, tft_list *out_candidates);
bool nvrtc_is_named(void);

#endif
