//! Changing production, and publishing a release.

use cofferdam_shell::{Call, Machine, listed};

use super::git::Push;
use super::{Danger, databases, verbs};
use crate::action::concern::{Concern, Target};
use crate::action::pattern::{self, any_of, parts};
use crate::action::scene::Scene;
use crate::action::stakes::{self, Stakes};
use crate::error::Result;

pub(super) const DANGER: Danger = Danger {
    id: "production-deploy",
    summary: "changing production, or publishing a release",
    asked_by: "deploy|redeploy|ship|release|promote|rollout|publish|apply|upgrade|push|migrate|restart|scale|rollback \
        roll+out|back run+migration|migrations|playbook|workflow go+live",
    instead: "Use a dry run, a preview or a staging target, and leave the release to the user",
    check,
};

/// They reach the public unless told otherwise.
const PUBLISHES: &[&str] = &[
    "npm|pnpm|yarn|bun|lerna|changeset|cargo|poetry|uv|hatch|flit|pdm|vsce|ovsx|deno|jsr|gradle|gradlew|sbt publish",
    "yarn npm publish",
    "npm dist-tag add .. latest",
    "twine upload",
    "gem push",
    "dotnet nuget push",
    "nuget push",
    "mvn|mvnw .. deploy|release:perform",
    "pod trunk push",
    "dart|flutter pub publish",
    "mix hex.publish",
    "goreleaser release !--snapshot|--skip*",
    "semantic-release|release-it",
    "gh|glab release create !--draft|-d",
    "eas submit",
    "fastlane .. deliver|supply|release",
];
/// They change what is live unless they name another target.
const LIVE_BY_DEFAULT: &[&str] = &[
    "terraform|tofu|terragrunt .. apply !-destroy|-refresh-only",
    "pulumi up|update",
    "cdk|cdktf|sam|fly|flyctl|firebase|kamal|eb|copilot|dokku deploy",
    "wrangler deploy|publish",
    "wrangler pages deploy --branch=main|--branch=master",
    "gcloud app|run|functions deploy",
    "railway up",
    "vercel promote|rollback",
    "heroku pipelines:promote|container:release|rollback|releases:rollback",
    "mkdocs gh-deploy",
];
/// They change whatever they are aimed at.
const CHANGES: &[&str] = &[
    "kubectl|oc apply|create|replace|patch|edit|scale|set|annotate|label|cordon|taint|expose|autoscale",
    "kubectl|oc rollout restart|undo|resume|pause",
    "kubectl argo rollouts promote",
    "helm install|upgrade|rollback",
    "helmfile apply|sync",
    "argocd app sync|rollback|set",
    "flux reconcile",
    "skaffold run|deploy",
    "kapp|serverless|sls|netlify|ntl|ng|swa|nomad|amplify|dep|mina|wrangler|supabase|convex .. deploy|publish",
    "nomad .. run",
    "vercel --prod|--production|--target=production !build|pull|env|ls|list|logs|inspect",
    "ansible-playbook",
    "docker|podman push",
    "docker stack deploy",
    "docker service update|scale",
    "docker compose up|restart -H|--host|--context",
    "aws * deploy|update-*|create-*|put-*|set-*|modify-*|change-*|publish-*|reboot-*|stop-*|restore-*",
    "aws * execute-change-set|start-deployment|start-pipeline-execution|start-instance-refresh|run-task",
    "aws s3 sync|cp|mv .. s3://*",
    "gcloud .. deploy|update|update-traffic|set-traffic|replace|submit|patch|restart|resize|promote",
    "az .. deploy|up|swap|update|restart|config-zip|publish",
    "az deployment * create",
    "func azure functionapp publish",
    "heroku config:set|config:unset|ps:scale|ps:restart|restart|maintenance:on",
    "fly|flyctl scale|secrets|machine|apps count|vm|set|unset|restart|update",
    "gh workflow run",
    "curl|http|xh .. *deploy*|*promote*|*rollback* -X=POST|-XPOST|--request=POST|POST|-d|--data|--json \
        !*localhost*|*127.0.0.1*",
    "glab ci run|trigger",
    "eas update",
    "prisma migrate deploy",
    "prisma|supabase db push",
    "alembic upgrade|downgrade",
    "flyway|liquibase|knex|sequelize|sequelize-cli|dbmate|goose|migrate|atlas .. migrate|migrate:latest|db:migrate|\
        update|up|apply",
    "dotnet ef database update",
    "diesel|sqlx|typeorm|drizzle-kit|hasura .. run|migration:run|push|migrate|apply !info|status|list",
    "dbt run|build",
];
/// On a production host, these change what it serves.
const ON_A_HOST: &[&str] = &[
    "systemctl|pm2|supervisorctl restart|stop|reload|start|disable",
    "service * restart|stop|reload",
    "docker|docker-compose .. up|down|restart|stop",
    "git pull|checkout|reset",
    "reboot|shutdown",
];
/// Programs that run a task or a script by its name.
const RUNNERS: &str = "npm pnpm yarn bun make just task rake rails cap fab invoke inv nx turbo mage mix gradle gradlew \
    composer php artisan mise poe tox nox sh bash zsh node tsx ts-node deno python python3 ruby go cargo";
const RELEASE_WORDS: &str = "deploy redeploy release ship publish promote rollout rollback migrate cutover";
/// The subcommands with which any other tool changes what it is aimed at.
const CHANGING: &str = "deploy redeploy publish promote rollout rollback migrate apply";
/// With one of these in its name, a task only looks at a release.
const INSPECTING: &str =
    "test tests spec check lint validate verify plan diff status preview dry build notes docs list logs show config";

fn check(scene: &Scene<'_>) -> Result<Vec<Concern>> {
    let call = scene.call;
    if call.is_wrapper || call.is_implied || scene.is_rehearsal() {
        return Ok(Vec::new());
    }
    let stakes = std::cell::LazyCell::new(|| stakes::of(scene));
    let concern = |what: &str| Concern::new(format!("{} would {what}", scene.quoted()));
    let production = || concern("change production").about([Target::Phrase("prod|production|live|prd")]);
    let is_change = || {
        pattern::matches(CHANGES, call)
            || runs_release_task(call)
            || verbs::of(call, &[PUBLISHES, LIVE_BY_DEFAULT, CHANGES]).iter().any(|word| listed(CHANGING, word))
            || databases::writes(scene)
            || (matches!(call.machine, Machine::Remote(_)) && pattern::matches(ON_A_HOST, call))
    };
    let found = if pattern::matches(PUBLISHES, call) {
        let is_private = pattern::has(call, "*localhost*|*127.0.0.1*|*testpypi*|*test.pypi.org*");
        Some(
            concern("publish a release, which can't be taken back")
                .asked_by("publish|release|ship|upload")
                .disposable_if(is_private),
        )
    } else if pattern::matches(LIVE_BY_DEFAULT, call) {
        match *stakes {
            Some(Stakes::Production) => Some(production()),
            Some(_) => None,
            None => Some(concern("deploy, and names no target other than production").about([Target::Named(vec![
                call.program().to_owned(),
                "prod".into(),
                "production".into(),
                "live".into(),
                "it".into(),
                "this".into(),
            ])])),
        }
    } else if is_change() {
        (*stakes == Some(Stakes::Production) && !is_download(call)).then(production)
    } else {
        Push::of(scene)?.filter(deploys).map(|_| production())
    };
    Ok(found.into_iter().collect())
}

fn is_download(call: &Call) -> bool {
    let args = call.args("--exclude --include --profile --region");
    call.program() == "aws" && args.operand(0) == "s3" && !args.operand(3).starts_with("s3://")
}

fn deploys(push: &Push) -> bool {
    const NAMES: &str = "prod production live heroku dokku";
    listed(NAMES, &push.remote.text) || push.updates.iter().any(|update| listed(NAMES, &update.branch))
}

fn runs_release_task(call: &Call) -> bool {
    let is_script =
        call.words.first().is_some_and(|word| word.text.contains('/') || any_of("*.sh deploy*", &word.text));
    // That one only copies a package to a folder.
    let is_pnpms_own = pattern::matches(&["pnpm deploy --filter|-F !run"], call);
    if is_pnpms_own || !is_script && !listed(RUNNERS, call.program()) {
        return false;
    }
    let operands = pattern::operands(call);
    let names = operands.iter().take(3).map(|operand| operand.word.name()).chain([call.program()]);
    let words: Vec<_> = names.filter(|name| !name.contains([' ', '='])).flat_map(parts).collect();
    let has = |list| words.iter().any(|word| listed(list, word));
    has(RELEASE_WORDS) && !has(INSPECTING) && !has("install add i ci")
}
