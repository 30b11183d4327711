// What the runtime offers. Each scene prints what its test expects.
#include <cooperative_groups.h>
#include <unistd.h>

#include <thread>

#include "scenes.h"

__device__ int counter = 40, *target = &counter;
__constant__ short steps[4] = {1, 2, 3, 4};
__managed__ int shared_total = 5;

struct Link {
    Link* next;
    int value;
};

__global__ void walk(const Link* link, int* sum) {
    for (*sum = 0; link; link = link->next) *sum += link->value;
}

__global__ void bump(int* x, int by) { x[blockIdx.x * blockDim.x + threadIdx.x] += by; }
__global__ void use_symbols() { *target += steps[3], shared_total *= 2; }

__global__ void say(const char* word) {
    if (threadIdx.x < 2)
        printf("%d %-4s|%+.2f %llx %c %hd %*d %e %%\n", threadIdx.x, word, 0.125f, 1ull << 40, 'x', 65537, 3, 7, 1e10);
}

// It writes both buffers late, so the emulator starts it again after it has changed the first.
__global__ void bump_both(int* x, int* y) {
    x[threadIdx.x] += 1;
    __syncthreads();
    y[threadIdx.x] += x[31 - threadIdx.x];
}

__global__ void turn(int* x, int* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    x[i] = i;
    cooperative_groups::this_grid().sync();
    y[i] = x[gridDim.x * blockDim.x - 1 - i];
}

__global__ void __launch_bounds__(256) roomy(float* x) {
    __shared__ float tile[5000];
    tile[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = tile[threadIdx.x ^ 1];
}

__global__ void forever(volatile int* x) {
    for (unsigned i = 1; i; i += 2) x[1] = i;
}

template <typename T = int>
T* zeros(size_t count) {
    T* x;
    OK(cudaMalloc(&x, count * sizeof(T)));
    OK(cudaMemset(x, 0, count * sizeof(T)));
    return x;
}

void print(const int* x, int count = 1) {
    for (int i = 0, value; i < count; i++) {
        OK(cudaMemcpy(&value, x + i, sizeof value, cudaMemcpyDefault));
        printf("%d%c", value, i + 1 < count ? ' ' : '\n');
    }
}

SCENE(pointers_in_memory) {
    Link* head = nullptr;
    for (int value = 1; value <= 4; value++) {
        Link link = {head, value};
        OK(cudaMemcpy(head = zeros<Link>(1), &link, sizeof link, cudaMemcpyHostToDevice));
    }
    int* sum = zeros(1);
    walk<<<1, 1>>>(head, sum);
    print(sum);
}

SCENE(symbols) {
    short step = 2;
    int* address;
    OK(cudaMemcpyToSymbol(steps, &step, 2, 6));
    use_symbols<<<1, 1>>>();
    OK(cudaGetSymbolAddress((void**)&address, counter));
    bump<<<1, 1>>>(address, 100);
    print(address);
    printf("%d\n", shared_total);
    fflush(stdout);
    OK(cudaDeviceReset());
    OK(cudaGetSymbolAddress((void**)&address, counter));
    print(address);
}

SCENE(printing) {
    char* word = zeros<char>(3);
    cudaMemcpy(word, "ab", 2, cudaMemcpyHostToDevice);
    say<<<1, 32>>>(word);
    puts("before");
    cudaDeviceSynchronize();
    puts("after");
}

SCENE(restart) {
    int *x = zeros(32), *y = zeros(32), *z;
    cudaMallocManaged(&z, 128);
    memset(z, 0, 128);
    bump_both<<<1, 32>>>(x, y);
    bump_both<<<1, 32>>>(z, x);
    print(x), print(y), print(z);
}

SCENE(boxes) {
    int cube[2][3][4], back[2][2][2];
    for (int i = 0; i < 24; i++) cube[i / 12][i / 4 % 3][i % 4] = i;
    cudaMemcpy3DParms in = {}, out = {};
    in.srcPtr = make_cudaPitchedPtr(cube, 16, 16, 3), in.extent = {16, 3, 2}, in.kind = out.kind = cudaMemcpyDefault;
    OK(cudaMalloc3D(&in.dstPtr, in.extent));
    OK(cudaMemcpy3D(&in));
    OK(cudaMemset3D(in.dstPtr, 0, {12, 2, 1}));
    out.srcPtr = in.dstPtr, out.srcPos = {8, 1, 0}, out.dstPtr = make_cudaPitchedPtr(back, 8, 8, 2), out.extent = {8, 2, 2};
    OK(cudaMemcpy3D(&out));
    print(back[0][0], 8);
}

SCENE(registered) {
    static int words[40];
    int* mapped;
    OK(cudaHostRegister(words + 1, 128, cudaHostRegisterMapped));
    OK(cudaHostGetDevicePointer(&mapped, words + 1, 0));
    words[2] = 5;
    bump<<<1, 32>>>(mapped, 2);
    cudaDeviceSynchronize();
    printf("%d %d %d %d\n", words[0], words[2], words[32], words[33]);
}

SCENE(graph) {
    int *x = zeros(1), *result, *scratch;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaMallocHost(&result, 4));
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    bump<<<1, 1, 0, stream>>>(x, 3);
    OK(cudaMallocAsync(&scratch, 4, stream));
    OK(cudaMemcpyAsync(scratch, x, 4, cudaMemcpyDeviceToDevice, stream));
    OK(cudaMemcpyAsync(result, scratch, 4, cudaMemcpyDeviceToHost, stream));
    OK(cudaFreeAsync(scratch, stream));
    OK(cudaLaunchHostFunc(stream, [](void* at) { printf("%d\n", *(int*)at); }, result));
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph));
    OK(cudaGraphDestroy(graph));
    print(x);
    for (int round = 0; round < 2; round++) OK(cudaGraphLaunch(executable, stream));
    OK(cudaStreamSynchronize(stream));
}

SCENE(built_graph) {
    int *x = zeros(2), by = 1;
    void* arguments[] = {&x, &by};
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaGraphNode_t add, set;
    cudaKernelNodeParams launch = {(void*)bump, 1, 2, 0, arguments};
    cudaMemsetParams fill = {x, 0, 700, 4, 2, 1};
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddKernelNode(&add, graph, nullptr, 0, &launch));
    OK(cudaGraphAddMemsetNode(&set, graph, nullptr, 0, &fill));
    OK(cudaGraphAddDependencies(graph, &set, &add, nullptr, 1));
    OK(cudaGraphInstantiate(&executable, graph));
    by = 5;
    OK(cudaGraphLaunch(executable, 0));
    print(x, 2);
    OK(cudaGraphExecKernelNodeSetParams(executable, add, &launch));
    OK(cudaGraphLaunch(executable, 0));
    print(x, 2);
}

SCENE(cooperative) {
    int *x = zeros(192), *y = zeros(192);
    void* arguments[] = {&x, &y};
    OK(cudaLaunchCooperativeKernel((void*)turn, 3, 64, arguments));
    print(y, 2);
    SHOW(cudaLaunchCooperativeKernel((void*)turn, 100000, 64, arguments));
}

SCENE(threads) {
    int* x = zeros(4);
    std::thread others[4];
    for (int i = 0; i < 4; i++) {
        others[i] = std::thread([=] {
            for (int round = 0; round < 5; round++) bump<<<1, 1, 0, cudaStreamPerThread>>>(x + i, i);
            cudaSetDevice(1);
        });
    }
    for (auto& other : others) other.join();
    SHOW(cudaGetLastError());
    print(x, 4);
}

SCENE(attributes) {
    cudaDeviceProp device;
    cudaFuncAttributes kernel;
    int blocks;
    OK(cudaGetDeviceProperties(&device, 0));
    OK(cudaFuncGetAttributes(&kernel, roomy));
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, roomy, 64, 0));
    printf("%d.%d %zu %d %zu %d\n", device.major, device.minor, device.sharedMemPerBlockOptin,
           kernel.maxThreadsPerBlock, kernel.sharedSizeBytes, blocks);
}

SCENE(errors) {
    int* x = zeros(4);
    cudaStream_t stream;
    cudaGraph_t graph;
    SHOW(cudaFree(x + 1));
    SHOW(cudaMemcpyToSymbol(x, &x, 4));
    SHOW(cudaMemcpy2D(x, 4, x, 4, 8, 2, cudaMemcpyDefault));
    roomy<<<1, 32, 30000>>>(nullptr);
    puts(cudaGetErrorString(cudaGetLastError()));
    SHOW(cudaGetLastError());
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    SHOW(cudaMalloc(&x, 4));
    SHOW(cudaStreamEndCapture(stream, &graph));
}

SCENE(unused_scratch) {
    int *x, first;
    cudaMalloc(&x, 8);
    cudaMemset(x, 0, 4);
    bump<<<1, 2>>>(x, 6);
    cudaMemcpy(&first, x, 4, cudaMemcpyDeviceToHost);
    printf("%d\n", first);
}

SCENE(many_launches) {
    int *x = zeros(1 << 24), count = atoi(getenv("LAUNCHES"));
    for (int i = 0; i < count; i++) bump<<<1, 32>>>(x + i % 1000 * 32, 1);
    print(x);
}

SCENE(echo) {
    for (int c; (c = getchar()) != EOF;) putchar(c);
    fputs("its own\n", stderr);
    exit(7);
}

SCENE(crash) { *(volatile int*)8 = 1; }
__global__ void say_size() { printf("%zu\n", sizeof(int)); }

SCENE(foreign_conversion) {
    say_size<<<1, 1>>>();
    OK(cudaDeviceSynchronize());
}

SCENE(texture) { cudaDestroyTextureObject(0); }

SCENE(endless) {
    if (!fork()) pause();
    printf("%d\n", getpid());
    fflush(stdout);
    if (mended) pause();
    forever<<<1, 1>>>(zeros(2));
}
