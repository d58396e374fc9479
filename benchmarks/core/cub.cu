// CUB's device-wide algorithms behind C functions, for ctypes.
//
// Each returns a cudaError_t. As in CUB, a call with no scratch memory only reports how much it
// needs. Row counts are 32-bit wherever CUB allows that, since it is fastest with them.

#include <cstdint>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

struct Below {
  double limit;
  __host__ __device__ bool operator()(double value) const { return value < limit; }
};

extern "C" {

int select_below(void* scratch, size_t* scratch_bytes, cudaStream_t stream, const double* values,
                 double* kept, int64_t* kept_count, int rows, double limit) {
  return cub::DeviceSelect::If(scratch, *scratch_bytes, values, kept, kept_count, rows,
                               Below{limit}, stream);
}

int running_sum_int64(void* scratch, size_t* scratch_bytes, cudaStream_t stream,
                      const int64_t* values, int64_t* sums, int rows) {
  return cub::DeviceScan::InclusiveSum(scratch, *scratch_bytes, values, sums, rows, stream);
}

int running_sum_float64(void* scratch, size_t* scratch_bytes, cudaStream_t stream,
                        const double* values, double* sums, int rows) {
  return cub::DeviceScan::InclusiveSum(scratch, *scratch_bytes, values, sums, rows, stream);
}

int histogram(void* scratch, size_t* scratch_bytes, cudaStream_t stream, const double* values,
              int* counts, int rows, int bins, double low, double high) {
  return cub::DeviceHistogram::HistogramEven(scratch, *scratch_bytes, values, counts, bins + 1, low,
                                             high, rows, stream);
}
}
