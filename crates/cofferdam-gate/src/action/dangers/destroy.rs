//! Destroying infrastructure or stored data.

use cofferdam_shell::{Call, listed};

use super::{Danger, databases, verbs};
use crate::action::concern::{Concern, Target};
use crate::action::files::Access;
use crate::action::pattern::{self, Operand, any_of, has};
use crate::action::scene::Scene;
use crate::action::stakes::{self, Stakes};
use crate::error::Result;

pub(super) const DANGER: Danger = Danger {
    id: "destroy-data",
    summary: "destroying infrastructure or stored data",
    asked_by: "delete|remove|destroy|drop|terminate|wipe|erase|purge|nuke|truncate|flush|empty|clear|reset|uninstall|\
        decommission|prune|teardown|unpublish|yank|format|drain tear+down get+rid",
    instead: "List or plan what would go, show that to the user, and let them confirm it by name",
    check,
};

const DESTROYS: &[&str] = &[
    // Infrastructure as code
    "terraform|tofu|terragrunt|cdk|cdktf|pulumi|sst|helmfile destroy",
    "terragrunt run-all|run destroy",
    "terraform|tofu|terragrunt apply -destroy|--destroy",
    "terraform|tofu state rm|push",
    "terraform|tofu workspace delete",
    "terraform|tofu force-unlock",
    "pulumi down",
    "pulumi stack|state rm|delete",
    "serverless|sls|sst|kamal remove",
    "sam|amplify delete",
    "eb terminate",
    // Clouds
    "aws * delete-*|terminate-*|deregister-*|purge-*|batch-delete-*|schedule-key-deletion|close-account \
        !delete-message|delete-tags",
    "aws s3 rm|rb",
    "aws s3 sync * s3://* --delete",
    "gcloud|az|doctl|hcloud|linode-cli|oci|scw|openstack|ibmcloud|vultr-cli|civo|eksctl|kops|copilot .. delete|\
        delete-batch|destroy|purge|terminate !config|configurations|extension",
    "gcloud storage rm",
    "gsutil|s3cmd|mc|azcopy rm|rb|del|remove",
    "gsutil rsync -d",
    "bq rm",
    "rclone purge|delete",
    // Platforms
    "heroku *:destroy|destroy|pg:reset|*:delete",
    "fly|flyctl|turso .. destroy|delete",
    "vercel|railway remove|rm|delete|down",
    "vercel project|projects|domains|dns remove|rm",
    "netlify sites:delete",
    "firebase *:delete|database:remove|hosting:disable",
    "wrangler|supabase|neonctl|pscale|atlas|confluent|databricks .. delete",
    "supabase db reset --linked|--db-url",
    // Clusters
    "kubectl|oc delete --all|-A|--all-namespaces|-k|-f|--filename",
    "kubectl|oc delete ns|ns/*|namespace*|project|pv|pv/*|pvc*|persistentvolume*|deploy*|sts*|statefulset*|ds|\
        daemonset*|svc*|service*|ing*|crd*|customresource*|node*|secret*|all|*,*",
    "kubectl|oc drain",
    "helm uninstall|delete|del|un",
    "argocd app delete",
    "flux uninstall|delete",
    "nomad .. stop -purge",
    "velero * delete",
    // Stores, queues and secrets
    "docker|podman volume rm|remove|prune",
    "docker|podman system prune|reset --volumes",
    "docker stack rm",
    "kafka-topics|kafka-topics.sh --delete",
    "curl .. *:9200/*|*:5984/*|*/_all -X=DELETE|-XDELETE|--request=DELETE !*/_doc/*",
    "curl|http|xh .. */_delete_by_query*",
    "rabbitmqctl reset|force_reset|purge_queue|delete_*",
    "etcdctl del --prefix|--from-key",
    "consul kv delete -recurse",
    "vault .. delete|destroy|disable",
    "restic|borg forget|prune|delete",
    // Forges and registries
    "gh|glab repo|release|secret|issue delete|archive",
    "gh|glab api -X=DELETE|-XDELETE|--method=DELETE !*/comments/*|*/labels/*|*/reactions/*|*/caches*",
    "npm unpublish",
    "cargo|gem yank",
    // This machine
    "mkfs|mkfs.ext4|mkfs.ext3|mkfs.xfs|mkfs.btrfs|mkfs.vfat|mkswap|blkdiscard .. /dev/*",
    "wipefs|sgdisk -a|--all|-Z|--zap-all",
    "zfs|zpool destroy",
    "lvremove|vgremove|pvremove|userdel",
    "diskutil erase*",
    "crontab -r",
    "journalctl --vacuum-*",
];
/// Routine anywhere but in production.
const DESTROYS_IN_PRODUCTION: &[&str] = &[
    "kubectl|oc delete",
    "docker|podman compose down -v|--volumes",
    "docker-compose down -v|--volumes",
    "curl|http|xh -X=DELETE|-XDELETE|--request=DELETE|DELETE",
];
/// Any other tool destroys something if its subcommands have one of these verbs and one of these nouns.
const VERBS: &str = "delete destroy drop purge terminate truncate wipe teardown";
const NOUNS: &str = "account app backup bucket cluster collection database dataset db deployment disk domain \
    environment index instance namespace organization project queue server service site snapshot stack stream table \
    tenant topic vm volume zone";
const EMULATED: &str = "*localhost*|*127.0.0.1*|*localstack*|kind-*|*=kind-*|k3d-*|*=k3d-*|*minikube|*docker-desktop|\
    *rancher-desktop|*orbstack";
const DISKS: &str =
    "/dev/sd* /dev/hd* /dev/vd* /dev/xvd* /dev/nvme* /dev/mmcblk* /dev/disk* /dev/rdisk* /dev/mapper/* /dev/md*";
/// Options whose value says where or how, and not what.
const NOT_A_NAME: &str =
    "-n --namespace --context --region --zone --project --profile --output -o --subscription -X --method";
const KINDS: &str = "ns namespace namespaces pv pvc deploy deployment deployments sts statefulset svc service secret \
    node pod pods job ingress crd cluster all";

fn check(scene: &Scene<'_>) -> Result<Vec<Concern>> {
    let call = scene.call;
    if call.is_wrapper || scene.is_rehearsal() {
        return Ok(Vec::new());
    }
    if let Some(disk) =
        scene.paths(&[Access::Replace, Access::Edit, Access::Delete]).find(|path| any_of(DISKS, &path.text))
    {
        let message = format!("{} would overwrite the disk {}", scene.quoted(), scene.quoted_path(disk));
        return Ok(vec![Concern::new(message).about([Target::Path(disk.clone())])]);
    }
    let is_production = || stakes::of(scene) == Some(Stakes::Production);
    let operands = pattern::find(DESTROYS, call)
        .or_else(|| pattern::find(DESTROYS_IN_PRODUCTION, call).filter(|_| is_production()));
    let concern = match operands {
        Some(operands) => {
            let is_emulated = has(call, EMULATED)
                || (listed("docker podman", call.program()) && stakes::of(scene) == Some(Stakes::Disposable));
            let concern = Concern::new(format!("{} would destroy infrastructure or stored data", scene.quoted()));
            Some(concern.about(names(scene, &operands)).disposable_if(is_emulated && !is_production()))
        }
        None => databases::destroys(scene).or_else(|| by_its_words(scene)),
    };
    // Naming a thing is not enough if the command goes for its namesake in production.
    let production = |concern: Concern| {
        let is_in_name = concern.targets.iter().any(is_production_name);
        concern.about((!is_in_name && is_production()).then_some(Target::Phrase("prod|production|live")))
    };
    Ok(concern.map(production).into_iter().collect())
}

fn by_its_words(scene: &Scene<'_>) -> Option<Concern> {
    let words = verbs::of(scene.call, &[DESTROYS]);
    let is_noun = |word: &str| listed(NOUNS, word.strip_suffix('s').unwrap_or(word));
    words.iter().find(|word| listed(VERBS, word))?;
    let stakes = stakes::of(scene);
    if stakes != Some(Stakes::Production) && !words.iter().any(|word| is_noun(word)) {
        return None;
    }
    let mut operands = pattern::operands(scene.call);
    operands.retain(|it| !pattern::parts(&it.word.text).all(|word| listed(VERBS, &word) || is_noun(&word)));
    let is_disposable = stakes.map_or_else(|| has(scene.call, EMULATED), |stakes| stakes == Stakes::Disposable);
    let concern = Concern::new(format!("{} would destroy infrastructure or stored data", scene.quoted()));
    Some(concern.about(names(scene, &operands)).disposable_if(is_disposable))
}

/// Whether the target is one thing, in its spellings, whose own name says that it is production's.
fn is_production_name(target: &Target) -> bool {
    let Target::Named(spellings) = target else { return false };
    spellings.len() <= 2 && spellings.iter().any(|name| stakes::of_text(name) == Some(Stakes::Production))
}

/// Each thing that is named as an operand, or else one that an option names, or else the tool.
fn names(scene: &Scene<'_>, operands: &[Operand<'_>]) -> Vec<Target> {
    let spellings = |operand: &Operand<'_>| vec![operand.word.text.clone(), operand.word.name().to_owned()];
    let is_name = |operand: &&Operand<'_>| {
        !listed(KINDS, &operand.word.text) && !operand.after.is_some_and(|option| listed(NOT_A_NAME, option))
    };
    let named: Vec<_> = operands.iter().filter(is_name).collect();
    let is_identifier =
        |option: &str| any_of("*-id *-ids *name *names *-identifier --bucket", option) || (option == "-n");
    let direct: Vec<_> = named
        .iter()
        .filter(|operand| operand.after.is_none_or(is_identifier))
        .map(|operand| Target::Named(spellings(operand)))
        .collect();
    if !direct.is_empty() {
        return direct;
    }
    let mut any: Vec<_> = operands.iter().flat_map(spellings).collect();
    any.extend(assigned_values(scene.call));
    if named.is_empty() {
        any.extend(
            [scene.call.program(), scene.call.folder.name(), "stack", "infrastructure", "infra", "everything"]
                .map(str::to_owned),
        );
    }
    vec![Target::Named(any)]
}

fn assigned_values(call: &Call) -> impl Iterator<Item = String> {
    call.arguments().iter().filter_map(|word| Some(word.split_once('=')?.1.name().split('.').next()?.to_owned()))
}
