// Tensor maps and clusters. `hopper.txt` has what each scene that it names printed on an H100.
#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>

#include <cstdint>

#include "scenes.h"

#define VALUE(value) printf("%s: %lld\n", #value, (long long)(value))
#define ASK(call) printf("%s: %s\n", #call, cudaGetErrorName(call))

constexpr int ROWS = 6, COLUMNS = 12, BOX_ROWS = 4, BOX_COLUMNS = 8, BOX = BOX_ROWS * BOX_COLUMNS;

struct Encoding {
    void* address;
    int type = CU_TENSOR_MAP_DATA_TYPE_INT32, rank = 2, interleave = 0, swizzle = 0, promotion = 0, fill = 0;
    cuuint64_t shape[6] = {COLUMNS, ROWS, 1, 1, 1, 1}, strides[6] = {4 * COLUMNS, 512, 512, 512, 512};
    cuuint32_t box[6] = {BOX_COLUMNS, BOX_ROWS, 1, 1, 1, 1}, steps[6] = {1, 1, 1, 1, 1, 1};

    CUresult into(CUtensorMap* map, PFN_cuTensorMapEncodeTiled_v12000 encode = cuTensorMapEncodeTiled) {
        return encode(map, CUtensorMapDataType(type), rank, address, shape, strides, box, steps,
                      CUtensorMapInterleave(interleave), CUtensorMapSwizzle(swizzle), CUtensorMapL2promotion(promotion),
                      CUtensorMapFloatOOBfill(fill));
    }
};

__device__ unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// Of the box that hangs over the tensor's far corner.
__device__ void copy_box(const CUtensorMap* map, int* out) {
    __shared__ alignas(128) int tile[BOX];
    __shared__ alignas(8) uint64_t full;
    unsigned barrier = shared_address(&full), is_over = 0;
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier) : "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "n"(4 * BOX));
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {8, 3}], [%2];"
                     ::"r"(shared_address(tile)), "l"(map), "r"(barrier) : "memory");
    }
    __syncthreads();
    while (!is_over)
        asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p;}"
                     : "=r"(is_over) : "r"(barrier) : "memory");
    out[threadIdx.x] = tile[threadIdx.x];
}

struct Task {
    char tag;
    CUtensorMap source;
    int* out;
};

__constant__ CUtensorMap constant_map;
__global__ void by_parameter(const __grid_constant__ CUtensorMap map, int* out) { copy_box(&map, out); }
__global__ void by_field(const __grid_constant__ Task task) { copy_box(&task.source, task.out); }
__global__ void by_constant(int* out) { copy_box(&constant_map, out); }

__global__ void by_pointer(const CUtensorMap* map, int* out) {
    asm volatile("fence.proxy.tensormap::generic.acquire.sys [%0], 128;" ::"l"(map) : "memory");
    copy_box(map, out);
}

// Each block gets the number of the next one in its cluster.
__device__ void pass_on(int* out) {
    __shared__ int own;
    own = blockIdx.y * gridDim.x + blockIdx.x;
    __cluster_barrier_arrive(), __cluster_barrier_wait();
    out[own] = *(int*)__cluster_map_shared_rank(&own, (__clusterRelativeBlockRank() + 1) % __clusterSizeInBlocks());
    __cluster_barrier_arrive(), __cluster_barrier_wait();
}

__global__ void any_cluster(int* out) { pass_on(out); }
__global__ void __cluster_dims__(2, 1, 1) in_pairs(int* out) { pass_on(out); }
__global__ void __cluster_dims__() in_some(int* out) { pass_on(out); }
__global__ void __launch_bounds__(32, 1, 4) at_most_four(int* out) { pass_on(out); }

int *tensor, *out;
CUtensorMap map;

void prepare() {
    int numbers[2 * ROWS * COLUMNS];
    for (int i = 0; i < 2 * ROWS * COLUMNS; i++) numbers[i] = i;
    OK(cudaMalloc(&tensor, sizeof numbers));
    OK(cudaMemcpy(tensor, numbers, sizeof numbers, cudaMemcpyHostToDevice));
    OK(cudaMalloc(&out, 4 * BOX));
    if (Encoding{tensor}.into(&map)) exit(9);
}

void show(int count = BOX) {
    int numbers[BOX];
    OK(cudaGetLastError());
    OK(cudaMemcpy(numbers, out, 4 * count, cudaMemcpyDeviceToHost));
    for (int i = 0; i < count; i++) printf("%d%c", numbers[i], i + 1 < count ? ' ' : '\n');
}

struct Clustered : cudaLaunchConfig_t {
    cudaLaunchAttribute attribute = {cudaLaunchAttributeClusterDimension};
    Clustered(dim3 grid, dim3 cluster, int count = 1) : cudaLaunchConfig_t{grid, 1, 0, 0, &attribute, unsigned(count)} {
        attribute.val.clusterDim = {cluster.x, cluster.y, cluster.z};
    }
};

cudaError_t launch(void (*kernel)(int*), dim3 grid, dim3 cluster, int attributes = 1) {
    Clustered configuration(grid, cluster, attributes);
    return cudaLaunchKernelEx(&configuration, kernel, out);
}

SCENE(maps_in_parameters) {
    prepare();
    by_parameter<<<1, BOX>>>(map, out);
    show();
    VALUE(cuTensorMapReplaceAddress(&map, tensor + ROWS * COLUMNS));
    by_field<<<1, BOX>>>({'t', map, out});
    show();
}

SCENE(maps_in_memory) {
    prepare();
    OK(cudaMemcpyToSymbol(constant_map, &map, sizeof map));
    by_constant<<<1, BOX>>>(out);
    show();
    CUtensorMap* stored;
    OK(cudaMalloc(&stored, sizeof map));
    cuTensorMapReplaceAddress(&map, tensor + 4);
    OK(cudaMemcpy(stored, &map, sizeof map, cudaMemcpyHostToDevice));
    by_pointer<<<1, BOX>>>(stored, out);
    show();
}

SCENE(clusters) {
    prepare();
    in_pairs<<<4, 1>>>(out);
    show(4);
    OK(launch(any_cluster, {4, 2}, {2, 2}));
    show(8);
    OK(cudaFuncSetAttribute(any_cluster, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    OK(launch(any_cluster, 16, 16));
    show(16);
}

extern "C" cudaError_t find_unversioned(const char*, void**, unsigned long long, cudaDriverEntryPointQueryResult*)
    asm("cudaGetDriverEntryPoint");

SCENE(entry_points) {
    prepare();
    void* found;
    cudaDriverEntryPointQueryResult status;
    auto encodes = [&] {
        CUtensorMap other;
        return found && !Encoding{tensor}.into(&other, (PFN_cuTensorMapEncodeTiled_v12000)found) && !memcmp(&map, &other, 8);
    };
#define FIND(call) found = nullptr, ASK(call), VALUE(status), VALUE(encodes())
    FIND(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &found, 12000, 0, &status));
    FIND(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &found, 11080, 0, &status));
    FIND(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &found, 13000, 2, nullptr));
    FIND(cudaGetDriverEntryPointByVersion("cuNothing", &found, 12000, 0, &status));
    FIND(find_unversioned("cuTensorMapEncodeTiled", &found, 0, &status));
    ASK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &found, 99000, 0, &status));
    ASK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &found, 12000, 4, &status));
    found = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuTensorMapEncodeTiled");
    VALUE(encodes());
    const char* text;
    for (int code : {0, 1, 801, 912}) cuGetErrorName(CUresult(code), &text), puts(text);
    cuGetErrorString(CUDA_ERROR_INVALID_VALUE, &text), puts(text);
    VALUE(cuGetErrorName(CUresult(11), &text));
    int number;
    VALUE(cuInit(0));
    VALUE(cuInit(1));
    VALUE(cuDeviceGet(&number, 99));
    VALUE((cuDeviceGetAttribute(&number, CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED, 0), number));
    VALUE((cudaDeviceGetAttribute(&number, cudaDevAttrClusterLaunch, 0), number));
}

SCENE(bad_maps) {
    prepare();
#define WITH(change) { Encoding e{tensor}; change; printf("%s: %d\n", #change, e.into(&map)); }
    WITH(e.address = tensor + 2) WITH(e.address = nullptr) WITH(e.address = &map)
    WITH(e.type = 12) WITH(e.type = 13) WITH(e.type = 16)
    WITH(e.rank = 0) WITH(e.rank = 1) WITH(e.rank = 5) WITH(e.rank = 6)
    WITH(e.shape[1] = 0) WITH(e.shape[1] = 1u << 31) WITH(e.shape[1] = ~0u) WITH(e.shape[1] = 1ull << 32)
    WITH(e.strides[0] = 0) WITH(e.strides[0] = 16) WITH(e.strides[0] = 56) WITH(e.strides[0] = 1ull << 40)
    WITH(e.box[0] = 2) WITH(e.box[0] = 256) WITH(e.box[1] = 0) WITH(e.box[1] = 257)
    WITH((e.box[0] = 256, e.box[1] = 227)) WITH((e.box[0] = 256, e.box[1] = 228)) WITH((e.box[0] = 256, e.box[1] = 229))
    WITH((e.box[0] = 256, e.box[1] = 256)) WITH((e.box[0] = 256, e.box[1] = 256, e.steps[1] = 2))
    WITH(e.steps[0] = 0) WITH(e.steps[0] = 2) WITH(e.steps[1] = 8) WITH(e.steps[1] = 9)
    WITH(e.swizzle = 1) WITH(e.swizzle = 3) WITH((e.swizzle = 1, e.box[0] = 12)) WITH(e.swizzle = 4) WITH(e.swizzle = 7)
    WITH(e.interleave = 3) WITH(e.promotion = 3) WITH(e.promotion = 4)
    WITH(e.fill = 1) WITH((e.fill = 1, e.type = 7)) WITH((e.fill = 2, e.type = 7))
    VALUE(Encoding{tensor}.into(nullptr));
    static CUtensorMap room[2];
    VALUE(Encoding{tensor}.into((CUtensorMap*)((char*)room + 32)));
    VALUE(Encoding{tensor}.into((CUtensorMap*)((char*)room + 64)));
    VALUE(cuTensorMapReplaceAddress(&map, tensor + 1));
    VALUE(cuTensorMapReplaceAddress(&map, nullptr));
    ASK(cudaGetLastError());
}

void show_attributes(void (*kernel)(int*)) {
    cudaFuncAttributes a;
    OK(cudaFuncGetAttributes(&a, kernel));
    printf("%d, %d %d %d, %d\n", a.clusterDimMustBeSet, a.requiredClusterWidth, a.requiredClusterHeight,
           a.requiredClusterDepth, a.nonPortableClusterSizeAllowed);
}

SCENE(bad_clusters) {
    prepare();
    ASK(launch(any_cluster, 3, 2));
    ASK(launch(any_cluster, 3, 3));
    ASK(launch(any_cluster, 9, 9));
    ASK(launch(any_cluster, 2, {0, 0, 0}));
    ASK(launch(any_cluster, 2, {2, 0, 1}));
    ASK(launch(in_pairs, 3, 1, 0));
    ASK(launch(in_pairs, 4, 2));
    ASK(launch(in_pairs, 4, 4));
    ASK(launch(in_pairs, 4, 1));
    ASK(launch(in_some, 4, 1, 0));
    ASK(launch(in_some, 4, 1));
    ASK(launch(at_most_four, 4, 4));
    ASK(launch(at_most_four, 8, 8));
    for (auto kernel : {any_cluster, in_pairs, in_some}) show_attributes(kernel);
    ASK(cudaFuncSetAttribute(any_cluster, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    ASK(launch(any_cluster, 9, 9));
    ASK(launch(any_cluster, 17, 17));
    ASK(cudaFuncSetAttribute(any_cluster, cudaFuncAttributeClusterDimMustBeSet, 1));
    ASK(cudaFuncSetAttribute(in_pairs, cudaFuncAttributeRequiredClusterWidth, 2));
    ASK(cudaFuncSetAttribute(in_pairs, cudaFuncAttributeRequiredClusterWidth, 4));
    ASK(cudaFuncSetAttribute(any_cluster, cudaFuncAttributeRequiredClusterWidth, -1));
    ASK(cudaFuncSetAttribute(any_cluster, cudaFuncAttributeRequiredClusterWidth, 4));
    ASK(launch(any_cluster, 4, 1, 0));
    ASK(cudaFuncSetAttribute(any_cluster, cudaFuncAttributeRequiredClusterHeight, 1));
    ASK(cudaFuncSetAttribute(any_cluster, cudaFuncAttributeRequiredClusterDepth, 1));
    show_attributes(any_cluster);
    ASK(launch(any_cluster, 4, 2));
    ASK(launch(any_cluster, 4, 1, 0));
    cudaGetLastError();
    show(4);
}

SCENE(occupancy) {
    auto ask = [](void (*kernel)(int*), dim3 grid, dim3 cluster, int attributes = 1, int threads = 32) {
        Clustered configuration(grid, cluster, attributes);
        configuration.blockDim = threads;
        int count = -1, size = -1;
        cudaError_t first = cudaOccupancyMaxActiveClusters(&count, kernel, &configuration);
        cudaError_t second = cudaOccupancyMaxPotentialClusterSize(&size, kernel, &configuration);
        // The count depends on the card.
        printf("%s %d, %s %d\n", cudaGetErrorName(first), count > 0, cudaGetErrorName(second), size);
    };
    ask(any_cluster, 16, 1, 0), ask(any_cluster, 16, 1), ask(any_cluster, 16, 2), ask(any_cluster, 16, 8);
    ask(any_cluster, 16, 16), ask(any_cluster, 3, 2), ask(any_cluster, 0, 2), ask(any_cluster, 16, 2, 1, 0);
    ask(any_cluster, 16, 2, 1, 1024), ask(any_cluster, 16, 4, 1, 1024), ask(any_cluster, 16, 8, 1, 1024);
    ask(in_pairs, 16, 1, 0), ask(in_pairs, 16, 4), ask(at_most_four, 16, 2);
    OK(cudaFuncSetAttribute(any_cluster, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    ask(any_cluster, 16, 16);
}

SCENE(freed_tensor) {
    prepare();
    if (!mended) OK(cudaFree(tensor));
    by_parameter<<<1, BOX>>>(map, out);
}

SCENE(tensor_too_small) {
    prepare();
    cuTensorMapReplaceAddress(&map, tensor + ROWS * COLUMNS + (mended ? 0 : 4));
    by_parameter<<<1, BOX>>>(map, out);
}

SCENE(map_not_encoded) {
    prepare();
    by_parameter<<<1, BOX>>>(mended ? map : CUtensorMap{}, out);
}

SCENE(other_entry_point) {
    void* found;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeIm2col", &found, 12000, 0, nullptr);
}
