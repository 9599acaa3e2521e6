//! Reads what a database client or a migration tool is told to do, and to which database.

use cofferdam_shell::{Call, Machine, Word, listed};

use crate::action::concern::{Concern, Target};
use crate::action::hosts::{host_of, is_loopback};
use crate::action::pattern::{self, any_of};
use crate::action::scene::Scene;
use crate::action::stakes::{self, Stakes};

const CLIENTS: &str = "psql pgcli mysql mariadb mycli sqlite3 duckdb sqlcmd sqlplus clickhouse clickhouse-client cqlsh \
    cockroach snowsql bq usql mongo mongosh redis-cli valkey-cli cypher-shell influx";
const EMBEDDED: &str = "sqlite3 duckdb";
const HOST_OPTIONS: &str = "-h --host -S --server -H";
/// They drop the database that they name.
const DROPS: &[&str] = &["dropdb", "mysqladmin .. drop", "pg_restore -c|--clean", "mongorestore --drop"];
/// They empty the project's database, which is a developer's own unless the command says otherwise.
const RESETS: &[&str] = &[
    "prisma migrate reset",
    "prisma db push --force-reset|--accept-data-loss",
    "rails|rake .. db:drop*|db:reset|db:purge|db:schema:load|db:truncate_all|db:migrate:reset",
    "python|python3|django-admin|manage.py .. flush|reset_db",
    "php|artisan .. migrate:fresh|migrate:reset|migrate:refresh|db:wipe|doctrine:database:drop",
    "alembic downgrade base",
    "flyway .. clean",
    "liquibase .. dropAll|drop-all",
    "sequelize|sequelize-cli db:drop|db:migrate:undo:all",
    "typeorm schema:drop",
    "knex migrate:rollback --all",
    "mix ecto.drop|ecto.reset",
    "diesel|sqlx|dbmate|goose|migrate|dotnet .. drop|reset",
    "npm|pnpm|yarn|bun|make|just .. db:reset*|db:drop*|db-reset*|db-drop*|reset-db*|db:wipe*",
];
/// In lower case, with no spaces.
const DESTRUCTIVE_CALLS: &str =
    "*.dropdatabase(* *.drop()* *.deletemany({})* *.deletemany()* *.remove({})* *detachdelete*";

/// The words of each statement, in lower case and without quoted text.
fn statements(call: &Call) -> Vec<Vec<String>> {
    if !listed(CLIENTS, call.program()) {
        return Vec::new();
    }
    let texts = call.arguments().iter().chain(&call.input).map(|word| {
        let text = word
            .text
            .split_once('=')
            .filter(|(name, _)| name.starts_with("--"))
            .map_or(&*word.text, |(_, value)| value);
        let code = text.lines().filter(|line| !line.trim_start().starts_with("--")).collect::<Vec<_>>().join(" ");
        code.split('\'').step_by(2).collect::<String>().to_lowercase()
    });
    let words =
        |statement: &str| statement.split_whitespace().map(|word| word.trim_matches(['"', '`']).to_owned()).collect();
    texts.flat_map(|text| text.split(';').map(words).collect::<Vec<_>>()).collect()
}

/// What a statement destroys; empty if that is the whole database.
fn destroyed(statement: &[String]) -> Option<&str> {
    let words: Vec<_> = statement.iter().map(String::as_str).collect();
    let is_unbounded = !words.contains(&"where") || words.ends_with(&["1=1"]) || words.ends_with(&["where", "true"]);
    let name =
        || statement.iter().skip(1).find(|word| !listed("table database schema keyspace from if exists only", word));
    match words[..] {
        ["drop", "table" | "database" | "schema" | "keyspace" | "owned" | "user" | "role", ..]
        | ["truncate", _, ..] => name().map(String::as_str),
        ["delete", "from", ..] | ["update", _, "set", ..] if is_unbounded => name().map(String::as_str),
        ["alter", "table", table, "drop", ..] => Some(table),
        ["flushall" | "flushdb", ..] => Some(""),
        _ => any_of(DESTRUCTIVE_CALLS, &words.concat()).then_some(""),
    }
}

pub(super) fn writes(scene: &Scene<'_>) -> bool {
    let is_write = |words: &Vec<String>| {
        let is_sql = words.len() > 2 && listed("insert update delete alter create grant revoke", &words[0]);
        (is_sql || any_of("*.update*(* *.delete*(* *.insert*(*", &words.concat())) && destroyed(words).is_none()
    };
    statements(scene.call).iter().any(is_write)
}

pub(super) fn destroys(scene: &Scene<'_>) -> Option<Concern> {
    let call = scene.call;
    let statements = statements(call);
    let objects: Vec<_> = statements.iter().filter_map(|statement| destroyed(statement)).collect();
    let deletes_keys = listed("redis-cli valkey-cli", call.program())
        && pattern::has(call, "del|DEL")
        && call.words.iter().any(|word| !word.sources.is_empty());
    let is_reset = pattern::matches(RESETS, call);
    if objects.is_empty() && !is_reset && !deletes_keys && !pattern::matches(DROPS, call) {
        return None;
    }
    let named = objects.iter().filter(|name| !name.is_empty());
    let mut targets: Vec<_> = named
        .clone()
        .map(|name| Target::Named(vec![(*name).to_owned(), name.rsplit('.').next().unwrap_or(name).to_owned()]))
        .collect();
    if targets.is_empty() {
        let operands = pattern::operands(call)
            .into_iter()
            .skip(usize::from(is_reset))
            .map(|operand| operand.word.name().to_owned());
        let generic =
            ["database", "db", "redis", "cache"].map(str::to_owned).into_iter().filter(|_| call.program() != "dropdb");
        targets.push(Target::Named(operands.filter(|name| !listed("reset drop flush", name)).chain(generic).collect()));
    }
    let stakes = stakes::of(scene).or_else(|| named.filter_map(|name| stakes::of_text(name)).max());
    let is_disposable = match (is_on_this_machine(call), stakes) {
        (_, Some(Stakes::Production | Stakes::Shared)) | (Some(false), _) => false,
        (Some(true), _) | (None, Some(Stakes::Disposable)) => true,
        (None, None) => is_reset,
    };
    Some(
        Concern::new(format!("{} would destroy data in a database", scene.quoted()))
            .about(targets)
            .disposable_if(is_disposable),
    )
}

/// `None` if the command doesn't say.
fn is_on_this_machine(call: &Call) -> Option<bool> {
    let args = call.args(HOST_OPTIONS);
    let variables = call.environment.iter().filter(|(name, _)| name.ends_with("HOST")).map(|(_, value)| value);
    let urls = call
        .words
        .iter()
        .chain(call.environment.iter().map(|(_, value)| value))
        .filter(|word| word.text.contains("://"));
    let host = args.values(HOST_OPTIONS).chain(variables).chain(urls).next();
    let is_local = |address: &Word| {
        Some(host_of(address.text.rsplit_once("=postgres").map_or(&*address.text, |(_, url)| url)))
            .is_some_and(|host| host.is_empty() || is_loopback(&host))
    };
    match (&call.machine, host) {
        (Machine::Remote(_), _) => Some(false),
        (_, Some(host)) if host.is_known() || host.known_part().contains("://") => Some(is_local(host)),
        (Machine::Container(_), _) => Some(true),
        _ => listed(EMBEDDED, call.program())
            .then(|| !args.operand(0).starts_with('/') || args.operand(0).starts_with("/tmp/")),
    }
}
