use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use oxc_resolver::{ResolveContext, ResolveError, ResolveOptions, ResolverGeneric, TsConfig, TsconfigDiscovery};

use super::installed::{Installed, absolute};
use crate::graph::paths::{ancestors, below, follow, join, parent};
use crate::graph::snapshot::Snapshot;
use crate::graph::{Import, Memo, Target};

const EXTENSIONS: [&str; 10] = [".ts", ".tsx", ".js", ".jsx", ".mts", ".cts", ".mjs", ".cjs", ".d.ts", ".json"];
/// What an import that ends so may mean.
const ALIASES: [(&str, &[&str]); 4] = [
    (".js", &[".ts", ".tsx", ".js", ".jsx", ".d.ts"]),
    (".jsx", &[".tsx", ".jsx"]),
    (".mjs", &[".mts", ".mjs", ".d.mts"]),
    (".cjs", &[".cts", ".cjs", ".d.cts"]),
];
const CONDITIONS: [&str; 5] = ["source", "import", "require", "module", "node"];
/// Tried when those above lead nowhere.
const LAST_CONDITIONS: [&str; 3] = ["types", "browser", "development"];
const OUTPUT_FOLDERS: [&str; 7] = ["dist", "build", "lib", "out", "esm", "cjs", "types"];
const OUTPUT_ENDINGS: [&str; 6] = [".d.ts", ".d.mts", ".d.cts", ".js", ".mjs", ".cjs"];

pub(super) struct Resolver {
    installed: Installed,
    resolvers: [ResolverGeneric<Installed>; 2],
    tsconfigs: Memo<Option<Arc<TsConfig>>>,
    /// By folder, tsconfig and specifier: the files of a folder import much the same.
    targets: Memo<Target>,
}

impl Resolver {
    pub fn new(tree: Arc<Snapshot>) -> Self {
        let installed = Installed::over(tree);
        let first = ResolverGeneric::new_with_file_system(installed.clone(), options(&CONDITIONS));
        let last = first.clone_with_options(options(&LAST_CONDITIONS));
        Self { installed, resolvers: [first, last], tsconfigs: Memo::default(), targets: Memo::default() }
    }

    pub fn resolve(&self, path: &str, import: &Import) -> Target {
        let tsconfig = self.tsconfigs.get(path, || self.resolvers[0].find_tsconfig(absolute(path)).ok().flatten());
        let project = tsconfig.as_ref().and_then(|tsconfig| tsconfig.path().to_str()).unwrap_or_default();
        let key = [parent(path), project, &import.specifier].join("\0");
        self.targets.get(&key, || self.target(path, &import.specifier, tsconfig.as_deref()))
    }

    fn target(&self, path: &str, specifier: &str, tsconfig: Option<&TsConfig>) -> Target {
        let folder = absolute(parent(path));
        for resolver in &self.resolvers {
            let mut context = ResolveContext::default();
            let file = match resolver.resolve_with_context(&folder, specifier, tsconfig, &mut context) {
                Ok(found) => self.source_of(found.path()).or_else(|| self.file_at(found.path())),
                Err(ResolveError::Builtin { .. }) => return Target::Package,
                // Output that has not been built yet still has its source.
                Err(_) => context.missing_dependencies.iter().filter_map(|missing| self.source_of(missing)).min(),
            };
            if let Some(file) = file {
                return Target::File(file.into());
            }
        }
        self.not_found(path, specifier, tsconfig)
    }

    fn not_found(&self, path: &str, specifier: &str, tsconfig: Option<&TsConfig>) -> Target {
        if specifier.starts_with('.') {
            return Target::Unresolved(follow(parent(path), specifier).map(Rc::from));
        }
        let name = package_name(specifier);
        if let Some(folder) = self.installed.own_package(path, name) {
            return Target::Unresolved(Some(join(&folder, below(specifier, name).unwrap_or_default()).into()));
        }
        // `bun:test`, `virtual:icons`, `https://…`
        if name.contains(':') || self.installed.is_third_party(path, name) {
            return Target::Package;
        }
        let aliased = tsconfig.map(|tsconfig| tsconfig.resolve_path_alias_or_base_url(specifier)).unwrap_or_default();
        // With `baseUrl` every name has a place. Only one in a folder that exists is likely to be meant.
        let mut places = aliased.iter().filter_map(|place| self.installed.place(place));
        let is_likely = |place: &String| specifier.contains('/') && self.installed.tree.folder(parent(place)).is_some();
        Target::Unresolved(places.find(is_likely).map(Rc::from))
    }

    fn file_at(&self, path: &Path) -> Option<String> {
        self.installed.tree.file(&self.installed.place(path)?)
    }

    /// The file that `built` is compiled from, if it is in a package's output folder.
    fn source_of(&self, built: &Path) -> Option<String> {
        let name = built.to_str()?;
        let ending = OUTPUT_ENDINGS.iter().find(|ending| name.ends_with(*ending))?;
        let (tree, built) = (&self.installed.tree, self.installed.place(built)?);
        let package = ancestors(&built).find(|folder| tree.list(folder).has_file("package.json"))?;
        let (output, rest) = below(built.strip_suffix(ending)?, package)?.split_once('/')?;
        if !OUTPUT_FOLDERS.contains(&output) && self.out_dir(package).is_none_or(|it| below(&built, &it).is_none()) {
            return None;
        }
        // Each format may have a folder of its own, as in `dist/esm`.
        let stems = std::iter::once(rest).chain(rest.split_once('/').map(|(_, inner)| inner));
        let mut sources = stems.flat_map(|stem| {
            let in_src = EXTENSIONS[..8].iter().map(move |extension| format!("src/{stem}{extension}"));
            in_src.chain(EXTENSIONS[..2].iter().map(move |extension| format!("{stem}{extension}")))
        });
        sources.find_map(|source| tree.file(&join(package, &source)))
    }

    fn out_dir(&self, package: &str) -> Option<String> {
        let path = self.installed.tree.file(&join(package, "tsconfig.json"))?;
        let tsconfig = self.resolvers[0].resolve_tsconfig(absolute(&path)).ok()?;
        self.installed.place(&tsconfig.directory().join(tsconfig.compiler_options.out_dir.as_ref()?))
    }
}

fn package_name(specifier: &str) -> &str {
    let slash = specifier.match_indices('/').nth(usize::from(specifier.starts_with('@')));
    slash.map_or(specifier, |(end, _)| &specifier[..end])
}

fn options(conditions: &[&str]) -> ResolveOptions {
    let owned = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>();
    ResolveOptions {
        cwd: Some(absolute("")),
        tsconfig: Some(TsconfigDiscovery::Auto),
        condition_names: owned(conditions),
        extensions: owned(&EXTENSIONS),
        extension_alias: ALIASES.iter().map(|&(ending, meanings)| (ending.to_owned(), owned(meanings))).collect(),
        main_fields: owned(&["source", "module", "main", "types"]),
        builtin_modules: true,
        symlinks: false,
        node_path: false,
        ..ResolveOptions::default()
    }
}
