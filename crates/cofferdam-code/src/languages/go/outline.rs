//! Go: a name is public if it starts with a capital.

use gosyn::ast::{Declaration, Expression, Field, FieldList, FuncType, Ident, TypeSpec};

use super::syntax::with_else_terminated;
use crate::Language;
use crate::outline::{Parameter, Role, Symbol};

pub(super) fn read(text: &str, _: Language) -> Option<Vec<Symbol>> {
    if text.trim().is_empty() {
        return Some(Vec::new());
    }
    let file = gosyn::parse_source(with_else_terminated(text, &gosyn::tokenize_source(text).ok()?)).ok()?;
    let mut symbols = Vec::new();
    for declaration in &file.decl {
        match declaration {
            Declaration::Function(function) => {
                let receiver = function.recv.iter().flat_map(|list| &list.list).map(|field| written(&field.typ)).next();
                let mut symbol = named(&function.name, Role::Function).shaped(&signature(&function.typ));
                if let Some(owner) = receiver.as_ref().and_then(|owner| owner.trim_start_matches('*').split('[').next())
                {
                    symbol.name = format!("{owner}.{}", symbol.name);
                    symbol.is_public &= is_exported(owner);
                    // A pointer has its value's methods too, but not the other way round.
                    let is_of_pointer = receiver.as_ref().is_some_and(|receiver| receiver.starts_with('*'));
                    symbol.parameters = vec![Parameter::typed(if is_of_pointer { "pointer" } else { "pointer|value" })];
                }
                symbols.push(symbol);
            }
            Declaration::Type(types) => types.specs.iter().for_each(|spec| add_type(spec, &mut symbols)),
            Declaration::Const(group) => {
                symbols.extend(group.specs.iter().flat_map(|spec| values(&spec.name, spec.typ.as_ref())))
            }
            Declaration::Variable(group) => {
                symbols.extend(group.specs.iter().flat_map(|spec| values(&spec.name, spec.typ.as_ref())))
            }
        }
    }
    // The parser counts characters.
    let offsets: Vec<usize> = text.char_indices().map(|(offset, _)| offset).collect();
    for symbol in &mut symbols {
        symbol.offset = offsets.get(symbol.offset).copied().unwrap_or_default();
        symbol.is_public &= file.pkg_name.name != "main";
    }
    Some(symbols)
}

fn is_exported(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

fn named(name: &Ident, role: Role) -> Symbol {
    Symbol::new(&name.name, role, is_exported(&name.name), name.pos)
}

fn values(names: &[Ident], annotation: Option<&Expression>) -> Vec<Symbol> {
    names.iter().map(|name| named(name, Role::Value).shaped(&annotation.map(written).unwrap_or_default())).collect()
}

fn add_type(spec: &TypeSpec, symbols: &mut Vec<Symbol>) {
    let (shape, members, role): (String, &[Field], Role) = match &spec.typ {
        Expression::TypeStruct(it) => ("struct".into(), &it.fields, Role::Value),
        Expression::TypeInterface(it) => ("interface".into(), &it.methods.list, Role::Function),
        other => (written(other), &[], Role::Value),
    };
    let owner = named(&spec.name, Role::Type).shaped(&format!("[{}]{shape}", types(&spec.params)));
    for field in members {
        let shape = written(&field.typ);
        let embedded =
            field.name.is_empty().then(|| (shape.rsplit(['.', '*']).next().unwrap_or_default(), owner.offset));
        for (name, offset) in field.name.iter().map(|name| (name.name.as_str(), name.pos)).chain(embedded) {
            let member = owner.member(name, role, is_exported(name), offset).shaped(&shape);
            symbols.push(Symbol { is_required: role == Role::Function, ..member });
        }
    }
    symbols.push(owner);
}

/// Without the names, which callers never see.
fn types(fields: &FieldList) -> String {
    let each = fields.list.iter().flat_map(|field| std::iter::repeat_n(written(&field.typ), field.name.len().max(1)));
    each.collect::<Vec<_>>().join(",")
}

fn signature(function: &FuncType) -> String {
    format!("func[{}]({})({})", types(&function.typ_params), types(&function.params), types(&function.result))
}

fn written(expression: &Expression) -> String {
    let list = |items: &[Expression]| items.iter().map(written).collect::<Vec<_>>().join(",");
    match expression {
        Expression::Ident(it) => it.name.clone(),
        Expression::BasicLit(it) => it.value.clone(),
        Expression::Selector(it) => format!("{}.{}", written(&it.x), it.sel.name),
        Expression::Star(it) => format!("*{}", written(&it.right)),
        Expression::TypePointer(it) => format!("*{}", written(&it.typ)),
        Expression::TypeSlice(it) => format!("[]{}", written(&it.typ)),
        Expression::TypeArray(it) => format!("[{}]{}", written(&it.len), written(&it.typ)),
        Expression::TypeMap(it) => format!("map[{}]{}", written(&it.key), written(&it.val)),
        Expression::TypeChannel(it) => format!("chan({:?}){}", it.dir, written(&it.typ)),
        Expression::TypeFunction(it) => signature(it),
        Expression::TypeInterface(it) if it.methods.list.is_empty() => "any".into(),
        Expression::TypeInterface(it) => format!("interface{{{}}}", types(&it.methods)),
        Expression::TypeStruct(it) => {
            format!("struct{{{}}}", it.fields.iter().map(|field| written(&field.typ) + ",").collect::<String>())
        }
        Expression::Ellipsis(it) => format!("...{}", it.elt.as_deref().map(written).unwrap_or_default()),
        Expression::Index(it) => format!("{}[{}]", written(&it.left), written(&it.index)),
        Expression::IndexList(it) => format!("{}[{}]", written(&it.left), list(&it.indices)),
        Expression::List(items) => list(items),
        Expression::Paren(it) => written(&it.expr),
        Expression::Operation(it) => {
            format!("{:?}({},{})", it.op, written(&it.x), it.y.as_deref().map(written).unwrap_or_default())
        }
        _ => String::new(),
    }
}
