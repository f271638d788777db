//! Finds the user's own line, and the extension at work, in a stack that has interpreted frames.

use super::{Frame, Kind, Language, Site};

/// Libraries that only carry a call from one language to another, or serve every program.
const CARRIERS: [&str; 5] = ["libc.", "libffi", "libstdc++", "libgcc", "ld-"];

/// Whom a site allocates for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Program,
    /// A runtime that compiles as it runs: for a line of the program's, or for itself.
    Line,
    Upkeep,
    /// A runtime maps its own heap.
    Pages,
}

impl Frame {
    fn is_of(&self, runtime: Language) -> bool {
        self.package.is_some() && self.package.as_deref() == runtime.own_package()
    }

    pub fn is_the_interpreters(&self) -> bool {
        match self.language {
            Language::Native => [Language::Python, Language::Java, Language::Javascript]
                .into_iter()
                .any(|it| self.is_of(it)),
            language => self.is_of(language),
        }
    }

    pub(crate) fn is_carrier(&self) -> bool {
        let module = self.module.as_deref();
        self.language == Language::Native
            && module.is_none_or(|it| CARRIERS.iter().any(|name| it.starts_with(name)))
    }

    /// Of an interpreted frame: whether it is in neither a package nor the runtime's library.
    pub fn is_the_users(&self) -> bool {
        self.distance() == 0
    }

    /// The user's own code is the nearest, and the standard library the furthest.
    fn distance(&self) -> u8 {
        let file = self.file.as_deref().unwrap_or("<");
        // A package's launcher, such as gunicorn's, is outside its folder.
        let launches = file.contains("/bin/") && self.function.as_deref() == Some("<module>");
        match &self.package {
            None if !file.starts_with('<') && !launches => 0,
            _ if self.is_the_interpreters() => 2,
            _ => 1,
        }
    }
}

impl Site {
    /// The innermost of its interpreted frames that are nearest to being the user's own.
    pub(super) fn interpreted_caller(&self) -> Option<&Frame> {
        let frames = self.frames.iter().filter(|it| it.language != Language::Native && !it.wrapper);
        frames.min_by_key(|frame| frame.distance())
    }

    /// The native function that allocates, if interpreted code called it and it is no part of the
    /// interpreter.
    pub fn extension(&self) -> Option<&Frame> {
        let native = self.frames.iter().position(|frame| frame.language != Language::Native)?;
        let frames = self.frames[..native].iter();
        let mut frames = frames.filter(|it| !it.is_the_interpreters() && !it.is_carrier());
        frames.clone().find(|frame| !frame.is_wrapper()).or(frames.next())
    }

    pub fn purpose(&self) -> Purpose {
        let is_compilers = |it: &Frame| it.is_of(Language::Java) || it.is_of(Language::Javascript);
        let line = self.frames.iter().find(|frame| frame.language != Language::Native);
        let by_go = line.is_some_and(|it| it.function.as_deref() == Some("runtime.callCgoMmap"));
        let first = self.frames.iter().find(|it| !it.is_carrier() && !it.returns_its_block());
        match (self.kind, first.is_some_and(is_compilers), line) {
            _ if self.maps_thread_stacks() => Purpose::Program,
            (Kind::Mmap, true, _) => Purpose::Pages,
            (Kind::Mmap, ..) if by_go => Purpose::Pages,
            (_, true, Some(_)) if self.extension().is_none() => Purpose::Line,
            (_, true, None) => Purpose::Upkeep,
            _ => Purpose::Program,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site(frames: &[(&str, &str, Option<&str>)]) -> Site {
        let frame = |&(function, place, package): &(&str, &str, Option<&str>)| Frame {
            function: Some(function.into()),
            file: Some(place.into()),
            module: Some(place.into()),
            language: if place.contains(".so") { Language::Native } else { Language::Python },
            package: package.map(Into::into),
            ..Frame::default()
        };
        Site { frames: frames.iter().map(frame).collect(), ..Site::default() }
    }

    #[test]
    fn the_users_line_is_blamed_through_packages_and_generated_code() {
        let stack = [
            ("fopen", "libc.so.6", None),
            ("PyBytes_FromString", "libpython.so", Some("python")),
            ("parser_init", "parsers.so", Some("pandas")),
            ("open", "/lib/python3.11/io.py", Some("python")),
            ("read_csv", "readers.py", Some("pandas")),
            ("__init__", "<string>", None),
            ("load", "/srv/app.py", None),
            ("<module>", "/v/bin/gunicorn", None),
        ];
        assert_eq!(site(&stack).function(), "load");
        assert_eq!(site(&stack).extension().unwrap().label(), "parser_init");
        assert_eq!(site(&[&stack[..5], &stack[7..]].concat()).function(), "read_csv");
        assert_eq!(site(&stack[..3]).extension(), None);
    }
}
