use super::*;
use crate::backend::Address;
use crate::dtype::{DType, Scalar};
use crate::layout::Walk;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Sample {
    width: Width,
    has_gain: bool,
}

params! {
    struct Params(kernel: Sample) {
        is_on: bool,
        x: Ptr("f32"),
        missing: Option<PtrMut>("f32"),
        step: Index[3],
        gain: Element(DType::Short) if kernel.has_gain,
        walk: Offsets(2, 1),
        absent: Offsets(0, 1),
    }
}

impl Kernel for Sample {
    type Params<'a> = Params<'a>;

    fn file(&self) -> &'static str {
        "common/sleep.cu"
    }

    fn width(&self) -> Width {
        self.width
    }

    fn specialise(&self, _: &mut Header) {}
}

fn words(kernel: Sample) -> Vec<u32> {
    // SAFETY: nothing is launched.
    let (x, walk) = (unsafe { Address::new(0x2_0000_0001) }, &Walk::new(&[3], [&[7][..]]));
    let gain = Some(Scalar::Int(-1));
    let params = Params { is_on: true, x, missing: None, step: &[5, 6], gain, walk, absent: &Walk::point(1) };
    let words: Vec<_> = Packed::new().fill(&kernel, &params).chunks(4).map(bytemuck::pod_read_unaligned).collect();
    assert_eq!(4 * words.len(), Params::layout(kernel.width, &kernel).size);
    words
}

#[test]
fn fields_lie_as_in_c_with_zeros_between() {
    let head = [1, 0, 1, 2, 0, 0];
    // The magic number of 3 is 2^32 / 3 + 1, or 2^64 / 3 + 1.
    let narrow = [&head[..], &[5, 6, 0, 0xffff], &[1, 1, 0, 0], &[3, 0x5555_5556, 2, 7]];
    assert_eq!(words(Sample { width: Width::U32, has_gain: true }), narrow.concat());
    let axes = [[1, 0, 1, 0, 0, 0, 0, 0], [3, 0, 0x5555_5556, 0x5555_5555, 2, 0, 7, 0]];
    let wide = [&head[..], &[5, 0, 6, 0, 0, 0], axes.as_flattened()];
    assert_eq!(words(Sample { width: Width::U64, has_gain: false }), wide.concat());
}

/// Has a `Fault` that was written in C with its members the other way round.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Swapped;

params! {
    struct SwappedParams(kernel: Swapped) {
        cycles: i64,
    }
}

impl Kernel for Swapped {
    type Params<'a> = SwappedParams<'a>;

    fn file(&self) -> &'static str {
        "common/sleep.cu"
    }

    fn specialise(&self, header: &mut Header) {
        let members = fields::Fault::members(self.width(), &(), header);
        header.line("struct Reversed { i64 tag; i64* record; };").assert_layout("Reversed", &members);
    }
}

#[test]
fn members_that_c_has_in_another_order_do_not_compile() {
    let error = Swapped.source().compile(90).unwrap_err().to_string();
    assert!(error.contains("Rust and C differ on") && error.contains("->record) == 0"), "{error}");
}
