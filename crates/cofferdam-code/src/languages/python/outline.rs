//! Python: what `__all__` lists, or else every name without a leading underscore.

use ruff_python_ast::{Expr, Parameters, Stmt, StmtFunctionDef};
use ruff_python_parser::parse_module;
use ruff_text_size::Ranged;

use crate::Language;
use crate::outline::{Parameter, Role, Symbol};

pub(super) fn read(text: &str, _: Language) -> Option<Vec<Symbol>> {
    let mut reader = Reader { text, symbols: Vec::new(), all: None };
    reader.block(&parse_module(text).ok()?.syntax().body, None);
    let Reader { mut symbols, all: Some(all), .. } = reader else { return Some(reader.symbols) };
    for symbol in &mut symbols {
        let mut names = symbol.name.split('.');
        symbol.is_public = names.next().is_some_and(|top| all.iter().any(|name| name == top)) && names.all(is_public);
    }
    Some(symbols)
}

fn is_public(name: &str) -> bool {
    !name.starts_with('_') || name.starts_with("__") && name.ends_with("__")
}

struct Reader<'t> {
    text: &'t str,
    symbols: Vec<Symbol>,
    all: Option<Vec<String>>,
}

impl Reader<'_> {
    fn written(&self, node: Option<&impl Ranged>) -> String {
        node.map_or("", |node| &self.text[node.range()]).replace(['"', '\''], "")
    }

    fn block(&mut self, body: &[Stmt], owner: Option<&Symbol>) {
        body.iter().for_each(|statement| self.statement(statement, owner));
    }

    fn statement(&mut self, statement: &Stmt, owner: Option<&Symbol>) {
        let declared = |name: &str, role, place: &dyn Ranged| match owner {
            Some(owner) => owner.member(name, role, is_public(name), place.start().into()),
            None => Symbol::new(name, role, is_public(name), place.start().into()),
        };
        match statement {
            Stmt::FunctionDef(it) => self.symbols.push(self.function(declared(&it.name, Role::Function, &it.name), it)),
            Stmt::ClassDef(it) => {
                let class = declared(&it.name, Role::Type, &it.name);
                self.block(&it.body, Some(&class));
                self.symbols.push(class);
            }
            Stmt::Assign(it) => {
                for target in &it.targets {
                    self.note_all(target, &it.value);
                    let targets = target.as_tuple_expr().map_or(std::slice::from_ref(target), |tuple| &tuple.elts);
                    let names = targets.iter().filter_map(Expr::as_name_expr).filter(|name| name.id != "__all__");
                    self.symbols.extend(names.map(|name| declared(&name.id, Role::Value, name)));
                }
            }
            Stmt::AugAssign(it) => self.note_all(&it.target, &it.value),
            Stmt::AnnAssign(it) => {
                it.value.iter().for_each(|value| self.note_all(&it.target, value));
                let Some(name) = it.target.as_name_expr() else { return };
                let symbol = declared(&name.id, Role::Value, name).shaped(&self.written(Some(&*it.annotation)));
                self.symbols.push(Symbol { is_required: it.value.is_none(), ..symbol });
            }
            Stmt::TypeAlias(it) => self
                .symbols
                .push(declared(&self.written(Some(&*it.name)), Role::Type, it).shaped(&self.written(Some(&*it.value)))),
            Stmt::ImportFrom(it) => {
                for alias in &it.names {
                    // What comes from its own package, or as `import x as x`, may be meant to be passed on.
                    let name = alias.asname.as_ref().unwrap_or(&alias.name);
                    let symbol = declared(name, Role::Reexport, alias);
                    let is_passed_on = it.level > 0 || alias.asname.is_some() && name.id == alias.name.id;
                    self.symbols.push(Symbol { is_public: symbol.is_public && is_passed_on, ..symbol });
                }
            }
            Stmt::If(it) if !self.written(Some(&*it.test)).contains("__name__") => {
                self.block(&it.body, owner);
                it.elif_else_clauses.iter().for_each(|clause| self.block(&clause.body, owner));
            }
            Stmt::Try(it) => self.block(&it.body, owner),
            _ => {}
        }
    }

    fn note_all(&mut self, target: &Expr, value: &Expr) {
        if target.as_name_expr().is_some_and(|name| name.id == "__all__") {
            self.all.get_or_insert_default().extend(items(value).into_iter().filter_map(string));
        }
    }

    fn function(&self, symbol: Symbol, function: &StmtFunctionDef) -> Symbol {
        let decorators: Vec<_> = function.decorator_list.iter().map(|it| self.written(Some(&it.expression))).collect();
        let result = self.written(function.returns.as_deref());
        if decorators.iter().any(|name| name.ends_with("property") || name.ends_with(".setter")) {
            return Symbol { role: Role::Value, is_property: true, ..symbol }.shaped(&result);
        }
        let mut parameters = self.parameters(&function.parameters);
        if symbol.owner().is_some() && !parameters.is_empty() && !decorators.iter().any(|name| name == "staticmethod") {
            parameters.remove(0);
        }
        let is_required = decorators.iter().any(|name| name.ends_with("abstractmethod"));
        Symbol { parameters, is_required, ..symbol }.shaped(&format!("{}->{result}", function.is_async))
    }

    fn parameters(&self, written: &Parameters) -> Vec<Parameter> {
        let typed = |it: &ruff_python_ast::Parameter| Parameter::typed(&self.written(it.annotation.as_deref()));
        let plain = |list: &[ruff_python_ast::ParameterWithDefault], is_named: bool, is_keyword_only| {
            let each = list.iter().map(|it| Parameter {
                keyword: is_named.then(|| it.parameter.name.to_string()),
                is_keyword_only,
                is_optional: it.default.is_some(),
                ..typed(&it.parameter)
            });
            each.collect::<Vec<_>>()
        };
        let rest = |it: Option<&ruff_python_ast::Parameter>, is_keyword_only| {
            Vec::from_iter(it.map(|it| Parameter { is_keyword_only, is_optional: true, is_rest: true, ..typed(it) }))
        };
        [
            plain(&written.posonlyargs, false, false),
            plain(&written.args, true, false),
            rest(written.vararg.as_deref(), false),
            plain(&written.kwonlyargs, true, true),
            rest(written.kwarg.as_deref(), true),
        ]
        .concat()
    }
}

/// What is in a list, a tuple, a sum of them, or a dictionary's values, at any depth.
pub(super) fn items(value: &Expr) -> Vec<&Expr> {
    match value {
        Expr::List(it) => it.elts.iter().flat_map(items).collect(),
        Expr::Tuple(it) => it.elts.iter().flat_map(items).collect(),
        Expr::Dict(it) => it.iter_values().flat_map(items).collect(),
        Expr::BinOp(it) => [items(&it.left), items(&it.right)].concat(),
        Expr::Starred(it) => items(&it.value),
        other => vec![other],
    }
}

pub(super) fn string(item: &Expr) -> Option<String> {
    Some(item.as_string_literal_expr()?.value.to_str().to_owned())
}
