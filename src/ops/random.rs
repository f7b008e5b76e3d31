//! Random numbers and fills. Host classes draw from a twister, Cuda classes from their card's Philox.

use super::copy::{copy, from_slice, to_vec};
use super::output::{Output, check_holds};
use super::pointwise;
use crate::backend::pointwise::table::FLIP;
use crate::backend::random::{Distribution, Philox, Twister};
use crate::class::{Class, Device};
use crate::context::{Context, Generator};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result, ensure};
use crate::tensor::Tensor;

pub const UNIT: Distribution = Distribution::Uniform { low: 0.0, high: 1.0 };
pub const STANDARD_NORMAL: Distribution = Distribution::Normal { mean: 0.0, deviation: 1.0 };

/// Where a call draws from: the generator that it was given, or else the context's.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub ctx: &'a Context,
    pub generator: Option<&'a Generator>,
}

impl Source<'_> {
    pub fn with_twister<R>(self, work: impl FnOnce(&mut Twister) -> R) -> Result<R> {
        let generator = match self.generator {
            Some(given) => given,
            None => &self.ctx.generators.host()?,
        };
        Ok(work(&mut generator.0.borrow_mut()))
    }

    /// Moves the current card's generator on by one fill. A generator that was given supplies a seed instead.
    fn philox(self) -> Result<Philox> {
        if self.generator.is_some() {
            return self.with_twister(Twister::wide_word).map(Philox::new);
        }
        let (generators, card) = (&self.ctx.generators, self.ctx.devices.current());
        let philox = generators.card(card)?;
        generators.set_card(card, Philox { fills: philox.fills.wrapping_add(1), ..philox });
        Ok(philox)
    }

    pub fn number(self, distribution: Distribution) -> Result<Scalar> {
        check(distribution)?;
        self.with_twister(|twister| twister.sample(distribution))
    }

    /// Fills in row-major order. A complex element takes two draws, the real part first.
    pub fn fill(self, target: &Tensor, distribution: Distribution) -> Result<()> {
        let distribution = if target.class().cuda { distribution } else { rounded(distribution, target.dtype()) };
        check(distribution)?;
        if target.is_empty() {
            return Ok(());
        }
        let output = Output::contiguous(self.ctx, &mut target.clone(), target.class(), target.sizes(), &[])?;
        let parts = if output.dtype().is_complex() { &output.as_pairs()? } else { &*output };
        let on = self.ctx.on_only(parts)?;
        let view = on.write(parts)?;
        // SAFETY: the view is contiguous and real, and that of a host class is in host memory.
        unsafe {
            match target.class().cuda {
                true => on.submit_draw(&view, distribution, self.philox()?, &output)?,
                false => self.with_twister(|twister| twister.fill(&view, distribution))?,
            }
        }
        output.commit(self.ctx)
    }

    pub fn fill_resized(self, result: &mut Tensor, sizes: &[usize], distribution: Distribution) -> Result<()> {
        result.resize_result(self.ctx, sizes)?;
        self.fill(result, distribution)
    }

    pub fn tensor(self, class: Class, sizes: &[usize], distribution: Distribution) -> Result<Tensor> {
        let tensor = Tensor::new(self.ctx, class, sizes)?;
        self.fill(&tensor, distribution).map(|()| tensor)
    }

    /// Sets each element to 1 with its partner's chance. A bad one on a card is raised at the next wait.
    pub fn flip_each(self, target: &Tensor, chances: &Tensor) -> Result<()> {
        let (ctx, class) = (self.ctx, chances.class());
        ensure!(class.dtype.is_float(), "probabilities must be floating-point, not {class}");
        if target.count() != chances.count() {
            return Err(Error::shapes("sizes do not match", target.sizes(), chances.sizes()));
        }
        if class.cuda {
            let units = self.tensor(class.with(class.dtype.compute()), target.sizes(), UNIT)?;
            return pointwise::run(ctx, ctx.device_for(class), &FLIP, units.dtype(), target, &[&units, chances], &[]);
        }
        let mut chances = to_vec::<f64>(ctx, chances)?;
        chances.iter().try_for_each(|&chance| check(Distribution::Bernoulli { chance }))?;
        self.with_twister(|twister| chances.iter_mut().for_each(|chance| *chance = twister.flip(*chance).into()))?;
        copy(ctx, target, &from_slice(ctx, Device::Host, &[chances.len()], &chances)?)
    }

    pub fn permutation(self, result: &mut Tensor, count: i64) -> Result<()> {
        ensure!(count > 0, "n must be strictly positive, not {count}");
        check_holds(result, count as usize)?;
        let (ctx, sizes) = (self.ctx, [count as usize]);
        if result.class().cuda {
            return self.fill_resized(result, &sizes, Distribution::Permutation);
        }
        let output = Output::contiguous(ctx, result, Class::host(DType::Long), &sizes, &[])?;
        let on = ctx.on(output.class())?;
        // SAFETY: the door has checked the range, which is contiguous host memory.
        let items = unsafe { std::slice::from_raw_parts_mut(on.write(&output)?.pointer(), sizes[0]) };
        items.iter_mut().zip(1..).for_each(|(item, number)| *item = number);
        self.with_twister(|twister| twister.shuffle(items))?;
        output.commit(ctx)
    }
}

/// What `random` draws without bounds: the whole numbers from 0 that the type holds, in at most 32 bits.
pub fn any_whole(dtype: DType) -> Distribution {
    Distribution::Integers { low: 0, high: dtype.whole_range().1.min(u32::MAX.into()) }
}

/// Torch7's `p` is the chance that a trial fails, and cutorch's that it succeeds.
pub fn geometric(p: f64, cuda: bool) -> Result<Distribution> {
    ensure!(p > 0.0 && p < 1.0, "p must be > 0 and < 1, not {p}");
    Ok(Distribution::Geometric { log_failure: if cuda { (-p).ln_1p() } else { p.ln() } })
}

/// Torch7 holds a fill's parameters in the tensor's own type, which shows in the last bits.
fn rounded(distribution: Distribution, dtype: DType) -> Distribution {
    use Distribution::*;
    let own = |value: f64| if dtype.part() == DType::Double { value } else { f64::from(value as f32) };
    match distribution {
        Uniform { low, high } => Uniform { low: own(low), high: own(high) },
        Normal { mean, deviation } => Normal { mean: own(mean), deviation: own(deviation) },
        LogNormal { mean, deviation } => LogNormal { mean: own(mean), deviation: own(deviation) },
        Exponential { rate } => Exponential { rate: own(rate) },
        Cauchy { median, scale } => Cauchy { median: own(median), scale: own(scale) },
        other => other,
    }
}

fn check(distribution: Distribution) -> Result<()> {
    use Distribution::*;
    let finite = |first: f64, second: f64| {
        ensure!(first.is_finite() && second.is_finite(), "parameters must be finite, not {first} and {second}");
        Ok(())
    };
    match distribution {
        Uniform { low, high } => finite(low, high)?,
        Cauchy { median, scale } => finite(median, scale)?,
        Normal { mean, deviation } | LogNormal { mean, deviation } => {
            ensure!(deviation > 0.0, "standard deviation must be strictly positive, not {deviation}");
            finite(mean, deviation)?;
        }
        Exponential { rate } => ensure!(rate > 0.0, "lambda must be strictly positive, not {rate}"),
        Bernoulli { chance } => ensure!((0.0..=1.0).contains(&chance), "p must be >= 0 and <= 1, not {chance}"),
        Integers { low, high } => ensure!(low <= high, "upper bound {high} is below lower bound {low}"),
        Geometric { .. } | Permutation => {}
    }
    Ok(())
}
