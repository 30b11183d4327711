// Calls at the edges of what the runtime allows. `answers.txt` has what each scene printed on an H100.
#include "scenes.h"

#define ASK(call) printf("%s: %s\n", #call, cudaGetErrorName(call))
#define VALUE(value) printf("%s: %lld\n", #value, (long long)(value))

__device__ int table[4];
__global__ void nothing() {}
__global__ void __launch_bounds__(128) narrow(int* x) { *x = 1; }
__global__ void roomy(float* x) {
    __shared__ float tile[5000];
    tile[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = tile[threadIdx.x ^ 1];
}

void not_a_kernel(void*) {}

int host[1 << 12], number;
size_t size, pitch;
char *device, *pinned, *managed, *other;
cudaStream_t stream, second;
cudaEvent_t event, later;
cudaGraph_t graph;
cudaGraphExec_t executable;
cudaStreamCaptureStatus capture;

void prepare() {
    OK(cudaMalloc(&device, 4096));
    OK(cudaMemset(device, 0, 4096));
    OK(cudaMallocHost(&pinned, 4096));
    OK(cudaMallocManaged(&managed, 4096));
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamCreate(&second));
    OK(cudaEventCreate(&event));
    OK(cudaEventCreate(&later));
}

SCENE(allocating) {
    prepare();
    ASK(cudaMalloc(&other, 0));
    VALUE(other == nullptr);
    ASK(cudaMalloc((void**)nullptr, 4));
    ASK(cudaMalloc(&other, size_t(1) << 50));
    ASK(cudaMalloc(&other, size_t(-1)));
    ASK(cudaMallocHost(&other, 0));
    ASK(cudaHostAlloc(&other, 16, 0x100));
    ASK(cudaMallocManaged(&other, 0));
    ASK(cudaMallocManaged(&other, 16, 0));
    ASK(cudaMallocManaged(&other, 16, 4));
    ASK(cudaMallocPitch(&other, &pitch, 0, 4));
    VALUE(pitch);
    ASK(cudaMallocPitch(&other, &pitch, 513, 4));
    VALUE(pitch);
    ASK(cudaMallocAsync(&other, 0, stream));
    ASK(cudaMallocAsync(&other, size_t(1) << 50, stream));
}

SCENE(freeing) {
    prepare();
    ASK(cudaFree(nullptr));
    ASK(cudaFree(host));
    ASK(cudaFree(device + 256));
    ASK(cudaFree(pinned));
    ASK(cudaFreeHost(nullptr));
    ASK(cudaFreeHost(host));
    ASK(cudaFreeHost(device));
    ASK(cudaFreeHost(managed));
    ASK(cudaFreeAsync(nullptr, stream));
    ASK(cudaFreeAsync(host, stream));
    ASK(cudaFreeAsync(pinned, stream));
    ASK(cudaFreeAsync(managed, stream));
    OK(cudaGetSymbolAddress((void**)&other, table));
    ASK(cudaFree(other));
    ASK(cudaFree(device));
    ASK(cudaFree(device));
    ASK(cudaFreeHost(pinned));
    ASK(cudaFreeHost(pinned));
}

SCENE(registering) {
    prepare();
    cudaPointerAttributes attributes;
    ASK(cudaHostRegister(host, 0, 0));
    ASK(cudaHostRegister(nullptr, 16, 0));
    ASK(cudaHostRegister(host, sizeof host, 0x100));
    ASK(cudaHostRegister(pinned, 16, 0));
    ASK(cudaHostUnregister(host));
    ASK(cudaHostUnregister(pinned));
    ASK(cudaHostUnregister(nullptr));
    ASK(cudaHostGetDevicePointer(&other, host, 0));
    ASK(cudaHostGetDevicePointer(&other, device, 0));
    ASK(cudaHostGetDevicePointer(&other, pinned, 1));
    ASK(cudaHostRegister(host, sizeof host, 0));
    ASK(cudaHostRegister(host + 8, 16, 0));
    ASK(cudaHostUnregister(host + 2048));
    ASK(cudaFreeHost(host));
    for (void* pointer : {(void*)host, (void*)&attributes, (void*)(device + 5), (void*)pinned, (void*)managed, (void*)0}) {
        ASK(cudaPointerGetAttributes(&attributes, pointer));
        VALUE(attributes.type);
        VALUE(attributes.device);
    }
    ASK(cudaHostUnregister(host));
    ASK(cudaHostUnregister(host));
}

SCENE(copying) {
    prepare();
    ASK(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy(nullptr, host, 4, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy(host, nullptr, 4, cudaMemcpyDeviceToHost));
    ASK(cudaMemcpy(device, host, 4, cudaMemcpyKind(7)));
    ASK(cudaMemcpy(device, host, 0, cudaMemcpyKind(7)));
    ASK(cudaMemcpy2D(device, 8, host, 16, 16, 2, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy2D(device, 8, host, 16, 16, 1, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy2D(device, 8, host, 16, 16, 0, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy2D(device, 0, host, 0, 16, 1, cudaMemcpyHostToDevice));
    ASK(cudaMemcpy2D(device, 16, host, 8, 16, 1, cudaMemcpyHostToDevice));
    ASK(cudaMemcpyPeer(device, 99, device + 8, 0, 4));
    ASK(cudaMemset(nullptr, 0, 0));
    ASK(cudaMemset(nullptr, 0, 4));
    ASK(cudaMemset(host, 0, 4));
    ASK(cudaMemset(pinned, 0, 4));
    ASK(cudaMemset2D(device, 8, 0, 16, 2));
    ASK(cudaMemset2D(device, 8, 0, 16, 1));
    ASK(cudaMemcpyToSymbol(host, host, 4));
    ASK(cudaMemcpyToSymbol("table", host, 4));
    ASK(cudaMemcpyToSymbol(table, host, 4, 0, cudaMemcpyDeviceToHost));
    ASK(cudaMemcpyToSymbol(table, host, 4, 0, cudaMemcpyHostToHost));
    ASK(cudaMemcpyFromSymbol(host, table, 4, 0, cudaMemcpyHostToDevice));
    ASK(cudaGetSymbolSize(&size, host));
    ASK(cudaMemPrefetchAsync(device, 16, cudaMemLocation{cudaMemLocationTypeDevice, 0}, 0, stream));
}

SCENE(devices) {
    cudaDeviceProp properties;
    ASK(cudaSetDevice(99));
    ASK(cudaSetDevice(-1));
    ASK(cudaGetDevice(nullptr));
    ASK(cudaGetDeviceCount(nullptr));
    ASK(cudaGetDeviceProperties(&properties, 99));
    ASK(cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 99));
    ASK(cudaDeviceGetAttribute(&number, cudaDeviceAttr(9999), 0));
    ASK(cudaDeviceCanAccessPeer(&number, 0, 0));
    ASK(cudaDeviceCanAccessPeer(&number, 0, 99));
    ASK(cudaSetDeviceFlags(0xFFFF));
    ASK(cudaDeviceSetLimit(cudaLimit(99), 1));
    ASK(cudaDeviceGetLimit(&size, cudaLimit(99)));
    for (cudaLimit limit : {cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize}) {
        ASK(cudaDeviceGetLimit(&size, limit));
        VALUE(size);
    }
    ASK(cudaPeekAtLastError());
    ASK(cudaGetLastError());
    ASK(cudaGetLastError());
}

SCENE(events) {
    prepare();
    float time;
    cudaEvent_t untimed;
    ASK(cudaStreamCreateWithFlags(&second, 8));
    ASK(cudaStreamCreateWithPriority(&second, 0, -99));
    OK(cudaStreamGetPriority(second, &number));
    VALUE(number);
    ASK(cudaStreamDestroy(nullptr));
    ASK(cudaEventCreateWithFlags(&untimed, 0x100));
    ASK(cudaEventCreateWithFlags(&untimed, cudaEventInterprocess));
    OK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    ASK(cudaEventQuery(event));
    ASK(cudaEventSynchronize(event));
    ASK(cudaStreamWaitEvent(stream, event));
    ASK(cudaStreamWaitEvent(stream, event, 8));
    ASK(cudaEventElapsedTime(&time, event, later));
    OK(cudaEventRecord(event));
    OK(cudaEventRecord(untimed));
    OK(cudaDeviceSynchronize());
    ASK(cudaEventElapsedTime(&time, event, untimed));
    ASK(cudaEventElapsedTime(nullptr, event, event));
    ASK(cudaEventRecord(nullptr));
    ASK(cudaEventDestroy(nullptr));
    ASK(cudaEventSynchronize(nullptr));
    ASK(cudaLaunchHostFunc(stream, nullptr, nullptr));
}

SCENE(launching) {
    prepare();
    void* arguments[] = {&device};
    cudaFuncAttributes attributes;
    ASK(cudaLaunchKernel((void*)nothing, 0, 1, nullptr));
    ASK(cudaLaunchKernel((void*)nothing, 1, 1025, nullptr));
    ASK(cudaLaunchKernel((void*)nothing, 1, dim3(1, 1, 65), nullptr));
    ASK(cudaLaunchKernel((void*)nothing, dim3(1, 65536), 1, nullptr));
    ASK(cudaLaunchKernel((void*)nothing, 1, 1, nullptr, 49152));
    ASK(cudaLaunchKernel((void*)nothing, 1, 1, nullptr, 49153));
    ASK(cudaLaunchKernel((void*)narrow, 1, 129, arguments));
    ASK(cudaLaunchKernel((void*)narrow, 1, 1, nullptr));
    ASK(cudaLaunchKernel((void*)roomy, 1, 32, arguments, 29153));
    ASK(cudaLaunchKernel((void*)not_a_kernel, 1, 1, nullptr));
    ASK(cudaLaunchKernel((void*)nullptr, 1, 1, nullptr));
    ASK(cudaFuncGetAttributes(&attributes, (void*)not_a_kernel));
    ASK(cudaFuncSetAttribute(roomy, cudaFuncAttributeMaxDynamicSharedMemorySize, 212449));
    ASK(cudaFuncSetAttribute(roomy, cudaFuncAttributeMaxDynamicSharedMemorySize, 212448));
    ASK(cudaFuncSetAttribute(roomy, cudaFuncAttributeMaxDynamicSharedMemorySize, -1));
    ASK(cudaFuncSetAttribute(roomy, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
    ASK(cudaFuncSetAttribute(roomy, cudaFuncAttribute(99), 0));
    ASK(cudaLaunchCooperativeKernel((void*)nothing, 1 << 20, 32, nullptr));
    for (int threads : {0, 32, 100, 1024, 1025}) {
        number = -1;
        ASK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&number, roomy, threads, 1000));
        VALUE(number);
    }
    ASK(cudaDeviceSynchronize());
}

// Makes the call while `stream` captures, and shows what that did to the capture.
#define IN_CAPTURE(call)                                             \
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal)); \
    ASK(call);                                                       \
    SHOW(cudaStreamEndCapture(stream, &graph))

SCENE(capturing) {
    prepare();
    ASK(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal));
    ASK(cudaStreamBeginCapture(stream, cudaStreamCaptureMode(9)));
    ASK(cudaStreamEndCapture(stream, &graph));
    OK(cudaEventRecord(later, second));
    IN_CAPTURE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    IN_CAPTURE(cudaStreamSynchronize(stream));
    IN_CAPTURE(cudaStreamQuery(stream));
    IN_CAPTURE(cudaStreamSynchronize(second));
    IN_CAPTURE(cudaStreamQuery(second));
    IN_CAPTURE(cudaStreamSynchronize(nullptr));
    IN_CAPTURE(cudaDeviceSynchronize());
    IN_CAPTURE(cudaMalloc(&other, 16));
    IN_CAPTURE(cudaMallocHost(&other, 16));
    IN_CAPTURE(cudaFree(managed));
    IN_CAPTURE(cudaMemcpy(device, host, 4, cudaMemcpyHostToDevice));
    IN_CAPTURE(cudaMemset(device, 0, 4));
    IN_CAPTURE(cudaLaunchKernel((void*)nothing, 1, 1, nullptr));
    IN_CAPTURE(cudaLaunchKernel((void*)nothing, 0, 1, nullptr, 0, stream));
    IN_CAPTURE(cudaStreamIsCapturing(nullptr, &capture));
    IN_CAPTURE(cudaStreamWaitEvent(stream, later));
    IN_CAPTURE(cudaEventSynchronize(later));
    IN_CAPTURE(cudaEventQuery(later));
    IN_CAPTURE((cudaEventRecord(event, stream), cudaEventQuery(event)));
    IN_CAPTURE((cudaEventRecord(event, stream), cudaEventSynchronize(event)));
    IN_CAPTURE((cudaEventRecord(event, stream), cudaStreamWaitEvent(second, event)));
    IN_CAPTURE((cudaEventRecord(event, stream), cudaStreamWaitEvent(second, event), cudaMemsetAsync(device, 0, 4, second)));
}

SCENE(graphs) {
    prepare();
    cudaGraphNode_t first, last;
    cudaGraphExecUpdateResultInfo result;
    OK(cudaGraphCreate(&graph, 0));
    ASK(cudaGraphInstantiate(&executable, graph));
    ASK(cudaGraphLaunch(executable, stream));
    OK(cudaGraphAddEmptyNode(&first, graph, nullptr, 0));
    ASK(cudaGraphAddEmptyNode(&last, graph, nullptr, 1));
    OK(cudaGraphAddEmptyNode(&last, graph, &first, 1));
    ASK(cudaGraphExecUpdate(executable, graph, &result));
    ASK(cudaGraphAddDependencies(graph, &first, &last, nullptr, 1));
    ASK(cudaGraphAddDependencies(graph, &first, &first, nullptr, 1));
    ASK(cudaGraphAddDependencies(graph, &last, &first, nullptr, 1));
    ASK(cudaGraphInstantiate(&executable, graph));
    ASK(cudaGraphLaunch(nullptr, stream));
    ASK(cudaGraphDestroy(nullptr));
    ASK(cudaGraphCreate(&graph, 1));
}

__global__ void say() {
    printf("[%*d] %d %d\n", 3, 7, 5, 6);
    printf("%ld %lu %lx %lld\n", -1l, 1ul << 40, 1ul << 41, -2ll);
    printf("%p %s %#x %o %5.1e %g %a %i\n", (void*)0, (char*)0, 255, 8, 1e10, 0.5, 0.5, -3);
    printf("%F %lf %.3s %%\n", 0.5, 0.25, "abcdef");
}

SCENE(printing) {
    say<<<1, 1>>>();
    OK(cudaDeviceSynchronize());
}
