//! The services under `programs/runtimes`, each in its own language.

use std::{fs, process::Command};

use crate::{Child, Frame, Program, programs_dir, tool};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Runtime {
    Java,
    Go,
    Node,
}

impl Runtime {
    fn source(self) -> &'static str {
        match self {
            Self::Java => "runtimes/Service.java",
            Self::Go => "runtimes/service.go",
            Self::Node => "runtimes/service.js",
        }
    }

    /// Its service. `options` are the runtime's, or for Go the compiler's.
    pub fn command(self, options: &[&str], arguments: &str) -> Command {
        let mut command = match self {
            Self::Java => {
                let mut java = Program::new(self.source()).command();
                java.env("JDK_JAVA_OPTIONS", options.join(" "));
                java
            }
            Self::Go => Program::new(self.source()).flags(options).command(),
            Self::Node => {
                let mut node = Command::new(tool("node"));
                node.env("ADDON", Program::new("runtimes/addon.c").shared().build());
                node.args(options).arg(programs_dir().join(self.source()));
                node
            }
        };
        command.args(arguments.split(' '));
        command
    }

    #[track_caller]
    pub fn start(self, options: &[&str], arguments: &str) -> Child {
        Child::ready(&mut self.command(options, arguments))
    }

    /// Whether a frame is in its language, at the line of its service that ends in `// mark`.
    pub fn is_marked(self, frame: &Frame, mark: &str) -> bool {
        let text = fs::read_to_string(programs_dir().join(self.source())).expect("the source");
        let line = text.lines().position(|line| line.ends_with(&format!(" // {mark}")));
        let language = ["java", "go", "javascript"][self as usize];
        frame.line == Some(line.expect("a marked line") as u32 + 1)
            && frame
                .file
                .as_ref()
                .is_some_and(|file| file.ends_with(&self.source()["runtimes/".len()..]))
            && frame.language.as_deref() == Some(language)
    }
}
