/* Box and Muller's transform, from two random words that are read as signed numbers. As C and as CUDA. */
#ifndef PATHS_NORMALS_H
#define PATHS_NORMALS_H

/* The square of a radius. The word's size makes a uniform of 31 bits, so a normal reaches 6.66. */
PATH_INLINE numbers squared_radius(numbers word)
{
    const number two_ln_2 = (number)1.3862943611198906;
    return numbers_abs(numbers_log2(numbers_abs(word * (number)0x1p-31 + (number)0x1p-32))) * two_ln_2;
}

PATH_INLINE void normal_pair(numbers square, numbers word, numbers *out_normals)
{
    circle_point(word, (number)0x1p-31, numbers_sqrt(square), &out_normals[0], &out_normals[1]);
}

#endif
