// The few functions of the driver that a program of the runtime needs for tensor maps. They leave its last error alone.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include "channel.h"

namespace {

template <typename... Words>
CUresult forward(const char* name, Words... words) {
    return (CUresult)send(name, {(uint64_t)words...});
}

// warpproof writes the name of the function that is meant, if there is one.
cudaError_t find_entry(const char* name, const char* symbol, void** function, unsigned version, uint64_t flags,
                       cudaDriverEntryPointQueryResult* status) {
    char found[64] = {};
    Arguments arguments = {(uint64_t)symbol, (uint64_t)function, version, flags, (uint64_t)status, (uint64_t)found};
    if (int error = checked(name, arguments)) return (cudaError_t)error;
    *function = *found ? dlsym(RTLD_DEFAULT, found) : nullptr;
    return cudaSuccess;
}

CUresult give_text(CUresult error, const char** text, bool is_name) {
    constexpr int CODES = 1024, LENGTH = 256;
    static char texts[CODES][2][LENGTH];
    *text = nullptr;
    if ((unsigned)error >= CODES) return CUDA_ERROR_INVALID_VALUE;
    char* kept = texts[error][is_name];
    if (!*kept) forward("driver error text", kept, LENGTH, error, is_name);
    if (*kept) *text = kept;
    return *kept ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

#define ENTRY_POINTS(SUFFIX)                                                                                      \
    cudaError_t cudaGetDriverEntryPointByVersion##SUFFIX(const char* symbol, void** function, unsigned version,   \
                                                         unsigned long long flags,                                \
                                                         cudaDriverEntryPointQueryResult* status) {               \
        return find_entry("cudaGetDriverEntryPointByVersion", symbol, function, version, flags, status);          \
    }                                                                                                             \
    cudaError_t cudaGetDriverEntryPoint##SUFFIX(const char* symbol, void** function, unsigned long long flags,    \
                                                cudaDriverEntryPointQueryResult* status) {                        \
        return find_entry("cudaGetDriverEntryPoint", symbol, function, CUDART_VERSION, flags, status);            \
    }
ENTRY_POINTS()
ENTRY_POINTS(_ptsz)

CUresult cuGetErrorName(CUresult error, const char** text) { return give_text(error, text, true); }
CUresult cuGetErrorString(CUresult error, const char** text) { return give_text(error, text, false); }

CUresult cuInit(unsigned flags) { return forward(__func__, flags); }
CUresult cuDriverGetVersion(int* version) { return forward(__func__, version); }
CUresult cuDeviceGetCount(int* count) { return forward(__func__, count); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return forward(__func__, device, ordinal); }

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
    return forward(__func__, value, attribute, device);
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                const cuuint64_t* shape, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    return forward(__func__, map, type, rank, address, shape, strides, box, steps, interleave, swizzle, promotion, fill);
}

CUresult cuTensorMapReplaceAddress(CUtensorMap* map, void* address) { return forward(__func__, map, address); }

}  // extern "C"
#pragma GCC visibility pop
