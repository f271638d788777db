//! Suppressions in LeakSanitizer's format.

use anyhow::{Result, bail, ensure};
use rustc_hash::FxHashMap;

use crate::model::{
    Process, Verdict,
    heap::Type,
    trend::{Credit, Suppressed},
};

#[derive(Default)]
pub struct Suppressions {
    pub patterns: Vec<String>,
}

impl Suppressions {
    /// Adds a file's `leak:PATTERN` lines.
    pub fn add(&mut self, text: &str) -> Result<()> {
        for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
            // Files joined with `cat` have a byte-order mark at each seam; DOS ends one with Ctrl-Z.
            let line =
                line.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\x1a'));
            let comment = line
                .match_indices('#')
                .find(|&(at, _)| at == 0 || line[..at].ends_with([' ', '\t']));
            let line = line[..comment.map_or(line.len(), |(at, _)| at)].trim_end();
            let number = index + 1;
            match line.split_once(':') {
                _ if line.is_empty() => {}
                Some((kind, pattern)) if kind.trim_end().eq_ignore_ascii_case("leak") => {
                    ensure!(
                        !pattern.is_empty(),
                        "line {number}: `leak:` needs a function, file or module after it"
                    );
                    self.patterns.push(pattern.trim_start().to_owned());
                }
                _ => bail!(
                    "line {number}: expected `leak:PATTERN` or a `#` comment, but found `{}`",
                    line.chars().take(80).collect::<String>()
                ),
            }
        }
        Ok(())
    }

    /// Removes each site with a frame whose function, file or module matches, and each type that
    /// does. Says what went.
    pub fn remove_from(&self, process: &mut Process) -> Vec<Suppressed> {
        if self.patterns.is_empty() {
            return Vec::new();
        }
        // Stacks share most of their names.
        let mut known = FxHashMap::<&str, Option<usize>>::default();
        let hits: Vec<_> = process
            .sites
            .iter()
            .map(|site| {
                let names = site.frames.iter().flat_map(|frame| {
                    let module =
                        frame.module_index.and_then(|index| process.modules.get(index as usize));
                    let path = module.map(|module| module.path.as_str());
                    [
                        frame.function.as_deref(),
                        frame.file.as_deref(),
                        frame.module.as_deref(),
                        path,
                    ]
                });
                names.flatten().find_map(|name| {
                    *known.entry(name).or_insert_with(|| {
                        self.patterns.iter().position(|pattern| matches(pattern, name))
                    })
                })
            })
            .collect();
        remove_hits(process, &self.patterns, hits, |kind| self.matching(kind))
    }

    /// A type goes by its id, its title, or what points to most of it.
    fn matching(&self, kind: &Type) -> Option<usize> {
        let (title, owner) = (kind.title(), kind.pointed_from.first().filter(|it| it.share > 0.5));
        let names = || [&title].into_iter().chain(owner.map(|owner| &owner.name));
        let fits = |pattern: &String| *pattern == kind.id || names().any(|n| matches(pattern, n));
        self.patterns.iter().position(fits)
    }
}

/// Removes these sites, and what belongs to them, as if one `pattern` had matched them.
pub fn remove(process: &mut Process, pattern: &str, sites: &[bool]) -> Vec<Suppressed> {
    let hits = sites.iter().map(|it| it.then_some(0)).collect();
    remove_hits(process, &[pattern.to_owned()], hits, |_| None)
}

/// `hits` and `matching` give the place in `patterns` of what matches each site and each type.
fn remove_hits(
    process: &mut Process,
    patterns: &[String],
    mut hits: Vec<Option<usize>>,
    matching: impl Fn(&Type) -> Option<usize>,
) -> Vec<Suppressed> {
    // As in LeakSanitizer, what hangs from a suppressed block is suppressed with it.
    let ids = process.sites.iter().map(|site| &site.id);
    let heads: FxHashMap<_, _> = ids.zip(hits.clone()).collect();
    for (site, hit) in process.sites.iter().zip(&mut hits) {
        let Some(detail) = &site.scan.detail else { continue };
        let wholly = detail.lost_with.as_ref().filter(|share| {
            share.bytes >= site.live_bytes
                && share.objects >= detail.unreachable_objects
                && detail.held_bytes == 0
        });
        *hit = hit.or_else(|| *heads.get(&wholly?.site)?);
    }
    let types = spread(process, &mut hits);

    let unused =
        |pattern: &String| Suppressed { pattern: pattern.clone(), ..Suppressed::default() };
    let mut used: Vec<_> = patterns.iter().map(unused).collect();
    let mut hits = hits.into_iter();
    process.sites.retain(|site| {
        let Some(index) = hits.next().flatten() else { return true };
        used[index].sites += 1;
        used[index].live_bytes = used[index].live_bytes.saturating_add(site.live_bytes);
        false
    });
    if let Some(heap) = &mut process.heap {
        heap.types.retain(|kind| {
            let Some(index) = matching(kind).or(types.get(&kind.id).copied()) else {
                return true;
            };
            used[index].types += 1;
            used[index].type_bytes = used[index].type_bytes.saturating_add(kind.live_bytes);
            false
        });
    }
    used.retain(|suppressed| suppressed.sites + suppressed.types > 0);
    used
}

/// Takes the pattern that suppresses each site, and gives it to the parts of that site's blocks where
/// no scan knows better. Returns the same for the types that those sites account for, by id.
fn spread(process: &Process, hits: &mut [Option<usize>]) -> FxHashMap<String, usize> {
    let places: FxHashMap<_, _> = process.sites.iter().map(|site| &site.id).zip(0..).collect();
    let owner = |&place: &usize| {
        let site = Some(&process.sites[place]).filter(|site| site.scan.detail.is_none())?;
        places
            .get(site.trend.part_of.as_ref().filter(|_| site.verdict <= Verdict::Suspect)?)
            .copied()
    };
    let mut shares = FxHashMap::<_, (f64, usize)>::default();
    for (place, site) in process.sites.iter().enumerate() {
        hits[place] = std::iter::successors(Some(place), owner).take(64).find_map(|it| hits[it]);
        for (credit, hit) in site.trend.types.iter().filter_map(|it| Some((it, hits[place]?))) {
            shares.entry(&credit.type_id).or_insert((0.0, hit)).0 += credit.share;
        }
    }
    let explained = shares.into_iter().filter(|(_, (share, _))| *share >= Credit::MOST);
    explained.map(|(id, (_, hit))| (id.clone(), hit)).collect()
}

/// A pattern matches anywhere in a name; `*` stands for any text, and `^` and `$` for its ends.
fn matches(pattern: &str, name: &str) -> bool {
    let (from_start, pattern) =
        pattern.strip_prefix('^').map_or((false, pattern), |rest| (true, rest));
    let (to_end, pattern) = pattern.strip_suffix('$').map_or((false, pattern), |rest| (true, rest));
    let last = pattern.matches('*').count();
    let step = |rest, (index, piece): (usize, &str)| match (
        from_start && index == 0,
        to_end && index == last,
    ) {
        (true, true) => (rest == piece).then_some(""),
        (true, false) => str::strip_prefix(rest, piece),
        (false, true) => str::ends_with(rest, piece).then_some(""),
        (false, false) => str::split_once(rest, piece).map(|(_, after)| after),
    };
    pattern.split('*').enumerate().try_fold(name, step).is_some()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::{
        model::{heap::Heap, scan::Share},
        report::fixture::{process, site},
    };

    fn parse(text: &str) -> Result<Suppressions> {
        let mut suppressions = Suppressions::default();
        suppressions.add(text).map(|()| suppressions)
    }

    #[test]
    fn line_ends_blanks_and_comments_change_nothing() {
        for end in ["\n", "\r\n", "\r"] {
            let lines =
                ["# known", "", " leak:a::b \t", "\u{feff}leak: {lambda()#1} # why", "leak:c"];
            assert_eq!(parse(&lines.join(end)).unwrap().patterns, ["a::b", "{lambda()#1}", "c"]);
        }
    }

    #[test]
    fn a_bad_line_is_named() {
        for bad in ["race:f", "f", "leak:", "leak: # f"] {
            let error = parse(&format!("leak:a\r\n{bad}")).err().unwrap().to_string();
            assert!(error.starts_with("line 2: "), "{error}");
        }
    }

    #[test]
    fn any_frame_of_a_stack_can_match() {
        let sites =
            [["f", "init_fonts"], ["f", "serve"]].map(|stack| site(&stack, 5, Verdict::Leaking));
        let mut process = process(sites.into());
        let used = parse("leak:unused\nleak:^init*s$").unwrap().remove_from(&mut process);
        assert_eq!(
            used,
            [Suppressed {
                pattern: "^init*s$".into(),
                sites: 1,
                live_bytes: 5,
                ..Suppressed::default()
            }]
        );
        assert_eq!(process.sites.iter().map(|site| &site.id).collect::<Vec<_>>(), ["f<serve"]);
    }

    #[test]
    fn a_site_whose_blocks_all_hang_from_suppressed_ones_goes_with_them() {
        let hanging = |name, bytes| {
            let mut site = site(&[name], 5, Verdict::Leaking);
            let share = Share { site: "list".into(), bytes, ..Share::default() };
            site.scan.detail.get_or_insert_default().lost_with = Some(share);
            site
        };
        let sites =
            vec![site(&["list"], 5, Verdict::Leaking), hanging("all", 5), hanging("some", 4)];
        let mut process = process(sites);
        parse("leak:list").unwrap().remove_from(&mut process);
        assert_eq!(process.sites.iter().map(|site| &site.id).collect::<Vec<_>>(), ["some"]);
    }

    #[test]
    fn a_findings_parts_and_its_type_go_with_its_first_line() {
        let [mut whole, mut part, other] =
            ["whole", "part", "other"].map(|name| site(&[name], 8, Verdict::Leaking));
        part.trend.part_of = Some(whole.id.clone());
        whole.trend.types = vec![Credit { type_id: "1".into(), share: 1.0, ..Credit::default() }];
        let mut process = process(vec![whole, part, other]);
        assert_eq!(process.trend.groups.len(), 2);
        let types = ["1", "2"].map(|id| Type { id: id.into(), ..Type::default() }).into();
        process.heap = Some(Heap { types, ..Heap::default() });
        for (pattern, left) in [("leak:part", (2, 2)), ("leak:whole", (1, 1))] {
            let mut process = process.clone();
            parse(pattern).unwrap().remove_from(&mut process);
            assert_eq!((process.sites.len(), process.heap.unwrap().types.len()), left);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn patterns_match_as_the_equivalent_regex_does(pattern in r"\^?[ab*]{0,5}\$?", name in "[ab]{0,6}") {
            let regex = regex::Regex::new(&pattern.replace('*', ".*")).unwrap();
            prop_assert_eq!(matches(&pattern, &name), regex.is_match(&name));
        }
    }
}
