//! Estimates how often each site allocates, from probes that were in for only part of the time.

use super::turns::Turn;

/// A glance slows the program, so the count of a probe on the call itself is better. It is trusted
/// for this many seconds, after which a call that was too busy may be tried again.
const TRUSTED: f64 = 120.0;
/// Until then, the program is taken to run this many times as fast as it does in a window.
const SLOWED: f64 = 20.0;

/// A site's running totals of hits: in glances, in the sieve, and of probes on its call.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hits {
    pub glanced: f64,
    pub sieved: f64,
    pub called: f64,
}

/// The seconds for which each kind of probe has been in.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Exposure {
    /// By `Turn`.
    pub windows: [f64; 4],
    pub cold: f64,
}

#[derive(Clone, Copy, Default)]
struct Site {
    /// When windows began, and now.
    first: Hits,
    last: Hits,
    /// What a probe on its call counted in a second, and when.
    measured: Option<(f64, f64)>,
}

#[derive(Default)]
pub struct Traffic {
    sites: Vec<Site>,
    /// When windows began, and now.
    time: (Exposure, Exposure),
    now: f64,
}

impl Traffic {
    /// Takes the totals. `probed` gives the part of an exposure for which a site's call had a probe.
    pub fn note(
        &mut self,
        now: f64,
        time: Exposure,
        hits: &[Hits],
        probed: impl Fn(usize, &Exposure) -> f64,
    ) {
        self.sites.resize(hits.len(), Site::default());
        for (index, (site, &hits)) in self.sites.iter_mut().zip(hits).enumerate() {
            let seconds = probed(index, &time) - probed(index, &self.time.1);
            if seconds > 0.0 {
                let rate = (hits.called - site.last.called) / seconds;
                // A site that comes in bursts is not to pass for quiet between them.
                let before = site.measured.map_or(0.0, |(before, _)| before);
                site.measured = Some((rate.max(0.8 * before + 0.2 * rate), now));
            }
            site.last = hits;
        }
        (self.time.1, self.now) = (time, now);
    }

    /// What went before says nothing of the load that is to come.
    pub fn begin_anew(&mut self) {
        self.time.0 = self.time.1;
        for site in &mut self.sites {
            (site.first, site.measured) = (site.last, None);
        }
    }

    /// The sieve is to let other sizes through.
    pub fn forget_sieve(&mut self) {
        self.time.0.windows[Turn::Sieve as usize] = self.time.1.windows[Turn::Sieve as usize];
        self.sites.iter_mut().for_each(|site| site.first.sieved = site.last.sieved);
    }

    /// A site's calls a second, and about how many of them pass the sieve.
    pub fn rates(&self, site: usize) -> (f64, f64) {
        let Some(Site { first, last, measured }) = self.sites.get(site) else { return (0.0, 0.0) };
        let rate = |hits: f64, turn: Turn| {
            let seconds = self.time.1.windows[turn as usize] - self.time.0.windows[turn as usize];
            if seconds > 0.0 { hits / seconds } else { 0.0 }
        };
        let glanced = rate(last.glanced - first.glanced, Turn::Glance);
        let sieved = rate(last.sieved - first.sieved, Turn::Sieve);
        let measured = measured.filter(|&(_, at)| self.now - at < TRUSTED);
        let seen = glanced.max(sieved);
        let rate = measured.map_or(SLOWED * seen, |(rate, _)| rate);
        (rate, if seen > 0.0 { rate * sieved / seen } else { 0.0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cold_probes_count_overrules_glances_for_a_while() {
        let time = |glanced, cold| Exposure { windows: [glanced, 0.0, 0.0, 0.0], cold };
        let hits = |glanced, called| [Hits { glanced, called, sieved: 0.0 }];
        let mut traffic = Traffic::default();
        traffic.note(9.0, time(9.0, 0.0), &hits(5e5, 0.0), |_, time| time.cold);
        traffic.begin_anew();
        traffic.note(10.0, time(9.5, 0.0), &hits(5e5 + 50.0, 0.0), |_, time| time.cold);
        assert_eq!(traffic.rates(0).0, 2000.0);
        for (now, rate) in [(11.0, 40_000.0), (99.0, 40_000.0), (999.0, 2000.0)] {
            traffic.note(now, time(9.5, 0.25), &hits(5e5 + 50.0, 1e4), |_, time| time.cold);
            assert_eq!(traffic.rates(0).0, rate);
        }
    }
}
