// The functions that keep state in the thread, or that take a struct. NVIDIA's own headers lay those out, and
// warpproof gets plain words.
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cuda_occupancy.h>

#include "channel.h"

namespace {

template <typename... Words>
cudaError_t forward(const char* name, Words... words) {
    return (cudaError_t)checked(name, {(uint64_t)words...});
}

// A dim3 takes two words.
#define WORDS_OF(size) (size.x | (uint64_t)size.y << 32), size.z

struct Configuration {
    dim3 grid, block;
    size_t shared_bytes;
    void* stream;
};

// The arguments of a launch are evaluated after its configuration is pushed, and may launch too.
constexpr int MOST_NESTED = 32;
thread_local Configuration configurations[MOST_NESTED];
thread_local int depth;

// It must last for good.
const char* error_text(int error, bool is_name) {
    constexpr int CODES = 1024, LENGTH = 256;
    static char texts[CODES + 1][2][LENGTH];
    char* text = texts[error >= 0 && error < CODES ? error : CODES][is_name];
    if (!*text) send("error text", {(uint64_t)text, LENGTH, (uint64_t)error, is_name});
    return text;
}

// The others are hints, or let a launch start before the one that it follows has ended.
struct LaunchAttributes {
    int is_cooperative = 0;
    dim3 cluster = {0, 0, 0};

    explicit LaunchAttributes(const cudaLaunchConfig_t* c) {
        for (const cudaLaunchAttribute* each = c->attrs; each < c->attrs + c->numAttrs; each++) {
            const auto& size = each->val.clusterDim;
            if (each->id == cudaLaunchAttributeCooperative) is_cooperative = each->val.cooperative;
            if (each->id == cudaLaunchAttributeClusterDimension) cluster = {size.x, size.y, size.z};
        }
    }
};

cudaError_t launch_extended(const char* name, const cudaLaunchConfig_t* c, const void* function, void** arguments) {
    if (!c) return (cudaError_t)noted(cudaErrorInvalidValue);
    LaunchAttributes given(c);
    return forward(name, function, WORDS_OF(c->gridDim), WORDS_OF(c->blockDim), arguments, c->dynamicSmemBytes,
                   c->stream, given.is_cooperative, WORDS_OF(given.cluster));
}

cudaError_t ask_of_clusters(const char* name, int* answer, const void* function, const cudaLaunchConfig_t* c) {
    if (!c) return (cudaError_t)noted(cudaErrorInvalidValue);
    int each, threads = c->blockDim.x * c->blockDim.y * c->blockDim.z;
    if (cudaError_t error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, function, threads, c->dynamicSmemBytes))
        return error;
    LaunchAttributes given(c);
    return forward(name, answer, function, WORDS_OF(c->gridDim), WORDS_OF(given.cluster), each);
}

// As `Box` in api/copies.py.
struct Box {
    uint64_t to, to_pitch, to_rows, from, from_pitch, from_rows, width, height, depth, kind;
};

Box box_of(const cudaMemcpy3DParms* p) {
    auto start = [](const cudaPitchedPtr& at, const cudaPos& position) {
        return (uint64_t)at.ptr + position.x + (position.y + position.z * at.ysize) * at.pitch;
    };
    return {start(p->dstPtr, p->dstPos), p->dstPtr.pitch, p->dstPtr.ysize,
            start(p->srcPtr, p->srcPos), p->srcPtr.pitch, p->srcPtr.ysize,
            p->extent.width, p->extent.height, p->extent.depth, (uint64_t)p->kind};
}

cudaError_t copy_box(const char* name, const cudaMemcpy3DParms* parameters, cudaStream_t stream) {
    Box box = box_of(parameters);
    return forward(name, &box, stream);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

cudaError_t cudaPeekAtLastError() { return (cudaError_t)last_error; }

cudaError_t cudaGetLastError() {
    cudaError_t error = cudaPeekAtLastError();
    last_error = 0;
    return error;
}

const char* cudaGetErrorName(cudaError_t error) { return error_text(error, true); }
const char* cudaGetErrorString(cudaError_t error) { return error_text(error, false); }

void** __cudaRegisterFatBinary(void* wrapper) { return (void**)send("__cudaRegisterFatBinary", {(uint64_t)wrapper}); }
char __cudaInitModule(void**) { return 1; }

cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* function) {
    *kernel = (cudaKernel_t)function;
    return cudaSuccess;
}

cudaError_t cudaGetKernel(cudaKernel_t* kernel, const void* function) { return __cudaGetKernel(kernel, function); }

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, void* stream) {
    if (depth == MOST_NESTED) return noted(cudaErrorInvalidConfiguration);
    note_launch_place();
    configurations[depth++] = {grid, block, shared_bytes, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, void** stream) {
    if (!depth) return (cudaError_t)noted(cudaErrorMissingConfiguration);
    const Configuration& top = configurations[--depth];
    *grid = top.grid, *block = top.block, *shared_bytes = top.shared_bytes, *stream = top.stream;
    return cudaSuccess;
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* configuration, const void* function, void** arguments) {
    return launch_extended(__func__, configuration, function, arguments);
}

cudaError_t cudaLaunchKernelExC_ptsz(const cudaLaunchConfig_t* configuration, const void* function, void** arguments) {
    return launch_extended(__func__, configuration, function, arguments);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* p, int device) {
    if (!p) return (cudaError_t)noted(cudaErrorInvalidValue);
    memset(p, 0, sizeof *p);
    if (cudaError_t error = forward("device name", p->name, sizeof p->name, &p->totalGlobalMem, device)) return error;
#define FROM(FIELD, ATTRIBUTE)                                         \
    {                                                                  \
        int value = 0;                                                 \
        cudaDeviceGetAttribute(&value, cudaDevAttr##ATTRIBUTE, device); \
        p->FIELD = value;                                              \
    }
    FROM(major, ComputeCapabilityMajor) FROM(minor, ComputeCapabilityMinor) FROM(warpSize, WarpSize)
    FROM(multiProcessorCount, MultiProcessorCount) FROM(maxThreadsPerBlock, MaxThreadsPerBlock)
    FROM(maxThreadsDim[0], MaxBlockDimX) FROM(maxThreadsDim[1], MaxBlockDimY) FROM(maxThreadsDim[2], MaxBlockDimZ)
    FROM(maxGridSize[0], MaxGridDimX) FROM(maxGridSize[1], MaxGridDimY) FROM(maxGridSize[2], MaxGridDimZ)
    FROM(sharedMemPerBlock, MaxSharedMemoryPerBlock) FROM(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin)
    FROM(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor)
    FROM(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock) FROM(totalConstMem, TotalConstantMemory)
    FROM(regsPerBlock, MaxRegistersPerBlock) FROM(regsPerMultiprocessor, MaxRegistersPerMultiprocessor)
    FROM(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor)
    FROM(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor) FROM(memPitch, MaxPitch)
    FROM(textureAlignment, TextureAlignment) FROM(texturePitchAlignment, TexturePitchAlignment)
    FROM(l2CacheSize, L2CacheSize) FROM(memoryBusWidth, GlobalMemoryBusWidth) FROM(asyncEngineCount, AsyncEngineCount)
    FROM(canMapHostMemory, CanMapHostMemory) FROM(concurrentKernels, ConcurrentKernels)
    FROM(unifiedAddressing, UnifiedAddressing) FROM(streamPrioritiesSupported, StreamPrioritiesSupported)
    FROM(globalL1CacheSupported, GlobalL1CacheSupported) FROM(localL1CacheSupported, LocalL1CacheSupported)
    FROM(managedMemory, ManagedMemory) FROM(concurrentManagedAccess, ConcurrentManagedAccess)
    FROM(computePreemptionSupported, ComputePreemptionSupported) FROM(cooperativeLaunch, CooperativeLaunch)
    FROM(canUseHostPointerForRegisteredMem, CanUseHostPointerForRegisteredMem)
    FROM(hostRegisterSupported, HostRegisterSupported) FROM(memoryPoolsSupported, MemoryPoolsSupported)
    FROM(clusterLaunch, ClusterLaunch)
    return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* a, const void* function) {
    uint64_t words[13];
    if (cudaError_t error = forward(__func__, a ? words : nullptr, function)) return error;
    memset(a, 0, sizeof *a);
    a->sharedSizeBytes = words[0], a->constSizeBytes = words[1], a->localSizeBytes = words[2];
    a->maxThreadsPerBlock = words[3], a->numRegs = words[4], a->ptxVersion = words[5], a->binaryVersion = words[6];
    a->maxDynamicSharedSizeBytes = words[7], a->preferredShmemCarveout = -1;
    a->clusterDimMustBeSet = words[8], a->requiredClusterWidth = words[9], a->requiredClusterHeight = words[10];
    a->requiredClusterDepth = words[11], a->nonPortableClusterSizeAllowed = words[12];
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* function, int threads,
                                                                   size_t shared_bytes, unsigned) {
    static cudaDeviceProp properties;
    static const cudaError_t once = cudaGetDeviceProperties(&properties, 0);
    cudaFuncAttributes attributes;
    if (cudaError_t error = once ? once : cudaFuncGetAttributes(&attributes, function)) return error;
    cudaOccDeviceProp device = properties;
    cudaOccFuncAttributes kernel = attributes;
    cudaOccDeviceState state;
    cudaOccResult result;
    if (!blocks || cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, threads, shared_bytes))
        return (cudaError_t)noted(cudaErrorInvalidValue);
    *blocks = result.activeBlocksPerMultiprocessor;
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function, int threads,
                                                          size_t bytes) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads, bytes, 0);
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t* bytes, const void* function, int blocks, int threads) {
    size_t fitting = 0;
    for (size_t step = 1 << 18; step; step /= 2) {
        int found;
        if (cudaError_t error =
                cudaOccupancyMaxActiveBlocksPerMultiprocessor(&found, function, threads, fitting + step))
            return error;
        if (found >= blocks) fitting += step;
    }
    *bytes = fitting;
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveClusters(int* count, const void* function, const cudaLaunchConfig_t* configuration) {
    return ask_of_clusters(__func__, count, function, configuration);
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int* size, const void* function, const cudaLaunchConfig_t* c) {
    return ask_of_clusters(__func__, size, function, c);
}

// All its blocks must be resident at once.
#define COOPERATIVE(NAME)                                                                                   \
    cudaError_t NAME(const void* function, dim3 grid, dim3 block, void** arguments, size_t bytes,           \
                     cudaStream_t stream) {                                                                 \
        int each = 0;                                                                                       \
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, function, block.x * block.y * block.z, bytes); \
        return forward(#NAME, function, WORDS_OF(grid), WORDS_OF(block), arguments, bytes, stream, each);   \
    }
COOPERATIVE(cudaLaunchCooperativeKernel)
COOPERATIVE(cudaLaunchCooperativeKernel_ptsz)

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* a, const void* pointer) {
    if (!a) return (cudaError_t)noted(cudaErrorInvalidValue);
    memset(a, 0, sizeof *a);
    a->type = (cudaMemoryType)send("memory type", {(uint64_t)pointer});
    a->device = a->type == cudaMemoryTypeUnregistered ? cudaInvalidDeviceId : 0;
    if (a->type != cudaMemoryTypeUnregistered) a->devicePointer = (void*)pointer;
    if (a->type != cudaMemoryTypeDevice) a->hostPointer = (void*)pointer;
    return cudaSuccess;
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* at, cudaExtent extent) {
    at->xsize = extent.width, at->ysize = extent.height;
    return cudaMallocPitch(&at->ptr, &at->pitch, extent.width, extent.height * extent.depth);
}

#define FILL_BOX(NAME, STREAM) \
    forward(#NAME, at.ptr, at.pitch, at.ysize, value, size.width, size.height, size.depth, STREAM)
cudaError_t cudaMemset3D(cudaPitchedPtr at, int value, cudaExtent size) { return FILL_BOX(cudaMemset3D, 0); }
cudaError_t cudaMemset3D_ptds(cudaPitchedPtr at, int value, cudaExtent size) { return FILL_BOX(cudaMemset3D_ptds, 0); }

cudaError_t cudaMemset3DAsync(cudaPitchedPtr at, int value, cudaExtent size, cudaStream_t stream) {
    return FILL_BOX(cudaMemset3DAsync, stream);
}

cudaError_t cudaMemset3DAsync_ptsz(cudaPitchedPtr at, int value, cudaExtent size, cudaStream_t stream) {
    return FILL_BOX(cudaMemset3DAsync_ptsz, stream);
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* p) { return copy_box(__func__, p, 0); }
cudaError_t cudaMemcpy3D_ptds(const cudaMemcpy3DParms* p) { return copy_box(__func__, p, 0); }
cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* p, cudaStream_t in) { return copy_box(__func__, p, in); }
cudaError_t cudaMemcpy3DAsync_ptsz(const cudaMemcpy3DParms* p, cudaStream_t in) { return copy_box(__func__, p, in); }

#define NEW_NODE cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count
#define KERNEL_OF(p) p->func, WORDS_OF(p->gridDim), WORDS_OF(p->blockDim), p->kernelParams, p->sharedMemBytes

cudaError_t cudaGraphAddKernelNode(NEW_NODE, const cudaKernelNodeParams* p) {
    return forward(__func__, node, graph, after, count, KERNEL_OF(p));
}

cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node, const cudaKernelNodeParams* p) {
    return forward(__func__, node, KERNEL_OF(p));
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t graph, cudaGraphNode_t node,
                                             const cudaKernelNodeParams* p) {
    return forward(__func__, graph, node, KERNEL_OF(p));
}

cudaError_t cudaGraphAddMemcpyNode(NEW_NODE, const cudaMemcpy3DParms* p) {
    Box box = box_of(p);
    return forward(__func__, node, graph, after, count, &box);
}

cudaError_t cudaGraphAddMemsetNode(NEW_NODE, const cudaMemsetParams* p) {
    return forward(__func__, node, graph, after, count, p->dst, p->pitch, p->value, p->elementSize, p->width,
                   p->height);
}

cudaError_t cudaGraphAddHostNode(NEW_NODE, const cudaHostNodeParams* p) {
    return forward(__func__, node, graph, after, count, p->fn, p->userData);
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphExecUpdateResultInfo* info) {
    cudaError_t error = forward(__func__, executable, graph);
    if (info) *info = {error ? cudaGraphExecUpdateErrorTopologyChanged : cudaGraphExecUpdateSuccess, nullptr, nullptr};
    return error;
}

}  // extern "C"
#pragma GCC visibility pop
