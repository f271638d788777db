//! Reads a crate's modules, and finds the file that defines each name that they use.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use proc_macro2::{TokenStream, TokenTree};
use syn::{Attribute, Item, UseTree, Visibility, visit::Visit};

/// A path such as `super::a::B`, by segment. A module's begins below `crate`.
type Name = Vec<String>;
/// For each file, the files that it imports from.
pub type Imports = BTreeMap<String, BTreeSet<String>>;

#[derive(Default)]
struct Module {
    file: String,
    defined: BTreeSet<String>,
    /// What `use` brings in, by the name that it then has.
    aliases: Vec<(String, Name)>,
    globs: Vec<Name>,
    /// Every path in its code and in its private imports. A re-export is none.
    mentions: Vec<Name>,
    /// With the items of those that are inline.
    children: Vec<(String, Option<Vec<Item>>)>,
}

struct Crate(BTreeMap<Name, Module>);

/// The imports of the crate whose root is this file, without its tests.
pub fn imports(root: &Path) -> Imports {
    let (mut source, src) = (Crate(BTreeMap::new()), root.parent().unwrap());
    source.read(src, Name::new(), root.strip_prefix(src).unwrap(), &items(root));
    let mut imports = Imports::new();
    for (name, module) in &source.0 {
        let homes = module.mentions.iter().filter_map(|path| match source.find(name, path, 0)? {
            Found::Item(home) => Some(source.0[&home].file.clone()),
            Found::Module(_) => None,
        });
        let others = homes.filter(|file| *file != module.file);
        imports.entry(module.file.clone()).or_default().extend(others);
    }
    imports
}

fn items(file: &Path) -> Vec<Item> {
    let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
    syn::parse_file(&text).unwrap_or_else(|error| panic!("{file:?}: {error}")).items
}

enum Found {
    Module(Name),
    /// In this module.
    Item(Name),
}

impl Crate {
    fn read(&mut self, src: &Path, name: Name, file: &Path, content: &[Item]) {
        let mut module = Module { file: file.display().to_string(), ..Module::default() };
        content.iter().for_each(|item| module.visit_item(item));
        for (child, inline) in std::mem::take(&mut module.children) {
            let name = [&name[..], &[child]].concat();
            if let Some(content) = inline {
                self.read(src, name, file, &content);
            } else {
                let stem: PathBuf = name.iter().collect();
                let flat = Some(stem.with_extension("rs")).filter(|file| src.join(file).exists());
                let file = flat.unwrap_or(stem.join("mod.rs"));
                self.read(src, name, &file, &items(&src.join(&file)));
            }
        }
        self.0.insert(name, module);
    }

    /// None for a local name, or one from another crate.
    fn find(&self, from: &Name, path: &[String], depth: usize) -> Option<Found> {
        let mut at = from.clone();
        for (index, segment) in path.iter().enumerate() {
            match &**segment {
                "crate" => at.clear(),
                "super" => drop(at.pop()),
                "self" => {}
                _ => match self.member(&at, segment, index + 1 == path.len(), depth)? {
                    Found::Module(inner) => at = inner,
                    item => return Some(item),
                },
            }
        }
        Some(Found::Module(at))
    }

    /// A module and a function may share a name, which at the end of a path means the function.
    fn member(&self, of: &Name, name: &str, last: bool, depth: usize) -> Option<Found> {
        // `use log::log` and globs of one another lead round and round.
        let module = self.0.get(of).filter(|_| depth < 8)?;
        let child = || {
            let child = [&of[..], &[name.to_owned()]].concat();
            self.0.contains_key(&child).then_some(Found::Module(child))
        };
        let own = || module.defined.contains(name).then(|| Found::Item(of.clone()));
        let imported = || {
            let mut paths = module.aliases.iter().filter(|(alias, _)| alias == name);
            paths.find_map(|(_, path)| self.find(of, path, depth + 1))
        };
        let globbed = || {
            let paths = module.globs.iter().map(|glob| [&glob[..], &[name.to_owned()]].concat());
            paths.into_iter().find_map(|path| self.find(of, &path, depth + 4))
        };
        let first = if last { None } else { child() };
        first.or_else(own).or_else(imported).or_else(child).or_else(globbed)
    }
}

impl Module {
    fn import(&mut self, mut path: Name, tree: &UseTree, private: bool) {
        let (name, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.import(path, &step.tree, private);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|it| self.import(path.clone(), it, private));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(it) => (it.ident.to_string(), None),
            UseTree::Rename(it) => (it.ident.to_string(), Some(it.rename.to_string())),
        };
        let bare = if name == "self" { path.last().unwrap() } else { &name }.clone();
        path.push(name);
        self.mentions.extend(private.then(|| path.clone()));
        self.aliases.push((alias.unwrap_or(bare), path));
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        let (attributes, name) = match item {
            Item::Const(it) => (&it.attrs, Some(&it.ident)),
            Item::Enum(it) => (&it.attrs, Some(&it.ident)),
            Item::Fn(it) => (&it.attrs, Some(&it.sig.ident)),
            Item::Static(it) => (&it.attrs, Some(&it.ident)),
            Item::Struct(it) => (&it.attrs, Some(&it.ident)),
            Item::Trait(it) => (&it.attrs, Some(&it.ident)),
            Item::Type(it) => (&it.attrs, Some(&it.ident)),
            Item::Union(it) => (&it.attrs, Some(&it.ident)),
            Item::Macro(it) => (&it.attrs, it.ident.as_ref()),
            Item::Impl(it) => (&it.attrs, None),
            Item::Mod(it) => (&it.attrs, None),
            Item::Use(it) => (&it.attrs, None),
            _ => return,
        };
        if attributes.iter().any(is_for_tests) {
            return;
        }
        self.defined.extend(name.map(ToString::to_string));
        match item {
            Item::Mod(it) => {
                let inline = it.content.clone().map(|(_, items)| items);
                self.children.push((it.ident.to_string(), inline));
            }
            Item::Use(it) => {
                self.import(Name::new(), &it.tree, matches!(it.vis, Visibility::Inherited));
            }
            _ => syn::visit::visit_item(self, item),
        }
        // A macro declares the names at the top level of its call.
        if let Item::Macro(it) = item {
            let words = it.mac.tokens.clone().into_iter();
            let words = words.filter(|token| matches!(token, TokenTree::Ident(_)));
            let names = words.map(|word| word.to_string());
            let imported = |name: &String| self.aliases.iter().any(|(alias, _)| alias == name);
            let names: Vec<_> = names.filter(|name| !imported(name)).collect();
            self.defined.extend(names);
        }
    }

    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.mentions.push(path.segments.iter().map(|it| it.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }

    /// The arguments of macros and attributes.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        let (mut path, mut colons) = (Name::new(), 0);
        for token in tokens.clone() {
            match &token {
                TokenTree::Punct(mark) if mark.as_char() == ':' => colons += 1,
                TokenTree::Ident(word) if path.is_empty() || colons == 2 => {
                    path.push(word.to_string());
                    colons = 0;
                }
                _ => {
                    // A lone word may be a field's name, and whatever else it is was imported.
                    self.mentions.extend(Some(std::mem::take(&mut path)).filter(|it| it.len() > 1));
                    colons = 0;
                    match token {
                        TokenTree::Ident(word) => path.push(word.to_string()),
                        TokenTree::Group(group) => self.visit_token_stream(&group.stream()),
                        _ => {}
                    }
                }
            }
        }
        self.mentions.extend(Some(path).filter(|path| path.len() > 1));
    }
}

fn is_for_tests(attribute: &Attribute) -> bool {
    attribute.path().is_ident("cfg")
        && attribute.parse_args::<syn::Ident>().is_ok_and(|condition| condition == "test")
}
