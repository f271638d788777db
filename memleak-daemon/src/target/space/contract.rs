//! What every address space offers: its mappings, which pages are there, and their contents.

use anyhow::Result;

use crate::{
    arch::{HOST, Isa, PAGE},
    spans::Span,
    target::Mapping,
};

/// Small enough to stay in the processor's cache between copying and sifting.
const BUFFER_BYTES: u64 = 256 << 10;

/// Takes an address, and the words from there on.
pub type Visit<'a> = &'a mut dyn FnMut(u64, &[u64]) -> Result<()>;

/// An error means that the whole of it can no longer be read. A missing page is no error.
pub trait AddressSpace {
    /// By address, and disjoint. Those of devices and of the kernel are marked unreadable.
    fn mappings(&self) -> Result<Vec<Mapping>>;

    /// The same, with their resident and swapped bytes and their flags. It may stall the process.
    fn measured_mappings(&self) -> Result<Vec<Mapping>> {
        self.mappings()
    }

    /// The first runs of resident pages in `span`, which is of whole pages, and the address up to
    /// which it looked.
    fn next_resident(&self, span: &Span) -> Result<(Vec<Span>, u64)>;

    /// The runs of swapped-out pages in `span`, which is of whole pages and at most a few MiB.
    fn swapped(&self, _span: &Span) -> Result<Vec<Span>> {
        Ok(Vec::new())
    }

    /// Returns how many bytes there were. It would fault in a page that is not resident.
    fn copy(&self, address: u64, bytes: &mut [u8]) -> Result<usize>;

    /// Whether it is a copy that can't tell a page of zeros from one that was not resident. It
    /// calls both not resident, and either may be read.
    fn is_dump(&self) -> bool {
        false
    }

    /// What its code runs on.
    fn isa(&self) -> &'static Isa {
        HOST
    }

    /// Fails once the address space is gone.
    fn check(&self) -> Result<()> {
        self.copy(0, &mut [0]).map(drop)
    }

    /// Gives `visit` the resident pages of `span`, which is of whole pages, in order.
    fn sweep(&self, mut span: Span, visit: Visit) -> Result<()> {
        let length = span.end.saturating_sub(span.start);
        let mut buffer = vec![0u64; (BUFFER_BYTES.min(length) / 8) as usize];
        while !span.is_empty() {
            let (runs, looked_to) = self.next_resident(&span)?;
            for mut run in runs {
                while !run.is_empty() {
                    let wanted = BUFFER_BYTES.min(run.end - run.start) as usize / 8;
                    // SAFETY: any bytes are a valid `u64`, and bytes need no alignment.
                    let (_, bytes, _) = unsafe { buffer[..wanted].align_to_mut::<u8>() };
                    let got = self.copy(run.start, bytes)?;
                    visit(run.start, &buffer[..got / 8])?;
                    // Nothing comes back from a page that has just been unmapped.
                    run.start += PAGE.max(got as u64);
                }
            }
            span.start = looked_to;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::space::Bytes;

    #[test]
    fn a_sweep_visits_only_the_resident_pages() {
        let mut space = Bytes::new("10000-20000 rw-p 00000000 00:00 0");
        space.write(0x11ff8, &[1, 2]);
        space.write(0x1f000, &[3]);
        let mut seen = Vec::new();
        let mut note = |address, words: &[u64]| {
            seen.push((address, words.len(), words.iter().sum::<u64>()));
            Ok(())
        };
        space.sweep(0x10000..0x20000, &mut note).unwrap();
        assert_eq!(seen, [(0x11000, 1024, 3), (0x1f000, 512, 3)]);
    }
}
