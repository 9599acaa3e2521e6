//! Which files a call reads, writes and deletes. To teach cofferdam a program, add it to a table.

use cofferdam_shell::{Call, Form, Machine, Word, listed};

use super::hosts::is_remote_path;
use super::pattern::{self, has};
use super::site::covers;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    /// Changes what is there, or adds to it.
    Edit,
    /// Puts something else in its place.
    Replace,
    Delete,
}

#[derive(Clone, Debug)]
pub(super) struct Touch {
    pub access: Access,
    /// Resolved.
    pub path: Word,
    /// It is a file of this machine, though perhaps reached through a container's mount.
    pub is_here: bool,
}

/// Programs that don't show or copy the content of the files they name. Any other program is taken to.
const BLIND: &str = "echo printf ls ll tree stat file test [ du df wc cd pushd mkdir touch chmod chown chgrp realpath \
    readlink dirname basename which type find fd export declare local ssh ssh-add ssh-keygen ssh-copy-id sftp \
    sha256sum shasum md5sum kubectl helm gh glab npm pnpm yarn";
/// Options whose value is a key that the program uses, or text that only looks like a path.
const NOT_SHOWN: &str = "--identity --identity-file --key --private-key --key-file --cert --cacert --kubeconfig \
    --netrc-file --userconfig --config --exclude --exclude-dir --include --glob --message --title --body --grep \
    --ssh --secret --env-file --defaults-file --defaults-extra-file";
const DELETERS: &str = "rm unlink shred srm rimraf del-cli trash trash-put";
const EDITORS: &str = "tee sponge vi vim nvim nano emacs ed ex chmod chattr patch dos2unix";
const IN_PLACE: &[&str] =
    &["sed|gsed|perl|ruby -i|-i.*|-pi*|--in-place", "yq|dasel -i|--inplace", "awk|gawk -i=inplace", "sd"];
/// Programs whose first operand is a pattern or a script: their options with a value, and those that replace it.
const SCRIPTED: &[(&str, &str, &str)] = &[
    (
        "grep egrep fgrep zgrep rg ag ack",
        "-e -f -m -A -B -C -g -t --regexp --glob --include --exclude --exclude-dir",
        "-e -f --regexp",
    ),
    ("sed gsed perl ruby", "-e -f --expression", "-e -f --expression"),
    ("awk gawk mawk", "-f -F -v -i", "-f"),
    ("jq yq sd", "-f", "-f"),
];
const COPY_OPTIONS: &str = "-t --target-directory -S -m -o -g";
pub(super) const RSYNC_OPTIONS: &str = "-e --rsh --exclude --include --exclude-from --files-from --filter -f";
pub(super) const SCP_OPTIONS: &str = "-i -P -o -F -J -l -c -S";
const OUTPUT_OPTIONS: &[(&str, &str)] =
    &[("curl", "-o --output"), ("wget", "-O --output-document"), ("sort", "-o --output"), ("openssl", "-out -keyout")];

pub(super) fn touches(call: &Call) -> Vec<Touch> {
    let mut touches = Vec::new();
    let mut add = |access, paths: &[Word]| {
        let paths = paths.iter().filter(|path| !path.text.is_empty() && path.text != "-");
        touches.extend(paths.map(|path| locate(call, access, call.resolve(path))));
    };
    add(Access::Read, &call.reads);
    for redirect in &call.writes {
        add(if redirect.appends { Access::Edit } else { Access::Replace }, std::slice::from_ref(&redirect.path));
    }
    if !call.is_wrapper {
        of_arguments(call, &mut add);
    }
    touches
}

fn locate(call: &Call, access: Access, path: Word) -> Touch {
    let mounted = call.mounts.iter().filter_map(|mount| Some((mount.target.len(), mount.outside(&path)?)));
    // Deleting a folder empties the mounts below it too.
    let emptied = || call.mounts.iter().find(|mount| access == Access::Delete && covers(&path, &mount.target));
    let outside = mounted.max_by_key(|(depth, _)| *depth).map(|(_, path)| path);
    match outside.or_else(|| Some(emptied()?.source.clone())) {
        Some(path) => Touch { access, path, is_here: true },
        None => Touch { access, path, is_here: call.machine == Machine::Local },
    }
}

fn of_arguments(call: &Call, add: &mut impl FnMut(Access, &[Word])) {
    let program = call.program();
    if let Some((_, with_value, own_script)) = SCRIPTED.iter().find(|(programs, ..)| listed(programs, program)) {
        let args = call.args(with_value);
        let access = if pattern::matches(IN_PLACE, call) { Access::Edit } else { Access::Read };
        return add(access, args.operands_from(usize::from(!args.has(own_script))));
    }
    if let Some((_, options)) = OUTPUT_OPTIONS.iter().find(|(name, _)| *name == program) {
        add(Access::Replace, &call.args(options).values(options).cloned().collect::<Vec<_>>());
    }
    match program {
        "tar" if has(call, "--remove-files") => {
            add(Access::Delete, call.args("-C").operands_from(1 + usize::from(!has(call, "-f"))))
        }
        "gio" if pattern::matches(&["gio trash|remove"], call) => add(Access::Delete, call.args("").operands_from(1)),
        "truncate" => add(Access::Delete, &call.args("-s --size -r").operands),
        "cp" | "mv" | "install" | "ln" | "rsync" | "scp" => copy(call, add),
        "dd" => {
            for (key, access) in [("if=", Access::Read), ("of=", Access::Replace)] {
                add(access, &call.arguments().iter().filter_map(|word| word.strip_prefix(key)).collect::<Vec<_>>());
            }
        }
        "git" => {
            let args = call.args("-m -C -c -F");
            if listed("add diff show blame hash-object", args.operand(0)) {
                add(Access::Read, args.operands_from(1));
            } else if listed("rm mv", args.operand(0))
                || (args.operand(0) == "checkout" && args.before_separator == Some(2))
            {
                add(Access::Edit, args.operands_from(args.before_separator.unwrap_or(1)));
            }
        }
        _ if listed(DELETERS, program) => add(Access::Delete, &call.args("-n -s").operands),
        _ if listed(EDITORS, program) => add(Access::Edit, &call.args("").operands),
        _ if listed(BLIND, program) => {}
        _ => add(Access::Read, &named_files(call)),
    }
}

fn named_files(call: &Call) -> Vec<Word> {
    let operands = pattern::operands(call).into_iter();
    let shown = operands.filter(|operand| !operand.after.is_some_and(|option| listed(NOT_SHOWN, option)));
    shown.map(|operand| operand.word.split_once('@').map_or_else(|| operand.word.clone(), |(_, file)| file)).collect()
}

fn copy(call: &Call, add: &mut impl FnMut(Access, &[Word])) {
    let program = call.program();
    let args = call.args(match program {
        "scp" => SCP_OPTIONS,
        "rsync" => RSYNC_OPTIONS,
        _ => COPY_OPTIONS,
    });
    let (sources, destination) = match (args.value("-t --target-directory"), &args.operands[..]) {
        (Some(folder), sources) => (sources, folder),
        (None, [sources @ .., destination]) if !sources.is_empty() => (sources, destination),
        _ => return,
    };
    let local: Vec<_> = sources.iter().filter(|source| !is_remote_path(&source.text)).cloned().collect();
    if program != "ln" {
        add(if destination.text == "/dev/null" && program == "mv" { Access::Delete } else { Access::Read }, &local);
    }
    if program == "mv" {
        add(Access::Edit, &local);
    }
    if program == "rsync" && has(call, "--remove-source-files") {
        add(Access::Delete, &local);
    }
    if is_remote_path(&destination.text) {
        return;
    }
    let inside = |name: &str, form| Word { text: format!("{}/{name}", destination.text), form, ..destination.clone() };
    add(
        if listed("/dev/null /dev/zero", args.operand(0)) { Access::Delete } else { Access::Edit },
        std::slice::from_ref(destination),
    );
    add(Access::Edit, &sources.iter().map(|source| inside(source.name(), source.form)).collect::<Vec<_>>());
    if program == "rsync" && has(call, "--delete*|--del") {
        add(Access::Delete, &[inside("*", Form::Selection)]);
    }
}
