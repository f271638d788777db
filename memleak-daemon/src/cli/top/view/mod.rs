//! Draws the state: a title, the screen that is open, a line of news and the keys.

mod heading;
mod parts;
mod processes;
mod sites;
mod stack;
mod types;

use ratatui::{
    Frame,
    layout::{Constraint, Layout},
    style::{Color, Stylize},
    text::Line,
};

use super::state::{Screen, State};
use crate::units::printable;

pub fn draw(frame: &mut Frame, state: &mut State) {
    let heights =
        [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1), Constraint::Length(1)];
    let [top, body, above_keys, bottom] = Layout::vertical(heights).areas(frame.area());
    state.page = usize::from(body.height.saturating_sub(1));
    match state.screen {
        Screen::Processes => processes::draw(frame, body, state),
        Screen::Sites => sites::draw(frame, body, state),
        Screen::Stack => stack::draw(frame, body, state),
        Screen::Types => types::draw(frame, body, state),
        Screen::Type => types::draw_one(frame, body, state),
    }
    frame.render_widget(title(state), top);
    frame.render_widget(news(state), above_keys);
    frame.render_widget(keys(state, bottom.width), bottom);
}

fn title(state: &State) -> Line<'static> {
    let all = &state.listing.processes;
    let place = match state.listed().filter(|_| state.screen != Screen::Processes) {
        Some(listed) => format!("{} ({})", printable(&listed.comm), listed.pid),
        None => {
            let traced = all.iter().filter(|process| process.traced()).count();
            format!("processes: {}, traced: {traced}", all.len())
        }
    };
    Line::from(vec![" memleak top ".reversed().bold(), " ".into(), place.bold()])
}

fn news(state: &mut State) -> Line<'static> {
    let one_line = |text: &str| printable(&text.replace('\n', " ")).into_owned();
    if state.typing {
        return format!("search: {}_", printable(state.search())).into();
    }
    let search = state.search().clone();
    let (text, colour) = match (&state.lost, &state.notice, state.listing.warnings.first()) {
        (Some(why), ..) => (format!("out of date, trying again: {why}"), Color::Red),
        (_, Some(Err(why)), _) => (why.clone(), Color::Red),
        (_, Some(Ok(done)), _) => (done.clone(), Color::Green),
        _ if !search.is_empty() => (format!("search: {search}"), Color::Reset),
        (.., Some(warning)) => (warning.clone(), Color::Yellow),
        _ => return Line::default(),
    };
    one_line(&text).fg(parts::colour(colour)).into()
}

fn keys(state: &State, width: u16) -> Line<'static> {
    const STEER: [(&str, &str); 5] =
        [("a", "attach"), ("d", "detach"), ("b", "baseline"), ("s", "scan"), ("q", "quit")];
    let (moves, steer): (&[_], &[_]) = match state.screen {
        _ if state.typing => (&[("Enter", "keep"), ("Esc", "clear")], &[]),
        Screen::Processes => (&[("Enter", "open"), ("/", "find")], &STEER),
        Screen::Sites => {
            (&[("Enter", "stack"), ("t", "types"), ("Esc", "back"), ("/", "find")], &STEER)
        }
        Screen::Types => {
            (&[("Enter", "more"), ("t", "sites"), ("Esc", "back"), ("/", "find")], &STEER)
        }
        Screen::Stack | Screen::Type => (&[("↑↓", "scroll"), ("Esc", "back")], &STEER),
    };
    let gap = if width < 90 { " " } else { "  " };
    let hints = moves.iter().chain(steer);
    hints.flat_map(|&(key, effect)| [key.bold(), format!(" {effect}{gap}").into()]).collect()
}

#[cfg(test)]
mod tests {
    use ratatui::{Terminal, backend::TestBackend};

    use super::{super::state::Detail, *};
    use crate::{
        model::listing::{Listed, Listing, Trace},
        model::{
            self, Cause, Ended, Finding, Mode, Process, Site, Verdict,
            fate::Fate,
            heap::{Heap, Type},
        },
    };

    /// One sampled process whose every name tries to clear the screen.
    fn state() -> State {
        let name = "a\u{1b}[2J";
        let frames = [model::Frame { function: Some(name.into()), ..Default::default() }].into();
        let sites = vec![Site { live_bytes: 2048, frames, ..Site::default() }];
        let (comm, mode, lost_events) = (name.to_owned(), Mode::Sampled, 9);
        let trace = Trace { mode, lost_events, live_bytes: 2048, ..Trace::default() };
        let listed =
            Listed { comm: comm.clone(), running: true, trace: Some(trace), ..Listed::default() };
        let mut state = State::new(Listing { processes: vec![listed], ..Listing::default() });
        let types =
            vec![Type { name: Some(comm.clone()), reason: comm.clone(), ..Type::default() }];
        let heap = Some(Heap { types, remedy: Some(format!("try {name}")), ..Heap::default() });
        let cause = Some(Cause::Allocator);
        let process = Process { comm, mode, lost_events, sites, heap, cause, ..Process::default() };
        state.detail = Some(Detail { process, baseline: None }.into());
        (state.site.key, state.kind.key) = (Some(String::new()), Some(String::new()));
        state
    }

    fn text(screen: Screen, width: u16, height: u16) -> String {
        drawn(&mut State { screen, ..state() }, width, height)
    }

    fn drawn(state: &mut State, width: u16, height: u16) -> String {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| draw(frame, state)).unwrap();
        terminal.backend().buffer().content().iter().map(|cell| cell.symbol()).collect()
    }

    #[test]
    fn eighty_columns_show_the_culprit_and_what_became_of_a_process() {
        let finding = Finding {
            function: Some("shop::Till<std::string, long>::refund(std::string const&)".into()),
            location: Some("till.cpp:88".into()),
            holder: Some("the global `till`".into()),
            ..Finding::default()
        };
        let live = Listed {
            running: true,
            findings: vec![finding],
            time_to_limit_seconds: Some(90.0),
            trace: Some(Trace { verdict: Verdict::Leaking, ..Trace::default() }),
            ..Listed::default()
        };
        let fate =
            Fate { how: Ended::Exit, at: 60.0, status: None, signal: Some("SIGSEGV".into()) };
        let gone = Listed { running: false, fate: Some(fate), ..live.clone() };
        let shown = |listed| {
            let mut state = State::new(Listing { processes: vec![listed], ..Listing::default() });
            drawn(&mut state, 80, 24)
        };
        let (live, gone) = (shown(live), shown(gone));
        for part in ["leaking …::refund(…) (till.cpp:88)", "the global `till`", "limit in 90.0 s"]
        {
            assert!(live.contains(part), "no {part}: {live}");
        }
        for part in ["gone    crashed (SIGSEGV)", "was leaking: shop::Till", "00:01:00 UTC"] {
            assert!(gone.contains(part) && !gone.contains("90.0 s"), "no {part}: {gone}");
        }
    }

    #[test]
    fn types_come_with_the_cause_and_its_remedy_and_spell_out_escapes_at_any_size() {
        for screen in [Screen::Types, Screen::Type] {
            let shown = text(screen, 80, 24);
            for part in ["about 0 B", r"try a\u{1b}[2J", "unknown", "q quit"] {
                assert!(shown.contains(part), "{screen:?} lacks {part}: {shown}");
            }
            assert!(text(screen, 200, 24).contains("cause: allocator"));
            for (width, height) in [(0, 0), (1, 1), (3, 50), (200, 2), (200, 50)] {
                assert!(!text(screen, width, height).contains('\u{1b}'));
            }
        }
    }

    #[test]
    fn every_screen_marks_estimates_and_loss_and_spells_out_escapes_at_any_size() {
        for screen in [Screen::Processes, Screen::Sites, Screen::Stack] {
            let shown = text(screen, 80, 24);
            for part in [r"a\u{1b}[2J", "~", "9 lost"] {
                assert!(shown.contains(part), "{screen:?} lacks {part}: {shown}");
            }
            for (width, height) in [(0, 0), (1, 1), (3, 50), (200, 2), (200, 50)] {
                assert!(!text(screen, width, height).contains('\u{1b}'));
            }
        }
    }
}
