//! `memleak top`: a live view of the daemon's processes, their sites and a site's stack.

mod link;
mod state;
mod view;

use std::{
    io::{IsTerminal, stdin, stdout},
    sync::mpsc::{self, Sender},
    thread,
};

use anyhow::{Context, Result, ensure};
use ratatui::{DefaultTerminal, crossterm::event};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM},
    iterator::Signals,
};

use self::{
    link::Link,
    state::{Effect, Message, Screen, State},
};
use crate::{
    cli::args::{pid::PidArgs, socket::SocketArgs},
    serve::client::Client,
};

#[derive(clap::Args)]
#[command(after_help = "\
With a PID, it opens at that process.

Keys:
  arrows, j k, Page Up and Down, Home, End    Move
  Enter, Esc                                  From a process to its sites to a stack, and back
  /                                           Search
  a, d, b, s                                  Attach, detach, set a baseline, scan for holders
  q                                           Quit

Examples:
  sudo memleak top")]
pub struct Args {
    #[command(flatten)]
    pid: PidArgs<false>,
    #[command(flatten)]
    socket: SocketArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        ensure!(
            stdin().is_terminal() && stdout().is_terminal(),
            "`memleak top` needs a terminal\nIn a script, use `memleak list` and `memleak report`."
        );
        let client = self.socket.client();
        let mut state = State::new(client.list()?);
        if let Some(pid) = self.pid.get() {
            ensure!(
                state.open_at(pid),
                "the daemon knows no process {pid}\n`memleak list --all` shows those that it does."
            );
        }
        let signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
        // This also arranges for a panic to restore the terminal.
        let terminal = ratatui::try_init().context("cannot set up the terminal");
        let result = terminal.and_then(|terminal| show(terminal, state, client, signals));
        result.and(ratatui::try_restore().context("cannot restore the terminal"))
    }
}

fn show(
    mut terminal: DefaultTerminal,
    mut state: State,
    client: Client,
    mut signals: Signals,
) -> Result<()> {
    let (sender, messages) = mpsc::channel();
    forward(&sender, move || signals.forever().next().map(|_| Message::Quit));
    forward(&sender, || event::read().ok().map(Message::Input));
    let link = Link::start(client, sender);
    link.follow(state.process.key.filter(|_| state.screen != Screen::Processes));
    loop {
        terminal.draw(|frame| view::draw(frame, &mut state))?;
        // A held key can outrun drawing, so take all that is waiting.
        for message in std::iter::once(messages.recv()?).chain(messages.try_iter()) {
            match state.update(message) {
                Some(Effect::Quit) => return Ok(()),
                Some(Effect::Follow(row)) => link.follow(row),
                Some(Effect::Act(action, pid)) => link.act(action, pid),
                None => {}
            }
        }
    }
}

/// Waits on `next` in a thread of its own. When that has no more to give, the view ends.
fn forward(sender: &Sender<Message>, next: impl FnMut() -> Option<Message> + Send + 'static) {
    let sender = sender.clone();
    let mut messages = std::iter::from_fn(next).chain([Message::Quit]);
    thread::spawn(move || messages.try_for_each(|message| sender.send(message).ok()));
}
