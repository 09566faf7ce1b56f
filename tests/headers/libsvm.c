/* Compiles only if our copies of libsvm's structs agree with its own header. */
#if __has_include(<libsvm/svm.h>)
#include <libsvm/svm.h>

#include "../../plugins/svm/libsvm_types.h"

#define CHECK_MEMBER(ours, member, theirs, their_member)                              \
    _Static_assert(offsetof(ours, member) == offsetof(struct theirs, their_member) && \
                       sizeof(__typeof__(((ours *)0)->member)) ==                     \
                           sizeof(__typeof__(((struct theirs *)0)->their_member)),    \
                   #member)

_Static_assert(sizeof(settings) == sizeof(struct svm_parameter), "the settings");
CHECK_MEMBER(settings, type, svm_parameter, svm_type);
CHECK_MEMBER(settings, kernel, svm_parameter, kernel_type);
CHECK_MEMBER(settings, cache_megabytes, svm_parameter, cache_size);
CHECK_MEMBER(settings, tolerance, svm_parameter, eps);
CHECK_MEMBER(settings, c, svm_parameter, C);
CHECK_MEMBER(settings, weight_count, svm_parameter, nr_weight);
CHECK_MEMBER(settings, weighted_labels, svm_parameter, weight_label);
CHECK_MEMBER(settings, weights, svm_parameter, weight);
CHECK_MEMBER(settings, shrinks, svm_parameter, shrinking);
CHECK_MEMBER(solution, support_count, svm_model, l);
CHECK_MEMBER(solution, coefficients, svm_model, sv_coef);
CHECK_MEMBER(solution, negated_biases, svm_model, rho);
CHECK_MEMBER(libsvm_problem, count, svm_problem, l);
CHECK_MEMBER(libsvm_problem, sides, svm_problem, y);
CHECK_MEMBER(libsvm_problem, rows, svm_problem, x);
CHECK_MEMBER(libsvm_entry, index, svm_node, index);
CHECK_MEMBER(libsvm_entry, value, svm_node, value);
_Static_assert((int)TYPE_C_SVC == (int)C_SVC && (int)KERNEL_PRECOMPUTED == (int)PRECOMPUTED, "the constants");
#endif
