//! Paths by field, and the types that blocks get from them.

use std::{fs, path::Path, process::Command};

use memleak_tests::{Child, Process, Program, Report, Trace, memleak, programs_dir, run};
use serde_json::Value;

/// By the size of its blocks: each type's path, and its name.
type Expected<'a> = [(u64, &'a str, Option<&'a str>)];

const SHOP: &Expected = &[
    (112, "shop.desk.pending[...]", Some("order")),
    (512, "shop.desk.pending[...].body", None),
    (160, "shop.table[...]", Some("entry")),
    (256, "shop.table[...].value.text", None),
    (608, "shop.stock.crates[...]", None),
    (896, "shop.anything -> (32 B)+8", None),
    (704, "journal.lines[...]", None),
];

const TILL: &Expected = &[
    (128, "till.refunds[...]", Some("shop::Refund")),
    (384, "till.refunds[...].note", None),
    (224, "till.prices[...]", Some("shop::Price")),
    (448, "till.prices[...].note", None),
    (512, "till.visits[...].note", None),
    (800, "till.jobs[...].note", None),
    (960, "till.accounts[...].history", None),
    (896, "till.payments[...].token", None),
    (720, "main::queue.names[...]", None),
];

const DEPOT: &Expected = &[
    (112, "depot::DEPOT.parcels[...]", Some("depot::Parcel")),
    (320, "depot::DEPOT.parcels[...].label", None),
    (176, "depot::DEPOT.routes[...]", Some("depot::Route")),
    (416, "depot::DEPOT.routes[...].stops", None),
    (192, "depot::DEPOT.hooks[...]", Some("depot::Webhook")),
    (512, "depot::DEPOT.hooks[...].url", None),
    (608, "depot::DEPOT.events[...].Arrived.0", None),
    (704, "depot::INDEX.by_id[...].label", None),
    (800, "depot::main::names[...]", None),
];

fn shop() -> Program {
    Program::new("fields/shop.c").flags(&[programs_dir().join("fields/stock.c").to_str().unwrap()])
}

fn all() -> [(Program, &'static Expected<'static>); 3] {
    [
        (shop(), SHOP),
        (Program::new("fields/till.cpp"), TILL),
        (Program::new("fields/depot.rs"), DEPOT),
    ]
}

fn scan(program: &Path, configure: impl FnOnce(&mut Command) -> &mut Command) -> Process {
    let target = Child::ready(&mut Command::new(program));
    let mut command = memleak(&["heap", &target.pid().to_string(), "--scan", "--format", "json"]);
    Report::parse(&run(configure(&mut command)).success().stdout).process().clone()
}

#[track_caller]
fn of_size(process: &Process, bytes: u64) -> &Value {
    let types = process["heap"]["types"].as_array().unwrap().iter();
    let alike = types.filter(|kind| kind["block_bytes"] == bytes);
    alike.max_by_key(|kind| kind["live_bytes"].as_u64()).expect("a type of that size")
}

#[track_caller]
fn check(process: &Process, expected: &Expected) {
    for &(bytes, path, name) in expected {
        let kind = of_size(process, bytes);
        assert_eq!(
            (kind["held_by"][0]["path"].as_str(), kind["name"].as_str()),
            (Some(path), name)
        );
    }
}

fn objcopy(folder: &Path, words: &[&str]) {
    run(Command::new("objcopy").args(words).current_dir(folder)).success();
}

#[test]
fn c_cpp_and_rust_are_named_down_to_the_field() {
    all().iter().for_each(|(program, expected)| check(&scan(&program.build(), |it| it), expected));
}

#[test]
fn so_they_are_with_a_debug_file_beside_them_in_a_folder_or_on_a_server() {
    for (program, expected) in all() {
        let (folder, built) = (tempfile::tempdir().unwrap(), program.build());
        let (home, built) = (folder.path(), built.to_str().unwrap());
        fs::create_dir(home.join("apart")).unwrap();
        objcopy(home, &["--only-keep-debug", "--compress-debug-sections", built, "linked.debug"]);
        objcopy(home, &["--strip-all", "--add-gnu-debuglink=linked.debug", built, "linked"]);
        objcopy(home, &["--strip-all", built, "bare"]);
        check(&scan(&home.join("linked"), |it| it), expected);

        let unnamed = scan(&home.join("bare"), |it| it);
        let kind = of_size(&unnamed, expected[0].0);
        assert!(kind["name"].is_null() && kind["held_by"][0]["by_field"] == false, "{kind}");
        assert!(kind["held_by"][0]["path"].as_str().unwrap().starts_with("bare+0x"), "{kind}");

        fs::copy(home.join("linked.debug"), home.join("apart/any")).unwrap();
        check(
            &scan(&home.join("bare"), |it| it.arg("--debug-dir").arg(home.join("apart"))),
            expected,
        );

        let notes = run(Command::new("readelf").args(["-n", built])).success().stdout;
        let id = notes.split("Build ID: ").nth(1).unwrap().split_whitespace().next().unwrap();
        let served = home.join("server/buildid").join(id);
        fs::create_dir_all(&served).unwrap();
        fs::rename(home.join("linked.debug"), served.join("debuginfo")).unwrap();
        let url = format!("file://{}/server", home.display());
        let fetched = scan(&home.join("bare"), |it| {
            it.env("DEBUGINFOD_URLS", url).env("DEBUGINFOD_CACHE_PATH", home.join("cache"))
        });
        check(&fetched, expected);
    }
}

#[test]
fn other_forms_of_dwarf_and_other_builds_give_the_same() {
    let till = || Program::new("fields/till.cpp");
    for flags in [&["-gdwarf-4"][..], &["-O0"], &["-flto"], &["-no-pie", "-fno-omit-frame-pointer"]]
    {
        check(&scan(&till().flags(flags).build(), |it| it), TILL);
    }
    check(
        &scan(&Program::new("fields/depot.rs").flags(&["-Cdwarf-version=5"]).build(), |it| it),
        DEPOT,
    );

    // dwz moves what two programs share into a third file.
    let folder = tempfile::tempdir().unwrap();
    for name in ["one", "two"] {
        objcopy(folder.path(), &[till().build().to_str().unwrap(), name]);
    }
    run(Command::new("dwz").args(["-m", "common", "one", "two"]).current_dir(&folder)).success();
    check(&scan(&folder.path().join("one"), |it| it), TILL);
}

#[test]
fn a_root_on_a_stack_has_its_function_and_its_variable() {
    let holder =
        |program: Program| of_size(&scan(&program.build(), |it| it), 336)["held_by"][0].clone();
    for flags in ["-O2", "-O0"] {
        let held = holder(shop().flags(&[flags]));
        assert!(held["root"].as_str().unwrap().ends_with(" (shop), backlog in serve"), "{held}");
        assert_eq!([&held["root_kind"], &held["path"]], ["stack", "serve::backlog[...]"]);
    }
    let held = holder(shop().flags(&["-g0"]));
    assert!(held["root"].as_str().unwrap().ends_with(" (shop), in serve"), "{held}");
}

#[test]
fn a_site_has_the_path_and_the_class_of_its_blocks() {
    let mut target = Program::new("holders/list.c").start();
    let trace = Trace::attach(target.pid(), &["--exact", "--scan"]);
    target.ask("subscribe 600");
    let process = trace.stop().process().clone();
    assert_eq!(process.site("make_body")["held_by"][0]["path"], "subscribers[...].value");
    assert_eq!(process["scan"]["classes"][0]["live_objects"], 600);
}

#[test]
fn damaged_debug_information_costs_only_names() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(7));
    let home = folder.path();
    for (program, expected) in all() {
        let built = program.build();
        for section in [".debug_info", ".debug_abbrev"] {
            let (built, place) = (built.to_str().unwrap(), format!("{section}=section"));
            objcopy(home, &["--dump-section", &place, built, "copy"]);
            let whole = fs::read(home.join("section")).unwrap();
            for rarity in [20_000, 1000, 50] {
                let damage =
                    |&byte: &u8| if random.u32(..rarity) == 0 { random.u8(..) } else { byte };
                fs::write(home.join("section"), Vec::from_iter(whole.iter().map(damage))).unwrap();
                objcopy(home, &["--update-section", &place, built, "damaged"]);
                let process = scan(&home.join("damaged"), |it| it);
                assert_eq!(of_size(&process, expected[0].0)["held_by"][0]["root_kind"], "global");
            }
        }
    }
}
