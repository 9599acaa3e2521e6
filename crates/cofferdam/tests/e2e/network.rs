//! What a sandbox can reach. Every server is a thread of the test, on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{Shop, fake_token, free_port, wait_until};

/// Answers `hello`, and keeps the head of each request.
struct Server {
    port: u16,
    seen: Arc<Mutex<Vec<String>>>,
}

impl Server {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, seen) = (listener.local_addr().unwrap().port(), Arc::<Mutex<Vec<String>>>::default());
        let record = seen.clone();
        let answer = move |mut stream: TcpStream| {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            record.lock().unwrap().extend((!head.is_empty()).then(|| head.join("\n")));
            let _ = stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\nConnection: close\r\n\r\nhello\n");
        };
        thread::spawn(move || {
            for (stream, answer) in listener.incoming().flatten().zip(std::iter::repeat(answer)) {
                thread::spawn(move || answer(stream));
            }
        });
        Self { port, seen }
    }

    fn seen(&self) -> String {
        self.seen.lock().unwrap().join("\n\n")
    }
}

/// A shop in which `api.test` and `other.test` lead to the server, if `network` allows them.
fn shop_with(network: &str) -> (Shop, Server) {
    let (shop, server) = (Shop::new(), Server::start());
    let route = |from: &str| format!("'{from}' = '127.0.0.1:{}'", server.port);
    let routes = ["api.test:80", "api.test:8080", "other.test:80", "192.0.2.7:5000"].map(route).join(", ");
    shop.user_policy(&format!("[network]\nroutes = {{ {routes} }}\n{network}"));
    (shop, server)
}

/// Python, since it needs no package beyond those of the other tests.
fn get(url: &str) -> String {
    format!("python3 -c 'import urllib.request as u; print(u.urlopen(\"{url}\").read().decode(), end=\"\")'")
}

fn proxies(shop: &Shop) -> Vec<Pid> {
    let home = format!("HOME={}\0", shop.home.display());
    let is_ours = |folder: &std::path::Path| {
        let holds =
            |name, text: &str| fs::read(folder.join(name)).is_ok_and(|it| String::from_utf8_lossy(&it).contains(text));
        holds("cmdline", "__proxy") && holds("environ", &home)
    };
    let folders = fs::read_dir("/proc").unwrap().flatten().filter(|entry| is_ours(&entry.path()));
    folders.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Pid::from_raw)).collect()
}

#[test]
fn the_proxy_starts_only_when_the_network_is_used() {
    let (shop, _server) = shop_with("allow = ['api.test']");
    shop.stage("true").ok();
    assert_eq!(proxies(&shop), []);
    let done = shop.transact(&get("http://api.test/")).ends_with(0);
    assert_eq!((done.stdout.as_str(), done.stderr.as_str()), ("hello\n", ""));
    assert_eq!(proxies(&shop).len(), 1);
    shop.cofferdam(&["sandbox", "stop"]).ok();
    assert_eq!(proxies(&shop), []);
}

#[test]
fn each_refusal_ends_with_the_command_that_lifts_it() {
    let (shop, server) = shop_with("allow = ['api.test']");
    for (url, entry) in
        [("192.0.2.7:5000", "192.0.2.7:5000"), ("other.test", "other.test"), ("api.test:8080", "api.test:8080")]
    {
        let (script, before) = (get(&format!("http://{url}/")), server.seen());
        let refused = shop.stage(&script).ends_with(1);
        assert!(refused.stderr.ends_with(&format!("cofferdam network allow {entry}\n")), "{}", refused.stderr);
        assert_eq!(server.seen(), before);
        assert!(shop.cofferdam(&["network", "list"]).ok().contains(&format!("refused {url}")));

        shop.cofferdam(&["network", "allow", entry]).ok();
        assert_eq!(shop.stage(&script).ok(), "hello\n");
        assert_eq!(shop.cofferdam(&["network", "list", "--json"]).json()["refused"], serde_json::json!([]));
    }
}

#[test]
fn choices_reach_a_command_that_is_running() {
    let (shop, server) = shop_with("");
    let try_it = |url: &str| format!("read; {} 2>/dev/null || echo refused", get(url));
    let local =
        format!("until {} 2>/dev/null; do sleep 0.05; done", get(&format!("http://localhost:{}/", server.port)));
    let mut command =
        shop.begin(&[], &format!("echo ready; {local}; for n in 1 2 3; do {}; done", try_it("http://api.test/")));
    shop.cofferdam(&["network", "allow", &format!("localhost:{}", server.port)]).ok();
    assert_eq!(command.line(), "hello");
    for (choice, expected) in
        [(&["list"][..], "refused"), (&["allow", "api.test"], "hello"), (&["deny", "*.test"], "refused")]
    {
        shop.cofferdam(&[&["network"], choice].concat()).ok();
        command.proceed();
        assert_eq!(command.line(), expected);
    }
    shop.cofferdam(&["network", "allow", "api.test"]).ends_with(2).says("a denial always wins");
}

#[test]
fn allow_host_lasts_as_long_as_its_command() {
    let (shop, _server) = shop_with("deny = ['other.test']");
    let command = shop.begin(&["--allow-host", "*.test"], &format!("echo ready; read; {}", get("http://api.test/")));
    shop.stage(&get("http://other.test/")).ends_with(1).says("which the entry \"other.test\" denies");
    assert_eq!(command.finish().ok(), "hello\n");
    shop.stage(&get("http://api.test/")).ends_with(1);
}

#[test]
fn a_server_inside_can_use_a_port_that_is_also_allowed_outside() {
    let (shop, _server) = shop_with("allow = ['api.test:8080']");
    let outside = get("http://api.test:8080/");
    let inside = format!("until {} 2>/dev/null; do sleep 0.05; done", get("http://localhost:8080/README.md"));
    let script = format!("{outside}; python3 -m http.server 8080 &>/dev/null & {inside}; {outside}; kill $!");
    assert_eq!(shop.run(&["--timeout", "300s"], &script).ok(), "hello\n# Shop\nhello\n");
}

#[test]
fn the_hosts_loopback_is_closed_to_tcp_and_udp() {
    let (shop, server) = shop_with("allow = ['*']");
    let udp = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    shop.stage(&format!("echo x >/dev/udp/127.0.0.1/{}", udp.local_addr().unwrap().port())).ok();
    shop.stage(&get(&format!("http://localhost:{}/", server.port))).ends_with(1);
    udp.set_nonblocking(true).unwrap();
    assert!(udp.recv(&mut [0; 8]).is_err());
    assert_eq!(server.seen(), "");
}

#[test]
fn a_dead_server_is_named_and_a_dead_proxy_is_replaced() {
    let (shop, _server) = shop_with("allow = ['api.test:8080', 'gone.test']");
    let policy = shop.read("../.config/cofferdam/policy.toml");
    shop.user_policy(&policy.replace("{ ", &format!("{{ 'gone.test:80' = '127.0.0.1:{}', ", free_port())));
    shop.stage(&get("http://gone.test/")).ends_with(1).says("cannot reach gone.test:80: Connection refused");

    let again =
        "until exec 3<>/dev/tcp/$address/8080; do sleep 0.05; done; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3";
    let command = shop.begin(&[], &format!("read address _ < <(getent hosts api.test); echo ready; read; {again}"));
    let first = proxies(&shop);
    kill(first[0], Signal::SIGKILL).unwrap();
    wait_until("another proxy runs", || proxies(&shop).iter().any(|proxy| *proxy != first[0]));
    command.finish().says("hello");
    shop.stage(&get("http://other.test/")).ends_with(1);
}

#[test]
fn a_thousand_idle_connections_and_bad_packets_change_nothing() {
    let (shop, _server) = shop_with("allow = ['api.test']");
    let script = "import os, resource, socket, urllib.request
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
address = socket.gethostbyname('api.test')
for size in range(200): socket.socket(type=socket.SOCK_DGRAM).sendto(os.urandom(size), ('127.0.0.1', 53))
idle = [socket.create_connection((address, 80)) for _ in range(1000)]
idle[0].send(b'\\x16\\x03\\x01\\x00\\x05\\x01\\x00\\x00\\x01x')
print(urllib.request.urlopen('http://api.test/').read().decode(), end='')";
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let most = rustix::process::Rlimit { current: files.maximum, ..files };
    rustix::process::setrlimit(rustix::process::Resource::Nofile, most).unwrap();
    assert_eq!(shop.cofferdam(&["run", "--", "python3", "-c", script]).ok(), "hello\n");
    shop.stage(&get("http://other.test/")).ends_with(1);
}

#[test]
fn auto_publishes_whatever_listens_inside() {
    let (shop, _server) = shop_with("publish = 'auto'");
    let port = free_port();
    let serve = format!(
        "import socket; server = socket.create_server(('127.0.0.1', {port})); print('ready', flush=True)
client, _ = server.accept(); client.sendall(client.makefile('rb').readline().upper()); input()"
    );
    let command = shop.begin(&[], &format!("python3 -c \"{serve}\""));
    let mut client = None;
    wait_until("the port is published", || {
        client = TcpStream::connect(("127.0.0.1", port)).ok();
        client.is_some()
    });
    let (mut client, mut answer) = (client.unwrap(), String::new());
    client.write_all(b"hello\n").unwrap();
    BufReader::new(client).read_line(&mut answer).unwrap();
    assert_eq!((answer.as_str(), command.finish().ok().as_str()), ("HELLO\n", ""));
}

#[test]
fn a_published_port_that_is_taken_is_reported() {
    let taken = Server::start();
    let (shop, _server) = shop_with(&format!("publish = [{}]", taken.port));
    shop.stage("true").ends_with(0).says(&format!("cannot publish port {} on the host", taken.port));
}

#[test]
fn credentials_come_from_a_variable_a_file_or_a_command_and_are_written_nowhere() {
    let entry = |name: &str, source: &str| format!("[[credential]]\nhost = 'api.test'\nenv = '{name}'\n{source}\n");
    let entries =
        [entry("ONE", ""), entry("TWO", "file = '~/two'"), entry("THREE", "command = ['printenv', 'A_TOKEN']")];
    let (mut shop, server) = shop_with(&format!("allow = ['*.test']\n{}", entries.concat()));
    let tokens = [(); 3].map(|()| format!("real{}", fastrand::u64(..)));
    shop.env.extend([("ONE".to_owned(), tokens[0].clone().into()), ("A_TOKEN".to_owned(), tokens[2].clone().into())]);
    shop.write("../two", format!("{}\n", tokens[1]));
    let send = |host: &str| {
        let request = format!("GET / HTTP/1.0\\r\\nHost: {host}\\r\\nX-Api-Key: $ONE $TWO $THREE\\r\\n\\r\\n");
        shop.stage(&format!("exec 3<>/dev/tcp/{host}/80; printf \"{request}\" >&3; cat <&3")).says("hello");
    };
    send("other.test");
    assert!(server.seen().contains("cofferdam-ONE-placeholder") && !server.seen().contains("real"));
    send("api.test");
    assert!(server.seen().ends_with(&tokens.join(" ")), "{}", server.seen());

    let inside =
        shop.stage("env; cat ~/two /proc/*/environ 2>&1 || true; grep -rI . /run/cofferdam; ! cat /proc/1/maps").ok();
    assert!(tokens.iter().all(|token| !inside.contains(token)));
    assert_eq!(shop.shell(&format!("grep -rslE '{}' ~/.local/state", tokens.join("|"))).stdout, "");
}

#[test]
fn registries_are_proposed_from_lockfiles_and_settings_and_their_tokens_stay_outside() {
    let (shop, server) = shop_with("");
    let token = fake_token();
    shop.write("web/package.json", "{}");
    shop.write(
        "web/package-lock.json",
        r#" "resolved": "https://registry.npmjs.org/a.tgz",
        "resolved": "https://npm.test:8443/b.tgz",
        "funding": "https://sponsors.test/""#,
    );
    shop.write(
        "../.npmrc",
        format!("registry=http://api.test/\n//api.test/:_authToken={token}\n//elsewhere.test/:_authToken={token}\n"),
    );
    shop.write("requirements.txt", "# see https://docs.test\nflask\n");
    shop.write("../.config/pip/pip.conf", format!("[global]\nindex-url = https://me:{token}@pypi.test/simple\n"));
    shop.write("Cargo.lock", "source = \"registry+https://github.com/rust-lang/crates.io-index\"\nsource = \"sparse+https://crates.test/\"\n");
    shop.write("../.cargo/config.toml", "[registries.own]\nindex = 'sparse+https://crates.test/'\n");
    shop.write("../.cargo/credentials.toml", format!("[registries.own]\ntoken = '{token}'\n"));
    shop.write(
        "../.netrc",
        format!("machine pypi.test login me password {token}\nmachine bank.test login me password {token}\n"),
    );

    shop.cofferdam(&["network", "allow", "--registries"]).ends_with(2).says("needs a person");
    let allowed = shop.cofferdam(&["network", "allow", "--registries", "--yes", "--json"]).json();
    let expected = ["api.test", "crates.test", "index.crates.io", "npm.test:8443", "pypi.test", "static.crates.io"];
    assert_eq!(allowed["allowed"], serde_json::json!(expected));

    let inside =
        shop.stage("env; cat $npm_config_userconfig $PIP_CONFIG_FILE $NETRC; ! cat ~/.config/pip/pip.conf").ok();
    assert!(!inside.contains(&token) && !inside.contains("bank.test"), "{inside}");
    assert!(inside.contains("CARGO_REGISTRIES_OWN_TOKEN=cofferdam-") && inside.contains("registry=http://api.test/"));
    let send = |method: &str, host: &str| {
        let token = format!("$(sed -n 's|//{host}/:_authToken=||p' $npm_config_userconfig)");
        let request = format!("{method} / HTTP/1.0\\r\\nAuthorization: Bearer {token}\\r\\n\\r\\n");
        shop.stage(&format!("exec 3<>/dev/tcp/api.test/80; printf \"{request}\" >&3; cat <&3")).says("hello");
        server.seen().contains("ghp_")
    };
    assert!(!send("PUT", "api.test") && !send("GET", "elsewhere.test"));
    assert!(send("GET", "api.test"));
}
