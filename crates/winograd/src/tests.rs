use super::*;

/// Samples, the image's and the response's planes, the image's height and width, the kernel, and the two paddings.
type Case = [usize; 8];

const CASES: [Case; 9] = [
    [1, 1, 1, 3, 3, 3, 0, 0],
    [2, 17, 9, 7, 5, 3, 1, 1],
    [1, 2, 70, 5, 6, 3, 1, 0],
    [1, 70, 3, 4, 4, 3, 2, 1],
    [1, 1, 2, 30, 61, 3, 0, 1],
    [29, 2, 1, 9, 13, 3, 1, 1],
    [1, 2, 2, 2, 3, 3, 9, 60],
    [2, 18, 3, 5, 8, 5, 2, 0],
    [1, 2, 3, 13, 17, 5, 1, 5],
];

/// The image, the filter and the response, with numbers that floats hold.
fn arrays([samples, inputs, outputs, height, width, kernel, top, left]: Case) -> ([Vec<f64>; 3], [[usize; 4]; 3]) {
    let response = [samples, outputs, height + 2 * top + 1 - kernel, width + 2 * left + 1 - kernel];
    let (sizes, mut state) = ([[samples, inputs, height, width], [outputs, inputs, kernel, kernel], response], 1u32);
    let mut draw = |_| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        f64::from(state >> 12) / f64::from(1 << 19) - 1.0
    };
    (sizes.map(|sizes| (0..sizes.iter().product()).map(&mut draw).collect()), sizes)
}

/// By the definition.
fn expected(case: Case, wanted: Wanted) -> Vec<f64> {
    let ((values, sizes), [_, inputs, _, height, width, kernel, top, left]) = (arrays(case), case);
    let ([_, outputs, rows, columns], role) = (sizes[2], wanted as usize);
    let mut sums = vec![0.0; values[role].len()];
    for (at, tap) in (0..values[2].len()).flat_map(|at| (0..inputs * kernel * kernel).map(move |tap| (at, tap))) {
        let (y, x) = (
            (at / columns % rows + tap / kernel % kernel).wrapping_sub(top),
            (at % columns + tap % kernel).wrapping_sub(left),
        );
        if y < height && x < width {
            let (plane, input) = (at / columns / rows, tap / kernel / kernel);
            let places = [
                ((plane / outputs * inputs + input) * height + y) * width + x,
                plane % outputs * inputs * kernel * kernel + tap,
                at,
            ];
            sums[places[role]] +=
                (0..3).filter(|&other| other != role).map(|other| values[other][places[other]]).product::<f64>();
        }
    }
    sums
}

/// The result, unless the job gave up. `spoil` may change the arrays first.
fn computed<L: Line + 'static>(case: Case, wanted: Wanted, spoil: impl Fn(&mut [Vec<f64>; 3])) -> Option<Vec<L::Real>> {
    let (mut values, sizes) = arrays(case);
    spoil(&mut values);
    let mut values = values.map(|values| values.into_iter().map(L::Real::of).collect::<Vec<_>>());
    let starts = values.each_mut().map(|values| values.as_mut_ptr());
    let [image, response] = [0, 2].map(|role| {
        let [_, planes, height, width] = sizes[role];
        Batch { start: starts[role], sizes: sizes[role], strides: [planes * height * width, height * width] }
    });
    let job = job_in::<L>(
        &Convolution { image, filter: starts[1], response, kernel: case[5], padding: [case[6], case[7]] },
        wanted,
    );
    let Needs { tasks, shared_bytes, own_bytes } = job.needs();
    // NaNs, to show a read of what was never written, and a margin to show a write past the end.
    let mut memory = [shared_bytes, own_bytes].map(|bytes| vec![0xffu8; bytes + 4096]);
    let [shared, own] = memory.each_mut().map(|bytes| bytes.as_mut_ptr());
    // SAFETY: the arrays and the memory are as the job was told, and the stages run in order.
    let is_finite = (0..2).all(|stage| (0..tasks[stage]).all(|task| unsafe { job.run(stage, task, shared, own) }));
    assert!(memory.iter().all(|bytes| bytes.ends_with(&[0xff; 4096])));
    is_finite.then(|| std::mem::take(&mut values[wanted as usize]))
}

fn check<L: Line<Real: Into<f64>> + 'static>(tolerance: f64) {
    for (case, wanted) in CASES
        .into_iter()
        .flat_map(|case| [Wanted::Image, Wanted::Filter, Wanted::Response].map(|wanted| (case, wanted)))
    {
        let (ours, exact) = (computed::<L>(case, wanted, |_| ()).unwrap(), expected(case, wanted));
        let largest = exact.iter().fold(1.0, |largest, x| x.abs().max(largest));
        let worst = ours.iter().zip(&exact).fold(0.0, |worst, (&ours, exact)| (ours.into() - exact).abs().max(worst));
        assert!(worst < tolerance * largest, "{case:?} {wanted:?}: {worst:e} of {largest}");
    }
    for (wanted, role) in [(Wanted::Response, 0), (Wanted::Image, 1), (Wanted::Filter, 2)] {
        assert!(computed::<L>(CASES[1], wanted, |values| values[role][40] = f64::INFINITY).is_none());
    }
}

#[test]
fn every_pass_follows_the_definition_in_each_kind_of_line() {
    check::<Plain<f32, 16>>(4e-6);
    check::<Plain<f64, 8>>(1e-14);
    #[cfg(target_arch = "x86_64")]
    {
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            check::<line::x86::Floats256>(4e-6);
            check::<line::x86::Doubles256>(1e-14);
        }
        if is_x86_feature_detected!("avx512f") {
            check::<line::x86::Floats512>(4e-6);
            check::<line::x86::Doubles512>(1e-14);
        }
    }
}
