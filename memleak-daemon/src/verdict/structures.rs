//! Gathers the types that grow under one holder: a class, and the parts of its objects.
//!
//! Only the class's births are probed. The line that makes it answers for the rest.

use std::collections::BTreeMap;

use crate::model::{
    Language, Process, Site, Verdict,
    heap::{Heap, Type},
    scan::{Holder, RootKind},
    trend::Credit,
};

/// A holder with less than this share of what a type's holders have gained is passed over.
const LEAST_SHARE: f64 = 0.1;
/// So many of the types that grow are looked at, the fastest first.
const MOST_TYPES: usize = 64;
/// The most that a dict's table takes for each entry.
const TABLE_BYTES: f64 = 128.0;
/// A site with so few blocks, which grows, is the table of some container.
const TABLE_BLOCKS: u64 = 2;

pub struct Structure {
    /// The id of the outermost class.
    pub head: u64,
    /// The other types' ids, each with the share of its growth that is here.
    pub parts: Vec<(u64, f64)>,
}

impl Structure {
    pub fn has(&self, kind: u64) -> bool {
        self.head == kind || self.parts.iter().any(|part| part.0 == kind)
    }
}

/// What one holder has of one type.
struct Member<'a> {
    kind: &'a Type,
    holder: Option<&'a Holder>,
    share: f64,
}

impl Member<'_> {
    fn path(&self) -> &str {
        self.holder.and_then(|holder| holder.path.as_deref()).unwrap_or_default()
    }

    /// Whether it lies in `head`'s objects, or is the table of their container.
    fn belongs_to(&self, head: &Self) -> bool {
        let leads = |from: &str, to: &str| {
            to.strip_prefix(from)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let is_table = self.kind.name.is_none() && head.path() == format!("{}[...]", self.path());
        self.holder.zip(head.holder).is_some_and(|(own, heads)| own.root_kind == heads.root_kind)
            && (leads(head.path(), self.path()) || is_table)
    }

    /// Blocks that a collected heap's objects own, such as the contents of buffers. The probes find
    /// their line, and those objects only wrap them.
    fn is_wrapped(&self) -> bool {
        !self.kind.is_collected() && self.holder.is_some_and(|it| it.language.is_collected())
    }

    /// Of the classes at one path, an extension's or the user's says more than `str` does.
    fn rank(&self) -> (usize, bool, bool, bool) {
        let name = self.kind.name.as_deref().unwrap_or_default();
        let is_root = self.holder.is_some_and(|holder| holder.root == name);
        (self.path().len(), !is_root, self.kind.is_built_in(), name.starts_with('('))
    }
}

fn members(kind: &Type) -> Vec<Member<'_>> {
    let gainers = || kind.holders().iter().filter(|holder| holder.root_kind != RootKind::Garbage);
    let gain = Holder::gain;
    let least = LEAST_SHARE * gainers().map(gain).sum::<f64>();
    let gainers = Vec::from_iter(gainers().filter(|&holder| gain(holder) > least));
    let all: f64 = gainers.iter().map(|&holder| gain(holder)).sum();
    match gainers.is_empty() {
        true => vec![Member { kind, holder: None, share: 1.0 }],
        false => gainers
            .into_iter()
            .map(|it| Member { kind, holder: Some(it), share: gain(it) / all })
            .collect(),
    }
}

/// Those of a judged heap, the fastest first. A class whose holder is not known is one by itself.
pub fn structures(heap: &Heap) -> Vec<Structure> {
    let grows = |it: &&Type| it.verdict <= Verdict::Suspect && it.growth_bytes_per_second > 0.0;
    let mut growing = Vec::from_iter(heap.types.iter().filter(grows));
    growing.sort_by(|a, b| b.growth_bytes_per_second.total_cmp(&a.growth_bytes_per_second));
    let mut all = Vec::from_iter(growing.into_iter().take(MOST_TYPES).flat_map(members));
    all.sort_by_key(|it| (!it.is_wrapped(), it.kind.language == Language::Native, it.rank()));
    let mut found = Vec::<(Member, Vec<_>)>::new();
    for member in all {
        match found.iter_mut().find(|(head, _)| member.belongs_to(head)) {
            Some((head, _)) if head.kind.id == member.kind.id => {}
            Some((_, parts)) => parts.push((member.kind.number(), member.share)),
            None if member.kind.language != Language::Native || member.is_wrapped() => {
                found.push((member, Vec::new()))
            }
            None => {}
        }
    }
    let rate = |head: &Member| head.share * head.kind.growth_bytes_per_second;
    found.sort_by(|a, b| rate(&b.0).total_cmp(&rate(&a.0)));
    found.into_iter().map(|(head, parts)| Structure { head: head.kind.number(), parts }).collect()
}

/// Says of each type that is mostly in a structure, and of the rest of the heap, whose part it is.
/// The series is so many `seconds` long.
pub fn mark_parts(heap: &mut Heap, seconds: f64) {
    let found = structures(heap);
    for kind in &mut heap.types {
        let has = |it: &&Structure| {
            it.parts.iter().any(|&(id, share)| id == kind.number() && share >= Credit::MOST)
        };
        kind.part_of = found.iter().find(has).map(|it| format!("{:016x}", it.head));
    }
    if heap.overall_verdict > Verdict::Suspect {
        return;
    }
    // A table moves from size to size as it grows, so no type of its shows the growth.
    let mut gains = BTreeMap::<&str, f64>::new();
    for holder in
        heap.types.iter().filter(|it| it.verdict != Verdict::Leaking).flat_map(Type::holders)
    {
        let gain = holder.gained_bytes.filter(|_| holder.root_kind != RootKind::Garbage);
        *gains.entry(&holder.root).or_default() += gain.unwrap_or(0) as f64 / seconds;
    }
    let least = Credit::MOST * heap.overall_growth_bytes_per_second;
    let explains = |head: &&Type| {
        head.main_holder().is_some_and(|Holder { root, path, .. }| {
            let has_table = path.as_ref().is_some_and(|path| path.contains("[...]"));
            let table = if has_table { TABLE_BYTES * head.growth_objects_per_second } else { 0.0 };
            table + gains.get(&**root).copied().unwrap_or(0.0) >= least
        })
    };
    let heads = found.iter().filter_map(|it| heap.kind(it.head));
    heap.overall_part_of = heads.clone().find(explains).map(|head| head.id.clone());
    if let Some((root, _)) =
        gains.iter().filter(|it| *it.1 >= least).max_by(|a, b| a.1.total_cmp(b.1))
    {
        heap.reason += &format!("; what is new is held by {root}");
    }
}

/// Makes one finding of each structure's sites, and gives them its holders. They have their credits.
/// It is the sum of so many `processes`.
pub fn gather(process: &mut Process, processes: u64) {
    let Process { sites, heap: Some(heap), .. } = process else { return };
    for structure in structures(heap) {
        let makes = |site: &Site, is: &dyn Fn(u64) -> bool| {
            let mut kinds = site.trend.types.iter().map(|it| u64::from_str_radix(&it.type_id, 16));
            site.verdict <= Verdict::Suspect && kinds.any(|kind| kind.is_ok_and(is))
        };
        let is_head = |site: &Site| makes(site, &|kind| kind == structure.head);
        let heads = sites.iter().filter(|site| is_head(site));
        let Some(lead) = heads.max_by_key(|site| site.live_bytes).cloned() else { continue };
        let head = heap.kind(structure.head);
        let holders = head.map(Type::holders).filter(|holders| !holders.is_empty());
        for site in sites.iter_mut() {
            if is_head(site) {
                site.scan.held_by = holders.map(<[_]>::to_vec).or(site.scan.held_by.take());
            } else if makes(site, &|kind| structure.has(kind))
                || is_table_near(site, &lead, processes)
            {
                site.trend.part_of = Some(lead.id.clone());
            }
        }
    }
}

/// Whether the interpreter grows one block for a function that `lead` is in, or was called from.
fn is_table_near(site: &Site, lead: &Site, processes: u64) -> bool {
    let Some(line) = site.caller().filter(|line| line.language != Language::Native) else {
        return false;
    };
    site.verdict <= Verdict::Suspect
        && site.live_objects <= TABLE_BLOCKS * processes
        && site.extension().is_none()
        && lead.frames.iter().any(|it| (&it.function, &it.file) == (&line.function, &line.file))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(id: u64, name: Option<&str>, rate: f64, holders: &[(&str, u64)]) -> Type {
        let holder = |&(path, gain): &(&str, u64)| Holder {
            path: Some(path.into()),
            gained_bytes: Some(gain),
            language: Language::Python,
            ..Holder::default()
        };
        let mut kind = Type {
            id: format!("{id:x}"),
            name: name.map(Into::into),
            language: name.map_or(Language::Native, |_| Language::Python),
            verdict: Verdict::Leaking,
            growth_bytes_per_second: rate,
            ..Type::default()
        };
        kind.scan.held_by = Some(holders.iter().map(holder).collect());
        kind
    }

    #[test]
    fn keys_attributes_and_the_table_are_parts_and_another_container_is_not() {
        let types = vec![
            kind(1, Some("str"), 900.0, &[("a.ALL[...]", 300), ("a.ALL_NAMES[...]", 100)]),
            kind(2, Some("a.Invoice"), 500.0, &[("a.ALL[...]", 500), ("a.last", 0)]),
            kind(3, Some("bytes"), 5000.0, &[("a.ALL[...].body", 5000)]),
            kind(4, None, 100.0, &[("a.ALL", 100)]),
            kind(5, None, 100.0, &[]),
        ];
        let found = structures(&Heap { types, ..Heap::default() });
        let found: Vec<_> = found.into_iter().map(|it| (it.head, it.parts)).collect();
        assert_eq!(found, [(2, vec![(1, 0.75), (3, 1.0), (4, 1.0)]), (1, vec![])]);
    }
}
