// Each scene has one mistake, on the line that is marked with its name.
#include "scenes.h"

constexpr int N = 2048, BYTES = N * sizeof(int);
int host[N];
volatile int seen;

__global__ void fill(int* x, int value) {
    x[blockIdx.x * 64 + threadIdx.x] = value;  // kernel_after_free, kernel_past_end, host_pointer
}

__global__ void add(const int* x, int* y) {
    y[blockIdx.x * 64 + threadIdx.x] += x[blockIdx.x * 64 + threadIdx.x];  // fresh_sum
}

__global__ void follow(int** x) { x[0][threadIdx.x] = 1; }  // stored_pointer_after_free
__global__ void pick(const int* x, int* y) { y[x[0] & 1] = 1; }  // fresh_index
__global__ void count(int* x) { atomicAdd(x, 1); }  // fresh_managed

int* zeros() {
    int* x;
    OK(cudaMalloc(&x, BYTES));
    OK(cudaMemset(x, 0, BYTES));
    OK(cudaDeviceSynchronize());
    return x;
}

cudaStream_t stream(unsigned flags = 0) {
    cudaStream_t made;
    OK(cudaStreamCreateWithFlags(&made, flags));
    return made;
}

void wait(cudaStream_t later, cudaStream_t earlier) {
    cudaEvent_t event;
    OK(cudaEventCreate(&event));
    OK(cudaEventRecord(event, earlier));
    OK(cudaStreamWaitEvent(later, event));
}

SCENE(kernel_after_free) {
    int* x = zeros();
    if (!mended) cudaFree(x);
    zeros();
    fill<<<32, 64>>>(x, 1);
}

SCENE(stored_pointer_after_free) {
    int *x = zeros(), **table = (int**)zeros();
    cudaMemcpy(table, &x, sizeof x, cudaMemcpyHostToDevice);
    follow<<<1, 32>>>(table);
    if (!mended) cudaFree(x);
    follow<<<1, 32>>>(table);
}

SCENE(copy_after_free) {
    int* x = zeros();
    if (!mended) cudaFreeAsync(x, 0);
    cudaMemcpy(host, x, 4, cudaMemcpyDeviceToHost);  // copy_after_free
}

SCENE(host_after_free) {
    int* x;
    cudaMallocHost(&x, BYTES);
    if (!mended) cudaFreeHost(x);
    seen = x[5];  // host_after_free
}

SCENE(kernel_past_end) { fill<<<32, 64>>>(zeros() + !mended, 1); }

SCENE(copy_past_end) {
    cudaMemcpy(zeros() + !mended, host, BYTES, cudaMemcpyHostToDevice);  // copy_past_end
}

SCENE(rows_past_end) {
    cudaMemset2D(zeros(), 512, 0, 4, 17 - mended);  // rows_past_end
}

SCENE(host_pointer) { fill<<<1, 64>>>(mended ? zeros() : host, 1); }

SCENE(device_pointer_on_host) {
    int* x = mended ? host : zeros();
    seen = x[3];  // device_pointer_on_host
}

SCENE(wrong_direction) {
    cudaMemcpy(host, zeros(), 4, mended ? cudaMemcpyDefault : cudaMemcpyHostToDevice);  // wrong_direction
}

SCENE(fresh_sum) {
    int *y, *z = zeros();
    cudaMalloc(&y, BYTES);
    if (mended) cudaMemset(y, 0, BYTES);
    add<<<32, 64>>>(zeros(), y);
    cudaMemcpy(z, y, BYTES, cudaMemcpyDeviceToDevice);
    cudaMemcpy(host, z + 7, 4, cudaMemcpyDeviceToHost);
}

SCENE(fresh_index) {
    int* x;
    cudaMalloc(&x, 8);
    cudaMemset(x + !mended, 0, 4);
    pick<<<1, 1>>>(x, zeros());
}

SCENE(fresh_managed) {
    int* x;
    cudaMallocManaged(&x, 4);
    if (mended) *x = 0;
    count<<<1, 32>>>(x);
}

SCENE(fresh_copy) {
    int* x;
    cudaMalloc(&x, BYTES);
    if (mended) fill<<<1, 64>>>(x, 1);
    cudaMemcpy(host, x, BYTES, cudaMemcpyDeviceToHost);  // fresh_copy
}

SCENE(write_after_read) {
    int *x = zeros(), *y = zeros();
    cudaStream_t a = stream(), b = stream();
    add<<<32, 64, 0, a>>>(x, y);
    if (mended) wait(b, a);
    cudaMemsetAsync(x + N - 1, 0, 4, b);  // write_after_read
}

SCENE(halves_overlap) {
    int* x = zeros();
    fill<<<16, 64, 0, stream()>>>(x, 1);
    fill<<<16, 64, 0, stream()>>>(x + N / 2 - !mended, 2);  // halves_overlap
}

SCENE(non_blocking) {
    int* x = zeros();
    cudaMemset(x, 0, 4);
    count<<<1, 1, 0, stream(mended ? 0 : cudaStreamNonBlocking)>>>(x);  // non_blocking
}

SCENE(store_beside_atomics) {
    int* x = zeros();
    count<<<2, 32, 0, stream()>>>(x);
    count<<<2, 32, 0, stream()>>>(x);
    fill<<<1, 64, 0, stream()>>>(x + mended, 0);  // store_beside_atomics
}

SCENE(event_too_early) {
    int* x = zeros();
    cudaStream_t a = stream(), b = stream();
    if (!mended) wait(b, a);
    fill<<<1, 64, 0, a>>>(x, 1);
    if (mended) wait(b, a);
    cudaMemcpyAsync(host, x, 4, cudaMemcpyDeviceToHost, b);  // event_too_early
}

SCENE(freed_in_another_stream) {
    int* x;
    cudaStream_t a = stream(), b = stream();
    cudaMallocAsync(&x, BYTES, a);
    wait(b, a);
    fill<<<1, 64, 0, b>>>(x, 1);
    cudaFreeAsync(x, mended ? b : a);  // freed_in_another_stream
}

SCENE(branches_of_a_graph) {
    int *x = zeros(), *y = zeros();
    cudaStream_t a = stream(), b = stream();
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal));
    wait(b, a);
    fill<<<1, 64, 0, a>>>(x, 1);
    if (mended) wait(b, a);
    add<<<1, 64, 0, b>>>(x, y);  // branches_of_a_graph
    wait(a, b);
    OK(cudaStreamEndCapture(a, &graph));
    OK(cudaGraphInstantiate(&executable, graph));
    for (cudaStream_t each : {a, b}) OK(cudaGraphLaunch(executable, each));
}

SCENE(managed_too_early) {
    int* x;
    cudaMallocManaged(&x, 256);
    fill<<<1, 64>>>(x, 1);
    if (mended) cudaDeviceSynchronize();
    seen = x[9];  // managed_too_early
}

SCENE(pinned_reused) {
    int* x;
    cudaStream_t a = stream();
    cudaMallocHost(&x, 2 * BYTES);
    cudaMemcpyAsync(zeros(), x, BYTES, cudaMemcpyHostToDevice, a);
    seen = x[0], x[N] = 1;
    if (mended) cudaStreamSynchronize(a);
    x[N - 1] = 1;  // pinned_reused
}

SCENE(again_and_again) {
    int *x = zeros(), *y = zeros();
    for (int round = 0; round < 3; round++) {
        fill<<<1, 64, 0, stream()>>>(x, 4);
        add<<<1, 64, 0, stream()>>>(x, y);
    }
    cudaDeviceSynchronize();
    cudaMemcpy(host, y, 4, cudaMemcpyHostToDevice);
    printf("%d\n", host[0]);
}

__global__ void mark(const int* x, int* y) { y[2 * blockIdx.x + (x[0] & 1)] += 1; }

SCENE(fresh_index_in_every_block) {
    int *x, *y = zeros();
    cudaMalloc(&x, 4);
    mark<<<2, 1>>>(x, y);
    cudaMemcpy(host, y, 16, cudaMemcpyDeviceToHost);
    printf("%d %d\n", host[0], host[2]);
}

SCENE(destroyed_stream) {
    cudaStream_t only = stream();
    if (!mended) OK(cudaStreamDestroy(only));
    OK(cudaStreamSynchronize(only));  // destroyed_stream
}
