//! Passes the ledger's changes on to the totals and the history.

use crate::{
    ledger::{Observer, Totals},
    model::{Amount, Nanos, SiteIndex},
    target::Family,
    trend::History,
};

#[derive(Clone)]
pub struct Accounts {
    pub totals: Totals,
    pub history: History,
    pub family: Family,
}

impl Accounts {
    /// `amount` is of blocks of one size.
    pub fn add_footprint(&mut self, site: SiteIndex, amount: Amount) {
        let size = (amount.bytes / amount.objects).round() as u64;
        self.totals.site(site).footprint += amount.objects * self.family.footprint(size) as f64;
    }
}

/// The accounts, and who is to hear of each address that leaves the ledger.
pub struct Posting<'a, F>(pub &'a mut Accounts, pub F);

impl<F: FnMut(u64)> Observer for Posting<'_, F> {
    fn allocated(&mut self, site: SiteIndex, at: Nanos, amount: Amount) {
        self.0.add_footprint(site, amount);
        self.0.totals.allocated(site, at, amount);
        self.0.history.allocated(site, at, amount);
    }

    fn freed(&mut self, site: SiteIndex, born: Nanos, amount: Amount) {
        self.0.add_footprint(site, -amount);
        self.0.totals.freed(site, born, amount);
        self.0.history.freed(site, born, amount);
    }

    fn released(&mut self, address: u64) {
        self.1(address);
    }

    fn reserved(&mut self, site: SiteIndex, bytes: i64) {
        self.0.totals.reserved(site, bytes);
    }
}
