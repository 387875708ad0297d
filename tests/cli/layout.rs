//! The shape of the source: which folder may use which, and no cycle inside a folder.
//! `references/architecture.md` has the same table in words.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

const CORE: &str = "model system graph policy document proof event runners";

/// Each folder, and those that it may use. It may also use whatever those may.
const FOLDERS: [(&str, &str); 26] = [
    ("model", ""),
    ("system", ""),
    ("event", "model"),
    ("graph", "model"),
    ("document", "model"),
    ("policy", "graph"),
    ("runners", "policy"),
    ("proof", "policy system"),
    ("workspace", CORE),
    ("query", "workspace"),
    ("checkout", "workspace"),
    ("edit", "query"),
    ("gate", "query checkout"),
    ("strength", "gate"),
    ("queue", "model"),
    ("landing", "gate queue"),
    ("agent", "query checkout"),
    ("judge", "agent gate edit"),
    ("attempt", "judge landing"),
    ("scheduler", "attempt strength"),
    ("assist", "judge"),
    ("workflow", "attempt"),
    ("interop", "edit gate agent"),
    ("api", "query"),
    ("serve", "query"),
    ("mcp", "attempt"),
];
/// It may use every folder, and none may use it.
const TOP: &str = "cli";

/// A module's path from the crate's root.
type ModulePath = Vec<String>;

/// What one source file says, as far as these tests need it.
#[derive(Default)]
struct Module {
    /// Every path that it names, as written, with `use` groups spelled out.
    paths: Vec<Vec<String>>,
    /// The names that its `pub use` lines give to other modules.
    reexports: BTreeMap<String, Vec<String>>,
    /// The type and name of each method in its `impl Type` blocks.
    methods: BTreeSet<(String, String)>,
    /// The same for each call on `self`, or on a variable that is named after its type.
    calls: BTreeSet<(String, String)>,
}

impl Module {
    fn read(source: &str) -> Self {
        let without_tests = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let mut module = Self::default();
        module.scan(without_tests.parse().unwrap(), "");
        module
    }

    /// `self_type` is that of the `impl` block that `tokens` are in, in lower case.
    fn scan(&mut self, tokens: TokenStream, self_type: &str) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let words: Vec<_> = tokens.iter().map(word).collect();
        let mut impl_header = None;
        for (at, token) in tokens.iter().enumerate() {
            let before = |back: usize| at.checked_sub(back).map_or("", |at| words[at].as_str());
            let after = words.get(at + 1).map_or("", String::as_str);
            match token {
                TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                    let header = impl_header.take().map(|start| &words[start..at]);
                    let inner = header.map_or(self_type.to_owned(), inherent_type);
                    if before(1) != ":" {
                        self.scan(group.stream(), &inner);
                    }
                }
                TokenTree::Group(group) => self.scan(group.stream(), self_type),
                TokenTree::Ident(_)
                    if words[at] == "impl" && matches!(before(1), "" | "{" | ";" | "[") =>
                {
                    impl_header = Some(at);
                }
                TokenTree::Ident(_) if before(1) == "fn" && !self_type.is_empty() => {
                    self.methods.insert((self_type.to_owned(), words[at].clone()));
                }
                TokenTree::Ident(_) if before(1) == "." && after == "(" => {
                    let receiver = if before(2) == "self" { self_type } else { before(2) };
                    self.calls.insert((receiver.replace('_', ""), words[at].clone()));
                }
                TokenTree::Ident(_) if (before(2), before(1)) != (":", ":") => {
                    for path in paths_at(&tokens[at..]).into_iter().filter(|path| path.len() > 1) {
                        if (before(2), before(1)) == ("pub", "use") {
                            self.reexports.insert(path.last().unwrap().clone(), path.clone());
                        }
                        self.paths.push(path);
                    }
                }
                _ => {}
            }
        }
    }
}

/// A token as text. A group is its opening bracket.
fn word(token: &TokenTree) -> String {
    token
        .to_string()
        .chars()
        .take(if matches!(token, TokenTree::Group(_)) { 1 } else { 80 })
        .collect()
}

/// The type of `impl<..> Type<..>`, in lower case. The methods of a trait belong to the trait.
fn inherent_type(header: &[String]) -> String {
    let is_name = |word: &&String| word.len() > 1 && word.starts_with(char::is_uppercase);
    let name = header.iter().find(is_name).filter(|_| !header.contains(&"for".into()));
    name.map(|name| name.to_lowercase()).unwrap_or_default()
}

/// The paths that start at the first token: `a::{b, c::d}` is `a::b` and `a::c::d`.
fn paths_at(tokens: &[TokenTree]) -> Vec<Vec<String>> {
    match tokens {
        [TokenTree::Ident(name), a, b, rest @ ..] if word(a) == ":" && word(b) == ":" => {
            paths_at(rest).into_iter().map(|rest| [vec![name.to_string()], rest].concat()).collect()
        }
        [TokenTree::Ident(name), ..] => vec![vec![name.to_string()]],
        [TokenTree::Group(group), ..] => {
            let inner: Vec<_> = group.stream().into_iter().collect();
            inner.split(|token| word(token) == ",").flat_map(paths_at).collect()
        }
        _ => vec![Vec::new()],
    }
}

struct Source(BTreeMap<ModulePath, Module>);

impl Source {
    /// Each file is named by its path in `src`, as in `gate/pool.rs`.
    fn new<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let module = |(file, text): (&str, &str)| {
            let path = file.trim_end_matches(".rs").trim_end_matches("/mod").split('/');
            (path.map(String::from).collect(), Module::read(text))
        };
        Self(files.into_iter().map(module).collect())
    }

    fn of_this_crate() -> Self {
        let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let mut files = Vec::new();
        for entry in walkdir::WalkDir::new(&src).min_depth(2) {
            let path = entry.unwrap().into_path();
            if path.is_file() && !path.ends_with("tests.rs") {
                let name = path.strip_prefix(&src).unwrap().display().to_string();
                files.push((name, fs::read_to_string(path).unwrap()));
            }
        }
        Self::new(files.iter().map(|(name, text)| (name.as_str(), text.as_str())))
    }

    /// The module that defines what `path` names, through any re-exports.
    fn resolve(&self, from: &[String], path: &[String]) -> ModulePath {
        let mut at = from.to_vec();
        for (nth, name) in path.iter().enumerate() {
            let child = [at.as_slice(), std::slice::from_ref(name)].concat();
            let reexport = self.0.get(&at).and_then(|module| module.reexports.get(name));
            match (name.as_str(), reexport) {
                ("crate", _) => at.clear(),
                ("super", _) => drop(at.pop()),
                _ if self.0.contains_key(&child) => at = child,
                (_, Some(target)) if nth > 0 => return self.resolve(&at, target),
                _ => break,
            }
        }
        at
    }

    /// Each module and another that it uses, by a path or by calling one of its methods.
    fn uses(&self) -> BTreeSet<(ModulePath, ModulePath)> {
        let mut uses = BTreeSet::new();
        for (from, module) in &self.0 {
            let named = module.paths.iter().map(|path| self.resolve(from, path));
            let called = self.0.iter().filter(|(path, other)| {
                path[0] == from[0] && !other.methods.is_disjoint(&module.calls)
            });
            let all = named.chain(called.map(|(path, _)| path.clone()));
            uses.extend(all.filter(|to| to != from && !to.is_empty()).map(|to| (from.clone(), to)));
        }
        uses
    }

    fn wrong_way_uses(&self) -> Vec<String> {
        let uses = self.uses().into_iter();
        let wrong = uses.filter(|(from, to)| from[0] != TOP && !may_use(&from[0], &to[0]));
        wrong.map(|(from, to)| format!("{} uses {}", from.join("::"), to.join("::"))).collect()
    }

    /// The uses between modules of one folder that are part of a cycle. A subfolder counts as one
    /// module. A parent and its children may use each other.
    fn uses_in_cycles(&self) -> Vec<String> {
        let between_siblings = |(from, to): (ModulePath, ModulePath)| {
            let depth =
                from.iter().zip(&to).position(|(a, b)| a != b).filter(|&depth| depth > 0)?;
            Some((from[..=depth].join("::"), to[..=depth].join("::")))
        };
        let uses: BTreeSet<_> = self.uses().into_iter().filter_map(between_siblings).collect();
        let leads_back = |(from, to): &&(String, String)| {
            let mut reached = BTreeSet::from([to]);
            while let Some((_, next)) =
                uses.iter().find(|(a, b)| reached.contains(a) && !reached.contains(b))
            {
                reached.insert(next);
            }
            reached.contains(from)
        };
        uses.iter().filter(leads_back).map(|(from, to)| format!("{from} uses {to}")).collect()
    }
}

fn may_use(folder: &str, other: &str) -> bool {
    let row = FOLDERS.iter().find(|(name, _)| *name == folder);
    let (_, below) = row.unwrap_or_else(|| panic!("{folder} has no row in FOLDERS"));
    folder == other || below.split_whitespace().any(|below| may_use(below, other))
}

#[test]
fn dependencies_between_folders_point_one_way() {
    assert_eq!(Source::of_this_crate().wrong_way_uses(), [""; 0]);
}

#[test]
fn the_modules_of_a_folder_form_no_cycle() {
    assert_eq!(Source::of_this_crate().uses_in_cycles(), [""; 0]);
}

#[test]
fn only_its_own_folder_has_methods_of_the_workspace() {
    for (path, module) in &Source::of_this_crate().0 {
        let extends = |name: &str| module.methods.iter().any(|(of, _)| of == name);
        let is_outside = path[0] != "workspace";
        assert!(!(is_outside && (extends("workspace") || extends("snapshot"))), "{path:?}");
    }
}

#[test]
fn a_use_is_found_in_a_group_behind_a_reexport_or_in_a_method_call() {
    let source = Source::new([
        ("gate/mod.rs", "mod a; mod b; mod c; pub use a::{A, Other}; pub struct Pool;"),
        (
            "gate/a.rs",
            "use crate::{model::Id, landing::land}; impl Pool { fn a(&self) { self.b() } }",
        ),
        ("gate/b.rs", "use super::A; impl Pool { pub fn b(&self) {} }"),
        ("gate/c.rs", "use super::{A, Pool};"),
        ("landing/mod.rs", "pub fn land() {}"),
        ("model/mod.rs", "pub struct Id;"),
    ]);
    assert_eq!(source.wrong_way_uses(), ["gate::a uses landing"]);
    assert_eq!(source.uses_in_cycles(), ["gate::a uses gate::b", "gate::b uses gate::a"]);
}
