//! A copy of what the books hold at one moment, and the report that follows from it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{accounts::Accounts, meter::Gaps, state::Books};
use crate::{
    aim::{Hunt, Kin},
    heap::series::Series,
    ledger::SiteTotals,
    memory::Watch,
    model::{Amount, Kind, Nanos, Process, Site, SizeBucket, Thread},
    scan::Findings,
    trend::{Courses, ResidentLog, seconds},
    verdict::{self, Censuses, Coverage, Evidence, Facts, Loss},
    window::Horizon,
};

/// What a report needs, and the books don't know.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    /// With its mode, overhead and losses. Its sites are in `SiteIndex` order, with only their
    /// names.
    pub process: Process,
    pub now: Nanos,
    pub gaps: Gaps,
    /// Whether windows have lately been too brief for verdicts of their own.
    #[serde(default)]
    pub glances: bool,
    /// Why none of its heap can be seen.
    pub blind: Option<String>,
}

/// What has been learnt of the process by other means than probes.
#[derive(Clone, Copy, Default)]
pub struct Beside<'a> {
    pub scan: Option<&'a Findings>,
    pub memory: Option<&'a Watch>,
    pub census: Option<&'a Series>,
    /// The same as it was before the heap began to shrink, if it lately has.
    pub crest: Option<&'a Series>,
}

pub struct Statement {
    accounts: Accounts,
    resident: ResidentLog,
    windows: Option<Vec<Horizon>>,
    hunt: Option<Hunt>,
    kin: Kin,
    /// The least age that counts and, by site, what is that old. `None` if all counts.
    aged: Option<(Duration, Vec<Amount>)>,
}

impl Books {
    /// The report's live figures will count only blocks of at least `min_age`.
    pub fn statement(&self, outline: &Outline, min_age: Duration) -> Statement {
        let (accounts, now) = (self.accounts.clone(), outline.now);
        let time = accounts.history.start()..now;
        let windows = accounts.history.is_misled_by(outline.gaps.heap, now);
        let latest = now.saturating_sub(min_age.as_nanos() as u64);
        Statement {
            windows: windows.then(|| self.survivors.evidence(&self.blocks, accounts.family, time)),
            hunt: self.hunt(now, outline.process.has_exited()).map(|hunt| hunt.of(windows)),
            kin: self.kin.clone(),
            aged: (!min_age.is_zero()).then(|| (min_age, self.born_by(latest))),
            resident: self.resident.clone(),
            accounts,
        }
    }

    /// A program that frees all as it ends takes its marks with it.
    fn hunt(&self, now: Nanos, has_ended: bool) -> Option<Hunt> {
        let hunt = self.marks.evidence(now)?;
        let earlier = self.best_hunt.as_ref().filter(|it| has_ended && it.1.marks() > hunt.marks());
        Some(earlier.map_or(hunt, |it| it.1.clone()))
    }

    fn born_by(&self, latest: Nanos) -> Vec<Amount> {
        let blocks = self.blocks.iter().map(|(_, block)| (block.site, block.born, block.amount()));
        let pieces = self.ranges.iter().filter(|piece| piece.usable);
        let pieces = pieces.map(|piece| (piece.site, piece.born, piece.amount()));
        let mut live = vec![Amount::default(); self.accounts.totals.0.len()];
        for (site, _, amount) in blocks.chain(pieces).filter(|&(_, born, _)| born <= latest) {
            live[site as usize] += amount;
        }
        live
    }
}

impl Statement {
    /// Judged and sorted.
    pub fn report(mut self, outline: Outline, beside: Beside) -> Process {
        let Outline { mut process, now, gaps, glances, blind } = outline;
        let Accounts { totals, history, .. } = &mut self.accounts;
        totals.0.resize_with(process.sites.len(), SiteTotals::default);
        process.sites.iter_mut().zip(&totals.0).for_each(|(site, totals)| fill(site, totals));
        process.duration_seconds = seconds(now);
        let courses = history.courses(process.sites.len(), now, process.lost_events);
        history.describe(&courses, &mut process);
        let mappings_in_windows = history.is_misled_by(gaps.mappings, now);

        if mappings_in_windows {
            let warning =
                "mappings were seen only in windows, so their figures may be too high or too low";
            process.warnings.push(warning.into());
        }
        let stalled = process.overhead.ratio / process.overhead.observed_ratio.max(f64::EPSILON);
        let slowest = process.overhead.smallest_visible_leak.map(|leak| leak.objects_per_second);
        let coverage = Coverage {
            from_start: process.from_start,
            blind,
            mappings_in_windows,
            stalled,
            glances,
            slowest_visible: slowest.unwrap_or(0.0),
        };
        let evidence = self.evidence(&process, &courses, coverage, beside);
        verdict::judge_run(&evidence, process.has_exited(), beside.crest).enter(&mut process);
        verdict::relate(&mut process, &self.kin);

        beside.scan.inspect(|findings| findings.annotate(&mut process));
        verdict::gather(&mut process, 1);
        beside.memory.inspect(|memory| memory.annotate(&mut process));
        if let Some((min_age, aged)) = self.aged {
            process.heap.iter_mut().for_each(|heap| heap.drop_younger(min_age.as_secs_f64()));
            let parts = aged.into_iter().chain(std::iter::repeat(Amount::default()));
            for (site, part) in process.sites.iter_mut().zip(parts) {
                if site.trend.from_census {
                    let (bytes, objects) =
                        site.evenly_older(min_age.as_secs_f64(), process.duration_seconds);
                    site.narrow_to(bytes);
                    site.live_objects = objects;
                    continue;
                }
                site.narrow_to(part.bytes.round() as u64);
                set_live(site, part);
            }
        }
        verdict::add_sites(&mut process);
        // An aimed probe counts nothing for a site that it does not blame.
        process.sites.retain(|site| {
            site.kind != Kind::Heap || site.allocated_objects > 0 || process.overhead.aim.is_none()
        });
        let sum = |figure: fn(&Site) -> u64| {
            process.sites.iter().map(figure).fold(0, u64::saturating_add)
        };
        (process.live_bytes, process.live_objects) =
            (sum(|it| it.live_bytes), sum(|it| it.live_objects));
        process.sum_unreachable();
        verdict::conclude(&mut process);
        process
    }

    fn evidence<'a>(
        &'a self,
        process: &Process,
        history: &'a Courses,
        coverage: Coverage,
        Beside { scan, census, .. }: Beside<'a>,
    ) -> Evidence<'a> {
        let facts = |(index, (site, totals)): (usize, (&Site, &SiteTotals))| {
            let (bytes, proven) = scan.map_or((0, false), |findings| findings.loss(index, site));
            Facts {
                kind: site.kind,
                purpose: site.purpose(),
                recorded: totals.allocated.samples,
                footprint: site.live_footprint_bytes as f64 / site.live_bytes.max(1) as f64,
                loss: Loss { bytes, proven },
                largest: site.sizes.last().map_or(0, |it| it.up_to_bytes).min(site.live_bytes),
                types: self.kin.types.get(&(index as u32)).cloned().unwrap_or_default(),
            }
        };
        Evidence {
            sites: process
                .sites
                .iter()
                .zip(&self.accounts.totals.0)
                .enumerate()
                .map(facts)
                .collect(),
            callers: verdict::callers(&process.sites),
            innermost: verdict::innermost(&process.sites),
            history,
            windows: self.windows.as_deref(),
            hunt: self.hunt.as_ref(),
            resident: self.resident.points(),
            coverage,
            census: census.map(|series| Censuses {
                series,
                losses: scan.map(Findings::type_losses).unwrap_or_default(),
            }),
        }
    }
}

fn set_live(site: &mut Site, live: Amount) {
    site.live_bytes = live.bytes.round() as u64;
    site.live_objects = live.objects.round() as u64;
    site.live_samples = live.samples.max(0) as u64;
}

/// Gives a named site its figures.
pub fn fill(site: &mut Site, totals: &SiteTotals) {
    let thread = |(tid, name, objects): &(u32, [u8; 16], f64)| Thread {
        tid: Some(*tid),
        name: name
            .split(|&byte| byte == 0)
            .next()
            .map(|name| String::from_utf8_lossy(name).into_owned()),
        allocated_objects: objects.round() as u64,
    };
    let others =
        Thread { allocated_objects: totals.by_other_threads.round() as u64, ..Thread::default() };
    let bucket = |&(power, objects): &(u8, f64)| SizeBucket {
        up_to_bytes: 1 << power,
        allocated_objects: objects.round() as u64,
    };
    let rounded = site.kind == Kind::Heap && totals.live.samples > 0;
    site.allocated_bytes = totals.allocated.bytes.round() as u64;
    site.allocated_objects = totals.allocated.objects.round() as u64;
    site.live_footprint_bytes =
        if rounded { totals.footprint } else { totals.live.bytes }.round() as u64;
    site.reserved_bytes = totals.reserved_bytes.max(0) as u64;
    site.sizes = totals.sizes.iter().map(bucket).collect();
    let others = (others.allocated_objects > 0).then_some(others);
    site.threads = totals.threads.iter().map(thread).chain(others).collect();
    set_live(site, totals.live);
}
