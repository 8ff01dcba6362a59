// cuBLAS in rocBLAS's terms. Their routines take the same arguments in the same order.
#pragma once

#include <rocblas/rocblas.h>

#define cublasDiagType_t rocblas_diagonal
#define cublasFillMode_t rocblas_fill
#define cublasHandle_t rocblas_handle
#define cublasMath_t rocblas_math_mode
#define cublasOperation_t rocblas_operation
#define cublasSideMode_t rocblas_side
#define cublasStatus_t rocblas_status

#define CUBLAS_DIAG_NON_UNIT rocblas_diagonal_non_unit
#define CUBLAS_DIAG_UNIT rocblas_diagonal_unit
#define CUBLAS_FILL_MODE_LOWER rocblas_fill_lower
#define CUBLAS_FILL_MODE_UPPER rocblas_fill_upper
#define CUBLAS_OP_C rocblas_operation_conjugate_transpose
#define CUBLAS_OP_N rocblas_operation_none
#define CUBLAS_OP_T rocblas_operation_transpose
#define CUBLAS_SIDE_LEFT rocblas_side_left
#define CUBLAS_SIDE_RIGHT rocblas_side_right
#define CUBLAS_STATUS_SUCCESS rocblas_status_success

// This mode keeps the operands' precision.
#define CUBLAS_DEFAULT_MATH rocblas_default_math
#define CUBLAS_PEDANTIC_MATH rocblas_default_math
#define CUBLAS_TF32_TENSOR_OP_MATH rocblas_default_math

#define cublasDestroy rocblas_destroy_handle
#define cublasGetStatusString rocblas_status_to_string
#define cublasSetMathMode rocblas_set_math_mode
#define cublasSetStream rocblas_set_stream

#define cublasSgemm_64 rocblas_sgemm_64
#define cublasDgemm_64 rocblas_dgemm_64
#define cublasCgemm_64 rocblas_cgemm_64
#define cublasZgemm_64 rocblas_zgemm_64
#define cublasSgemv_64 rocblas_sgemv_64
#define cublasDgemv_64 rocblas_dgemv_64
#define cublasCgemv_64 rocblas_cgemv_64
#define cublasZgemv_64 rocblas_zgemv_64
#define cublasStrmm_64 rocblas_strmm_64
#define cublasDtrmm_64 rocblas_dtrmm_64
#define cublasCtrmm_64 rocblas_ctrmm_64
#define cublasZtrmm_64 rocblas_ztrmm_64
#define cublasStrsm_64 rocblas_strsm_64
#define cublasDtrsm_64 rocblas_dtrsm_64
#define cublasCtrsm_64 rocblas_ctrsm_64
#define cublasZtrsm_64 rocblas_ztrsm_64
#define cublasSsyrk_64 rocblas_ssyrk_64
#define cublasDsyrk_64 rocblas_dsyrk_64
#define cublasCsyrk_64 rocblas_csyrk_64
#define cublasZsyrk_64 rocblas_zsyrk_64
#define cublasCherk_64 rocblas_cherk_64
#define cublasZherk_64 rocblas_zherk_64

// Unlike cuBLAS, rocBLAS 4 starts with atomic sums, whose bits differ from run to run.
inline rocblas_status cublasCreate(rocblas_handle* handle) {
  const rocblas_status code = rocblas_create_handle(handle);
  if (code != rocblas_status_success) return code;
  return rocblas_set_atomics_mode(*handle, rocblas_atomics_not_allowed);
}

// rocBLAS keeps its own workspace, because what its trsm needs grows with the operands.
inline rocblas_status cublasSetWorkspace(rocblas_handle, void*, size_t) {
  return rocblas_status_success;
}

inline rocblas_float_complex make_cuComplex(float re, float im) { return {re, im}; }
inline rocblas_double_complex make_cuDoubleComplex(double re, double im) { return {re, im}; }
