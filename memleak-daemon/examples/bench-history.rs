//! Prints the memory and time that a month of history takes, for 10,000 sites.

use std::{
    io::Write,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use memleak_daemon::{
    books::{Beside, Books, Call, Entry, Outline},
    memory::read_resident,
    model::{Frame, Site, Verdict},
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

    let (mut books, mut now) = (Books::new(INTERVAL), 0);
    let (mut events, mut recording, mut ticking) = (0u32, Duration::ZERO, Duration::ZERO);
    for tick in 1..=30 * TICKS_A_DAY {
        let printed_soon =
            DAYS_PRINTED.iter().any(|day| (day * TICKS_A_DAY).wrapping_sub(tick) < 4 * TURNS);
        let turns = if printed_soon { 1 } else { TURNS };
        let began = Instant::now();
        for site in (0..SITES).skip((tick % turns) as usize).step_by(turns as usize) {
            let call = Call { size: 100, at: now, site: Some(site), ..Call::default() };
            books.apply(&Entry::Allocated(Call { address: 16, ..call }, 0), drop);
            books.apply(&Entry::Freed(16), drop);
            events += 2;
            if site % 10 == 0 && tick % TURNS == u64::from(site) % TURNS {
                // The leak is one buffer, so that the ledger's blocks don't count as history.
                let (address, size) = (32 + 16 * u64::from(site), 100 * (1 + tick / TURNS));
                books.apply(&Entry::Allocated(Call { address, size, ..call }, 0), drop);
                events += 1;
            }
        }
        recording += began.elapsed();
        now += INTERVAL.as_nanos() as u64;
        let began = Instant::now();
        books.apply(&Entry::Tick { at: now, lost_events: 0 }, drop);
        ticking += began.elapsed();
        if tick % TICKS_A_DAY == 0 && DAYS_PRINTED.contains(&(tick / TICKS_A_DAY)) {
            let memory = resident().context("cannot read /proc/self/status")? - before;
            let (day, event, each) =
                (tick / TICKS_A_DAY, recording / events, ticking / tick as u32);
            writeln!(out, "| {day} | {tick} | {memory:.1} MiB | {event:.0?} | {each:.0?} |")?;
        }
    }

    let mut outline = Outline { now, ..Outline::default() };
    let frames = |line| vec![Frame { line: Some(line), ..Frame::default() }];
    outline.process.sites =
        (0..SITES).map(|line| Site { frames: frames(line).into(), ..Site::default() }).collect();
    let began = Instant::now();
    let process = books.statement(&outline, Duration::ZERO).report(outline, Beside::default());
    let took = began.elapsed();
    let leaking = process.sites.iter().filter(|site| site.verdict == Verdict::Leaking).count();
    let most = process.sites.iter().map(|site| site.trend.intervals.len()).max().unwrap_or(0);
    Ok(writeln!(
        out,
        "\nJudging takes {took:.0?} and finds {leaking} leaking. A site has at most {most} intervals."
    )?)
}
