// NVRTC has no C library. This gives device code the fixed-width integer types under their usual names.
#pragma once
#include <cuda/std/cstdint>
