//! Prints the memory and time that a month of history takes, for 10,000 sites.

use std::{
    io::Write,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use memleak_daemon::{
    memory::read_resident,
    model::{Amount, Process, Site, Verdict},
    trend::History,
};

const SITES: u32 = 10_000;
/// Memory depends on the number of intervals kept, not on their length; a shorter one only takes longer.
const INTERVAL: Duration = Duration::from_secs(120);
const TICKS_A_DAY: u64 = 86_400 / INTERVAL.as_secs();
/// In the last ticks of each day that is printed, every site is busy, which is the worst case.
const DAYS_PRINTED: [u64; 3] = [1, 7, 30];
/// At other times one site in this many is, by turns.
const TURNS: u64 = 50;

fn main() -> Result<()> {
    let resident =
        || Some(read_resident("/proc/self".as_ref()).ok()??.anonymous_bytes as f64 / 1_048_576.0);
    let before = resident().context("cannot read /proc/self/status")?;
    let mut out = std::io::stdout().lock();
    writeln!(
        out,
        "History of {SITES} sites, a tenth of them leaking, at one tick per {INTERVAL:?}\n"
    )?;
    writeln!(out, "| Day | Ticks | Memory | Per event | Per tick |\n{}|", "| --- ".repeat(5))?;

    let mut history = History::new(INTERVAL);
    let (mut now, block) = (0, Amount::block(100, 1.0));
    let (mut events, mut recording, mut ticking) = (0u32, Duration::ZERO, Duration::ZERO);
    for tick in 1..=30 * TICKS_A_DAY {
        let printed_soon =
            DAYS_PRINTED.iter().any(|day| (day * TICKS_A_DAY).wrapping_sub(tick) < 4 * TURNS);
        let turns = if printed_soon { 1 } else { TURNS };
        let began = Instant::now();
        for site in (0..SITES).skip((tick % turns) as usize).step_by(turns as usize) {
            history.allocated(site, now, block);
            history.freed(site, now, block);
            events += 2;
            if site % 10 == 0 && tick % TURNS == u64::from(site) % TURNS {
                history.allocated(site, now, block);
                events += 1;
            }
        }
        recording += began.elapsed();
        now += INTERVAL.as_nanos() as u64;
        let began = Instant::now();
        history.tick(now, 0);
        ticking += began.elapsed();
        if tick % TICKS_A_DAY == 0 && DAYS_PRINTED.contains(&(tick / TICKS_A_DAY)) {
            let memory = resident().context("cannot read /proc/self/status")? - before;
            let (day, event, each) =
                (tick / TICKS_A_DAY, recording / events, ticking / tick as u32);
            writeln!(out, "| {day} | {tick} | {memory:.1} MiB | {event:.0?} | {each:.0?} |")?;
        }
    }

    let mut process =
        Process { sites: vec![Site::default(); SITES as usize], ..Process::default() };
    let began = Instant::now();
    history.annotate(&mut process, now);
    let took = began.elapsed();
    let leaking = process.sites.iter().filter(|site| site.verdict == Verdict::Leaking).count();
    let most = process.sites.iter().map(|site| site.trend.intervals.len()).max().unwrap_or(0);
    Ok(writeln!(
        out,
        "\nJudging takes {took:.0?} and finds {leaking} leaking. A site has at most {most} intervals."
    )?)
}
