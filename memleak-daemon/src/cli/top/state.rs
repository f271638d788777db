//! What the view shows, and how keys and news from the daemon change it. No I/O.

use std::collections::HashMap;

use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

use crate::model::{
    Process, Site,
    heap::Type,
    listing::{Listed, Listing},
};

pub enum Message {
    Input(Event),
    Polled(Listing, Option<Box<Detail>>),
    /// Why the daemon did not answer.
    Lost(String),
    /// How an [`Action`] went.
    Done(Result<String, String>),
    Quit,
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    Follow(Option<Row>),
    Act(Action, u32),
    Quit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Attach,
    Detach,
    Baseline,
    Scan,
}

/// One of the listing's programs. After an exec, two share a PID.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Row {
    pub pid: u32,
    /// Set once it is gone: when its report began.
    pub gone: Option<f64>,
}

impl Row {
    pub fn of(listed: &Listed) -> Self {
        Self { pid: listed.pid, gone: (!listed.running).then(|| listed.started_at.unwrap_or(0.0)) }
    }

    /// Its entry, also if it has gone since it was chosen.
    pub fn find(self, listing: &Listing) -> Option<&Listed> {
        let mut same_pid = listing.processes.iter().filter(|it| it.pid == self.pid);
        let now = same_pid.clone().find(|it| Self::of(it) == self);
        now.or_else(|| same_pid.next().filter(|_| self.gone.is_none()))
    }
}

/// The report of the process that is open.
pub struct Detail {
    pub process: Process,
    /// Live bytes by the id of each site and type, at the baseline.
    pub baseline: Option<HashMap<String, u64>>,
}

impl Detail {
    pub fn since_baseline(&self, id: &str, live_bytes: u64) -> Option<f64> {
        Some(live_bytes as f64 - self.baseline.as_ref()?.get(id).copied().unwrap_or(0) as f64)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Screen {
    #[default]
    Processes,
    Sites,
    Stack,
    Types,
    Type,
}

/// A place in a list. It is kept by key, because rows change places between refreshes.
#[derive(Default)]
pub struct Cursor<K> {
    pub key: Option<K>,
    /// The first row on the screen.
    pub offset: usize,
    pub search: String,
}

impl<K: PartialEq> Cursor<K> {
    fn step(&mut self, keys: Vec<K>, by: isize) {
        let at = keys.iter().position(|key| Some(key) == self.key.as_ref()).unwrap_or(0);
        let to = at.saturating_add_signed(by).min(keys.len().saturating_sub(1));
        self.key = keys.into_iter().nth(to);
    }
}

#[derive(Default)]
pub struct State {
    pub screen: Screen,
    pub listing: Listing,
    pub detail: Option<Box<Detail>>,
    pub process: Cursor<Row>,
    pub site: Cursor<String>,
    pub kind: Cursor<String>,
    /// The first line of the stack or type on the screen.
    pub scroll: usize,
    /// How many rows the screen has room for.
    pub page: usize,
    /// Whether keys go to the search.
    pub typing: bool,
    pub lost: Option<String>,
    pub notice: Option<Result<String, String>>,
}

impl State {
    pub fn new(listing: Listing) -> Self {
        let mut state = Self { listing, ..Self::default() };
        state.step(0);
        state
    }

    /// The processes that match the search.
    pub fn processes(&self) -> Vec<&Listed> {
        let search = self.process.search.to_lowercase();
        let matches =
            |p: &&Listed| format!("{} {}", p.pid, p.comm).to_lowercase().contains(&search);
        self.listing.processes.iter().filter(matches).collect()
    }

    /// The sites that match the search, by id or by any function.
    pub fn sites(&self) -> Vec<&Site> {
        let search = self.site.search.to_lowercase();
        let matches = |site: &&Site| {
            let mut labels = site.frames.iter().map(|frame| frame.label().to_lowercase());
            site.id.starts_with(&search) || labels.any(|label| label.contains(&search))
        };
        self.detail.iter().flat_map(|detail| &detail.process.sites).filter(matches).collect()
    }

    /// The types that match the search, by id or by label.
    pub fn types(&self) -> Vec<&Type> {
        let search = self.kind.search.to_lowercase();
        let matches = |kind: &&Type| {
            kind.id.starts_with(&search) || kind.label().to_lowercase().contains(&search)
        };
        let heap = self.detail.as_ref().and_then(|detail| detail.process.heap.as_ref());
        heap.iter().flat_map(|heap| &heap.types).filter(matches).collect()
    }

    pub fn listed(&self) -> Option<&Listed> {
        self.process.key?.find(&self.listing)
    }

    /// Opens the program that has this PID, or last had it. Returns whether there is one.
    pub fn open_at(&mut self, pid: u32) -> bool {
        self.process.key = Row { pid, gone: None }.find(&self.listing).map(Row::of);
        self.open().is_some()
    }

    pub fn search(&mut self) -> &mut String {
        match self.screen {
            Screen::Processes => &mut self.process.search,
            Screen::Sites | Screen::Stack => &mut self.site.search,
            Screen::Types | Screen::Type => &mut self.kind.search,
        }
    }

    pub fn update(&mut self, message: Message) -> Option<Effect> {
        match message {
            Message::Quit => return Some(Effect::Quit),
            Message::Input(Event::Key(key)) => return self.press(key),
            Message::Input(_) => {}
            Message::Lost(why) => (self.lost, self.notice) = (Some(why), None),
            Message::Done(outcome) => self.notice = Some(outcome),
            Message::Polled(listing, detail) => {
                (self.listing, self.lost) = (listing, None);
                self.process.key = self.listed().map(Row::of).or(self.process.key);
                // It may have been asked for before another process was opened.
                let chosen = self.process.key.map(|row| row.pid);
                self.detail = detail.filter(|detail| Some(detail.process.pid) == chosen);
                self.step(0);
            }
        }
        None
    }

    fn press(&mut self, key: KeyEvent) -> Option<Effect> {
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return (key.code == KeyCode::Char('c')).then_some(Effect::Quit);
        }
        self.notice = None;
        if self.typing && self.edit_search(key.code) {
            self.step(0);
            return None;
        }
        let page = self.page.max(1) as isize;
        match key.code {
            KeyCode::Char('q') => return Some(Effect::Quit),
            KeyCode::Char('a') => return self.act(Action::Attach, "attaching to"),
            KeyCode::Char('d') => return self.act(Action::Detach, "detaching from"),
            KeyCode::Char('b') => return self.act(Action::Baseline, "setting a baseline for"),
            KeyCode::Char('s') => return self.act(Action::Scan, "scanning"),
            KeyCode::Enter | KeyCode::Right | KeyCode::Char('l') => return self.open(),
            KeyCode::Esc | KeyCode::Left | KeyCode::Char('h') => return self.back(),
            KeyCode::Char('/') => {
                self.typing = !matches!(self.screen, Screen::Stack | Screen::Type)
            }
            KeyCode::Char('t') | KeyCode::Tab => self.turn(),
            KeyCode::Down | KeyCode::Char('j') => self.step(1),
            KeyCode::Up | KeyCode::Char('k') => self.step(-1),
            KeyCode::PageDown => self.step(page),
            KeyCode::PageUp => self.step(-page),
            KeyCode::End => self.step(isize::MAX),
            KeyCode::Home => self.step(isize::MIN),
            _ => {}
        }
        None
    }

    /// Returns whether the key was the search's.
    fn edit_search(&mut self, key: KeyCode) -> bool {
        match key {
            KeyCode::Char(c) => self.search().push(c),
            KeyCode::Backspace => drop(self.search().pop()),
            KeyCode::Enter => self.typing = false,
            KeyCode::Esc => (*self.search(), self.typing) = (String::new(), false),
            _ => return false,
        }
        true
    }

    fn step(&mut self, by: isize) {
        match self.screen {
            Screen::Processes => {
                self.process.step(self.processes().into_iter().map(Row::of).collect(), by)
            }
            Screen::Sites => {
                self.site.step(self.sites().iter().map(|s| s.id.clone()).collect(), by)
            }
            Screen::Types => {
                self.kind.step(self.types().iter().map(|kind| kind.id.clone()).collect(), by)
            }
            Screen::Stack | Screen::Type => self.scroll = self.scroll.saturating_add_signed(by),
        }
    }

    fn act(&mut self, action: Action, doing: &str) -> Option<Effect> {
        let Row { pid, gone } = self.process.key?;
        if gone.is_some() {
            self.notice = Some(Err(format!("that program is gone; nothing was done to PID {pid}")));
            return None;
        }
        self.notice = Some(Ok(format!("{doing} {pid}...")));
        Some(Effect::Act(action, pid))
    }

    /// From a process's sites to its types, and back.
    fn turn(&mut self) {
        self.screen = match self.screen {
            Screen::Processes => Screen::Processes,
            Screen::Sites | Screen::Stack => Screen::Types,
            Screen::Types | Screen::Type => Screen::Sites,
        };
        self.step(0);
    }

    fn open(&mut self) -> Option<Effect> {
        self.typing = false;
        match self.screen {
            Screen::Processes => {
                let row = self.process.key?;
                let counted = self.listed().is_some_and(|it| it.has_report() && it.trace.is_none());
                self.screen = if counted { Screen::Types } else { Screen::Sites };
                (self.detail, self.site, self.kind) = Default::default();
                return Some(Effect::Follow(Some(row)));
            }
            Screen::Sites if self.site.key.is_some() => {
                (self.screen, self.scroll) = (Screen::Stack, 0)
            }
            Screen::Types if self.kind.key.is_some() => {
                (self.screen, self.scroll) = (Screen::Type, 0)
            }
            _ => {}
        }
        None
    }

    fn back(&mut self) -> Option<Effect> {
        self.typing = false;
        let (mut effect, searching) = (None, !self.search().is_empty());
        match self.screen {
            Screen::Stack => self.screen = Screen::Sites,
            Screen::Type => self.screen = Screen::Types,
            _ if searching => self.search().clear(),
            Screen::Sites | Screen::Types => {
                (self.screen, effect) = (Screen::Processes, Some(Effect::Follow(None)));
            }
            Screen::Processes => {}
        }
        self.step(0);
        effect
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(processes: &[(u32, &str)]) -> Listing {
        let listed = |&(pid, comm): &(u32, &str)| Listed {
            pid,
            comm: comm.into(),
            running: true,
            ..Listed::default()
        };
        Listing { processes: processes.iter().map(listed).collect(), ..Listing::default() }
    }

    fn press(state: &mut State, keys: &str) -> Option<Effect> {
        let code = |c| if c == '\n' { KeyCode::Enter } else { KeyCode::Char(c) };
        let effects =
            keys.chars().map(|c| state.update(Message::Input(Event::Key(code(c).into()))));
        effects.flatten().last()
    }

    #[test]
    fn a_key_acts_on_the_chosen_process_after_rows_change_places() {
        let mut state = State::new(listing(&[(1, "init"), (2, "redis"), (3, "nginx")]));
        press(&mut state, "j");
        state.update(Message::Polled(listing(&[(2, "redis"), (3, "nginx"), (1, "init")]), None));
        assert_eq!(press(&mut state, "a"), Some(Effect::Act(Action::Attach, 2)));
    }

    #[test]
    fn after_an_exec_each_program_has_its_row_and_no_key_acts_on_the_old_one() {
        let mut listing = listing(&[(2, "new"), (2, "old"), (3, "nginx")]);
        listing.processes[1].running = false;
        let mut state = State::new(listing);
        assert_eq!(press(&mut state, "ja"), None);
        assert_eq!(state.listed().unwrap().comm, "old");
        assert_eq!(press(&mut state, "ja"), Some(Effect::Act(Action::Attach, 3)));
        assert!(state.open_at(2) && state.listed().unwrap().comm == "new");
    }

    #[test]
    fn letters_in_a_search_are_not_commands() {
        let mut state = State::new(listing(&[(1, "init"), (2, "Squads")]));
        assert_eq!(press(&mut state, "/squads\n"), None);
        assert_eq!(press(&mut state, "\n"), Some(Effect::Follow(Some(Row { pid: 2, gone: None }))));
    }

    #[test]
    fn a_late_report_of_another_process_is_not_shown() {
        let mut state = State::new(listing(&[(1, "init"), (2, "redis")]));
        press(&mut state, "\nhj\n");
        let detail = Detail { process: Process { pid: 1, ..Process::default() }, baseline: None };
        state.update(Message::Polled(state.listing.clone(), Some(detail.into())));
        assert!(state.detail.is_none());
    }
}
