//! Sites, their neighbours, and how fields lie in memory.

mod geometry;
mod paths;
mod site;
mod view;

pub use geometry::{Divisor, Geometry};
pub use paths::{Line, Step, dual_planes};
pub use site::{Offset, Site, TIME};
pub use view::{Algebras, AlgebrasMut, GROUP, Links, LinksMut, Plain, PlainMut, View, ViewMut, group_bytes};
