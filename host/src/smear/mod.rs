//! Smearing. All links move at once, and the zero links of an open boundary stay zero. A spatial smearing moves the
//! spatial links by their spatial staples, and leaves the time links bit for bit.

mod projected;
mod stout;

pub use projected::{Ape, Hyp, Projection};
pub use stout::Stout;

use crate::field::Layout;
use crate::memory::LINKS;
use crate::{Float, GaugeField, Result};

/// Any of the smearings. References to their parameters convert into this.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Smearing {
    /// APE smearing.
    Ape(Ape),
    /// Stout smearing, over-improved or not.
    Stout(Stout),
    /// HYP smearing.
    Hyp(Hyp),
}

macro_rules! smearing_from {
    ($($kind:ident),*) => {$(
        impl From<&$kind> for Smearing {
            fn from(parameters: &$kind) -> Self {
                Self::$kind(*parameters)
            }
        }
    )*};
}
smearing_from!(Ape, Stout, Hyp);

impl Smearing {
    pub(crate) fn workspace_reals(&self, layout: &Layout) -> usize {
        LINKS
            + match self {
                Self::Ape(_) => 0,
                Self::Stout(stout) => stout.definition().workspace_reals(layout),
                Self::Hyp(hyp) => 3 * LINKS * if hyp.spatial { 1 } else { 2 },
            }
    }
}

fn dimensions(spatial: bool) -> u32 {
    if spatial { 3 } else { 4 }
}

impl<T: Float> GaugeField<T> {
    /// Applies `steps` steps of a smearing. After an error the field holds the result of the steps before it.
    ///
    /// ```
    /// # use quatrefoil::*;
    /// let mut field = GaugeField::<f64>::random(&Device::cpu(), "4x4x4x4".parse()?, 1)?;
    /// field.smear(&Hyp::default(), 2)?;
    /// field.smear(&Stout::new(0.1), 10)?;
    /// assert!(field.plaquette()?.total > 0.9);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn smear(&mut self, smearing: impl Into<Smearing>, steps: usize) -> Result<()> {
        match smearing.into() {
            Smearing::Ape(ape) => ape.apply(self, steps),
            Smearing::Stout(stout) => stout.apply(self, steps),
            Smearing::Hyp(hyp) => hyp.apply(self, steps),
        }
    }
}
