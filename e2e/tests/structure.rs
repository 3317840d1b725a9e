//! Imports run one way: no crate has a circle of modules, and the operator's parts keep their
//! order.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use xxl_e2e::repository;

const CRATES: [&str; 8] = [
    "console",
    "crds",
    "e2e",
    "executor-sidecar",
    "kubectl-xxl",
    "operator",
    "protocol",
    "scheduler",
];
/// Each may import only those after it.
const OPERATOR_PARTS: [&str; 6] = ["wiring", "serve", "report", "dispatch", "core", "cluster"];

/// The names from the crate's root down.
type ModulePath = Vec<String>;

#[derive(Default)]
struct Module {
    /// Every path that it spells out, from the crate's root.
    mentions: Vec<ModulePath>,
    /// What its `use` lines call things, by the last name.
    aliases: BTreeMap<String, ModulePath>,
    globs: Vec<ModulePath>,
    items: BTreeSet<String>,
}

#[derive(Default)]
struct Crate(BTreeMap<ModulePath, Module>);

/// The paths at the start of `tokens`: several, if it ends in a list in braces.
fn paths(tokens: &[TokenTree]) -> Vec<ModulePath> {
    let tails = match tokens {
        [
            TokenTree::Ident(_),
            TokenTree::Punct(a),
            TokenTree::Punct(b),
            rest @ ..,
        ] if a.as_char() == ':' && b.as_char() == ':' => paths(rest),
        [TokenTree::Ident(_), ..] => vec![Vec::new()],
        [TokenTree::Punct(star), ..] if star.as_char() == '*' => vec![Vec::new()],
        [TokenTree::Group(list), ..] if list.delimiter() == Delimiter::Brace => {
            let inside: Vec<_> = list.stream().into_iter().collect();
            return inside
                .split(|token| token.to_string() == ",")
                .flat_map(paths)
                .collect();
        }
        _ => return Vec::new(),
    };
    tails
        .into_iter()
        .map(|tail| [vec![tokens[0].to_string()], tail].concat())
        .collect()
}

fn absolute(module: &[String], path: ModulePath) -> ModulePath {
    let mut whole = module.to_vec();
    for name in path {
        match &*name {
            "crate" => whole.clear(),
            "super" => drop(whole.pop()),
            "self" => {}
            _ => whole.push(name),
        }
    }
    whole
}

impl Module {
    fn scan(&mut self, name: &[String], stream: TokenStream) {
        let tokens: Vec<_> = stream.into_iter().collect();
        for (at, token) in tokens.iter().enumerate() {
            let before = if at > 0 {
                tokens[at - 1].to_string()
            } else {
                String::new()
            };
            match token {
                TokenTree::Group(_) if before == "tests" => {}
                TokenTree::Group(group) => self.scan(name, group.stream()),
                TokenTree::Ident(_) if before == "use" => {
                    for path in paths(&tokens[at..]) {
                        self.note_use(absolute(name, path));
                    }
                }
                TokenTree::Ident(word) if word == "crate" || word == "super" => {
                    self.mentions.extend(
                        paths(&tokens[at..])
                            .into_iter()
                            .map(|path| absolute(name, path)),
                    );
                }
                TokenTree::Ident(word)
                    if ["struct", "enum", "trait", "type", "const", "static", "fn"]
                        .contains(&&*before) =>
                {
                    self.items.insert(word.to_string());
                }
                _ => {}
            }
        }
    }

    fn note_use(&mut self, path: ModulePath) {
        match path.split_last() {
            Some((last, from)) if last == "*" => self.globs.push(from.to_vec()),
            Some((last, _)) => drop(self.aliases.insert(last.clone(), path.clone())),
            None => {}
        }
        self.mentions.push(path);
    }
}

impl Crate {
    fn read(name: &str) -> Self {
        let mut found = Self::default();
        found.read_folder(&repository(name).join("src"), &[]);
        found
    }

    fn read_folder(&mut self, folder: &Path, parent: &[String]) {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            let stem = path.file_stem().unwrap().to_str().unwrap();
            let child = [parent, &[stem.to_owned()]].concat();
            if stem == "tests" {
                continue;
            }
            if path.is_dir() {
                self.read_folder(&path, &child);
            } else if path.extension().is_some_and(|suffix| suffix == "rs") {
                let name = if ["mod", "lib", "main"].contains(&stem) {
                    parent
                } else {
                    &child
                };
                self.add(name, &fs::read_to_string(&path).unwrap());
            }
        }
    }

    fn add(&mut self, name: &[String], source: &str) {
        self.0
            .entry(name.to_vec())
            .or_default()
            .scan(name, source.parse().unwrap());
    }

    /// The module that defines what `path` names, through any re-exports.
    fn home(&self, path: &[String]) -> ModulePath {
        let length = (0..=path.len())
            .rfind(|length| self.0.contains_key(&path[..*length]))
            .unwrap();
        let (name, module) = (&path[..length], &self.0[&path[..length]]);
        let Some(item) = path.get(length) else {
            return name.to_vec();
        };
        if let Some(alias) = module
            .aliases
            .get(item)
            .filter(|alias| !alias.starts_with(&path[..=length]))
        {
            return self.home(alias);
        }
        let defines = |glob: &&ModulePath| {
            self.0
                .get(*glob)
                .is_some_and(|from| from.items.contains(item))
        };
        module
            .globs
            .iter()
            .find(defines)
            .map_or(name.to_vec(), Clone::clone)
    }

    /// Between siblings, each taken with all below it. A module and its own children may import
    /// each other.
    fn imports(&self) -> BTreeSet<(String, String)> {
        let mut imports = BTreeSet::new();
        for (from, module) in &self.0 {
            for to in module.mentions.iter().map(|path| self.home(path)) {
                if let Some(fork) = from
                    .iter()
                    .zip(&to)
                    .position(|(ours, theirs)| ours != theirs)
                {
                    imports.insert((from[..=fork].join("::"), to[..=fork].join("::")));
                }
            }
        }
        imports
    }

    /// The imports that are left when those that cannot be part of a circle have been taken away.
    fn circles(&self) -> BTreeSet<(String, String)> {
        let mut left = self.imports();
        loop {
            let before = left.clone();
            left.retain(|(from, to)| {
                before.iter().any(|other| other.0 == *to)
                    && before.iter().any(|other| other.1 == *from)
            });
            if left == before {
                return left;
            }
        }
    }
}

#[test]
fn no_crate_has_an_import_circle() {
    let circles: Vec<_> = CRATES
        .iter()
        .map(|name| (name, Crate::read(name).circles()))
        .filter(|(_, left)| !left.is_empty())
        .collect();
    assert!(circles.is_empty(), "{circles:?}");
}

#[test]
fn the_operators_parts_import_only_those_below_them() {
    let imports = Crate::read("operator").imports();
    assert!(imports.contains(&("serve".to_owned(), "core".to_owned())));
    let rank = |name: &str| OPERATOR_PARTS.iter().position(|part| *part == name);
    for (from, to) in imports {
        // A helper that is no part, such as the clock, imports no part.
        let is_upwards = rank(&to).is_some_and(|to| rank(&from).is_none_or(|from| from > to));
        assert!(!is_upwards, "{from} imports {to}");
    }
}

#[test]
fn a_circle_through_a_re_export_is_found() {
    let mut sample = Crate::default();
    sample.add(&[], "pub use a::A; pub use b::*;");
    sample.add(&["a".to_owned()], "use crate::{B}; pub struct A;");
    sample.add(&["b".to_owned()], "pub struct B(super::A);");
    assert_eq!(sample.circles().len(), 2);
}
