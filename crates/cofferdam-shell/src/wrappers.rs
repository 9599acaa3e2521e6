//! Programs that start another program. To teach cofferdam one, add a row.

use crate::{Args, Word, listed};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Runs {
    Here,
    InContainer,
    Remotely,
}

pub(crate) struct Wrapper {
    /// The program and its subcommands. `|` parts alternatives.
    command: &'static str,
    /// Its options that take a value.
    with_value: &'static str,
    /// How many operands of its own come before the program.
    own_operands: usize,
    pub runs: Runs,
    /// It joins the remaining words and hands them to a shell.
    pub through_shell: bool,
    /// The options whose value is a shell command.
    pub script_options: &'static str,
    /// The options whose value is the folder to run in.
    pub folder_options: &'static str,
}

const fn wraps(command: &'static str, with_value: &'static str) -> Wrapper {
    let runs = Runs::Here;
    Wrapper { command, with_value, own_operands: 0, runs, through_shell: false, script_options: "", folder_options: "" }
}

const fn container(command: &'static str) -> Wrapper {
    wraps(command, CONTAINER_OPTIONS).after_operand().runs(Runs::InContainer).folder("-w --workdir")
}

impl Wrapper {
    const fn after_operand(self) -> Self {
        Self { own_operands: 1, ..self }
    }

    const fn runs(self, runs: Runs) -> Self {
        Self { runs, ..self }
    }

    const fn shell(self) -> Self {
        Self { through_shell: true, ..self }
    }

    const fn script(self, script_options: &'static str) -> Self {
        Self { script_options, ..self }
    }

    const fn folder(self, folder_options: &'static str) -> Self {
        Self { folder_options, ..self }
    }
}

const CONTAINER_OPTIONS: &str = "-e --env --env-file -u --user -w --workdir -v --volume --mount -p --publish --name \
    --network --entrypoint --platform -f --file --project-name --profile -H --host --context -m --memory --cpus -l \
    --label --net --add-host --cap-add --cap-drop --device --gpus --hostname --pull --restart --security-opt \
    --shm-size --tmpfs --ulimit --userns --volumes-from";
const SSH_OPTIONS: &str = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w";

const WRAPPERS: &[Wrapper] = &[
    wraps("sudo|doas", "-u --user -g --group -h --host -p --prompt -C -D --chdir -R -T -U").folder("-D --chdir"),
    wraps("su|runuser", "-c --command -s --shell -g -u").after_operand().script("-c --command"),
    wraps("env", "-u --unset -C --chdir -S --split-string").script("-S --split-string").folder("-C --chdir"),
    wraps("command|builtin|nohup|setsid|unbuffer|chronic|busybox|caffeinate|noglob|fakeroot|cross-env", ""),
    wraps("exec", "-a"),
    wraps("time", "-f --format -o --output"),
    wraps("nice|ionice", "-n --adjustment -c --class"),
    wraps("stdbuf", "-i -o -e"),
    wraps("strace|ltrace", "-e -o -p -s"),
    wraps("xvfb-run", "-s --server-args -n"),
    wraps("sshpass", "-p -f -d"),
    wraps("timeout|gtimeout", "-s --signal -k --kill-after").after_operand(),
    wraps("taskset|chrt|chroot", "").after_operand(),
    wraps("flock", "-w --timeout -E -c --command").after_operand().script("-c --command"),
    wraps("script", "-c --command").after_operand().script("-c --command"),
    wraps("watch", "-n --interval").shell(),
    wraps("nix-shell", "--run --command").after_operand().script("--run --command"),
    wraps("npx|bunx|pnpx", "-p --package -c --call").script("-c --call"),
    wraps("npm|pnpm|yarn|bun exec|dlx|x", "-p --package -c --call -w --workspace --filter -F -C --dir")
        .script("-c --call"),
    wraps("uvx", "--from --with -p --python"),
    wraps("uv tool run", "--from --with -p --python"),
    wraps("uv run", "--with -p --python --project --directory --package --extra --group --env-file")
        .folder("--directory"),
    wraps("poetry|pipenv|pdm|hatch|rye|pipx|pixi run", "--spec -e"),
    wraps("conda|mamba|micromamba run", "-n --name -p --prefix"),
    wraps("bundle|rbenv|pyenv|asdf|composer exec", ""),
    wraps("direnv|aws-vault|mise|chamber exec", "").after_operand(),
    wraps("dotenv|dotenvx", "-e -f -v"),
    wraps("doppler|op|infisical run", "-p --project -c --config --env --env-file"),
    wraps("git submodule foreach", "").shell(),
    wraps("git bisect run", ""),
    wraps("cofferdam run", "--amend --sandbox --mode --provider --scope --allow-host --timeout --ttl --report"),
    container("docker|podman|nerdctl|docker-compose exec|run"),
    container("docker|podman compose|container exec|run"),
    wraps("ssh", SSH_OPTIONS).after_operand().runs(Runs::Remotely).shell(),
    wraps("kubectl|oc exec", "-n --namespace -c --container --context --kubeconfig")
        .after_operand()
        .runs(Runs::Remotely),
    wraps("heroku|railway run", "-a --app -r --remote -e --environment").runs(Runs::Remotely).shell(),
    wraps("fly|flyctl ssh console", "-a --app -C --command").runs(Runs::Remotely).script("-C --command"),
    wraps("gcloud compute ssh", "--zone --project --command").after_operand().runs(Runs::Remotely).script("--command"),
];

/// A wrapper's arguments, told apart.
pub(crate) struct Wrapped {
    pub wrapper: &'static Wrapper,
    pub own: Args,
    pub inner: Vec<Word>,
}

pub(crate) fn unwrap(program: &str, arguments: &[Word]) -> Option<Wrapped> {
    // `command -v` only looks a program up.
    if program == "command" && arguments.first().is_some_and(|word| listed("-v -V", &word.text)) {
        return None;
    }
    WRAPPERS.iter().find_map(|wrapper| wrapper.split(program, arguments))
}

impl Wrapper {
    fn split(&'static self, program: &str, arguments: &[Word]) -> Option<Wrapped> {
        let mut terms = self.command.split(' ').map(|term| move |word: &str| term.split('|').any(|name| name == word));
        if !terms.next()?(program) {
            return None;
        }
        let mut own = Args::default();
        let skip_options = |words: &[Word], own: &mut Args| {
            let args = Args::leading(words, self.with_value);
            own.options.extend(args.options);
            args.operands
        };
        let mut inner = skip_options(arguments, &mut own);
        for is_named in terms {
            let (_, rest) = inner.split_first().filter(|(first, _)| is_named(&first.text))?;
            inner = skip_options(rest, &mut own);
        }
        inner.drain(..usize::from(inner.first().is_some_and(|word| word.text == "-")));
        for _ in 0..self.own_operands.min(inner.len()) {
            own.operands.push(inner.remove(0));
            // What follows an image goes to its entry point.
            if !own.has("--entrypoint") {
                inner = skip_options(&inner, &mut own);
            }
        }
        Some(Wrapped { wrapper: self, own, inner })
    }
}
