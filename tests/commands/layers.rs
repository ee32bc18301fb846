//! No two modules of a crate import each other, directly or through others. A module counts with its submodules.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{Item, UseTree, visit::Visit};

type Names = Vec<String>;

#[derive(Default)]
struct Module {
    imports: Vec<Names>,
    /// The paths that its code spells out.
    mentions: Vec<Names>,
    definitions: Names,
}

impl Module {
    fn add_imports(&mut self, mut prefix: Names, tree: &UseTree) {
        match tree {
            UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                self.add_imports(prefix, &path.tree);
            }
            UseTree::Name(syn::UseName { ident }) | UseTree::Rename(syn::UseRename { ident, .. }) => {
                self.imports.push([prefix, vec![ident.to_string()]].concat());
            }
            UseTree::Glob(_) => self.imports.push([prefix, vec!["*".to_owned()]].concat()),
            UseTree::Group(group) => group.items.iter().for_each(|tree| self.add_imports(prefix.clone(), tree)),
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Const(syn::ItemConst { ident, .. })
            | Item::Enum(syn::ItemEnum { ident, .. })
            | Item::Fn(syn::ItemFn { sig: syn::Signature { ident, .. }, .. })
            | Item::Struct(syn::ItemStruct { ident, .. })
            | Item::Trait(syn::ItemTrait { ident, .. })
            | Item::Type(syn::ItemType { ident, .. }) => self.definitions.push(ident.to_string()),
            Item::Use(import) => self.add_imports(Names::new(), &import.tree),
            // Only tests are written in place.
            Item::Mod(_) => return,
            _ => {}
        }
        syn::visit::visit_item(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.mentions.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }
}

#[derive(Default)]
struct Crate(BTreeMap<Names, Module>);

impl Crate {
    fn read(&mut self, file: &Path, folder: &Path, name: Names) {
        let code = syn::parse_file(&fs::read_to_string(file).expect("a module's file")).expect("Rust");
        self.0.entry(name.clone()).or_default().visit_file(&code);
        for item in &code.items {
            let Item::Mod(syn::ItemMod { ident, content: None, .. }) = item else { continue };
            let inner = folder.join(ident.to_string());
            let file = if inner.is_dir() { inner.join("mod.rs") } else { inner.with_extension("rs") };
            if ident != "tests" {
                self.read(&file, &inner, [name.clone(), vec![ident.to_string()]].concat());
            }
        }
    }

    /// The module of this crate that a path leads to from `here`, through any re-exports.
    fn follow(&self, here: &[String], path: &[String]) -> Option<Names> {
        let Some((first, rest)) = path.split_first() else { return Some(here.to_vec()) };
        let child = [here, std::slice::from_ref(first)].concat();
        match first.as_str() {
            "crate" => self.follow(&[], rest),
            "super" => self.follow(&here[..here.len() - 1], rest),
            "self" | "*" => self.follow(here, rest),
            _ if self.0.contains_key(&child) => self.follow(&child, rest),
            _ if self.0[here].definitions.contains(first) => Some(here.to_vec()),
            _ => self.0[here].imports.iter().find_map(|import| match import.as_slice() {
                [inner, star] if star == "*" => {
                    let inner = [here, std::slice::from_ref(inner)].concat();
                    let mut within = self.0.iter().filter(|(name, _)| name.starts_with(&inner));
                    within.find(|(_, module)| module.definitions.contains(first)).map(|(name, _)| name.clone())
                }
                [head, .., last] if last == first && head != first => self.follow(here, import),
                _ => None,
            }),
        }
    }

    /// The imports between siblings that lie on a circle.
    fn circles(&self) -> BTreeSet<(String, String)> {
        let mut imports = BTreeSet::new();
        for (name, module) in &self.0 {
            let outward = module
                .imports
                .iter()
                .chain(&module.mentions)
                .filter(|path| ["crate", "super"].contains(&path[0].as_str()));
            for target in outward.filter_map(|path| self.follow(name, path)) {
                if let Some(fork) = name.iter().zip(&target).position(|(one, other)| one != other) {
                    imports.insert((name[..=fork].join("/"), target[..=fork].join("/")));
                }
            }
        }
        loop {
            let before = imports.clone();
            imports.retain(|(from, to)| before.iter().any(|it| it.1 == *from) && before.iter().any(|it| it.0 == *to));
            if imports == before {
                return imports;
            }
        }
    }
}

fn circles_in(source: &Path) -> BTreeSet<(String, String)> {
    let root = ["lib.rs", "main.rs"].map(|name| source.join(name)).into_iter().find(|file| file.exists());
    let mut modules = Crate::default();
    modules.read(&root.expect("a crate's root"), source, Names::new());
    modules.circles()
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let crates = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("..")).unwrap();
    let sources = Vec::from_iter(crates.map(|entry| entry.unwrap().path().join("src")));
    assert!(sources.len() > 1);
    let found = Vec::from_iter(sources.iter().map(|it| (it, circles_in(it))).filter(|(_, it)| !it.is_empty()));
    assert!(found.is_empty(), "{found:?}");
}

#[test]
fn a_circle_is_found_through_a_re_export_and_a_submodule() {
    let source = tempfile::tempdir().unwrap();
    fs::create_dir(source.path().join("b")).unwrap();
    for (file, code) in [
        ("lib.rs", "mod a; mod b; mod c; pub use a::A;"),
        ("a.rs", "pub struct A(crate::b::B);"),
        ("b/mod.rs", "mod inner; pub struct B;"),
        ("b/inner.rs", "use crate::{A, c};"),
        ("c.rs", ""),
    ] {
        fs::write(source.path().join(file), code).unwrap();
    }
    let found = Vec::from_iter(circles_in(source.path()).into_iter().map(|(from, to)| format!("{from} {to}")));
    assert_eq!(found, ["a b", "b a"]);
}
