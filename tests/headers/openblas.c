/* Compiles only if backends/cpu_openblas/blas.h agrees with OpenBLAS's own header. */
#if __has_include(<openblas_config.h>)
#include <cblas.h>

#include "../../backends/cpu_openblas/blas.h"

#define CHECK_TYPE(member, type) \
    _Static_assert(__builtin_types_compatible_p(__typeof__(((blas *)0)->member), type), #member)
CHECK_TYPE(set_threads, __typeof__(&openblas_set_num_threads));
CHECK_TYPE(get_core, __typeof__(&openblas_get_corename));
CHECK_TYPE(get_build, __typeof__(&openblas_get_config));

/* We pass its enumerations as ints. */
typedef void sgemm_type(enum CBLAS_ORDER, enum CBLAS_TRANSPOSE, enum CBLAS_TRANSPOSE, int, int, int, float,
                        const float *, int, const float *, int, float, float *, int);
_Static_assert(__builtin_types_compatible_p(__typeof__(cblas_sgemm), sgemm_type), "sgemm");
_Static_assert(sizeof(enum CBLAS_ORDER) == sizeof(int), "an enumeration");
_Static_assert((int)BLAS_ROW_MAJOR == (int)CblasRowMajor, "the order");
_Static_assert((int)BLAS_AS_IS == (int)CblasNoTrans && (int)BLAS_TRANSPOSED == (int)CblasTrans, "transposition");
#endif
