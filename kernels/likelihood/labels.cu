// A team of whole warps takes a sample with a list of labels, and gives its margin loss or, if it IS_GRADIENT, its
// slopes. Each class stays with one thread. Also declared: Result.
#include "common/math.cuh"
#include "likelihood/shared.cuh"

extern "C" __global__ void __launch_bounds__(THREADS) likelihood_labels(const Params p) {
    await_earlier_work();
    const Team team(p.threads);
    const Tally total = *p.total;
    total.report_if_bad(p.fault, p.samples);
    if (team.number >= p.targets) return;
    const Index classes = p.samples.classes.divisor, start = Index(team.number) * classes;
    const T* x = p.samples.x + start;
    auto label = [&](Index at) { return Index(cast<i64>(p.samples.targets[start + at])) - 1; };
    auto plus = [](C a, C b) { return a + b; };

    Index end = total.is_bad() ? 0 : team.rank;
    while (!total.is_bad() && end < classes && label(end) != Index(-1)) end += team.size;
    const Index length = team.join(min(end, classes), classes, [](Index a, Index b) { return min(a, b); });

    auto term = [&](Index own, C score) {
        const C gap = larger(score - cast<C>(x[own]) + C(p.width), C(0));
        return IS_GRADIENT ? sign(gap) : gap;
    };
    C loss = 0;
    for (Index at = team.rank; at < classes; at += team.size) {
        const C score = cast<C>(x[at]);
        C sum = 0;
        bool is_label = false;
        for (Index number = 0; number < length; number++) is_label |= label(number) == at, sum += term(label(number), score);
        if (!is_label) loss += sum;
        // From here on, the sign tells labels from the others.
        if (IS_GRADIENT) p.result[start + at] = cast<Result>(is_label ? C(-0.0) : fabs(C(p.scale) * sum));
    }
    if (!IS_GRADIENT) {
        loss = team.join(loss, C(0), plus);
        if (team.rank == 0) p.result[team.number] = cast<Result>(C(p.scale) * loss);
        return;
    }
    for (Index number = 0; number < length; number++) {
        const Index own = label(number);
        C sum = 0, mentions = 0;
        for (Index at = team.rank; at < classes; at += team.size) {
            if (copysign(C(1), cast<C>(p.result[start + at])) > 0) sum += term(own, cast<C>(x[at]));
        }
        for (Index other = team.rank; other < length; other += team.size) mentions += C(label(other) == own);
        sum = team.join(sum, C(0), plus) * team.join(mentions, C(0), plus);
        if (own % team.size == team.rank) p.result[start + own] = cast<Result>(-fabs(C(p.scale) * sum));
    }
}
