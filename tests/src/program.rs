//! Building the target programs the way that distributions do: optimized, without frame pointers.

use std::{
    env::consts::ARCH,
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    process::Command,
};

use crate::{Child, run};

/// The folder of the target programs' sources.
pub fn programs_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("programs")
}

/// A target program: one `.c`, `.cpp`, `.rs`, `.go` or `.java` file under `tests/programs`.
///
/// C and C++ programs may include `steer.h`. Builds are kept in `$MEMLEAK_TEST_PROGRAMS`, or else
/// `target/programs`, and remade when the flags, the source or a header beside it changes.
#[derive(Clone)]
pub struct Program {
    source: PathBuf,
    flags: Vec<String>,
    musl: bool,
}

impl Program {
    pub fn new(source: &str) -> Self {
        Self { source: programs_dir().join(source), flags: Vec::new(), musl: false }
    }

    /// Adds compiler flags. For C and C++ they follow the source, so `-l` works.
    pub fn flags(mut self, flags: &[&str]) -> Self {
        self.flags.extend(flags.iter().map(|&flag| flag.to_owned()));
        self
    }

    /// Builds a C program against musl.
    pub fn musl(mut self) -> Self {
        self.musl = true;
        self
    }

    /// Builds a C or C++ file as a shared library.
    pub fn shared(self) -> Self {
        self.flags(&["-shared", "-fPIC"])
    }

    /// Builds and starts the program, and waits for it to print `ready`.
    #[track_caller]
    pub fn start(&self) -> Child {
        Child::ready(&mut self.command())
    }

    /// Builds the program, and returns a command that runs it.
    #[track_caller]
    pub fn command(&self) -> Command {
        let built = self.build();
        if self.language() != "java" {
            return Command::new(built);
        }
        let mut java = Command::new(tool("java"));
        java.env("CLASSPATH", built).arg(self.name());
        java
    }

    /// Returns the executable, which is named after the source; for Java, the class path.
    #[track_caller]
    pub fn build(&self) -> PathBuf {
        let folder = self.cache_folder();
        fs::create_dir_all(&folder).expect("a writable target folder");
        let lock = File::create(folder.join(".lock")).expect("a lock file");
        lock.lock().expect("the build lock");
        let (output, done) = (folder.join(self.name()), folder.join(".command"));
        if !done.exists() {
            let mut compiler = self.compiler(&output);
            run(&mut compiler).success();
            // `cargo xtask vm` repeats the command for another architecture.
            let words = [compiler.get_program()].into_iter().chain(compiler.get_args());
            let words = Vec::from_iter(words.map(|word| word.to_string_lossy()));
            fs::write(done, words.join("\n")).expect("a writable target folder");
        }
        // A child between fork and exec may share the descriptor, so closing would not unlock.
        lock.unlock().expect("the build lock");
        output
    }

    fn name(&self) -> &str {
        self.source.file_stem().and_then(|stem| stem.to_str()).expect("a file name")
    }

    fn language(&self) -> &str {
        self.source.extension().and_then(|ending| ending.to_str()).expect("a file extension")
    }

    fn compiler(&self, output: &Path) -> Command {
        const GCC: &[&str] = &["-O2", "-g", "-fomit-frame-pointer", "-pthread", "-Wall", "-o"];
        let (compiler, options): (_, &[&str]) = match self.language() {
            "c" if self.musl => ("musl-gcc", GCC),
            "c" => ("gcc", GCC),
            "cpp" => ("g++", GCC),
            "rs" => ("rustc", &["--edition=2024", "-Copt-level=2", "-g", "-o"]),
            "go" => ("go", &["build", "-o"]),
            "java" => ("javac", &["-d"]),
            other => panic!("no compiler for .{other} files"),
        };
        let mut command =
            Command::new(if options == GCC { compiler.into() } else { tool(compiler) });
        // conda-forge's Go names a C compiler of its own.
        command
            .envs([("CC", "gcc"), ("CGO_ENABLED", "1")].into_iter().filter(|_| compiler == "go"));
        command.args(options).arg(output);
        if options == GCC {
            command.arg("-I").arg(programs_dir()).arg(&self.source).args(&self.flags);
        } else {
            command.args(&self.flags).arg(&self.source);
        }
        command
    }

    fn cache_folder(&self) -> PathBuf {
        let mut inputs = headers(&programs_dir());
        inputs.extend(headers(self.source.parent().expect("a folder")));
        inputs.push(self.source.clone());
        let mut hasher = DefaultHasher::new();
        format!("{:?}", self.compiler(Path::new(""))).hash(&mut hasher);
        for input in inputs {
            let text = fs::read(&input).unwrap_or_else(|error| panic!("{input:?}: {error}"));
            text.hash(&mut hasher);
        }
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("a workspace");
        let chosen = std::env::var_os("MEMLEAK_TEST_PROGRAMS").map(PathBuf::from);
        let cache = chosen.unwrap_or_else(|| workspace.join("target/programs"));
        cache.join(format!("{:016x}", hasher.finish()))
    }
}

/// A program in the folder `$MEMLEAK_TEST_TOOLS`, or else on the path.
pub fn tool(name: &str) -> PathBuf {
    let chosen = std::env::var_os("MEMLEAK_TEST_TOOLS").map(|folder| Path::new(&folder).join(name));
    chosen.filter(|path| path.exists()).unwrap_or(name.into())
}

fn headers(folder: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut headers: Vec<_> = files.filter(|path| path.extension() == Some("h".as_ref())).collect();
    headers.sort();
    headers
}

/// Where Debian keeps a library.
pub fn system_library(name: &str) -> PathBuf {
    let places = ["/lib", "/usr/lib"].map(|lib| format!("{lib}/{ARCH}-linux-gnu/{name}"));
    places.iter().find(|path| Path::new(path).exists()).unwrap_or(&places[0]).into()
}
