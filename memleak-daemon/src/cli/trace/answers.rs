//! Tells each answer as soon as it is known: that a process grows, then what, then where.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak, mpsc},
    thread,
    time::Duration,
};

use super::message::{Message, Sought};
use crate::{
    model::{Process, Verdict},
    pace::Pace,
    report::text::place,
    session::Session,
    units::{self, printable},
};

const PERIOD: Duration = Duration::from_secs(1);
/// A verdict that is asked for every second is now and then wrong by chance. So an answer is told once
/// so many looks in a row have shown it: if it is `leaking`, and if it is only `suspect`.
const LOOKS: (u32, u32) = (3, 10);
/// The most types, and the most lines, that are told at a time; and the most answers in all.
const MOST: usize = 3;
const MOST_TOLD: usize = 32;

#[derive(Default)]
struct Told {
    /// How many looks in a row have shown each answer.
    seen: HashMap<Answer, u32>,
    told: HashSet<Answer>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Answer {
    Growth,
    Type(String),
    Line(String),
}

/// Judging reads files, which may hang, so it has a thread of its own.
pub(super) fn follow(session: &Arc<Session>, messages: mpsc::Sender<Message>) {
    let (session, mut told) = (Arc::downgrade(session), Told::default());
    let running = |session: &Weak<Session>| session.upgrade().filter(|it| it.ended().is_none());
    let mut pace = Pace::new(50, Duration::ZERO);
    let _ = thread::Builder::new().name("answers".into()).spawn(move || {
        thread::sleep(PERIOD);
        while let Some(session) = running(&session) {
            if let Some(process) = pace.run_if_due(|| session.report(Duration::ZERO)) {
                let news = told.news(&process);
                let _ = messages.send(Message::Answers(process.pid, news, told.sought(&process)));
            }
            drop(session);
            thread::sleep(PERIOD);
        }
    });
}

/// Each answer that the report holds, and its words.
fn answers(process: &Process) -> Vec<(Answer, String)> {
    let (trend, mut all) = (&process.trend, Vec::new());
    let rate = trend.unexplained_growth.map(|it| it.resident_bytes_per_second);
    let rate = rate.unwrap_or(0.0).max(trend.growth_bytes_per_second);
    if trend.verdict <= Verdict::Suspect && rate > 0.0 {
        all.push((Answer::Growth, format!("growing, at about {}", units::rate(rate, None))));
    }
    let types = process.heap.iter().flat_map(|heap| &heap.types).filter(|it| it.part_of.is_none());
    for kind in types.filter(|kind| kind.verdict == Verdict::Leaking).take(MOST) {
        let rate = units::rate(kind.growth_bytes_per_second, None);
        let words = format!("what: {}, at about {rate}", printable(&kind.label()));
        all.push((Answer::Type(kind.id.clone()), words));
    }
    let lines = trend.groups.iter().filter(|group| group.verdict == Verdict::Leaking).take(MOST);
    let lines = lines.map(|group| place(&group.frame, 120));
    all.extend(lines.map(|line| (Answer::Line(line.clone()), format!("where: {line}"))));
    all
}

impl Told {
    /// It goes by the answers that have held, so that it doesn't waver with the verdict.
    fn sought(&self, process: &Process) -> Sought {
        let has = |is: fn(&Answer) -> bool| self.told.iter().any(is);
        let types = process.heap.iter().flat_map(|heap| &heap.types);
        let mut told = types.filter(|kind| self.told.contains(&Answer::Type(kind.id.clone())));
        let is_unplaced =
            told.any(|it| it.verdict == Verdict::Leaking && !process.has_lines_for(it));
        if has(|it| matches!(it, Answer::Line(_))) && !is_unplaced {
            Sought::Nothing
        } else if !has(|it| *it == Answer::Growth) {
            Sought::Growth
        } else if process.heap.is_some() && !has(|it| matches!(it, Answer::Type(_))) {
            Sought::Type
        } else {
            Sought::Line
        }
    }

    fn news(&mut self, process: &Process) -> Vec<String> {
        let (before, mut news) = (std::mem::take(&mut self.seen), Vec::new());
        let needed = if process.trend.verdict == Verdict::Leaking { LOOKS.0 } else { LOOKS.1 };
        for (answer, words) in answers(process) {
            let looks = before.get(&answer).map_or(1, |looks| looks + 1);
            self.seen.insert(answer.clone(), looks);
            if looks >= needed && self.told.len() < MOST_TOLD && self.told.insert(answer) {
                news.push(format!(
                    "{} after {:.0} s: {words}",
                    process.pid, process.duration_seconds
                ));
            }
        }
        news
    }
}
