// A product of pivots, with its exponent kept apart so that only the result can overflow. Declared in front: Wide.
#pragma once
#include "common/scaling.cuh"

struct Product {
    Wide fraction;
    int exponent;

    INLINE Product times(Wide factor, int more = 0) const {
        Wide product = fraction * factor;
        int excess = 0;
        if (extent(product) < infinity<f64>()) frexp(extent(product), &excess);
        return {scaled(product, -excess), exponent + more + excess};
    }

    INLINE Wide value() const { return is_zero(fraction) ? Wide{} : scaled(fraction, exponent); }
};
