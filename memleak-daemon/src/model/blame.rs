//! Finds the user's own line, and the extension at work, in a stack that has interpreted frames.

use super::{Frame, Language, Site};

/// Libraries that only carry a call from one language to another, or serve every program.
const CARRIERS: [&str; 5] = ["libc.", "libffi", "libstdc++", "libgcc", "ld-"];

impl Frame {
    pub fn is_the_interpreters(&self) -> bool {
        self.package.as_deref() == Some(Self::PYTHON)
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
        let is_carrier = |frame: &Frame| {
            frame
                .module
                .as_deref()
                .is_none_or(|it| CARRIERS.iter().any(|name| it.starts_with(name)))
        };
        let frames = self.frames[..native].iter();
        let mut frames = frames.filter(|it| !it.is_the_interpreters() && !is_carrier(it));
        frames.clone().find(|frame| !frame.is_wrapper()).or(frames.next())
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
