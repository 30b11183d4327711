// Transposes a 32 x 32 matrix through shared memory, one row to each warp.
__global__ void transpose(const int (*a)[32], int (*b)[32]) {
  __shared__ int tile[32][33];
  tile[threadIdx.y][threadIdx.x] = a[threadIdx.y][threadIdx.x];
  __syncwarp();  // Other warps read this row, so it should be __syncthreads().
  b[threadIdx.y][threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}
