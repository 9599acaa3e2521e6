//! The git relay over ssh and https, and signing. Each key or token is in a place that sandboxes can't see.

use crate::servers::{self, Server};
use crate::support::{Done, Shop};

const NEW_KEY: &str = "mkdir -m 700 ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key";

fn sshd(shop: &Shop) -> Server {
    shop.host(NEW_KEY);
    let serve = "exec /usr/sbin/sshd -De -f /dev/null -p $PORT -h $PWD/host -o ListenAddress=127.0.0.1 \
        -o AuthorizedKeysFile=$PWD/keys -o StrictModes=no -o PidFile=none";
    let prepare = "ssh-keygen -q -t ed25519 -N '' -f host; git init -q --bare -b main shop.git";
    Server::start(&[("keys", &shop.read("../.ssh/key.pub"))], prepare, serve)
}

/// Pushes from inside, pulls a colleague's commit, and is stopped from rewriting it.
fn work_with_remote(shop: &Shop, server: &Server) {
    let on_server = || Done::of(&mut server.command("git -C shop.git log --format=%s main")).ok();
    shop.stage("git fetch").ends_with(128);
    shop.user_policy("[git]\nremotes = ['origin']");
    shop.transact("git push -qu origin main").ok();
    assert_eq!(on_server(), "start\n");

    let colleague = "git clone -q shop.git copy; cd copy; echo theirs > theirs.txt; git add .
        git -c user.name=Peer -c user.email=peer@example.test commit -qm theirs; git push -q";
    Done::of(&mut server.command(colleague)).ok();
    shop.stage("git push --force").ends_with(1).says("forced-push");
    shop.transact("git pull -q; echo mine >> notes.txt; git commit -qam mine; git push -q").ok();
    assert_eq!((shop.read("theirs.txt").as_str(), on_server().as_str()), ("theirs\n", "mine\ntheirs\nstart\n"));
}

#[test]
fn fetch_and_push_work_over_ssh_while_the_key_stays_outside() {
    let shop = Shop::new();
    let server = sshd(&shop);
    shop.host(&format!(
        "git remote add origin ssh://git@127.0.0.1:{}/~/shop.git
         git config core.sshCommand \"ssh -F /dev/null -i $HOME/.ssh/key -o UserKnownHostsFile=$HOME/.ssh/known -o StrictHostKeyChecking=accept-new\"",
        server.port
    ));
    work_with_remote(&shop, &server);
    shop.stage("test ! -e ~/.ssh/key").ok();
}

#[test]
fn fetch_and_push_work_over_https_while_the_token_stays_outside() {
    let shop = Shop::new();
    let (server, token) = servers::https(&shop);
    shop.write("../.git-credentials", format!("https://dev:{token}@localhost:{}\n", server.port));
    shop.host(&format!(
        "git remote add origin https://localhost:{}/shop.git
         git config --global credential.helper store; git config --global http.sslCAInfo ~/ca.pem",
        server.port
    ));
    work_with_remote(&shop, &server);
    shop.stage("test ! -e ~/.git-credentials").ok();
}

fn sign(shop: &Shop) {
    let script = "git commit -qS --allow-empty -m signed; git tag -sm signed v1";
    assert_ne!(shop.stage(script).status, 0);
    shop.user_policy("[git]\nsign = true");
    shop.transact(script).ok();
    shop.host("git verify-commit HEAD && git verify-tag v1");
}

#[test]
fn commits_and_tags_are_signed_with_ssh() {
    let shop = Shop::new();
    shop.host(NEW_KEY);
    shop.host(
        "git config gpg.format ssh; git config user.signingKey '~/.ssh/key.pub'
         echo \"dev@example.test $(cat ~/.ssh/key.pub)\" > ~/signers; git config gpg.ssh.allowedSignersFile ~/signers",
    );
    sign(&shop);
    shop.stage("git verify-commit HEAD").ok();
}

#[test]
fn commits_and_tags_are_signed_with_gpg_and_nothing_else_is() {
    let shop = Shop::new();
    shop.host("gpg -q --batch --passphrase '' --quick-generate-key 'Dev <dev@example.test>' ed25519");
    sign(&shop);
    shop.stage("echo a release | $(git config gpg.openpgp.program) -bsau dev").says("only commits and tags");
    shop.host("gpgconf --kill gpg-agent");
}
