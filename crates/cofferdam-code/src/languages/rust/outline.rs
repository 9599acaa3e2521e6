//! Rust: what is `pub`, with no restriction, and the traits that a type implements.

use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Attribute, Fields, FnArg, Generics, Ident, ImplItem, Item, Signature, TraitItem, UseTree, Visibility};

use crate::Language;
use crate::outline::{Role, Symbol};

pub(super) fn read(text: &str, _: Language) -> Option<Vec<Symbol>> {
    let mut symbols = Vec::new();
    add_items(&syn::parse_file(text).ok()?.items, &mut symbols);
    Some(symbols)
}

fn written(code: &impl ToTokens) -> String {
    code.to_token_stream().to_string()
}

fn offset(code: &impl Spanned) -> usize {
    code.span().byte_range().start
}

fn is_public(visibility: &Visibility) -> bool {
    matches!(visibility, Visibility::Public(_))
}

fn has(attributes: &[Attribute], name: &str) -> bool {
    attributes.iter().any(|attribute| attribute.path().is_ident(name))
}

fn named(name: &Ident, role: Role, visibility: &Visibility) -> Symbol {
    Symbol::new(name.to_string(), role, is_public(visibility), offset(name))
}

fn generics(generics: &Generics) -> String {
    format!("{}{}", written(generics), written(&generics.where_clause).trim_end_matches([',', ' ']))
}

fn signature(signature: &Signature) -> String {
    let input = |input: &FnArg| match input {
        FnArg::Typed(typed) => written(&typed.ty),
        FnArg::Receiver(receiver) => written(receiver).trim_start_matches("mut ").to_owned(),
    };
    let inputs: Vec<_> = signature.inputs.iter().map(input).collect();
    let is_unsafe = written(signature).split(' ').take_while(|word| *word != "fn").any(|word| word == "unsafe");
    let (asyncness, bounds) = (written(&signature.asyncness), generics(&signature.generics));
    format!("{is_unsafe}{asyncness}({}){}{bounds}", inputs.join(","), written(&signature.output))
}

fn add_items(items: &[Item], symbols: &mut Vec<Symbol>) {
    let first = symbols.len();
    for item in items {
        add_item(item, symbols);
    }
    let private: Vec<String> =
        symbols[first..].iter().filter(|it| it.role == Role::Type && !it.is_public).map(|it| it.name.clone()).collect();
    for member in &mut symbols[first..] {
        member.is_public &= member.owner().is_none_or(|owner| !private.iter().any(|name| name == owner));
    }
}

fn add_item(item: &Item, symbols: &mut Vec<Symbol>) {
    let symbol = match item {
        Item::Fn(it) => named(&it.sig.ident, Role::Function, &it.vis).shaped(&signature(&it.sig)),
        Item::Const(it) => named(&it.ident, Role::Value, &it.vis).shaped(&written(&it.ty)),
        Item::Static(it) => named(&it.ident, Role::Value, &it.vis).shaped(&written(&it.ty)),
        Item::Type(it) => named(&it.ident, Role::Type, &it.vis).shaped(&(generics(&it.generics) + &written(&it.ty))),
        Item::Struct(it) => {
            let owner = named(&it.ident, Role::Type, &it.vis).shaped(&generics(&it.generics));
            let is_open = !has(&it.attrs, "non_exhaustive") && it.fields.iter().all(|field| is_public(&field.vis));
            for (place, field) in it.fields.iter().enumerate() {
                let name = field.ident.as_ref().map_or(place.to_string(), Ident::to_string);
                let member = owner.member(&name, Role::Value, is_public(&field.vis), offset(&field.ty));
                symbols.push(Symbol { is_required: is_open, ..member.shaped(&written(&field.ty)) });
            }
            add_derived(&owner, &it.attrs, symbols);
            owner
        }
        Item::Enum(it) => {
            let owner = named(&it.ident, Role::Type, &it.vis).shaped(&generics(&it.generics));
            for variant in &it.variants {
                let member = owner.member(&variant.ident.to_string(), Role::Value, true, offset(&variant.ident));
                symbols.push(Symbol {
                    is_required: !has(&it.attrs, "non_exhaustive"),
                    ..member.shaped(&fields(&variant.fields))
                });
            }
            add_derived(&owner, &it.attrs, symbols);
            owner
        }
        Item::Trait(it) => {
            let owner =
                named(&it.ident, Role::Type, &it.vis).shaped(&(generics(&it.generics) + &written(&it.supertraits)));
            symbols.extend(it.items.iter().filter_map(|item| trait_member(&owner, item)));
            owner
        }
        Item::Mod(it) => {
            let (owner, mut inner) = (named(&it.ident, Role::Value, &it.vis), Vec::new());
            add_items(it.content.as_ref().map_or(&[], |(_, items)| items), &mut inner);
            symbols.extend(inner.into_iter().map(|it| Symbol {
                name: format!("{}.{}", owner.name, it.name),
                is_public: it.is_public && owner.is_public,
                ..it
            }));
            owner
        }
        Item::Macro(it) => {
            let Some(name) = &it.ident else { return };
            Symbol::new(format!("{name}!"), Role::Value, has(&it.attrs, "macro_export"), offset(name))
        }
        Item::Impl(it) => return add_impl(it, symbols),
        Item::Use(it) if is_public(&it.vis) => return add_use(&it.tree, "", symbols),
        _ => return,
    };
    symbols.push(symbol);
}

fn fields(fields: &Fields) -> String {
    format!(
        "({})",
        fields.iter().map(|field| format!("{}:{},", written(&field.ident), written(&field.ty))).collect::<String>()
    )
}

fn trait_member(owner: &Symbol, item: &TraitItem) -> Option<Symbol> {
    let (name, role, shape, is_required) = match item {
        TraitItem::Fn(it) => (&it.sig.ident, Role::Function, signature(&it.sig), it.default.is_none()),
        TraitItem::Const(it) => (&it.ident, Role::Value, written(&it.ty), it.default.is_none()),
        TraitItem::Type(it) => (&it.ident, Role::Type, written(&it.bounds), it.default.is_none()),
        _ => return None,
    };
    Some(Symbol { is_required, ..owner.member(&name.to_string(), role, true, offset(name)).shaped(&shape) })
}

fn implemented(owner: &Symbol, path: &syn::Path) -> Symbol {
    let name = crate::without_layout(&written(&path.segments.last()));
    owner.member(&format!("impl {name}"), Role::Reexport, true, offset(path))
}

fn add_derived(owner: &Symbol, attributes: &[Attribute], symbols: &mut Vec<Symbol>) {
    for derive in attributes.iter().filter(|attribute| attribute.path().is_ident("derive")) {
        let paths = derive.parse_args_with(syn::punctuated::Punctuated::<syn::Path, syn::Token![,]>::parse_terminated);
        symbols.extend(paths.iter().flatten().map(|path| implemented(owner, path)));
    }
}

fn add_impl(block: &syn::ItemImpl, symbols: &mut Vec<Symbol>) {
    let syn::Type::Path(target) = &*block.self_ty else { return };
    let Some(name) = target.path.segments.last() else { return };
    let owner = Symbol::new(name.ident.to_string(), Role::Type, true, 0);
    if let Some((path, _)) = &block.trait_ {
        return symbols.push(implemented(&owner, path));
    }
    for item in &block.items {
        let (name, role, visibility, shape) = match item {
            ImplItem::Fn(it) => (&it.sig.ident, Role::Function, &it.vis, signature(&it.sig)),
            ImplItem::Const(it) => (&it.ident, Role::Value, &it.vis, written(&it.ty)),
            _ => continue,
        };
        symbols.push(owner.member(&name.to_string(), role, is_public(visibility), offset(name)).shaped(&shape));
    }
}

fn add_use(tree: &UseTree, parent: &str, symbols: &mut Vec<Symbol>) {
    let name = match tree {
        UseTree::Path(it) => return add_use(&it.tree, &it.ident.to_string(), symbols),
        UseTree::Group(it) => return it.items.iter().for_each(|tree| add_use(tree, parent, symbols)),
        UseTree::Name(it) if it.ident == "self" => parent.to_owned(),
        UseTree::Name(it) => it.ident.to_string(),
        UseTree::Rename(it) => it.rename.to_string(),
        UseTree::Glob(_) => format!("* from {parent}"),
    };
    symbols.push(Symbol::new(name, Role::Reexport, true, offset(tree)));
}
